"""Constraints on w."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import as_floats
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense, group_max, max_abs, row_of_entries
from svmkit.base.types import TINY, Array, Matrix
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.problem import Problem

MOST_SHOWN_ENTRIES = 8
"""A repr shows a larger array only by its size."""

Limit: TypeAlias = object
"""As the caller gives it: a number, one for each row of A, or None. It is kept as an array."""


class Constraint(ABC):
    """The base of `Bounds` and `LinearConstraint`: limits lb ≤ Aw ≤ ub on the weights.

    Pass them to a formulation as `constraints`. `model.multipliers` then has an array for each,
    which is positive where ub binds and negative where lb does.

    Attributes:
        lb: The lower limits: one number, or one for each row of A.
        ub: The upper limits, likewise.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Bounds, SoftMargin
        >>> formulation = SoftMargin(constraints=[Bounds(ub=0.5)])
        >>> svmkit.fit(formulation, [[0], [2]], [0, 1]).multipliers[0].round(3)
        array([1.5])
    """

    lb: Limit
    ub: Limit

    @abstractmethod
    def matrix(self, d: int) -> Matrix:
        """A, for d features."""

    def clip(self, w: Array, noise: Array) -> Array:
        """w made exactly feasible, where that is simple. `noise` is the rounding in each weight."""
        return w

    @property
    def sides(self) -> tuple[Array, Array]:
        """(lb, ub) as arrays."""
        return np.asarray(self.lb), np.asarray(self.ub)

    @property
    def is_homogeneous(self) -> bool:
        """Whether every positive multiple of an allowed w is allowed."""
        return all(((side == 0) | np.isinf(side)).all() for side in self.sides)

    def __post_init__(self) -> None:
        for name, default in (("lb", -np.inf), ("ub", np.inf)):
            side = getattr(self, name)
            self._keep(name, as_floats(name, default if side is None else side, infinite=True))
        lb, ub = self.sides
        if max(lb.ndim, ub.ndim) > 1 or len({lb.size, ub.size} - {1}) > 1:
            raise DataError(
                f"lb and ub must be numbers or vectors of one length, not {lb.shape} and "
                f"{ub.shape}."
            )
        empty = np.atleast_1d((lb > ub) | (lb == np.inf) | (ub == -np.inf))
        if empty.any():
            raise DataError(
                f"The constraints are contradictory: in entry {empty.argmax()} no value lies "
                "between lb and ub."
            )

    def _keep(self, name: str, array: Matrix) -> None:
        for part in _list_parts(array):
            part.flags.writeable = False
        object.__setattr__(self, name, array)

    def _arrays(self) -> dict[str, Matrix]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def _key(self) -> tuple[object, ...]:
        arrays = self._arrays().values()
        return (type(self), *((a.shape, *(p.tobytes() for p in _list_parts(a))) for a in arrays))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraint) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        shown = (f"{name}={_show(array)}" for name, array in self._arrays().items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _list_parts(array: Matrix) -> tuple[Array, ...]:
    return (array.data, array.indices, array.indptr) if sp.issparse(array) else (array,)


def _show(array: Matrix) -> str:
    size = math.prod(array.shape)
    return str(as_dense(array).tolist()) if size <= MOST_SHOWN_ENTRIES else f"<{size} values>"


@dataclass(frozen=True, eq=False, repr=False)
class Bounds(Constraint):
    """Limits on each weight: lb ≤ w ≤ ub.

    Args:
        lb: One number, or one for each feature. None or -inf sets no limit.
        ub: One number, or one for each feature. None or inf sets no limit.

    Raises:
        DataError: If a limit is NaN, the lengths differ, or no value lies between the limits.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Bounds, SoftMargin
        >>> formulation = SoftMargin(constraints=Bounds(lb=0, ub=0.5))
        >>> svmkit.fit(formulation, [[0], [2]], [0, 1]).w
        array([0.5])
    """

    lb: Limit = -np.inf
    ub: Limit = np.inf

    def matrix(self, d: int) -> Matrix:
        return sp.eye_array(d, format="csr")

    def clip(self, w: Array, noise: Array) -> Array:
        lb, ub = self.sides
        return np.where(w <= lb + noise, lb, np.where(w >= ub - noise, ub, w))


@dataclass(frozen=True, eq=False, repr=False)
class LinearConstraint(Constraint):
    """Limits on sums of the weights: lb ≤ Aw ≤ ub. Where lb = ub, the row is an equality.

    Args:
        A: A matrix of shape (m, d) for d features, dense or sparse, or one row of shape (d,).
        lb: One number, or one for each row of A. None or -inf sets no limit.
        ub: One number, or one for each row of A. None or inf sets no limit.

    Raises:
        DataError: If A is not finite, or the limits have a fault that `Bounds` refuses.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import LinearConstraint, SoftMargin
        >>> equal_weights = LinearConstraint([1, -1], lb=0, ub=0)
        >>> svmkit.fit(SoftMargin(constraints=equal_weights), [[0, 0], [3, 1]], [0, 1]).w.round(3)
        array([0.5, 0.5])
    """

    A: Matrix
    lb: Limit = -np.inf
    ub: Limit = np.inf

    def __post_init__(self) -> None:
        if sp.issparse(self.A):
            A = sp.csr_array(self.A.reshape(-1, self.A.shape[-1]), copy=True)
            A.data = as_floats("A", A.data)
            A.sum_duplicates()
            A.eliminate_zeros()
        else:
            A = np.atleast_2d(as_floats("A", self.A))
        self._keep("A", A)
        super().__post_init__()

    def matrix(self, d: int) -> Matrix:
        if self.A.shape[1:] != (d,):
            raise DataError(f"The constraint's A has shape {self.A.shape}, but X has {d} columns.")
        return self.A


ConstraintsLike: TypeAlias = Constraint | Iterable[Constraint] | None


def as_constraints(constraints: ConstraintsLike) -> tuple[Constraint, ...]:
    if constraints is None:
        return ()
    items = tuple(constraints) if isinstance(constraints, Iterable) else (constraints,)
    for item in items:
        if not isinstance(item, Constraint):
            raise DataError(
                f"constraints must hold svmkit's Bounds or LinearConstraint, not {item!r}."
            )
    return items


class Polyhedron:
    """All the constraints on d weights, stacked as lb ≤ Aw ≤ ub."""

    def __init__(self, constraints: tuple[Constraint, ...], d: int) -> None:
        self.constraints = constraints
        matrices = [sp.csr_array(constraint.matrix(d)) for constraint in constraints]
        self.sizes = [M.shape[0] for M in matrices]
        self.A: Matrix = sp.vstack(matrices, format="csr") if matrices else np.empty((0, d))
        lower, upper = [np.empty(0)], [np.empty(0)]
        for constraint, size in zip(constraints, self.sizes, strict=True):
            lb, ub = constraint.sides
            if {lb.size, ub.size} - {1, size}:
                raise DataError(f"lb and ub of {constraint} must have 1 or {size} entries.")
            lower.append(np.broadcast_to(lb, size))
            upper.append(np.broadcast_to(ub, size))
        self.lb, self.ub = np.concatenate(lower), np.concatenate(upper)
        equal = self.lb == self.ub
        self._rows = {
            "w equal": np.flatnonzero(equal),
            "w upper": np.flatnonzero(~equal & np.isfinite(self.ub)),
            "w lower": np.flatnonzero(~equal & np.isfinite(self.lb)),
        }

    def __len__(self) -> int:
        return len(self.lb)

    @property
    def holds_zero(self) -> bool:
        return bool((self.lb <= 0).all() and (self.ub >= 0).all())

    @cached_property
    def is_sum(self) -> Array:
        """Whether each row has several entries, and so is no bound."""
        return np.diff(self.A.indptr) > 1 if len(self) else np.empty(0, bool)

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The limits on each weight that the rows with one entry set."""
        lower, upper = np.full(self.A.shape[1], -np.inf), np.full(self.A.shape[1], np.inf)
        if len(self):
            _, columns, _, low, high = self._bounds
            np.maximum.at(lower, columns, low)
            np.minimum.at(upper, columns, high)
        return lower, upper

    @cached_property
    def _bounds(self) -> tuple[Array, Array, Array, Array, Array]:
        """Each row with one entry, that entry's column and value, and its limits on the weight."""
        A = self.A
        rows = np.flatnonzero(np.diff(A.indptr) == 1)
        columns, entries = A.indices[A.indptr[rows]], A.data[A.indptr[rows]]
        ends = self.lb[rows] / entries, self.ub[rows] / entries
        return rows, columns, entries, np.minimum(*ends), np.maximum(*ends)

    def charge_to_bounds(self, v: Array) -> Array:
        """μ with Aᵀμ = v, on the rows that set the box: the upper limit's where v is positive."""
        (rows, columns, entries, low, high), (lower, upper) = self._bounds, self.box
        binds = np.where(v[columns] > 0, high == upper[columns], low == lower[columns])
        sharing = np.bincount(columns, binds, len(v))[columns]
        return np.bincount(rows, binds * v[columns] / entries / np.maximum(sharing, 1), len(self))

    def forced_effect(self, spread: Array) -> float:
        """About how far the constraints force some wⱼ · spreadⱼ from 0."""
        if self.holds_zero:
            return 0.0
        A = sp.csr_array(self.A)
        reach = group_max(row_of_entries(A), np.abs(A.data) / spread[A.indices], len(self))
        return max_abs(np.clip(0.0, self.lb, self.ub)[reach > 0] / reach[reach > 0])

    @property
    def is_homogeneous(self) -> bool:
        return all(constraint.is_homogeneous for constraint in self.constraints)

    def homogeneous_part(self) -> "Polyhedron":
        """The larger set that keeps only what each side says of the sign of Aw."""
        if not len(self):
            return self
        lb, ub = np.where(self.lb >= 0, 0.0, -np.inf), np.where(self.ub <= 0, 0.0, np.inf)
        return Polyhedron((LinearConstraint(self.A, lb, ub),), self.A.shape[1])

    def add_to(self, builder: ProblemBuilder) -> None:
        adders = ((builder.equal, self.ub), (builder.at_most, self.ub), (builder.at_least, self.lb))
        for (name, rows), (add, side) in zip(self._rows.items(), adders, strict=True):
            if len(rows):
                add(name, {"w": self.A[rows]}, side[rows])

    def multipliers(self, problem: Problem, z: Array) -> Array:
        """μ, from the multipliers z of a problem that these constraints were added to."""
        mu = np.zeros(len(self))
        for (name, rows), sign in zip(self._rows.items(), (1, 1, -1), strict=True):
            if len(rows):
                mu[rows] += sign * z[problem.constraint(name).span]
        return mu

    def split(self, mu: Array) -> tuple[Array, ...]:
        """One array of multipliers for each constraint."""
        return tuple(np.split(mu, np.cumsum(self.sizes))[:-1]) if self.sizes else ()

    def support(self, mu: Array) -> float:
        """The largest μᵀAw that the constraints allow."""
        return float(mu[mu > 0] @ self.ub[mu > 0] + mu[mu < 0] @ self.lb[mu < 0])

    def clip(self, w: Array, noise: Array) -> Array:
        for constraint in self.constraints:
            w = constraint.clip(w, noise)
        return w

    def violation(self, w: Array, noise: Array) -> float:
        """The largest violation beyond `noise`, relative to the terms of its row."""
        if not len(self):
            return 0.0
        value, magnitude = self.A @ w, abs(self.A)
        excess = np.maximum(np.maximum(value - self.ub, self.lb - value) - magnitude @ noise, 0.0)
        return max_abs(excess / (magnitude @ np.abs(w) + excess + TINY))
