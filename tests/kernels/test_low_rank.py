"""`Nystroem` and `Basis`, against scikit-learn and cvxpy on features that the tests make."""

import pickle

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import svmkit
from svmkit import formulations as F
from svmkit.estimators import SVMClassifier
from svmkit.kernels import (
    RBF,
    Basis,
    Custom,
    Laplacian,
    Linear,
    Nystroem,
    OnColumns,
    Polynomial,
    Precomputed,
    SpectrumKernel,
    as_kernel,
)
from svmkit.study.names.formulations import name_formulation, parse_formulation
from tests.support import AGREE, close

GAMMA, RANK = 0.4, 25
NYSTROEM, BASIS = Nystroem(RBF(GAMMA), RANK), Basis(RBF(GAMMA), RANK)
RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(150, 3)), RNG.normal(size=(40, 3))
TARGET = X[:, 0] * X[:, 1] + 0.3 * RNG.normal(size=len(X))
Y, THREE = np.sign(TARGET), np.digitize(TARGET, [-0.4, 0.4])
ONES = np.ones(len(X))


def find_landmarks(kernel, rows=X, weight=ONES):
    return kernel.adapt_to(rows, weight).rows


def embed(kernel, rows):
    """The features, by a symmetric root where svmkit takes a triangular one."""
    Z = find_landmarks(kernel)
    values = rbf_kernel(rows, Z, GAMMA)
    if isinstance(kernel, Basis):
        return values
    eigenvalues, vectors = np.linalg.eigh(rbf_kernel(Z, Z, GAMMA))
    return values @ vectors / np.sqrt(eigenvalues)


def assert_same_scores(model, other, rows=NEW, other_rows=NEW, atol=1e-4):
    own, expected = model.decision_function(rows), other.decision_function(other_rows)
    np.testing.assert_allclose(own, expected, atol=atol)


@pytest.fixture
def streaming(monkeypatch):
    monkeypatch.setattr("svmkit.fitting.planner.low_rank.MOST_HELD_FEATURES", 0)
    monkeypatch.setattr("svmkit.risk.embedded._MOST_CHUNK_ENTRIES", 40 * RANK)


@svmkit.from_cvxpy
def Pinball(X, y, w, b):
    u = 1 - cp.multiply(y, X @ w + b)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(cp.maximum(u, -0.3 * u))))


@svmkit.from_cvxpy
def OneNorm(X, y, w, b):
    return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))))


@svmkit.from_cvxpy(points=("others",))
def Universum(X, y, w, b, others):
    loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b))) + cp.norm1(others @ w + b)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss))


FORMS = {
    "soft margin": (F.SoftMargin, Y),
    "no intercept": (lambda **given: F.SoftMargin(intercept=False, **given), Y),
    "nu": (F.NuSoftMargin, Y),
    "least squares": (F.LeastSquares, Y),
    "logistic": (lambda **given: F.Regularized(F.SquaredL2Norm(), F.Logistic(), **given), Y),
    "regression": (F.EpsilonSVR, TARGET + 100),
    "one class": (F.OneClass, None),
    "ball": (F.SVDD, None),
    "pairs": (F.SoftMargin, THREE),
}
IN_MEMORY = {
    "dual": (lambda **given: F.Dual(F.SoftMargin(**given)), Y),
    "cvxpy": (Pinball, Y),
    "crammer-singer": (F.CrammerSinger, THREE),
    "weston-watkins": (F.WestonWatkins, THREE),
    "ordinal": (F.Ordinal, THREE),
    "twin": (F.TwinSVM, THREE),
}


def test_nystroem_is_the_projection_that_libsvm_solves():
    Z = find_landmarks(NYSTROEM)
    inverse = np.linalg.inv(rbf_kernel(Z, Z, GAMMA))

    def project(A, B):
        return rbf_kernel(A, Z, GAMMA) @ inverse @ rbf_kernel(Z, B, GAMMA)

    np.testing.assert_allclose(NYSTROEM.adapt_to(X, ONES)(NEW, X), project(NEW, X), atol=1e-10)
    model = svmkit.fit(F.SoftMargin(3, kernel=NYSTROEM), X, Y)
    assert_same_scores(model, SVC(C=3, kernel=project, tol=1e-9).fit(X, Y))


def test_with_every_row_as_a_landmark_nystroem_is_its_base():
    model = svmkit.fit(F.SoftMargin(kernel=Nystroem(RBF(GAMMA), rank=1000)), X, Y)
    assert_same_scores(model, SVC(gamma=GAMMA, tol=1e-9).fit(X, Y))


def test_dependent_landmarks_are_dropped():
    model = svmkit.fit(F.SoftMargin(kernel=Nystroem(Linear(), RANK)), X, X[:, 0] > 0.2)
    assert len(model.function.landmarks) == X.shape[1]
    assert_same_scores(model, SVC(kernel="linear", tol=1e-9).fit(X, X[:, 0] > 0.2))


@pytest.mark.parametrize("kernel", [NYSTROEM, BASIS], ids=["nystroem", "basis"])
@pytest.mark.parametrize("name", FORMS | IN_MEMORY)
def test_a_fit_is_the_linear_one_on_the_features_and_is_saved(name, kernel, tmp_path):
    make, y = (FORMS | IN_MEMORY)[name]
    model, linear = svmkit.fit(make(kernel=kernel), X, y), svmkit.fit(make(), embed(kernel, X), y)
    assert model.objective == close(linear.objective, AGREE)
    assert_same_scores(model, linear, other_rows=embed(kernel, NEW), atol=2e-3)
    route = model.parts[0].route
    assert route[route[0] == "recognised"] == kernel.name
    assert route in svmkit.plan(make(kernel=kernel), X, y).routes
    model.save(tmp_path / "model.svm")
    assert_same_scores(svmkit.load(tmp_path / "model.svm"), model, atol=1e-11)


@pytest.mark.parametrize("where", ["streamed", "dask", "sparse"])
@pytest.mark.parametrize("name", FORMS)
def test_the_model_does_not_depend_on_how_the_rows_are_held(name, where, request, tmp_path):
    make, y = FORMS[name]
    shifted, weight = (X + 50) * (X > -1), np.arange(len(X)) % 3
    expected = svmkit.fit(make(kernel=NYSTROEM), shifted, y, sample_weight=weight)
    if where != "sparse":
        request.getfixturevalue("streaming")
    rows = {"dask": da.from_array(shifted, (70, -1)), "sparse": sp.csr_array(shifted)}
    model = svmkit.fit(make(kernel=NYSTROEM), rows.get(where, shifted), y, sample_weight=weight)
    assert model.objective == close(expected.objective, AGREE)
    assert where == "sparse" or "reduced" in model.route
    model.save(tmp_path / "model.svm")
    assert_same_scores(svmkit.load(tmp_path / "model.svm"), expected, shifted, shifted, 2e-3)


@pytest.mark.parametrize("options", [{"reduce": False}, {"backend": "coordinate"}, {"raw": True}])
def test_features_are_held_where_no_route_reads_them_in_passes(options, streaming):
    model = svmkit.fit(F.SoftMargin(kernel=NYSTROEM), X, Y, tol=1e-5, **options)
    expected = svmkit.fit(F.SoftMargin(), embed(NYSTROEM, X), Y)
    assert model.objective == close(expected.objective, 1e-5)


@pytest.mark.parametrize("formulation", [F.L1SoftMargin(kernel=BASIS), OneNorm(kernel=BASIS)])
def test_basis_gives_the_one_norm_kernel_svm(formulation):
    w, b = cp.Variable(RANK), cp.Variable()
    slack = cp.pos(1 - cp.multiply(Y, embed(BASIS, X) @ w + b))
    optimum = cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(slack))).solve("CLARABEL")
    model = svmkit.fit(formulation, X, Y)
    loss = np.maximum(1 - Y * model.decision_function(X), 0).sum()
    assert np.abs(model.function.coefficients).sum() + loss == close(optimum, AGREE)
    assert model.objective == close(optimum, AGREE)


def test_a_lone_centre_does_not_upset_the_units_of_a_reduced_fit():
    rows = np.random.default_rng(2).standard_t(2, size=(1500, 3))
    y, kernel = np.sign(rows[:, 0] * rows[:, 1] + np.sin(9 * rows[:, 2])), Basis(RBF(GAMMA), 40)
    w, b = cp.Variable(40), cp.Variable()
    values = rbf_kernel(rows, find_landmarks(kernel, rows, np.ones(len(y))), GAMMA)
    slack = cp.pos(1 - cp.multiply(y, values @ w + b))
    optimum = cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(slack))).solve("CLARABEL")
    model = svmkit.fit(F.L1SoftMargin(kernel=kernel), rows, y)
    assert model.objective == close(optimum, AGREE)
    assert "reduced" in model.route
    assert len(model.attempts) < 40


def test_basis_takes_constraints_and_an_indefinite_base():
    sigmoid = Custom(lambda A, B: np.tanh(A @ B.T - 1))
    kernel = Basis(sigmoid, RANK)
    model = svmkit.fit(F.SoftMargin(kernel=kernel, constraints=F.Bounds(lb=0)), X, Y)
    w, b = cp.Variable(RANK, nonneg=True), cp.Variable()
    slack = cp.pos(1 - cp.multiply(Y, sigmoid(X, find_landmarks(kernel)) @ w + b))
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(slack))).solve("CLARABEL")
    assert model.objective == close(optimum, AGREE)
    with pytest.raises(svmkit.DataError, match="positive semidefinite"):
        svmkit.fit(F.SoftMargin(kernel=Nystroem(sigmoid, RANK)), X, Y)


def test_only_basis_gives_a_meaning_to_any_penalty():
    with pytest.raises(svmkit.DataError, match="Basis"):
        F.L1SoftMargin(kernel=NYSTROEM)
    with pytest.raises(svmkit.DataError, match="rotated"):
        svmkit.fit(OneNorm(kernel=NYSTROEM), X, Y)


def test_points_pass_through_the_features():
    model = svmkit.fit(Universum(others=NEW[:9], kernel=NYSTROEM), X, Y)
    linear = svmkit.fit(Universum(others=embed(NYSTROEM, NEW[:9])), embed(NYSTROEM, X), Y)
    assert model.objective == close(linear.objective, AGREE)


def test_landmarks_are_distinct_rows_of_positive_weight_in_any_order():
    weight = np.arange(len(X)) % 3
    Z = find_landmarks(BASIS, X, weight)
    assert len(np.unique(Z, axis=0)) == RANK
    assert {*map(tuple, Z)} <= {*map(tuple, X[weight > 0])}
    assert not np.array_equal(find_landmarks(Basis(RBF(GAMMA), RANK, seed=1), X, weight), Z)

    copies = RNG.permutation(np.repeat(np.arange(len(X)), weight))
    weighted = svmkit.fit(F.SoftMargin(kernel=BASIS), X, Y, sample_weight=weight)
    np.testing.assert_array_equal(weighted.function.landmarks, Z)
    assert_same_scores(weighted, svmkit.fit(F.SoftMargin(kernel=BASIS), X[copies], Y[copies]))


def test_every_row_is_as_likely_to_be_a_landmark():
    rows, draws = np.arange(20.0)[:, None], 1000
    drawn = [find_landmarks(Basis(Linear(), 5, seed), rows, ONES[:20]) for seed in range(draws)]
    shares = np.bincount(np.ravel(drawn).astype(int)) / draws
    np.testing.assert_allclose(shares, 5 / 20, atol=0.05)


def test_nystroem_takes_part_in_a_sum(tmp_path):
    model = svmkit.fit(F.SoftMargin(kernel=NYSTROEM + Linear()), X, Y)
    linear = svmkit.fit(F.SoftMargin(), np.c_[embed(NYSTROEM, X), X], Y)
    model.save(tmp_path / "sum.svm")
    loaded = svmkit.load(tmp_path / "sum.svm")
    assert_same_scores(loaded, linear, other_rows=np.c_[embed(NYSTROEM, NEW), NEW])


def test_scaling_and_probabilities():
    model = svmkit.fit(
        F.SoftMargin(10, kernel=Nystroem(rank=RANK)),
        X * [1, 1e4, 1],
        THREE,
        scale="standard",
        probability=True,
    )
    probabilities = pickle.loads(pickle.dumps(model)).predict_proba(X * [1, 1e4, 1])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == THREE).mean() > 0.65


def test_calibration_folds_draw_their_own_landmarks(monkeypatch):
    drawn, on_landmarks = [], Nystroem.on_landmarks

    def record(self, base, rows):
        drawn.append((base.gamma, rows))
        return on_landmarks(self, base, rows)

    monkeypatch.setattr(Nystroem, "on_landmarks", record)
    svmkit.fit(F.SoftMargin(kernel=Nystroem(rank=RANK)), X, Y, probability=True)
    assert [gamma for gamma, _ in drawn] == [close(1 / (3 * X.var()), 1e-12)] * 6
    assert len({rows.tobytes() for _, rows in drawn}) == 6


@pytest.mark.parametrize(
    ("name", "values"), [("C", [0.5, 2]), ("kernel.rank", [5, 30]), ("kernel.base.gamma", [0.1, 1])]
)
def test_a_path_has_the_models_of_separate_fits(name, values):
    path = svmkit.regularization_path(F.SoftMargin(kernel=NYSTROEM), X, Y, name, values=values)
    for model in path.models:
        assert model.objective == close(svmkit.fit(model.formulation, X, Y).objective, AGREE)
    assert path.models[0].objective != close(path.models[1].objective, 0.01)


def test_tuning_scores_as_a_search_of_scikit_learn_does():
    formulation = F.SoftMargin(5, kernel=NYSTROEM)
    folds = [(np.arange(100), np.arange(100, 150)), (np.arange(50, 150), np.arange(50))]
    result = svmkit.tune(formulation, X, Y, grid={"rank": [4, 40], "gamma": [0.1, 0.5]}, cv=folds)
    grid = {"formulation__kernel__rank": [4, 40], "formulation__kernel__base__gamma": [0.1, 0.5]}
    search = GridSearchCV(SVMClassifier(formulation), grid, cv=folds).fit(X, Y)
    assert result.best_score == close(search.best_score_, 1e-12)
    assert result.model.formulation.kernel.rank == 40


@pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")
def test_the_default_grid_varies_the_inner_gamma():
    result = svmkit.tune(F.LeastSquares(kernel=Nystroem(rank=8)), X[:60], Y[:60], cv=2)
    assert set(result.best_params) == {"C", "kernel.base.gamma"}


def test_an_exported_model_sums_the_base_kernel(tmp_path):
    model = svmkit.fit(F.SoftMargin(kernel=NYSTROEM), X, Y)
    model.export(tmp_path / "model.txt", "libsvm")
    header, vectors = (tmp_path / "model.txt").read_text().split("SV\n")
    settings = dict(line.split(" ", 1) for line in header.splitlines())
    table = np.array([[float(w.split(":")[-1]) for w in v.split()] for v in vectors.splitlines()])
    f = rbf_kernel(NEW, table[:, 1:], float(settings["gamma"])) @ table[:, 0]
    f = (f - float(settings["rho"])) * float(settings["label"].split()[0])
    np.testing.assert_allclose(f, model.decision_function(NEW), atol=1e-9)


@pytest.mark.parametrize(
    ("text", "kernel"),
    [
        ("nystroem,kernel.rank=25,kernel.base.gamma=0.4", NYSTROEM),
        ("basis(laplacian),kernel.n_centres=9,kernel.seed=2", Basis(Laplacian(), 9, 2)),
        (
            "nystroem(rbf[0-1] + 2*linear[2])+linear",
            Nystroem(OnColumns(RBF(), [0, 1]) + 2.0 * OnColumns(Linear(), [2])) + Linear(),
        ),
    ],
)
def test_the_command_line_names_them(text, kernel):
    assert parse_formulation(f"soft-margin:kernel={text}") == F.SoftMargin(kernel=kernel)


def test_a_study_shows_a_short_name():
    name = name_formulation(F.SoftMargin(kernel=NYSTROEM))
    assert name == "soft-margin:kernel=nystroem,kernel.base.gamma=0.4,kernel.rank=25"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Nystroem(RBF(), 0), "rank must"),
        (lambda: Basis(RBF(), 2.5), "n_centres must"),
        (lambda: Nystroem(seed=None), "seed must"),
        (lambda: Nystroem(Precomputed()), "precomputed"),
        (lambda: Basis(SpectrumKernel()), "on rows"),
        (lambda: Nystroem(np.dot), "Custom"),
        (lambda: find_landmarks(Basis(Custom(lambda A, B: A @ (B + 1).T))), "does not meet"),
        (lambda: NYSTROEM(X, X), "adapt_to"),
        (lambda: as_kernel("nystroem(rbf"), "Unknown kernel"),
    ],
)
def test_bad_arguments_are_refused(make, message):
    with pytest.raises(svmkit.DataError, match=message):
        make()


def test_the_errors_for_too_many_rows_name_nystroem(monkeypatch):
    with pytest.raises(svmkit.UnsupportedProblemError, match="Nystroem"):
        svmkit.fit(F.SoftMargin(kernel="rbf"), da.from_array(X), Y)
    monkeypatch.setattr("svmkit.fitting.planner.kernel.MOST_FACTORED_ROWS", 20)
    monkeypatch.setattr("svmkit.fitting.planner.kernel.MOST_LOW_RANK", 4)
    monkeypatch.setattr("svmkit.fitting.planner.program.MOST_LOW_RANK", 4)
    with pytest.raises(svmkit.TooLargeError, match="Nystroem"):
        svmkit.fit(F.TwinSVM(kernel="rbf"), X, Y)
    assert svmkit.fit(F.TwinSVM(kernel=NYSTROEM), X, Y).certificate.passed


@pytest.mark.parametrize(
    ("base", "shift"),
    [
        (Polynomial(2, 1.0, 1.0), 1e3),
        (Polynomial(3, 1.0, 1.0), 1e2),
        (Linear(), 1e6),
        (Linear(), 1e9),
    ],
)
def test_features_that_a_shift_would_drown_are_not_dropped(base, shift):
    formulation = F.SoftMargin(kernel=Nystroem(base, len(X)))
    with pytest.raises(svmkit.DataError, match="would lose features"):
        svmkit.fit(formulation, X + shift, Y)
    scaled, exact = (
        svmkit.fit(each, X + shift, Y, scale="standard")
        for each in (formulation, F.SoftMargin(kernel=base))
    )
    assert scaled.objective == close(exact.objective, AGREE)


@pytest.mark.parametrize(("base", "shift"), [(Polynomial(2, 1.0, 1.0), 5.0), (Linear(), 1e3)])
def test_a_true_dependence_among_large_values_is_dropped(base, shift):
    low_rank, exact = (
        svmkit.fit(F.SoftMargin(kernel=each), X + shift, Y) for each in (Nystroem(base, 60), base)
    )
    assert low_rank.objective == close(exact.objective, AGREE)
