"""The fit of one problem: state the problem, plan, solve, and assemble the model.

A fit that ends in a batch needs none of the solvers, which are a quarter of what svmkit imports. So
each other way is imported when it is taken.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import DataError, NotSeparableError, TooLargeError, UnsupportedProblemError
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.records import vary
from svmkit.base.solver_work import join_work, mark_rescue
from svmkit.fitting.advice.refusal import raise_unless_certified
from svmkit.fitting.batch.single import fit_in_batch
from svmkit.fitting.options import Options
from svmkit.fitting.planner.batches import Batching, choose_single_batch
from svmkit.fitting.planner.plan import Part, describe_start, raise_if_refused
from svmkit.fitting.programs.recognition import Recognition, recognise
from svmkit.fitting.starts import Unusable, translate_start
from svmkit.fitting.way import Way
from svmkit.fitting.workspace import Workspace
from svmkit.model.single import Model
from svmkit.risk.formulation import (
    Composed,
    Formulation,
    has_parts,
    is_stated_by_parts,
    learns_kernel,
)
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.program import NotRecognised, Programmed
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step

if TYPE_CHECKING:
    from svmkit.fitting.convex_fits import ConvexFits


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
            with context.deadline.enforced():
                way = _choose_way(formulation, workspace, options, start, n_fits)
            model = way.fit(context)
    except NotSeparableError as error:
        # The proof rests on the last call, which solved the slack LP.
        work = join_work(attempt.work for attempt in context.attempts)
        error.work = replace(work, gap=context.attempts[-1].error if context.attempts else None)
        raise
    model = raise_unless_certified(model, options, context)
    route = mark_rescue(model.route, model.measured_solver_gap)
    return model if route == model.route else replace(model, route=route)


def plan_binary(
    formulation: Formulation,
    workspace: Workspace,
    options: Options,
    start: Model | Unusable | None,
    n_fits: int = 1,
) -> Part:
    data = workspace.training_set.data
    step, obstacle = _choose_way(formulation, workspace, options, start, n_fits).describe()
    raise_if_refused(step, options.backend)
    note = "" if start is None else describe_start(step, obstacle)
    return Part(data.n, data.d, step, note)


def _choose_way(
    formulation: Formulation,
    workspace: Workspace,
    options: Options,
    start: Model | Unusable | None,
    n_fits: int,
) -> Way:
    if has_parts(formulation):
        return _ByParts(formulation, workspace, options, start, n_fits)
    from svmkit.fitting.convex_fits import ConvexFits
    from svmkit.fitting.outer.kernel_weights import OnLearnedKernel
    from svmkit.fitting.outer.of_notation import MajorisedNotation
    from svmkit.fitting.outer.of_parts import MajorisedParts
    from svmkit.fitting.outer.subsets import ChoosesFeatures, OnBestSubset

    if is_stated_by_parts(formulation):
        if learns_kernel(formulation):
            return OnLearnedKernel(ConvexFits(formulation, workspace, options))
        return MajorisedParts(formulation, workspace, options, start)
    if isinstance(formulation, Programmed) and formulation.seeks_stationary:

        def choose_for_step(step: Formulation, last: Model | None) -> Way:
            return _choose_way(step, workspace, options, last, n_fits)

        return MajorisedNotation(formulation, workspace, start, choose_for_step)
    program = _AsProgram(formulation, workspace, options)
    if options.raw:
        return program
    if isinstance(formulation, ChoosesFeatures):
        return OnBestSubset(formulation, workspace, options)
    try:
        found = recognise(formulation, workspace.training_set)
    except NotRecognised as error:
        return replace(program, obstacle=str(error))
    parts = _ByParts(found.formulation, found.reweigh(workspace), options, start, n_fits)
    return _Recognised(found, parts, program)


@dataclass(frozen=True)
class _ByParts:
    formulation: Composed
    workspace: Workspace
    options: Options
    start: Model | Unusable | None
    n_fits: int

    def describe(self) -> tuple[Step, str | None]:
        problem, iterate = self._prepare()
        step = self._fits.describe(problem)
        if batching := self._choose_batch():
            return batching.precede(step), "so small a problem is solved sooner without"
        return step, iterate.reason if isinstance(iterate, Unusable) else None

    def fit(self, context: Context) -> Model | None:
        with context.deadline.enforced():
            if batching := self._choose_batch():
                options = vary(self.options, tol=context.tol)
                if model := fit_in_batch(self.formulation, self.workspace, batching, options):
                    return model
            problem, iterate = self._prepare()
            try:
                first = None if isinstance(iterate, Unusable) else iterate
                verdict = self._fits.solve(problem, context, context.tol, first)
            except NotSeparableError as error:
                if problem.embedded is not None:
                    # It lies in the kernel's feature space, where no row of the caller's does.
                    error.point = None
                raise error.move_point(problem.statistics.centre) from None
        return None if verdict is None else self._fits.assemble(problem, verdict, context)

    @property
    def _fits(self) -> "ConvexFits":
        from svmkit.fitting.convex_fits import ConvexFits

        return ConvexFits(self.formulation, self.workspace, self.options)

    def _choose_batch(self) -> Batching | None:
        """Each of many problems has had its turn in a batch with the others."""
        if self.n_fits > 1:
            return None
        given, has_start = self.workspace.training_set, isinstance(self.start, Model)
        return choose_single_batch(self.formulation, given, self.options, has_start=has_start)

    def _prepare(self) -> tuple[RiskProblem, RiskIterate | Unusable | None]:
        problem = self._fits.state()
        if not isinstance(start := self.start, Model):
            return problem, start
        if start.rule is not None and not has_parts(start.formulation):
            return problem, Unusable("it decides by another rule")
        takes_start = self._fits.describe(problem).takes_start
        return problem, translate_start(start, problem) if takes_start else None


@dataclass(frozen=True)
class _AsProgram:
    formulation: Formulation
    workspace: Workspace
    options: Options
    obstacle: str = ""
    """What kept it from being recognised, if that was tried."""

    def describe(self) -> tuple[Step, str | None]:
        from svmkit.fitting.programs.fit import plan_program

        step = plan_program(self.formulation, self.workspace, self.options)
        if self.obstacle:
            reasons = f"it is not a penalty plus a loss: {self.obstacle}", step.reason
            step = replace(step, reason=". And ".join(filter(None, reasons)))
        return step, None

    def fit(self, context: Context) -> Model | None:
        from svmkit.fitting.programs.fit import fit_program

        return fit_program(self.formulation, self.workspace, self.options, context)


@dataclass(frozen=True)
class _Recognised:
    """By its parts, and as a program if that misses."""

    found: Recognition
    parts: _ByParts
    program: _AsProgram

    def describe(self) -> tuple[Step, str | None]:
        step, obstacle = self.parts.describe()
        return self.found.describe(step), obstacle

    def fit(self, context: Context) -> Model | None:
        try:
            model = self._fit_parts(context)
        except NotSeparableError as error:
            error.prepend(f"{self.found.describe_conflict()} ")
            raise
        except DataError:
            if not self.found.found.constraints:
                raise
            # The program names the constraints that contradict each other.
            return self.program.fit(context)
        if (model and model.certificate.passed) or context.deadline.passed:
            return model
        with suppress(OutOfTime, TooLargeError, UnsupportedProblemError):
            other = self.program.fit(context)
            if other and not (model and model.certificate.error <= other.certificate.error):
                return other
        return model

    def _fit_parts(self, context: Context) -> Model | None:
        if (inner := self.parts.fit(context)) is None:
            return None
        model, tol = self.found.restore(inner), context.tol
        # A constant that cancels part of the objective makes the same distance a larger gap.
        share = abs(model.objective / (model.objective - self.found.found.constant or math.inf))
        if not model.certificate.passed and inner.certificate.passed and 0 < share < 1:
            with suppress(OutOfTime):
                closer = replace(self.parts, start=inner).fit(replace(context, tol=share * tol / 2))
                inner = closer or inner
            model = self.found.restore(inner)
        return replace(model, certificate=replace(model.certificate, tol=tol))
