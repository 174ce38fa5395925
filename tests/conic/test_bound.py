"""Huge variables that cancel excuse neither a cost nor a broken constraint."""

import numpy as np
import pytest

from svmkit import ProblemBuilder
from svmkit.conic.bound import Bounding


def split_hinge():
    """min ½w² + ξ with w = u - v and (u - v) + ξ ≥ 1, in the order w, u, v, ξ."""
    builder = ProblemBuilder()
    builder.quadratic_cost(builder.variable("w", 1), 1.0)
    for name in ("u", "v", "slack"):
        builder.variable(name, 1, lb=0)
    builder.linear_cost("slack", 1.0)
    builder.equal("split", {"w": 1.0, "u": -1.0, "v": 1.0}, [0.0])
    builder.at_least("margin", {"u": 1.0, "v": -1.0, "slack": 1.0}, [1.0])
    return Bounding(builder.build())


@pytest.mark.parametrize("drift", [0.0, 1e6, 1e13, 1e26])
def test_a_cost_is_not_taken_for_rounding(drift):
    assert not split_hinge().costs_only_rounding(np.array([0.0, drift, drift, 1.0]))


@pytest.mark.parametrize("drift", [0.0, 1e6, 1e13, 1e26])
def test_a_broken_row_shows(drift):
    assert split_hinge().measure_violation(np.array([0.0, drift, drift, 0.0])) > 1e-6


def test_the_optimum_is_feasible_though_it_has_drifted():
    assert split_hinge().measure_violation(np.array([1.0, 1e6 + 1, 1e6, 0.0])) == 0


def test_a_bound_that_overflows_is_no_bound():
    assert split_hinge().find_bound(np.full(4, 1e200), np.full(2, 1e200)) == -np.inf
