"""Refinement on the active set: from a solver's point to the optimum, at rounding level.

A solver's point suggests which constraints are active, and the optimality conditions on those are
a linear system. Solving it as a Newton step on the augmented Lagrangian

    f(x) + ‖Π(z + σ(Ax - b))‖² / 2σ + δ‖x - x₀‖² / 2,     Π = projection onto valid multipliers,

with an exact line search, also corrects a wrong guess and tolerates dependent rows; the pull δ
keeps x from drifting where the optimum is not unique. The number of
steps is bounded: this finishes a solver's work and does not replace it.
"""

import numpy as np
from scipy.optimize import brentq

from svmkit.core.cones import project_duals
from svmkit.core.limits import Deadline
from svmkit.core.matrices import largest
from svmkit.core.newton import NewtonSystem
from svmkit.core.problem import Problem
from svmkit.core.residuals import bound_duals
from svmkit.core.types import EPS, Array

TRACE = False
_MOST_STEPS, _MOST_STAGES = 80, 12
# (σ, δ) of each stage; the last is repeated.
_STAGES = ((1e4, 1e-6), (1e7, 1e-8), (1e8, 1e-10), (1e9, 1e-12))
_ROUNDING = 8 * EPS
# Projection onto a cone subtracts terms this many times its result.
_CONE_PENALTY = 100.0


def refine(problem: Problem, x: Array, z: Array, deadline: Deadline) -> tuple[Array, Array] | None:
    """The refined (x, z) of a well scaled problem, or None if the linear algebra breaks down."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return _Refinement(problem, x, z).run(deadline)
    except (np.linalg.LinAlgError, FloatingPointError):
        return None


class _Refinement:
    """Bounds are handled as further inequality rows, after the problem's own."""

    def __init__(self, problem: Problem, x: Array, z: Array) -> None:
        self.problem, self.system, self.m = problem, NewtonSystem(problem), len(problem.b)
        upper, lower = np.flatnonzero(problem.ub < np.inf), np.flatnonzero(problem.lb > -np.inf)
        self.bounded = np.concatenate([upper, lower])
        self.signs = np.repeat([1.0, -1.0], [len(upper), len(lower)])
        self.side = np.concatenate([problem.b, problem.ub[upper], -problem.lb[lower]])
        self.At, self.A_size, self.P_size = problem.A.T, abs(problem.A), abs(problem.P)
        self.At_size = self.A_size.T
        self.x = x.copy()
        box = np.maximum(self.signs * bound_duals(problem, x, z)[self.bounded], 0.0)
        self.z = np.concatenate([z, box])
        self.dual_unit = float(np.clip(largest(self.z), 1e-6, 1.0))
        self.steps = 0

    def run(self, deadline: Deadline) -> tuple[Array, Array]:
        best, least, previous = (self.x, self.z), np.inf, np.inf
        for stage in range(_MOST_STAGES):
            penalty, pull = (
                self.dual_unit * value for value in _STAGES[min(stage, len(_STAGES) - 1)]
            )
            excess = self._rows(self.x) - self.side
            sigma = self._penalties(penalty, excess)
            z, error = self._minimise(self.z + sigma * excess, sigma, pull, deadline)
            x_size = np.abs(self.x) + 0.01 * largest(self.x) + 1e-9
            terms = np.concatenate([self.A_size @ x_size, x_size[self.bounded]]) + np.abs(self.side)
            for cone in self.problem.cones:
                terms[cone.span] = _CONE_PENALTY * terms[cone.span].max()
            error = max(error, largest((z - self.z) / sigma / (terms + 1e-300)))
            self.z = z
            TRACE and print("  viol", error)
            if error < least or least > 1e-8:
                best, least = (self.x, z), error
            stalled = previous / 2 < error <= 1e-13
            if error <= 2 * _ROUNDING or stalled or self.steps >= _MOST_STEPS or deadline.passed:
                break
            previous = error
        x, z = best
        held = z[self.m :] > 0
        x[self.bounded[held]] = (self.signs * self.side[self.m :])[held]
        return np.clip(x, self.problem.lb, self.problem.ub), z[: self.m]

    def _rows(self, x: Array) -> Array:
        return np.concatenate([self.problem.A @ x, self.signs * x[self.bounded]])

    def _on_bounds(self, values: Array) -> Array:
        return np.bincount(self.bounded, values, self.problem.n_variables)

    def _penalties(self, penalty: float, excess: Array) -> Array:
        sigma = np.full(len(excess), penalty)
        for cone in self.problem.cones:
            slack = -excess[cone.span]
            pull = max(self.z[cone.start], 1e-3 * penalty * (np.linalg.norm(slack[1:]) - slack[0]))
            if pull > 0 and slack.any():
                sigma[cone.span] = min(penalty, _CONE_PENALTY * pull / np.linalg.norm(slack))
        return sigma

    def _minimise(
        self, t: Array, sigma: Array, pull: float, deadline: Deadline
    ) -> tuple[Array, float]:
        """Move x to one stage's minimum. Returns the next multipliers and their relative residual.

        t = z + σ(Ax - b) is updated by increments: recomputing it would multiply rounding by σ.
        """
        problem, m, previous, step, damped = self.problem, self.m, np.inf, 0.0, False
        moved, curvature = np.zeros(len(self.x)), self.P_size @ np.abs(self.x) + np.abs(problem.q)
        while True:
            z = project_duals(problem, t)
            residual = (
                problem.P @ self.x
                + problem.q
                + self.At @ z[:m]
                + self._on_bounds(self.signs * z[m:])
            )
            gradient = residual + pull * moved
            terms = curvature + self._on_bounds(z[m:]) + 1e-20 * self.dual_unit
            terms += self.At_size @ (np.abs(z[:m]) + 0.01 * largest(z[:m]))
            error, final = largest(gradient / terms), largest(residual / terms)
            stalled = previous / 2 < error <= 1e-9 and step == 1
            # While the pull still shows in the residual, the next stage will move x anyway.
            enough = previous < np.inf and error <= min(1e-3 * final, 1e-10)
            done = error <= _ROUNDING or enough or (stalled and (damped or error <= 1e-14))
            if done or self.steps >= _MOST_STEPS or deadline.passed:
                return z, final
            # Rounding moves x along flat directions, and σ turns each move into new rounding.
            damped = damped or stalled
            self.steps, previous = self.steps + 1, error

            weights, extra = self._curvature(t, z, sigma)
            damping = (
                1e-3 * self.dual_unit if damped else max(min(1e-4 * largest(gradient), 1e-3), pull)
            )
            dx = self.system.factor(damping + self._on_bounds(weights[m:]), weights[:m], extra)(
                -gradient
            )
            change = self._rows(dx)
            bend = dx @ (problem.P @ dx + pull * dx)
            step = self._line_search(t, z, sigma * change, change, gradient @ dx, bend)
            step = min(step, 1.0) if damped else step
            TRACE and print(
                self.steps,
                f"{sigma[0]:.0e} err {error:.1e} g {largest(gradient):.1e} dx {largest(dx):.1e} step {step:.2e} act {np.count_nonzero(z)} x {largest(self.x):.1e}",
            )
            if step == 0:
                return z, final
            self.x, moved, t = self.x + step * dx, moved + step * dx, t + step * sigma * change

    def _curvature(
        self, t: Array, z: Array, sigma: Array
    ) -> tuple[Array, list[tuple[float, Array]]]:
        """σ times the Jacobian of Π at t: a diagonal, and two rank-one terms for each cone."""
        weights, extra = sigma * (z > 0), []
        weights[: self.problem.n_equalities] = sigma[: self.problem.n_equalities]
        for cone in self.problem.cones:
            head, tail, penalty = t[cone.start], t[cone.span][1:], sigma[cone.start]
            norm = np.linalg.norm(tail)
            weights[cone.span] = penalty * (norm <= head)
            if norm > abs(head):
                radial = np.zeros(self.m)
                radial[cone.span][1:] = tail / norm
                normal = radial.copy()
                normal[cone.start] = 1.0
                tangential = penalty * (head + norm) / (2 * norm)
                weights[cone.span][1:] = tangential
                extra += [(penalty / 2, normal), (-tangential, radial)]
        return weights, extra

    def _line_search(
        self, t: Array, z: Array, dt: Array, change: Array, slope: float, curvature: float
    ) -> float:
        def derivative(step: float) -> float:
            moved = project_duals(self.problem, t + step * dt) - z
            return float(slope + step * curvature + change @ moved)

        if slope >= 0:
            return 0.0
        at_one = derivative(1.0)
        # Near the end the derivative is rounding noise, and the Newton step is right.
        if abs(at_one) <= 1e-3 * -slope + 8 * EPS * (np.abs(change) @ np.abs(z)):
            return 1.0
        low, high = 0.0, 1.0
        while at_one < 0:
            if high > 1e12:
                return 1.0
            low, high = high, 8 * high
            at_one = derivative(high)
        return float(brentq(derivative, low, high, xtol=1e-300, rtol=1e-13, disp=False))
