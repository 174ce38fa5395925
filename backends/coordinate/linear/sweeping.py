"""The ascent without a kernel, where w is at hand and a step needs only a row's own entries."""

from itertools import count

import numpy as np
import scipy.sparse as sp

from svmkit.backends.coordinate.linear.packed import Packed, pack
from svmkit.backends.coordinate.linear.sweep_loops import Variables, Weights, sweep
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array, Matrix
from svmkit.dual.ascent import Ascent
from svmkit.dual.blocks import BlockSolver
from svmkit.dual.problem import DualProblem
from svmkit.dual.rows import ComputedRows
from svmkit.dual.violations import choose_block
from svmkit.kernels.matrix.gram import Gram

# An epoch ends after so many sweeps, once its visits are as many as the dual's variables. Looking
# at all of those again then takes a small share of the time.
_FEWEST_SWEEPS = 20
# Blocks take over once the cube of their size is this many times the visits so far. The first then
# costs a share of what the sweeps have.
_CUBES_PER_VISIT = 3000
# A compiled call visits so many units, which takes a few hundredths of a second.
_UNITS_AT_A_TIME = 10_000
# A variable is left out if it is pushed against its bound by this share of a typical violation.
_HELD = 0.1


class SweepingAscent(Ascent):
    """It sweeps over the active variables in random order. Where that crawls, blocks finish."""

    def __init__(self, dual: DualProblem, gram: Gram, solver: BlockSolver, deadline: Deadline):
        super().__init__(dual, ComputedRows(gram), solver, deadline)
        self.X, self._squares = gram.X, gram.diagonal
        self._rows, self._is_crawling = _pack_sorted(sp.csr_array(gram.X)), False

    def solve_among(self, active: Array, target: float, goal: float) -> None:
        if not self._is_crawling:
            active = self._sweep_among(
                active[np.argsort(self.dual.group[active], kind="stable")], target
            )
            self.move_to(self.x)
            size = len(active)
            self._is_crawling = (
                0 < size <= self.solver.most_held
                and size**3 <= _CUBES_PER_VISIT * self.solver.steps
            )
        if self._is_crawling:
            self.solver.widen()
            super().solve_among(active, target, goal)
        elif len(active):
            # The slowest are rows that nearly repeat each other, and a Newton step settles those.
            worst = choose_block(
                self.dual, self.measure(active), 0, self.solver.n_new, self._random, False
            )
            self.solve_block(worst, np.arange(len(self._squares)), goal, 1)

    def _sweep_among(self, index: Array, target: float) -> Array:
        """Gives the variables that are still active, or none if the violation is at `target`."""
        n_tied, group = self.dual.n_tied, self.dual.group[index]
        starts = np.flatnonzero((np.diff(group, prepend=-1) > 0) | (group == n_tied))
        sizes, members = np.diff(starts, append=len(index)), np.arange(len(index))
        counts, violations, safe = sizes.copy(), np.zeros(len(starts)), np.inf
        variables, weights, scratch = self._gather(index), self._weigh(), np.empty((2, sizes.max()))
        layout = members, starts, counts, int((group[starts] < n_tied).sum())
        enough = self.solver.steps + len(self.x)
        for made in count(1):
            order = self._random.permutation(np.flatnonzero(counts))
            self.solver.steps += int(counts.sum())
            for part in np.array_split(order, 1 + len(order) // _UNITS_AT_A_TIME):
                sweep(part, *layout, variables, weights, safe, scratch, violations)
            found = violations[order]
            miss = self.coupling.renew_from(weights.values) if self.coupling else 0.0
            is_met = max(max_abs(found), miss) <= target
            is_enough = made >= _FEWEST_SWEEPS and self.solver.steps >= enough
            if is_met or is_enough or self.deadline.passed:
                break
            safe = _HELD * float(np.sqrt(found @ found / max(np.count_nonzero(found), 1)))
        self.x[index] = variables.x
        is_active = np.arange(len(index)) < np.repeat(starts + counts, sizes)
        return np.sort(index[members[is_active & (not is_met)]])

    def _gather(self, index: Array) -> Variables:
        dual, largest = self.dual, self._largest_x
        column, row = np.divmod(
            np.ascontiguousarray(dual.terms.place[:, index].T), dual.terms.n_rows
        )
        coupled = self.coupling.matrix[index] if self.coupling else sp.csr_array((len(index), 1))
        return Variables(
            self.x[index],
            dual.gain[index],
            dual.softness[index],
            np.maximum(dual.low[index], -largest),
            np.minimum(dual.high[index], largest),
            row,
            column,
            np.ascontiguousarray(dual.terms.factor[:, index].T),
            _pack_sorted(coupled),
        )

    def _weigh(self) -> Weights:
        W = np.ascontiguousarray(self._by_column(self.beta) @ self.X)
        values, weight = (
            (self.coupling.values, self.coupling.weight) if self.coupling else np.zeros((2, 1))
        )
        return Weights(self._rows, np.array(self._squares), W, values, weight)


def _pack_sorted(M: Matrix) -> Packed:
    return pack(M if M.has_canonical_format else M.tocoo().tocsr())
