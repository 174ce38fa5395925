"""The example scripts run, write their picture and find the known figures."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import svmkit
from svmkit.formulations import LinearConstraint, SoftMargin


@pytest.fixture
def run(tmp_path, monkeypatch):
    plt.switch_backend("Agg")
    monkeypatch.chdir(tmp_path)

    def script(name):
        names = runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))
        assert plt.imread(f"{name}.png").std() > 0
        return SimpleNamespace(**names)

    yield script
    plt.close("all")


def assert_plane(model, *expected):
    assert_allclose([*model.w, model.b], expected, atol=1e-6, rtol=0)


def test_hard_margin(run):
    found = run("hard_margin")
    assert len(found.models) == 5
    for model in found.models.values():
        assert_plane(model, 0.2934309, 0.2995557, 0.0228711)
        assert model.support.tolist() == [7, 8, 13]
    assert found.score == pytest.approx(-1.1631022, abs=1e-6)
    assert_allclose([*found.free.x, found.free.objective], [4, 0.75, 33.4375], 1e-6)
    assert_allclose([*found.constrained.x, found.constrained.objective], [1.5, 2, 38.125], 1e-6)


def test_linear_discrimination(run, capsys):
    found = run("linear_discrimination")
    assert_plane(found.thickest, -0.7426293, 0.6697027, 0.9322292)
    assert found.thickest.margin == pytest.approx(0.2793548, abs=1e-6)
    assert "not separable" in capsys.readouterr().out
    assert_plane(found.least_slack, -3.3249330, 1.9704884, 5.3486576)
    assert_plane(found.narrow, -2.2320682, 1.3437086, 3.3358347)
    assert_plane(found.wide, -1.3911371, 0.7586163, 2.1745631)
    assert_plane(found.squared, -2.1821166, 1.2775560, 3.2988890)
    assert_allclose(found.C, 0.0792269, 1e-6)
    # LIBSVM keeps its kernel values in float32.
    assert_allclose(found.same.coef_[0], found.wide.w, atol=1e-4)
    assert_allclose(found.other.coef_[0], found.squared.w, atol=1e-4)


def test_fairness(run):
    found = run("fairness")
    free, limited, fair = (row for _, row in found.table.iterrows())
    assert abs(free.covariance) > 0.2
    assert_allclose([abs(limited.covariance), fair.covariance], [0.2, 0], atol=1e-8)
    assert_allclose(found.table["gap in acceptance"], [0.386, 0.186, 0.017], atol=1e-3)
    assert free.accuracy > fair.accuracy > 0.7
    relaxed = SoftMargin(constraints=LinearConstraint(found.covariance, -0.2001, 0.2001))
    gain = limited.objective - svmkit.fit(relaxed, found.X, found.y).objective
    assert gain / 1e-4 == pytest.approx(limited.price, rel=1e-2)


def test_feature_selection(run):
    found = run("feature_selection")
    assert found.table.n_nonzero.iloc[0] < len(found.selected) <= 10
    assert found.accuracy > found.accuracy_of_all - 0.03 > 0.9
    # The same LP, in (w⁺, w⁻, b, slack), by HiGHS.
    signs, (n, d) = 2 * found.y.to_numpy()[:, None] - 1, found.X.shape
    rows = signs * found.X.to_numpy()
    cost = np.r_[np.ones(2 * d), 0, np.full(n, found.chosen.formulation.C)]
    bounds = [(None if j == 2 * d else 0, None) for j in range(len(cost))]
    x = linprog(cost, -np.c_[rows, -rows, signs, np.eye(n)], -np.ones(n), bounds=bounds).x
    assert found.selected == list(found.X.columns[x[:d] != x[d : 2 * d]])


@pytest.mark.slow
def test_paper(run):
    with pytest.warns(svmkit.GridEdgeWarning):
        found = run("paper")
    assert len(list(Path().glob("*.tex"))) == 12
    clean, noisy = found.studies[0], found.studies[0.3]
    assert (clean.scores.shape, clean.caveat, len(clean.table("tests"))) == ((8, 5), "", 4)
    assert (clean.scores.mean(skipna=False) > noisy.scores.mean(skipna=False)).all()
