"""What can go wrong with a kernel matrix: negative eigenvalues, and rounding."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmkit.base.errors import DataError
from svmkit.kernels.matrix.factors import BEYOND_FLOAT64
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.kernel import is_hopeless, resolves_features
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.hard_margin.dual_separability import blame_kernel
from svmkit.solvers.hard_margin.separability import find_clash
from svmkit.solvers.interface import Context, RiskSolver, RiskWrapper, passes

# Negative eigenvalues that could move the objective by more than this share make it another model.
_HARMLESS_DEFICIT = 1e-3


@dataclass(frozen=True)
class KernelChecks(RiskWrapper):
    """Refuses an indefinite kernel, and says what stood in the way if `inner` misses."""

    inner: RiskSolver

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        deficit = problem.spectrum.deficit
        if problem.risk.must_separate and (weights := find_clash(problem.rows)) is not None:
            raise blame_kernel(problem, weights)
        for found in self.inner.solve(problem, context, start):
            if found and passes(found, context.tol) and _deficit_matters(problem, found):
                raise DataError(_describe_deficit(deficit))
            yield found
            if found and is_hopeless(problem, found, context.tol):
                context.causes.append(
                    "The margin is too close to 0 for float64 to resolve: the classes overlap too "
                    "much for this formulation. Raise nu, or use SoftMargin."
                )
                return
        if deficit > BEYOND_FLOAT64:
            context.causes.append(_describe_deficit(deficit))
        if not resolves_features(problem):
            context.causes.append(
                "The features differ so much in size that float64 loses the small ones in the "
                "kernel's values. Standardise the features."
            )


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


def _describe_deficit(deficit: float) -> str:
    return (
        "The kernel matrix is not positive semidefinite: it has negative eigenvalues of "
        f"{deficit:.0e} times its entries, as rounding leaves, and here they are large enough to "
        "change the model. Form the matrix in float64, from standardised features."
    )
