"""A kernel problem as a linear one, on the kernel's own features.

A kernel matrix squares the range of the features, and can lose all but the largest. The features
themselves can be centred and scaled as any data is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from svmkit.base.errors import NotSeparableError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.memory import require_memory
from svmkit.base.types import EPS, Array
from svmkit.data.chunks import LocalData
from svmkit.data.rows import Point
from svmkit.data.statistics import column_statistics
from svmkit.kernels import Kernel
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.primal import recover_primal
from svmkit.risk.iterate import Expansion, RiskIterate, Stored
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.hard_margin.dual_separability import blame_kernel
from svmkit.solvers.interface import Context, RiskSolver, best_of
from svmkit.solvers.step import Step

# The features are held as they are and centred.
_BYTES_PER_ENTRY = 16.0


@dataclass(frozen=True)
class OnFeatures(RiskSolver):
    """For a kernel with a `feature_map`. `inner` solves the linear problem."""

    inner: RiskSolver

    def describe(self, problem: RiskProblem) -> Step:
        features = None if problem.kernel is None else problem.kernel.feature_map()
        assert features is not None
        count = features.count(problem.data.d)
        action = (
            f"Write out the kernel's {count:,} features as columns L, and fit them as linear data"
        )
        return Step("monomials", action, branches=self.inner.describe(problem).branches)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        assert problem.kernel is not None
        features, data = problem.kernel.feature_map(), problem.data
        assert features is not None
        landmarks = features.list_landmarks(data.d)
        require_memory(
            _BYTES_PER_ENTRY * data.n * len(landmarks),
            f"Writing out {len(landmarks):,} features for {data.n:,} rows",
            "Use a sample, or a lower degree.",
        )
        values = np.ascontiguousarray(features(problem.rows.X, landmarks))
        linear = _state_linear(problem, values)
        first = start and _forward(problem, linear, start)
        try:
            found = best_of(self.inner.solve(linear, context, first), context.tol)
        except NotSeparableError as error:
            raise (
                error if error.weights is None else blame_kernel(problem, error.weights)
            ) from None
        yield found and _back(linear, found, features, landmarks, values).prepend_step("monomials")


def _state_linear(problem: RiskProblem, values: Array) -> RiskProblem:
    data = LocalData(replace(problem.rows, X=values))
    found = column_statistics(data, problem.totals, centre=problem.risk.intercept)
    statistics = replace(problem.statistics, spread=found.spread, centre=found.centre)
    risk = problem.risk.with_features(data.d)
    return RiskProblem(risk, data.with_centres(found.centre, 0.0), statistics, problem.totals)


def _forward(problem: RiskProblem, linear: RiskProblem, start: RiskIterate) -> RiskIterate | None:
    """The linear function that is nearest to the start's scores."""
    if start.expansion is None:
        return None
    spread, constant = linear.statistics.spread, float(problem.risk.intercept)
    columns = np.column_stack([linear.rows.X / spread, np.full(linear.data.n, constant)])
    solution = scipy.linalg.lstsq(columns, problem.data.column(start.expansion.scores))[0]
    w, b = solution[:-1] / spread, start.point.b + solution[-1]
    return RiskIterate(Point(w, b, start.point.level))


def _back(
    linear: RiskProblem, found: RiskCandidate, features: Kernel, landmarks: Array, values: Array
) -> RiskCandidate:
    """The objective is taken again on the features uncentred, as the model computes them."""
    assert found.iterate.alpha is not None
    length = float(np.linalg.norm(found.iterate.point.w))
    direction = found.iterate.point.w / (length or 1.0)
    scores = values @ direction
    risk, line = linear.risk.with_features(1), replace(linear.rows, X=scores[:, None])
    term_size = np.array([max_abs(np.abs(values) @ np.abs(direction)) or 1.0])
    primal = recover_primal(risk, line, np.array([length]), term_size, None)
    w = primal.point.w[0] * direction
    scores, error = primal.point.w[0] * scores, EPS * float(term_size @ primal.point.w)
    expansion = Expansion(landmarks[w != 0], w[w != 0], Stored(scores), error, kernel=features)
    alpha = Stored(linear.data.column(found.iterate.alpha))
    iterate = RiskIterate(primal.point, alpha=alpha, expansion=expansion)
    return replace(
        found, iterate=iterate, evidence=replace(found.evidence, risk=risk, primal=primal)
    )
