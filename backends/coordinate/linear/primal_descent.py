"""Coordinate descent on the weights, for a smooth loss and a penalty that is a sum over features.

Each round is a proximal Newton step, as in Yuan, Ho and Lin (2012). The loss is replaced by its
quadratic model, which involves only the rows where it is curved. That is minimised over the
features that are in use and the few that most want to be, and a line search follows. Bounds on
the weights are bounds of that model too.

A light L1 penalty lets the first steps overshoot, with far more features than the optimum has. So
the penalty begins heavier, and is lightened in stages.
"""

import math

import numpy as np

from svmkit.backends.coordinate.linear import loops as loops
from svmkit.backends.coordinate.linear.feature_model import FeatureModel, cut_columns
from svmkit.backends.coordinate.linear.newton_finish import most_variables, newton_work
from svmkit.backends.coordinate.linear.packed import pack
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import count_entries, max_abs, pick_smallest
from svmkit.base.types import EPS, TINY, Array
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.penalties import FeatureTerms
from svmkit.risk.problem import RiskProblem

# So many features may enter in one round, or as many as are in use if that is more.
_FEWEST_ENTERING = 50
# A model is minimised until its violations have fallen to this share.
_MODEL_SHARE = 0.1
# It gets so many calls of the sweeps, each of the work of so many sweeps.
_MOST_CALLS, _SWEEPS_PER_CALL = 8, 10
# A step must gain this share of what the model's linear part promises, apart from rounding.
_SUFFICIENT, _LOST_GAIN, _MOST_HALVINGS = 0.01, 8 * EPS, 50
# The penalty begins so heavy that the loss's gradient is this many times what it can hold. It is
# lightened by the ratio whenever the gap is within `_STAGE_GAP`.
_FIRST_PRESSURE, _STAGE_RATIO, _STAGE_GAP = 100.0, 5.0, 0.3
# A round is slow if it leaves more than this share of the gap.
_SLOW_ROUND = 0.5
# Python's part in a round, as work.
_ROUND_OVERHEAD = 200_000


class PrimalDescent:
    def __init__(self, problem: RiskProblem, start: RiskIterate | None) -> None:
        self.risk, self.rows = problem.risk, problem.rows
        self.spread, self.X = problem.statistics.spread, pack(self.rows.X)
        n, d = self.rows.X.shape
        terms = self.risk.penalty.split()
        assert terms is not None
        self.l1, self.ridge = np.broadcast_to(terms.l1, d), terms.ridge
        self.unpenalised = np.flatnonzero(self.l1 == 0) if not self.ridge else np.empty(0, int)
        self.lower, self.upper = self.risk.constraints.box
        self.w: Array = np.clip(0.0 if start is None else start.point.w, self.lower, self.upper)
        self.b = 0.0 if start is None else start.point.b
        self.scores = self.rows.scores(self.w) if self.w.any() else np.zeros(n)
        self.factor = math.inf if start is None and self.risk.penalty.is_sparse else 1.0
        """How many times too heavy the penalty still is; infinite until that has been chosen."""
        self.seed = np.ones(1, np.uint64)
        self.last_gap, self.work, self.work_at_newton_step = math.inf, 0, 0
        self.pass_work: int = count_entries(self.rows.X) + loops.VISIT * n

    @property
    def passes(self) -> float:
        return self.work / self.pass_work

    def point(self) -> tuple[Array, Array, Array]:
        return self.w.copy(), self.a, self.mu

    def measure(self) -> float:
        """Each row's multiplier is the slope of its loss, and `v` is minus the loss's gradient."""
        risk, rows = self.risk, self.rows
        self.r = rows.residual_of(self.scores, self.b, risk.margin.base)
        self.a = risk.slopes(self.r) * rows.weight
        self.beta, self.v = risk.alpha(self.a) * rows.sign, np.zeros(len(self.w))
        loops.add_rows(self.X, np.arange(len(rows)), self.beta, self.v)
        self.work += self.pass_work // 2
        self.loss = risk.cost(self.r, rows.weight)[0]
        if self.factor == math.inf:
            pressure = risk.penalty.pressure(self.v - self._hold_back(1.0))
            assert pressure is not None
            self.factor = max(max_abs(pressure[np.isfinite(pressure)]) / _FIRST_PRESSURE, 1.0)
        self._measure_gap()
        if self.factor > 1 and self.gap < _STAGE_GAP:
            self.factor = max(self.factor / _STAGE_RATIO, 1.0)
            self._measure_gap()
        return self.gap + math.log(self.factor)

    def _hold_back(self, factor: float) -> Array | float:
        """The part of v that the bounds resist, beside a penalty that is so many times as heavy."""
        if not len(self.risk.constraints):
            return 0.0
        w, l1 = self.w, factor * self.l1
        g = self.v - factor * self.ridge * w
        above = np.maximum(g - np.where(w >= 0, l1, -l1), 0.0) * (w == self.upper)
        below = np.minimum(g + np.where(w <= 0, l1, -l1), 0.0) * (w == self.lower)
        return np.asarray(above + below)

    def _measure_gap(self) -> None:
        """Of the problem whose penalty is `factor` times as heavy."""
        risk, rows = self.risk, self.rows
        self.objective = self.loss + self.factor * risk.penalty.value(self.w)
        resisted = self._hold_back(self.factor)
        self.unresisted, self.mu = self.v - resisted, np.empty(0)
        if isinstance(resisted, np.ndarray):
            self.mu = risk.constraints.charge_to_bounds(resisted)
        # The certificate cancels the gradient in b and unpenalised features, at about this price.
        free, held = self.unpenalised, self.unresisted / self.factor
        infeasibility = abs(self.beta.sum()) * risk.intercept
        infeasibility += np.abs(self.unresisted[free] / self.spread[free]).sum()
        held[free] = 0.0
        k, conjugate = risk.penalty.conjugate(held)
        bound = risk.dual_value(rows, k * self.a) - self.factor * conjugate
        bound -= k * risk.constraints.support(self.mu)
        gap = abs(self.objective - bound) / max(self.objective, TINY)
        self.gap = float(gap + infeasibility / max(self.a.sum(), TINY))

    def improve(self, target: float, deadline: Deadline) -> None:
        features, curvature = self._choose_features(), self._row_curvatures()
        curved = np.flatnonzero(curvature)
        root, total = np.sqrt(curvature[curved]), float(curvature.sum())
        columns = cut_columns(self.rows.X, self.X, curved, features, root)
        # For any step in w the best step in b is known, which amounts to centring the columns.
        has_intercept = self.risk.intercept and total > 0
        mean = columns @ root / total if has_intercept else np.zeros(len(features))
        imbalance = float(self.beta.sum()) * has_intercept
        model = FeatureModel(
            columns,
            gain=self.v[features] - mean * imbalance,
            projection=mean * math.sqrt(total),
            w=self.w[features],
            terms=FeatureTerms(self.factor * self.l1[features], self.factor * self.ridge),
            box=(self.lower[features], self.upper[features]),
            seed=self.seed,
        )
        self.work += self.pass_work + _ROUND_OVERHEAD
        self._minimise(model, deadline)
        step = model.target - self.w[features]
        self._search_line(features, model.target, imbalance / max(total, TINY) - float(mean @ step))

    def _minimise(self, model: FeatureModel, deadline: Deadline) -> None:
        """Sweeps, and where progress is slow, the Newton steps that they have cost as much as."""
        is_slow, self.last_gap = (
            self.gap > _SLOW_ROUND * self.last_gap and self.factor == 1,
            self.gap,
        )
        first, work = model.sweep(math.inf, 0)
        goal, budget = _MODEL_SHARE * first, _SWEEPS_PER_CALL * work
        for _ in range(_MOST_CALLS):
            violation, work = model.sweep(goal, budget)
            self.work += work
            is_solved, used = violation <= goal, model.list_free()
            work = newton_work(len(used), count_entries(model.columns))
            is_paid = work <= self.work - self.work_at_newton_step
            fits = 0 < len(used) <= most_variables(self.rows.X)
            if (is_slow or not is_solved) and is_paid and fits and not deadline.passed:
                model.move_together(used)
                self.work = self.work_at_newton_step = self.work + work
            if is_solved or deadline.passed:
                return

    def _choose_features(self) -> Array:
        is_used = self.w != 0
        excess = np.abs(self.v) - self.factor * self.l1
        has_room = np.where(self.v > 0, self.upper > 0, self.lower < 0)
        wanted = np.flatnonzero((excess > 0) & has_room & ~is_used)
        penalised = wanted[self.l1[wanted] > 0]
        count = max(_FEWEST_ENTERING, int(is_used.sum()))
        is_used[wanted[self.l1[wanted] == 0]] = True
        is_used[penalised[pick_smallest(-excess[penalised], count)]] = True
        return np.flatnonzero(is_used)

    def _row_curvatures(self) -> Array:
        """A row on a straight slope gets some too, or the model could fall for ever."""
        total = np.zeros(len(self.r))
        for ramp in self.risk.ramps:
            u = ramp.excess(self.r)
            curvature = ramp.curvature(u)
            if ramp.cap < np.inf:
                secant = ramp.slope(u) / np.maximum(np.abs(u), ramp.cap * ramp.softness)
                curvature = np.maximum(curvature, min(self.gap, 1.0) * secant)
            total += curvature
        return np.asarray(total * self.rows.weight)

    def _search_line(self, features: Array, target: Array, step_in_b: float) -> None:
        risk, rows, w = self.risk, self.rows, self.w[features]
        step, whole = target - w, np.zeros(len(self.w))
        whole[features] = step
        moves, l1 = rows.scores(whole), self.l1[features]

        def penalty_change(length: float) -> float:
            p = length * step
            change = l1 @ (np.abs(w + p) - np.abs(w)) + self.ridge * p @ (w + p / 2)
            return self.factor * float(change)

        promised = penalty_change(1.0) - self.beta @ (moves + step_in_b)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            scores, b = self.scores + length * moves, self.b + length * step_in_b
            loss = risk.cost(rows.residual_of(scores, b, risk.margin.base), rows.weight)[0]
            change = loss - self.loss + penalty_change(length)
            if change <= _SUFFICIENT * length * promised + _LOST_GAIN * self.objective:
                # Rounding must not leave a weight just off its bound.
                self.w[features] = target if length == 1 else w + length * step
                self.scores, self.b = scores, b
                return
