"""Refinement on the active set: from a solver's point to the optimum, at rounding level.

A solver's point suggests which constraints are active, and the optimality conditions on those are
a linear system. Solving it as a Newton step on the augmented Lagrangian

    f(x) + ‖Π(z + σ(Ax - b))‖² / 2σ + δ‖x - x₀‖² / 2,     Π = projection onto valid multipliers,

with an exact line search, also corrects a wrong guess and tolerates dependent rows. The proximal
term keeps x from drifting where the optimum is not unique. Each stage minimises this function and
updates z. The number of steps is bounded: this finishes a solver's work and does not replace it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import (
    as_dense,
    magnitudes,
    max_abs,
    multiply_transposed,
    multiply_vector,
)
from svmkit.base.types import EPS, TINY, Array, Matrix
from svmkit.conic.checks.residuals import SMALLEST_SHARE, find_bound_duals
from svmkit.conic.cones import Eigenpairs
from svmkit.conic.cost import has_expensive_cones, sum_dense_blocks
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.solvers.refinement.kkt import NewtonSystem, Solve
from svmkit.solvers.refinement.line_search import search_line


class _Stage(NamedTuple):
    penalty: float
    """σ, in units of a typical multiplier."""
    proximal: float
    """δ, in the same units."""
    cone_penalty: float
    """A cone's σ, relative to its own multiplier. It must end low, because the projection
    subtracts terms that many times the result."""
    damping: float = 1e-4
    """The share of the gradient that damps a Newton step."""


class _Factors(NamedTuple):
    solve: Solve
    stage: _Stage
    active: Array
    """Which inequalities and bounds they hold."""

    def suit(self, stage: _Stage, active: Array) -> bool:
        return stage == self.stage and np.array_equal(active, self.active)


# The last stage is repeated, but for a stiff one whenever the cones' violation is slow to fall,
# and a soft one whenever the rounding of their projections is what remains.
_STAGES = (
    _Stage(1e4, 1e-6, 1e4),
    _Stage(1e7, 1e-8, 1e4),
    _Stage(1e8, 1e-10, 100.0),
    _Stage(1e9, 1e-12, 100.0),
)
_STIFF_STAGE, _SOFT_STAGE = _Stage(1e9, 1e-12, 1e5), _Stage(1e9, 1e-12, 3.0)
# For `balance_multipliers`, whose projections lose no digits. A stage may stop just short of
# rounding, and the next goes on. More damping would hide the curvature of a row whose multiplier
# is nearly 0, and such a row would take many steps.
_GENTLE_STAGES = [_Stage(penalty, 1e-14, 1.0, 1e-8) for penalty in (1.0, 1.0, 100.0, 0.01)]
# A stiff stage leaves rounding in stationarity, so its point must be this much better to be kept.
_STIFF_HANDICAP = 10.0
# A stage is slow if it leaves more than this share of the error.
_SLOW_STAGE = 0.25
# With semidefinite blocks or large cones of this many operations, a factorisation costs as much as
# a few of the solver's iterations. There are then fewer kinds of stage, and old factors serve
# for as long as each step leaves at most _WORTH_REUSING of the gradient.
_EXPENSIVE_OPERATIONS, _SLOW_IF_EXPENSIVE, _WORTH_REUSING = 1e7, 0.4, 0.1
_FEW_STAGES = (*4 * _STAGES[:1], _STAGES[-1])
MOST_NEWTON_STEPS, _MOST_STAGES = 80, 12
# Relative errors do not show that an optimum of 0 is reached, so more steps would chase rounding.
_COSTLESS_STEPS = 3
# The relative errors that rounding leaves in a sum, and after a projection onto a cone.
_LINEAR_ROUNDING, _CONE_ROUNDING = 8 * EPS, 5e-14
# Below these, an error that no longer halves is rounding: in a stage, and in a Newton step with
# and without damping.
_STAGE_FLOOR, _DAMPED_FLOOR, _UNDAMPED_FLOOR = 1e-13, 1e-9, 1e-14
# Larger errors do not rank the stages, and the latest is then the best.
_COMPARABLE = 1e-8
# A stage may end at this gradient, if it is also this share of what the proximal term leaves.
_ENOUGH, _SHARE_OF_PROXIMAL = 1e-10, 1e-3
# A shorter step was cut by a change of the active set, and says nothing of convergence.
_FULL_STEP = 0.3
# The limit on the damping, which it takes outright after a stall.
_STALL_DAMPING = 1e-3
# In a scaled problem, entries below this are noise, and typical multipliers are at least this.
_SCALED_NOISE, _LEAST_DUAL_UNIT = 1e-9, 1e-6
# A violated cone is expected to gain a multiplier of this share of σ times its violation.
_EXPECTED_SHARE = 1e-3
# Stands in for terms that are all 0, as a share of a typical multiplier.
_LEAST_TERMS = 1e-20
# A dense product with so many entries takes less time than SciPy's dispatch of a sparse one.
_MOST_DENSIFIED = 10_000


def refine_active_set(
    problem: Problem, start: ConicIterate, deadline: Deadline, most_steps: int
) -> ConicIterate:
    """Raises `NotImplementedError` if a cone has no Jacobian."""
    return _Refinement(problem, start, deadline, most_steps).run()


def balance_multipliers(
    problem: Problem, iterate: ConicIterate, deadline: Deadline
) -> Iterator[ConicIterate]:
    """Multipliers that balance the costs to rounding, as a duality bound needs, each with its x.

    One stage ends at such multipliers, whatever its penalty. With a gentle one Newton's method
    takes only a few steps, also on a degenerate problem, and the multipliers stay near the
    solver's. If limits that were let go cut a step short, many more would follow, so it starts
    again and holds those. The problem must be well scaled.
    """
    for holds_doubtful in (False, True):
        refinement = _Refinement(problem, iterate, deadline, MOST_NEWTON_STEPS)
        refinement.ends_when_cut = not holds_doubtful
        for stage in _GENTLE_STAGES:
            if (balanced := refinement.run_stage(stage, holds_doubtful=holds_doubtful)) is None:
                return
            if refinement.ends_when_cut and refinement.was_cut:
                break
            yield balanced
        else:
            return


def reach_no_cost(problem: Problem, x: Array, deadline: Deadline) -> ConicIterate | None:
    """The optimum near x of a well scaled problem whose rows all have multipliers of 0.

    With the right multipliers one stage ends at the optimum, and a gentle one has no sharp kinks.
    """
    start = ConicIterate(x, np.zeros(len(problem.b)))
    reached = _Refinement(problem, start, deadline, _COSTLESS_STEPS).run_stage(_GENTLE_STAGES[0])
    return reached and start._replace(x=np.clip(reached.x, problem.lb, problem.ub))


def _densify_if_small(M: Matrix) -> Matrix:
    return as_dense(M) if M.shape[0] * M.shape[1] <= _MOST_DENSIFIED else M


def _combine_rows(M: Matrix, z: Array) -> Array:
    """Mᵀz, for a dense or a CSR array."""
    return np.asarray(z @ M) if isinstance(M, np.ndarray) else multiply_transposed(M, z)


class _Refinement:
    """Bounds are handled as further inequality rows, after the problem's own."""

    def __init__(
        self, problem: Problem, start: ConicIterate, deadline: Deadline, most_steps: int
    ) -> None:
        self.problem, self.system, self.m = problem, NewtonSystem(problem), len(problem.b)
        self.project = problem.constraints.project_duals
        self.bounded, self.signs, sides = problem.finite_bounds()
        self.side = np.concatenate([problem.b, sides])
        self.A, self.P = _densify_if_small(problem.A), _densify_if_small(problem.P)
        self.A_size, self.P_size = magnitudes(self.A), magnitudes(self.P)
        box = np.maximum(self.signs * find_bound_duals(problem, *start)[self.bounded], 0.0)
        self.x, self.z = start.x.copy(), np.concatenate([start.z, box])
        self.dual_unit = self._estimate_dual_unit()
        self.steps, self.most_steps, self.deadline = 0, most_steps, deadline
        operations = max(sum_dense_blocks(problem, 3), self.system.count_large_cone_operations())
        self.is_expensive = operations > _EXPENSIVE_OPERATIONS
        self.factors: _Factors | None = None
        self.ends_when_cut = self.was_cut = False

    def run(self) -> ConicIterate:
        """The method of multipliers."""
        best, least, previous = (self.x, self.z), np.inf, np.inf
        goal = _CONE_ROUNDING if self.problem.cone_batches else 2 * _LINEAR_ROUNDING
        stages, slow = (
            (_FEW_STAGES, _SLOW_IF_EXPENSIVE) if self.is_expensive else (_STAGES, _SLOW_STAGE)
        )
        stage, previous_primal = stages[0], np.inf
        for finished in range(1, _MOST_STAGES + 1):
            excess = self._apply_rows(self.x) - self.side
            sigma = self._choose_penalties(stage, excess)
            z, dual_error = self._minimise(self.z + sigma * excess, sigma, stage)
            primal_error = max_abs((z - self.z) / sigma / self._measure_row_terms())
            self.z, error = z, max(dual_error, primal_error)

            rank = error * (_STIFF_HANDICAP if stage == _STIFF_STAGE else 1.0)
            if rank < least or least > _COMPARABLE:
                best, least = (self.x, z), rank
            has_stalled = previous / 2 < error <= _STAGE_FLOOR
            if error <= goal or has_stalled or self._is_spent():
                break
            is_slow = primal_error > max(slow * previous_primal, dual_error)
            is_blurred = dual_error > max(slow * previous, primal_error)
            if is_slow and stage == _STAGES[-1] and self.problem.cone_batches:
                stage = _STIFF_STAGE
            elif is_blurred and stage in (_STAGES[-1], _SOFT_STAGE) and self.problem.cone_batches:
                stage = _SOFT_STAGE
            else:
                stage = stages[min(finished, len(stages) - 1)]
            previous, previous_primal = error, primal_error
        return self._snap_to_bounds(*best)

    def run_stage(self, stage: _Stage, *, holds_doubtful: bool = False) -> ConicIterate | None:
        """One stage, with the same σ on every row. None if the linear algebra breaks down."""
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                excess = self._apply_rows(self.x) - self.side
                sigma = np.full(len(excess), stage.penalty * self.dual_unit)
                if holds_doubtful:
                    self._hold_doubtful(sigma, excess)
                self.z = self._minimise(self.z + sigma * excess, sigma, stage)[0]
        except (np.linalg.LinAlgError, FloatingPointError, NotImplementedError):
            return None
        return ConicIterate(self.x, self.z[: self.m])

    def _hold_doubtful(self, sigma: Array, excess: Array) -> None:
        """A limit with both room and a multiplier keeps that, at an interior point's low weight."""
        rows, m = self.problem.constraints, self.m
        room = np.r_[rows.measure_room(-excess[:m])[rows.leaders], -excess[m:]]
        size = np.r_[rows.pool(np.maximum, np.abs(self.z[:m])), self.z[m:]]
        doubtful = (size > 0) & (size < sigma * room)
        doubtful[: self.problem.n_equalities] = False
        sigma[doubtful], excess[doubtful] = size[doubtful] / room[doubtful], 0.0

    def _minimise(self, t: Array, sigma: Array, stage: _Stage) -> tuple[Array, float]:
        """Newton's method on one stage. Returns the next multipliers and their relative residual.

        t = z + σ(Ax - b) is updated by increments: recomputing it would multiply rounding by σ.
        """
        previous, step, is_damped = np.inf, 0.0, False
        proximal, moved = stage.proximal * self.dual_unit, np.zeros(len(self.x))
        cone_rounding = max(_CONE_ROUNDING, stage.cone_penalty * EPS)
        # A gentle stage starts so near its end that the first factors serve throughout.
        reuses_factors = self.is_expensive or stage in _GENTLE_STAGES
        while True:
            z = self.project(t)
            residual, terms = self._measure_stationarity(z)
            gradient = residual + proximal * moved
            error, dual_error = max_abs(gradient / terms), max_abs(residual / terms)

            was_full = step > _FULL_STEP
            goal = cone_rounding if self.problem.cone_batches and was_full else _LINEAR_ROUNDING
            if previous < np.inf:
                # While δ still shows in the residual, the next stage will move x anyway.
                goal = max(goal, min(_SHARE_OF_PROXIMAL * dual_error, _ENOUGH))
            has_stalled = was_full and previous / 2 < error <= _DAMPED_FLOOR
            is_at_floor = has_stalled and (is_damped or error <= _UNDAMPED_FLOOR)
            if error <= goal or is_at_floor or self._is_spent():
                return z, dual_error
            # Rounding moves x along flat directions, and σ turns each move into new rounding.
            is_damped = is_damped or has_stalled
            may_reuse = reuses_factors and not is_damped and error < _WORTH_REUSING * previous
            self.steps, previous = self.steps + 1, error

            damping = self._choose_damping(gradient, stage, is_damped)
            on_inequalities = z[self.problem.n_equalities : self.problem.n_linear]
            active = np.concatenate([on_inequalities, z[self.m :]]) > 0
            if not (may_reuse and self.factors and self.factors.suit(stage, active)):
                self.factors = None  # Frees their memory first.
                self.factors = _Factors(self._factor(t, z, sigma, damping), stage, active)
            dx = self.factors.solve(-gradient)
            change = self._apply_rows(dx)
            bend = float(dx @ (multiply_vector(self.P, dx) + proximal * dx))
            slope, is_exact = float(gradient @ dx), not has_expensive_cones(self.problem)
            step = search_line(self.project, t, z, sigma, change, slope, bend, is_exact=is_exact)
            step = min(step, 1.0) if is_damped else step
            self.was_cut = step < _FULL_STEP and error > _DAMPED_FLOOR
            if step == 0 or (self.was_cut and self.ends_when_cut):
                return z, dual_error
            self.x, moved, t = self.x + step * dx, moved + step * dx, t + step * sigma * change

    def _factor(self, t: Array, z: Array, sigma: Array, damping: float) -> Solve:
        """The Newton system. The rows are weighted by σ times the Jacobian of Π at t."""
        weights = sigma * (z > 0)
        weights[: self.problem.n_equalities] = sigma[: self.problem.n_equalities]
        jacobians = []
        for batch in self.problem.cone_batches:
            values, vectors, rest = batch.cone.differentiate(batch.take(t))
            penalty = sigma[batch.starts]
            jacobians.append(Eigenpairs(penalty[:, None] * values, vectors, penalty * rest))
        diagonal = damping + self._sum_by_variable(weights[self.m :])
        return self.system.factor(diagonal, weights[: self.m], jacobians)

    def _choose_damping(self, gradient: Array, stage: _Stage, is_damped: bool) -> float:
        if is_damped:
            return _STALL_DAMPING * self.dual_unit
        damping = min(stage.damping * max_abs(gradient), _STALL_DAMPING)
        return max(damping, stage.proximal * self.dual_unit)

    def _choose_penalties(self, stage: _Stage, excess: Array) -> Array:
        penalty = stage.penalty * self.dual_unit
        sigma = np.full(len(excess), penalty)
        # Stationarity is not measured more finely than this, so a lower σ would only slow a cone.
        least = min(SMALLEST_SHARE * max_abs(self.z), self.dual_unit)
        for batch in self.problem.cone_batches:
            slack = -batch.take(excess)
            expected = -_EXPECTED_SHARE * penalty * batch.cone.measure_room(slack)
            multiplier = np.maximum(np.abs(batch.take(self.z)).max(axis=1), expected)
            multiplier = np.where(multiplier > 0, np.maximum(multiplier, least), 0.0)
            length = np.sqrt(np.einsum("ij,ij->i", slack, slack))
            is_lower = (multiplier > 0) & (stage.cone_penalty * multiplier < penalty * length)
            lower = stage.cone_penalty * multiplier[is_lower] / length[is_lower]
            sigma[batch.rows[is_lower]] = lower[:, None]
        return sigma

    def _estimate_dual_unit(self) -> float:
        """The median active multiplier: merged rows have ones far above those that decide."""
        sizes, slack = np.abs(self.z), np.abs(self._apply_rows(self.x) - self.side)
        active = np.sort(sizes[sizes > slack + _SCALED_NOISE * max_abs(sizes)])
        median = float(active[len(active) // 2]) if len(active) else 0.0
        return min(max(median, _LEAST_DUAL_UNIT), 1.0)

    def _measure_stationarity(self, z: Array) -> tuple[Array, Array]:
        """The Lagrangian's gradient, and the magnitude of the terms in each of its entries."""
        problem, on_rows, on_bounds = self.problem, z[: self.m], z[self.m :]
        residual = multiply_vector(self.P, self.x) + problem.q
        residual += _combine_rows(self.A, on_rows)
        residual += self._sum_by_variable(self.signs * on_bounds)
        z_size = np.abs(on_rows) + SMALLEST_SHARE * max_abs(on_rows)
        z_size = problem.constraints.pool(np.maximum, z_size)
        terms = multiply_vector(self.P_size, np.abs(self.x)) + np.abs(problem.q)
        terms += self._sum_by_variable(on_bounds)
        terms += _combine_rows(self.A_size, z_size)
        return residual, terms + _LEAST_TERMS * self.dual_unit

    def _measure_row_terms(self) -> Array:
        x_size = np.abs(self.x) + SMALLEST_SHARE * max_abs(self.x) + _SCALED_NOISE
        terms = self.A_size @ x_size + np.abs(self.problem.b)
        # A projection mixes the rows of a cone, and loses half a digit.
        terms = self.problem.constraints.pool(np.maximum, terms)
        terms[self.problem.n_linear :] *= 3
        of_bounds = x_size[self.bounded] + np.abs(self.side[self.m :])
        return np.concatenate([terms + TINY, of_bounds])

    def _snap_to_bounds(self, x: Array, z: Array) -> ConicIterate:
        held = z[self.m :] > 0
        x[self.bounded[held]] = (self.signs * self.side[self.m :])[held]
        return ConicIterate(np.clip(x, self.problem.lb, self.problem.ub), z[: self.m])

    def _apply_rows(self, x: Array) -> Array:
        return np.concatenate([self.A @ x, self.signs * x[self.bounded]])

    def _sum_by_variable(self, on_bounds: Array) -> Array:
        return np.bincount(self.bounded, on_bounds, self.problem.n_variables)

    def _is_spent(self) -> bool:
        return self.steps >= self.most_steps or self.deadline.passed
