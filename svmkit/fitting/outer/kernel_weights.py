"""The weights d of a sum of kernels, by Newton steps round certified fits.

The optimum J(d) under the kernel Σ dₘKₘ is convex in d. With β the rows' coefficients, its gradient
is -q/2, where qₘ = βᵀKₘβ. Any feasible multipliers bound J, for all d ≥ 0 with ‖d‖ₚ ≤ 1, by

    (their dual objective without its kernel term) - ½‖q‖_r,   where 1/p + 1/r = 1.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from svmkit.backends.auto import Auto
from svmkit.backends.together import sharing_work
from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import NotSeparableError
from svmkit.base.linalg.matrices import space_evenly
from svmkit.base.types import TINY, Array
from svmkit.conic.problem import Problem
from svmkit.data.chunks import LocalData
from svmkit.data.rows import Rows
from svmkit.fitting.convex_fits import ConvexFits
from svmkit.kernels import Kernel
from svmkit.model.single import Model
from svmkit.risk.certificate.acceptance import Verdict
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.conic.solve import solve_to_verdict
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step

_ROUTE = "kernel weights"
# Ten fits are usual. A step that is cut this short has met a kink of J that it cannot pass.
_MOST_FITS, _SHORTEST_STEP = 200, 1e-6
# A fit's own gap is part of the whole one. Far from the optimum, a loose one serves.
_FIT_SHARE, _LOOSEST_FIT = 0.1, 1e-2
# A multiplier within this share of a bound is at that bound, and a weight this small is 0.
_AT_BOUND = 1e-9
# The Hessian is taken from at most so many free rows, whose matrix is factored.
_MOST_FREE_ROWS = 3000
# Added to the diagonal of a matrix that may be singular, as a share of its mean.
_SHIFT = 1e-10
# With p > 1 no weight is 0, and the curvature of ‖d‖ₚ holds only while each keeps this share.
_LEAST_KEPT = 0.02


class _Point(NamedTuple):
    """A fit under the weights d, with the `a` of each ramp and row, and each Kₘβ on the support."""

    d: Array
    problem: RiskProblem
    verdict: Verdict
    a: Array
    support: Array
    products: Array
    q: Array
    bound: float

    @property
    def objective(self) -> float:
        return self.verdict.candidate.evidence.primal.objective


@dataclass(frozen=True)
class OnLearnedKernel:
    fits: ConvexFits

    def describe(self) -> tuple[Step, str | None]:
        learner = _Learner(self.fits, self.fits.options.new_context())
        action = (
            f"Learn the weights of {learner.count:,} kernels by Newton steps, until one set of "
            "multipliers bounds the optimum over all weights. Each is a fit by these steps"
        )
        inner = self.fits.describe(learner.pose(learner.normalise(np.ones(learner.count))))
        return Step(_ROUTE, action, branches=(inner,)), "the weights begin equal"

    def fit(self, context: Context) -> Model | None:
        with context.deadline.enforced():
            point, bound = _Learner(self.fits, context).run()
        if point is None:
            return None
        model = self.fits.assemble(point.problem, point.verdict, context)
        stated = point.problem.risk.stated_factor * bound
        return replace(
            model,
            certificate=replace(model.certificate, bound=stated),
            route=(_ROUTE, *model.route),
            named_values={**model.named_values, "kernel_weights": point.d},
            tradeoff=None,
        )


class _Learner:
    def __init__(self, fits: ConvexFits, context: Context) -> None:
        self.fits, self.context, self.problem = fits, context, fits.state()
        kernel = self.problem.kernel
        assert kernel is not None
        assert kernel.unknown_weights is not None
        self.kernel, (self.count, self.p) = kernel, kernel.unknown_weights

    @cached_property
    def rows(self) -> Rows:
        assert isinstance(self.problem.data, LocalData)
        return self.problem.data.weighted_rows()[0]

    @cached_property
    def terms(self) -> list[Kernel]:
        return [self.kernel.with_weights(one) for one in np.eye(self.count)]

    def pose(self, d: Array) -> RiskProblem:
        return replace(self.problem, kernel=self.kernel.with_weights(d))

    def normalise(self, d: Array) -> Array:
        d = np.where(d > _AT_BOUND * d.max() * (self.p == 1), d, 0.0)
        return np.asarray(d / _measure(d, self.p))

    def run(self) -> tuple[_Point | None, float]:
        """The best point, and the best bound of any."""
        tol = self.context.tol
        if (point := self._fit(self.normalise(np.ones(self.count)), None, math.inf)) is None:
            return None, -math.inf
        bound, direction, length = point.bound, None, 1.0
        with suppress(OutOfTime):
            for count in range(1, _MOST_FITS):
                gap = (point.objective - bound) / (abs(point.objective) + TINY)
                if max(gap, point.verdict.error) <= tol / 2 or length < _SHORTEST_STEP:
                    break
                self.context.deadline.check()
                self.context.progress.update(f"Kernel weights, fit {count}: gap {gap:.0e}")
                direction = self._find_direction(point) if direction is None else direction
                trial = None
                # Without some kernel, a hard margin may no longer separate the classes.
                with suppress(NotSeparableError):
                    trial = self._fit(self.normalise(point.d + length * direction), point, gap)
                bound = max(bound, trial.bound) if trial else bound
                if trial and _improves(trial, point):
                    point, direction, length = trial, None, min(4 * length, 1.0)
                else:
                    length /= 3
        return point, bound

    def _fit(self, d: Array, last: _Point | None, gap: float) -> _Point | None:
        problem, rows, risk = self.pose(d), self.rows, self.problem.risk
        tol = max(_FIT_SHARE * self.context.tol, min(gap * gap, _LOOSEST_FIT))
        start = last.verdict.candidate.iterate if last else None
        # No fit may take over the kernel values of one with other weights.
        with sharing_work():
            verdict = self.fits.solve(problem, self.context, tol, start)
        if verdict is None:
            return None
        assert verdict.candidate.iterate.alpha is not None
        assert isinstance(problem.data, LocalData)
        alpha = problem.data.column(verdict.candidate.iterate.alpha)[problem.data.source.weight > 0]
        a = restore_dual_feasibility(risk, rows, risk.split_alpha(alpha))
        beta = risk.alpha(a) * rows.sign
        X, beta = rows.X[support := np.flatnonzero(beta)], beta[support]
        products = np.column_stack([term.apply(X, X, beta) for term in self.terms])
        q = np.maximum(beta @ products, 0.0)
        dual_order = math.inf if self.p == 1 else 1 / (1 - 1 / self.p)
        bound = risk.dual_value(rows, a) - _measure(q, dual_order) / 2
        return _Point(d, problem, verdict, a, support, products, q, bound)

    def _find_direction(self, point: _Point) -> Array:
        """The Newton step within the face ‖d‖ₚ = 1, on which the optimum lies."""
        d, p, size = point.d, self.p, point.q @ point.d / 2 + TINY
        if p == math.inf:
            return np.zeros(self.count)
        gradient, H = -point.q / 2 / size, self._measure_curvature(point) / size
        normal = d ** (p - 1)
        if p > 1:
            # The multiplier of ‖d‖ₚ ≤ 1 is 1 in these units. A weight far below its goal has more.
            H += np.diag((p - 1) * np.maximum(normal, -gradient) / d)
        H += _SHIFT * (np.trace(H) / self.count + 1) * np.eye(self.count)
        # On the face a multiple of the normal changes nothing, and would only hide the rest.
        model = Problem.qp(
            H, gradient + normal, A=normal[None], b=[0], lb=-d * (1 - _LEAST_KEPT * (p > 1))
        )
        step = solve_to_verdict(model, Auto(), Context(deadline=self.context.deadline)).x
        return np.zeros(self.count) if step is None else step

    def _measure_curvature(self, point: _Point) -> Array:
        """J's Hessian, from how the free multipliers must move to keep their rows on the margin."""
        risk, rows, a = self.problem.risk, self.rows[point.support], point.a[:, point.support]
        is_free = (a > _AT_BOUND * a.max(initial=0.0)) & (a < (1 - _AT_BOUND) * risk.caps(rows))
        every = np.flatnonzero(is_free.any(axis=0))
        if not len(every):
            return np.zeros((self.count, self.count))
        free = every[space_evenly(len(every), _MOST_FREE_ROWS)]
        assert point.problem.kernel is not None
        K = point.problem.kernel(rows.X[free], rows.X[free])
        softness = np.array([ramp.softness for ramp in risk.ramps]) @ is_free[:, free]
        K[np.diag_indices_from(K)] += (
            softness / rows.weight[free] + _SHIFT * K.diagonal().mean() + TINY
        )
        # An intercept holds Σβ fixed, and a free level Σ|β|.
        signs = np.sign(risk.alpha(a) * rows.sign)[free]
        held = np.array([np.ones(len(free)) * risk.intercept, signs * bool(risk.margin.reward)]).T
        try:
            L = scipy.linalg.cholesky(K, lower=True, overwrite_a=True, check_finite=False)
        except scipy.linalg.LinAlgError:
            return np.zeros((self.count, self.count))
        G, E = (
            scipy.linalg.solve_triangular(L, M, lower=True) for M in (point.products[free], held)
        )
        G -= E @ np.linalg.lstsq(E, G)[0]
        return np.asarray(G.T @ G * (len(every) / len(free)))


def _improves(trial: _Point, point: _Point) -> bool:
    """Near the optimum J changes by less than a fit's own gap, and then the bound decides."""
    noise = trial.verdict.candidate.evidence.distance + point.verdict.candidate.evidence.distance
    if abs(trial.objective - point.objective) > noise:
        return trial.objective < point.objective
    return trial.objective - trial.bound < point.objective - point.bound


def _measure(values: Array, order: float) -> float:
    """A norm of numbers that are 0 or more, whose powers might overflow."""
    largest = float(values.max())
    return largest and largest * float(np.linalg.norm(values / largest, order))
