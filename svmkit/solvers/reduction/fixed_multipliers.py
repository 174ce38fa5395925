"""A band's merged rows as a linear cost.

As rows they outweigh the others a thousandfold, and a solver's relative tolerance then no longer
resolves the rows that decide the answer.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.types import Array
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import Scaled, Units
from svmkit.data.rows import Point
from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.problem import RiskProblem
from svmkit.risk.units import guess_score_unit, guess_variable_units
from svmkit.solvers.conic.retry import Retry
from svmkit.solvers.interface import Context
from svmkit.solvers.whole import GapJudge


def solve_with_fixed_multipliers(
    problem: RiskProblem, fixed: Array, guess: Point, backend: Backend, context: Context
) -> RiskCandidate | None:
    """One call. `fixed` has a column for each of the last rows: its multipliers at `guess`."""
    risk, split = problem.risk, problem.data.n - fixed.shape[1]
    kept, merged = problem.rows[:split], problem.rows[split:]
    conic = risk.build(kept, risk.frame_with_fixed_multipliers(merged, fixed))
    reward = risk.margin.reward * risk.margin.sets_unit
    whole_size = reward * abs(guess.level) if reward else GapJudge(problem, conic).size
    kept_size = risk.caps(kept).sum() * guess_score_unit(problem, whole_size)
    size = max(min(kept_size, whole_size or kept_size), risk.penalty.value(guess.w))
    judge = _Judge(problem, conic, fixed, size, guess_variable_units(problem, whole_size))
    return next(Retry(backend, judge).solve(conic, context))


@dataclass(frozen=True)
class _Judge:
    """Certifies on all the rows of `problem`."""

    problem: RiskProblem
    conic: Problem
    fixed: Array
    size: float
    hints: Units

    def units(self) -> Units:
        return self.hints

    def certify(self, iterate: ConicIterate, scaled: Scaled) -> RiskCandidate:
        w, a, mu = self.problem.risk.read(self.conic, iterate)
        return certify(self.problem, w, np.hstack([a, self.fixed]), mu)

    def learn(self, found: RiskCandidate) -> None:
        """No other call follows."""
