"""Assembles a `Problem` from named blocks, so that no formulation computes an offset."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from svmkit.base.errors import DataError
from svmkit.conic.cones import Cone
from svmkit.conic.draft import Draft, Rows, Terms, as_numbers, as_vector
from svmkit.conic.problem import Problem
from svmkit.conic.second_order import SecondOrderCone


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

    def in_cones(self, name: str, cone: Cone, terms: Terms, *, shift: ArrayLike = 0.0) -> None:
        """Each run of `cone.size` rows of terms + shift lies in `cone`."""
        self._claim(name)
        height = self._count_rows(name, terms)
        if height % cone.size:
            raise DataError(f"{name!r} has {height} rows, which is no multiple of {cone.size}.")
        if cone.count not in (None, height // cone.size):
            raise DataError(
                f"{name!r} has rows for {height // cone.size} cones, and parameters for "
                f"{cone.count}."
            )
        if height:
            entries = self._list_entries(name, terms, height, -1.0)
            self._rows[name] = Rows("cone", entries, as_vector(name, shift, height).copy(), cone)

    def build(self) -> Problem:
        return Problem(*self.assemble())

    def _count_rows(self, name: str, terms: Terms) -> int:
        if not terms:
            raise DataError(f"{name!r} needs at least one term.")
        variable, coefficient = next(iter(terms.items()))
        shape = as_numbers(name, coefficient).shape
        return int(shape[0]) if shape else self.size(variable)
