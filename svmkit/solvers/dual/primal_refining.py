"""An answer from the dual, refined on the primal's active set, where w loses no digits."""

from collections.abc import Iterator
from dataclasses import dataclass

from svmkit.conic.scaling.equilibration import scale
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, RiskWrapper, better, passes
from svmkit.solvers.refinement import refine
from svmkit.solvers.whole import GapJudge


@dataclass(frozen=True)
class PrimalRefining(RiskWrapper):
    """For a linear problem with the penalty ½‖w‖²."""

    inner: RiskSolver

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        for found in self.inner.solve(problem, context, start):
            is_wanted = context.refine and not passes(found, context.exact_tol)
            if found is None or not is_wanted or context.deadline.passed:
                yield found
            else:
                yield better(_refine_on_primal(problem, found, context), found)


def _refine_on_primal(
    problem: RiskProblem, found: RiskCandidate, context: Context
) -> RiskCandidate | None:
    assert found.iterate.a is not None
    risk, rows, point = problem.risk, problem.rows, found.iterate.point
    conic = risk.build(rows)
    judge = GapJudge(problem, conic)
    judge.learn(found)
    scaled = scale(conic, judge.units(), judge.size)
    start = scaled.forward(risk.embed(conic, rows, point, found.iterate.a))
    if (refined := refine(scaled.problem, start, context.deadline)) is None:
        return None
    candidate = judge.certify(scaled.back(refined), scaled)
    return candidate.credited(found).append_step("refined")
