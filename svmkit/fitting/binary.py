"""The fit of one problem: state the problem, plan, solve, and assemble the model."""

from contextlib import suppress
from dataclasses import replace

from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import NotSeparableError, TooLargeError, UnsupportedProblemError
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.solver_work import join_work, mark_rescue
from svmkit.fitting.advice.refusal import note_causes, raise_unless_certified
from svmkit.fitting.assembly import assemble
from svmkit.fitting.options import Options
from svmkit.fitting.planner import choose_solver
from svmkit.fitting.planner.low_rank import streams_features
from svmkit.fitting.planner.plan import Part, describe_start, raise_if_refused
from svmkit.fitting.programs.fit import fit_program, plan_program
from svmkit.fitting.programs.recognition import Recognition, recognise
from svmkit.fitting.starts import Unusable, translate_start
from svmkit.fitting.workspace import Workspace
from svmkit.model.single import Model
from svmkit.risk.formulation import Composed, Formulation, has_parts
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.program import NotRecognised
from svmkit.solvers.adjusting import AdjustedRisk, solve_until_accepted
from svmkit.solvers.interface import Context, RiskSolver


def fit_binary(
    formulation: Formulation,
    workspace: Workspace,
    options: Options,
    start: Model | Unusable | None = None,
    n_fits: int = 1,
) -> Model:
    """`n_fits` counts the fits like this one that make up a multiclass model."""
    context, model = options.new_context(), None
    try:
        with single_blas_thread(), suppress(OutOfTime):
            if context.deadline.passed:
                raise OutOfTime
            if has_parts(formulation):
                model = _fit_parts(formulation, workspace, options, context, start, n_fits)
            else:
                model = _fit_stated(formulation, workspace, options, context, start, n_fits)
    except NotSeparableError as error:
        # The proof rests on the last call, which solved the slack LP.
        work = join_work(attempt.work for attempt in context.attempts)
        error.work = replace(work, gap=context.attempts[-1].error if context.attempts else None)
        raise
    model = raise_unless_certified(model, options, context)
    return replace(model, route=mark_rescue(model.route, model.solver_gap))


def plan_binary(
    formulation: Formulation,
    workspace: Workspace,
    options: Options,
    start: Model | Unusable | None,
    n_fits: int = 1,
) -> Part:
    data = workspace.training_set.data
    found = "" if has_parts(formulation) else _recognise(formulation, workspace, options)
    if isinstance(found, Recognition):
        formulation, workspace = found.formulation, found.reweigh(workspace)
    if has_parts(formulation):
        problem, solver, iterate = _prepare(formulation, workspace, options, start, n_fits)
        step = solver.describe(problem)
        step = found.describe(step) if isinstance(found, Recognition) else step
        obstacle = iterate.reason if isinstance(iterate, Unusable) else None
    else:
        step, obstacle = plan_program(formulation, workspace, options), None
        step = replace(step, reason=f"it is not a penalty plus a loss: {found}") if found else step
    raise_if_refused(step, options.backend)
    note = "" if start is None else describe_start(step, obstacle)
    return Part(data.n, data.d, step, note)


def _prepare(
    formulation: Composed,
    workspace: Workspace,
    options: Options,
    start: Model | Unusable | None,
    n_fits: int,
) -> tuple[RiskProblem, RiskSolver, RiskIterate | Unusable | None]:
    holds = not streams_features(formulation, workspace.training_set, options)
    problem = workspace.state_problem(formulation, centre=not options.raw, holds_features=holds)
    solver = choose_solver(
        problem, options, workspace.bands, as_dual=formulation.solves_dual, n_fits=n_fits
    )
    if not isinstance(start, Model):
        return problem, solver, start
    if start.rule is not None and not has_parts(start.formulation):
        return problem, solver, Unusable("it decides by another rule")
    takes_start = solver.describe(problem).takes_start
    return problem, solver, translate_start(start, problem) if takes_start else None


def _fit_parts(
    formulation: Composed,
    workspace: Workspace,
    options: Options,
    context: Context,
    start: Model | Unusable | None,
    n_fits: int,
) -> Model | None:
    with context.deadline.enforced():
        problem, solver, iterate = _prepare(formulation, workspace, options, start, n_fits)
        first = None if isinstance(iterate, Unusable) else iterate
        adjusted = AdjustedRisk(solver, problem, first)
        adjusted = adjusted if options.raw else adjusted.in_advance(context.tol)
        try:
            verdict = solve_until_accepted(adjusted, context, may_revise=not options.raw)
        except NotSeparableError as error:
            if problem.embedded is not None:
                # It lies in the kernel's feature space, where no row of the caller's does.
                error.point = None
            raise error.move_point(problem.statistics.centre) from None
    if verdict is None:
        return None
    note_causes(problem, verdict, context)
    return assemble(formulation, workspace.training_set, problem, verdict, context)


def _recognise(
    formulation: Formulation, workspace: Workspace, options: Options
) -> Recognition | str:
    """Or else what prevents it, which is empty if nothing was tried."""
    if options.raw:
        return ""
    try:
        return recognise(formulation, workspace.training_set)
    except NotRecognised as error:
        return str(error)


def _fit_stated(
    formulation: Formulation,
    workspace: Workspace,
    options: Options,
    context: Context,
    start: Model | Unusable | None,
    n_fits: int,
) -> Model | None:
    """By its parts if it has any, and as a program if it has none or that misses."""
    with context.deadline.enforced():
        found = _recognise(formulation, workspace, options)
    if not isinstance(found, Recognition):
        return fit_program(formulation, workspace, options, context)
    model = _fit_parts(found.formulation, found.reweigh(workspace), options, context, start, n_fits)
    model = model and found.restore(model)
    if (model and model.certificate.passed) or context.deadline.passed:
        return model
    with suppress(OutOfTime, TooLargeError, UnsupportedProblemError):
        other = fit_program(formulation, workspace, options, context)
        if other and not (model and model.certificate.error <= other.certificate.error):
            return other
    return model
