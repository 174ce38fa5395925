"""A bound on a conic problem's optimum by weak duality, and the feasibility of a point.

For valid multipliers z and any x, let L be the Lagrangian and r = Px + q + Aᵀz its gradient. By
convexity, every feasible x + d costs at least L(x, z) + rᵀd + ½dᵀPd. That has a least value if each
rⱼ pushes its variable against a bound, or meets curvature, or is 0.
"""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import find_rows, group_max, magnitudes, max_abs
from svmkit.base.types import TINY, Array, Matrix
from svmkit.conic.checks.residuals import (
    FARTHEST,
    ROUNDING,
    SMALLEST_SHARE,
    find_costed,
)
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.units import guess_typical_units

# A variable that should be 0 is uncertain to this share of the largest in its block.
_FLOOR = 1e-5
# Refinement leaves a variable that should be 0 within this share of its rows' terms.
_REFINED_ZERO = 10 * ROUNDING


class Bounding:
    """Judges points of one problem in its own units. Values are in "min" form."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @np.errstate(all="ignore")
    def find_bound(self, x: Array, z: Array) -> float:
        """-inf if there is none, or it overflows. An rⱼ at rounding level counts as 0."""
        problem = self.problem
        curvature = problem.P @ x
        r = curvature + problem.q + z @ problem.A
        lagrangian = x @ (curvature / 2 + problem.q) + z @ (problem.A @ x - problem.b)
        at_bound = r * (np.where(r > 0, problem.lb, problem.ub) - x)
        on_parabola = -(r**2) / (2 * self._own_curvature)
        is_rounding = np.abs(r) <= ROUNDING * self._measure_column_terms(x, z)
        forgiven = np.where(is_rounding, -np.abs(r * x), -np.inf)
        least = np.fmax(np.fmax(at_bound, on_parabola), forgiven)
        bound = float(lagrangian + self.sum_least_changes(x, r, least) + problem.constant)
        return bound if np.isfinite(bound) else -np.inf

    def sum_least_changes(self, x: Array, r: Array, least: Array) -> float:
        """The least value of rᵀd + ½dᵀPd, from the `least` that each variable can give."""
        return float(least.sum())

    def measure_violation(self, x: Array) -> float:
        """The largest miss of a row or a cone, relative to its terms."""
        problem, size = self.problem, self._measure_sizes(x)
        for block in problem.variables:
            size[block.span] += _FLOOR * max_abs(size[block.span])
        terms = problem.constraints.pool(np.hypot, self._sizes @ size + np.abs(problem.b))
        excess = problem.constraints.project_duals(problem.A @ x - problem.b)
        return max_abs(excess / (terms + TINY))

    def costs_only_rounding(self, x: Array) -> bool:
        """Whether no point costs less than 0, and every variable with a cost is 0 to rounding.

        A variable is that small if it is a negligible term in each of its rows.
        """
        problem, A = self.problem, self._sizes
        has_cost = find_costed(problem)
        if self.find_bound(np.zeros(len(x)), np.zeros(len(problem.b))) != problem.constant:
            return False
        in_rows = A @ (np.abs(x) * has_cost)
        terms = problem.constraints.pool(np.maximum, A @ self._measure_sizes(x) + np.abs(problem.b))
        # A row that only copies one such variable to another has no larger term of its own.
        terms[terms <= _REFINED_ZERO * max_abs(terms)] = max_abs(terms)
        is_in_no_row = has_cost & (self.column_sizes == 0) & (x != 0)
        return bool((in_rows <= _REFINED_ZERO * terms).all() and not is_in_no_row.any())

    def raise_slacks(self, x: Array) -> Array:
        """x with the variables that only loosen inequalities raised until those hold."""
        return self._raise(x, *self._slack_entries)

    def raise_costed(self, x: Array) -> Array:
        """x with costed variables raised until the rows that they loosen hold.

        That may break other rows, such as one that sums them, and then their slacks rise in turn.
        """
        return self.raise_slacks(self._raise(x, *self._find_loosening(self.problem.q > 0)))

    def _raise(self, x: Array, row: Array, column: Array, coefficient: Array) -> Array:
        excess = (self.problem.A @ x - self.problem.b)[row]
        return np.asarray(x + group_max(column, np.maximum(excess, 0.0) / coefficient, len(x)))

    def price_rounding(self, x: Array, z: Array, share: float) -> float:
        """What slacks cost beyond their multipliers, if rows are off by a share of their terms.

        That comes from the rows on a kink, where the errors of many rows cannot cancel.
        """
        problem, (row, column, coefficient) = self.problem, self._slack_entries
        error = share * (self._sizes @ np.abs(x) + np.abs(problem.b))[row]
        excess = (problem.A @ x - problem.b)[row] + error
        raised = group_max(column, np.maximum(excess, 0.0) / coefficient, len(x))
        expected = np.bincount(column, z[row] * error, len(x))
        return float(np.maximum(problem.q * raised - expected, 0.0).sum())

    @cached_property
    def loss_coefficients(self) -> Array:
        """For each row, the coefficient of a slack that is charged for its shortfall, or else 0."""
        problem, (row, column, coefficient) = self.problem, self._slack_entries
        is_loss = (problem.q[column] > 0) & (np.diff(problem.A.indptr)[row] > 1)
        return np.bincount(row, coefficient * is_loss, len(problem.b))

    @cached_property
    def column_sizes(self) -> Array:
        """The largest coefficient of each variable."""
        return group_max(self._sizes.indices, self._sizes.data, self.problem.n_variables)

    def _measure_sizes(self, x: Array) -> Array:
        """|x|, up to a limit: huge terms that cancel, as in u - v, would excuse any miss."""
        size, sides = np.abs(x), np.abs(self.problem.b[self.problem.b != 0])
        # The units take many passes over A, so they are found only if some terms are large.
        if len(sides) and max_abs(self._sizes @ size) <= FARTHEST * np.median(sides):
            return size
        return np.minimum(size, FARTHEST * self._units)

    @cached_property
    def _units(self) -> Array:
        return guess_typical_units(self.problem)

    @cached_property
    def _sizes(self) -> Matrix:
        return magnitudes(self.problem.A)

    @cached_property
    def _root_counts(self) -> Array:
        """The root of the number of rows that each variable is in."""
        counts = np.bincount(self._sizes.indices, minlength=self.problem.n_variables)
        return np.sqrt(np.maximum(counts, 1))

    @cached_property
    def _own_curvature(self) -> Array:
        """The diagonal of P, for the variables that P joins to no other."""
        P = self.problem.P
        entries = np.diff(P.indptr) if sp.issparse(P) else np.count_nonzero(P, axis=1)
        return np.where(entries == 1, self.problem.curvature, 0.0)

    @cached_property
    def _slack_entries(self) -> tuple[Array, Array, Array]:
        return self._find_loosening(self.is_slack)

    @cached_property
    def is_weight(self) -> Array:
        is_weight = np.zeros(self.problem.n_variables, bool)
        if self.problem.has_variable("w"):
            is_weight[self.problem.variable("w").span] = True
        return is_weight

    @cached_property
    def is_slack(self) -> Array:
        """Whether each variable does nothing but loosen inequalities."""
        is_slack = ~self.is_weight
        is_slack[self.problem.A.indices[~self._loosens]] = False
        return is_slack

    @cached_property
    def _loosens(self) -> Array:
        """For each entry of A, whether raising its variable loosens an inequality."""
        problem, A = self.problem, self.problem.A
        loosens = A.data < 0
        loosens[: A.indptr[problem.n_equalities]] = loosens[A.indptr[problem.n_linear] :] = False
        return np.asarray(loosens)

    def _find_loosening(self, is_allowed: Array) -> tuple[Array, Array, Array]:
        """For each row that such variables can loosen, the cheapest: its row, column and size."""
        problem, A = self.problem, self.problem.A
        may_rise = is_allowed & np.isinf(problem.ub) & ~self.is_weight
        entries = np.flatnonzero(may_rise[A.indices] & self._loosens)
        prices = problem.q[A.indices[entries]] / -A.data[entries]
        entries = entries[np.argsort(prices, kind="stable")]
        rows, first = np.unique(find_rows(A, entries), return_index=True)
        return rows, A.indices[entries[first]], -A.data[entries[first]]

    def _measure_column_terms(self, x: Array, z: Array) -> Array:
        """The terms of each rⱼ. Every multiplier is as uncertain as a share of the largest."""
        problem = self.problem
        # Multipliers are compared as those of rows whose coefficients add up to 1.
        row_sizes = problem.constraints.pool(np.maximum, self._sizes @ np.ones(len(x)))
        noise = SMALLEST_SHARE * max_abs(z * row_sizes) / np.where(row_sizes > 0, row_sizes, np.inf)
        # A projection onto a cone mixes the multipliers of its rows.
        from_rows = problem.constraints.pool(np.maximum, np.abs(z)) @ self._sizes
        terms = np.abs(problem.q) + magnitudes(problem.P) @ np.abs(x) + from_rows
        # The noise of many rows averages out.
        return np.asarray(terms + noise @ self._sizes / self._root_counts)
