"""The two routes to a kernel model: the dual, and features L with K = LLᵀ.

For f = Σ βⱼ k(x, xⱼ) + b, the scores Kβ / ‖w‖ are the rows' coordinates along w in feature space.
On that one feature the linear certificate applies unchanged, whichever route found β.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from svmkit.core.convexity import is_semidefinite
from svmkit.core.errors import NotSeparableError, TooLargeError
from svmkit.core.matrices import largest, smallest
from svmkit.core.types import EPS, Array, Matrix
from svmkit.fitting.conditioning import Scales, measured, of_rows
from svmkit.fitting.data import LocalData
from svmkit.fitting.dataset import Binary
from svmkit.fitting.decomposition import Decomposition, has_dual
from svmkit.fitting.direct import Answer, Examiner, Outcome
from svmkit.fitting.dual_state import DualState
from svmkit.fitting.linear import solve_linear
from svmkit.fitting.options import Options
from svmkit.fitting.separability import SUGGESTION, clash, separator
from svmkit.formulations.base import Composed
from svmkit.formulations.composite import Composite
from svmkit.formulations.duality import Bound
from svmkit.formulations.gram import clipped, ends_sharply, factored, low_rank_factor, symmetric
from svmkit.formulations.primal import settled
from svmkit.formulations.rows import Rows
from svmkit.kernels import Kernel

_MOST_FACTORED_ROWS = 3000


@dataclass(frozen=True, kw_only=True)
class Expansion(Answer):
    """An answer whose one weight multiplies the unit vector with these coefficients and scores.

    `alpha` is for all rows, and the bound's multipliers are for `rows`.
    """

    coefficients: Array
    scores: Array
    alpha: Array
    rows: Rows


@dataclass
class KernelRoutes:
    formulation: Composed
    binary: Binary
    rows: Rows
    kernel: Kernel
    landmarks: Matrix
    scales: Scales
    options: Options

    def __post_init__(self) -> None:
        self.composite: Composite = self.formulation.compose(1, self.binary.totals)
        self.diagonal = self.kernel.diagonal(self.rows.X, self.landmarks)

    def run(self) -> Outcome:
        """A kernel of low rank goes by its factor, where the dual would be degenerate."""
        composite, options, n = self.composite, self.options, len(self.rows)
        small, whole, exact = n <= _MOST_FACTORED_ROWS, None, True
        if (
            small
            and not self.kernel.always_semidefinite
            and not is_semidefinite(K := symmetric(self._matrix()))
        ):
            whole, exact = factored(K), False
        if composite.must_separate and (weights := clash(self.rows)) is not None:
            raise self._verdict(weights)
        if not (small or self.kernel.always_semidefinite):
            clipped(self._matrix(np.linspace(0, n - 1, _MOST_FACTORED_ROWS // 6).astype(int)))
        if whole is not None and whole.shape[1] <= n / 2:
            return self._by_factor(whole, exact=False)
        routes: list[Callable[[], Outcome]] = [self._by_low_rank] * (
            not self.formulation.solves_dual
        )
        if has_dual(composite):
            state = DualState(composite, self.rows, self.kernel, self.landmarks)
            routes.append(
                Decomposition(state, self._certify, self._test, options, self._is_hopeless).run
            )
        if small:
            routes.append(
                lambda: self._by_factor(
                    factored(self._matrix()) if whole is None else whole, exact=exact
                )
            )
        best = Outcome(None, ())
        for route in routes:
            best = best.or_better(route(), composite)
            if (
                best.error(composite) <= options.tol
                or options.deadline.passed
                or self._is_hopeless(best.answer)
            ):
                break
        if not (small or best.attempts or has_dual(composite)):
            raise TooLargeError(
                f"{type(self.formulation).__name__} takes a kernel through a factor of the whole "
                f"matrix, on at most {_MOST_FACTORED_ROWS:,} rows; X has {n:,}. Use a sample."
            )
        return best

    def _is_hopeless(self, answer: Answer | None) -> bool:
        """A free margin so thin that the kernel's rounding alone is about the tolerance."""
        is_thin = self.composite.margin.reward and self.kernel.strictly_definite
        if not (is_thin and isinstance(answer, Expansion)):
            return False
        pull = answer.alpha * self.rows.sign
        return self._blur(pull) > 0.05 * self.options.tol * float(pull @ self._product(pull))

    def _matrix(self, index: Array | slice = slice(None)) -> Array:
        return self.kernel(self.rows.X[index], self.landmarks[index])

    def _product(self, beta: Array) -> Array:
        used = np.flatnonzero(beta)
        return self.kernel.apply(self.rows.X, self.landmarks[used], beta[used])

    def _blur(self, beta: Array) -> float:
        """The rounding in βᵀKβ."""
        return EPS * float(beta**2 @ self.diagonal)

    def _raised(self, bound: Bound, length: float, squared: float, mass: float) -> Bound:
        """A bound that took ‖Σαyφ(x)‖ to be `length`, lowered for a squared length of `squared`."""
        (k, cost), (new_k, new_cost) = (
            self.composite.penalty.conjugate(self.composite.margin.shrink(np.array([v]), mass))
            for v in (length, np.sqrt(max(squared, length**2)))
        )
        value = bound.value * new_k / k - (new_cost - cost)
        return replace(bound, value=value if self.composite.margin.reward else max(value, 0.0))

    def _certify(self, state: DualState) -> Answer:
        beta, composite = state.beta, self.composite
        blur = self._blur(beta)
        if state.travel and blur > 1e-3 * self.options.tol * abs(state.a @ state.form.gain) > 0:
            state.refresh()
        length = max(float(beta @ state.scores), blur, 1e-300) ** 0.5
        line = replace(self.rows, X=state.scores[:, None] / length)
        examiner = Examiner(composite, line, of_rows(line, self.scales))
        answer = examiner.answer(np.array([length / state.ridge]), state.multipliers, np.empty(0))
        bound = self._raised(answer.bound, length, length**2 + blur, 0.0)
        alpha = composite.alpha(bound.a)
        return Expansion(
            answer.primal,
            bound,
            coefficients=beta / length,
            scores=line.X[:, 0],
            alpha=alpha,
            rows=self.rows,
        )

    def _by_low_rank(self) -> Outcome:
        L = low_rank_factor(self.kernel, self.rows.X, self.landmarks, self.diagonal)
        return Outcome(None, ()) if L is None else self._by_factor(L, exact=True)

    def _by_factor(self, L: Array, *, exact: bool) -> Outcome:
        """Solve the linear problem on L. Unless `exact`, LLᵀ is a repair of the matrix."""
        features = replace(self.rows, X=L)
        data, composite = (
            LocalData(features),
            self.formulation.compose(L.shape[1], self.binary.totals),
        )
        options = replace(
            self.options, reduce=self.options.reduce if len(L) > 2 * L.shape[1] else False
        )
        try:
            outcome, rows, shares = solve_linear(
                composite,
                replace(self.binary, data=data, memory={}),
                of_rows(features, self.scales),
                options,
            )
        except NotSeparableError as error:
            self._confirm(error, np.arange(len(L)), L)
            return Outcome(None, ())
        if (answer := outcome.answer) is None:
            return outcome
        w, alpha = answer.primal.point.w, np.concatenate(data.map(shares(answer.bound.a)))
        pull, bound = alpha * self.rows.sign, answer.bound
        # The shortest β on the support rows that gives w, since short ones cancel least.
        beta, support = np.zeros(len(L)), np.flatnonzero(alpha)
        if w.any():
            beta[support] = scipy.linalg.lstsq(L[support].T, w)[0]
        scores = self._product(beta) if exact else L @ (beta @ L)
        # An optimum of exactly 0 leaves no room for rounding, so there the factor must be trusted.
        if answer.primal.objective or not self._is_complete(L):
            seen = float(np.linalg.norm(pull @ L))
            squared = max(pull @ self._product(pull), seen**2) if exact else seen**2
            bound = self._raised(bound, seen, squared + self._blur(pull), alpha.sum())
        length = max(float(beta @ scores), 0.0) ** 0.5
        line = replace(self.rows, X=scores[:, None] / (length or 1.0))
        primal = settled(
            self.composite, line, np.array([length]), np.array([largest(line.X) or 1.0]), None
        )
        expansion = Expansion(
            primal,
            bound,
            answer.backend,
            ("factored", *answer.route),
            coefficients=beta / (length or 1.0),
            scores=line.X[:, 0],
            alpha=alpha,
            rows=rows,
        )
        return replace(outcome, answer=expansion)

    def _is_complete(self, L: Array) -> bool:
        """Whether the kernel's rounding is unlikely to hide a direction of its feature space."""
        scales = measured(LocalData(self.rows), self.binary.totals, centre=True)
        reach = scales.spread + (0.0 if scales.centre is None else np.abs(scales.centre))
        return ends_sharply(L) and self.kernel.resolves(reach.max() / scales.spread.min())

    def _test(self, state: DualState) -> None:
        """Rows that cannot be separated prove the same of all rows."""
        if self.kernel.strictly_definite:
            return
        index = np.sort(smallest(-state.a - state.violations(), _MOST_FACTORED_ROWS // 3))
        features = replace(self.rows[index], X=factored(self._matrix(index)))
        composite = self.formulation.compose(features.X.shape[1], self.binary.totals)
        try:
            separator(composite, features, of_rows(features, self.scales), self.options)
        except NotSeparableError as error:
            self._confirm(error, index, features.X)

    def _confirm(self, error: NotSeparableError, index: Array, L: Array) -> None:
        """Raise the verdict, unless it can come only from the factor's finite precision."""
        if self.kernel.strictly_definite or not self._is_complete(L):
            return
        if error.weights is None:
            raise error
        raise self._verdict(np.bincount(index, error.weights, len(self.rows))) from None

    def _verdict(self, weights: Array) -> NotSeparableError:
        return NotSeparableError(
            f"The classes are not separable with the kernel {self.kernel}, to the rounding of its "
            "matrix (the proof is in this "
            f"error's .weights). {SUGGESTION}",
            weights,
        )
