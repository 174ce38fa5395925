"""The certificate of a program: a duality bound where there is one, and otherwise residuals."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from svmkit.base.candidate import Candidate
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import TINY, Array
from svmkit.conic.checks.residuals import sum_objective_terms
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.units import guess_typical_units
from svmkit.risk.certificate import Certificate
from svmkit.risk.certificate.certificate import FEASIBILITY, LIKELY_ROUNDING, measure_distance
from svmkit.risk.certificate.primal import NOISE_IN_W
from svmkit.risk.program import Program
from svmkit.solvers.conic.residual_judge import scale_for_point
from svmkit.solvers.interface import Context, Solver
from svmkit.solvers.programs.shift_origin import NetSolution
from svmkit.solvers.refinement.active_set import balance_multipliers
from svmkit.solvers.refinement.epigraphs import raise_epigraphs

# A constant of this many times the other terms would flatter the gap, and is left out of it.
_LARGE_CONSTANT = 10.0
# A violation is relative to all the terms of its row, of which the limit is about half.
_STEP_INSIDE = 3.0


@dataclass(frozen=True)
class ProgramEvidence:
    """A `Certificate` as a candidate's evidence."""

    certificate: Certificate

    @property
    def error(self) -> float:
        return self.certificate.error

    @property
    def gap(self) -> float:
        return max(self.certificate.gap, self.certificate.primal_residual)

    @property
    def stated_objective(self) -> float:
        return self.certificate.objective


ProgramCandidate: TypeAlias = Candidate[ConicIterate, ProgramEvidence]
ProgramSolver: TypeAlias = Solver[Program, ConicIterate, ProgramCandidate]


class ProgramJudge:
    """Certifies the points of one program, whichever solver found them."""

    def __init__(self, program: Program, context: Context) -> None:
        self.program, self.problem, self.context = program, program.problem, context
        self.bounding = program.bounding
        self.sign = program.problem.sign
        self._judged: dict[bytes, ProgramCandidate] = {}

    def certify(self, iterate: ConicIterate, bound: float) -> ProgramCandidate:
        """Judge the point against a duality bound, which is given in "min" form."""
        iterate = iterate._replace(x=self._clear_noise(iterate.x))
        candidate = self._certify_point(iterate, bound)
        certificate, tol = candidate.evidence.certificate, self.context.tol
        if certificate.passed or max(certificate.gap, certificate.primal_residual) > tol:
            return candidate
        # Solvers end just outside a limit such as ‖w‖ ≤ 1, and a step towards 0 is back inside.
        shrunk = iterate.x * (1 - _STEP_INSIDE * certificate.primal_residual)
        inside = self._certify_point(ConicIterate(self._clear_noise(shrunk), iterate.z), bound)
        return inside if inside.error < candidate.error else candidate

    def _certify_point(self, iterate: ConicIterate, bound: float) -> ProgramCandidate:
        problem = self.problem
        x = self.bounding.raise_slacks(iterate.x)
        if problem.cone_batches:
            x = raise_epigraphs(problem, ConicIterate(x, iterate.z)).x
        objective = self.program.evaluate(x)
        bound = self.sign * bound
        terms = sum_objective_terms(problem, x)
        has_large_constant = abs(problem.constant) > _LARGE_CONSTANT * terms > 0
        certificate = Certificate(
            objective,
            bound,
            self.program.reassess_violation(x, self.bounding.measure_violation(x)),
            tol=self.context.tol,
            net_gap=abs(objective - bound) / terms if has_large_constant else 0.0,
        )
        if not certificate.passed and self.bounding.costs_only_rounding(x):
            # An optimum of 0 leaves no relative gap, so only feasibility remains to be shown.
            certificate = replace(
                certificate, bound=-self.sign * math.inf, net_gap=0.0, residual=0.0
            )
        return Candidate(ConicIterate(x, iterate.z), ProgramEvidence(certificate))

    def certify_solution(self, found: NetSolution) -> ProgramCandidate:
        """Judge it by a duality bound if that passes, and otherwise by the better evidence."""
        solution, iterate = found.solution, ConicIterate(*found.solution.point())
        # Each layer of a search asks about the same point, and judging it takes factorisations.
        if (key := hashlib.sha256(np.concatenate(iterate).tobytes()).digest()) not in self._judged:
            self._judged[key] = self.certify(iterate, self.find_bound(self.problem, iterate))
        candidate = with_net_gap(self._judged[key], _measure_net_gap(self._judged[key], found))
        if candidate.error > self.context.tol:
            raised = iterate._replace(x=self.bounding.raise_slacks(iterate.x))
            by_residuals = Candidate(
                raised, ProgramEvidence(self._certify_residuals(found, raised.x))
            )
            candidate = by_residuals if by_residuals.error < candidate.error else candidate
        return replace(
            candidate,
            backend=solution.backend,
            route=solution.route,
            solver_gap=solution.solver_gap,
        )

    def certify_again(self, found: ProgramCandidate, bound: float) -> ProgramCandidate:
        """Judge a candidate of a program whose rows differ a little from this one's.

        Its w stays as it is. Without a `bound` that passes, it keeps its residuals if it has any.
        """
        before, tol = found.evidence.certificate, self.context.tol
        start = found.iterate._replace(x=self._clear_noise(found.iterate.x, keeps_w=True))
        again = self._certify_point(start, bound)
        if FEASIBILITY * again.evidence.certificate.primal_residual > tol:
            raised = start._replace(x=self.bounding.raise_costed(again.iterate.x))
            again = self._certify_point(raised, bound)
        after, size = again.evidence.certificate, abs(before.objective)
        if before.residual is not None and not after.passed:
            change = max(self.sign * (after.objective - before.objective), 0.0)
            residual = before.residual + change / (size + TINY)
            after = replace(after, bound=before.bound, residual=residual)
        after = replace(after, net_gap=max(before.net_gap, after.net_gap))
        return replace(found, iterate=again.iterate, evidence=ProgramEvidence(after))

    def allow_for_rounding(self, found: ProgramCandidate, share: float) -> ProgramCandidate:
        """With a gap that allows for rows on a kink that are off by this share of their terms."""
        own = found.evidence.certificate
        if not own.objective or (
            own.residual == 0 and self.bounding.costs_only_rounding(found.iterate.x)
        ):
            # An optimum of 0 has no relative gap, and passed on its feasibility alone.
            return found
        allowance = LIKELY_ROUNDING * self.bounding.price_rounding(*found.iterate, share)
        residual = None if own.residual is None else own.residual + allowance / abs(own.objective)
        allowing = replace(own, bound=own.bound - self.sign * allowance, residual=residual)
        return replace(found, evidence=ProgramEvidence(allowing))

    def find_bound(
        self,
        problem: Problem,
        iterate: ConicIterate,
        restore: Callable[[ConicIterate], ConicIterate] = lambda iterate: iterate,
    ) -> float:
        """A bound from multipliers of `problem`, which `restore` carries over to the program's.

        If they are too rough for a bound they are repaired. The solver's x is judged as it is.
        """
        if (bound := self.bounding.find_bound(*restore(iterate))) > -math.inf:
            return bound
        # The guess is far too small for the variables of a row whose features are all faint.
        units = np.maximum(guess_typical_units(problem), np.abs(iterate.x))
        scaled = scale_for_point(problem, units, iterate.x)
        start = scaled.forward(iterate)
        for balanced in balance_multipliers(scaled.problem, start, self.context.deadline):
            bound = self.bounding.find_bound(*restore(scaled.back(balanced)))
            if bound > -math.inf:
                break
        return bound

    def _certify_residuals(self, found: NetSolution, raised: Array) -> Certificate:
        """`raised` is the solution's x, with the slacks that its rows need."""
        solution, x = found.solution, found.solution.point()[0]
        objective, residuals = self.program.evaluate(raised), solution.residuals
        # The residuals vouch for the conic problem's objective, which must be the model's.
        own = self.problem.objective(x)
        size = max_abs(self._leave_out_intercept(x))
        costs = float(np.abs(self.problem.q).sum() * size) + abs(self.problem.constant)
        mismatch = max(abs(objective - own) - NOISE_IN_W * costs, 0.0) / (abs(own) + TINY)
        return Certificate(
            objective,
            -self.sign * math.inf,
            dual_residual=residuals.dual,
            tol=self.context.tol,
            net_gap=max(found.net_gap, found.net_dual_residual),
            residual=max(residuals.worst, mismatch),
        )

    def _leave_out_intercept(self, x: Array) -> Array:
        """It follows the targets, however far from 0 they lie, and says nothing of the costs."""
        problem = self.problem
        return np.delete(x, problem.variable("b").span) if problem.has_variable("b") else x

    def _clear_noise(self, x: Array, *, keeps_w: bool = False) -> Array:
        """x with exact zeros in w and in the slacks, where only rounding says otherwise."""
        problem = self.problem
        if not problem.has_variable("w"):
            return x
        span, effect = problem.variable("w").span, np.abs(x) * self.bounding.column_sizes
        sides = np.abs(problem.b[problem.b != 0])
        # Sides that are large and nearly equal, as shifted targets are, go to the intercept.
        side = min(np.median(sides), np.ptp(sides) or np.inf) if len(sides) else 0.0
        may_be_cleared = self.bounding.is_slack & (problem.q > 0)
        may_be_cleared[span] = not keeps_w
        is_noise = (effect > 0) & (effect <= NOISE_IN_W * max(max_abs(effect[span]), float(side)))
        return np.clip(np.where(may_be_cleared & is_noise, 0.0, x), problem.lb, problem.ub)


def _measure_net_gap(judged: ProgramCandidate, found: NetSolution) -> float:
    """A solver's own gap means something only if its other residuals are as small."""
    if found.swamp is None:
        return found.net_gap
    own = judged.evidence.certificate
    by_bound = float(measure_distance(own.objective, own.bound)) / found.swamp.rest
    return max(found.net_gap, min(by_bound, found.error))


def with_net_gap(candidate: ProgramCandidate, net_gap: float) -> ProgramCandidate:
    """The candidate, held also to `net_gap`: its gap beside all but a few huge terms."""
    own = candidate.evidence.certificate
    if own.residual is not None:
        return candidate
    return replace(
        candidate, evidence=ProgramEvidence(replace(own, net_gap=max(own.net_gap, net_gap)))
    )
