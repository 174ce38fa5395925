"""Exact eliminations that undo a modelling language's auxiliary variables, each with its way back.

Columns keep their places. An eliminated variable is merely left without entries.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import find_rows, scale_matrix
from svmkit.base.types import Array, Matrix
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem

WayBack = Callable[[ConicIterate], ConicIterate]

EQUALITY, INEQUALITY, CONE = range(3)
"""The kinds of rows."""
# SciPy multiplies this many pairs of entries in about a tenth of a second.
_PAIRS_AT_A_TIME = 3e7


@dataclass(frozen=True)
class System:
    """A problem whose rows may lie in any order. `block` numbers the block that each came from.

    `is_local` marks the variables that may each belong to one row of X, and are still there.
    """

    P: Matrix
    q: Array
    constant: float
    A: Matrix
    b: Array
    kind: Array
    block: Array
    lb: Array
    ub: Array
    is_local: Array
    variable_block: Array

    @staticmethod
    def of(problem: Problem, local_blocks: list[bool]) -> "System":
        sizes = [block.size for block in problem.variables]
        rows = np.arange(len(problem.b))
        return System(
            sp.csr_array(problem.P),
            problem.q,
            problem.constant,
            problem.A,
            problem.b,
            np.digitize(rows, [problem.n_equalities, problem.n_linear]),
            np.searchsorted([block.span.stop for block in problem.constraints], rows, "right"),
            problem.lb,
            problem.ub,
            np.repeat(local_blocks, sizes),
            np.repeat(np.arange(len(sizes)), sizes),
        )

    @cached_property
    def local_entries(self) -> tuple[Array, Array, Array]:
        """The rows, columns and values of the local variables' entries, row by row."""
        entries = np.flatnonzero(self.is_local[self.A.indices])
        rows = find_rows(self.A, entries)
        return rows, self.A.indices[entries], self.A.data[entries]

    @cached_property
    def is_uncoupled(self) -> Array:
        return np.asarray(np.diff(self.P.indptr) <= (self.P.diagonal() != 0))

    def count_entries(self, among: Array) -> Array:
        """For each variable, the number of its `local_entries` that the mask `among` marks."""
        return np.bincount(self.local_entries[1][among], minlength=len(self.q))

    def whole_blocks(self, qualifies: Array) -> Array:
        """The local variables whose whole block qualifies. A lone one may do so by accident."""
        fails = np.bincount(self.variable_block, ~(qualifies & self.is_local)) > 0
        return np.asarray(~fails[self.variable_block])

    def with_floors_as_rows(self, variables: Array, floors: Array, sign: float = 1.0) -> "System":
        """Further inequalities, sign · x ≥ floor, for those masked variables that have a floor."""
        index = np.flatnonzero(variables & (floors > -np.inf))
        if not (count := len(index)):
            return self
        entries = np.full(count, -sign), index, np.arange(count + 1)
        rows = sp.csr_array(entries, (count, len(self.q)))
        return replace(
            self,
            A=sp.vstack([self.A, rows], format="csr"),
            b=np.append(self.b, -floors[index]),
            kind=np.append(self.kind, np.full(count, INEQUALITY)),
            block=np.append(self.block, np.zeros(count, np.intp)),
        )

    def lower_to_rows(self, x: Array, rows: Array, columns: Array, values: Array) -> Array:
        """x with these variables as low as these entries, which are negative, allow."""
        x = x.copy()
        x[columns] = 0.0
        least = self.lb.copy()
        np.maximum.at(least, columns, (self.b - self.A @ x)[rows] / values)
        x[columns] = least[columns]
        return x


def presolve(system: System) -> tuple[System, WayBack]:
    """All that can be eliminated. The way back ignores the multipliers of rows added since."""
    ways_back: list[tuple[WayBack, int]] = [(lambda iterate: iterate, len(system.b))]
    while step := substitute_definitions(system) or flatten_maxima(system):
        check_deadline()
        system = step[0]
        ways_back.append((step[1], len(system.b)))

    def back(iterate: ConicIterate) -> ConicIterate:
        for undo, n_rows in reversed(ways_back):
            iterate = undo(ConicIterate(iterate.x, iterate.z[:n_rows]))
        return iterate

    return system, back


def substitute_definitions(system: System) -> tuple[System, WayBack] | None:
    """Replace each variable that one equation defines, as in r = y - Xw, by its definition."""
    rows, columns, values = system.local_entries
    is_equation, is_free = system.kind[rows] == EQUALITY, np.isinf(system.lb) & np.isinf(system.ub)
    in_one = (system.count_entries(is_equation) == 1) & is_free & system.is_uncoupled
    is_defined = system.whole_blocks(
        in_one & (system.count_entries(system.kind[rows] == CONE) == 0)
    )
    chosen = np.flatnonzero(is_equation & is_defined[columns])
    chosen = chosen[np.unique(rows[chosen], return_index=True)[1]]
    if not len(chosen):
        return None
    rows, columns, pivots, n = rows[chosen], columns[chosen], values[chosen], len(system.q)
    # x = Sx + shift, in which the defined variables' own columns cancel.
    placing = sp.csr_array((1 / pivots, (columns, np.arange(len(rows)))), (n, len(rows)))
    stays = np.ones(n)
    stays[columns] = 0.0
    S = sp.csr_array((sp.eye_array(n) - placing @ system.A[rows]) @ sp.diags_array(stays))
    shift, kept = placing @ system.b[rows], np.setdiff1d(np.arange(len(system.b)), rows)
    A = system.A[kept]

    def back(iterate: ConicIterate) -> ConicIterate:
        x, z = S @ iterate.x + shift, np.zeros(len(system.b))
        z[kept] = iterate.z
        z[rows] = -(system.P @ x + system.q + iterate.z @ A)[columns] / pivots
        return ConicIterate(x, z)

    smaller = replace(
        system,
        P=_transform_cost(system.P, S),
        q=(system.q + system.P @ shift) @ S,
        constant=system.constant + shift @ (system.q + system.P @ shift / 2),
        A=sp.csr_array(A @ S),
        b=system.b[kept] - A @ shift,
        kind=system.kind[kept],
        block=system.block[kept],
        is_local=system.is_local & (stays > 0),
    )
    return smaller, back


def _transform_cost(P: Matrix, S: Matrix) -> Matrix:
    """SᵀPS, some rows at a time. Where S holds the rows of X, this is as expensive as XᵀX."""
    PS = sp.csr_array(P @ S)
    pairs = np.cumsum(np.diff(S.indptr) * np.diff(PS.indptr).astype(np.float64))
    starts = np.flatnonzero(np.diff(pairs // _PAIRS_AT_A_TIME, prepend=-1))
    total = sp.csr_array(P.shape)
    for start, end in pairwise([*starts, len(pairs)]):
        check_deadline()
        total += sp.csr_array(S[start:end].T) @ PS[start:end]
    return total


def flatten_maxima(given: System) -> tuple[System, WayBack] | None:
    """Remove each t that has no cost and lies in max(lower pieces) ≤ t ≤ one upper row.

    The upper row then stands once for each lower piece. So max(0, |r| - ε) becomes three pieces.
    """
    is_inner = _find_inner_maxima(given)
    if not is_inner.any():
        return None
    system = given.with_floors_as_rows(is_inner, given.lb)
    rows, columns, values = (
        part[is_inner[system.local_entries[1]]] for part in system.local_entries
    )
    is_lower = values < 0
    upper_row, upper_value = np.zeros(len(is_inner), np.intp), np.zeros(len(is_inner))
    upper_row[columns[~is_lower]], upper_value[columns[~is_lower]] = (
        rows[~is_lower],
        values[~is_lower],
    )
    others = np.setdiff1d(np.arange(len(system.b)), rows)
    rows, columns, values = rows[is_lower], columns[is_lower], values[is_lower]
    # Each new row is a sum of old ones with positive factors, and so are the multipliers.
    source = np.concatenate([others, upper_row[columns]])
    new, m = np.arange(len(source)), len(system.b)
    T = sp.csr_array(
        (
            np.concatenate([np.ones(len(source)), -upper_value[columns] / values]),
            (np.concatenate([new, new[len(others) :]]), np.concatenate([source, rows])),
        ),
        (len(source), m),
    )
    without_inner = scale_matrix(system.A, np.ones(m), 1.0 * ~is_inner)

    def back(iterate: ConicIterate) -> ConicIterate:
        x = system.lower_to_rows(iterate.x, rows, columns, values)
        return ConicIterate(x, (iterate.z @ T)[: len(given.b)])

    smaller = replace(
        system,
        A=sp.csr_array(T @ without_inner),
        b=T @ system.b,
        kind=system.kind[source],
        block=system.block[source],
        is_local=system.is_local & ~is_inner,
    )
    return smaller, back


def _find_inner_maxima(system: System) -> Array:
    """The t that can be removed together: each is the only one in its rows, or the innermost."""
    rows, columns, values = system.local_entries
    is_idle = (system.q == 0) & (np.diff(system.P.indptr) == 0) & np.isinf(system.ub)
    only_inequalities = system.count_entries(system.kind[rows] != INEQUALITY) == 0
    is_between = (system.count_entries(values > 0) == 1) & (system.count_entries(values < 0) > 0)
    is_inner = system.whole_blocks(is_idle & only_inequalities & is_between)
    m = len(system.b)
    in_row = np.bincount(rows[is_inner[columns]], minlength=m)
    is_inner &= system.count_entries((values < 0) & (in_row[rows] > 1)) == 0
    in_row = np.bincount(rows[is_inner[columns]], minlength=m)
    return system.whole_blocks(is_inner & (system.count_entries(in_row[rows] > 1) == 0))
