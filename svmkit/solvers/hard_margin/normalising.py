"""The hard margin in the variables w/‖w‖ and t = 1/‖w‖.

A very thin margin looks like infeasibility to a solver, while max-t is always feasible.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.parts.margins import FreeMargin
from svmkit.risk.penalties import SquaredL2Norm, UnitBall
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver
from svmkit.solvers.step import Step


@dataclass(frozen=True)
class Normalising(RiskSolver):
    inner: RiskSolver

    @staticmethod
    def restate(risk: Risk) -> Risk:
        return replace(risk, penalty=UnitBall(), margin=FreeMargin("t", 1.0), sense="max")

    def refuses(self, problem: RiskProblem) -> str | None:
        risk = problem.risk
        if not (risk.is_hard_margin and risk.penalty == SquaredL2Norm()):
            return "The problem is not the hard margin."
        return None if risk.constraints.is_homogeneous else "The constraints do not scale with w."

    def describe(self, problem: RiskProblem) -> Step:
        example = self.restate(problem.risk).build_example
        return Step("normalised", "Solve it in the variables of max-t", example=example)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        for found in self.inner.solve(replace(problem, risk=self.restate(problem.risk)), context):
            if found is None or not (t := found.iterate.point.level) > 0:
                yield None
                continue
            iterate = found.iterate
            assert iterate.a is not None
            restored = certify(problem, iterate.point.w / t, iterate.a / t**2, iterate.mu / t**2)
            yield restored.credited(found).prepend_step("normalised")
