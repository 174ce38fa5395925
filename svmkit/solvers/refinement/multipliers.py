"""Multipliers that balance the costs to rounding, as a duality bound needs.

One stage of the method of multipliers ends at such multipliers, whatever its penalty. With a gentle
penalty Newton's method takes only a few steps, also on a degenerate problem, and the multipliers
stay near the solver's.
"""

from collections.abc import Iterator

import numpy as np

from svmkit.base.deadline import Deadline
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.solvers.refinement.active_set import _Refinement, _Stage

# A stage may stop just short of rounding, and the next then starts from there.
_STAGES = [_Stage(penalty, 1e-14, 1e4) for penalty in (1.0, 1.0, 100.0, 0.01)]


def balance_multipliers(
    problem: Problem, iterate: ConicIterate, deadline: Deadline
) -> Iterator[ConicIterate]:
    """Better and better multipliers of a well scaled problem, each with the x that they suit."""
    state = _Refinement(problem, *iterate, deadline)
    for stage in _STAGES:
        excess = state._apply_rows(state.x) - state.side
        sigma = np.full(len(excess), stage.penalty * state.dual_unit)
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                state.z = state._minimise(state.z + sigma * excess, sigma, stage)[0]
        except (np.linalg.LinAlgError, FloatingPointError, NotImplementedError):
            return
        yield ConicIterate(state.x, state.z[: state.m])
