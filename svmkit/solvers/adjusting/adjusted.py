"""A problem as the solver sees it, changed in ways that leave its optimum where it is.

In turn, far targets are clipped, conflicting rows are lightened, and the kinks of a steep loss are
cleared. The first two take a constant out of the objective, which is put back after judging.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.acceptance import Verdict, judge
from svmkit.risk.certificate.conflicts import Conflicts
from svmkit.risk.certificate.far_targets import FarTargets, find_far_targets
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.adjusting.clearance import Clearance
from svmkit.solvers.adjusting.lightening import Lightening


@dataclass(frozen=True)
class Adjusted:
    stated: RiskProblem
    far_targets: FarTargets | None = None
    lightening: Lightening | None = None
    clearance: Clearance | None = None

    @staticmethod
    def in_advance(stated: RiskProblem, tol: float, reach: float = 0.0) -> "Adjusted":
        """With what shows before any solve. Targets that a model of this `reach` nears stay."""
        adjusted = Adjusted(stated, find_far_targets(stated, reach))
        return replace(adjusted, lightening=Lightening.in_advance(adjusted._clipped, tol))

    @property
    def posed(self) -> RiskProblem:
        return self._net if self.clearance is None else self.clearance.apply(self._net)

    def aim(self, tol: float) -> float:
        """The gap on the posed problem that is enough for `tol`."""
        return tol if self.lightening is None else self.lightening.aim

    def judge(self, found: RiskCandidate, tol: float) -> Verdict:
        """The verdict on a candidate of the posed problem, still without the constants."""
        found = found if self.clearance is None else self.clearance.undo(self._net, found)
        return judge(self._net, found, tol)

    def restore(self, verdict: Verdict) -> Verdict | None:
        """With the constants put back, or None if the model reaches the targets that were far."""
        found, term = verdict.candidate, verdict.constant_term
        if self.lightening is not None:
            term = self.lightening.conflicts
            found = self.lightening.undo(found, term.measure(self._clipped.data, found.iterate))
        if self.far_targets is not None:
            reach, constant = self.far_targets.measure(self.stated, found.iterate)
            if not self.far_targets.are_beyond(reach):
                return None
            gap = found.evidence
            found = replace(found, evidence=gap.shifted(constant, constant, gap.certificate(0).gap))
        return replace(verdict, candidate=found, constant_term=term)

    def revise_constant_terms(self, verdict: Verdict, tol: float) -> "Adjusted | None":
        """With a wider window, or other weights for the conflicts; None if neither would help."""
        found, lightening = verdict.candidate, self.lightening
        if self.far_targets is not None:
            reach = self.far_targets.measure(self.stated, found.iterate)[0]
            if not self.far_targets.are_beyond(reach):
                return Adjusted.in_advance(self.stated, tol, reach)
        if lightening is None and isinstance(verdict.constant_term, Conflicts):
            lightening = Lightening.at_whole_weight(verdict.constant_term, tol)
        if lightening is None:
            return None
        measured = lightening.conflicts.measure(self._clipped.data, found.iterate)
        revised = lightening.revise(found.evidence, measured, tol)
        return revised and replace(self, lightening=revised, clearance=None)

    def clear_kinks(self, verdict: Verdict, tol: float) -> "Adjusted | None":
        if self.clearance is not None:
            return None
        clearance = Clearance.after(self._net, verdict.candidate, self.aim(tol))
        return clearance and replace(self, clearance=clearance)

    @cached_property
    def _clipped(self) -> RiskProblem:
        if self.far_targets is None:
            return self.stated
        return replace(self.stated, data=self.stated.data.clip_targets(*self.far_targets.window))

    @cached_property
    def _net(self) -> RiskProblem:
        return self._clipped if self.lightening is None else self.lightening.apply(self._clipped)
