"""The methods of the coordinate backend for rows with no kernel."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.coordinate.linear.rounds import CoordinateDescent, descend
from svmkit.backends.coordinate.linear.row_order import copy_by_row
from svmkit.backends.method import Answer, Method
from svmkit.base.deadline import Deadline
from svmkit.conic.solution import Status
from svmkit.risk.certificate import certify
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem, leave_in_place


@dataclass(frozen=True)
class _Descending(Method):
    """The setting `max_passes` limits its work, which is also what its iterations count."""

    takes_start = True

    @abstractmethod
    def begin(self, problem: RiskProblem, start: RiskIterate | None) -> CoordinateDescent: ...

    def run(
        self, problem: RiskProblem, tol: float, deadline: Deadline, start: RiskIterate | None
    ) -> Iterator[Answer]:
        """A copy may give the first answer. If that is not enough, the rows themselves go on."""
        problem, spent = leave_in_place(problem), 0
        most_passes = self.settings.get("max_passes", math.inf)
        if (copied := copy_by_row(problem)) is not None:
            yield (first := next(descend(self.begin(copied, start), tol, deadline, most_passes)))
            if first.status == Status.LIMIT:
                return
            start, spent = _start_at(problem, first), first.iterations
        for answer in descend(self.begin(problem, start), tol, deadline, most_passes):
            yield replace(answer, iterations=spent + answer.iterations)


@dataclass(frozen=True)
class OnMultipliers(_Descending):
    name = "dual descent"
    action = "Move one row's multiplier at a time, and finish with Newton steps if that is slow"

    def refuses(self, problem: RiskProblem) -> str | None:
        risk = problem.risk
        if not risk.penalty.ridge(1.0) or risk.has_firm_ball:
            return "The penalty is not one on ‖w‖₂."
        if _has_moving_ridge(problem) and risk.margin.reward:
            return "The margin is a variable, and the penalty is not ½‖w‖²."
        return _find_obstacle(problem) if risk.is_quadratic else risk.find_dual_obstacle()

    def begin(self, problem: RiskProblem, start: RiskIterate | None) -> CoordinateDescent:
        from svmkit.backends.coordinate.linear.descent_state import DescentState
        from svmkit.backends.coordinate.linear.dual_descent import DualDescent
        from svmkit.backends.coordinate.linear.ridge_search import RidgeSearch

        state = DescentState(problem)
        if start is not None:
            state.start_from(start)
        plain = DualDescent(state)
        return RidgeSearch(plain) if _has_moving_ridge(problem) else plain


@dataclass(frozen=True)
class OnWeights(_Descending):
    name = "primal descent"
    action = "Minimise a quadratic model of the loss by one weight at a time, and repeat"

    def refuses(self, problem: RiskProblem) -> str | None:
        risk = problem.risk
        if not risk.is_smooth:
            return "The loss has a kink."
        if risk.penalty.split() is None:
            return "The penalty is not a sum over the features."
        return "The margin is a variable." if risk.margin.reward else _find_obstacle(problem)

    def begin(self, problem: RiskProblem, start: RiskIterate | None) -> CoordinateDescent:
        from svmkit.backends.coordinate.linear.primal_descent import PrimalDescent

        return PrimalDescent(problem, start)


def _start_at(problem: RiskProblem, answer: Answer) -> RiskIterate:
    assert answer.w is not None
    return certify(problem, answer.w, answer.a, np.empty(0)).iterate


def _has_moving_ridge(problem: RiskProblem) -> bool:
    """Whether the penalty acts like another multiple of ½‖w‖² at some length of w."""
    return any(problem.risk.penalty.ridge(length) != 1 for length in (1.0, 2.0))


def _find_obstacle(problem: RiskProblem) -> str | None:
    return problem.risk.find_coupling() if problem.kernel is None else "The problem has a kernel."


LINEAR_METHODS: tuple[type[Method], ...] = (OnMultipliers, OnWeights)
