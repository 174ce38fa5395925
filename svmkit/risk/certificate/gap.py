"""Both halves of the certificate, for any iterate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from svmkit.base.candidate import Candidate
from svmkit.base.types import EPS, Array
from svmkit.risk.certificate.bound import Bound, dual_bound, restore_dual_feasibility
from svmkit.risk.certificate.certificate import Certificate, measure_distance
from svmkit.risk.certificate.primal import (
    Primal,
    find_primal_at_zero,
    plainly_beats_zero,
    prefer_zero,
    recover_primal,
)
from svmkit.risk.certificate.unpenalised import cancel_gradient
from svmkit.risk.iterate import RiskIterate, Stored
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem


@dataclass(frozen=True)
class DualityGap:
    """The optimum of `risk` lies between `primal.objective` and `bound.value`."""

    risk: Risk
    primal: Primal
    bound: Bound
    net_gap: float = 0.0

    def certificate(self, tol: float) -> Certificate:
        """The figures as the user sees them."""
        violation = self.primal.violation
        if self.risk.must_separate and not self.primal.point.level > 0:
            violation = max(violation, 1.0)
        bound = self.risk.stated_factor * self.bound.value
        return Certificate(
            self.stated_objective, bound, violation, self.bound.residual, tol, self.net_gap
        )

    @cached_property
    def error(self) -> float:
        return self.certificate(0.0).error

    @property
    def gap(self) -> float:
        certificate = self.certificate(0.0)
        return max(certificate.gap, certificate.primal_residual)

    @property
    def stated_objective(self) -> float:
        return self.risk.stated_factor * self.primal.objective

    @property
    def distance(self) -> float:
        return float(measure_distance(self.primal.objective, self.bound.value))

    def net_objective(self, constant: float) -> float:
        """The objective without a constant term, and at least its own rounding."""
        return max(self.primal.objective - constant, EPS * self.primal.objective)

    @property
    def rounding_share(self) -> float:
        """How far rounding alone moves the objective or the bound, relative to them."""
        size = abs(self.primal.objective) or abs(self.bound.value)
        return self.bound.rounding_error / size if size else 0.0

    def shifted(self, objective_by: float, bound_by: float, net_gap: float) -> "DualityGap":
        """The gap with a term put back that was set aside. Without it, it was `net_gap`."""
        return replace(
            self,
            primal=replace(self.primal, objective=self.primal.objective + objective_by),
            bound=replace(self.bound, value=self.bound.value + bound_by),
            net_gap=max(net_gap, self.net_gap),
        )


RiskCandidate: TypeAlias = Candidate[RiskIterate, DualityGap]


def certify(
    problem: RiskProblem, w: Array, a: Array, mu: Array, zero: Primal | None = None
) -> RiskCandidate:
    """The best feasible point that w leads to, and the bound that the multipliers lead to.

    Nothing is trusted: b and the level come from the rows, and the multipliers are repaired.
    `zero` is the problem's `find_primal_at_zero`, if the caller has that already.
    """
    risk, rows, spread = problem.risk, problem.rows, problem.statistics.spread
    primal = recover_primal(risk, rows, w, spread, zero)
    if zero is None and not (risk.must_separate or plainly_beats_zero(risk, rows, primal)):
        primal = prefer_zero(primal, find_primal_at_zero(risk, rows, spread))
    a = restore_dual_feasibility(risk, rows, a)
    bound = dual_bound(risk, rows, a, mu, primal.point, spread)
    if not bound.shrinkage and primal.objective:
        a = cancel_gradient(risk, rows, a, mu)
        bound = dual_bound(risk, rows, a, mu, primal.point, spread)
    a, mu = bound.shrinkage * a, bound.shrinkage * mu
    iterate = RiskIterate(primal.point, a, mu, Stored(risk.alpha(a)))
    return Candidate(iterate, DualityGap(risk, primal, bound))
