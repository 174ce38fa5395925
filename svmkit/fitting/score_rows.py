"""Where the score f(x) enters a problem that a user built, and what that says about the model.

Adding t to one feature of every row adds t·wⱼ to every score. So building twice shows, for each
row of the problem, the factor with which it holds a score. A variable that enters those rows with
the same factors is an intercept, whatever its name or sign.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svmkit.base.matrices import as_dense, magnitudes, max_abs
from svmkit.base.types import Array, Matrix
from svmkit.conic.problem import Problem
from svmkit.data.features import subtract_centre
from svmkit.data.rows import Rows
from svmkit.fitting.carriers import follow_weight

# Two builds of one problem differ by rounding in their products; this allows for float32.
SAME = 1e-6
# A row's own variable enters at most this many score rows: the two sides of a tube.
MOST_OWN_USES = 2


@dataclass(frozen=True)
class ScoreRows:
    """Row `index[k]` of the problem's A holds `factor[k]` times a score.

    `carriers` marks w and the variables that stand in for it, and `coupled` those that multiply a
    score in the objective. X has `n` rows.
    """

    problem: Problem
    n: int
    index: Array
    factor: Array
    carriers: Array
    coupled: Array

    @staticmethod
    def find(problem: Problem, build: Callable[[Matrix], Problem], X: Matrix) -> "ScoreRows":
        """`problem` is `build(X)`."""
        n, step = X.shape[0], np.zeros(X.shape[1])
        # A power of two above every entry, so that the differences round little.
        step[0] = 2.0 ** np.ceil(np.log2(max_abs(as_dense(X[:, :1])) or 1.0))
        moved = build(subtract_centre(X, -step))
        before, carriers = follow_weight(problem, 0)
        if moved.A.shape != problem.A.shape:
            no_rows = np.empty(0, np.intp)
            return ScoreRows(problem, n, no_rows, np.empty(0), carriers, np.zeros_like(carriers))
        after, _ = follow_weight(moved, 0)
        factor = _measure_change(problem.A, before, moved.A, after) / step[0]
        coupled = _measure_change(problem.P, before, moved.P, after) != 0
        return ScoreRows(problem, n, np.flatnonzero(factor), factor[factor != 0], carriers, coupled)

    @property
    def is_row_by_row(self) -> bool:
        """Whether there are enough score rows for each row of X to have its own."""
        return len(self.index) >= self.n

    def measure_shortfall(self, x: Array, c: Array, rows: Rows) -> Array | None:
        """How far each row is beyond its margin or tube, before any slack; None if unknown.

        It is known if the scores enter only inequalities: one for each row in order, or several
        such runs, as for the two sides of a tube.
        """
        problem, n = self.problem, len(rows)
        is_inequality = (self.index >= problem.n_equalities) & (self.index < problem.n_linear)
        if not len(self.index) or len(self.index) % n or not is_inequality.all():
            return None
        A, span = problem.A[self.index], problem.variable("w").span
        probe = np.random.default_rng(0).random(span.stop - span.start)
        seen = (A[:, span] @ probe / self.factor).reshape(-1, n)
        if (np.abs(seen - rows.X @ probe) > SAME * (abs(rows.X) @ probe)).any():
            return None
        held = np.where(self.find_slacks() & (c == 0), 0.0, x)
        excess = (A @ held - problem.b[self.index]) / np.abs(self.factor)
        return np.asarray(excess.reshape(-1, n).max(axis=0))

    def find_slacks(self) -> Array:
        """The variables that only relax score rows: a row's own, or one that is charged for."""
        problem = self.problem
        if not len(self.index):
            return np.zeros(problem.n_variables, bool)
        A = sp.csc_array(problem.A[self.index])
        uses, relaxes = np.diff(A.indptr), (A > 0).sum(axis=0) == 0
        is_own = uses <= MOST_OWN_USES
        # Where the sides are targets, a shared variable is the width of a tube, and no slack.
        has_one_level = np.ptp(problem.b[self.index] / np.abs(self.factor)) <= SAME
        is_shared = (problem.lb == 0) & (problem.q > 0) & has_one_level
        is_slack = (uses > 0) & relaxes & (is_own | is_shared)
        is_slack[problem.variable("w").span] = False
        return np.asarray(is_slack)


def _measure_change(M: Matrix, before: Array, moved: Matrix, after: Array) -> Array:
    """moved · after - M · before, where that is more than rounding."""
    change = moved @ after - M @ before
    terms = magnitudes(M) @ np.abs(before) + magnitudes(moved) @ np.abs(after)
    return np.where(np.abs(change) > SAME * terms, change, 0.0)
