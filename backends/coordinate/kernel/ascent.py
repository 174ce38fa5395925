"""Ascent on the dual, on a working set of the variables at a time.

An epoch shrinks away the variables that are safely at a bound, and solves blocks of the others
until their violation has fallen. It then brings the scores of all rows up to date. So the kernel's
values are computed in large products, which use every core, and the steps read a small matrix.
"""

from typing import NamedTuple

import numpy as np

from svmkit.backends.coordinate.kernel.ascent_loops import (
    SAFE,
    compute_gradient,
    measure_violations,
)
from svmkit.backends.coordinate.kernel.block import DualBlock
from svmkit.backends.coordinate.kernel.kernel_rows import KernelRows
from svmkit.backends.coordinate.kernel.signed_dual import SignedDual
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import max_abs, pick_smallest
from svmkit.base.types import EPS, Array

# A block takes in this share of the rows, within these limits. Each block moves the free variables
# again, which favours large ones, and costs the square of its size, which favours small ones.
_NEW_SHARE, _FEWEST_NEW, _MOST_NEW = 0.1, 256, 2048
# It keeps at most so many free variables, until progress is slow.
_FIRST_KEPT = 1000
# It takes all the active variables if they are at most this many times what it would hold.
_NEARLY_ALL = 1.5
# An epoch brings the violation down to this share, and so does a block among its own variables.
_EPOCH_SHARE = 0.05
# With a violation of so many units, the worst violators are neighbours, and mending one mends all.
_FAR_VIOLATION = 2.0
# An unbounded dual is given up when the rounding of a score is this share of the unit.
_LOST_IN_ROUNDING = 1e-4


class Violations(NamedTuple):
    """The objective's slope as each of some variables rises and falls; -∞ at a bound."""

    worst: float
    rise: Array
    fall: Array


class Ascent:
    """The point x of the dual with K / `ridge` for K, and the `scores` Kβ of its rows.

    `sizes` is the magnitude of each row's entries of K. A block has at most `widest` variables.
    """

    def __init__(
        self, dual: SignedDual, K: KernelRows, sizes: Array, widest: int, deadline: Deadline
    ) -> None:
        self.dual, self.K, self.sizes, self.widest, self.deadline = dual, K, sizes, widest, deadline
        self.x, self.scores = np.zeros(len(dual.row)), np.zeros(len(sizes))
        self.ridge, self.steps = 1.0, 0
        self.drift = 0.0
        """A bound on the rounding that the scores have gathered since they were computed afresh."""
        self.n_new = int(min(max(_NEW_SHARE * len(sizes), _FEWEST_NEW), _MOST_NEW, widest / 2))
        self._n_kept = min(_FIRST_KEPT, widest - self.n_new)
        self._variables = np.arange(len(dual.row))
        self._levels = np.zeros(len(dual.groups))
        """The estimated multiplier of each group's equality."""
        self._gain_size, self._largest_size = float(np.abs(dual.gain).mean()), max_abs(sizes)
        self._random = np.random.default_rng(0)

    @property
    def beta(self) -> Array:
        return np.bincount(self.dual.row, self.dual.turn * self.x, len(self.scores))

    @property
    def unit(self) -> float:
        """The magnitude of f near the margin."""
        return self._gain_size or max_abs(self._levels) or 1.0

    @property
    def noise(self) -> float:
        """The rounding in an entry of the gradient."""
        terms = float(self.beta**2 @ self.sizes * self._largest_size) ** 0.5
        return float(4 * EPS * (terms / self.ridge + self.unit))

    @property
    def has_diverged(self) -> bool:
        return max_abs(self.x) >= self._largest_x

    @property
    def _largest_x(self) -> float:
        if self.dual.is_bounded:
            return np.inf
        return _LOST_IN_ROUNDING * self.unit * self.ridge / (EPS * (self._largest_size or 1.0))

    def move_to(self, x: Array) -> None:
        """Go to a feasible x, and compute its scores afresh."""
        self.x, self.drift = x, 0.0
        self.scores = self._multiply(np.arange(len(self.scores)), self.beta)

    def widen_blocks(self) -> None:
        self._n_kept = min(2 * self._n_kept, self.widest - self.n_new)

    def measure(self, index: Array | None = None) -> Violations:
        """Among the variables `index`, or all. It also renews the estimates of the levels."""
        dual, index = self.dual, self._variables if index is None else index
        point = index, self._compute_gradient(index), self.x, dual.low, dual.high
        return Violations(*measure_violations(*point, dual.group, dual.is_tied, self._levels))

    def estimate_gap(self, violations: Violations) -> float:
        """The relative duality gap at the present levels, which the best ones can only lower."""
        dual, x, (_, rise, fall) = self.dual, self.x, violations
        objective = (
            dual.gain @ x - (dual.softness @ x**2 + self.beta @ self.scores / self.ridge) / 2
        )
        index = np.flatnonzero((rise > 0) | (fall > 0))
        slope, softness = np.maximum(rise, fall)[index], dual.softness[index]
        room = np.where(rise > 0, dual.high - x, x - dual.low)[index]
        with np.errstate(divide="ignore", invalid="ignore"):
            step = np.minimum(room, slope / softness)
            # A hard margin is met by stretching w, at a cost in proportion to all the multipliers.
            if not np.isfinite(step).all():
                return float(slope.max() * np.abs(x).sum() / abs(objective))
            return float(step @ (slope - softness * step / 2) / abs(objective))

    def run_epoch(self, violations: Violations, goal: float) -> None:
        """Lower the worst violation, by no more than is needed to bring it to `goal`."""
        worst, rise, fall = violations
        active = self._variables
        if len(active) > _NEARLY_ALL * self.n_new:
            active = np.flatnonzero(np.maximum(rise, fall) >= -SAFE * worst)
        self.solve_among(active, max(goal, _EPOCH_SHARE * min(worst, self.unit)), goal)

    def solve_among(self, active: Array, target: float, goal: float) -> None:
        """Bring the violation among `active` to `target`, or to `goal` where that costs little."""
        is_followed = np.zeros(len(self.scores), bool)
        is_followed[self.dual.row[active]] = True
        followed, stale, before = is_followed.nonzero()[0], (~is_followed).nonzero()[0], self.beta
        violations = self.measure(active)
        for _ in range(4 * len(active) // self.n_new + 3):
            chosen = self._choose(active, violations)
            if len(chosen) == len(active):
                is_final = len(active) == len(self.x) or violations.worst < _EPOCH_SHARE * self.unit
                self._solve_block(
                    active, followed, 0.0 if is_final else _EPOCH_SHARE * target, goal
                )
                break
            self._solve_block(
                chosen, followed, max(target / 2, _EPOCH_SHARE * violations.worst), goal
            )
            violations = self.measure(active)
            if violations.worst <= target or self.deadline.passed or self.has_diverged:
                break
        if len(stale):
            self.scores[stale] += self._multiply(stale, self.beta - before)

    def _compute_gradient(self, index: Array) -> Array:
        dual = self.dual
        terms = dual.gain, dual.turn, dual.row, dual.softness
        return compute_gradient(index, *terms, self.x, self.scores, self.ridge)

    def _multiply(self, rows: Array, beta: Array) -> Array:
        used = beta.nonzero()[0]
        return self.K.product(rows, used, beta[used]) if len(used) else np.zeros(len(rows))

    def _choose(self, active: Array, violations: Violations) -> Array:
        """The free variables, or as many as may be kept, and the worst violators of the others."""
        worst, rise, fall = violations
        free = np.flatnonzero((rise > -np.inf) & (fall > -np.inf))
        kept = min(len(free), self._n_kept)
        if len(active) <= min(_NEARLY_ALL * (kept + self.n_new), self.widest):
            return active
        is_chosen = np.zeros(len(active), bool)
        is_chosen[free if kept == len(free) else self._random.choice(free, kept, False)] = True
        n_groups, group = len(self.dual.groups), self.dual.group[active]
        for violation in (rise, fall):
            if worst >= _FAR_VIOLATION * self.unit:
                violation = np.where(violation > 0, self._random.random(len(active)), violation)
            for g in range(n_groups):
                own = np.flatnonzero((group == g) & (violation > -np.inf) & ~is_chosen)
                is_chosen[own[pick_smallest(-violation[own], self.n_new // (2 * n_groups))]] = True
        return np.asarray(active[is_chosen])

    def _solve_block(self, index: Array, followed: Array, target: float, goal: float) -> None:
        """Solve for these variables, and update the scores of the rows `followed`."""
        dual, ends = self.dual, np.array([0, len(index)])
        if len(dual.groups) > 1:
            index = index[np.argsort(dual.group[index], kind="stable")]
            ends = np.unique([0, np.count_nonzero(dual.group[index] == 0), len(index)])
        Q, turn = self.K.square(dual.row[index]), dual.turn[index]
        if dual.is_turned:
            Q *= turn
            Q *= turn[:, None]
        if self.ridge != 1:
            Q /= self.ridge
        if dual.is_soft:
            Q.flat[:: len(index) + 1] += dual.softness[index]
        # Near 0, the gradient's entries keep more digits of their differences.
        gradient = self._compute_gradient(index) - self._levels[dual.group[index]]
        largest = self._largest_x
        low, high = np.maximum(dual.low[index], -largest), np.minimum(dual.high[index], largest)
        block = DualBlock(Q, self.x[index], gradient, low, high, ends, dual.is_tied)
        block.solve(max(target, goal / 2), largest, self.deadline)
        change = np.bincount(dual.row[index], turn * (block.x - self.x[index]), len(self.scores))
        self.x[index], self.steps = block.x, self.steps + block.steps
        self.drift += EPS * self._largest_size * float(np.abs(change).sum())
        self.scores[followed] += self._multiply(followed, change)
