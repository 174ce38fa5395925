"""A fit's model if it is certified, and otherwise the error that says what was found."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.errors import Mention, Message, NotCertifiedError, Remedy
from svmkit.base.solver_work import join_work
from svmkit.conic.solution import Attempt, Status
from svmkit.fitting.options import Options
from svmkit.model import FittedModel, Model
from svmkit.risk.certificate.acceptance import Verdict
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context

# A solver loses a few digits more than the objective does, so rounding is a cause from this share
# of the tolerance.
_ROUNDING_MATTERS = 1e-3
_QUOTED_ATTEMPTS = 12


def note_causes(problem: RiskProblem, verdict: Verdict, context: Context) -> None:
    """After a miss, add what the rule measured. Rounding counts only if nothing else was found."""
    gap = verdict.candidate.evidence
    if verdict.error <= context.tol:
        return
    if verdict.constant_term is not None and gap.net_gap > context.tol:
        context.causes.append(verdict.constant_term.describe(problem))
    if not context.causes and (share := gap.rounding_share) > _ROUNDING_MATTERS * context.tol:
        context.causes.append(
            f"At this answer float64's rounding alone is about {share:.0e} of the objective. "
            "Standardise the features, or choose a more moderate parameter."
        )


def raise_unless_certified(model: Model | None, options: Options, context: Context) -> Model:
    if model is not None and model.certificate.passed:
        return model
    parts: list[str | Remedy | Mention] = []
    for sentence in _explain(model, options, context):
        parts += [" ", sentence]
    if model is not None:
        parts.append(Mention(" The best model so far is this error's .model."))
    shortfall = _describe_shortfall(model, options.backend, context.tol)
    work = model.solver_work if model else join_work(attempt.work for attempt in context.attempts)
    raise NotCertifiedError(Message(f"Not certified: {shortfall}.", *parts), model, work)


def _explain(model: Model | None, options: Options, context: Context) -> list[str | Remedy]:
    """What was found to stand in the way, and what to try."""
    causes = dict.fromkeys(context.causes)
    if context.deadline.passed:
        return [_describe_time(context.deadline), *causes]
    found = [*_quote_solver(context.attempts, options.backend), *causes]
    if model and not options.refine and (model.solver_gap or np.inf) <= context.tol:
        found.append(_explain_strictness(model))
    if options.raw:
        return [*found]
    if not options.refine:
        advice = "svmkit may finish its point."
        return [*found, Remedy(f"With refine=True, {advice}", f"Without --no-refine, {advice}")]
    if options.backend.name != "auto" and not (model and model.certificate.basis):
        return [
            *found,
            "Another solver may do better:",
            Remedy('try backend="auto".', "try -b auto."),
        ]
    if causes:
        return [*found]
    return [*found, "No cause was found."]


def _explain_strictness(model: Model) -> str:
    if model.objective:
        why = "holds each constraint and multiplier to its own size"
    else:
        why = "is relative to the objective, which is 0"
    return f"By the measure that solvers stop by, the point is within tol. svmkit's check {why}."


def _describe_shortfall(model: Model | None, backend: Backend, tol: float) -> str:
    if model is None:
        return f"{backend.name} gave no usable point"
    best, certificate = f"the best model from {backend.name}", model.certificate
    if certificate.rests_on == "stationarity":
        return f"{best} was not shown to be stationary"
    if certificate.gap > tol:
        return f"{best} has a gap of {certificate.gap:.1e}, above tol = {tol:g}"
    return f"{best} violates a constraint by {certificate.primal_residual:.1e}"


def _quote_solver(attempts: list[Attempt], backend: Backend) -> list[str]:
    if not attempts:
        return []
    verdicts = dict.fromkeys(attempt.native.rstrip(".") for attempt in attempts[-_QUOTED_ATTEMPTS:])
    report = [f"The solver said: {'; '.join(verdicts)}."]
    if backend.settings:
        report.append(
            f"The explicit settings {backend.settings} were kept fixed; try without them."
        )
    elif all(attempt.status == Status.LIMIT for attempt in attempts):
        report.append("It reached its iteration limit each time.")
    return report


@contextmanager
def stopping_at(deadline: Deadline, stage: str, model: FittedModel | None = None) -> Iterator[None]:
    """Enforce the deadline. If it comes first, the error names the stage and holds the model."""
    try:
        with deadline.enforced():
            yield
    except OutOfTime:
        if deadline.time_limit is None:
            # The caller has stopped waiting.
            raise
        raise NotCertifiedError(Message(_describe_time(deadline, stage)), model) from None


def _describe_time(deadline: Deadline, stage: str = "") -> Remedy:
    ran_out = f"of {deadline.time_limit:g} s ran out{stage and f' while {stage}'}; raise it."
    if deadline.skipped_compiling:
        ran_out += (
            " svmkit's own solver, which is quicker, is not compiled yet. Run the same fit once"
            " with no limit, which compiles it for good."
        )
    return Remedy(f"The time_limit {ran_out}", f"The --time-limit {ran_out}")
