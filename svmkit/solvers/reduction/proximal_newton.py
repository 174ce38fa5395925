"""Row reduction for a loss without kinks, such as the squared hinge.

No row has to be kept: the rows are summed into the loss's exact quadratic model, the backend
solves that, and each row's multiplier is the slope of its loss.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from svmkit.backends.base import Backend
from svmkit.base.deadline import OutOfTime
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.primal import clear_noise, project_onto_ball
from svmkit.risk.certificate.smooth_loss import certify_by_slopes
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.losses import SquaredHinge
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, best_of, better, passes
from svmkit.solvers.reduction.newton_step import StepProblem
from svmkit.solvers.reduction.row_continuation import RowContinuation
from svmkit.solvers.reduction.smoothed_newton import Newton
from svmkit.solvers.step import Step

_MOST_MODELS = 6
# The residuals to which the backend solves each quadratic model.
_MODEL_TOL = 1e-6


@dataclass(frozen=True)
class ProximalNewton(RiskSolver):
    backend: Backend

    def refuses(self, problem: RiskProblem) -> str | None:
        return None if problem.risk.is_smooth else "The loss has a kink."

    def describe(self, problem: RiskProblem) -> Step:
        action = "Sum the rows into a quadratic model of the loss, solve it, and repeat"
        # Whatever the loss is, the backend sees a quadratic in its place.
        model = replace(problem.risk, loss=SquaredHinge())
        return Step("reduced", action, example=model.build_example, uses_start=True)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        risk, spread, best = problem.risk, problem.statistics.spread, None
        continuation = RowContinuation(problem, self.backend, context)
        # A parabola is its own quadratic model, from any point.
        point = continuation.frame.origin if risk.is_parabola else continuation.run(start).point
        newton, width = continuation.newton, min(risk.narrowest_bend, 1.0)
        with suppress(OutOfTime):
            for _ in range(_MOST_MODELS):
                # The continuation's last derivatives save a pass, if they are of the loss as it is.
                if newton is None or newton.width > risk.narrowest_bend:
                    newton = Newton(continuation.frame, continuation.rows, point, width)
                posed, newton = StepProblem(problem, newton.model(newton.width)), None
                if (step := best_of(posed.minimise(self.backend, context), _MODEL_TOL)) is None:
                    break
                point = posed.point_of(step)
                point = point._replace(
                    w=clear_noise(risk, project_onto_ball(risk, point.w), spread)
                )
                mu = risk.constraints.multipliers(posed.conic, step.iterate.z)
                found = certify_by_slopes(problem, point, mu)
                best = better(best, found.credited(step).prepend_step("reduced"))
                if passes(best, context.exact_tol) or context.deadline.passed:
                    break
        yield best
