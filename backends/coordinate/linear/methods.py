"""The methods of the coordinate backend for rows with no kernel."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

from svmkit.backends.coordinate.linear.rounds import CoordinateDescent, descend
from svmkit.backends.coordinate.linear.row_order import copy_by_row
from svmkit.backends.method import Method
from svmkit.backends.together import Batch, BatchAnswer
from svmkit.base.deadline import Deadline
from svmkit.base.types import Matrix
from svmkit.conic.solution import Status
from svmkit.dual.ascent import Ascent
from svmkit.dual.problem import DualProblem
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.answer import Answer
from svmkit.risk.certificate import certify
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem, leave_in_place
from svmkit.risk.traits import OF_A_QP_DUAL, Trait, list_traits


@dataclass(frozen=True)
class _Descending(Method):
    """Its iterations count passes over X."""

    takes_start = True

    @abstractmethod
    def begin(self, problem: RiskProblem, start: RiskIterate | None) -> CoordinateDescent: ...

    def run(
        self, problem: RiskProblem, tol: float, deadline: Deadline, start: RiskIterate | None
    ) -> Iterator[Answer]:
        """A copy may give the first answer. If that is not enough, the rows themselves go on."""
        problem, spent, most_passes = leave_in_place(problem), 0, self.most_passes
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
    takes = OF_A_QP_DUAL - {Trait.KERNEL, Trait.BALL} | {
        Trait.CONSTRAINTS,
        Trait.COUPLED_CONSTRAINTS,
    }
    takes_dual = True

    def open_dual(self, dual: DualProblem, gram: Gram, sums: Matrix, deadline: Deadline) -> Ascent:
        from svmkit.backends.coordinate.kernel.pairwise_blocks import PairwiseBlocks
        from svmkit.backends.coordinate.linear.sweeping import SweepingAscent

        assert not sums.shape[0]
        blocks = PairwiseBlocks(0, self.cache_bytes, deadline)
        return SweepingAscent(dual, gram, blocks, deadline)

    def refuses(self, problem: RiskProblem) -> str | None:
        if {Trait.NORM_PENALTY, Trait.FREE_LEVEL} <= {*list_traits(problem)}:
            return "The margin is a variable, and the penalty is not ½‖w‖²."
        return super().refuses(problem)

    def begin(self, problem: RiskProblem, start: RiskIterate | None) -> CoordinateDescent:
        from svmkit.backends.coordinate.linear.descent_state import DescentState
        from svmkit.backends.coordinate.linear.dual_descent import DualDescent
        from svmkit.backends.coordinate.linear.ridge_search import RidgeSearch

        state = DescentState(problem)
        if start is not None:
            state.start_from(start)
        plain = DualDescent(state)
        return RidgeSearch(plain) if Trait.NORM_PENALTY in list_traits(problem) else plain


@dataclass(frozen=True)
class OnWeights(_Descending):
    name = "primal descent"
    action = "Minimise a quadratic model of the loss by one weight at a time, and repeat"
    moves = "weights"
    takes_batches = True
    takes = frozenset(
        {
            Trait.OTHER_PENALTY,
            Trait.NORM_PENALTY,
            Trait.PARABOLA,
            Trait.CURVE,
            Trait.SEVERAL_RAMPS,
            Trait.TARGETS,
            Trait.INTERCEPT,
            Trait.CONSTRAINTS,
        }
    )

    def begin(self, problem: RiskProblem, start: RiskIterate | None) -> CoordinateDescent:
        from svmkit.backends.coordinate.linear.primal_descent import PrimalDescent

        return PrimalDescent(problem, start)

    def run_batch(self, batch: Batch, tol: float, deadline: Deadline) -> BatchAnswer:
        from svmkit.backends.coordinate.linear.newton_batch import solve_batch

        return solve_batch(batch)


def _start_at(problem: RiskProblem, answer: Answer) -> RiskIterate:
    assert answer.w is not None
    return certify(problem, answer.w, answer.a, answer.mu).iterate
