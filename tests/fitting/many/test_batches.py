"""Small problems that are fitted in a batch give the models that they give alone."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.backends import Coordinate
from svmkit.backends.coordinate.kernel.pairwise import Pairwise
from svmkit.fitting.calibration.folds import Calibrator
from svmkit.fitting.convex_fits import ConvexFits
from svmkit.formulations import NuSoftMargin, SoftMargin
from svmkit.kernels import RBF, Polynomial
from tests.support import each

SIZES = [1, 7, 12, 12, 30]


def make_classes(sizes=SIZES, d=6):
    random = np.random.default_rng(0)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return 5 + random.normal(size=(len(sizes), d))[y] + random.normal(size=(len(y), d)), y


def assert_same_models(model, expected, X):
    assert list(model.keyed_parts) == list(expected.keyed_parts)
    for own, other in zip(model.parts, expected.parts, strict=True):
        assert own.objective == pytest.approx(other.objective, rel=1e-7)
        assert own.certificate.bound <= other.objective + 1e-12 * abs(other.objective)
        assert own.decision_function(X) == pytest.approx(other.decision_function(X), abs=1e-5)
        assert own.alpha == pytest.approx(other.alpha, rel=1e-5, abs=1e-5)
        assert own.slack == pytest.approx(other.slack, abs=1e-5)
        assert own.b_interval == pytest.approx(other.b_interval, abs=1e-5)
        assert own.margin == pytest.approx(other.margin, rel=1e-5)
        assert own.tradeoff == (other.tradeoff and pytest.approx(other.tradeoff, rel=1e-5))
        for name in {"epsilon"} & other.values.keys():
            assert own.values[name] == pytest.approx(other.values[name], abs=1e-6)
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


def ridge(loss, **options):
    return F.Regularized(F.SquaredL2Norm(), loss, **options)


@pytest.fixture
def only_in_batches(monkeypatch):
    """Called once the expected model has been fitted."""
    return lambda: monkeypatch.setattr(ConvexFits, "solve", lambda *_: pytest.fail("Alone."))


def draw(formulation, n_classes, n):
    """Off centre, with uneven weights of which some are 0.

    With a kernel some rows are equal. Without one, their multipliers would not be unique.
    """
    task = formulation.task
    X, y = make_classes([n // n_classes + k for k in range(n_classes)], d=4)
    random = np.random.default_rng(2)
    y = {"classification": y, "regression": 1e3 + X[:, 0] + random.normal(size=len(y))}.get(task)
    weight = random.uniform(0.5, 2, len(X))
    X[: 6 * formulation.has_kernel], weight[10:13] = X[6], 0
    if y is not None:
        y[:3] = y[6]
    return X, y, weight


CLASSIFIERS = [
    SoftMargin(),
    SoftMargin(1e-3, kernel="rbf"),
    SoftMargin(kernel="rbf", intercept=False),
    NuSoftMargin(0.4, kernel="rbf"),
    ridge(F.SquaredHinge()),
    ridge(F.SquaredHinge(), intercept=False),
    ridge(F.SquaredHinge(), kernel="rbf"),
    ridge(F.Pinball(tau=0.3), kernel="rbf"),
    F.LeastSquares(),
]
OTHERS = [
    F.EpsilonSVR(),
    F.EpsilonSVR(kernel="rbf"),
    F.EpsilonSVR(0.01, 0.0, kernel=Polynomial(2, 0.1, 1.0)),
    F.NuSVR(kernel="rbf"),
    F.OneClass(0.3, kernel="rbf"),
    F.OneClass(0.3),
    ridge(F.Huber()),
]


@each([*CLASSIFIERS, *OTHERS])
@pytest.mark.parametrize("n", [60, 220])
def test_one_small_problem_is_a_batch_and_ends_near_rounding(formulation, n, only_in_batches):
    X, y, weight = draw(formulation, 2, n)
    expected = svmkit.fit(formulation, X, y, "clarabel", sample_weight=weight)
    routes = svmkit.plan(formulation, X, y, sample_weight=weight).routes
    only_in_batches()
    model = svmkit.fit(formulation, X, y, sample_weight=weight)
    assert_same_models(model, expected, X)
    assert model.route == routes[0]
    assert model.certificate.gap < 1e-11


@each(CLASSIFIERS)
@pytest.mark.parametrize(("scheme", "n"), [("ovo", 60), ("ovr", 60), ("ovr", 220)])
def test_each_scheme_is_batched(formulation, scheme, n, only_in_batches):
    X, y, weight = draw(formulation, 3, n)
    options = {"sample_weight": weight, "multiclass": scheme}
    expected = svmkit.fit(formulation, X, y, "clarabel", **options)
    only_in_batches()
    assert_same_models(svmkit.fit(formulation, X, y, **options), expected, X)


@each([SoftMargin(), SoftMargin(kernel="rbf"), NuSoftMargin(0.4, kernel="rbf"), CLASSIFIERS[4]])
@pytest.mark.parametrize(("scheme", "k"), [("ovo", 2), ("ovo", 4), ("ovr", 3)])
def test_folds_in_a_batch_give_the_calibration_of_single_fits(formulation, scheme, k, monkeypatch):
    X, y, weight = draw(formulation, k, 80)
    options = {"sample_weight": weight, "multiclass": scheme, "probability": True}
    expected = svmkit.fit(formulation, X, y, "clarabel", **options).calibration
    monkeypatch.setattr(Calibrator, "_fit", lambda *_: pytest.fail("A fold was fitted alone."))
    found = svmkit.fit(formulation, X, y, **options).calibration
    assert found.slopes == pytest.approx(expected.slopes, rel=1e-6)
    assert found.intercepts == pytest.approx(expected.intercepts, abs=1e-6)


def test_folds_that_compute_their_own_rows_give_that_calibration_too(monkeypatch):
    X, y, weight = draw(formulation := SoftMargin(kernel="rbf"), 3, 150)
    expected = svmkit.fit(formulation, X, y, sample_weight=weight, probability=True).calibration
    for name in ("MOST_SHARED_ROWS", "MOST_STORED_ROWS"):
        monkeypatch.setattr(f"svmkit.fitting.planner.batches.{name}", 2)
    monkeypatch.setattr(Calibrator, "_fit", lambda *_: pytest.fail("A fold was fitted alone."))
    found = svmkit.fit(formulation, X, y, sample_weight=weight, probability=True).calibration
    assert found.slopes == pytest.approx(expected.slopes, rel=1e-6)


def test_a_small_fit_that_the_kernel_matrix_blurs_is_made_again_on_the_features():
    X, y = make_classes([40, 40])
    model = svmkit.fit(SoftMargin(), X * [1, 1, 1, 1, 1e-2, 3e3], y)
    assert model.route == ("refined",)
    assert model.certificate.gap < 1e-12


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
    assert "both classes have at most 1,500 rows" in " ".join(str(plan).split())


@pytest.mark.parametrize("factor", [0.0, 0.9, 1.1, np.nan])
def test_a_wrong_answer_is_not_certified_and_its_pair_is_fitted_alone(factor):
    class Wrong(Pairwise):
        def run_batch(self, batch, tol, deadline):
            answer = super().run_batch(batch, tol, deadline)
            return replace(answer, a=factor * answer.a, scores=factor * answer.scores)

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
