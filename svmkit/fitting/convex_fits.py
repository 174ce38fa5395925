"""One structured problem, and certified fits of variants of it, such as with other weights."""

from dataclasses import dataclass, replace

from svmkit.fitting.advice.refusal import note_causes
from svmkit.fitting.assembly import assemble
from svmkit.fitting.options import Options
from svmkit.fitting.planner.low_rank import streams_features
from svmkit.fitting.planner.structured import choose_solver
from svmkit.fitting.workspace import Workspace
from svmkit.model.single import Model
from svmkit.risk.certificate.acceptance import Verdict
from svmkit.risk.formulation import Composed
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.adjusting import AdjustedRisk, solve_until_accepted
from svmkit.solvers.interface import Context, RiskSolver
from svmkit.solvers.step import Step


@dataclass(frozen=True)
class ConvexFits:
    formulation: Composed
    workspace: Workspace
    options: Options

    def state(self) -> RiskProblem:
        """With the centres and the kernel's settings that all its variants share."""
        formulation, workspace, options = self.formulation, self.workspace, self.options
        holds = not streams_features(formulation, workspace.training_set, options)
        return workspace.state_problem(formulation, centre=not options.raw, holds_features=holds)

    def choose(self, problem: RiskProblem) -> RiskSolver:
        as_dual = self.formulation.solves_dual
        bands = self.workspace.bands
        return choose_solver(problem, self.options, bands, as_dual=as_dual)

    def describe(self, problem: RiskProblem) -> Step:
        return self.choose(problem).describe(problem)

    def solve(
        self, problem: RiskProblem, context: Context, tol: float, start: RiskIterate | None = None
    ) -> Verdict | None:
        context, raw = replace(context, tol=tol), self.options.raw
        adjusted = AdjustedRisk(self.choose(problem), problem, start)
        adjusted = adjusted if raw else adjusted.in_advance(tol)
        if verdict := solve_until_accepted(adjusted, context, may_revise=not raw):
            note_causes(problem, verdict, context)
        return verdict

    def assemble(self, problem: RiskProblem, verdict: Verdict, context: Context) -> Model:
        return assemble(self.formulation, self.workspace.training_set, problem, verdict, context)
