"""What can go wrong with a kernel: an indefinite matrix, rounding, and inseparable classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import DataError, Mention, Message, NotSeparableError
from svmkit.base.matrices import pick_smallest
from svmkit.base.types import Array
from svmkit.data.statistics import column_statistics
from svmkit.kernels.factors import BEYOND_FLOAT64, ends_sharply, full_factor
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.kernel import is_hopeless
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, passes
from svmkit.solvers.separability import SUGGESTION, find_clash, find_separator

# Negative eigenvalues that could move the objective by more than this share make it another model.
_HARMLESS_DEFICIT = 1e-3
# The test of separability factors the matrix of so many rows.
_TESTED_ROWS = 1000


@dataclass(frozen=True)
class KernelChecks(RiskSolver):
    """Refuses an indefinite kernel, and says what stood in the way if `inner` misses."""

    inner: RiskSolver

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        deficit = problem.spectrum.deficit
        if problem.risk.must_separate and (weights := find_clash(problem.rows)) is not None:
            raise kernel_verdict(problem, weights)
        for found in self.inner.solve(problem, context, start):
            if found and passes(found, context.tol) and _deficit_matters(problem, found):
                raise DataError(_deficit_cause(deficit))
            yield found
            if found and is_hopeless(problem, found, context.tol):
                context.causes.append(
                    "The margin is too close to 0 for float64 to resolve: the classes overlap too "
                    "much for this formulation. Raise nu, or use SoftMargin."
                )
                return
        if deficit > BEYOND_FLOAT64:
            context.causes.append(_deficit_cause(deficit))
        if not _resolves_features(problem):
            context.causes.append(
                "The features differ so much in size that float64 loses the small ones in the "
                "kernel's values. Standardise the features."
            )


@dataclass(frozen=True)
class TestingSeparability(RiskSolver):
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


def _deficit_matters(problem: RiskProblem, found: RiskCandidate) -> bool:
    """A matrix that is indefinite by rounding may have no optimum near a stationary point."""
    if not (deficit := problem.spectrum.deficit):
        return False
    assert found.iterate.expansion is not None
    moved, penalty = deficit * found.iterate.expansion.term_size / 2, problem.risk.penalty
    if penalty.radius < np.inf:
        return moved > _HARMLESS_DEFICIT
    ridge = penalty.ridge(abs(found.iterate.point.w[0])) or 0.0
    return ridge * moved > _HARMLESS_DEFICIT * abs(found.evidence.primal.objective)


def _deficit_cause(deficit: float) -> str:
    return (
        "The kernel matrix is not positive semidefinite: it has negative eigenvalues of "
        f"{deficit:.0e} times its entries, as rounding leaves, and here they are large enough to "
        "change the model. Form the matrix in float64, from standardised features."
    )


def _resolves_features(problem: RiskProblem) -> bool:
    """Whether the smallest feature still shows in the kernel's values beside the largest."""
    statistics = column_statistics(problem.data, problem.totals, centre=True)
    centre = 0.0 if statistics.centre is None else np.abs(statistics.centre)
    return problem.gram.kernel.resolves(
        (statistics.spread + centre).max() / statistics.spread.min()
    )


def is_complete(problem: RiskProblem, L: Array) -> bool:
    """Whether the kernel's rounding is unlikely to hide a direction of its feature space from L."""
    return ends_sharply(L) and _resolves_features(problem)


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
    raise kernel_verdict(problem, np.bincount(index, error.weights, problem.data.n)) from None


def kernel_verdict(problem: RiskProblem, weights: Array) -> NotSeparableError:
    cause = f"The classes are not separable with the kernel {problem.kernel}"
    proof = Mention(" (the proof is in this error's .weights)")
    message = Message(cause, ", to the rounding of its matrix", proof, ". ", SUGGESTION)
    return NotSeparableError(message, weights)
