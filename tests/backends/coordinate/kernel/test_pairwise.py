"""The pairwise method of the coordinate backend, against a conic solver and the conditions."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit.backends import Coordinate
from svmkit.formulations import (
    EpsilonSVR,
    GammaSoftMargin,
    HardMargin,
    L1SoftMargin,
    LeastSquares,
    NuSoftMargin,
    NuSVR,
    OneClass,
    Regularized,
    RobustDiscrimination,
    SoftMargin,
    SquaredHinge,
    SquaredL2Norm,
    UncertainSoftMargin,
)
from svmkit.kernels import RBF, Polynomial

# A block then holds 144 variables, so that small data takes the path of large data.
NARROW = Coordinate(cache_size=1)


def make_rows(n=300, d=4, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + noise * random.normal(size=n)


def make_data(formulation, **shape):
    X, t = make_rows(**shape)
    return X, {"classification": t > 0, "regression": t, "one-class": None}[formulation.task]


def assert_same_optimum(formulation, X, y, backend="coordinate", **keywords):
    model = svmkit.fit(formulation, X, y, backend, **keywords)
    expected = svmkit.fit(formulation, X, y, "qpsolvers", **keywords)
    assert model.backend == "coordinate"
    assert model.objective == pytest.approx(expected.objective, rel=2e-6)
    return model, expected


FORMS = [
    SoftMargin(C=10, kernel="rbf"),
    SoftMargin(C=1e4, kernel=RBF(1e-3)),
    SoftMargin(kernel="rbf", intercept=False),
    SoftMargin(kernel=Polynomial(coef0=1)),
    Regularized(SquaredL2Norm(), SquaredHinge(), kernel="rbf"),
    LeastSquares(kernel="rbf"),
    NuSVR(kernel="rbf"),
    NuSVR(nu=1.0, kernel="rbf", intercept=False),
    GammaSoftMargin(gamma=0.3, kernel="rbf"),
    NuSoftMargin(nu=0.4, kernel="rbf"),
    NuSoftMargin(nu=0.4, kernel="rbf", intercept=False),
    HardMargin(kernel=RBF(2.0)),
    RobustDiscrimination(kernel=RBF(2.0)),
    EpsilonSVR(C=3, kernel="rbf"),
    EpsilonSVR(epsilon=0, kernel="rbf", intercept=False),
    OneClass(nu=0.2, kernel="rbf"),
    SoftMargin(),
    NuSoftMargin(nu=0.6),
    EpsilonSVR(),
]


@pytest.mark.parametrize("backend", ["coordinate", NARROW], ids=["whole", "blocks"])
@pytest.mark.parametrize("formulation", FORMS, ids=repr)
def test_reaches_the_optimum_with_weights(formulation, backend):
    X, y = make_data(formulation)
    weight = np.random.default_rng(1).integers(0, 4, len(X))
    model, expected = assert_same_optimum(formulation, X, y, backend, sample_weight=weight)
    assert np.array_equal(model.support, expected.support)
    assert model.route in svmkit.plan(formulation, X, y, backend, sample_weight=weight).routes


def laplacian(A, B):
    return np.exp(-np.abs(A[:, None] - B).sum(axis=2))


def minus_distance(A, B):
    """Semidefinite only on coefficients that sum to 0."""
    return -np.linalg.norm(A[:, None] - B, axis=2)


@pytest.mark.parametrize("backend", ["coordinate", NARROW], ids=["whole", "blocks"])
@pytest.mark.parametrize("kernel", [laplacian, minus_distance])
def test_takes_a_function_or_its_matrix(kernel, backend):
    X, t = make_rows()
    assert_same_optimum(SoftMargin(kernel=kernel), X, t > 0, backend)
    assert_same_optimum(SoftMargin(kernel="precomputed"), kernel(X, X), t > 0, backend)


@pytest.mark.parametrize(("d", "density"), [(40, 0.2), (100, 0.5), (3000, 0.01)])
def test_takes_sparse_rows(d, density):
    X = sp.random_array((350, d), density=density, rng=0, format="csr")
    scores = X @ np.random.default_rng(0).normal(size=d)
    assert_same_optimum(SoftMargin(kernel="rbf"), X, scores > np.median(scores), NARROW)


@pytest.mark.parametrize("kernel", [None, Polynomial(2, coef0=1)], ids=repr)
@pytest.mark.parametrize("form", [HardMargin, RobustDiscrimination])
def test_proves_that_classes_are_not_separable(form, kernel):
    X, t = make_rows(n=1500, d=2)
    with pytest.raises(svmkit.NotSeparableError) as caught:
        svmkit.fit(form(kernel=kernel), X, t > 0, "coordinate")
    beta = caught.value.weights * np.where(t > 0, 1, -1)
    assert np.abs(beta).sum() == pytest.approx(2)
    assert beta @ X == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    "formulation",
    [SoftMargin(kernel="rbf"), NuSoftMargin(kernel="rbf"), EpsilonSVR(kernel="rbf")],
    ids=repr,
)
@pytest.mark.usefixtures("unbatched")
def test_a_start_saves_steps(formulation):
    X, y = make_data(formulation, n=700)
    cold = svmkit.fit(formulation, X, y)
    again = svmkit.fit(formulation, X, y, start=cold)
    from_others = svmkit.fit(formulation, X, y, start=svmkit.fit(formulation, X[50:], y[50:]))
    assert again.iterations < cold.iterations / 10
    assert from_others.objective == pytest.approx(cold.objective, rel=2e-6)
    assert len(from_others.attempts) == 1


def test_reports_its_own_work():
    X, t = make_rows()
    model = svmkit.fit(SoftMargin(kernel="rbf"), X, t > 0, "coordinate")
    (attempt,) = model.attempts
    assert (attempt.backend, attempt.status) == ("coordinate", "optimal")
    assert model.route == ("pairwise",)
    assert model.solver_gap == model.certificate.gap
    assert model.iterations == attempt.iterations > 0
    assert model.solver_time > 0


@pytest.mark.parametrize(
    ("n", "backend", "expected"),
    [(200, "auto", "coordinate"), (700, "auto", "coordinate"), (700, "clarabel", "clarabel")],
)
def test_only_auto_chooses_it(n, backend, expected):
    X, t = make_rows(n)
    assert svmkit.fit(SoftMargin(kernel="rbf"), X, t > 0, backend).backend.startswith(expected)


@pytest.mark.parametrize(
    "formulation", [L1SoftMargin(), UncertainSoftMargin(kernel="rbf")], ids=repr
)
def test_refusal_names_the_backends_that_can(formulation):
    X, t = make_rows(50)
    for call in (svmkit.fit, svmkit.plan):
        with pytest.raises(svmkit.UnsupportedProblemError, match="Use one of: auto, clarabel"):
            call(formulation, X, t > 0, "coordinate")


def test_refuses_a_general_problem():
    with pytest.raises(svmkit.UnsupportedProblemError, match="Use one of: auto, clarabel"):
        svmkit.solve(svmkit.Problem.qp([[1.0]], [1.0]), "coordinate")


@pytest.mark.parametrize("size", [0, -1, "large", np.nan])
def test_cache_size_is_checked(size):
    with pytest.raises(svmkit.DataError, match="cache_size"):
        Coordinate(cache_size=size)


def test_stops_at_the_time_limit():
    X, t = make_rows(40_000, 10)
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit"):
        svmkit.fit(SoftMargin(C=1e3, kernel="rbf"), X, t > 0, "coordinate", time_limit=0.2)


def test_threads_do_not_change_the_model():
    X, t = make_rows(1500)

    def fit(_):
        return svmkit.fit(SoftMargin(kernel="rbf"), X, t > 0).alpha

    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(alpha, fit(0)) for alpha in pool.map(fit, range(3)))


def test_other_backends_never_import_numba():
    program = """
import sys, svmkit
from svmkit.formulations import SoftMargin
X, y = svmkit.datasets.correlated(700, 3)
svmkit.plan(SoftMargin(kernel="rbf"), X, y, "coordinate")
svmkit.fit(SoftMargin(kernel="rbf"), X, y, "qpsolvers").predict(X)
svmkit.fit(SoftMargin(kernel="rbf"), X[:100], y[:100], "qpsolvers")
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_classes_against_the_rest_share_the_rows_of_the_kernel():
    class Counting(RBF):
        def __call__(self, X, landmarks):
            counts.append(X.shape[0] * landmarks.shape[0])
            return super().__call__(X, landmarks)

    X, t = make_rows(700)
    y, counts, formulation = np.digitize(t, [-1, 0, 1]), [], SoftMargin(kernel=Counting(0.3))
    together = svmkit.fit(formulation, X, y, multiclass="ovr")
    shared = sum(counts)
    apart = sum(svmkit.fit(formulation, X, y == k).objective for k in range(4))
    assert together.objective == pytest.approx(apart, rel=1e-8)
    assert shared < (sum(counts) - shared) / 2
