"""From the verdict on a candidate of the structured problem to a `Model`."""

import numpy as np

from svmkit.base.types import TINY, Array
from svmkit.data.chunks import Chunk
from svmkit.data.dataset import TrainingSet
from svmkit.data.rows import Point
from svmkit.fitting.advice.zero_weights import zero_advice
from svmkit.model.functions import Function, KernelFunction, LinearFunction, expand_weights
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import SUPPORT_TOLERANCE, Model, RowValues
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.acceptance import Verdict
from svmkit.risk.formulation import Composed, Tradeoff
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.objective import Parts, Risk
from svmkit.risk.problem import RiskProblem
from svmkit.rules import Ball
from svmkit.solvers.interface import Context


def assemble(
    formulation: Composed,
    training_set: TrainingSet,
    problem: RiskProblem,
    verdict: Verdict,
    context: Context,
) -> Model:
    """The model's decision value is factor · f + shift, as the margin asks."""
    found = verdict.candidate
    risk, iterate, gap = problem.risk, found.iterate, found.evidence
    point, margin = iterate.point, risk.margin
    factor, shift = margin.decision(point)
    function = _function(problem, iterate, factor, factor * point.b + shift)
    rule = None
    if margin.encloses:
        function, rule = _as_ball(function, point.w, margin.width(point))
    if (embedded := problem.embedded) is not None:
        assert isinstance(function, LinearFunction)
        function = expand_weights(
            embedded.kernel, function.w, function.b, embedded.centre, is_ball=margin.encloses
        )
    ends = [
        function.b
        + factor * (b - point.b)
        + margin.decision(point._replace(level=level))[1]
        - shift
        for b, level in gap.primal.ends
    ]
    unit = abs(point.level) if problem.data.signed else problem.statistics.y_spread
    alpha, slack, is_support = problem.data.columns(
        _row_values, risk.at(point.level), iterate, unit, gap.bound.largest_rate
    )
    return Model(
        formulation=formulation,
        schema=Schema(training_set.data.d, training_set.columns),
        classes=training_set.classes,
        function=function,
        certificate=gap.certificate(context.tol),
        margin=margin.width(point),
        b_interval=(min(ends), max(ends)),
        backend=found.backend,
        route=found.route,
        rows=RowValues(alpha, slack, is_support, training_set.numbers, training_set.n),
        multipliers=risk.constraints.split(risk.scale * factor * iterate.mu),
        tradeoff=_tradeoff(found, float(problem.totals.sum())),
        attempts=tuple(context.attempts),
        measured_solver_gap=found.solver_gap,
        advice="" if point.w.any() or rule else zero_advice(formulation, gap),
        rule=rule,
        named_values={name: np.asarray(value) for name, value in margin.name_values(point).items()},
    )


def _function(
    problem: RiskProblem, iterate: RiskIterate, factor: float, offset: float
) -> LinearFunction | KernelFunction:
    centre, offset = problem.statistics.centre, offset + problem.statistics.y_centre
    if (expansion := iterate.expansion) is None or (kernel := problem.kernel_of(expansion)) is None:
        # Adding 0 turns -0 into 0.
        return LinearFunction(factor * iterate.point.w + 0.0, offset, centre)
    coefficients = factor * expansion.coefficients
    return KernelFunction(kernel, expansion.landmarks, coefficients, offset, centre)


def _as_ball(function: Function, w: Array, radius: float) -> tuple[Function, Ball]:
    """From f(x) = w·φ(x) on centred rows. Without a kernel the ball moves back to the caller's."""
    if isinstance(function, LinearFunction):
        w = w if function.centre is None else w + function.centre
        function = LinearFunction(w, 0.0)
    return function, Ball(w, np.asarray(radius))


def _row_values(
    chunk: Chunk, risk: Risk, iterate: RiskIterate, unit: float, largest_rate: float
) -> tuple[Array, Array, Array]:
    """α, slack and membership of the support, on the model's scale."""
    assert iterate.alpha is not None
    r, alpha = iterate.residuals(chunk), iterate.alpha(chunk)
    is_support = chunk.weight > 0
    # A curve is nowhere flat, so under it every row is in the support.
    if risk.is_quadratic:
        # An answer that is not exact leaves rows of the margin just outside it. Their multipliers
        # tell them from the others, being larger than their distances when both are relative.
        share = np.abs(alpha) / np.maximum(largest_rate * chunk.weight, TINY)
        is_support &= risk.largest_excess(r) >= -unit * np.maximum(share, SUPPORT_TOLERANCE)
    slack = risk.slack(r, chunk.signed)
    if risk.scale != 1:
        slack *= risk.scale
    if chunk.signed:
        # A row of a class that this fit leaves out has y = 0.
        slack *= chunk.y != 0
    if (factor := risk.margin.decision(iterate.point)[0]) != 1:
        alpha, slack = factor * alpha, factor * slack
    return alpha, slack, is_support


def is_c_svm(parts: Parts) -> bool:
    """Whether, under a penalty that rises with ‖w‖₂, its optimum is that of a C-SVM for some C."""
    (ramp, *others), margin = parts.ramps, parts.margin
    is_hinge = not (others or ramp.softness or ramp.offset) and ramp.sign > 0
    has_plain_margin = not (margin.depends_on_w or margin.moves_kinks)
    shift = margin.decision(Point(np.empty(0), 0.0, 1.0))[1]
    is_classifier = parts.loss.task == "classification" and not shift
    return is_hinge and is_classifier and has_plain_margin and parts.penalty.radius == np.inf


def _tradeoff(found: RiskCandidate, total_weight: float) -> Tradeoff | None:
    """Where the model lies among the C-SVMs, if it is one of them."""
    risk, bound, point = found.evidence.risk, found.evidence.bound, found.iterate.point
    length = float(np.linalg.norm(point.w))
    ridge = risk.penalty.ridge(length)
    ramp = risk.ramps[0]
    # A hard margin is the C-SVM for every C that its multipliers do not reach.
    cap = bound.largest_rate if ramp.is_hard else ramp.cap
    if not (is_c_svm(risk) and ridge and length and cap and point.level > 0):
        return None
    nu = bound.mass / (cap * total_weight)
    return Tradeoff(cap / (ridge * point.level), length / point.level, nu)
