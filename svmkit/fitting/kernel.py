"""Fitting with a kernel: through the dual, or through features L with K = LLᵀ.

For f = Σ βⱼ k(x, xⱼ) + b, the scores Kβ / ‖w‖ are the rows' coordinates along w in feature space.
On that one feature the linear certificate applies unchanged.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from svmkit.core.convexity import is_semidefinite
from svmkit.core.errors import NotSeparableError, TooLargeError, UnsupportedProblemError
from svmkit.core.features import centred
from svmkit.core.limits import require_memory
from svmkit.core.matrices import distinct_rows, largest, stored
from svmkit.core.types import EPS, Array, Matrix
from svmkit.fitting.assembly import assembled, certified, row_values
from svmkit.fitting.conditioning import Scales, measured, of_rows
from svmkit.fitting.data import LocalData
from svmkit.fitting.dataset import Binary
from svmkit.fitting.decomposition import Decomposition, has_dual
from svmkit.fitting.direct import Answer, Examiner, Outcome
from svmkit.fitting.options import Options
from svmkit.fitting.separability import SUGGESTION, renumbered, separator, solved
from svmkit.formulations.base import Composed
from svmkit.formulations.composite import Composite
from svmkit.formulations.gram import factored, symmetric
from svmkit.formulations.primal import settled
from svmkit.formulations.rows import Rows
from svmkit.kernels import Kernel
from svmkit.model.functions import KernelFunction
from svmkit.model.single import Model

MOST_FACTORED_ROWS = 3000


@dataclass(frozen=True)
class _Expansion(Answer):
    """An answer whose one weight multiplies the unit vector with these coefficients and scores."""

    coefficients: Array | None = None
    scores: Array | None = None


def fit_kernel(formulation: Composed, binary: Binary, options: Options) -> Model:
    data = binary.data
    if not isinstance(data, LocalData):
        raise UnsupportedProblemError(
            "A kernel fit compares rows with each other, so it cannot run where distributed data "
            "lies. Call .compute() on the data, or on a sample of it."
        )
    require_memory(32.0 * stored(data.X), f"A kernel fit on {data.n:,} rows", "Use a sample, or no kernel.")
    kernel, scales = binary.memory["kernel"]
    composite = formulation.compose(1, binary.totals)
    data = data.shifted(scales.centre, scales.y_centre)
    rows, numbers = data.weighted_rows()
    landmarks = kernel.landmarks(rows.X, numbers if binary.index is None else binary.index[numbers])
    try:
        outcome = _KernelFit(formulation, binary.totals, rows, kernel, landmarks, scales, options).run()
    except NotSeparableError as error:
        raise renumbered(error, numbers, data.n) from None
    answer = outcome.answer
    if not isinstance(answer, _Expansion):
        return certified(None, outcome.attempts, options)
    assert answer.coefficients is not None and answer.scores is not None
    point = answer.primal.point
    beta = point.w[0] * answer.coefficients
    used = np.flatnonzero(beta)

    scores, absent = np.empty(data.n), np.flatnonzero(data.source.weight == 0)
    scores[numbers] = point.w[0] * answer.scores
    scores[absent] = kernel.apply(centred(data.X[absent], data.centre), landmarks[used], beta[used])
    alpha = np.bincount(numbers, composite.alpha(answer.bound.a), data.n)
    values = row_values(composite, point, scales, data.source, data.source.residual_of(scores, point.b, point.level), alpha)

    def function(factor: float, offset: float) -> KernelFunction:
        return KernelFunction(kernel, landmarks[used], factor * beta[used], offset, scales.centre)

    model = assembled(formulation, binary, composite, scales, options, answer, outcome.attempts, function, values, rows)
    return certified(model, outcome.attempts, options)


def kernel_for(formulation: Composed, data: LocalData, totals: Array) -> tuple[Kernel, Scales]:
    """The kernel with its settings fixed on all the data, and the centres that it allows."""
    kernel = formulation.kernel.resolved(data.source.X, data.source.weight)
    scales = measured(data, totals, centre=True)
    return kernel, replace(
        scales,
        centre=scales.centre if kernel.shift_invariant else None,
        y_centre=scales.y_centre if formulation.intercept else 0.0,
    )


@dataclass
class _KernelFit:
    formulation: Composed
    totals: Array
    rows: Rows
    kernel: Kernel
    landmarks: Matrix
    scales: Scales
    options: Options

    def __post_init__(self) -> None:
        self.composite: Composite = self.formulation.compose(1, self.totals)

    def run(self) -> Outcome:
        composite, options, n = self.composite, self.options, len(self.rows)
        small = n <= MOST_FACTORED_ROWS
        if not has_dual(composite):
            if not small:
                raise TooLargeError(
                    f"{type(self.formulation).__name__} takes a kernel through a factor of the whole "
                    f"matrix, on at most {MOST_FACTORED_ROWS:,} rows; X has {n:,}. Use a sample."
                )
            return self._by_factor(factored(self._matrix()), exact=True)
        L = None
        if small and not self.kernel.always_semidefinite and not is_semidefinite(K := symmetric(self._matrix())):
            L = factored(K)
            # With few directions left, what was clipped is most of the matrix's spectrum.
            if L.shape[1] <= n / 2:
                return self._by_factor(L, exact=False)
        state = Decomposition(composite, self.rows, self.kernel, self.landmarks, self._certify, options)
        outcome = state.run()
        if outcome.error(composite) <= options.tol or options.deadline.passed:
            return outcome
        if small:
            other = self._by_factor(factored(self._matrix()) if L is None else L, exact=L is None)
            best = min(outcome, other, key=lambda candidate: candidate.error(composite))
            return replace(best, attempts=outcome.attempts + other.attempts)
        if composite.must_separate:
            suspects = np.union1d(np.argsort(-state.a)[: MOST_FACTORED_ROWS // 3], state.block)
            self._test_separability(suspects)
        return outcome

    def _matrix(self, index: Array | slice = slice(None)) -> Array:
        return self.kernel(self.rows.X[index], self.landmarks[index])

    def _certify(self, state: Decomposition) -> Answer:
        beta = state.beta
        # Rounding in Kβ blurs ‖w‖², and with it both the objective and the bound.
        blur = EPS * state.kernel_size * float(beta @ beta)
        if state.travel and blur > 1e-3 * self.options.tol * abs(state.a @ state.form.gain) > 0:
            state.refresh()
        length = np.sqrt(max(beta @ state.scores, blur, 1e-300))
        line = replace(self.rows, X=state.scores[:, None] / length)
        examiner = Examiner(self.composite, line, of_rows(line, self.scales))
        answer = examiner.answer(np.array([length / state.ridge]), state.multipliers, np.empty(0))
        conjugates = [self.composite.penalty.conjugate(np.array([v])) for v in (length, np.sqrt(length**2 + blur))]
        (k, sharp), (k_blurred, blurred) = conjugates
        bound = replace(answer.bound, value=answer.bound.value * k_blurred / k - (blurred - sharp))
        return _Expansion(answer.primal, bound, coefficients=beta / length, scores=line.X[:, 0])

    def _by_factor(self, L: Array, *, exact: bool) -> Outcome:
        """Solve the linear problem on L. If `exact`, LLᵀ is the kernel's matrix and not a repair."""
        features = replace(self.rows, X=L)
        scales, composite = of_rows(features, self.scales), self.formulation.compose(L.shape[1], self.totals)
        try:
            outcome = solved(composite, features, scales, self.options)
        except NotSeparableError as error:
            self._confirm(error, np.arange(len(L)))
            return Outcome(None, ())
        if outcome.answer is None:
            return outcome
        answer, w = outcome.answer, outcome.answer.primal.point.w
        support = np.flatnonzero(answer.bound.a.any(axis=0))
        beta = np.zeros(len(L))
        if w.any():
            beta[support] = scipy.linalg.lstsq(L[support].T, w)[0]
        length = float(np.linalg.norm(beta @ L)) or 1.0
        scores = self.kernel.apply(self.rows.X, self.landmarks, beta) if exact else L @ (beta @ L)
        line = replace(self.rows, X=scores[:, None] / length)
        primal = settled(self.composite, line, np.array([length * w.any()]), np.array([largest(line.X) or 1.0]), None)
        route = ("factored", *answer.route)
        return replace(outcome, answer=_Expansion(primal, answer.bound, answer.backend, route, beta / length, line.X[:, 0]))

    def _test_separability(self, index: Array) -> None:
        """Rows that cannot be separated prove the same of all rows."""
        features = replace(self.rows[index], X=factored(self._matrix(index)))
        composite = self.formulation.compose(features.X.shape[1], self.totals)
        try:
            separator(composite, features, of_rows(features, self.scales), self.options)
        except NotSeparableError as error:
            self._confirm(error, index)

    def _confirm(self, error: NotSeparableError, index: Array) -> None:
        """Raise the verdict, unless it comes only from the factor's finite precision."""
        rows = self.rows
        weights = None if error.weights is None else np.bincount(index, error.weights, len(rows))
        if self.kernel.strictly_definite:
            group = distinct_rows(rows.X)[1]
            clashes = np.intersect1d(group[rows.y > 0], group[rows.y < 0])
            if not len(clashes):
                return
            weights = np.zeros(len(rows))
            weights[[np.argmax((group == clashes[0]) & (rows.y == sign)) for sign in (-1, 1)]] = 1.0
        message = f"The classes are not separable with the kernel {self.kernel} (the proof is in this error's .weights). {SUGGESTION}"
        raise NotSeparableError(str(error) if weights is None else message, weights) from None
