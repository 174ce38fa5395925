"""Equal rows whose labels conflict. They get one score, so their joint loss has a floor."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmkit.base.linalg.matrices import distinct_rows, group_max, max_abs, pick_smallest, row_keys
from svmkit.base.linalg.row_set import RowSet
from svmkit.base.types import EPS, Array
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.data.rows import Rows, join_rows
from svmkit.risk.certificate.gap import DualityGap
from svmkit.risk.intercept import find_best_interval
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem

# The objective is swamped if this share of it is the floor under at most so many rows. A loss that
# is spread over more of them is the fit's ordinary work, and gathering them would be costly.
_SWAMPED_SHARE, MOST_CONFLICTING_ROWS = 0.99, 10_000
# A score this close to a kink, relative to the level or the targets, is on it. A huge weight would
# magnify its rounding into a loss.
ON_KINK = 1e-10
# A row this much lighter than one that it equals stays an ordinary row. As part of the floor, it
# would ask for a score that it is too light to hold.
_LIGHT = 1e-3
# A message names only the rows with the highest floors.
_MOST_NAMED_ROWS = 8


class SetScores(NamedTuple):
    """A model's score for each set of equal rows, and whether any other row has a loss."""

    scores: Array
    has_other_loss: bool
    clearance: float = 0.0
    """How far the kinks were moved for the fit, which may take a set as far off its floor."""


@dataclass(frozen=True)
class Places:
    """Place k has the rows that equal `features` k and weigh at least `least_weight[k]`."""

    features: RowSet
    least_weight: Array

    def find(self, chunk: Chunk) -> tuple[Array, Array]:
        """The positions of the chunk's rows that have a place, and that place for each."""
        index, place = self.features.find(chunk.as_given.X)
        is_heavy = chunk.weight[index] >= self.least_weight[place]
        return index[is_heavy], place[is_heavy]


@dataclass(frozen=True)
class Conflicts:
    """Sets of equal rows. Set k lies at place k, and row `first[k]` is one of them.

    `rows` holds each set's labels with their summed weights, and `owner` says which set each of
    these belongs to. Set k is at its `floor[k]` for scores from `low[k]` to `high[k]`.
    """

    risk: Risk
    places: Places
    first: Array
    rows: Rows
    owner: Array
    low: Array
    high: Array

    @cached_property
    def floor(self) -> Array:
        return self._sum_losses(self.low)

    def measure(self, data: ChunkedData, iterate: RiskIterate) -> SetScores:
        scores, has_other_loss = np.zeros(len(self.first)), False
        for sets, own_scores, falls_short in data.map(self._measure, iterate):
            scores[sets] = own_scores
            has_other_loss |= falls_short
        return SetScores(scores, has_other_loss)

    def measure_net_gap(
        self, gap: DualityGap, measured: SetScores, share: Array | float = 1.0
    ) -> float:
        """The gap above the floor. `gap` may count each set at only a `share` of its weight."""
        excess = self.excess(measured, forgive_rounding=True)
        if not (measured.has_other_loss or excess.any() or self.risk.regulariser(gap.primal.point)):
            # The objective is the floor itself, so nothing is hidden beneath it.
            return 0.0
        uncounted = float(np.sum((1 - share) * excess))
        net_objective = gap.net_objective(float(np.sum(share * self.floor)))
        return (gap.distance + uncounted) / (net_objective + uncounted)

    def describe(self, problem: RiskProblem) -> str:
        rows = self.first[np.argsort(-self.floor)[:_MOST_NAMED_ROWS]]
        rows = rows if problem.numbers is None else problem.numbers[rows]
        return (
            f"The rows {sorted(rows.tolist())} and those equal to them have a loss of "
            f"{self.floor.sum():.3g} that no model can lower, and the gap is taken on the little "
            "that is left. Drop them, or lower their weights."
        )

    def excess(self, measured: SetScores, *, forgive_rounding: bool) -> Array:
        """Each set's loss above its floor."""
        scores, nearest = measured.scores, np.clip(measured.scores, self.low, self.high)
        if forgive_rounding:
            forgiven = ON_KINK * max_abs(self.rows.y) + 2 * measured.clearance
            scores = np.where(np.abs(scores - nearest) <= forgiven, nearest, scores)
        return np.asarray(np.maximum(self._sum_losses(scores) - self._sum_losses(nearest), 0.0))

    def multipliers(self, rows: Rows, owner: Array) -> Array:
        """The multipliers of these rows when each set is at its floor.

        The loss's slope fixes those off a kink, and the rows on one share what balances their set.
        """
        slope, is_on_kink = self._find_slopes(self.rows, self.owner)
        imbalance = np.bincount(self.owner, self.rows.weight * slope * self.rows.sign)
        on_kink = np.bincount(self.owner, self.rows.weight * is_on_kink)
        balance = imbalance / np.where(on_kink > 0, on_kink, np.inf)
        slope, is_on_kink = self._find_slopes(rows, owner)
        return np.asarray(rows.weight * (slope - is_on_kink * rows.sign * balance[owner]))

    def _measure(self, chunk: Chunk, iterate: RiskIterate) -> tuple[Array, Array, bool]:
        r, (index, owner) = iterate.residuals(chunk), self.places.find(chunk)
        rows = chunk.take(index)
        scores = (rows.residual_of(0.0, 0.0, 1.0) - r[index]) * rows.sign
        falls_short = self.risk.slack(r, chunk.signed) > ON_KINK * max_abs(self.rows.y)
        # A curve is nowhere flat, so under it every row has a loss.
        falls_short |= not self.risk.is_quadratic
        falls_short[index] = False
        sets, first = np.unique(owner, return_index=True)
        return sets, scores[first], bool((falls_short & (chunk.weight > 0)).any())

    def _sum_losses(self, scores: Array) -> Array:
        r = self.rows.residual_of(scores[self.owner], 0.0, 1.0)
        return np.bincount(self.owner, self.rows.weight * self.risk.row_losses(r))

    def _find_slopes(self, rows: Rows, owner: Array) -> tuple[Array, Array]:
        """The loss's slope for each row at the floor, and whether the row is on a kink."""
        r = rows.residual_of((self.low + self.high)[owner] / 2, 0.0, 1.0)
        slope, is_on_kink = np.zeros(len(r)), np.zeros(len(r), bool)
        for ramp in self.risk.ramps:
            u = ramp.excess(r)
            slope += ramp.sign * (ramp.slope(u) if ramp.softness else ramp.cap * (u > 0))
            is_on_kink |= (np.abs(u) <= 8 * EPS * max_abs(self.rows.y)) & (not ramp.softness)
        return slope, is_on_kink


def find_swamping_conflicts(
    problem: RiskProblem, iterate: RiskIterate, objective: float
) -> Conflicts | None:
    """The conflicts, if their floor is nearly all of the `objective` that `iterate` reaches."""
    risk, data, swamping = problem.risk, problem.data, _SWAMPED_SHARE * objective
    if risk.has_hard_ramp or risk.margin.variable:
        # The loss of equal rows then has no fixed floor.
        return None
    # A floor is at most the loss at f = 0, and that spares fits on many rows a pass.
    weight, target = data.largest_values()
    largest_floor = weight * risk.row_losses(np.array([-target, target])).max()
    if not 0 < swamping <= MOST_CONFLICTING_ROWS * largest_floor:
        return None
    if data.n <= MOST_CONFLICTING_ROWS and _has_no_floor(problem):
        return None
    losses = np.sort(np.concatenate([[0.0], *data.map(_pick_largest_losses, risk, iterate)]))
    cutoff = losses[-MOST_CONFLICTING_ROWS - 1 :][0]
    if losses[losses > cutoff].sum() < swamping:
        return None
    suspects = join_rows(data.map(_take_rows_above, risk, iterate, cutoff))
    first, place = distinct_rows(suspects.X)
    least_weight = _LIGHT * group_max(place, suspects.weight, len(first))
    conflicts = _find_conflicts_at(problem, Places(RowSet(suspects.X[first]), least_weight))
    return conflicts if conflicts and conflicts.floor.sum() >= swamping else None


def mark_conflicts(problem: RiskProblem) -> Array:
    """Whether each of the problem's `rows` may have a floor under its loss."""
    rows = problem.rows
    keys, first, place = np.unique(row_keys(rows.X), return_index=True, return_inverse=True)
    has_conflict = np.bincount(place, rows.y != rows.y[first][place]) > 0
    # Through the origin, a row of zeros scores 0 under every model.
    return np.asarray((has_conflict | (keys == 0))[place])


def _has_no_floor(problem: RiskProblem) -> bool:
    """A quick test for few rows: none equals another, and none is 0 without an intercept."""
    keys = problem.data.column(_compute_keys)
    return len(np.unique(keys)) == len(keys) and bool(problem.risk.intercept or keys.all())


def _compute_keys(chunk: Chunk) -> Array:
    return row_keys(chunk.as_given.X)


def _weigh_losses(chunk: Chunk, risk: Risk, iterate: RiskIterate) -> Array:
    return np.asarray(chunk.weight * risk.row_losses(iterate.residuals(chunk)))


def _pick_largest_losses(chunk: Chunk, risk: Risk, iterate: RiskIterate) -> Array:
    losses = _weigh_losses(chunk, risk, iterate)
    losses = losses[losses > 0]
    return np.asarray(losses[pick_smallest(-losses, MOST_CONFLICTING_ROWS + 1)])


def _take_rows_above(chunk: Chunk, risk: Risk, iterate: RiskIterate, cutoff: float) -> Rows:
    return chunk.as_given.take(np.flatnonzero(_weigh_losses(chunk, risk, iterate) > cutoff))


def _find_conflicts_at(problem: RiskProblem, suspects: Places) -> Conflicts | None:
    """The conflicts among the rows that equal one of the `suspects`."""
    risk = problem.risk
    parts, numbers = zip(*problem.data.map(_merge_matches, suspects), strict=True)
    rows, kept, _ = join_rows(list(parts)).merge_equal()
    first, owner = distinct_rows(rows.X)
    # Through the origin, a row of zeros scores 0 under every model.
    is_pinned = np.zeros(len(first), bool)
    if not (risk.intercept or problem.kernel or problem.embedded):
        is_pinned = np.ravel(abs(rows.X[first]).sum(axis=1)) == 0
    has_floor = is_pinned | (np.bincount(owner) > 1)
    if not has_floor.any():
        return None

    first, is_pinned, is_member = first[has_floor], is_pinned[has_floor], has_floor[owner]
    X, first_rows = rows.X[first], np.concatenate(numbers)[kept][first]
    places = Places(RowSet(X), suspects.least_weight[suspects.features.find(X)[1]])
    rows, owner = rows[is_member], (np.cumsum(has_floor) - 1)[owner[is_member]]
    at_zero, sign = rows.residual_of(0.0, 0.0, 1.0), np.broadcast_to(rows.sign, len(rows))
    members = np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner))[:-1])
    intervals = [
        (0.0, 0.0)
        if pinned
        else find_best_interval(risk.ramps, at_zero[i], sign[i], rows.weight[i])
        for i, pinned in zip(members, is_pinned, strict=True)
    ]
    return Conflicts(risk, places, first_rows, rows, owner, *np.transpose(intervals))


def _merge_matches(chunk: Chunk, suspects: Places) -> tuple[Rows, Array]:
    """The rows that equal a suspect, merged so that few are sent, and their numbers."""
    index = suspects.find(chunk)[0]
    rows, kept, _ = chunk.as_given.take(index).merge_equal()
    return rows, chunk.start + index[kept]
