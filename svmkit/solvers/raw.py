"""A solver alone: one call, on the problem as stated, with its own defaults.

Nothing is scaled, bridged, refined or repeated. svmkit only judges the point that comes back.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from svmkit.backends.base import Backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.memory import require_memory
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import scale
from svmkit.kernels.matrix.factors import convex_block
from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.certificate.kernel import certify_multipliers
from svmkit.risk.dual import DualForm, require_memory_for_dual
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.program import Program
from svmkit.solvers.conic.calling import Calling, list_present_backends
from svmkit.solvers.conic.residual_judge import as_solution, certify_residuals
from svmkit.solvers.conic.unaided import call_unaided
from svmkit.solvers.interface import Context, Found, RiskSolver
from svmkit.solvers.programs.judge import ProgramCandidate, ProgramJudge, ProgramSolver
from svmkit.solvers.programs.shift_origin import judge_net
from svmkit.solvers.step import Step, example_qp

_REMEDY = "Leave out raw, or use less data."


@dataclass(frozen=True)
class PrimalOnce(RiskSolver):
    backend: Backend

    def describe(self, problem: RiskProblem) -> Step:
        return _describe_call(problem.risk.build_example)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        risk = problem.risk
        conic = risk.build(problem.rows)

        def judge(iterate: ConicIterate) -> RiskCandidate:
            return certify(problem, *risk.read(conic, iterate))

        yield _call_once(conic, self.backend, judge, context, is_bounded=True)


@dataclass(frozen=True)
class DualOnce(RiskSolver):
    """For the penalty ½‖w‖²."""

    backend: Backend

    def describe(self, problem: RiskProblem) -> Step:
        return Step("dual", "State the dual", branches=(_describe_call(example_qp),))

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        form = DualForm(problem.risk, problem.rows)
        require_memory_for_dual(form, _REMEDY)
        conic = form.build(convex_block(problem.gram[form.row]))

        def judge(iterate: ConicIterate) -> RiskCandidate:
            return certify_multipliers(problem, iterate.x.reshape(-1, problem.data.n))

        found = _call_once(conic, self.backend, judge, context, is_bounded=True)
        yield found and found.prepend_step("dual")


@dataclass(frozen=True)
class ProgramOnce(ProgramSolver):
    backend: Backend

    def describe(self, problem: Program) -> Step:
        return _describe_call(lambda: problem.problem)

    def solve(
        self, problem: Program, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ProgramCandidate | None]:
        """A claim that there is no optimum is not verified, so it counts as a failure."""
        conic = problem.problem
        judge = partial(certify_residuals, conic, scaled=scale(conic, {}, None))
        found = _call_once(conic, self.backend, judge, context, is_bounded=False)
        net = judge_net(conic, as_solution(conic, found, context.tol))
        yield None if found is None else ProgramJudge(problem, context).certify_solution(net)


def _describe_call(example: Callable[[], Problem]) -> Step:
    return Step("raw", "Call the solver once", example=example, is_raw=True)


def _call_once(
    problem: Problem,
    backend: Backend,
    judge: Callable[[ConicIterate], Found],
    context: Context,
    *,
    is_bounded: bool,
) -> Found | None:
    first = next(list_present_backends(backend, problem))
    calling = Calling(first, first.settings, backend.is_stoppable)
    if reason := calling.refuses(problem):
        raise UnsupportedProblemError(reason)
    require_memory(first.memory(problem), f"On {first.name}, the problem as stated", _REMEDY)
    found = call_unaided(calling, problem, context, judge, is_bounded=is_bounded)
    return found and found.prepend_step("raw")
