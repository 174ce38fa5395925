"""A squared 2-norm in the objective gives a QP, however it is written."""

import cvxpy as cp
import numpy as np
import pytest

import svmkit
from tests.support import close

M = np.random.default_rng(0).normal(size=(4, 6))
SQUARES = {
    "power": lambda W: cp.norm(W[:, 0]) ** 2 + cp.square(cp.norm(W[:, 1], 2)),
    "frobenius": lambda W: cp.norm(W, "fro") ** 2 / 2,
    "affine": lambda W: cp.norm(M @ cp.vec(W, order="F") - 1) ** 2 + cp.sum_squares(W),
    "factors": lambda W: 0.3 * (2 * cp.norm(W, "fro") / 5) ** 2,
    "negative factor": lambda W: (-2 * cp.norm(W, "fro")) ** 2,
    "columns": lambda W: np.array([1, 2]) @ cp.norm(W, axis=0) ** 2,
    "rows": lambda W: cp.sum(cp.multiply([1, 2, 3], cp.norm(W, axis=1)) ** 2),
    "kept axis": lambda W: cp.sum(cp.norm(W, axis=1, keepdims=True) ** 2),
    "stacked": lambda W: cp.sum_squares(cp.hstack([cp.norm(W[0]), 3 * cp.norm(W[1:], "fro"), 2])),
    "over a number": lambda W: cp.quad_over_lin(cp.norm(W, "fro"), 4),
    "of a hinge": lambda W: cp.norm(cp.pos(W), "fro") ** 2 + cp.sum_squares(W),
}
CONES = {
    "cube": lambda W: cp.norm(W, "fro") ** 3,
    "3-norm": lambda W: cp.norm(cp.vec(W, order="F"), 3) ** 2,
    "spectral": lambda W: cp.norm(W, 2) ** 2,
    "shifted": lambda W: (cp.norm(W, "fro") + 1) ** 2,
    "sum of norms": lambda W: cp.sum(cp.norm(W, axis=0)) ** 2,
    "in a maximum": lambda W: cp.maximum(cp.norm(W, "fro") ** 2, 1),
    "over a variable": lambda W: cp.quad_over_lin(cp.norm(W, "fro"), 2 - W[0, 0]),
}


@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("name", SQUARES | CONES)
def test_the_optimum_is_kept_and_only_a_square_loses_its_cone(name, maximise):
    W = cp.Variable((3, 2))
    cost = (SQUARES | CONES)[name](W) - cp.sum(cp.multiply(M[:3, :2], W))
    stated = cp.Problem(cp.Maximize(-cost) if maximise else cp.Minimize(cost), [W[0] >= 0.1])
    problem = svmkit.Problem.from_cvxpy(stated)
    assert bool(problem.constraints.batches) == (name in CONES)
    assert svmkit.solve(problem).objective == close(stated.solve(cp.SCS, eps=1e-10))


def test_it_is_the_very_problem_of_sum_squares():
    w = cp.Variable(6)
    first, second = (
        svmkit.Problem.from_cvxpy(cp.Problem(cp.Minimize(ridge / 2 + cp.sum(cp.pos(1 - M @ w)))))
        for ridge in (cp.norm(w) ** 2, cp.sum_squares(w))
    )
    np.testing.assert_array_equal(first.P.toarray(), second.P.toarray())
    np.testing.assert_array_equal(first.A.toarray(), second.A.toarray())
