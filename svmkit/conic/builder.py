"""Assembles a `Problem` from named blocks, so that no formulation computes an offset."""

from collections.abc import Mapping, Sequence, Sized
from math import isqrt
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from svmkit.base.errors import DataError
from svmkit.base.matrices import as_dense
from svmkit.conic.cones import Cone
from svmkit.conic.draft import Draft, Rows, Terms, as_numbers, as_vector
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.power import PowerCone
from svmkit.conic.problem import Problem
from svmkit.conic.second_order import SecondOrderCone
from svmkit.conic.semidefinite import SemidefiniteCone

Side = Terms | ArrayLike
"""One of the three rows of many cones: terms, or a constant. A single number serves every cone."""


class ProblemBuilder(Draft):
    """Collects variables, costs and constraints; `build` checks them and returns the problem."""

    def norm_at_most(
        self,
        name: str,
        terms: Terms,
        limit: Terms | None = None,
        *,
        shift: ArrayLike = 0.0,
        radius: float = 0.0,
    ) -> None:
        """‖terms + shift‖₂ ≤ limit + radius, where `limit` is one row of terms."""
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
        """‖uᵢ‖₂ ≤ limitᵢ + radiusᵢ, where terms + shift is `count` equally long uᵢ, end to end."""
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
        self._rows[name] = Rows("cone", entries, side.ravel(), SecondOrderCone(1 + length))

    def exponential_cones(
        self, name: str, x: Side, y: Side, z: Side, *, shift: Sequence[ArrayLike] = (0, 0, 0)
    ) -> None:
        """yᵢ·exp(xᵢ/yᵢ) ≤ zᵢ with y ≥ 0. `shift` holds what is added to x, to y and to z."""
        self._add_triples(name, ExponentialCone(3), (x, y, z), shift)

    def power_cones(
        self,
        name: str,
        x: Side,
        y: Side,
        z: Side,
        *,
        alpha: ArrayLike,
        shift: Sequence[ArrayLike] = (0, 0, 0),
    ) -> None:
        """xᵢ^αᵢ · yᵢ^(1-αᵢ) ≥ |zᵢ| with x, y ≥ 0. `shift` holds what is added to x, y and z."""
        self._add_triples(name, PowerCone(3, alpha), (x, y, z), shift)  # type: ignore[arg-type]

    def semidefinite(self, name: str, terms: Terms, *, shift: ArrayLike = 0.0) -> None:
        """terms + shift is a k x k matrix, row by row, whose symmetric part is semidefinite."""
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
        self._rows[name] = Rows("cone", entries, side, cone)

    def in_cones(self, name: str, cone: Cone, terms: Terms, *, shift: ArrayLike = 0.0) -> None:
        """Each run of `cone.size` rows of terms + shift lies in `cone`."""
        self._claim(name)
        height = self._count_rows(name, terms)
        if height % cone.size:
            raise DataError(f"{name!r} has {height} rows, which is no multiple of {cone.size}.")
        _check_count(name, cone, height // cone.size)
        if height:
            entries = self._list_entries(name, terms, height, -1.0)
            self._rows[name] = Rows("cone", entries, as_vector(name, shift, height).copy(), cone)

    def build(self) -> Problem:
        return Problem(*self.assemble())

    def _add_triples(
        self, name: str, cone: Cone, sides: Sequence[Side], shift: Sequence[ArrayLike]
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
            self._rows[name] = Rows("cone", entries, constants.ravel(), cone)

    def _count_rows(self, name: str, terms: Terms) -> int:
        if not terms:
            raise DataError(f"{name!r} needs at least one term.")
        variable, coefficient = next(iter(terms.items()))
        shape = as_numbers(name, coefficient).shape
        return int(shape[0]) if shape else self.size(variable)


def _check_count(name: str, cone: Cone, count: int) -> None:
    if cone.count not in (None, count):
        raise DataError(f"{name!r} has rows for {count} cones, and parameters for {cone.count}.")
