"""Known optima on public data: a table of objectives, fifteen QPs and published kernel results."""

import csv

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from sklearn.preprocessing import MinMaxScaler

import svmkit
from svmkit.formulations import (
    GammaSoftMargin,
    HardMargin,
    RobustDiscrimination,
    SlackLP,
    SoftMargin,
)
from svmkit.kernels import RBF
from tests.support import BACKENDS, TOL, close, each_backend, reference_data

KINDS = {
    "hard-margin": HardMargin,
    "max-t": RobustDiscrimination,
    "slack-lp": SlackLP,
    "gamma-soft-margin": GammaSoftMargin,
    "soft-margin": SoftMargin,
}


def outcomes(data_dir, tier, backend, data="", **options):
    """The tier's rows that were met, and those that were refused. A wrong answer fails here."""
    with (data_dir / "optima.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["tier"] == tier and data in row["data"]]
    assert rows
    met, refused = [], []
    for row in rows:
        parameters = [float(row["parameter"])] if row["parameter"] else []
        formulation = KINDS[row["formulation"]](*parameters)
        X, y = reference_data(data_dir, row["data"])
        try:
            model = svmkit.fit(formulation, X, y, backend=backend, **options)
        except svmkit.NotCertifiedError as error:
            refused.append(f"{formulation} on {row['data']}: {error}")
        else:
            assert model.objective == close(float(row["objective"]), TOL), row
            met.append(model)
    return met, refused


@each_backend
def test_every_backend_meets_the_ordinary_rows(data_dir, backend):
    met, refused = outcomes(data_dir, "ordinary", backend)
    assert not refused
    assert {model.backend for model in met} == {backend}


def test_auto_meets_the_hard_rows(data_dir):
    assert not outcomes(data_dir, "hard", "auto")[1]


@each_backend
def test_every_backend_meets_nine_in_ten_hard_rows_and_refuses_the_rest(data_dir, backend):
    met, refused = outcomes(data_dir, "hard", backend, time_limit=60)
    assert len(met) >= 9 * len(refused), refused


@pytest.mark.parametrize("data", ["magic04", "shuttle", "Skin_NonSkin", "a9a", "w8a", "reuters"])
def test_auto_meets_the_large_rows(data_dir, data):
    assert not outcomes(data_dir, "large", "auto", data)[1]


def maros_meszaros(folder, name, infinity=np.inf):
    """The problem, with `infinity` for its absent limits, and its published optimum."""
    stored = scipy.io.loadmat(folder / f"{name}.mat", spmatrix=False)
    P, A = (sp.csr_array(stored[key]).astype(float) for key in "PA")
    q, r, low, high = (stored[key].astype(float).ravel() for key in "qrlu")
    low, high = np.where(low <= -1e19, -infinity, low), np.where(high >= 1e19, infinity, high)
    m = len(low) - len(q)
    equal, other = np.flatnonzero(low[:m] == high[:m]), np.flatnonzero(low[:m] != high[:m])
    problem = svmkit.Problem.qp(
        P,
        q,
        G=sp.vstack([A[other], -A[other]]),
        h=np.r_[high[other], -low[other]],
        A=A[equal],
        b=high[equal],
        lb=low[m:],
        ub=high[m:],
        constant=r[0],
    )
    with (folder / "optimal_values.csv").open() as file:
        return problem, float(dict(csv.reader(file))[name])


def assert_solved(problem, published, backend):
    solution = svmkit.solve(problem, backend)
    assert solution.status == svmkit.Status.OPTIMAL
    assert solution.objective == close(published, TOL)


@each_backend
@pytest.mark.parametrize("infinity", [np.inf, 1e20])
@pytest.mark.parametrize(
    "name",
    [
        *("HS21", "HS35", "HS118", "QAFIRO", "DUAL1"),
        *("PRIMALC1", "CVXQP1_S", "GENHS28", "QPTEST", "ZECEVIC2"),
    ],
)
def test_maros_meszaros(data_dir, name, infinity, backend):
    assert_solved(*maros_meszaros(data_dir / "qp", name, infinity), backend)


@pytest.mark.parametrize("backend", [*BACKENDS, "auto"])
@pytest.mark.parametrize("name", ["QBORE3D", "QPCBLEND", "QSCSD1", "QSHARE1B"])
def test_degenerate_maros_meszaros(data_dir, name, backend):
    assert_solved(*maros_meszaros(data_dir / "qp-degenerate", name), backend)


@pytest.mark.parametrize("backend", ["auto", "clarabel"])
def test_a_qp_whose_equalities_all_have_sides_at_rounding_level(data_dir, backend):
    assert_solved(*maros_meszaros(data_dir / "qp-degenerate", "QGROW15"), backend)


def assert_published(model, X, y, objective, correct):
    """LIBSVM stops early and reports a dual value, about 1e-5 below the optimum."""
    if objective:
        assert objective * (1 - TOL) <= model.objective <= objective * (1 + 3e-5)
    if correct:
        assert abs((model.predict(X) == y).sum() - correct) <= 2


@pytest.mark.parametrize("backend", [*BACKENDS, "auto"])
def test_published_kernel_result_on_heart_scale(data_dir, backend):
    X, y = reference_data(data_dir, "libsvm/heart_scale")
    model = svmkit.fit(SoftMargin(C=1, kernel=RBF(1 / 13)), X, y, backend=backend)
    assert_published(model, X, y, 100.877288, 234)


@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "objective", "correct"),
    [
        pytest.param(False, 1, 0.25, 1061.528918, 2677, marks=pytest.mark.slow),
        (True, 1, 0.25, 507.307046, 3846),
        (True, 2, 2, None, 3875),
    ],
)
def test_published_kernel_results_on_svmguide1(data_dir, scaled, C, gamma, objective, correct):
    X, y = reference_data(data_dir, "libsvm/svmguide1")
    X_test, y_test = reference_data(data_dir, "libsvm/svmguide1.t")
    X, X_test = X.toarray(), X_test.toarray()
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = svmkit.fit(SoftMargin(C=C, kernel=RBF(gamma)), X, y)
    assert_published(model, X_test, y_test, objective, correct)


@pytest.mark.parametrize(
    ("train", "test", "width", "C", "gamma", "objective", "correct"),
    [
        ("a1a", "a1a.t.gz", 123, 1, 1 / 119, 673.031415, 25875),
        pytest.param("a9a.gz", "a9a.t.gz", 123, 5, 1 / 123, None, 13834, marks=pytest.mark.slow),
        pytest.param("w8a.gz", "w8a.gz", 300, 16, 1 / 32, 15885.845511, 0, marks=pytest.mark.slow),
    ],
)
def test_published_kernel_results_on_sparse_data(
    data_dir, train, test, width, C, gamma, objective, correct
):
    X, y = reference_data(data_dir, f"libsvm/{train}", width)
    model = svmkit.fit(SoftMargin(C=C, kernel=RBF(gamma)), X, y)
    assert_published(model, *reference_data(data_dir, f"libsvm/{test}", width), objective, correct)
