"""Memory follows the non-zeros, however many columns are empty."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF, Polynomial
from tests.support import assert_near, close, each, fit

WORDS = 200
FORMS = [
    F.SoftMargin(),
    F.L1SoftMargin(10.0),
    F.SlackLP(),
    F.EpsilonSVR(),
    F.SVDD(),
    F.SoftMargin(kernel=RBF(0.1)),
    F.SoftMargin(kernel=Polynomial(2, 0.5, 1.0)),
    F.OneClass(kernel=RBF(0.1)),
]


def hashed(d=2**28, classes=2):
    """Narrow rows, the same in d columns, labels, and the columns. Rows from 40 have new words."""
    random = np.random.default_rng(0)
    X = random.normal(size=(60, WORDS)) * (random.random((60, WORDS)) < 0.1)
    X[:40, ::4] = 0.0
    X, columns = sp.csr_array(X), np.sort(random.choice(d, WORDS, replace=False))
    wide = sp.csr_array((X.data, columns[X.indices], X.indptr), (60, d))
    return X, wide, np.arange(40) % classes, columns


@pytest.mark.parametrize("classes", [2, 3])
@each(FORMS)
def test_a_hashed_matrix_is_fitted_saved_and_used_in_little_memory(formulation, classes, tmp_path):
    X, wide, y, _ = hashed(classes=classes)
    y = None if formulation.task == "one-class" else y
    expected = fit(formulation, X[:40], y)
    tracemalloc.start()
    try:
        model = fit(formulation, wide[:40], y)
        model.save(tmp_path / "hashed.svm")
        scores = svmkit.load(tmp_path / "hashed.svm").decision_function(wide)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()
    assert model.formulation == formulation
    assert model.certificate.passed
    assert np.array_equal(scores, model.decision_function(wide))
    if not isinstance(formulation, F.SlackLP):
        assert model.objective == close(expected.objective)
        assert_near(scores, expected.decision_function(X))


@pytest.mark.parametrize("classes", [2, 3])
def test_w_has_an_entry_for_each_column(classes):
    X, wide, y, columns = hashed(classes=classes)
    model = fit(F.SoftMargin(), wide[:40], y)
    assert model.w.shape[-1] == 2**28
    assert_near(model.w[..., columns], fit(F.SoftMargin(), X[:40], y).w)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_gamma_and_export_count_the_empty_columns(gamma, monkeypatch, tmp_path):
    (_, wide, y, _), formulation = hashed(2**17), F.SoftMargin(kernel=RBF(gamma))
    model = fit(formulation, wide[:40], y)
    monkeypatch.setattr("svmkit.fitting.narrowing._FEWEST_COLUMNS", 2**18)
    whole = fit(formulation, wide[:40], y)
    assert model.function.kernel == whole.function.kernel
    words = [
        {pair.split(":")[0] for pair in path.read_text().split() if ":" in pair}
        for (path,) in (model.export(tmp_path / "narrow"), whole.export(tmp_path / "whole"))
    ]
    assert words[0] == words[1]


def test_a_start_serves_on_the_same_columns_and_on_others():
    _, wide, y, _ = hashed()
    model = fit(F.SoftMargin(), wide[:40], y, "coordinate")
    for start in (model, fit(F.SoftMargin(), wide[:20], y[:20])):
        again = fit(F.SoftMargin(), wide[:40], y, "coordinate", start=start)
        assert again.objective == close(model.objective)


def test_the_proof_that_there_is_no_separator_has_all_columns():
    _, wide, _, columns = hashed()
    with pytest.raises(svmkit.NotSeparableError) as caught:
        fit(F.HardMargin(), wide[[0, 0, 1]], [0, 1, 1])
    assert_near(caught.value.point[columns], hashed()[0][[0]].toarray()[0], 1e-9)


def test_constraints_still_need_a_weight_for_each_column():
    _, wide, y, _ = hashed(2**40)
    with pytest.raises(svmkit.TooLargeError, match="Renumber"):
        fit(replace(F.SoftMargin(), constraints=(F.Bounds(lb=0.0),)), wide[:40], y)
