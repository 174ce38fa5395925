"""A structured problem as the solver sees it, changed in ways that leave its optimum where it is.

In turn, far targets are clipped, conflicting rows are lightened, and the kinks of a steep loss are
cleared. The first two take a constant out of the objective, which is put back after judging.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.acceptance import Verdict, judge
from svmkit.risk.certificate.conflicts import Conflicts, SetScores
from svmkit.risk.certificate.far_targets import FarTargets, find_far_targets
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.adjusting.conflicting_rows import Lightening
from svmkit.solvers.adjusting.loop import Adjusted
from svmkit.solvers.adjusting.steep_loss import Clearance
from svmkit.solvers.interface import Context, RiskSolver


@dataclass(frozen=True)
class AdjustedRisk(Adjusted[RiskCandidate, Verdict]):
    solver: RiskSolver
    stated: RiskProblem
    start: RiskIterate | None = None
    far_targets: FarTargets | None = None
    lightening: Lightening | None = None
    clearance: Clearance | None = None

    def in_advance(self, tol: float, reach: float = 0.0) -> Self:
        """With what shows before any solve. Targets that a model of this `reach` nears stay."""
        fresh = replace(self, far_targets=find_far_targets(self.stated, reach), clearance=None)
        return replace(fresh, lightening=Lightening.in_advance(fresh._clipped, tol))

    def solve(self, context: Context) -> Iterator[RiskCandidate | None]:
        posed = self._net if self.clearance is None else self.clearance.apply(self._net)
        # A start's multipliers belong to the whole weights.
        start = self.start if self.lightening is None else None
        return self.solver.solve(posed, replace(context, tol=self._aim(context.tol)), start)

    def judge(self, found: RiskCandidate, context: Context) -> Verdict:
        found = found if self.clearance is None else self.clearance.undo(self._net, found)
        return judge(self._net, found, context.tol)

    def restore(self, verdict: Verdict) -> Verdict | None:
        """With the constants put back, or None if the model reaches the targets that were far."""
        found, term = verdict.candidate, verdict.constant_term
        if self.lightening is not None:
            term = self.lightening.conflicts
            found = self.lightening.undo(found, self._measure(term, found))
        if self.far_targets is not None:
            reach, constant = self.far_targets.measure(self.stated, found.iterate)
            if not self.far_targets.are_beyond(reach):
                return None
            gap = found.evidence
            found = replace(found, evidence=gap.shifted(constant, constant, gap.certificate(0).gap))
        return replace(verdict, candidate=found, constant_term=term)

    def revise(self, verdict: Verdict, tol: float, *, is_solved: bool) -> Self | None:
        # Only a solved problem shows where the constant terms stand at the optimum.
        if is_solved and (revised := self._revise_constant_terms(verdict, tol)):
            return revised
        if self.clearance is not None:
            return None
        clearance = Clearance.for_miss(self._net, verdict.solved, self._aim(tol))
        return None if clearance is None else replace(self, clearance=clearance)

    def _revise_constant_terms(self, verdict: Verdict, tol: float) -> Self | None:
        """With a wider window, or other weights for the conflicts; None if neither would help."""
        found, lightening = verdict.candidate, self.lightening
        if self.far_targets is not None:
            reach = self.far_targets.measure(self.stated, found.iterate)[0]
            if not self.far_targets.are_beyond(reach):
                return self.in_advance(tol, reach)
        if lightening is None and isinstance(verdict.constant_term, Conflicts):
            lightening = Lightening.at_whole_weight(verdict.constant_term, tol)
        if lightening is None:
            return None
        measured = self._measure(lightening.conflicts, found)
        revised = lightening.revise(found.evidence, measured, tol)
        return None if revised is None else replace(self, lightening=revised, clearance=None)

    def _measure(self, conflicts: Conflicts, found: RiskCandidate) -> SetScores:
        width = 0.0 if self.clearance is None else self.clearance.width
        return conflicts.measure(self._clipped.data, found.iterate)._replace(clearance=width)

    def _aim(self, tol: float) -> float:
        return tol if self.lightening is None else self.lightening.aim

    @cached_property
    def _clipped(self) -> RiskProblem:
        if self.far_targets is None:
            return self.stated
        return replace(self.stated, data=self.stated.data.clip_targets(*self.far_targets.window))

    @cached_property
    def _net(self) -> RiskProblem:
        return self._clipped if self.lightening is None else self.lightening.apply(self._clipped)
