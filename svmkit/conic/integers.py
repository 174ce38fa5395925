"""A problem with integers as continuous ones: relaxed, or with the integers fixed."""

from dataclasses import replace

import numpy as np

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array
from svmkit.conic.blocks import Block
from svmkit.conic.problem import Problem

# No solver takes a value for whole, or a row for met, that is further off than this.
_LOOSEST_TOLERANCE = 1e-5
# A coefficient this large turns such a slip into a visible part of a row of ordinary size.
_LEAST_BIG_M = 1e3


def relax(problem: Problem) -> Problem:
    return replace(problem, integer=None)


def fix_integers(problem: Problem, x: Array) -> Problem:
    """The continuous problem in which each integer has the whole value nearest to its own in x."""
    assert problem.integer is not None
    whole = np.clip(np.rint(x), np.ceil(problem.lb), np.floor(problem.ub)) + 0.0
    lb, ub = (np.where(problem.integer, whole, bound) for bound in (problem.lb, problem.ub))
    return replace(problem, lb=lb, ub=ub, integer=None)


def find_big_m(problem: Problem, x: Array) -> str:
    """A sentence on the row that x breaks most only because an integer's coefficient is large."""
    assert problem.integer is not None
    linear, (columns,) = slice(problem.n_linear), problem.integer.nonzero()
    excess = (problem.A @ np.where(problem.integer, np.rint(x), x) - problem.b)[linear]
    excess[: problem.n_equalities] = np.abs(excess[: problem.n_equalities])
    sizes = abs(problem.A[linear][:, columns])
    largest = np.ravel(as_dense(sizes.max(axis=1))) if len(excess) else excess
    is_explained = (largest >= _LEAST_BIG_M) & (excess <= _LOOSEST_TOLERANCE * largest)
    if not (excess := np.where(is_explained, excess, 0.0)).max(initial=0.0) > _LOOSEST_TOLERANCE:
        return ""
    row = int(excess.argmax())
    column = int(columns[sizes[[row]].argmax()])
    return (
        f"A big M is too large: {_name(problem.constraints, row)} multiplies the integer "
        f"{_name(problem.variables, column)} by {largest[row]:.3g}. The solver's tolerance then "
        f"let it miss that row by {excess[row]:.3g}. Use the smallest M that is valid."
    )


def _name(blocks: tuple[Block, ...], position: int) -> str:
    block = next(each for each in blocks if each.start <= position < each.start + each.size)
    return f"{block.name!r}[{position - block.start}]"
