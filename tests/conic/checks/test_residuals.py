"""An objective of 0 passes only if it is 0, and not because rounding hides it."""

import numpy as np
import pytest
import scipy.linalg

import svmkit
from svmkit import Problem, Status
from svmkit.conic.checks.residuals import measure_residuals
from svmkit.formulations import Dual, SoftMargin
from tests.support import blobs

FLAT = np.array([[1.0, -1.0], [-1.0, 1.0]])


@pytest.mark.parametrize("size", [1e7, 1e8, 1e12, [1, 1, 1e9]])
def test_a_dual_whose_costs_are_lost_in_rounding_is_not_optimal(size):
    X, y = blobs(16)
    assert not svmkit.solve(Dual(SoftMargin()).build(X * size, y), "clarabel").status.is_verdict


@pytest.mark.parametrize("x", [[0.5, 0.5, 0.1, 0.1], [0.5, 0.5, -0.5, -0.5]])
def test_a_stiff_quadratic_hides_no_linear_cost(x):
    problem = Problem.qp(1e17 * np.kron(np.eye(2), FLAT), np.ones(4), lb=-1, ub=1)
    assert measure_residuals(problem, np.array(x), np.empty(0)).worst > 1e-3


def test_a_stiff_quadratic_hides_no_multiplier_on_an_idle_bound():
    problem = Problem.qp(scipy.linalg.block_diag(1e17 * FLAT, 1), np.zeros(3), lb=1)
    assert measure_residuals(problem, np.array([1.0, 1, 3]), np.empty(0)).worst > 1e-3


@pytest.mark.parametrize("size", [1e-8, 1, 1e8])
def test_hulls_that_meet_are_at_a_distance_of_zero(size):
    X, y = blobs()
    rows = size * X * y[:, None]
    problem = Problem.qp(rows @ rows.T, 0 * y, A=[y > 0, y < 0], b=[1, 1], lb=0)
    solution = svmkit.solve(problem)
    assert solution.status == Status.OPTIMAL
    assert abs(solution.objective) < 1e-14 * size**2
