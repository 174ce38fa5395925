"""The frame of a conic problem, and Newton's step on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmkit.backends.base import Backend
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import Array
from svmkit.conic.cost import has_expensive_cones
from svmkit.conic.iterate import ConicCandidate
from svmkit.conic.problem import Problem
from svmkit.solvers.conic.residual_judge import search_in_units
from svmkit.solvers.interface import Context
from svmkit.solvers.reduction.groups.terms import Groups, Vector, sum_outer_products
from svmkit.solvers.reduction.interface import (
    FIRST_WIDTH,
    HARD_STIFFNESS,
    LEAST_UNIT_SHARE,
    Frame,
    QuadraticModel,
)

# So many terms, and so many more for each variable, show what a typical one is like.
_PROBED, _PROBED_PER_VARIABLE = 1000, 10
# Each variable is damped by this share of its own curvature too, in case the sample ties some.
_OWN_DAMPING = 1e-10


class ConicFrame(Frame[Vector]):
    """The frame `problem`. `self.groups` are the given ones, with a unit and a price measured."""

    def __init__(
        self, problem: Problem, groups: Groups, backend: Backend, context: Context
    ) -> None:
        self.problem, self.backend, self.context, self.d = problem, backend, context, groups.d
        self._probe = groups.sample(min(_PROBED + _PROBED_PER_VARIABLE * self.d, groups.n))
        self._typical = _average_outer_product(self._probe, groups)
        self.spread = np.sqrt(self._typical.diagonal())
        zero = Vector(np.zeros(problem.n_variables))
        widest, self.unit = self._measure_ranges(zero)
        self.unit = self.unit or 1.0
        self.first_width = FIRST_WIDTH * max(widest, self.unit)
        self.groups = replace(groups, unit=self.unit, price=self._guess_price(groups))
        self._is_fixed = problem.lb == problem.ub
        self.needs_backend = needs_backend(problem)
        # A step keeps a point feasible, so the first must be feasible too.
        stiff = groups.n * self.guess_curvature(self.first_width) * self._typical
        self.origin = self.step(QuadraticModel(zero, stiff, np.zeros(self.d), 0.0))

    def value(self, point: Vector) -> float:
        return self.problem.objective(point.x) - self.problem.constant

    def flatten(self, point: Vector) -> Array:
        return point.x[: self.d]

    def damp(self, hessian: Array, curvature: float) -> None:
        hessian += curvature * self._typical

    def guess_curvature(self, width: float) -> float:
        groups = self.groups
        slopes = np.where(groups.is_hard, groups.price, np.abs(groups.q))
        return float(np.mean(slopes / width + groups.p))

    def unit_at(self, point: Vector) -> float:
        return max(self._measure_ranges(point)[1], LEAST_UNIT_SHARE * self.unit)

    def step(self, model: QuadraticModel[Vector]) -> Vector:
        x, v = model.point.x, self.flatten(model.point)
        posed = add_quadratic(self.problem, model.hessian, model.gradient - model.hessian @ v)
        if not self.needs_backend:
            return Vector(self._solve_equations(posed, x))
        # A guess needs few digits, so it is refined only where that costs little.
        context = (
            replace(self.context, refine=False) if has_expensive_cones(posed) else self.context
        )
        found = next(filter(None, self.search(posed, self.unit_at(model.point), context)), None)
        return Vector(found.iterate.x - x if found else np.zeros(len(x)))

    def search(
        self, posed: Problem, unit: float, context: Context
    ) -> Iterator[ConicCandidate | None]:
        """Candidates for the frame with some costs, rows and slacks added."""
        # The units of the variables that no group touches follow from the others.
        units = np.zeros(posed.n_variables)
        units[: self.d], units[self.problem.n_variables :] = unit / self.spread, unit
        return search_in_units(posed, units, self.backend, context)

    def _solve_equations(self, posed: Problem, x: Array) -> Array:
        """The step, by the optimality conditions of a QP that has only equalities."""
        free, (A, b) = np.flatnonzero(~self._is_fixed), posed.equalities()
        step = np.where(self._is_fixed, posed.lb - x, 0.0)
        P, A, x = as_dense(posed.P), as_dense(A), x + step
        K = np.block([[P[np.ix_(free, free)], A[:, free].T], [A[:, free], np.zeros((len(b),) * 2)]])
        side = np.concatenate([-(P @ x + posed.q)[free], b - A @ x])
        solution, failed = scipy.linalg.lapack.dsysv(K, side, lwork=64 * len(side))[2:]
        step[free] = 0.0 if failed else solution[: len(free)]
        return step

    def _measure_ranges(self, point: Vector) -> tuple[float, float]:
        """How far a typical group's pieces lie apart, and how much that differs between groups."""
        probe, u = self._probe, self._probe.evaluate(point)
        ranges = np.maximum.reduceat(u, probe.starts) - np.minimum.reduceat(u, probe.starts)
        typical = float(np.median(ranges[ranges > 0])) if ranges.any() else 0.0
        return typical, float(np.median(np.abs(ranges - typical))) or typical

    def _guess_price(self, groups: Groups) -> float:
        """A hard row's multiplier: a slack's cost, or its share in holding the frame's."""
        problem, d, count = self.problem, self.d, max(int(groups.is_hard.sum()), 1)
        of_slacks = float(np.abs(groups.q).sum() / max(len(groups.q) - count, 1))
        of_costs = max_abs(problem.q[:d] / self.spread) / count
        curvature = np.median(problem.curvature[:d] / self.spread**2)
        of_curvature = HARD_STIFFNESS * self.unit * curvature / count
        return float(max(of_slacks, of_costs, of_curvature) or (max_abs(problem.q) or 1.0) / count)


def needs_backend(frame: Problem) -> bool:
    """Whether it has limits, so that a step on it is more than a system of equations."""
    has_bounds = (np.isfinite(frame.lb) | np.isfinite(frame.ub)) & (frame.lb != frame.ub)
    return bool(has_bounds.any() or len(frame.b) > frame.n_equalities)


def _average_outer_product(probe: Groups, groups: Groups) -> Array:
    """The mean of aaᵀ over the rows a of the pieces.

    As damping, unlike a diagonal, it does not depend on offsets or on the basis of the variables.
    """
    n_filled = max(int(np.count_nonzero(np.diff(probe.A.indptr))), 1)
    average = sum_outer_products(probe.A, np.full(len(probe.group), 1 / n_filled))
    own = _OWN_DAMPING * average.diagonal()
    if len(unseen := np.flatnonzero(own == 0)):
        own[unseen] = groups.A[:, unseen].power(2).sum(axis=0) / len(groups.group)
    return np.asarray(average + np.diag(own))


def add_quadratic(frame: Problem, hessian: Array, gradient: Array) -> Problem:
    """The frame with gradient·v + ½vᵀ hessian v added, v being its first variables."""
    extra = frame.n_variables - len(gradient)
    H = sp.csr_array((hessian + hessian.T) / 2)
    H.resize(frame.P.shape)
    return replace(frame, P=sp.csr_array(frame.P + H), q=frame.q + np.pad(gradient, (0, extra)))
