"""The cheap refinement of a large LP or QP: a few sparse Newton steps on its optimality conditions.

An interior-point solver leaves a small gap, but misses rows and stationarity by more than svmkit's
check allows. Each inequality has a slack s and a multiplier u. Newton's method on s·u = κ·s₀·u₀ is

    u = (1 + κ)·u₀ - (u₀/s₀)·s,

and with the linear conditions that makes one system. Unlike a guess at the active set, the weight
u₀/s₀ leaves a doubtful constraint in doubt, so no vertex of a degenerate problem has to be found.
A step costs about one iteration of the solver. It has no safeguard: the caller judges each point.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import max_abs, multiply_transposed, order_for_fill, symmetric_lu
from svmkit.base.types import Array, Matrix
from svmkit.conic.checks.residuals import find_bound_duals
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem


class _Aim(NamedTuple):
    kept: float
    """κ, the share of each product s·u that the step keeps."""
    floor: float
    """Products below this share of the first point's mean are raised to it."""


# Closing the gap reaches rounding level in a step or two, or else overshoots many limits.
_CLOSE_GAP = _Aim(kept=0.0, floor=0.0)
# Holding it moves x only as far as the residuals demand. The floor keeps x off the limits.
_HOLD_GAP = _Aim(kept=1.0, floor=0.01)
# Each run starts from the solver's point. Together they take fewer steps than a solver does.
_RUNS = (3 * [_CLOSE_GAP], 8 * [_HOLD_GAP] + 2 * [_CLOSE_GAP])
# Without pivoting, dependent rows need about √eps, and now and then more.
_REGULARISATIONS = (1e-8, 1e-6)
# The rounds of iterative refinement that take the regularisation out again.
_CORRECTIONS = 4
# With sound factors the corrections do not grow. A last one this many times the first shows others.
_MOST_GROWTH = 2.0
# With this weight a constraint is held exactly, and with its inverse it is ignored.
_HEAVIEST = 1e20


def polish(problem: Problem, iterate: ConicIterate) -> Iterator[ConicIterate]:
    """The point after each step, on a well scaled problem. A run ends if a step breaks down."""
    system = _System(problem)
    for aims in _RUNS:
        run = _Run(problem, system, iterate)
        with suppress(np.linalg.LinAlgError):
            yield from map(run.step, aims)


class _Run:
    """Arrays over "the limits" have an entry for each inequality, then for each finite bound."""

    def __init__(self, problem: Problem, system: "_System", start: ConicIterate) -> None:
        self.problem, self.system, (self.x, self.z) = problem, system, start
        self.bounded, self.signs, self.sides = problem.finite_bounds()
        self.on_bounds = np.maximum(
            self.signs * find_bound_duals(problem, *start)[self.bounded], 0.0
        )
        slack, multiplier = self._measure_limits()
        # A far limit would turn the noise in its multiplier into a large product.
        products = np.minimum(np.abs(slack), 1 + max_abs(self.x)) * multiplier
        self.mean_product = float(products.sum()) / max(len(products), 1)

    def step(self, aim: _Aim) -> ConicIterate:
        problem, bounded, signs = self.problem, self.bounded, self.signs
        n, k = problem.n_variables, problem.n_equalities
        slack, multiplier = self._measure_limits()
        s, u = _move_inside(slack, multiplier, aim.floor * self.mean_product)
        weights, goals = np.clip(u / s, 1 / _HEAVIEST, _HEAVIEST), (1 + aim.kept) * u
        rows, bounds = slice(len(problem.b) - k), slice(len(problem.b) - k, None)

        # The rows keep their multipliers as unknowns, and those of the bounds are eliminated.
        softness = np.concatenate([np.zeros(k), 1 / weights[rows]])
        row_side = problem.b - problem.A @ self.x
        row_side[k:] += softness[k:] * (multiplier - goals)[rows]
        unmoved = (goals - weights * slack)[bounds]
        column_side = -self._measure_gradient() - np.bincount(bounded, signs * unmoved, n)
        diagonal = np.concatenate([np.bincount(bounded, weights[bounds], n), -softness])
        change = self.system.solve(diagonal, np.concatenate([column_side, row_side]))

        self.x, self.z = self.x + change[:n], self.z + change[n:]
        # A heavy weight would multiply rounding, so stationarity gives those bounds' multipliers.
        self.on_bounds = np.where(
            weights[bounds] > 1,
            -signs * self._measure_gradient()[bounded],
            unmoved + weights[bounds] * signs * change[bounded],
        )
        x = np.clip(self.x, problem.lb, problem.ub)
        return ConicIterate(x, problem.constraints.project_duals(self.z))

    def _measure_limits(self) -> tuple[Array, Array]:
        """The slack and the multiplier of each limit."""
        problem, k = self.problem, self.problem.n_equalities
        room = self.sides - self.signs * self.x[self.bounded]
        slack = np.concatenate([(problem.b - problem.A @ self.x)[k:], room])
        return slack, np.concatenate([self.z[k:], self.on_bounds])

    def _measure_gradient(self) -> Array:
        """The Lagrangian's, without the bounds."""
        P, q, A = self.problem.P, self.problem.q, self.problem.A
        return np.asarray(P @ self.x + q + multiply_transposed(A, self.z))


def _move_inside(slack: Array, multiplier: Array, least: float) -> tuple[Array, Array]:
    """Positive s and u with s·u ≥ least.

    A negative slack counts towards holding its constraint, and a negative multiplier against.
    """
    s = np.maximum(slack, 0.0) + np.maximum(-multiplier, 0.0)
    u = np.maximum(multiplier, 0.0) + np.maximum(-slack, 0.0)
    least = max(least, _HEAVIEST**-2)
    floor = least / np.maximum(np.maximum(s, u), np.sqrt(least))
    return np.maximum(s, floor), np.maximum(u, floor)


class _System:
    """[P Aᵀ; A 0] plus a diagonal that changes, ordered once for all the steps."""

    def __init__(self, problem: Problem) -> None:
        A, n = problem.A, problem.n_variables
        K: Matrix = sp.block_array([[sp.csr_array(problem.P), A.T], [A, None]], format="csr")
        self.order = order_for_fill(K)
        self.K = K[self.order][:, self.order]
        self.signs = np.where(self.order < n, 1.0, -1.0)

    def solve(self, diagonal: Array, rhs: Array) -> Array:
        """Raises `LinAlgError` if the factors are unstable under every regularisation."""
        diagonal, rhs = diagonal[self.order], rhs[self.order]
        for regularisation in _REGULARISATIONS:
            with suppress(np.linalg.LinAlgError):
                return self._solve_ordered(diagonal, rhs, regularisation)[np.argsort(self.order)]
        raise np.linalg.LinAlgError("The Newton system has no stable factors.")

    def _solve_ordered(self, diagonal: Array, rhs: Array, regularisation: float) -> Array:
        shifted = self.K + sp.diags_array(diagonal + regularisation * self.signs)
        lu = symmetric_lu(shifted, is_ordered=True)
        first = lu.solve(rhs)
        found: Array = first
        for _ in range(_CORRECTIONS):
            correction = lu.solve(rhs - self.K @ found - diagonal * found)
            found = found + correction
        if not max_abs(correction) <= _MOST_GROWTH * max_abs(first) < np.inf:
            raise np.linalg.LinAlgError("Iterative refinement diverged.")
        return found
