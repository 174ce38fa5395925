"""Exact changes of variables that put a problem in units of about 1, each with its way back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.linalg.matrices import group_max, max_abs, row_of_entries, scale_matrix
from svmkit.base.types import Array
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.units import guess_typical_units

# Leaves room to add up costs without overflow.
_LARGEST_COST = 1e304

Units = Mapping[str, Array | float]
"""The expected magnitudes of variables, by the name of their block."""


@dataclass(frozen=True)
class Scaled:
    """`problem` has variables x / units, rows times `rows` and the objective times `factor`."""

    problem: Problem
    units: Array
    rows: Array
    factor: float

    def forward(self, iterate: ConicIterate) -> ConicIterate:
        return ConicIterate(iterate.x / self.units, iterate.z * self.factor / self.rows)

    def back(self, iterate: ConicIterate) -> ConicIterate:
        return ConicIterate(iterate.x * self.units, iterate.z * self.rows / self.factor)


def scale(problem: Problem, hints: Units, size: float | None) -> Scaled:
    """Scale by powers of two, which round nothing.

    `hints` gives the expected magnitude of some variable blocks, and `size` that of the objective.
    No variable's unit is larger than would alone cost `size`, or smaller than its bounds allow.
    """
    A = problem.A
    row, column, value = row_of_entries(A), A.indices, np.abs(A.data)
    units = _complete_hints(problem, hints, row, value) if hints else guess_typical_units(problem)
    cost, curvature = np.abs(problem.q), problem.curvature
    most = size or _LARGEST_COST
    with np.errstate(divide="ignore", over="ignore"):
        units = np.minimum(units, np.minimum(most / cost, np.sqrt(2 * most / np.abs(curvature))))
    least = np.maximum(problem.lb, -problem.ub)
    units = nearest_power_of_two(np.maximum(_tie_to_limits(problem, units, row, value), least))

    extent = np.maximum(group_max(row, value * units[column], len(problem.b)), np.abs(problem.b))
    rows = 1 / nearest_power_of_two(problem.constraints.pool(np.maximum, extent))
    # An objective of one for each constraint puts the multipliers near 1.
    count = max(problem.n_linear, 1) if hints else 1
    typical = size / count if size else max_abs(np.maximum(cost, curvature * units) * units)
    typical = max(typical or 1.0, units.max() / _LARGEST_COST)
    factor = float(1 / nearest_power_of_two(np.array(typical)))
    result = replace(
        problem,
        P=scale_matrix(problem.P, factor * units, units),
        q=factor * units * problem.q,
        A=scale_matrix(A, rows, units),
        b=rows * problem.b,
        lb=problem.lb / units,
        ub=problem.ub / units,
        constant=factor * problem.constant,
    )
    return Scaled(result, units, rows, factor)


def split_by_block(problem: Problem, units: Array) -> dict[str, Array]:
    """The units of all the variables, as hints for `scale`."""
    return {block.name: units[block.span] for block in problem.variables}


def nearest_power_of_two(values: Array) -> Array:
    usable = (values > 0) & np.isfinite(values)
    return np.asarray(np.exp2(np.rint(np.log2(np.where(usable, values, 1.0)))))


def _complete_hints(problem: Problem, hints: Units, row: Array, value: Array) -> Array:
    """The hinted units; any other variable matches the largest hinted term that it meets."""
    units = np.zeros(problem.n_variables)
    for block in problem.variables:
        units[block.span] = hints.get(block.name, 0.0)
    if not units.all():
        column = problem.A.indices
        extent = group_max(row, value * units[column], len(problem.b))
        extent = problem.constraints.pool(np.maximum, extent)
        units = np.where(units > 0, units, group_max(column, extent[row] / value, len(units)))
    return np.where(units > 0, units, 1.0)


def _tie_to_limits(problem: Problem, units: Array, row: Array, value: Array) -> Array:
    """Hold the variables under a norm to the unit of its limit, in a cone or in |w| ≤ t."""
    A, units = problem.A, units.copy()
    first = A.indptr[:-1][(A.indptr[1:] - A.indptr[:-1] == 2) & (problem.b == 0)]
    first = first[row[first] < problem.n_linear]
    for limit, other in ((first, first + 1), (first + 1, first)) if len(first) else ():
        tied = (problem.q[A.indices[limit]] > 0) & (A.data[limit] < 0)
        reach = (value[limit] * units[A.indices[limit]] / value[other])[tied]
        np.minimum.at(units, A.indices[other][tied], reach)
    if problem.cone_batches:
        in_cones = slice(A.indptr[problem.n_linear], None)
        row, column, value = row[in_cones], A.indices[in_cones], value[in_cones]
        is_limit = problem.constraints.axes != 0
        extent = np.abs(problem.b)
        np.maximum.at(extent, row, value * units[column])
        ceiling = problem.constraints.pool(np.maximum, extent * is_limit)[row]
        held = (ceiling > 0) & ~is_limit[row]
        np.minimum.at(units, column[held], ceiling[held] / value[held])
    return units
