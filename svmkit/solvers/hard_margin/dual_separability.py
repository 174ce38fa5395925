"""The test of separability where the dual is solved, with or without a kernel.

The slack LP of `separability.py` needs features. A kernel has them only as a factor of its matrix,
which is affordable for a few rows and may lose directions to rounding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import Mention, Message, NotSeparableError
from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.types import Array
from svmkit.kernels.matrix.factors import full_factor
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.kernel import is_complete
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.hard_margin.separability import SUGGESTION, find_separator
from svmkit.solvers.interface import Context, RiskSolver, RiskWrapper, passes

# The test of separability factors the matrix of so many rows.
_TESTED_ROWS = 1000


@dataclass(frozen=True)
class TestingSeparability(RiskWrapper):
    """For a hard form whose dual `inner` solves: after a miss, `tester` is given the slack LP.

    That takes the rows of the largest multipliers, which have grown without limit if there is no
    separator.
    """

    inner: RiskSolver
    tester: RiskSolver

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        is_tested = False
        for found in self.inner.solve(problem, context, start):
            if found and not (is_tested or passes(found, context.tol) or context.deadline.passed):
                assert found.iterate.a is not None
                is_tested = True
                self._test(problem, context, found.iterate.a.sum(axis=0))
            yield found

    def _test(self, problem: RiskProblem, context: Context, suspicion: Array) -> None:
        if problem.kernel is not None:
            raise_if_inseparable(problem, self.tester, context, suspicion)
            return
        count = max(_TESTED_ROWS, int(np.count_nonzero(suspicion)))
        index = np.sort(pick_smallest(-suspicion, count))
        try:
            find_separator(problem.on_rows(problem.rows[index]), self.tester, context)
        except NotSeparableError as error:
            raise error.renumber(index, problem.data.n) from None


def raise_if_inseparable(
    problem: RiskProblem, solver: RiskSolver, context: Context, suspicion: Array
) -> None:
    """With a kernel only the most suspect rows are tested: what holds of them holds of all."""
    if problem.kernel is None:
        find_separator(problem, solver, context)
    elif not problem.kernel.strictly_definite:
        index = np.sort(pick_smallest(-suspicion, _TESTED_ROWS))
        L = full_factor(problem.gram[index]).L
        try:
            find_separator(problem.on_features(replace(problem.rows[index], X=L)), solver, context)
        except NotSeparableError as error:
            confirm_inseparable(problem, error, index, L)


def confirm_inseparable(
    problem: RiskProblem, error: NotSeparableError, index: Array, L: Array
) -> None:
    """Raise the verdict on the factor L of the rows `index`, unless only L's precision made it."""
    if problem.gram.kernel.strictly_definite or not is_complete(problem, L):
        return
    if error.weights is None:
        raise error
    raise blame_kernel(problem, np.bincount(index, error.weights, problem.data.n)) from None


def blame_kernel(problem: RiskProblem, weights: Array) -> NotSeparableError:
    cause = f"The classes are not separable with the kernel {problem.kernel}"
    proof = Mention(" (the proof is in this error's .weights)")
    message = Message(cause, ", to the rounding of its matrix", proof, ". ", SUGGESTION)
    return NotSeparableError(message, weights)
