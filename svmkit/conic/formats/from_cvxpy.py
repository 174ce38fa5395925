"""A cvxpy problem as a `Problem`, with the way back to its variables and constraints.

cvxpy only translates. It is asked for the data that it would hand to Clarabel, whose standard form
is that of `Problem`, and it maps a point of that form back to the user's variables.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block, Kind, RowBlocks, pack_blocks
from svmkit.conic.cones import Cone
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.formats.cvxpy_checks import check_problem, has_integers
from svmkit.conic.formats.cvxpy_size import CvxpySize
from svmkit.conic.power import PowerCone
from svmkit.conic.problem import Problem
from svmkit.conic.second_order import SecondOrderCone
from svmkit.conic.semidefinite import SemidefiniteCone

if TYPE_CHECKING:
    import cvxpy as cp
    from cvxpy.reductions.solution import Solution
    from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConeDims, ConicSolver
    from cvxpy.reductions.solvers.solving_chain import SolvingChain

# With this many times its estimate left, a translation is spared the cost of a child process.
_AMPLE_TIME = 5.0


class _Limits(NamedTuple):
    """Rows that hold one variable each: x[column] ≤ value where `is_upper`, and ≥ elsewhere."""

    row: Array
    column: Array
    value: Array
    is_upper: Array
    size: Array
    """The magnitude of the row's coefficient."""


@dataclass(frozen=True)
class Translation:
    """`problem` has these `rows` and `columns` of cvxpy's matrix, which has this `shape`.

    Some other rows became bounds, by `limits`. The rest served only to lift products.
    A variable's block has its name, with a matrix in column order. The rows of the k-th constraint
    are the block "constraint k", and those that cvxpy adds are "auxiliary 0" and so on.
    """

    source: "cp.Problem"
    problem: Problem
    chain: "SolvingChain"
    inverse: list[object]
    shape: tuple[int, int]
    rows: Array
    columns: Array
    limits: _Limits

    def read_variables(self, x: Array) -> dict[int, Array]:
        """The value of each of the source's variables at the point x, by the variable's id."""
        on_columns = np.zeros(self.shape[1])
        on_columns[self.columns] = x
        values = self._invert(on_columns, np.zeros(self.shape[0])).primal_vars
        return {v.id: np.reshape(values[v.id], v.shape, order="F") for v in self.source.variables()}

    def read_duals(self, z: Array, lower: Array, upper: Array) -> dict[int, Array]:
        """The multiplier of each of the source's constraints, by its id, in cvxpy's convention.

        `lower` and `upper` are those of the bounds. Equal limits on a variable share its own.
        """
        limits, lb, ub = self.limits, self.problem.lb, self.problem.ub
        is_tightest = limits.value == np.where(
            limits.is_upper, ub[limits.column], lb[limits.column]
        )
        bound = limits.column + len(lb) * limits.is_upper
        shares = is_tightest / np.maximum(np.bincount(bound, is_tightest)[bound], 1)
        on_rows = np.zeros(self.shape[0])
        on_rows[self.rows] = z
        on_rows[limits.row] = np.concatenate([lower, upper])[bound] * shares / limits.size
        return dict(self._invert(np.zeros(self.shape[1]), on_rows).dual_vars)

    def find_constraints(self, z: Array, lower: Array, upper: Array) -> list[int]:
        """The positions of the source's constraints on which any of these multipliers lie."""
        duals = self.read_duals(z, lower, upper)
        return [
            position
            for position, constraint in enumerate(self.source.constraints)
            if max_abs(np.asarray(duals.get(constraint.id, 0.0)))
        ]

    def _invert(self, x: Array, z: Array) -> "Solution":
        """cvxpy reads these fields of Clarabel's answer."""
        answer = SimpleNamespace(
            status="Solved", x=x, z=z, obj_val=0.0, solve_time=0.0, iterations=0
        )
        return self.chain.invert(answer, self.inverse)


class _AsTranslated(NamedTuple):
    """The problem as cvxpy gives it, with no bounds but those of booleans, and cvxpy's way back."""

    problem: Problem
    chain: "SolvingChain"
    inverse: list[object]


def translate(source: "cp.Problem") -> Translation:
    """Raises `DataError` for a problem that is not convex, or holds NaN."""
    import cvxpy as cp

    from svmkit.conic.formats.cvxpy_lifting import lift_products, map_arguments, put_back
    from svmkit.conic.formats.cvxpy_squares import expand_squared_norms

    check_problem(source)
    objective = map_arguments(expand_squared_norms, source.objective)
    squared = source if objective is source.objective else cp.Problem(objective, source.constraints)
    lifted, products = lift_products(squared)
    problem, chain, inverse = _ask_within_limits(lifted)
    shape = problem.A.shape
    rows, columns = map(np.arange, shape)
    if products:
        blocks, first = {each.name: each for each in problem.constraints}, len(source.constraints)
        factors = [blocks[f"constraint {first + k}"] for k in range(len(products))]
        integer = problem.integer
        problem, rows, columns = put_back(problem, products, factors)
        problem = replace(problem, integer=None if integer is None else integer[columns])
    problem, kept, limits = _split_off_limits(problem)
    costs = np.r_[problem.q, problem.P.data]
    for what, values in (
        ("constraints", problem.A.data),
        ("constants", problem.b),
        ("costs", costs),
    ):
        if not np.isfinite(values).all():
            raise DataError(f"The problem's {what} hold NaN or infinity.")
    limits = limits._replace(row=rows[limits.row])
    return Translation(source, problem, chain, inverse, shape, rows[kept], columns, limits)


def _ask_within_limits(source: "cp.Problem") -> _AsTranslated:
    """Those on memory and on time."""
    size = CvxpySize.of(source)
    size.require_memory()
    if (left := check_deadline()) is not None and left < _AMPLE_TIME * size.seconds:
        from cvxpy.lin_ops.lin_utils import get_id

        # A child cannot rebuild an atom that the user's own script defines.
        with suppress(ChildProcessError):
            return call_stoppably(size.seconds, _ask_on_copy, source, size, get_id())
    return _ask_cvxpy(source, size)


def _ask_on_copy(source: "cp.Problem", size: CvxpySize, first_id: int) -> _AsTranslated:
    """For another process, whose new variables must not take the ids that the source's have."""
    from cvxpy.lin_ops.lin_utils import ID_COUNTER

    ID_COUNTER.count = max(ID_COUNTER.count, first_id)
    return _ask_cvxpy(source, size)


def _ask_cvxpy(source: "cp.Problem", size: CvxpySize) -> _AsTranslated:
    import cvxpy as cp

    try:
        ask = partial(
            source.get_problem_data,
            ignore_dpp=True,
            canon_backend=size.choose_canon_backend(),
            solver_opts={},
        )
        data, chain, inverse = ask(_make_target() if has_integers(source) else cp.CLARABEL)
        if data["dims"].pnd:
            data, chain, inverse = ask(_make_target())
    except (ValueError, cp.SolverError) as error:
        raise DataError(f"cvxpy cannot translate the problem: {error}") from error
    # Only this object holds cvxpy's own copy of the data, which is larger than ours.
    stuffed = data.pop("param_prob")
    variables = _name_variables(source, stuffed.variables)
    blocks = _name_rows(source, stuffed.constraints, data["dims"])
    is_boolean, is_integer = (
        np.isin(np.arange(len(data["c"])), np.ravel(positions))
        for positions in (stuffed.x.boolean_idx, stuffed.x.integer_idx)
    )
    del stuffed

    A, q = sp.csr_array(data.pop("A")), data["c"]
    A.eliminate_zeros()
    P = sp.csr_array(data.get("P", (len(q), len(q))))
    problem = Problem(
        sp.csr_array((P + P.T) / 2),
        q + 0.0,
        A,
        data["b"],
        np.where(is_boolean, 0.0, -np.inf),
        np.where(is_boolean, 1.0, np.inf),
        variables,
        RowBlocks(blocks),
        float(inverse[-1][cp.settings.OFFSET]),
        "max" if isinstance(source.objective, cp.Maximize) else "min",
        is_whole if (is_whole := is_boolean | is_integer).any() else None,
    )
    return _AsTranslated(problem, chain, inverse)


@cache
def _make_target() -> "ConicSolver":
    """Clarabel's interface with integers, and without the power cone of n dimensions.

    cvxpy then rewrites that cone.
    """
    import cvxpy as cp
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL

    taken = [kind for kind in CLARABEL.SUPPORTED_CONSTRAINTS if kind is not cp.PowConeND]
    members = {
        "SUPPORTED_CONSTRAINTS": taken,
        "MIP_CAPABLE": True,
        "name": lambda _: "SVMKIT",
        "__reduce__": lambda _: (_make_target, ()),
    }
    return type("Target", (CLARABEL,), members)()


def _name_variables(source: "cp.Problem", columns: "list[cp.Variable]") -> tuple[Block, ...]:
    """A variable with attributes has a stand-in, which keeps either its id or its name."""
    given = {variable.id: variable.name() for variable in source.variables()}
    blocks: dict[str, Block] = {}
    start = 0
    for variable in columns:
        name = given.get(variable.id, variable.name())
        name = f"{name} ({len(blocks)})" if name in blocks else name
        blocks[name] = Block(name, "variable", start, variable.size)
        start += variable.size
    return tuple(blocks.values())


def _name_rows(source: "cp.Problem", rows: "list[cp.Constraint]", dims: "ConeDims") -> list[Block]:
    positions = {constraint.id: k for k, constraint in enumerate(source.constraints)}
    cones, blocks, start, added = _list_cones(dims), [], 0, 0
    for constraint in rows:
        if constraint.id in positions:
            name = f"constraint {positions[constraint.id]}"
        else:
            name, added = f"auxiliary {added}", added + 1
        if start < dims.zero + dims.nonneg:
            kind: Kind = "equality" if start < dims.zero else "inequality"
            blocks.append(Block(name, kind, start, constraint.size))
            start += constraint.size
            continue
        own = [next(cones) for _ in range(constraint.num_cones())]
        cone = type(own[0]).join(own, len(own) * [1])
        blocks.append(Block(name, "cone", start, len(own) * cone.size, cone))
        start += blocks[-1].size
    return blocks


def _list_cones(dims: "ConeDims") -> Iterator[Cone]:
    """In the order of the rows."""
    yield from (SecondOrderCone(int(size)) for size in dims.soc)
    yield from (SemidefiniteCone(int(k * (k + 1) // 2)) for k in dims.psd)
    yield from dims.exp * [ExponentialCone(3)]
    yield from (PowerCone(3, float(alpha)) for alpha in dims.p3d)


def _split_off_limits(problem: Problem) -> tuple[Problem, Array, _Limits]:
    """The problem with bounds for the inequalities that only bound variables, and its other rows.

    As bounds these cost a solver less, and leave a slack in one row, where it is eliminated first.
    """
    A, b = problem.A, problem.b
    is_single = (np.diff(A.indptr) == 1) & (b > -np.inf)
    staying, kept = pack_blocks(
        block
        for block in problem.constraints
        if not (block.kind == "inequality" and is_single[block.span].all())
    )
    rows = np.delete(np.arange(len(b)), kept)
    columns, coefficients = A.indices[A.indptr[rows]], A.data[A.indptr[rows]]
    values, is_upper = b[rows] / coefficients + 0.0, coefficients > 0
    lb, ub = problem.lb.copy(), problem.ub.copy()
    np.maximum.at(lb, columns[~is_upper], values[~is_upper])
    np.minimum.at(ub, columns[is_upper], values[is_upper])
    A, b, blocks = A[kept], b[kept], RowBlocks(staying)
    _clear_idle_rows(A, b, blocks)
    limits = _Limits(rows, columns, values, is_upper, np.abs(coefficients))
    return replace(problem, A=A, b=b, lb=lb, ub=ub, constraints=blocks), kept, limits


def _clear_idle_rows(A: Matrix, b: Array, blocks: RowBlocks) -> None:
    """An inequality with an infinite side becomes 0 ≤ 1, since solvers disagree on it."""
    is_idle = b == np.inf
    is_idle[: blocks.n_equalities] = is_idle[blocks.n_linear :] = False
    if is_idle.any():
        A.data[np.repeat(is_idle, np.diff(A.indptr))] = 0.0
        A.eliminate_zeros()
        b[is_idle] = 1.0
