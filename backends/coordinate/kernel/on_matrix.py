"""A series of duals on one kernel matrix that is in memory, each begun where the last ended."""

from weakref import WeakKeyDictionary

import numpy as np

from svmkit.backends.coordinate.kernel.block import DualBlock
from svmkit.backends.coordinate.kernel.block_loops import add_matrix_rows, gather
from svmkit.backends.together import MatrixSolver
from svmkit.base.deadline import Deadline
from svmkit.base.types import EPS, Array
from svmkit.dual.convergence import VIOLATION_SHARE
from svmkit.dual.of_risk import state_dual
from svmkit.dual.problem import DualProblem
from svmkit.risk.dual import DualForm

# Sums of multipliers that differ by less than this share meet the same equality.
_SAME_TOTAL = 1e-12
# The dual of one C serves every gamma.
_signed = WeakKeyDictionary[DualForm, DualProblem]()


class OnMatrix(MatrixSolver):
    def __init__(self, K: Array) -> None:
        self.K, self._largest = K, float(K.diagonal().max())
        self._dual: DualProblem | None = None
        self._x, self._scores = np.empty(0), np.zeros(len(K))
        self._layout: tuple[bytes, Array, Array] = b"", K, K.diagonal()

    def solve(self, form: DualForm, tol: float, deadline: Deadline) -> Array:
        dual = _signed.get(form) or _signed.setdefault(form, state_dual(form))
        x, scores = self._find_start(dual)
        order = np.argsort(dual.group, kind="stable")
        Q, diagonal = self._arrange(dual, order)
        gradient = dual.gain - dual.terms.read(scores, slice(None)) - dual.softness * x
        ends = np.cumsum([0, *np.bincount(dual.group)])
        block = DualBlock(
            Q, x[order], gradient[order], dual.low[order], dual.high[order], ends, dual.n_tied
        )
        unit = dual.unit or self._largest
        noise = 4 * EPS * (float(np.linalg.norm(x)) * self._largest + unit)
        if dual.is_soft:
            np.fill_diagonal(Q, diagonal + dual.softness[order])
        block.solve(max(VIOLATION_SHARE * tol * unit, noise), np.inf, deadline)
        if dual.is_soft:
            np.fill_diagonal(Q, diagonal)
        x[order] = block.x
        self._dual, self._x = dual, x
        return np.abs(x).reshape(-1, len(self.K))

    def multiply(self, beta: Array) -> Array:
        used, self._scores = beta.nonzero()[0], np.zeros(len(beta))
        add_matrix_rows(self._scores, self.K, used, beta[used])
        return self._scores

    def _find_start(self, dual: DualProblem) -> tuple[Array, Array]:
        """A feasible x and its scores: the last solution, scaled if most of it follows its caps."""
        last, x = self._dual, self._x
        if last is None or not np.array_equal(last.high > 0, dual.high > 0):
            return self._fill(dual, np.random.default_rng(0).random(len(dual)))
        cap, new_cap = last.high - last.low, dual.high - dual.low
        is_capped = np.abs(x) == cap
        factors = [1.0]
        if max(cap[0], new_cap[0]) < np.inf:
            follows = 2 * np.count_nonzero(is_capped) > np.count_nonzero(x)
            factors.insert(0 if follows else 1, float(new_cap[0] / cap[0]))
        for factor in factors:
            # A multiplier that rounding left just inside its cap would count as free.
            start = (
                factor * x if factor == 1 else np.where(is_capped, dual.low + dual.high, factor * x)
            )
            if _keeps_totals(last, dual, factor) and (np.abs(start) <= new_cap).all():
                return start, factor * self._scores
        return self._fill(dual, x)

    def _fill(self, dual: DualProblem, priority: Array) -> tuple[Array, Array]:
        """The least x that meets the equalities, in the variables of highest priority."""
        x = np.zeros(len(dual))
        x = dual.meet_totals(x, priority) if dual.totals.any() else x
        return x, self.multiply(dual.terms.add_up(x))

    def _arrange(self, dual: DualProblem, order: Array) -> tuple[Array, Array]:
        """The matrix of the variables in this order, and its diagonal. Often that is K itself."""
        rows, turn = dual.terms.place[0, order], dual.terms.factor[0, order]
        if (key := rows.tobytes() + turn.tobytes()) != self._layout[0]:
            Q = self.K
            if dual.terms.is_scaled or not np.array_equal(rows, np.arange(len(Q))):
                Q = gather(Q, rows, rows)
                Q *= turn
                Q *= turn[:, None]
            self._layout = key, Q, Q.diagonal().copy()
        return self._layout[1:]


def _keeps_totals(last: DualProblem, dual: DualProblem, factor: float) -> bool:
    if last.n_tied != dual.n_tied:
        return False
    pairs = zip(last.totals, dual.totals, strict=True)
    return all(abs(factor * old - new) <= _SAME_TOTAL * abs(new) for old, new in pairs)
