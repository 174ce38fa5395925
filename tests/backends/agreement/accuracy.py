"""What a solver promises when it says "optimal", and how far an answer is from keeping that.

Nothing here calls svmkit's residuals, projections or refinement. With the finite bounds as further
rows of A, a solver holds x, a slack s ∈ K and multipliers z ∈ K*, and stops on

    r = Ax + s - b,    d = Px + q + Aᵀz,    gap = xᵀPx + qᵀx + bᵀz.

Each allows them an absolute tolerance, or a relative one times a size of its own choice, or both:

    solver     norm   size for r          size for d           size for the gap
    Clarabel   2      ‖b‖ + ‖x‖ + ‖s‖     ‖q‖ + ‖x‖ + ‖z‖      the lesser objective
    CVXOPT     2      ‖b‖                 ‖q‖                  an objective; its gap is sᵀz
    OSQP       ∞      ‖Ax‖, ‖b - s‖       ‖q‖, ‖Px‖, ‖Aᵀz‖     the gap's largest term
    PIQP       ∞      ‖Ax‖, ‖b‖, ‖s‖      ‖q‖, ‖Px‖, ‖Aᵀz‖     the gap's largest term
    SCS        ∞      ‖Ax‖, ‖b‖, ‖s‖      ‖q‖, ‖Px‖, ‖Aᵀz‖     the gap's largest term

The sources are Clarabel's default/info.rs, CVXOPT's coneprog.py, OSQP's auxil.c, PIQP's solver.tpp
and SCS's scs.c. The sizes below, in the 2-norm, are no less than any in their column, so one rule
covers all five with no safety factor. With ε the tolerance on feasibility and γ that on the gap,
each the larger of its absolute and relative settings:

    ‖r‖∞ ≤ δp = ε (1 + ‖b‖ + ‖x‖ + ‖s‖)
    ‖d‖∞ ≤ δd = ε (1 + ‖q‖ + ‖x‖ + ‖z‖ + ‖Px‖ + ‖Aᵀz‖)
    |gap| or sᵀz ≤ δg = γ (1 + xᵀPx + |qᵀx| + |b|ᵀ|z|)

An adapter returns neither s nor the bounds' multipliers, so the tests check what follows without:

- b - Ax is within δp of K.
- z is in K*. These solvers keep it there, and δd leaves room for rounding.
- With the bounds' multipliers that fit best, ‖d‖∞ ≤ δd. They are within δd of the solver's own.
- zᵀ(b - Ax) equals both gap - xᵀd and sᵀz - zᵀr, so it is at most δg + δd ‖x‖₁ + δp ‖z‖₁. The
  change in the bounds' multipliers adds δd times the distances to the bounds.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.linalg import norm

from tests.support import TOL


class Accuracy(NamedTuple):
    feasibility: float
    gap: float


# For each solver, the settings that make up ε and those that make up γ, with their defaults.
TOLERANCES = {
    "clarabel": ({"tol_feas": 1e-8}, {"tol_gap_abs": 1e-8, "tol_gap_rel": 1e-8}),
    "cvxopt": ({"feastol": 1e-7}, {"abstol": 1e-7, "reltol": 1e-6}),
    "osqp": ({"eps_abs": 1e-3, "eps_rel": 1e-3}, {"eps_abs": 1e-3, "eps_rel": 1e-3}),
    "piqp": (
        {"eps_abs": 1e-8, "eps_rel": 1e-9},
        {"eps_duality_gap_abs": 1e-8, "eps_duality_gap_rel": 1e-9},
    ),
    "scs": ({"eps_abs": 1e-4, "eps_rel": 1e-4}, {"eps_abs": 1e-4, "eps_rel": 1e-4}),
}


def find_accuracy(backend, settings):
    """What `settings` ask for. A solver that is not listed is held to the default `tol`."""
    solver = getattr(backend, "solver", backend.package)
    if solver == "ecos":
        # The cost is a cone. Its multiplier stands for Px, and is off by the root of the gap.
        gap = settings.get("reltol", 1e-8)
        return Accuracy(np.sqrt(gap), gap)
    if solver == "quadprog":
        # The ridge moves d by ridge · x. The method's steps, under 100 here, start from a point of
        # size 1 / ridge, and each leaves its rounding.
        error = settings["ridge"] + 100 * np.finfo(float).eps / settings["ridge"]
        return Accuracy(error, error)
    if solver not in TOLERANCES:
        return Accuracy(TOL, TOL)
    return Accuracy(
        *(
            max(settings.get(name, default) for name, default in defaults.items())
            for defaults in TOLERANCES[solver]
        )
    )


class Answer:
    """A point and multipliers that are claimed to be optimal to `accuracy`."""

    def __init__(self, source, problem, x, z, accuracy):
        assert np.shape(x) == problem.q.shape, f"{source}: x has the shape {np.shape(x)}"
        assert np.shape(z) == problem.b.shape, f"{source}: z has the shape {np.shape(z)}"
        P, q = sp.csr_array(problem.P).toarray(), problem.q
        has_upper, has_lower = np.isfinite(problem.ub), np.isfinite(problem.lb)
        identity = np.eye(len(x))
        A = np.vstack([problem.A.toarray(), identity[has_upper], -identity[has_lower]])
        b = np.concatenate([problem.b, problem.ub[has_upper], -problem.lb[has_lower]])
        gradient = P @ x + q + problem.A.T @ z
        z = np.concatenate(
            [z, np.maximum(-gradient, 0)[has_upper], np.maximum(gradient, 0)[has_lower]]
        )
        slack = b - A @ x

        self.source, self.problem, self.x, self.z, self.slack = source, problem, x, z, slack
        self.objective = x @ P @ x / 2 + q @ x
        self.gradient = P @ x + q + A.T @ z

        primal_size = 1 + sum(map(norm, (b, x, slack)))
        dual_size = 1 + sum(map(norm, (q, x, z, P @ x, A.T @ z)))
        gap_size = 1 + x @ P @ x + abs(q @ x) + np.abs(b) @ np.abs(z)
        self.primal_limit = accuracy.feasibility * primal_size
        self.dual_limit = accuracy.feasibility * dual_size
        self.complementarity_limit = (
            accuracy.gap * gap_size
            + self.dual_limit * (norm(x, 1) + norm(slack[len(problem.b) :], 1))
            + self.primal_limit * norm(z, 1)
        )

    def measure_errors(self):
        """For each condition of optimality, its error and the most that the accuracy allows."""
        on_equalities = np.abs(self.slack[: self.problem.n_equalities])
        violations = np.concatenate([on_equalities, _measure_misses(self.problem, self.slack)])
        return {
            "feasibility": (violations.max(initial=0), self.primal_limit),
            "signs": (
                _measure_misses(self.problem, self.z, is_dual=True).max(initial=0),
                self.dual_limit,
            ),
            "stationarity": (norm(self.gradient, np.inf), self.dual_limit),
            "complementarity": (self.z @ self.slack, self.complementarity_limit),
        }

    def bound_excess_over(self, other):
        """The most by which this objective may exceed the other's, if both keep their promise.

        By convexity, f(x) - f(x') ≤ zᵀ(b - Ax) + dᵀ(x - x') - zᵀ(b - Ax').
        """
        return (
            self.complementarity_limit
            + self.dual_limit * norm(self.x - other.x, 1)
            + other.primal_limit * norm(self.z, 1)
        )


def _measure_misses(problem, values, is_dual=False):
    """For each inequality, cone and bound, the least change to every entry that puts it right."""
    misses = [-values[problem.n_equalities : problem.n_linear], -values[len(problem.b) :]]
    for cone in problem.cones:
        t, u = values[cone.start], values[cone.span][1:]
        # A change of δ in each entry moves t by δ, and ‖u‖ by at most δ √len(u).
        misses.append([(norm(u) - t) / (1 + np.sqrt(len(u)))])
    for block in problem.constraints:
        if block.cone and block.cone.kind != "SOCP":
            for v in values[block.span].reshape(-1, block.cone.size):
                misses.append([_measure_miss(block.cone, v, is_dual)])
    return np.concatenate(misses)


def _measure_miss(cone, v, is_dual):
    """To first order, for points near the curved part of the boundary, as the planted ones are."""
    if cone.kind == "SDP":
        i, j = np.tril_indices(cone.order)
        lower = np.zeros((cone.order, cone.order))
        lower[i, j] = v / np.where(i == j, 1, np.sqrt(2))
        return -np.linalg.eigvalsh(lower)[0] / cone.order
    if cone.kind == "EXP":
        x, y, z = (v[0] - v[1], -v[0], v[2]) if is_dual else v
        return (x - y * np.log(z / y)) / (1 + is_dual) / (2 + abs(np.log(z / y)) + y / z)
    shares = np.array([cone.alpha, 1 - cone.alpha])
    mean = np.prod((v[:2] / (shares if is_dual else 1)) ** shares)
    return (abs(v[2]) - mean) / (1 + mean * (shares / v[:2]).sum())
