"""The one rule by which a model, or a score that stands for one, is accepted.

1. The objective is that of the function that is returned.
2. If w = 0 does as well, the model is exactly w = 0.
3. The gap is within `tol`, also without a constant term that swamps the objective.

`judge` applies the rule to one candidate, and reads the rows where it has to. A path that makes
thousands of fits may compute their `Figures` in its own way, and ask `is_plainly_optimal`. Whatever
that does not pass must be fitted alone, and so comes before `judge`.

A program is known only by its matrices, so `solvers/adjusting/program.py` applies it to those.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.data.chunks import Chunk
from svmkit.data.rows import Rows
from svmkit.risk.certificate.certificate import is_negligible, measure_distance
from svmkit.risk.certificate.conflicts import Conflicts, find_swamping_conflicts, mark_conflicts
from svmkit.risk.certificate.far_targets import FarTargets, find_unreached_targets, mark_far_targets
from svmkit.risk.certificate.gap import RiskCandidate
from svmkit.risk.certificate.primal import (
    SAME_OBJECTIVE,
    find_primal_at_zero,
    plainly_beats_zero,
    prefer_zero,
)
from svmkit.risk.certificate.returned_function import evaluate_as_returned
from svmkit.risk.iterate import RiskIterate, Stored
from svmkit.risk.problem import RiskProblem


class Figures(NamedTuple):
    """What a fast path knows of one fit, or in arrays of many. Values are in "min" form."""

    objective: Array | float
    bound: Array | float
    rounding: Array | float
    """How far the objective of the returned function may lie above `objective`."""
    penalty: Array | float
    """The penalty's part of the objective, in which no constant can hide."""
    at_zero: Array | float
    """The least objective of any model with w = 0."""
    constant: Array | float = math.inf
    """At least as much as the part of the loss that no model can change."""


def is_plainly_optimal(figures: Figures, tol: float) -> Array:
    """Whether the figures alone show that the rule is met, by a w that stands well clear of 0."""
    objective, bound, rounding, penalty, at_zero, constant = figures
    size, gain = np.abs(objective), at_zero - objective
    net_size = np.minimum(np.maximum(penalty, size - constant), size)
    is_close = measure_distance(objective, bound) <= tol * np.minimum(net_size, gain)
    return np.asarray(
        is_close & (gain > SAME_OBJECTIVE * size) & is_negligible(rounding, objective, tol)
    )


def mark_suspects(problem: RiskProblem) -> Array:
    """The problem's `rows` whose loss may hold a constant. Their loss is a `Figures.constant`."""
    return np.asarray(mark_conflicts(problem) | mark_far_targets(problem))


@dataclass(frozen=True)
class Verdict:
    """A candidate as the rule finds it. A model is assembled from nothing else."""

    candidate: RiskCandidate
    solved: RiskCandidate
    """As the solver left it, with a bound that allows for no rounding in the function."""
    constant_term: Conflicts | FarTargets | None = None
    """What swamps the objective, if the gap had to be taken without it."""

    @property
    def error(self) -> float:
        return self.candidate.error


def judge(problem: RiskProblem, found: RiskCandidate, tol: float) -> Verdict:
    """The candidate is accepted if the verdict's error is at most `tol`."""
    with np.errstate(all="ignore"):
        solved, found = found, evaluate_as_returned(problem, found, tol)
        found = _prefer_zero(problem, found, tol)
        term, net_gap = _find_constant_term(problem, found, tol)
    evidence = replace(found.evidence, net_gap=net_gap)
    return Verdict(replace(found, evidence=evidence), solved, term)


def _prefer_zero(problem: RiskProblem, found: RiskCandidate, tol: float) -> RiskCandidate:
    risk, primal, iterate = problem.risk, found.evidence.primal, found.iterate
    if not primal.point.w.any() or (rows := _list_rows_at_zero(problem, found, tol)) is None:
        return found
    if plainly_beats_zero(risk, rows, primal):
        return found
    spread = np.ones(risk.n_features)
    if (best := prefer_zero(primal, find_primal_at_zero(risk, rows, spread))) is primal:
        return found
    if (expansion := iterate.expansion) is not None:
        expansion = replace(
            expansion,
            landmarks=expansion.landmarks[:0],
            coefficients=np.empty(0),
            scores=Stored(np.zeros(problem.data.n)),
        )
    iterate = replace(iterate, point=best.point, expansion=expansion)
    return replace(found, iterate=iterate, evidence=replace(found.evidence, primal=best))


def _list_rows_at_zero(problem: RiskProblem, found: RiskCandidate, tol: float) -> Rows | None:
    """The rows as a model with w = 0 sees them, or None if such a model cannot be a rival."""
    data, totals = problem.data, problem.totals
    if data.signed:
        return Rows(np.empty((len(totals), 0)), np.array([-1.0, 1.0])[-len(totals) :], totals)
    # Real targets have to be gathered, so that waits until f is flat to the accuracy of a point.
    flat = math.sqrt(tol) * problem.statistics.y_spread
    if problem.risk.margin.encloses or _measure_scores(problem, found.iterate) > flat:
        return None
    y, weight = map(np.concatenate, zip(*data.map(_take_targets), strict=True))
    return Rows(np.empty((len(y), 0)), y, weight, signed=False)


def _measure_scores(problem: RiskProblem, iterate: RiskIterate) -> float:
    if iterate.expansion is None:
        return float(np.abs(iterate.point.w) @ problem.statistics.spread)
    return max_abs(np.concatenate(problem.data.map(_score_present_rows, iterate)))


def _score_present_rows(chunk: Chunk, iterate: RiskIterate) -> Array:
    return np.asarray(iterate.scores(chunk)[chunk.weight > 0])


def _take_targets(chunk: Chunk) -> tuple[Array, Array]:
    is_present = chunk.weight > 0
    return chunk.y[is_present], chunk.weight[is_present]


def _find_constant_term(
    problem: RiskProblem, found: RiskCandidate, tol: float
) -> tuple[Conflicts | FarTargets | None, float]:
    """A term that swamps the objective and that no model can change, and the gap without it."""
    gap, iterate = found.evidence, found.iterate
    # No constant hides in the penalty, so a gap that is small beside it needs no search.
    if gap.distance <= tol * problem.risk.penalty.value(iterate.point.w):
        return None, 0.0
    if unreached := find_unreached_targets(problem, iterate):
        targets, constant = unreached
        return targets, gap.distance / gap.net_objective(constant)
    if conflicts := find_swamping_conflicts(problem, iterate, gap.primal.objective):
        return conflicts, conflicts.measure_net_gap(gap, conflicts.measure(problem.data, iterate))
    return None, 0.0
