"""A problem in cvxpy's notation, also for the cvxpy backend. Importing this imports cvxpy."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.types import Array
from svmkit.conic.cones import ConeBatch
from svmkit.conic.formats.square_root import find_square_root
from svmkit.conic.problem import Problem


class Stated(NamedTuple):
    """Some rows of A as a constraint of cvxpy's."""

    rows: slice | Array
    constraint: cp.Constraint
    read_dual: Callable[[Array], Array] = np.ravel
    """From what cvxpy's chain returns for the constraint, the multipliers of the rows."""


def as_cvxpy_problem(problem: Problem) -> cp.Problem:
    blocks = (block for block in problem.variables if block.size)
    x = cp.hstack([_state_variable(problem, block.span, str(block.name)) for block in blocks])
    cost = _state_cost(problem, x) + problem.constant
    constraints = [each.constraint for each in _state_rows(problem, x)] + _state_bounds(problem, x)
    objective = cp.Minimize(cost) if problem.sense == "min" else cp.Maximize(-cost)
    return cp.Problem(objective, constraints)


def as_solver_input(
    problem: Problem, *, factored: bool
) -> tuple[cp.Problem, cp.Variable, list[Stated]]:
    """The minimum over one vector, that vector, and the constraints that stand for the rows."""
    x = _state_variable(problem, slice(None))
    cost, rows = _state_cost(problem, x, factored=factored), list(_state_rows(problem, x))
    constraints = [each.constraint for each in rows] + _state_bounds(problem, x)
    # Several of cvxpy's solvers refuse a problem with no constraint.
    return cp.Problem(cp.Minimize(cost), constraints or [0 * x[0] <= 1]), x, rows


def _state_variable(problem: Problem, span: slice, name: str | None = None) -> cp.Variable:
    """A run of the variables, with its integers."""
    size = len(problem.q[span])
    if problem.integer is None or not (is_whole := problem.integer[span]).any():
        return cp.Variable(size, name=name)
    places = [(j,) for j in np.flatnonzero(is_whole).tolist()]
    return cp.Variable(size, name=name, integer=len(places) == size or places)


def _state_cost(problem: Problem, x: cp.Expression, *, factored: bool = True) -> cp.Expression:
    """Without the constant. Only a solver that takes a quadratic cost can do without a factor.

    For any other, cvxpy would factor P itself, and it calls a singular P indefinite.
    """
    if not problem.P.diagonal().any():
        return problem.q @ x
    if factored:
        return problem.q @ x + cp.sum_squares(find_square_root(problem.P) @ x) / 2
    return problem.q @ x + cp.quad_form(x, problem.P / 2, assume_PSD=True)


def _state_rows(problem: Problem, x: cp.Expression) -> Iterator[Stated]:
    A, b, blocks = problem.A, problem.b, problem.constraints
    if blocks.n_equalities:
        rows = slice(blocks.n_equalities)
        yield Stated(rows, A[rows] @ x == b[rows])
    if blocks.n_linear > blocks.n_equalities:
        rows = slice(blocks.n_equalities, blocks.n_linear)
        yield Stated(rows, (A if rows.stop - rows.start == len(b) else A[rows]) @ x <= b[rows])
    for batch in blocks.batches:
        if batch.cone.kind not in CONES:
            raise UnsupportedProblemError(
                f"svmkit cannot state a cone of the kind {batch.cone.kind} in cvxpy. Use cones of "
                f"these kinds: {', '.join(CONES)}."
            )
        yield from CONES[batch.cone.kind](batch, lambda own: b[own] - A[own] @ x)


def _state_bounds(problem: Problem, x: cp.Expression) -> list[cp.Constraint]:
    (upper,), (lower,) = (problem.ub < np.inf).nonzero(), (problem.lb > -np.inf).nonzero()
    above = [x[upper] <= problem.ub[upper]] if len(upper) else []
    return above + ([x[lower] >= problem.lb[lower]] if len(lower) else [])


_Slack = Callable[[Array], cp.Expression]
"""b - Ax on the given rows."""


def _state_second_order(batch: ConeBatch, slack: _Slack) -> Iterator[Stated]:
    rows = batch.rows.ravel()
    if batch.cone.size == 1:
        yield Stated(rows, slack(rows) >= 0)
    else:
        by_cone = cp.reshape(slack(rows), batch.rows.shape, order="C")
        yield Stated(rows, cp.SOC(by_cone[:, 0], by_cone[:, 1:], axis=1))


def _state_exponential(batch: ConeBatch, slack: _Slack) -> Iterator[Stated]:
    yield Stated(batch.rows.ravel(), cp.ExpCone(*map(slack, batch.rows.T)))


def _state_power(batch: ConeBatch, slack: _Slack) -> Iterator[Stated]:
    cone: Any = batch.cone
    alpha = np.full(batch.count, cone.exponents)
    # Unlike those of the other cones, these multipliers come with a column for each cone.
    yield Stated(batch.rows.T.ravel(), cp.PowCone3D(*map(slack, batch.rows.T), alpha))


def _state_semidefinite(batch: ConeBatch, slack: _Slack) -> Iterator[Stated]:
    cone: Any = batch.cone
    for rows in batch.rows:
        matrix = cp.reshape(cone.unpacking @ slack(rows), (cone.order, cone.order), order="C")
        yield Stated(rows, cp.PSD(matrix), lambda dual: np.ravel(dual) @ cone.unpacking)


CONES = {
    "SOCP": _state_second_order,
    "EXP": _state_exponential,
    "POW": _state_power,
    "SDP": _state_semidefinite,
}
"""By the cone's `kind`."""
