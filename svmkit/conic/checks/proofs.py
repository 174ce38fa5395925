"""Rays that prove a problem infeasible or unbounded, and their checks.

Every sum is set against its own terms, so no check depends on the units of a row or a variable.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.base.linalg.matrices import magnitudes, multiply_transposed
from svmkit.base.types import Array
from svmkit.conic.problem import Problem

# A sum counts as 0 within this share of its terms: the proof is exact for data changed by as much.
_ZERO = 1e-12
# A sum counts as negative beyond this share, which no such change of the data undoes.
_DECISIVE = 1e-11


@dataclass(frozen=True, eq=False)
class FarkasRay:
    """Proof that a problem is infeasible: multiples of its constraints that add up to 0 < 0.

    That is, Aᵀz + upper - lower = 0 and bᵀz + ubᵀupper - lbᵀlower < 0. An infinite bound has the
    multiplier 0, and no part in the sum.

    Attributes:
        z: A multiplier for each row of A, with the signs that `Problem` describes.
        lower: A multiplier, 0 or more, for each variable's lower bound.
        upper: Likewise for each upper bound.

    Examples:
        >>> import svmkit
        >>> ray = svmkit.solve(svmkit.Problem.qp(None, [1], G=[[1]], h=[1], lb=2)).ray
        >>> print(type(ray).__name__, ray.z > 0, ray.lower > 0)
        FarkasRay [ True] [ True]
    """

    z: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class DescentRay:
    """Proof that a problem is unbounded: point + t · direction is feasible for every t ≥ 0.

    P · direction = 0 and qᵀdirection < 0, so the objective falls without end.

    Attributes:
        point: A feasible point, with one entry for each variable.
        direction: The way to go from it, of the same shape.

    Examples:
        >>> import svmkit
        >>> ray = svmkit.solve(svmkit.Problem.qp(None, [1], ub=0)).ray
        >>> print(type(ray).__name__, ray.direction < 0)
        DescentRay [ True]
    """

    point: Array
    direction: Array


def prove_by_crossed_bounds(problem: Problem) -> FarkasRay | None:
    """The proof from the first variable with lb > ub, if there is one."""
    crossed = problem.lb > problem.ub
    if not crossed.any():
        return None
    first = 1.0 * (np.arange(len(crossed)) == crossed.argmax())
    return FarkasRay(np.zeros(len(problem.b)), first, first.copy())


def prove_infeasible(problem: Problem, z: Array, x_size: Array) -> FarkasRay | None:
    """The proof that these multipliers give, or None if they give none.

    Sides are often computed as Ax. A contradiction within the rounding of that product, for an x
    of about `x_size`, is no proof.
    """
    z = problem.constraints.project_duals(z)
    combined = multiply_transposed(problem.A, z)
    terms = multiply_transposed(magnitudes(problem.A), np.abs(z))
    combined[np.abs(combined) <= _ZERO * terms] = 0.0
    held = combined != 0
    bounds = np.where(combined > 0, problem.lb, problem.ub)[held]
    if np.isinf(bounds).any():
        return None
    sides = np.concatenate([problem.b * z, -combined[held] * bounds])
    rounding = _DECISIVE * np.abs(sides).sum() + _ZERO * (terms @ x_size)
    if not sides.sum() < -rounding:
        return None
    return FarkasRay(z, np.maximum(combined, 0.0), np.maximum(-combined, 0.0))


def descends_for_ever(problem: Problem, direction: Array) -> bool:
    """Whether the objective falls without end along `direction`, and no constraint stops it."""
    size = np.abs(direction)
    row_terms = problem.constraints.pool(np.add, magnitudes(problem.A) @ size)
    return bool(
        problem.q @ direction < -_DECISIVE * (np.abs(problem.q) @ size)
        and np.isinf(np.where(direction > 0, problem.ub, problem.lb)[size > 0]).all()
        and (np.abs(problem.P @ direction) <= _ZERO * (magnitudes(problem.P) @ size)).all()
        and (
            np.abs(problem.constraints.project_duals(problem.A @ direction)) <= _ZERO * row_terms
        ).all()
    )
