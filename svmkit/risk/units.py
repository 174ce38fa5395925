"""The magnitudes that a structured problem's variables are expected to have.

`size` is the expected magnitude of the objective, where something is known of it.
"""

import numpy as np

from svmkit.base.types import Array
from svmkit.risk.parts.ramps import name_block
from svmkit.risk.problem import RiskProblem


def guess_size(problem: RiskProblem) -> float:
    """With a free level: the objective if the classes lay about half a spread apart."""
    risk = problem.risk
    v = risk.margin.reward * problem.statistics.spread.max() / 4
    return risk.penalty.conjugate(np.array([v]))[1]


def guess_score_unit(problem: RiskProblem, size: float | None = None) -> float:
    """The magnitude of f near the margin."""
    if (margin := problem.risk.margin).sets_unit:
        return (size or guess_size(problem)) / margin.reward
    return problem.statistics.y_spread


def guess_frame_units(problem: RiskProblem, unit: float) -> dict[str, Array | float]:
    """For the blocks of `Risk.frame`: the change in each variable that moves f by `unit`."""
    margin = problem.risk.margin
    units: dict[str, Array | float] = {"b": unit}
    units["w"] = unit / (problem.statistics.spread + margin.radius)
    if margin.variable:
        units[margin.variable] = unit
    return units


def guess_variable_units(problem: RiskProblem, size: float | None) -> dict[str, Array | float]:
    """For the blocks of `Risk.build`."""
    risk, unit = problem.risk, guess_score_unit(problem, size)
    unit = max(unit, risk.constraints.forced_effect(problem.statistics.spread))
    units = guess_frame_units(problem, unit)
    for k in range(len(risk.ramps)):
        units[name_block("slack", k)] = units[name_block("soft slack", k)] = unit
    return units
