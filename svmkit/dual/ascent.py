"""Ascent on the dual, on a working set of the variables at a time.

An epoch shrinks away the variables that are safely at a bound, and solves blocks of the others
until their violation has fallen. It then brings the scores of all rows up to date. So the kernel's
values are computed in large products, which use every core, and the solver reads a small matrix.
"""

import numpy as np

from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import EPS, Array
from svmkit.dual.blocks import Aim, Block, BlockSolver
from svmkit.dual.coupling import Coupling
from svmkit.dual.problem import DualProblem
from svmkit.dual.rows import KernelRows, Scratch
from svmkit.dual.squares import square_terms
from svmkit.dual.violations import Violations, choose_block, measure_violations, shrink

# A block takes all the active variables if they are at most this many times what it would hold.
_NEARLY_ALL = 1.5
# An epoch brings the violation down to this share, and so does a block among its own variables.
_EPOCH_SHARE = 0.05
# With a violation of so many units, the optimum is far.
_FAR_VIOLATION = 2.0
# An unbounded dual is given up when the rounding of a score is this share of the unit.
_LOST_IN_ROUNDING = 1e-4
# A block of all active variables is solved again at new prices, while that cuts their miss so much.
_MOST_RENEWALS, _RENEWAL_GAIN = 12, 0.3


class Ascent:
    """The point x of the dual with K / `ridge` for K, and the `scores` Kβ of its rows."""

    def __init__(
        self, dual: DualProblem, K: KernelRows, solver: BlockSolver, deadline: Deadline
    ) -> None:
        self.dual, self.K, self.solver, self.deadline = dual, K, solver, deadline
        self.x, self.scores = np.zeros(len(dual)), np.zeros(dual.terms.n_columns * len(K.sizes))
        is_coupled = dual.features is not None or dual.shared is not None
        self.coupling = Coupling(dual, solver.stiffness) if is_coupled else None
        self.ridge = 1.0
        self.levels = np.zeros(dual.n_tied + 1)
        """The estimated multiplier of each tied group's equality, and then a 0."""
        self.drift = 0.0
        """A bound on the rounding that the scores have gathered since they were computed afresh."""
        self._variables, self._largest_size = np.arange(len(dual)), max_abs(K.sizes)
        self._random, self._scratch = np.random.default_rng(0), Scratch()

    @property
    def beta(self) -> Array:
        return np.asarray(self.dual.terms.add_up(self.x) + self.dual.terms.offset)

    @property
    def unit(self) -> float:
        """The magnitude of f near the margin."""
        return self.dual.unit or max_abs(self.levels) or max_abs(self.scores) / self.ridge or 1.0

    @property
    def score_size(self) -> float:
        """The most that w and the features add to the gradient."""
        size, features = max_abs(self.scores) / self.ridge, self.dual.features
        if features is None:
            return size
        return size + max_abs(features.matrix @ (self.x @ features.matrix + features.offset))

    @property
    def noise(self) -> float:
        """The rounding in an entry of the gradient."""
        squares = (self._by_column(self.beta) ** 2 @ self.K.sizes).max(initial=0.0)
        terms = float(squares * self._largest_size) ** 0.5
        coupled = self.coupling.measure_noise(self.x) if self.coupling else 0.0
        return float(4 * (EPS * (terms / self.ridge + self.unit) + coupled))

    @property
    def has_diverged(self) -> bool:
        return max_abs(self.x) >= self._largest_x

    @property
    def is_one_block(self) -> bool:
        return len(self.x) <= self.solver.n_new

    @property
    def _largest_x(self) -> float:
        if self.dual.is_bounded:
            return np.inf
        return _LOST_IN_ROUNDING * self.unit * self.ridge / (EPS * (self._largest_size or 1.0))

    def move_to(self, x: Array) -> None:
        """Go to an x that meets the limits and the totals, and compute its scores afresh."""
        self.x, self.drift, self.scores = x, 0.0, np.zeros(len(self.scores))
        self._add_scores(self.beta, np.arange(len(self.K.sizes)))
        if self.coupling:
            self.coupling.move_to(x)

    def measure(self, active: Array | None = None) -> Violations:
        """Among the variables `active`, or all. It also renews the estimates of the levels."""
        dual, part = self.dual, slice(None) if active is None else active
        gradient, x = self._compute_gradient(part), self.x[part]
        low, high = dual.low[part], dual.high[part]
        if self.solver.near_bound:
            near = self.solver.near_bound * np.minimum(high - low, max_abs(self.x))
            low, high = low + near, high - near
        rise, fall = np.where(x < high, gradient, -np.inf), np.where(x > low, -gradient, -np.inf)
        found = measure_violations(dual, self._variables[part], rise, fall, self.levels)
        if self.coupling:
            found.worst = max(found.worst, max_abs(self.coupling.misses))
        return found

    def estimate_gap(self, violations: Violations) -> float:
        """The relative duality gap at the present levels, which the best ones can only lower."""
        dual, x, slope = self.dual, self.x, violations.steepest
        squares = dual.softness @ x**2 + self.beta @ self.scores / self.ridge
        objective, gap = dual.constant + dual.gain @ x - squares / 2, 0.0
        if self.coupling:
            objective, gap = objective - self.coupling.cost, self.coupling.gap
        index = np.flatnonzero(slope > 0)
        limit = np.where(violations.rise[index] > 0, dual.high[index], dual.low[index])
        slope, softness = slope[index], dual.softness[index]
        with np.errstate(divide="ignore", invalid="ignore"):
            step = np.minimum(np.abs(limit - x[index]), slope / softness)
            # A hard margin is met by stretching w, at a cost in proportion to all the multipliers.
            is_hard = np.isinf(step)
            gap += max_abs(slope[is_hard]) * np.abs(x).sum()
            step[is_hard] = 0.0
            return float((gap + step @ (slope - softness * step / 2)) / abs(objective))

    def run_epoch(self, violations: Violations, goal: float) -> None:
        """Lower the worst violation, by no more than is needed to bring it to `goal`."""
        solver, active = self.solver, shrink(self.dual, violations)
        # A solver library resolves small slopes only once the steep variables are left out.
        is_first = not (solver.is_direct and solver.steps)
        if not len(active) or (is_first and len(self.x) <= _NEARLY_ALL * solver.n_new):
            active = self._variables[: int(_NEARLY_ALL * solver.n_new)]
        self.solve_among(active, max(goal, _EPOCH_SHARE * min(violations.worst, self.unit)), goal)

    def solve_among(self, active: Array, target: float, goal: float) -> None:
        """Bring the violation among `active` to `target`, or to `goal` where that costs little."""
        is_followed, before = self.dual.terms.mark_rows(active), self.beta
        self._solve_blocks(active, is_followed.nonzero()[0], target, goal)
        if not is_followed.all():
            self._add_scores(self.beta - before, (~is_followed).nonzero()[0])

    def _solve_blocks(self, active: Array, followed: Array, target: float, goal: float) -> None:
        solver, violations = self.solver, self.measure(active)
        is_near = violations.worst < _EPOCH_SHARE * self.unit
        if is_near and len(active) <= solver.most_finished and self._finish(active, followed, goal):
            return
        for _ in range(4 * len(active) // solver.n_new + 3):
            n_kept = min(int(violations.is_free.sum()), solver.n_kept)
            if len(active) <= _NEARLY_ALL * (n_kept + solver.n_new):
                is_last = len(active) == len(self.x) or violations.worst < _EPOCH_SHARE * self.unit
                aim = max(0.0 if is_last else _EPOCH_SHARE * target, goal / 2)
                self.solve_block(active, followed, aim, _MOST_RENEWALS)
                return
            is_far = violations.worst >= _FAR_VIOLATION * self.unit
            chosen = choose_block(self.dual, violations, n_kept, solver.n_new, self._random, is_far)
            self.solve_block(chosen, followed, max(target / 2, _EPOCH_SHARE * violations.worst), 1)
            violations = self.measure(active)
            if violations.worst <= target or self.deadline.passed or self.has_diverged:
                return

    def solve_block(self, index: Array, followed: Array, violation: float, renewals: int) -> None:
        """Solve for these variables, and update the scores of the rows `followed`."""
        index, block = self._state_block(index)
        aim, miss = self._aim(index, violation), np.inf
        x = self.solver.solve(block, aim)
        if self.coupling:
            coupling, rows = self.coupling, self.coupling.matrix[index]
            for _ in range(renewals - 1):
                coupling.sums += (x - block.x) @ rows
                block.gradient, block.x = block.gradient - block.Q @ (x - block.x), x
                previous, miss = miss, max_abs(coupling.misses)
                if not violation < miss <= _RENEWAL_GAIN * previous or self.deadline.passed:
                    break
                values = coupling.values
                coupling.renew_prices()
                block.gradient -= rows @ (coupling.values - values)
                x = self.solver.solve(block, aim)
        self._move(index, x, followed)

    def _finish(self, active: Array, followed: Array, goal: float) -> bool:
        index, block = self._state_block(active)
        if (x := self.solver.finish(block, self._aim(index, goal))) is not None:
            self._move(index, x, followed)
        return x is not None

    def _aim(self, index: Array, violation: float) -> Aim:
        return Aim(violation, self.unit, self._largest_x, self.levels[self.dual.group[index]])

    def _state_block(self, index: Array) -> tuple[Array, Block]:
        """The variables group by group, and their problem at renewed prices."""
        dual, ends, n_tied = self.dual, np.array([0, len(index)]), self.dual.n_tied
        if not dual.is_one_group:
            index = index[np.argsort(dual.group[index], kind="stable")]
            groups, starts = np.unique(dual.group[index], return_index=True)
            ends, n_tied = np.append(starts, len(index)), int(groups.searchsorted(n_tied))
        Q = square_terms(dual.terms, self.K, index, self._scratch)
        if self.ridge != 1:
            Q /= self.ridge
        if dual.is_soft:
            Q.flat[:: len(index) + 1] += dual.softness[index]
        if self.coupling:
            self.coupling.renew_prices()
            self.coupling.add_square(Q, index)
        gradient, low, high = self._compute_gradient(index), dual.low[index], dual.high[index]
        return index, Block(Q, self.x[index], gradient, low, high, ends, n_tied)

    def _move(self, index: Array, x: Array, followed: Array) -> None:
        change = self.dual.terms.add_up(x - self.x[index], index)
        self.x[index] = x
        self.drift += EPS * self._largest_size * float(np.abs(change).sum())
        self._add_scores(change, followed)
        if self.coupling:
            self.coupling.move_to(self.x)

    def _compute_gradient(self, part: Array | slice) -> Array:
        dual = self.dual
        gradient = dual.gain[part] - dual.terms.read(self.scores, part) / self.ridge
        if dual.is_soft:
            gradient -= dual.softness[part] * self.x[part]
        if self.coupling:
            gradient -= (self.coupling.matrix @ self.coupling.values)[part]
        return np.asarray(gradient)

    def _add_scores(self, change: Array, rows: Array) -> None:
        """Let the scores of these rows follow a change in β."""
        change = self._by_column(change)
        if len(used := np.flatnonzero(change.any(axis=0))):
            self._by_column(self.scores)[:, rows] += self.K.product(change[:, used], used, rows)

    def _by_column(self, flat: Array) -> Array:
        return flat.reshape(self.dual.terms.n_columns, len(self.K.sizes))
