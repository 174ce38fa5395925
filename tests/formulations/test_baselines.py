"""`LeastSquares`, `NuSVR`, `DWD` and `SVDD`, each against something independent."""

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.linear_model import Ridge

import svmkit
from svmkit.formulations import DWD, SVDD, Bounds, Dual, LeastSquares, NuSVR, OneClass
from svmkit.kernels import RBF, Polynomial
from svmkit.risk.parameters import with_parameters
from svmkit.study.names.formulations import name_formulation, parse_formulation
from tests.support import TOL, assert_near, close, each, each_backend, fit, noisy_plane

FOUR = [LeastSquares(C=2), NuSVR(C=2, nu=0.3), DWD(C=2), SVDD(nu=0.23)]
whole_and_reduced = pytest.mark.parametrize("reduce", [False, True])


@each_backend
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_is_ridge_regression_on_the_labels(backend, intercept):
    X, y, weight = noisy_plane("classification")
    model = fit(LeastSquares(4, intercept=intercept), X, y, sample_weight=weight, backend=backend)
    peer = Ridge(alpha=1 / 4, fit_intercept=intercept).fit(X, y, sample_weight=weight)
    assert_near(model.decision_function(X), peer.predict(X), TOL)


@each_backend
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_nu_svr_is_scikit_learns(backend, kernel):
    X, y, _ = noisy_plane("regression")
    model = fit(NuSVR(C=2, nu=0.33, kernel=kernel), X, y, backend=backend)
    peer = svm.NuSVR(C=2, nu=0.33, kernel=kernel, tol=1e-9).fit(X, y)
    assert_near(model.predict(X + 0.3), peer.predict(X + 0.3))
    outside = np.maximum(np.abs(y - model.predict(X)) - model.values["epsilon"], 0)
    assert_near(model.slack, outside, TOL)
    assert (outside > TOL).mean() <= 0.33 <= len(model.support) / len(y)


@whole_and_reduced
@pytest.mark.parametrize(("nu", "intercept"), [(0.02, True), (1, True), (0.4, False), (1, False)])
def test_nu_svr_solves_its_problem(reduce, nu, intercept):
    X, y, weight = noisy_plane("regression", n=150)
    w, b, epsilon = cp.Variable(5), cp.Variable(), cp.Variable(nonneg=True)
    loss = nu * epsilon + cp.pos(cp.abs(y - X @ w - intercept * b) - epsilon)
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * weight @ loss)).solve(cp.CLARABEL)
    model = fit(NuSVR(2, nu, intercept=intercept), X, y, sample_weight=weight, reduce=reduce)
    assert model.objective == close(optimum)


def test_a_far_target_does_not_move_nu_svr():
    X, y, _ = noisy_plane("regression")
    near, far = (fit(NuSVR(nu=0.33), X, np.append(y[:-1], last)) for last in (30, 1e13))
    assert_near(far.predict(X), near.predict(X), TOL)


@whole_and_reduced
@pytest.mark.parametrize(("scale", "fills_ball"), [(1, True), (100, False)])
def test_dwd_solves_its_problem_on_the_ball_and_inside_it(reduce, scale, fills_ball):
    X, y, weight = noisy_plane("classification")
    y[::5] *= -1
    w, b, xi = cp.Variable(5), cp.Variable(), cp.Variable(len(y), nonneg=True)
    loss = cp.inv_pos(cp.multiply(y, X @ w + b) + xi) + 3 * xi
    optimum = cp.Problem(cp.Minimize(weight @ loss), [cp.norm(w) <= scale]).solve(cp.CLARABEL)
    model = fit(DWD(C=3), scale * X, y, sample_weight=weight, reduce=reduce)
    assert model.objective == close(optimum)
    assert (np.linalg.norm(model.w) > 1 - TOL) == fills_ball


@each_backend
def test_svdd_with_an_rbf_kernel_is_the_one_class_svm_rescaled(backend):
    X, _, weight = noisy_plane("one-class")
    weight += 0.1
    model = fit(SVDD(0.3, kernel=RBF(0.2)), X + 50, sample_weight=weight, backend=backend)
    peer = svm.OneClassSVM(nu=0.3, gamma=0.2, tol=1e-9).fit(X, sample_weight=weight)
    expected = 2 / (0.3 * weight.sum()) * peer.decision_function(X / 2)
    assert_near(model.decision_function(X / 2 + 50), expected)


@whole_and_reduced
@pytest.mark.parametrize(("offset", "lowest"), [(0, None), (1e6, None), (0, 0.5)])
def test_svdd_finds_the_ball_wherever_the_rows_lie(reduce, offset, lowest):
    X, _, weight = noisy_plane("one-class")
    c, squared_radius = cp.Variable(5), cp.Variable()
    excess = cp.pos(cp.sum(cp.square(X - c[None, :]), axis=1) - squared_radius)
    objective = cp.Minimize(squared_radius + weight @ excess / (0.2 * weight.sum()))
    optimum = cp.Problem(objective, [c >= lowest] if lowest else []).solve(cp.CLARABEL)
    formulation = SVDD(0.2, constraints=Bounds(lb=lowest) if lowest else ())
    model = fit(formulation, X + offset, sample_weight=weight, reduce=reduce)
    assert model.objective == close(optimum)
    assert_near(model.w - offset, c.value, floor=1.0)
    scores = model.values["radius"] ** 2 - ((X + offset - model.w) ** 2).sum(axis=1)
    assert_near(model.slack, np.maximum(-scores, 0), TOL)
    assert_near(model.decision_function(X + offset), scores, TOL)
    assert weight @ (model.predict(X + offset) < 0) <= 0.2 * weight.sum()


def test_with_nu_of_one_the_centre_is_the_mean_however_far_a_row_lies():
    X = noisy_plane("one-class", n=500)[0]
    X[-1] *= 1e6
    assert_near(fit(SVDD(nu=1), X).w, X.mean(axis=0), TOL)


def test_svdd_takes_a_kernel_whose_diagonal_varies():
    def expand(X):
        return np.einsum("ij,ik->ijk", X, X).reshape(len(X), -1)

    X = noisy_plane("one-class", d=3)[0]
    model = fit(SVDD(0.23, kernel=Polynomial(degree=2, gamma=1.0)), X)
    explicit = fit(SVDD(0.23), expand(X))
    assert model.objective == close(explicit.objective)
    assert_near(model.decision_function(X + 1), explicit.decision_function(expand(X + 1)))


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_equal_rows_have_a_ball_of_radius_zero(kernel):
    model = svmkit.fit(SVDD(kernel=kernel), np.full((6, 2), 0.3))
    assert model.predict([[0.3, 0.3], [0.3, 0.4]]).tolist() == [1, -1]


def test_svdd_refuses_a_precomputed_matrix():
    with pytest.raises(svmkit.DataError, match=r"k\(x, x\)"):
        SVDD(kernel="precomputed")


@each([*FOUR, *(Dual(each) for each in FOUR if each.name != "dwd")])
def test_the_built_problem_has_the_models_objective(formulation):
    X, y, weight = noisy_plane(formulation.task)
    solution = svmkit.solve(formulation.build(X, y, weight))
    assert solution.objective == close(fit(formulation, X, y, sample_weight=weight).objective)


@each(FOUR)
@pytest.mark.usefixtures("unbatched")
def test_many_rows_give_one_optimum_however_they_are_stored(formulation):
    X, y, _ = noisy_plane(formulation.task, n=4000)
    X[:, 0] += 20
    model = fit(formulation, X, y)
    assert "reduced" in model.route
    assert fit(formulation, sp.csr_array(X), y).objective == close(model.objective)
    distributed = fit(formulation, da.from_array(X, (1500, 5)), da.from_array(y, 1500))
    assert distributed.objective == close(model.objective)
    assert_near(np.asarray(distributed.slack), model.slack)


@each([*FOUR, NuSVR(nu=0.3, kernel="rbf"), SVDD(0.23, kernel="rbf")])
@pytest.mark.usefixtures("unbatched")
def test_a_start_is_used_and_leaves_the_optimum_as_it_is(formulation):
    X, y, _ = noisy_plane(formulation.task, n=700)
    X += 20
    change = {"nu": 0.26} if hasattr(formulation, "nu") else {"C": 3}
    start = fit(with_parameters(formulation, change), X, y)
    assert "begins from the start" in " ".join(
        repr(svmkit.plan(formulation, X, y, start=start)).split()
    )
    assert fit(formulation, X, y, start=start).objective == close(fit(formulation, X, y).objective)


@pytest.mark.usefixtures("unbatched")
def test_a_ball_is_no_start_for_a_plane():
    X = noisy_plane("one-class", n=500)[0] + 5
    assert "is a ball" in repr(svmkit.plan(OneClass(), X, start=fit(SVDD(), X)))


@each([*FOUR, *(with_parameters(each, {"kernel": RBF(0.5)}) for each in FOUR)])
def test_each_has_a_short_text_and_survives_a_model_file(formulation, tmp_path):
    assert parse_formulation(name_formulation(formulation)) == formulation
    X, y, _ = noisy_plane(formulation.task, n=30)
    (model := fit(formulation, X, y)).save(tmp_path / "model.svm")
    loaded = svmkit.load(tmp_path / "model.svm")
    assert loaded.formulation == formulation
    assert loaded.values.keys() == model.values.keys()
    assert np.array_equal(loaded.decision_function(X + 1), model.decision_function(X + 1))
