"""A kernel problem as a linear one, on features L with K = LLᵀ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import NotSeparableError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.memory import require_memory
from svmkit.base.types import EPS, Array
from svmkit.data.chunks import LocalData
from svmkit.data.rows import Point
from svmkit.data.statistics import column_statistics
from svmkit.kernels.base import FeatureMap
from svmkit.kernels.matrix.factors import find_coefficients, solve_least_squares
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.kernel import certify_expansion, is_complete, weaken_bound
from svmkit.risk.certificate.primal import recover_primal
from svmkit.risk.iterate import Expansion, RiskIterate, Stored
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.hard_margin.dual_separability import blame_kernel, confirm_inseparable
from svmkit.solvers.interface import Context, RiskSolver, best_of
from svmkit.solvers.step import Step

# Monomials are held as they are and centred.
_BYTES_PER_ENTRY = 16.0


@dataclass(frozen=True)
class OnFeatures(RiskSolver):
    """`inner` solves the linear problem on the L that `factor` gives.

    Without a `factor`, L holds the values of the kernel's `feature_map`.
    """

    inner: RiskSolver
    factor: Callable[[RiskProblem], Array] | None = None

    def describe(self, problem: RiskProblem) -> Step:
        if self.factor is None:
            count = _get_feature_map(problem).count(problem.data.d)
            action = f"Write out the kernel's {count:,} features as columns L, and fit them"
        else:
            action = "Write the kernel matrix as LLᵀ, and fit L"
        branches = self.inner.describe(problem).branches
        return Step(self._name, f"{action} as linear data", branches=branches)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        features = _Factor(problem, self.factor(problem)) if self.factor else _Monomials(problem)
        first = start and _translate_start(problem, features.linear, start)
        try:
            found = best_of(self.inner.solve(features.linear, context, first), context.tol)
        except NotSeparableError as error:
            features.confirm_inseparable(error)
            found = None
        yield found and features.restore(found).prepend_step(self._name)

    @property
    def _name(self) -> str:
        return "factored" if self.factor else "monomials"


@dataclass(frozen=True)
class OnLandmarks(RiskSolver):
    """`inner` on a problem that was stated on the features of the low-rank kernel `name`."""

    inner: RiskSolver
    name: str

    def describe(self, problem: RiskProblem) -> Step:
        action = f"Take the kernel's values at {problem.data.d:,} landmarks as linear data"
        return Step(self.name, action, branches=(self.inner.describe(problem),))

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        for found in self.inner.solve(problem, context, start):
            yield found and found.prepend_step(self.name)


def _translate_start(
    problem: RiskProblem, linear: RiskProblem, start: RiskIterate
) -> RiskIterate | None:
    """The linear function that is nearest to the start's scores."""
    if start.expansion is None:
        return None
    spread, constant = linear.statistics.spread, float(problem.risk.intercept)
    columns = np.column_stack([linear.rows.X / spread, np.full(linear.data.n, constant)])
    solution = solve_least_squares(columns, problem.data.column(start.expansion.scores))
    w, b = solution[:-1] / spread, start.point.b + solution[-1]
    return RiskIterate(Point(w, b, start.point.level))


class _Factor:
    """Features that are only as precise as the kernel matrix that they come from."""

    def __init__(self, problem: RiskProblem, L: Array) -> None:
        self.problem, self.linear = problem, problem.on_features(replace(problem.rows, X=L))

    def confirm_inseparable(self, error: NotSeparableError) -> None:
        confirm_inseparable(self.problem, error, np.arange(self.linear.data.n), self.linear.rows.X)

    def restore(self, found: RiskCandidate) -> RiskCandidate:
        """The answer on L, judged on the kernel matrix itself."""
        assert found.iterate.alpha is not None
        problem, L, bound = self.problem, self.linear.rows.X, found.evidence.bound
        gram, alpha = problem.gram, self.linear.data.column(found.iterate.alpha)
        # An optimum of exactly 0 leaves no room for rounding, so there the factor must be trusted.
        is_exact_zero = not found.evidence.primal.objective and is_complete(problem, L)
        if not (is_exact_zero or problem.spectrum.is_low_rank_plus_noise):
            signed = alpha * problem.rows.sign
            on_factor = float(np.linalg.norm(signed @ L))
            on_matrix = float(signed @ gram.product(signed))
            bound = weaken_bound(problem, bound, on_factor, on_matrix, gram.rounding_error(signed))
        w, support, beta = found.iterate.point.w, np.flatnonzero(alpha), np.zeros(len(L))
        if w.any() and len(support):
            beta[support] = find_coefficients(L[support], w, gram.is_centred)
        multipliers = RiskIterate(found.iterate.point, alpha=Stored(alpha))
        restored = certify_expansion(problem, beta, multipliers, bound)
        return restored.credited(found)


class _Monomials:
    """The kernel's own features, which can be centred and scaled as any data is.

    A kernel matrix squares their range, and can lose all but the largest.
    """

    def __init__(self, problem: RiskProblem) -> None:
        self.problem, self.features = problem, _get_feature_map(problem)
        self.landmarks = self.features.list_landmarks(problem.data.d)
        n, count = problem.data.n, len(self.landmarks)
        require_memory(
            _BYTES_PER_ENTRY * n * count,
            f"Writing out {count:,} features for {n:,} rows",
            "Use a sample, or a lower degree.",
        )
        self.values = np.ascontiguousarray(self.features(problem.rows.X, self.landmarks))
        data = LocalData(replace(problem.rows, X=self.values))
        found = column_statistics(data, problem.totals, centre=problem.risk.intercept)
        statistics = replace(problem.statistics, spread=found.spread, centre=found.centre)
        risk, centred = problem.risk.with_features(count), data.with_centres(found.centre, 0.0)
        self.linear = RiskProblem(risk, centred, statistics, problem.totals)

    def confirm_inseparable(self, error: NotSeparableError) -> None:
        weights = error.weights
        raise (error if weights is None else blame_kernel(self.problem, weights)) from None

    def restore(self, found: RiskCandidate) -> RiskCandidate:
        """The objective is taken again on the features uncentred, as the model computes them."""
        assert found.iterate.alpha is not None
        linear, values, landmarks = self.linear, self.values, self.landmarks
        length = float(np.linalg.norm(found.iterate.point.w))
        direction = found.iterate.point.w / (length or 1.0)
        scores = values @ direction
        risk, line = linear.risk.with_features(1), replace(linear.rows, X=scores[:, None])
        term_size = np.array([max_abs(np.abs(values) @ np.abs(direction)) or 1.0])
        primal = recover_primal(risk, line, np.array([length]), term_size, None)
        w = primal.point.w[0] * direction
        scores, error = primal.point.w[0] * scores, EPS * float(term_size @ primal.point.w)
        expansion = Expansion(
            landmarks[w != 0], w[w != 0], Stored(scores), error, kernel=self.features
        )
        alpha = Stored(linear.data.column(found.iterate.alpha))
        iterate = RiskIterate(primal.point, alpha=alpha, expansion=expansion)
        return replace(
            found, iterate=iterate, evidence=replace(found.evidence, risk=risk, primal=primal)
        )


def _get_feature_map(problem: RiskProblem) -> FeatureMap:
    features = None if problem.kernel is None else problem.kernel.feature_map()
    assert features is not None
    return features
