"""A band's merged rows as a linear cost.

As rows they outweigh the others a thousandfold, and a solver's relative tolerance then no longer
resolves the rows that decide the answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.types import Array
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import Scaled, Units
from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.units import guess_score_unit, guess_variable_units
from svmkit.solvers.conic.retry import Judge, Retry
from svmkit.solvers.interface import Context, RiskSolver
from svmkit.solvers.whole import GapJudge


@dataclass(frozen=True)
class FixingMultipliers(RiskSolver):
    """Holds the multipliers of the last rows at `fixed`, which has one column for each."""

    backend: Backend
    fixed: Array

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        """`start` is the guess that the multipliers come from."""
        assert start is not None
        risk, split = problem.risk, problem.data.n - self.fixed.shape[1]
        kept, merged = problem.rows[:split], problem.rows[split:]
        conic = risk.build(kept, risk.frame_with_fixed_multipliers(merged, self.fixed))
        reward = risk.margin.reward * risk.margin.sets_unit
        whole_size = reward * abs(start.point.level) if reward else GapJudge(problem, conic).size
        kept_size = risk.caps(kept).sum() * guess_score_unit(problem, whole_size)
        size = max(min(kept_size, whole_size or kept_size), risk.penalty.value(start.point.w))
        judge = _Judge(problem, conic, self.fixed, size, guess_variable_units(problem, whole_size))
        return Retry(self.backend, judge).solve(conic, context)


@dataclass(frozen=True)
class _Judge(Judge[RiskCandidate]):
    """Certifies on all the rows of `problem`. The sizes are known, so it learns nothing."""

    problem: RiskProblem
    conic: Problem
    fixed: Array
    known_size: float
    known_units: Units

    @property
    def size(self) -> float:
        return self.known_size

    def units(self) -> Units:
        return self.known_units

    def certify(self, iterate: ConicIterate, scaled: Scaled) -> RiskCandidate:
        w, a, mu = self.problem.risk.read(self.conic, iterate)
        return certify(self.problem, w, np.hstack([a, self.fixed]), mu)

    def learn(self, found: RiskCandidate) -> None:
        return
