"""A path holds the models that separate fits would give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmkit import DataError, NotCertifiedError, fit, regularization_path
from svmkit import formulations as F
from svmkit.backends.base import Backend
from svmkit.data.chunks import LocalData
from svmkit.datasets import correlated
from svmkit.kernels import RBF

X, y = correlated(150, 4)


@pytest.mark.parametrize(
    ("make", "param", "target"),
    [
        (F.SoftMargin, "C", y),
        (F.SoftMargin, "C", y + (y > 0) * (X[:, 0] > 0)),
        (F.GammaSoftMargin, "gamma", y),
        (F.NuSoftMargin, "nu", y),
        (lambda v: F.EpsilonSVR(epsilon=v), "epsilon", X.sum(axis=1) + y),
        (lambda v: F.OneClass(v, kernel=RBF(1)), "nu", None),
        (lambda v: F.SoftMargin(kernel=RBF(v)), "kernel.gamma", y),
        (lambda v: F.Regularized(F.L1Norm(), F.SquaredHinge(v)), "loss__C", y),
        (lambda v: F.Dual(F.SoftMargin(v)), "primal.C", y),
    ],
)
def test_each_model_is_the_separate_fit(make, param, target):
    values = [0.6, 0.75, 0.5]
    path = regularization_path(make(0.1), X, target, param, values=np.array(values))
    assert path.values == tuple(values)
    for value, model in zip(values, path.models, strict=True):
        alone = fit(make(value), X, target)
        assert model.formulation == make(value)
        assert model.certificate.passed
        assert model.objective == pytest.approx(alone.objective, rel=2e-6)
        assert_allclose(model.decision_function(X), alone.decision_function(X), atol=1e-3)


def test_a_path_reads_fewer_rows_than_separate_fits(monkeypatch):
    X, y = correlated(20_000, 10)
    values, read = np.geomspace(0.1, 10, 8), []

    def counted(data, *arguments, run=LocalData.map):
        read.append(data.n)
        return run(data, *arguments)

    monkeypatch.setattr(LocalData, "map", counted)
    path = regularization_path(F.SoftMargin(), X, y, values=values)
    together = sum(read)
    alone = [fit(F.SoftMargin(C), X, y).objective for C in values]
    assert_allclose(path.frame.objective, alone, rtol=2e-6)
    assert together < sum(read) - together


def test_frame_and_options():
    options = {"backend": "osqp", "class_weight": {1: 2}}
    path = regularization_path(F.L1SoftMargin(), X, y, values=iter([0.05, 10]), **options)
    frame, last = path.frame, fit(F.L1SoftMargin(10), X, y, **options)
    assert list(frame) == ["C", "objective", "gap", "margin", "n_support", "n_nonzero"]
    assert frame.C.tolist() == [0.05, 10]
    assert frame.n_nonzero[0] < frame.n_nonzero[1] == 4
    assert frame.n_support[1] == len(last.support)
    assert frame.objective[1] == pytest.approx(last.objective)
    assert {model.backend for model in path.models} == {"osqp"}
    assert repr(path) == "RegularizationPath(2 models, C from 0.05 to 10)"


@pytest.mark.parametrize(
    ("formulation", "param", "values", "message"),
    [
        (F.SoftMargin(), "gamma", [1], "no parameter 'gamma'. It has: .*'C'"),
        (F.SoftMargin(), "kernel.gamma", [1], "has no kernel"),
        (F.SoftMargin(), "C.real", [1], "no parameter 'real'"),
        (F.SoftMargin(), 3, [1], "param must be a name"),
        (F.SoftMargin(), "C", [], "values is empty"),
        (F.SoftMargin(), "C", 1.0, "values must list"),
        (F.SoftMargin(), "C", [1, -1], "C must be"),
        (F.SoftMargin, "C", [1], "must be an object"),
        (
            F.Regularized(F.L1Norm(), F.Hinge(1)),
            "loss",
            [F.Hinge(1), F.EpsilonInsensitive(1, 0.1)],
            "mix classification and regression",
        ),
    ],
)
def test_bad_arguments(formulation, param, values, message):
    with pytest.raises(DataError, match=message):
        regularization_path(formulation, X, y, param, values=values)


def test_an_uncertified_model_raises():
    class Broken(Backend):
        name = "broken"

        def run(self, problem, settings, deadline):
            raise RuntimeError("out of order")

    with pytest.raises(NotCertifiedError, match="out of order"):
        regularization_path(F.SoftMargin(), X, y, values=[1, 2], backend=Broken())


@pytest.mark.parametrize(
    "values", [np.logspace(-3, 2, 12), [100, 1e-4, 1, 1.01, 1e-2]], ids=["smooth", "jumping"]
)
def test_reused_bands_give_each_row_its_own_multiplier(values):
    X, y = correlated(30_000, 8)
    signs = np.where(y > 0, 1.0, -1.0)
    path = regularization_path(F.SoftMargin(), X, y, param="C", values=values)
    for C, model in zip(path.values, path.models, strict=True):
        margins = signs * model.decision_function(X)
        assert (model.alpha * signs) @ X == pytest.approx(model.w, rel=1e-6)
        assert model.alpha[margins < 1 - 1e-6] == pytest.approx(C)
        assert not model.alpha[margins > 1 + 1e-6].any()


def test_a_path_scales_and_imputes_as_a_fit_does():
    rows = np.where(np.arange(X.size).reshape(X.shape) % 11, X * [1, 10, 100, 1000], np.nan)
    prepared = {"scale": "standard", "impute": "median"}
    path = regularization_path(F.SoftMargin(), rows, y, values=[0.1, 1], **prepared)
    for C, model in zip(path.values, path.models, strict=True):
        expected = fit(F.SoftMargin(C), rows, y, **prepared).decision_function(rows)
        assert_allclose(model.decision_function(rows), expected, atol=1e-6)


def test_an_unknown_keyword_is_named():
    with pytest.raises(DataError, match="Unknown keyword 'probability'"):
        regularization_path(F.SoftMargin(), X, y, values=[1], probability=True)
