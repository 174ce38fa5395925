"""Assembles a `Problem` from named blocks, so that no formulation computes an offset."""

from collections.abc import Mapping, Sequence, Sized
from math import isqrt
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.conic.cones import Cone
from svmkit.conic.draft import Draft, DraftRows, Terms, as_numbers, as_vector
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.power import PowerCone
from svmkit.conic.problem import Problem
from svmkit.conic.second_order import SecondOrderCone
from svmkit.conic.semidefinite import SemidefiniteCone

ConeRow = Terms | ArrayLike
"""One of the three rows of many cones: terms, or a constant. A single number serves every cone."""


class ProblemBuilder(Draft):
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
        self._rows[name] = DraftRows("cone", entries, side.ravel(), SecondOrderCone(1 + length))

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
        order = isqrt(height)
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
        self._rows[name] = DraftRows("cone", entries, side, cone)

    def in_cones(self, name: str, cone: Cone, terms: Terms, *, shift: ArrayLike = 0.0) -> None:
        """Each run of `cone.size` rows of terms + shift lies in `cone`."""
        self._claim(name)
        height = self._count_rows(name, terms)
        if height % cone.size:
            raise DataError(f"{name!r} has {height} rows, which is no multiple of {cone.size}.")
        _check_count(name, cone, height // cone.size)
        if height:
            entries = self._list_entries(name, terms, height, -1.0)
            self._rows[name] = DraftRows(
                "cone", entries, as_vector(name, shift, height).copy(), cone
            )

    def build(self) -> Problem:
        """Make the problem.

        Raises:
            DataError: If there is no variable, a coefficient is not finite, or the quadratic cost
                is not symmetric and convex (for "max", concave).
        """
        return Problem(*self.assemble())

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
            self._rows[name] = DraftRows("cone", entries, constants.ravel(), cone)

    def _count_rows(self, name: str, terms: Terms) -> int:
        if not terms:
            raise DataError(f"{name!r} needs at least one term.")
        variable, coefficient = next(iter(terms.items()))
        shape = as_numbers(name, coefficient).shape
        return int(shape[0]) if shape else self.size(variable)


def _check_count(name: str, cone: Cone, count: int) -> None:
    if cone.count not in (None, count):
        raise DataError(f"{name!r} has rows for {count} cones, and parameters for {cone.count}.")
