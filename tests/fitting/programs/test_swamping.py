"""A few huge terms in a built objective do not loosen the certificate of the model."""

from dataclasses import dataclass

import numpy as np
import pytest

import svmkit
from svmkit import ProblemBuilder
from svmkit import formulations as F
from tests.support import assert_same_model, blobs, close, each_backend


@dataclass
class Rebuilt:
    """A formulation, with its parts hidden."""

    inner: F.Formulation

    @property
    def task(self):
        return self.inner.task

    def build(self, X, y, sample_weight=None):
        return self.inner.build(X, y, sample_weight)


class SummedInARow(F.Formulation):
    """Least absolute deviations, with one variable for the whole objective."""

    task = "regression"

    def build(self, X, y):
        builder = ProblemBuilder()
        scores = {builder.variable("w", X.shape[1]): X, builder.variable("b"): 1.0}
        builder.variable("error", len(y))
        builder.linear_cost(builder.variable("total"), 1.0)
        builder.at_most("sum", {"error": np.ones((1, len(y))), "total": -1.0}, [0.0])
        builder.at_least("above", {**scores, "error": 1.0}, y)
        builder.at_most("below", {**scores, "error": -1.0}, y)
        return builder.build()


def targets_beginning_with(first):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(61, 3))
    y = X @ [1, 2, 3] + 0.1 * rng.normal(size=61)
    y[: len(first)] = first
    return X, y


def with_a_conflict(weight):
    """The last two rows are equal, lie within the margin, and have opposite labels."""
    X, y = blobs()
    X = np.r_[X, [X.mean(axis=0)] * 2]
    return {"X": X, "y": np.r_[y, 1, -1], "sample_weight": np.r_[np.ones(len(y)), weight, weight]}


@each_backend
def test_a_far_target_gives_the_model_of_a_nearer_one(backend):
    X, y = targets_beginning_with([1e10])
    model = svmkit.fit(Rebuilt(F.EpsilonSVR()), X, y, backend)
    assert_same_model(model, expected := svmkit.fit(F.EpsilonSVR(), X, y), X)
    near = svmkit.fit(F.EpsilonSVR(), *targets_beginning_with([1e3]))
    assert model.predict(X) == pytest.approx(near.predict(X), abs=1e-4)
    assert model.objective == close(expected.objective)


@pytest.mark.parametrize(
    "formulation", [Rebuilt(F.EpsilonSVR()), SummedInARow()], ids=["svr", "sum"]
)
@pytest.mark.parametrize("far", [[1e8], [-1e13], [1e10, -1e10] * 4, [1e4, 1e6, 1e8, 1e10]], ids=str)
def test_far_targets_of_any_number_and_size(far, formulation):
    X, y = targets_beginning_with(far)
    near = svmkit.fit(formulation, *targets_beginning_with(100 * np.sign(far)))
    assert svmkit.fit(formulation, X, y).predict(X) == pytest.approx(near.predict(X), abs=1e-4)


@pytest.mark.parametrize("weight", [1e7, 1e9])
def test_conflicting_rows_with_huge_weights(weight):
    model = svmkit.fit(Rebuilt(F.SoftMargin()), **with_a_conflict(weight))
    expected = svmkit.fit(F.SoftMargin(), **with_a_conflict(1e3))
    assert model.w == pytest.approx(expected.w, abs=1e-4)
    assert model.b == pytest.approx(expected.b, abs=1e-4)


def test_a_refusal_names_the_terms_that_swamp_the_objective():
    formulation, options = Rebuilt(F.SoftMargin()), {"backend": "clarabel", "tol": 1e-10}
    with pytest.raises(svmkit.NotCertifiedError, match=r"2 of the variables in 'slack'.*lower"):
        svmkit.fit(formulation, **with_a_conflict(1e9), **options)
    assert svmkit.fit(formulation, **with_a_conflict(10.0), **options).certificate.passed


@pytest.mark.parametrize(("C", "unit"), [(1e8, 1.0), (1.0, 1e6)])
def test_a_loss_that_decides_the_model_counts_whole(C, unit):
    X, y = blobs()
    model = svmkit.fit(Rebuilt(F.SoftMargin(C)), unit * X, y)
    assert model.certificate.net_gap == 0
    assert model.objective == close(svmkit.fit(F.SoftMargin(C), unit * X, y).objective)
