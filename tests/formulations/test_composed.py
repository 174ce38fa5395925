"""Penalty x loss x constraints, against the same problem written directly in cvxpy."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit import formulations as F
from tests.support import (
    BACKENDS,
    FIVE,
    HARD,
    TOL,
    assert_near,
    assert_same_model,
    blobs,
    close,
    datasets,
    each,
    each_backend,
    fit,
    powers,
    seeds,
)

PENALTIES = {
    F.SquaredL2Norm(): lambda w: cp.sum_squares(w) / 2,
    F.L2Norm(): cp.norm2,
    F.L1Norm(): cp.norm1,
    F.ElasticNet(0.3): lambda w: 0.3 * cp.norm1(w) + 0.35 * cp.sum_squares(w),
}
LOSSES = {
    "hinge": (F.Hinge, lambda y, f: cp.pos(1 - cp.multiply(y, f))),
    "squared": (F.SquaredHinge, lambda y, f: cp.square(cp.pos(1 - cp.multiply(y, f)))),
    "pinball": (
        lambda C: F.Pinball(C, tau=0.4),
        lambda y, f: cp.maximum(1 - cp.multiply(y, f), 0.4 * (cp.multiply(y, f) - 1)),
    ),
    "tube": (lambda C: F.EpsilonInsensitive(C, 0.2), lambda y, f: cp.pos(cp.abs(y - f) - 0.2)),
}
CONSTRAINTS = {
    "sign": lambda d, w: (F.Bounds(lb=0), [w >= 0]),
    "box": lambda d, w: (F.Bounds(-0.2, 0.6), [w >= -0.2, w <= 0.6]),
    "sum": lambda d, w: (F.LinearConstraint(np.ones((1, d)), 0.5, 0.5), [cp.sum(w) == 0.5]),
    "slab": lambda d, w: (F.LinearConstraint(np.eye(1, d), 0.1, 0.5), [w[0] >= 0.1, w[0] <= 0.5]),
}


def optimum(objective, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        problem.solve(solver="CLARABEL")
    if problem.status == "optimal_inaccurate":
        # The reference must be accurate, and Clarabel on its own sometimes stops short.
        problem.solve(solver="SCS", eps=1e-9, max_iters=10**6)
    assert problem.status == "optimal"
    return problem.value


@pytest.mark.parametrize("loss", LOSSES)
@given(
    penalty=st.sampled_from(list(PENALTIES)),
    names=st.lists(st.sampled_from(list(CONSTRAINTS)), max_size=2, unique=True),
    data=datasets(),
    C=powers(-1, 1),
    intercept=st.booleans(),
    seed=seeds,
)
def test_all_backends_agree_with_cvxpy(loss, penalty, names, data, C, intercept, seed):
    (X, y), random = data, np.random.default_rng(seed)
    weight = random.uniform(0.5, 2, len(y))
    y = y + random.normal(size=len(y)) if loss == "tube" else y
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    pairs = [CONSTRAINTS[name](X.shape[1], w) for name in names]
    rows = [row for _, written in pairs for row in written] + ([] if intercept else [b == 0])
    part, written = LOSSES[loss]
    objective = PENALTIES[penalty](w) + C * weight @ written(y, X @ w + b)
    expected = optimum(objective, rows)

    formulation = F.Regularized(penalty, part(C), [pair[0] for pair in pairs], intercept)
    for backend in BACKENDS:
        model = fit(formulation, X, y, backend, sample_weight=weight)
        w.value, b.value = model.w, model.b
        assert model.objective == close(expected), backend
        assert objective.value == close(expected), backend
        assert all(np.max(row.violation()) <= TOL for row in rows), backend


@each_backend
@pytest.mark.parametrize(("shape", "norm"), [("ball", cp.norm2), ("box", cp.norm1)])
def test_uncertain_data_takes_a_norm_off_every_margin(shape, norm, backend):
    X, y = blobs()
    formulation = F.UncertainSoftMargin(C=2, radius=0.2, shape=shape)
    w, b = cp.Variable(3), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b) + 0.2 * norm(w)))
    expected = optimum(cp.sum_squares(w) / 2 + 2 * hinge)
    assert svmkit.fit(formulation, X, y, backend).objective == close(expected)


@each_backend
@each(FIVE)
@pytest.mark.parametrize("restriction", ["sign", "origin"])
def test_the_named_formulations_take_constraints_and_no_intercept(
    formulation, restriction, backend
):
    X, y = blobs(separable=True)
    # The first feature alone separates through the origin; the second helps with a negative sign.
    X = np.c_[y * (0.5 + np.abs(X[:, 0])), -y * (1 + X[:, 1] / 2), X[:, 2]]
    if formulation not in HARD:
        y[:3] *= -1
    w, b, t = cp.Variable(3), cp.Variable(), cp.Variable()
    margins = cp.multiply(y, X @ w + b)
    hinge = cp.sum(cp.pos(1 - margins))
    objective, rows = {
        F.HardMargin(): (cp.sum_squares(w) / 2, [margins >= 1]),
        F.RobustDiscrimination(): (-t, [margins >= t, cp.norm2(w) <= 1]),
        F.SlackLP(): (hinge, []),
        F.GammaSoftMargin(): (cp.norm2(w) + hinge, []),
        F.SoftMargin(): (cp.sum_squares(w) / 2 + hinge, []),
    }[formulation]
    options, row = {
        "sign": ({"constraints": [F.Bounds(lb=0)]}, w >= 0),
        "origin": ({"intercept": False}, b == 0),
    }[restriction]
    model = svmkit.fit(type(formulation)(**options), X, y, backend)
    assert model.objective == close(abs(optimum(objective, [*rows, row])))
    assert model.w.min() >= 0 if restriction == "sign" else model.b == 0


@each_backend
def test_the_constraints_multipliers_complete_stationarity(backend):
    X, y = blobs()
    free = svmkit.fit(F.SoftMargin(), X, y).w
    A = np.array([[0.0, 1.0, 1.0]])
    constraints = [
        F.Bounds(ub=[free[0] - 1, np.inf, np.inf]),
        F.LinearConstraint(A, lb=A @ free + 1),
    ]
    model = svmkit.fit(F.SoftMargin(constraints=constraints), X, y, backend)
    bounds, linear = model.multipliers
    assert bounds[0] > 0 > linear[0]
    assert_near(model.w + bounds + linear @ A, model.alpha * y @ X)


@each_backend
@each(FIVE)
def test_contradictory_constraints_say_so(formulation, backend):
    constraints = [F.Bounds(lb=0), F.LinearConstraint([[1, 1, 1]], ub=-0.1)]
    with pytest.raises(svmkit.DataError, match="contradict"):
        svmkit.fit(type(formulation)(constraints=constraints), *blobs(separable=True), backend)


@each_backend
@each(HARD)
@pytest.mark.parametrize(
    "options", [{"constraints": [F.Bounds(ub=0)]}, {"intercept": False}], ids=["sign", "origin"]
)
def test_when_the_constraints_prevent_separation(formulation, options, backend):
    with pytest.raises(svmkit.NotSeparableError, match="no allowed hyperplane") as caught:
        svmkit.fit(type(formulation)(**options), [[1], [2], [4]], [0, 0, 1], backend)
    assert caught.value.point is None


@each([F.L1SoftMargin(0.1), F.Regularized(F.ElasticNet(0.9), F.SquaredHinge(0.05))])
@pytest.mark.parametrize("reduce", [False, True])
def test_l1_weights_are_the_same_exact_zeros_on_every_backend(formulation, reduce):
    X, y = blobs(n=100, d=12)
    models = [svmkit.fit(formulation, X, y, backend, reduce=reduce) for backend in BACKENDS]
    (pattern,) = {tuple(model.w == 0) for model in models}
    assert 0 < sum(pattern) < 12
    assert all(np.abs(model.w[model.w != 0]).min() > TOL for model in models)


@pytest.mark.parametrize(
    ("named", "penalty", "loss"),
    [
        (F.SoftMargin(2), F.ElasticNet(0), F.Pinball(2, tau=0)),
        (F.GammaSoftMargin(2), F.L2Norm(), F.Hinge(2)),
        (F.L1SoftMargin(2), F.ElasticNet(1), F.Hinge(2)),
        (F.EpsilonSVR(2, 0.3), F.SquaredL2Norm(), F.EpsilonInsensitive(2, 0.3)),
    ],
    ids=repr,
)
def test_a_named_formulation_is_its_parts(named, penalty, loss):
    X, y = blobs()
    assert_same_model(svmkit.fit(named, X, y), svmkit.fit(F.Regularized(penalty, loss), X, y), X)
