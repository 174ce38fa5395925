"""Assembles a `Problem` from named blocks, so that no formulation computes an offset."""

import math
from collections.abc import Mapping, Sequence, Sized
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block, Kind, RowBlocks, Sense
from svmkit.conic.cones import Cone
from svmkit.conic.entries import Entries, as_csr, as_numbers, as_vector, find_entries
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.power import PowerCone
from svmkit.conic.problem import Problem
from svmkit.conic.quadratic import sum_quadratics
from svmkit.conic.second_order import SecondOrderCone
from svmkit.conic.semidefinite import SemidefiniteCone

Terms = Mapping[str, ArrayLike | Matrix]
"""A linear map: for each variable block, its coefficient.

A coefficient is a matrix, dense or sparse. A number or a vector stands for a diagonal matrix, or
for a column when the block holds one variable.
"""

ConeRow = Terms | ArrayLike
"""One of the three rows of many cones: terms, or a constant. A single number serves every cone."""


class _Rows(NamedTuple):
    kind: Kind
    entries: list[Entries]
    side: Array
    cone: Cone | None = None

    @property
    def place(self) -> tuple[int, bool]:
        """Equalities come first, then inequalities, second-order cones and other cones."""
        order = ("equality", "inequality", "cone")
        return order.index(self.kind), not isinstance(self.cone, SecondOrderCone)


class ProblemBuilder:
    """Assembles a `Problem` from named blocks of variables, costs and constraints.

    A constraint takes `terms`: a dict from names of variables to their coefficients, which stands
    for the sum of the products. A coefficient is a matrix, dense or sparse, with a column for each
    variable of the block. A number or a vector stands for a diagonal matrix, or for a column if the
    block holds one variable.

    Every method raises `DataError` for a new name that is taken, a variable that is unknown, or
    shapes that disagree.

    Args:
        sense: "min" to minimise the sum of the costs, or "max" to maximise it.

    Examples:
        >>> import svmkit
        >>> builder = svmkit.ProblemBuilder("max")
        >>> builder.linear_cost(builder.variable("x", 2), [3, 4])
        >>> builder.norm_at_most("disc", {"x": 1.0}, radius=1.0)
        >>> svmkit.solve(builder.build())["x"].round(3)
        array([0.6, 0.8])
    """

    def __init__(self, sense: Sense = "min") -> None:
        check_choice("sense", sense, ("min", "max"))
        self._sense = sense
        self.sign = 1.0 if sense == "min" else -1.0
        """Turns a cost to be minimised into one in the problem's sense."""
        self._variables: dict[str, Block] = {}
        self._bounds: list[tuple[Array, Array]] = []
        self._integers: list[Array] = []
        self._cost: dict[str, Array] = {}
        self._constant = 0.0
        self._unchecked: list[Matrix] = []
        self._quadratics: list[tuple[Array, Matrix]] = []
        self._rows: dict[str, _Rows] = {}
        self._width = 0

    def variable(
        self,
        name: str,
        size: int = 1,
        *,
        lb: ArrayLike = -np.inf,
        ub: ArrayLike = np.inf,
        integer: ArrayLike = False,
    ) -> str:
        """Add a block of variables.

        Args:
            name: The block's name.
            size: How many variables it holds.
            lb: One lower bound, or one for each variable.
            ub: One upper bound, or one for each variable.
            integer: Whether they must be whole numbers: one flag, or one for each variable.

        Returns:
            The name, so that the call can stand where a name is wanted.
        """
        self._claim(name)
        lower, upper = as_vector("lb", lb, size), as_vector("ub", ub, size)
        if not ((lower < np.inf) & (upper > -np.inf)).all():
            raise DataError(f"The bounds of {name!r} hold NaN, lb = inf or ub = -inf.")
        if integer is not False:
            if np.asarray(integer).dtype != bool:
                raise DataError(f"integer takes True or False, not {integer!r:.80}.")
            self._integers += [self._width + np.flatnonzero(as_vector("integer", integer, size))]
        self._variables[name] = Block(name, "variable", self._width, size)
        self._width += size
        self._bounds.append((lower, upper))
        self._cost[name] = np.zeros(size)
        return name

    def size(self, name: str) -> int:
        """The number of variables in the block with this name."""
        return self._find_block(name).size

    def linear_cost(self, name: str, cost: ArrayLike, *, constant: float = 0.0) -> None:
        """Add costᵀx + constant to the objective, x being the block `name`."""
        size, offset = self.size(name), float(as_vector("constant", constant, 1)[0])
        total = self._constant + self.sign * offset
        if not math.isfinite(total):
            raise DataError(f"The objective's constant must be finite, and would be {total}.")
        self._cost[name] += self.sign * as_vector(f"The cost of {name!r}", cost, size)
        self._constant = total

    def quadratic_cost(
        self, names: str | Sequence[str], Q: ArrayLike | Matrix, *, trusted: bool = False
    ) -> None:
        """Add ½xᵀQx to the objective.

        Args:
            names: The block that is x, or several that are x end to end.
            Q: A square matrix, or a number or vector for a diagonal one.
            trusted: Whether to skip the test of convexity, for a Q that is symmetric and convex by
                construction.
        """
        blocks = [self._find_block(name) for name in ([names] if isinstance(names, str) else names)]
        index = np.concatenate([block.start + np.arange(block.size) for block in blocks])
        matrix = as_numbers("P", Q)
        if matrix.ndim < 2:
            matrix = as_vector("A diagonal cost", matrix, len(index))
        elif matrix.shape != (len(index), len(index)):
            raise DataError(f"P has shape {matrix.shape} for {len(index)} variables.")
        matrix = np.float64(self.sign) * matrix
        self._quadratics.append((index, matrix))
        if matrix.ndim == 2 and not trusted:
            self._unchecked.append(matrix)

    def equal(self, name: str, terms: Terms, side: ArrayLike) -> None:
        """Require terms = side, with one row for each entry of `side`."""
        self._add(name, "equality", terms, side, 1.0)

    def at_most(self, name: str, terms: Terms, side: ArrayLike) -> None:
        """Require terms ≤ side, with one row for each entry of `side`."""
        self._add(name, "inequality", terms, side, 1.0)

    def at_least(self, name: str, terms: Terms, side: ArrayLike) -> None:
        """Require terms ≥ side, likewise. It is stored as -terms ≤ -side."""
        self._add(name, "inequality", terms, side, -1.0)

    def norm_at_most(
        self,
        name: str,
        terms: Terms,
        limit: Terms | None = None,
        *,
        shift: ArrayLike = 0.0,
        radius: float = 0.0,
    ) -> None:
        """Require ‖terms + shift‖₂ ≤ limit + radius.

        Args:
            name: The constraint's name.
            terms: The vector inside the norm.
            limit: Terms of one row, or None if the radius alone is the limit.
            shift: A number, or one for each row of the terms.
            radius: The constant part of the limit.
        """
        self.norms_at_most(name, terms, limit, count=1, shift=shift, radius=radius)

    def norms_at_most(
        self,
        name: str,
        terms: Terms,
        limit: Terms | None = None,
        *,
        count: int,
        shift: ArrayLike = 0.0,
        radius: ArrayLike = 0.0,
    ) -> None:
        """Require ‖uᵢ‖₂ ≤ limitᵢ + radiusᵢ for many vectors uᵢ of one length.

        Args:
            name: The constraint's name.
            terms: With the shift, all the uᵢ end to end.
            limit: Terms with a row for each uᵢ, or None if the radii alone are the limits.
            count: The number of vectors.
            shift: A number, or one for each row of the terms.
            radius: A number, or one for each uᵢ.
        """
        self._claim(name)
        height = self._count_rows(name, terms)
        if not isinstance(count, Integral) or count < 1 or height % count:
            raise DataError(
                f"In {name!r}, count must be a positive integer that divides the {height} rows "
                f"of the terms, not {count!r}."
            )
        length = height // count
        shift = as_numbers(name, shift)
        if count > 1 and shift.ndim > 1 and shift.shape not in ((count, length), (height, 1)):
            raise DataError(f"In {name!r} shift has shape {shift.shape}, not {(count, length)}.")
        side = np.empty((count, 1 + length))
        side[:, 0] = as_vector(f"The radius of {name!r}", radius, count)
        side[:, 1:] = as_vector(name, shift, height).reshape(count, length)
        entries = [
            part._replace(rows=part.rows * (1 + length))
            for part in self._list_entries(name, limit or {}, count, -1.0)
        ]
        entries += [
            part._replace(rows=part.rows + part.rows // max(length, 1) + 1)
            for part in self._list_entries(name, terms, height, -1.0)
        ]
        self._rows[name] = _Rows("cone", entries, side.ravel(), SecondOrderCone(1 + length))

    def exponential_cones(
        self,
        name: str,
        x: ConeRow,
        y: ConeRow,
        z: ConeRow,
        *,
        shift: Sequence[ArrayLike] = (0, 0, 0),
    ) -> None:
        """Require yᵢ·exp(xᵢ/yᵢ) ≤ zᵢ and yᵢ ≥ 0 for each i.

        Args:
            name: The constraint's name.
            x: Terms or constants, with a row for each i. A single number serves every i.
            y: Likewise.
            z: Likewise.
            shift: The constants that are added to x, to y and to z.
        """
        self._add_triples(name, ExponentialCone(3), (x, y, z), shift)

    def power_cones(
        self,
        name: str,
        x: ConeRow,
        y: ConeRow,
        z: ConeRow,
        *,
        alpha: ArrayLike,
        shift: Sequence[ArrayLike] = (0, 0, 0),
    ) -> None:
        """Require xᵢ^αᵢ · yᵢ^(1-αᵢ) ≥ |zᵢ| and xᵢ, yᵢ ≥ 0 for each i.

        Args:
            name: The constraint's name.
            x: Terms or constants, with a row for each i. A single number serves every i.
            y: Likewise.
            z: Likewise.
            alpha: An exponent in (0, 1), or one for each i.
            shift: The constants that are added to x, to y and to z.
        """
        self._add_triples(name, PowerCone(3, alpha), (x, y, z), shift)  # type: ignore[arg-type]

    def semidefinite(self, name: str, terms: Terms, *, shift: ArrayLike = 0.0) -> None:
        """Require the symmetric part of a k x k matrix to be positive semidefinite.

        Args:
            name: The constraint's name.
            terms: With the shift, the k² entries of the matrix, row by row.
            shift: A number, or one for each entry.
        """
        self._claim(name)
        height = self._count_rows(name, terms)
        order = math.isqrt(height)
        if not height or order**2 != height:
            raise DataError(f"{name!r} has {height} rows, and a k x k matrix has k² entries.")
        cone = SemidefiniteCone(order * (order + 1) // 2)
        # Each entry of the matrix goes to one row of the cone.
        row, factor = cone.unpacking.indices, cone.unpacking.data
        entries = [
            part._replace(rows=row[part.rows], values=part.values * factor[part.rows])
            for part in self._list_entries(name, terms, height, -1.0)
        ]
        side = as_vector(name, as_dense(as_numbers(name, shift)), height) @ cone.unpacking
        self._rows[name] = _Rows("cone", entries, side, cone)

    def in_cones(self, name: str, cone: Cone, terms: Terms, *, shift: ArrayLike = 0.0) -> None:
        """Each run of `cone.size` rows of terms + shift lies in `cone`."""
        self._claim(name)
        height = self._count_rows(name, terms)
        if height % cone.size:
            raise DataError(f"{name!r} has {height} rows, which is no multiple of {cone.size}.")
        _check_count(name, cone, height // cone.size)
        if height:
            entries = self._list_entries(name, terms, height, -1.0)
            self._rows[name] = _Rows("cone", entries, as_vector(name, shift, height).copy(), cone)

    def build(self) -> Problem:
        """Make the problem.

        Raises:
            DataError: If there is no variable, a coefficient is not finite, or the quadratic cost
                is not symmetric and convex (for "max", concave).
        """
        if not self._width:
            raise DataError("A problem needs at least one variable.")
        blocks, entries, start = [], [], 0
        rows = dict(sorted(self._rows.items(), key=lambda item: item[1].place))
        for name, group in rows.items():
            blocks.append(Block(name, group.kind, start, len(group.side), group.cone))
            entries += [part._replace(rows=part.rows + start) for part in group.entries]
            start += len(group.side)
        A = as_csr(entries, (start, self._width))
        b = np.concatenate([np.empty(0), *(group.side for group in rows.values())])
        q = np.concatenate(list(self._cost.values()))
        for what, values in (("constraints", A.data), ("right-hand sides", b), ("costs", q)):
            if not np.isfinite(values).all():
                raise DataError(f"The problem's {what} hold NaN or infinity.")
        lb, ub = (np.concatenate(side) for side in zip(*self._bounds, strict=True))
        P = sum_quadratics(self._quadratics, self._unchecked, self._width)
        variables = tuple(self._variables.values())
        integer = None
        if any(map(len, self._integers)):
            integer = np.isin(np.arange(self._width), np.concatenate(self._integers))
        return Problem(
            P, q, A, b, lb, ub, variables, RowBlocks(blocks), self._constant, self._sense, integer
        )

    def _claim(self, name: str) -> None:
        if name in self._variables or name in self._rows:
            raise DataError(f"The problem already has a block named {name!r}.")

    def _find_block(self, name: str) -> Block:
        if not (isinstance(name, str) and name in self._variables):
            check_choice("variable block", name, self._variables)
        return self._variables[name]

    def _add(self, name: str, kind: Kind, terms: Terms, side: ArrayLike, sign: float) -> None:
        self._claim(name)
        side = sign * np.atleast_1d(as_numbers(f"The side of {name!r}", side)).astype(np.float64)
        entries = self._list_entries(name, terms, len(side), sign)
        if kind == "inequality" and (vacuous := side == np.inf).any():
            # Solvers disagree on an infinite side; 0 ≤ 1 keeps the row's place among the duals.
            entries = [e._replace(values=e.values * ~vacuous[e.rows]) for e in entries]
            side[vacuous] = 1.0
        self._rows[name] = _Rows(kind, entries, side)

    def _list_entries(self, name: str, terms: Terms, size: int, sign: float) -> list[Entries]:
        entries = []
        for variable, given in terms.items():
            block = self._find_block(variable)
            coefficient = as_numbers(f"In {name!r} the coefficient of {variable!r}", given)
            if coefficient.ndim < 2 and block.size in (1, size):
                rows, values = np.arange(size), as_vector(name, coefficient, size)
                columns = rows % block.size
            elif coefficient.shape == (size, block.size):
                rows, columns, values = find_entries(coefficient)
            else:
                raise DataError(
                    f"In {name!r} the coefficient of {variable!r} has shape "
                    f"{coefficient.shape}, not {(size, block.size)}."
                )
            entries.append(Entries(rows, columns + block.start, np.float64(sign) * values))
        return entries

    def _add_triples(
        self, name: str, cone: Cone, sides: Sequence[ConeRow], shift: Sequence[ArrayLike]
    ) -> None:
        self._claim(name)
        if not (isinstance(shift, Sized) and len(shift) == 3):
            raise DataError(f"In {name!r}, shift must have three parts: for x, for y and for z.")
        heights = [
            max((self._count_rows(name, dict([term])) for term in side.items()), default=1)
            if isinstance(side, Mapping)
            else as_numbers(name, side).size
            for side in sides
        ]
        heights += [as_numbers(name, part).size for part in shift]
        count = next((height for height in heights if height != 1), cone.count or 1)
        _check_count(name, cone, count)
        constants, entries = np.empty((count, 3)), []
        for place, side in enumerate(sides):
            constants[:, place] = as_vector(name, shift[place], count)
            if isinstance(side, Mapping):
                own = self._list_entries(name, side, count, -1.0)
                entries += [part._replace(rows=3 * part.rows + place) for part in own]
            else:
                constants[:, place] += as_vector(name, side, count)
        if count:
            self._rows[name] = _Rows("cone", entries, constants.ravel(), cone)

    def _count_rows(self, name: str, terms: Terms) -> int:
        if not terms:
            raise DataError(f"{name!r} needs at least one term.")
        variable, coefficient = next(iter(terms.items()))
        shape = as_numbers(name, coefficient).shape
        return int(shape[0]) if shape else self.size(variable)


def _check_count(name: str, cone: Cone, count: int) -> None:
    if cone.count not in (None, count):
        raise DataError(f"{name!r} has rows for {count} cones, and parameters for {cone.count}.")
