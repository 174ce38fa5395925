"""Small pairs of classes that are fitted together give the models that they give alone."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit.backends import Coordinate
from svmkit.backends.coordinate.kernel.pairwise import Pairwise
from svmkit.formulations import NuSoftMargin, SoftMargin
from svmkit.kernels import RBF, Polynomial

SIZES = [1, 7, 12, 12, 30]


def make_classes(sizes=SIZES, d=6):
    random = np.random.default_rng(0)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return 5 + random.normal(size=(len(sizes), d))[y] + random.normal(size=(len(y), d)), y


def assert_same_models(model, expected, X):
    assert list(model.models) == list(expected.models)
    for own, other in zip(model.models.values(), expected.models.values(), strict=True):
        assert own.objective == pytest.approx(other.objective, rel=1e-7)
        assert own.certificate.bound <= other.objective * (1 + 1e-12)
        assert own.decision_function(X) == pytest.approx(other.decision_function(X), abs=1e-5)
        assert own.alpha == pytest.approx(other.alpha, rel=1e-5, abs=1e-5)
        assert own.slack == pytest.approx(other.slack, abs=1e-5)
        assert own.b_interval == pytest.approx(other.b_interval, abs=1e-5)
        assert own.margin == pytest.approx(other.margin, rel=1e-5)
        assert tuple(own.tradeoff) == pytest.approx(tuple(other.tradeoff), rel=1e-5)
        assert np.array_equal(own.support, other.support)
        assert np.array_equal(own.classes, other.classes)


@pytest.mark.parametrize(
    "formulation",
    [
        SoftMargin(kernel="rbf"),
        SoftMargin(C=0.01, kernel="rbf"),
        SoftMargin(C=1e3, kernel=RBF(0.01)),
        SoftMargin(kernel="rbf", intercept=False),
        SoftMargin(kernel=Polynomial(2, 0.1, 1.0)),
        SoftMargin(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_batch_gives_the_models_of_single_fits(formulation, is_weighted):
    X, y = make_classes()
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y)) if is_weighted else None
    if is_weighted:
        weight[np.flatnonzero(y == 4)[:3]] = 0
    model = svmkit.fit(formulation, X, y, "coordinate", sample_weight=weight)
    assert_same_models(model, svmkit.fit(formulation, X, y, "qpsolvers", sample_weight=weight), X)
    assert model.route == ("ovo", "pairwise")


@pytest.mark.parametrize(
    "formulation",
    [
        SoftMargin(kernel="rbf"),
        SoftMargin(C=0.01, kernel="rbf"),
        SoftMargin(kernel=RBF(3.0)),
        SoftMargin(C=1e3, kernel=RBF(0.01)),
        SoftMargin(kernel="rbf", intercept=False),
        SoftMargin(kernel="laplacian"),
    ],
    ids=repr,
)
def test_pairs_that_compute_their_own_rows_give_the_models_of_single_fits(formulation, monkeypatch):
    X, y = make_classes([9, 210, 260])
    X[:40] = X[40:80]
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y))
    weight[np.flatnonzero(y == 2)[:3]] = 0
    expected = svmkit.fit(formulation, X, y, "qpsolvers", sample_weight=weight)
    monkeypatch.setattr(Pairwise, "run", lambda *_: pytest.fail("A pair was fitted alone."))
    assert_same_models(
        svmkit.fit(formulation, X, y, "coordinate", sample_weight=weight), expected, X
    )


def test_a_pair_with_no_room_for_its_rows_is_still_certified():
    (X, y), formulation = make_classes([210, 220, 230]), SoftMargin(kernel=RBF(3.0))
    model = svmkit.fit(formulation, X, y, Coordinate(cache_size=1))
    assert_same_models(model, svmkit.fit(formulation, X, y, "coordinate"), X)


def test_equal_rows_share_their_multiplier():
    X, y = make_classes([20, 20, 20], d=2)
    X, formulation = sp.csr_array(X.round()), SoftMargin(kernel="rbf")
    model = svmkit.fit(formulation, X, y, "coordinate")
    assert_same_models(model, svmkit.fit(formulation, X, y, "qpsolvers"), X)


def test_large_classes_are_fitted_alone_beside_the_batches():
    X, y = make_classes([*[90] * 9, 1550])
    formulation = SoftMargin(kernel="rbf")
    model, plan = svmkit.fit(formulation, X, y), svmkit.plan(formulation, X, y)
    assert model.certificate.passed
    assert len(model.models) == 45
    assert all(part.route in plan.routes for part in model.models.values())
    assert "together with the other small pairs" in " ".join(str(plan).split())


@pytest.mark.parametrize("factor", [0.0, 0.9, 1.1, np.nan])
def test_a_wrong_answer_is_not_certified_and_its_pair_is_fitted_alone(factor):
    class Wrong(Pairwise):
        def run_batch(self, batch, tol, deadline):
            answer = super().run_batch(batch, tol, deadline)
            return replace(answer, beta=factor * answer.beta, scores=factor * answer.scores)

    class Backend(Coordinate):
        methods = (Wrong,)

    (X, y), formulation = make_classes(), SoftMargin(kernel="rbf")
    model = svmkit.fit(formulation, X, y, Backend())
    assert_same_models(model, svmkit.fit(formulation, X, y, "coordinate"), X)


@pytest.mark.parametrize("formulation", [SoftMargin(kernel="rbf"), NuSoftMargin(0.2, kernel="rbf")])
def test_pairs_store_each_support_vector_once(formulation, tmp_path):
    X, y = make_classes([15] * 5)
    model = svmkit.fit(formulation, X, y, "coordinate")
    (pool,) = {
        id(part.function.pool): part.function.pool for part in model.models.values()
    }.values()
    assert len(pool) == len(model.support)
    model.save(tmp_path / "model.svm")
    loaded = svmkit.load(tmp_path / "model.svm")
    assert loaded.decision_function(X) == pytest.approx(model.decision_function(X), abs=1e-12)
