"""A structured problem handed to a backend whole: build it, solve it, certify it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.memory import require_memory
from svmkit.base.types import Array
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import Scaled, Units
from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.certificate.primal import Primal, find_primal_at_zero, recover_primal
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.units import guess_size, guess_variable_units
from svmkit.solvers.conic.retry import Judge, Retry
from svmkit.solvers.interface import Context, RiskSolver
from svmkit.solvers.step import Step

# For each ramp: the bytes that a backend takes for an entry of X, and the entries that a row's
# slack and multiplier amount to.
_BYTES_PER_ENTRY_OF_X, _ENTRIES_PER_ROW = 300.0, 10
# A point this near to feasible shows the magnitude of the optimum.
_NEARLY_FEASIBLE = 1e-3


@dataclass(frozen=True)
class Whole(RiskSolver):
    """`remedy` is the advice for a problem that is too large."""

    backend: Backend
    remedy: str = "Use fewer rows or features."
    action: str = "Solve the problem on all rows at once"

    def describe(self, problem: RiskProblem) -> Step:
        return Step("", self.action, example=problem.risk.build_example)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        """No backend takes a start, so it serves only to estimate the size of the optimum."""
        data = problem.data
        require_memory(
            _BYTES_PER_ENTRY_OF_X
            * len(problem.risk.ramps)
            * (data.entries + _ENTRIES_PER_ROW * data.n),
            f"Handing the solver all {data.n:,} rows of {data.d:,} features",
            self.remedy,
        )
        context.progress.update(f"Solving on {data.n:,} rows")
        conic = problem.risk.build(problem.rows)
        judge = GapJudge(problem, conic, problem.allowed_w if start is None else start.point.w)
        return Retry(self.backend, judge, is_bounded=True).solve(conic, context)


class GapJudge(Judge[RiskCandidate]):
    """Judges points of `conic` by the gap of `problem`, and learns the size of the optimum."""

    def __init__(self, problem: RiskProblem, conic: Problem, w: Array | None = None) -> None:
        """`w` is any guess at the optimum."""
        self.problem, self.conic, self._least_size = problem, conic, np.inf
        risk, rows, spread = problem.risk, problem.rows, problem.statistics.spread
        self._zero = find_primal_at_zero(risk, rows, spread)
        if not risk.margin.sets_unit:
            self._learn_from(self._zero)
            self._learn_from(None if w is None else recover_primal(risk, rows, w, spread, None))

    @property
    def size(self) -> float | None:
        """An upper estimate of |optimum|."""
        if self._least_size < np.inf:
            return self._least_size
        return guess_size(self.problem) if self.problem.risk.margin.sets_unit else None

    def units(self) -> Units:
        return guess_variable_units(self.problem, self.size)

    def certify(self, iterate: ConicIterate, scaled: Scaled) -> RiskCandidate:
        return certify(self.problem, *self.problem.risk.read(self.conic, iterate), self._zero)

    def learn(self, found: RiskCandidate) -> None:
        if not self.problem.risk.margin.sets_unit:
            self._learn_from(found.evidence.primal)
        elif found.evidence.bound.value < 0:
            # With a free level the optimum is negative, so it is the bound that limits its size.
            self._least_size = min(self._least_size, -found.evidence.bound.value)

    def _learn_from(self, primal: Primal | None) -> None:
        if primal and primal.violation < _NEARLY_FEASIBLE and primal.objective > 0:
            self._least_size = min(self._least_size, primal.objective)
