"""The objective of the function that is returned, which is not quite the one that a method saw.

A method's scores have a rounding of their own, and the model's predictions have another. The slope
of the loss multiplies the difference: at C = 1e10, a row that is 1e-13 short of the margin costs
1e-3.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.data.chunks import Chunk, LocalData
from svmkit.data.rows import Point, row_residuals
from svmkit.kernels.matrix.gram import measure_score_error
from svmkit.risk.certificate.certificate import FEASIBILITY, LIKELY_ROUNDING, is_negligible
from svmkit.risk.certificate.gap import RiskCandidate
from svmkit.risk.certificate.primal import recover_primal, with_best_intercept
from svmkit.risk.iterate import Expansion, PerRow, RiskIterate, Stored
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem


class _Loss(NamedTuple):
    """The loss of some rows, and the worst violation of a hard ramp.

    `rise` and `fall` are how far the loss moves if rounding goes against, or with, every row.
    """

    value: float
    violation: float
    rise: float
    fall: float


def evaluate_as_returned(problem: RiskProblem, found: RiskCandidate, tol: float) -> RiskCandidate:
    """The candidate with the objective of its function, as `decision_function` computes that.

    Another order of summing would give rows on a kink another loss. The bound allows for that.
    """
    risk, claimed = problem.risk, found.evidence.primal.objective
    error = _estimate_score_error(problem, found.iterate)
    # An objective of 0 has no relative error, and `recover_primal` has left room for rounding.
    if not claimed or is_negligible(error * _bound_slope(problem, found), claimed, tol):
        return found
    loss = _measure_loss(problem, found.iterate, error)
    may_differ = risk.has_hard_ramp or not is_negligible(loss.rise, claimed, tol)
    if found.iterate.expansion is not None and may_differ:
        found = _score_afresh(problem, found, found.iterate.expansion)
        loss = _measure_loss(problem, found.iterate, _estimate_score_error(problem, found.iterate))
    found = _with_loss(problem, found, loss)
    # Away from a kink, the roundings of many rows cancel.
    gap, allowance = found.evidence, LIKELY_ROUNDING * max(loss.rise - loss.fall, 0.0)
    rounding_error = max(gap.bound.rounding_error, abs(gap.primal.objective - claimed), allowance)
    bound = replace(gap.bound, value=gap.bound.value - allowance, rounding_error=rounding_error)
    return replace(found, evidence=replace(gap, bound=bound))


def recompute_objective(problem: RiskProblem, found: RiskCandidate) -> RiskCandidate:
    """A candidate of a problem with another loss or other weights, as one of `problem`."""
    return _with_loss(problem, found, _measure_loss(problem, found.iterate, 0.0))


def shift_loss(risk: Risk, r: Array, weight: Array, error: float) -> float:
    """The loss of rows with residuals r, if each is `error` further up its ramps."""
    return sum(ramp.lifted(error).total(r, weight) for ramp in risk.ramps)


def estimate_offset_error(problem: RiskProblem, b: float, level: float) -> float:
    """The rounding that adding the intercept leaves in a row's residual."""
    return EPS * (abs(b) + abs(level) + abs(problem.statistics.y_centre))


def _estimate_score_error(problem: RiskProblem, iterate: RiskIterate) -> float:
    """How far a row's residual may be from the one that the model gives it."""
    w, b, level = iterate.point
    if iterate.expansion is None:
        in_sum = EPS * float(np.abs(w) @ problem.statistics.spread)
        in_sum += problem.embedded.kernel.estimate_score_error(w) if problem.embedded else 0.0
    else:
        in_sum = iterate.expansion.score_error
    return in_sum + estimate_offset_error(problem, b, level)


def _bound_slope(problem: RiskProblem, found: RiskCandidate) -> float:
    """The most that the objective can rise for a unit of error in every score, without a pass."""
    risk, gap = problem.risk, found.evidence
    hard = FEASIBILITY * abs(gap.primal.objective) / (abs(gap.primal.point.level) or 1.0)
    # A loss with no cap is a parabola, whose slopes are the multipliers.
    weight = float(problem.totals.sum())
    return sum(
        hard if ramp.is_hard else ramp.cap * weight if ramp.cap < np.inf else gap.bound.mass
        for ramp in risk.ramps
    )


def _measure_loss(problem: RiskProblem, iterate: RiskIterate, error: float) -> _Loss:
    risk, y_centre = problem.risk.at(iterate.point.level), problem.statistics.y_centre
    scores = _score_as_returned(problem, iterate)
    parts = np.array(problem.data.map(_measure_chunk, risk, scores, iterate.point, y_centre, error))
    value, _, rise, fall = parts.sum(axis=0).tolist()
    return _Loss(value, float(parts[:, 1].max()), rise, fall)


def _score_as_returned(problem: RiskProblem, iterate: RiskIterate) -> PerRow:
    """A model sums kernel values, where features that are held in memory give other roundings."""
    if problem.embedded is None or not problem.data.is_local:
        return iterate.scores
    w, centre = iterate.point.w, problem.statistics.centre
    return Stored(problem.embedded.score(w) - (0.0 if centre is None else centre @ w))


def _measure_chunk(
    chunk: Chunk, risk: Risk, scores: PerRow, point: Point, y_centre: float, error: float
) -> _Loss:
    # The model adds the targets' centre to its intercept, which costs both of them digits.
    f = scores(chunk) + (point.b + y_centre) - y_centre
    r = row_residuals(chunk.y, f, point.level, chunk.signed)
    value, violation = risk.cost(r, chunk.weight)
    above, below = (shift_loss(risk, r, chunk.weight, shift) for shift in (error, -error))
    return _Loss(value, violation, above - value, value - below)


def _with_loss(problem: RiskProblem, found: RiskCandidate, loss: _Loss) -> RiskCandidate:
    primal = found.evidence.primal.with_loss(problem.risk, loss.value, loss.violation)
    return replace(found, evidence=replace(found.evidence, risk=problem.risk, primal=primal))


def _score_afresh(problem: RiskProblem, found: RiskCandidate, given: Expansion) -> RiskCandidate:
    """The candidate on scores from its own coefficients, with the intercept that suits those.

    If the function separates the rows, it is stretched to clear the margin by more than rounding.
    """
    risk, data, (length,) = problem.risk, problem.data, found.iterate.point.w
    assert isinstance(data, LocalData)
    if not length:
        return found
    kernel, (rows, present) = problem.kernel_of(given), data.weighted_rows()
    assert kernel is not None
    term_size = np.array([given.score_error / EPS / abs(length)])

    def score(coefficients: Array) -> Array:
        return data.column(lambda chunk: kernel.apply(chunk.X, given.landmarks, coefficients))

    scores = score(given.coefficients)
    line = replace(rows, X=scores[present, None] / length)
    primal = recover_primal(risk, line, np.array([length]), term_size, None)
    factor = float(primal.point.w[0] / length)
    if factor != 1:
        # Scaling the coefficients rounds them, and changes the scores as much as summing does.
        scores = score(factor * given.coefficients)
        line = replace(rows, X=scores[present, None] / primal.point.w)
        primal = with_best_intercept(risk, line, primal.point.w, term_size)
    coefficients = factor * given.coefficients
    error = measure_score_error(kernel, rows.X, given.landmarks, coefficients, scores[present])
    expansion = replace(given, coefficients=coefficients, scores=Stored(scores), score_error=error)
    iterate = replace(found.iterate, point=primal.point, expansion=expansion)
    return replace(found, iterate=iterate, evidence=replace(found.evidence, primal=primal))
