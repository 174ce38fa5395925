"""A conic problem taken apart into a small frame and many groups, and the way back."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import scale_matrix
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array
from svmkit.conic.blocks import Block, RowBlocks
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.solvers.reduction.groups.presolve import (
    CONE,
    EQUALITY,
    INEQUALITY,
    System,
    WayBack,
    presolve,
)
from svmkit.solvers.reduction.groups.terms import Groups

# A block is local, with a variable or a row for each row of X, only from this size.
_FEWEST_LOCAL = 30
# A penalty's own block, as in |w| ≤ t, has at most so many variables or rows for each weight, and
# its rows have at most so many entries for each.
_PENALTY_SIZE, _PENALTY_ENTRIES = 2, 10


@dataclass(frozen=True)
class Structure:
    """min `frame` + `groups`. The groups depend on the frame's first `groups.d` variables."""

    frame: Problem
    groups: Groups
    _system: System
    _variables: Array
    _frame_rows: Array
    _piece_rows: Array
    """For each piece its row, or -1, and then the factor that turned the row into the piece."""
    _piece_factors: Array
    _slack_entries: tuple[Array, Array, Array]
    _back: WayBack

    def restore(self, x: Array, z: Array, a: Array) -> ConicIterate:
        """The original problem's iterate, from the frame's and the pieces' multipliers."""
        system, is_row = self._system, self._piece_rows >= 0
        whole_x, whole_z = np.zeros(len(system.q)), np.zeros(len(system.b))
        whole_x[self._variables], whole_z[self._frame_rows] = x, z
        whole_z[self._piece_rows[is_row]] = (a * self._piece_factors)[is_row]
        return self._back(
            ConicIterate(system.lower_to_rows(whole_x, *self._slack_entries), whole_z)
        )


@abandonable
def find_structure(problem: Problem) -> Structure:
    """Whatever is not recognised stays in the frame, which may then be the whole problem."""
    given = System.of(problem, _find_local_blocks(problem))
    system, back = presolve(given)
    is_slack, curvature = _find_slacks(system), system.P.diagonal()
    with np.errstate(divide="ignore", invalid="ignore"):
        # A slack would rather rise to the bottom of its parabola than lie below it.
        bottom = np.where(curvature > 0, -system.q / curvature, -np.inf)
    system = system.with_floors_as_rows(is_slack, np.maximum(system.lb, bottom))
    in_frame = ~is_slack & (system.is_local | ~given.is_local)
    return _take_apart(problem, system, is_slack, in_frame, back)


def _find_local_blocks(problem: Problem) -> list[bool]:
    """For each block of variables, whether it seems to have one for each row of X."""
    A, n_weights = problem.A, problem.variable("w").size if problem.has_variable("w") else 0

    def is_local(block: Block) -> bool:
        if block.size < _FEWEST_LOCAL or block.name in ("w", "b"):
            return False
        if block.size > _PENALTY_SIZE * n_weights:
            return True
        rows = np.unique(A[:, block.span].nonzero()[0])
        return bool(np.diff(A.indptr)[rows].sum() > _PENALTY_ENTRIES * n_weights)

    return [is_local(block) for block in problem.variables]


def _find_slacks(system: System) -> Array:
    """A mask of the local variables that only inequalities hold up, no two in one row."""
    rows, columns, values = system.local_entries
    only_floors = system.count_entries((values > 0) | (system.kind[rows] != INEQUALITY)) == 0
    is_charged = (system.q >= 0) | (system.P.diagonal() > 0)
    is_used = system.count_entries(values < 0) > 0
    qualifies = only_floors & is_used & is_charged & system.is_uncoupled & np.isinf(system.ub)
    is_slack = system.whole_blocks(qualifies)
    in_row = np.bincount(rows[is_slack[columns]], minlength=len(system.b))
    return system.whole_blocks(is_slack & (system.count_entries(in_row[rows] > 1) == 0))


def _take_apart(
    problem: Problem,
    system: System,
    is_slack: Array,
    in_frame: Array,
    back: WayBack,
) -> Structure:
    """The slacks' rows and the large blocks of other inequalities become groups."""
    entries = system.local_entries
    rows, slacks, values = (part[is_slack[entries[1]]] for part in entries)
    is_left = np.ones(len(system.b), bool)
    is_left[rows] = False
    is_bare = is_left & (system.kind == INEQUALITY)
    in_block = np.bincount(system.block[is_bare], minlength=len(problem.constraints) + 1)
    hard = np.flatnonzero(
        is_bare & (in_block[system.block] >= max(_FEWEST_LOCAL, _PENALTY_SIZE * in_frame.sum() + 1))
    )
    is_left[hard] = False

    # A slack that costs nothing leaves its rows idle.
    n, curvature = len(system.q), system.P.diagonal()
    costs = (system.q[slacks] != 0) | (curvature[slacks] != 0)
    # A hard row is a group of two pieces: itself, and 0. Its group is numbered after the slacks.
    owner = np.concatenate([slacks[costs], np.tile(n + np.arange(len(hard)), 2)])
    piece_rows = np.concatenate([rows[costs], hard, np.full(len(hard), -1)])
    factors = np.concatenate([-1 / values[costs], np.ones(len(hard)), np.zeros(len(hard))])
    offsets = -system.b[piece_rows] * factors
    n_entries = np.diff(system.A.indptr)[piece_rows] * (piece_rows >= 0)
    order = _order_pieces(owner, offsets, is_constant=n_entries <= (owner < n))
    owners, group = np.unique(owner[order], return_inverse=True)
    piece_rows, factors = piece_rows[order], factors[order]

    check_deadline()
    A = scale_matrix(system.A[piece_rows], factors)
    A.eliminate_zeros()
    is_touched = in_frame & (np.bincount(A.indices, minlength=n) > 0)
    variables = np.concatenate([np.flatnonzero(is_touched), np.flatnonzero(in_frame & ~is_touched)])
    q, p = (np.append(part, np.zeros(len(hard)))[owners] for part in (system.q, curvature))
    groups = Groups(A[:, np.flatnonzero(is_touched)], offsets[order], group, q, p, owners >= n)
    frame_rows = np.flatnonzero(is_left)
    frame_rows = frame_rows[np.argsort(system.kind[frame_rows], kind="stable")]
    frame = _make_frame(problem, system, variables, frame_rows)
    slack_entries = rows, slacks, values
    return Structure(
        frame, groups, system, variables, frame_rows, piece_rows, factors, slack_entries, back
    )


def _order_pieces(owner: Array, offsets: Array, is_constant: Array) -> Array:
    """The pieces group by group, with only the highest of a group's constant ones."""
    constants = np.flatnonzero(is_constant)
    constants = constants[np.lexsort((-offsets[constants], owner[constants]))]
    highest = constants[np.unique(owner[constants], return_index=True)[1]]
    kept = np.concatenate([np.flatnonzero(~is_constant), highest])
    return np.asarray(kept[np.argsort(owner[kept], kind="stable")])


def _make_frame(problem: Problem, system: System, variables: Array, rows: Array) -> Problem:
    counts = np.bincount(system.kind[rows], minlength=CONE + 1).tolist()
    blocks = [
        Block("equalities", "equality", 0, counts[EQUALITY]),
        Block("inequalities", "inequality", counts[EQUALITY], counts[INEQUALITY]),
    ]
    shift = counts[EQUALITY] + counts[INEQUALITY] - problem.n_linear
    blocks += [replace(each, start=each.start + shift) for each in problem.constraints if each.cone]
    return Problem(
        sp.csr_array(system.P[variables][:, variables]),
        system.q[variables],
        sp.csr_array(system.A[rows][:, variables]),
        system.b[rows],
        system.lb[variables],
        system.ub[variables],
        (Block("x", "variable", 0, len(variables)),),
        RowBlocks(blocks),
        system.constant,
    )
