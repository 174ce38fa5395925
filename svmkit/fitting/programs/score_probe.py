"""Where the score f(x) enters a problem that a user built, and what that says about the model.

Adding t to one feature of every row adds t·wⱼ to every score. So building twice shows, for each
row of the problem, the factor with which it holds a score. A variable that enters those rows with
the same factors is an intercept, whatever its name or sign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from svmkit.base.errors import TooLargeError
from svmkit.base.linalg.matrices import as_dense, magnitudes, max_abs
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block
from svmkit.conic.problem import Problem
from svmkit.data.rows import Rows

# Two builds of one problem differ by rounding in their products; this allows for float32.
SAME = 1e-6
# A row's own variable enters at most this many score rows: the two sides of a tube.
MOST_OWN_USES = 2
# Definitions are followed this deep, as in f = Xw and then m = y f.
_LONGEST_CHAIN = 8


class Shifted(NamedTuple):
    """`problem` is `original` on rows whose feature was moved by `step`, or None if unknown."""

    original: Problem
    problem: Problem | None
    step: float
    shape: tuple[int, int]
    """That of X."""


class Builder(NamedTuple):
    """`problem` is `build(X)`."""

    problem: Problem
    X: Matrix
    build: Callable[[Matrix], Problem]

    def shift(self, feature: int = 0, moves: Array | float = 1.0) -> Shifted:
        """Build again, with a feature of each row raised by its share `moves` of a step."""
        X, (n, d) = self.X, self.X.shape
        # A power of two above every entry, so that the differences round little.
        step = 2.0 ** np.ceil(np.log2(max_abs(as_dense(X[:, [feature]])) or 1.0))
        change = sp.csr_array((step * moves * np.ones(n), [feature] * n, range(n + 1)), (n, d))
        return Shifted(self.problem, self.build_like(X + change), step, (n, d))

    def build_like(self, X: Matrix) -> Problem | None:
        """The problem on other rows, unless it has another shape there or cannot be stated."""
        try:
            with np.errstate(all="ignore"):
                other = self.build(X)
        except TooLargeError:
            raise
        # The user's code may count on the values of a feature, such as one that marks a group.
        except (ArithmeticError, AssertionError, LookupError, ValueError):
            return None
        return other if other.A.shape == self.problem.A.shape else None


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
    def find(shifted: Shifted, column: int = 0, *, follows: bool = True) -> "ScoreRows":
        """For one column of w. Unless it `follows` the carriers, only rows that hold w count."""
        problem, moved, step, (n, d) = shifted
        before, carriers = follow_weight(problem, column * d)
        if moved is None:
            no_rows = np.empty(0, np.intp)
            return ScoreRows(problem, n, no_rows, np.empty(0), carriers, np.zeros_like(carriers))
        if follows:
            after, _ = follow_weight(moved, column * d)
        else:
            before = after = before * mark_block(problem, "w")
        factor = _measure_change(problem.A, before, moved.A, after) / step
        coupled = _measure_change(problem.P, before, moved.P, after) != 0
        return ScoreRows(problem, n, np.flatnonzero(factor), factor[factor != 0], carriers, coupled)

    @staticmethod
    def read_off(problem: Problem, X: Matrix, column: int = 0) -> "ScoreRows | None":
        """Those that hold the b of a column of w, if they are the rows of X in order.

        That spares the second build.
        """
        n, is_w, probe = X.shape[0], mark_block(problem, "w"), _draw_probe(X)
        of_b = problem.A @ mark_block(problem, "b", column)
        products, index = _multiply_w(problem, probe, column), np.flatnonzero(of_b)
        if len(index) % n:
            # A constraint on b alone, such as Σb = 0, holds no score.
            index = index[products[index] != 0]
        if not len(index) or len(index) % n:
            return None
        due, seen = X @ probe, products[index] / of_b[index]
        if not due[largest := np.argmax(np.abs(due))] or not seen[largest]:
            return None
        ratio = seen[largest] / due[largest]
        factor = of_b[index] * (1.0 if abs(ratio - 1) <= SAME else ratio)
        scores = ScoreRows(problem, n, index, factor, is_w, np.zeros_like(is_w))
        return scores if scores.runs_over(X, column) else None

    def runs_over(self, X: Matrix, column: int = 0) -> bool:
        """Whether they hold w times each row of X in order, once or several times over."""
        if not len(self.index) or len(self.index) % self.n:
            return False
        probe = _draw_probe(X)
        products = _multiply_w(self.problem, probe, column)
        seen = (products[self.index] / self.factor).reshape(-1, self.n)
        return bool((np.abs(seen - X @ probe) <= SAME * (abs(X) @ probe)).all())

    def measure_size(self, X: Matrix, y: Array) -> float:
        """The k for which they compare k times the score with the targets y; 1 if unknown."""
        # Any two targets lie on a line, whatever else the sides hold.
        if not self.runs_over(X) or not ((y.min() < y) & (y < y.max())).any():
            return 1.0
        sides = (self.problem.b[self.index] / self.factor).reshape(-1, self.n)
        slope = (sides[0, y.argmax()] - sides[0, y.argmin()]) / np.ptp(y)
        noise = SAME * max_abs(sides)
        is_line = np.ptp(sides - slope * y, axis=1).max() <= noise
        is_other = min(abs(slope), abs(slope - 1)) * np.ptp(y) > noise
        return float(f"{1 / slope:.12g}") if is_line and is_other else 1.0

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
        if not (is_inequality.all() and self.runs_over(rows.X)):
            return None
        held = np.where(self.find_slacks() & (c == 0), 0.0, x)
        excess = ((problem.A @ held)[self.index] - problem.b[self.index]) / np.abs(self.factor)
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
        return np.asarray((uses > 0) & relaxes & (is_own | is_shared) & ~mark_block(problem, "w"))


def mark_block(problem: Problem, name: str, entries: int | slice = slice(None)) -> Array:
    """A mask of the variables of this name, if there are any, or of some entries of them."""
    mask = np.zeros(problem.n_variables, bool)
    if problem.has_variable(name):
        mask[problem.variable(name).span][entries] = True
    return mask


def list_block_sizes(problem: Problem) -> Array:
    """For each variable, the size of its block."""
    sizes = [block.size for block in problem.variables]
    return np.repeat(sizes, sizes)


def _draw_probe(X: Matrix) -> Array:
    """Rows that have the same product with a random w are the same."""
    return np.asarray(np.random.default_rng(0).random(X.shape[1]))


def _multiply_w(problem: Problem, w: Array, column: int) -> Array:
    x = np.zeros(problem.n_variables)
    x[problem.variable("w").span].reshape(-1, len(w))[column] = w
    return np.asarray(problem.A @ x)


def _measure_change(M: Matrix, before: Array, moved: Matrix, after: Array) -> Array:
    """moved · after - M · before, where that is more than rounding."""
    change = moved @ after - M @ before
    terms = magnitudes(M) @ np.abs(before) + magnitudes(moved) @ np.abs(after)
    return np.where(np.abs(change) > SAME * terms, change, 0.0)


def follow_weight(problem: Problem, feature: int) -> tuple[Array, Array]:
    """The change in x when one entry of w grows by 1, and a mask of the carriers of w.

    The carriers are w, the variables that it is made of, as in w = u - v, and the vectors that it
    defines, as in f = Xw. No other variable changes.
    """
    direction = mark_block(problem, "w", feature).astype(np.float64)
    is_carrier = mark_block(problem, "w")
    for block in problem.constraints:
        if (is_part := _find_parts(problem, block) & ~is_carrier).any():
            A = problem.A[block.span]
            parts = A[:, np.flatnonzero(is_part)]
            direction[is_part] = lsqr(parts, -(A @ direction), atol=0, btol=0, conlim=0)[0]
            is_carrier |= is_part

    # A single variable that w defines may be the intercept, as in b = -w·mean.
    in_vector, A = list_block_sizes(problem) > 1, problem.equalities()[0]
    for _ in range(_LONGEST_CHAIN):
        others = sp.csr_array(A @ sp.diags_array((~is_carrier).astype(np.float64)))
        others.eliminate_zeros()
        rows = np.flatnonzero((np.diff(others.indptr) == 1) & (abs(A) @ is_carrier > 0))
        rows = rows[in_vector[others.indices[others.indptr[rows]]]]
        if not len(rows):
            break
        entries = others.indptr[rows]
        direction[others.indices[entries]] = -(A @ direction)[rows] / others.data[entries]
        is_carrier[others.indices[entries]] = True
    return direction, is_carrier


def _find_parts(problem: Problem, block: Block) -> Array:
    """The variables that w is made of, if the block has one equation for each entry of w."""
    w, is_part = problem.variable("w"), np.zeros(problem.n_variables, bool)
    if block.kind != "equality" or block.size != w.size:
        return is_part
    A = problem.A[block.span]
    holds_w = A[:, w.span] != 0
    if holds_w.nnz == w.size and holds_w.sum(axis=0).all():
        is_part = abs(A).sum(axis=0) > 0
    if w.size == 1:
        # With one feature b = -w·mean has that shape too, but b stands beside w in other rows.
        beside_w = np.setdiff1d(problem.A[:, w.span].nonzero()[0], block.start)
        is_part &= abs(problem.A[beside_w]).sum(axis=0) == 0
    return is_part
