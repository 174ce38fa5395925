"""Every penalty with every loss, against the same problem written in cvxpy."""

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression, QuantileRegressor

import svmkit
from svmkit.formulations import (
    Bounds,
    Dual,
    ElasticNet,
    GroupLasso,
    Hinge,
    Huber,
    HuberHinge,
    L1Norm,
    L2Norm,
    Logistic,
    Quantile,
    Regularized,
    SquaredError,
    SquaredL2Norm,
)
from svmkit.risk.losses import InverseMargin
from svmkit.study.names.formulations import name_formulation, parse_formulation
from tests.support import TOL, assert_near, close, each, each_backend, fit, noisy_plane

U = np.array([0.0, 1.0, 2.5, 40.0, 0.0])
PENALTIES = {
    SquaredL2Norm(): lambda w: cp.sum_squares(w) / 2,
    L2Norm(): cp.norm,
    ElasticNet(0.5): lambda w: cp.norm1(w) / 2 + cp.sum_squares(w) / 4,
    L1Norm(weights=U): lambda w: U @ cp.abs(w),
    GroupLasso([[0, 4], [2]]): lambda w: cp.norm(w[[0, 4]]) + cp.abs(w[2]),
}
LOSSES = {
    Hinge(2): lambda y, f: 2 * cp.pos(1 - cp.multiply(y, f)),
    Logistic(2): lambda y, f: 2 * cp.logistic(-cp.multiply(y, f)),
    HuberHinge(2, 0.25): lambda y, f: 4 * cp.huber(cp.pos(1 - cp.multiply(y, f)), 0.25),
    Quantile(2, 0.2): lambda y, f: 2 * cp.maximum(0.2 * (y - f), -0.8 * (y - f)),
    Huber(2, 0.5): lambda y, f: cp.huber(y - f, 0.5),
    SquaredError(2): lambda y, f: cp.square(y - f),
}
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=repr)


def solve_in_cvxpy(penalty, loss, X, y, weight, limit=None):
    """With a limit on the weights, there is no intercept."""
    w = cp.Variable(X.shape[1])
    f = X @ w if limit else X @ w + cp.Variable()
    objective = cp.Minimize(PENALTIES[penalty](w) + weight @ LOSSES[loss](y, f))
    return cp.Problem(objective, [cp.abs(w) <= limit] if limit else []).solve(cp.CLARABEL)


@pytest.mark.parametrize("penalty", PENALTIES, ids=repr)
@each_loss
@pytest.mark.parametrize("limit", [None, 0.7])
def test_each_penalty_goes_with_each_loss_whole_and_reduced(penalty, loss, limit):
    X, y, weight = noisy_plane(loss.task)
    constraints = [Bounds(-limit, limit)] if limit else []
    formulation = Regularized(penalty, loss, constraints, intercept=not limit)
    optimum = solve_in_cvxpy(penalty, loss, X, y, weight, limit)
    for reduce, rows in ((False, X), (True, sp.csr_array(X) if limit else X)):
        model = fit(formulation, rows, y, sample_weight=weight, reduce=reduce)
        assert ("reduced" in model.route) == reduce
        assert model.objective == close(optimum)
        assert model.certificate.bound <= optimum * (1 + TOL / 10)


@each_loss
def test_a_kernel_matrix_gives_the_model_of_its_factor(loss):
    X, y, weight = noisy_plane(loss.task, n=30, d=40)
    linear = fit(Regularized(SquaredL2Norm(), loss), X, y, sample_weight=weight)
    formulation = Regularized(SquaredL2Norm(), loss, kernel="precomputed")
    model = fit(formulation, X @ X.T, y, sample_weight=weight)
    assert model.objective == close(linear.objective)
    assert_near(model.decision_function(X @ X.T), linear.decision_function(X))


@each([Regularized(GroupLasso([[0, 4], [2]]), Logistic()), Regularized(L1Norm(U), Quantile())])
def test_distributed_rows_give_the_same_optimum(formulation):
    X, y, _ = noisy_plane(formulation.task, n=600)
    model = fit(formulation, da.from_array(X, (250, 5)), da.from_array(y, 250))
    assert model.objective == close(fit(formulation, X, y).objective)


@each_backend
def test_reduced_logistic_regression_is_scikit_learns_on_any_qp_solver(backend):
    X, y, weight = noisy_plane("classification", n=500)
    formulation = Regularized(SquaredL2Norm(), Logistic(C=3))
    model = fit(formulation, X, y, sample_weight=weight, backend=backend)
    peer = LogisticRegression(tol=1e-10).fit(X, y, sample_weight=3 * weight)
    assert_near(model.decision_function(X), peer.decision_function(X), TOL)
    assert np.array_equal(model.support, np.flatnonzero(weight))


@each_backend
def test_quantile_regression_is_scikit_learns(backend):
    X, y, _ = noisy_plane("regression", n=83)
    model = fit(Regularized(L1Norm(), Quantile(C=0.5, tau=0.3)), X, y, backend=backend)
    peer = QuantileRegressor(quantile=0.3, alpha=1 / (83 * 0.5)).fit(X, y)
    assert_near(model.predict(X), peer.predict(X), TOL)


@pytest.mark.parametrize("loss", [HuberHinge(10, 1e-4), Huber(1e3, 1e-4)], ids=repr)
def test_a_very_narrow_bend_is_still_reduced(loss):
    X, y, _ = noisy_plane(loss.task, n=2000)
    assert "reduced" in fit(Regularized(L1Norm(), loss), X, y).route


def test_squared_error_takes_one_model_even_where_targets_repeat():
    X, y, _ = noisy_plane("regression", n=500)
    assert len(fit(Regularized(SquaredL2Norm(), SquaredError()), X, y.round()).attempts) == 1


@pytest.mark.parametrize("reduce", [False, True])
def test_a_group_is_dropped_whole_and_a_column_in_no_group_stays(reduce):
    X, y, _ = noisy_plane("classification")
    model = fit(Regularized(GroupLasso([[0, 1], [2, 3]]), Logistic(1e-3)), X, y, reduce=reduce)
    assert not model.w[:4].any()
    alone = LogisticRegression(tol=1e-10).fit(X[:, 4:], y, sample_weight=1e12)
    assert_near(model.w[4:], alone.coef_[0])


@pytest.mark.parametrize("loss", [Logistic(3), InverseMargin(3), HuberHinge(3, 2)], ids=repr)
def test_a_smooth_ramp_agrees_with_its_derivatives_and_its_conjugate(loss):
    (ramp,), r, step = loss.ramps(), np.linspace(-9.01, 9, 41), 1e-6
    u = ramp.excess(r)
    assert_near(ramp.value(r), ramp.slope(u) * u - ramp.price(ramp.slope(u)), 1e-13)
    assert_near(ramp.slope(u), (ramp.value(r + step) - ramp.value(r - step)) / (2 * step), TOL)
    assert_near(ramp.curvature(u), (ramp.slope(u + step) - ramp.slope(u - step)) / (2 * step), TOL)


def test_heavy_rows_in_conflict_do_not_loosen_a_logistic_fit():
    X, y, weight = noisy_plane("classification")
    X, y = np.vstack([X, X[:1], X[:1]]), np.append(y, [1, -1])
    formulation = Regularized(SquaredL2Norm(), Logistic())
    light, heavy = (
        fit(formulation, X, y, sample_weight=np.append(weight, [s, s]), reduce=True)
        for s in (1e5, 1e6)
    )
    assert_near(heavy.w, light.w)


@each([Regularized(L1Norm(U), Huber(2, 3)), Regularized(GroupLasso([[0, 4], [2]]), Logistic())])
def test_parts_survive_a_model_file(formulation, tmp_path):
    X, y, _ = noisy_plane(formulation.task)
    fit(formulation, X, y).save(tmp_path / "model.svm")
    assert svmkit.load(tmp_path / "model.svm").formulation == formulation


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GroupLasso([[0, 1], [1, 2]]), "column 1 is in groups 0 and 1"),
        (lambda: GroupLasso([[0, 0]]), "twice in group 0"),
        (lambda: GroupLasso([[0], []]), "Group 1 is empty"),
        (lambda: GroupLasso([]), "at least one group"),
        (lambda: GroupLasso([0, 0, 1]), "lists of column numbers"),
        (lambda: GroupLasso([[-1]]), "whole number"),
        (lambda: GroupLasso([[True, False]]), "whole number"),
        (lambda: GroupLasso([[5]]), "only columns 0 to 4"),
        (lambda: L1Norm([1, -1]), "entry 1 is -1"),
        (lambda: L1Norm([1, np.nan]), "is nan"),
        (lambda: L1Norm(2.0), "one number for each feature"),
        (lambda: L1Norm([1, 2]), "2 weights, but X has 5"),
        (lambda: Quantile(tau=0), r"\(0, 1\)"),
        (lambda: Quantile(tau=1), r"\(0, 1\)"),
        (lambda: Huber(delta=0), "delta"),
        (lambda: HuberHinge(delta=-1), "delta"),
        (lambda: Dual(Regularized(SquaredL2Norm(), Logistic())), "Dual takes a QP"),
    ],
)
def test_bad_parts_are_refused(make, message):
    X, y, _ = noisy_plane("classification")
    with pytest.raises(svmkit.DataError, match=message):
        fit(Regularized(make(), Hinge()), X, y)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("loss=logistic,loss.C=2", Regularized(SquaredL2Norm(), Logistic(2))),
        ("penalty=l1-norm,penalty.weights=1/0", Regularized(L1Norm([1, 0]), Hinge())),
        (
            "penalty=group-lasso,penalty.groups=0-2/3+5/4,loss=huber-hinge,lb=0",
            Regularized(GroupLasso([[0, 1, 2], [3, 5], [4]]), HuberHinge(), Bounds(lb=0)),
        ),
    ],
)
def test_parts_have_a_short_text(settings, expected):
    assert parse_formulation(f"regularized:{settings}") == expected
    assert name_formulation(expected) == f"regularized:{settings}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("loss=logit", "Valid: .*'logistic'"),
        ("C=2", "loss.C"),
        ("loss.tau=2", "Valid: loss.C"),
        ("penalty=group-lasso", "needs penalty.groups"),
        ("penalty=group-lasso,penalty.groups=3-1", "Cannot read"),
    ],
)
def test_a_bad_text_of_parts_is_refused(settings, message):
    with pytest.raises(svmkit.DataError, match=message):
        parse_formulation(f"regularized:{settings}")
