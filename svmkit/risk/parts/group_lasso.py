"""The penalty that keeps or drops features in groups."""

import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import check_whole_number
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.penalties import NoPenalty, Penalty


@dataclass(frozen=True, repr=False)
class GroupLasso(Penalty):
    """A penalty that keeps or drops features in groups: the sum of each group's ‖w‖₂.

    Yuan and Lin, "Model selection and estimation in regression with grouped variables" (2006).

    Args:
        groups: Lists of column numbers, counted from 0. A column in no group is unpenalised.

    Raises:
        DataError: If there is no group, one is empty, or a column occurs twice.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import GroupLasso
        >>> GroupLasso([[0, 1], [2]]).value(np.array([3.0, 4.0, -1.0]))
        6.0
    """

    groups: Sequence[Sequence[int]]
    is_sparse = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", _read_groups(self.groups))

    @cached_property
    def _members(self) -> Array:
        return np.concatenate(self.groups)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([len(group) for group in self.groups])

    def _measure_groups(self, w: Array) -> Array:
        starts = np.cumsum(self._sizes) - self._sizes
        return np.asarray(np.sqrt(np.add.reduceat(w[self._members] ** 2, starts)))

    def check_features(self, d: int) -> None:
        if (last := self._members.max()) >= d:
            raise DataError(f"A group holds column {last}, but X has only columns 0 to {d - 1}.")

    def find_unpenalised(self, d: int) -> Array:
        return np.flatnonzero(np.bincount(self._members, minlength=d) == 0)

    def pressure(self, v: Array) -> Array:
        pressure = np.full(len(v), np.inf)
        pressure[self._members] = np.repeat(self._measure_groups(v), self._sizes)
        return pressure

    def restrict(self, features: Array) -> Penalty:
        place = {j: k for k, j in enumerate(features.tolist())}
        parts = ([place[j] for j in group if j in place] for group in self.groups)
        return GroupLasso(groups) if (groups := list(filter(None, parts))) else NoPenalty()

    def value(self, w: Array) -> float:
        return float(self._measure_groups(w).sum())

    def add_to(self, builder: ProblemBuilder) -> None:
        identity = sp.eye_array(builder.size("w"), format="csr")
        size_of_own_group = np.repeat(self._sizes, self._sizes)
        for size, count in zip(*np.unique(self._sizes, return_counts=True), strict=True):
            norms = builder.variable(f"norms of {size}", int(count))
            builder.linear_cost(norms, 1.0)
            terms = {"w": identity[self._members[size_of_own_group == size]]}
            builder.norms_at_most(f"groups of {size}", terms, {norms: 1.0}, count=int(count))

    def conjugate(self, v: Array) -> tuple[float, float]:
        if v[self.find_unpenalised(len(v))].any():
            return 0.0, 0.0
        return 1 / max(max_abs(self._measure_groups(v)), 1.0), 0.0

    def __repr__(self) -> str:
        return f"GroupLasso(groups={reprlib.repr(self.groups)})"


def _read_groups(given: object) -> tuple[tuple[int, ...], ...]:
    groups = [_as_list(group, given) for group in _as_list(given, given)]
    if not groups:
        raise DataError("GroupLasso needs at least one group.")
    owner: dict[int, int] = {}
    for g, group in enumerate(groups):
        if not group:
            raise DataError(f"Group {g} is empty. Leave it out.")
        for j in group:
            check_whole_number(f"A column number in group {g}", j, 0)
            if j in owner:
                where = f"twice in group {g}" if owner[j] == g else f"in groups {owner[j]} and {g}"
                raise DataError(f"Groups must not overlap, but column {j} is {where}.")
            owner[j] = g
    return tuple(tuple(map(int, group)) for group in groups)


def _as_list(items: object, groups: object) -> list[int]:
    """The entries as they are; the caller checks their type."""
    if isinstance(items, str) or not isinstance(items, Iterable) or getattr(items, "ndim", 1) == 0:
        raise DataError(
            f"groups must be lists of column numbers, such as [[0, 1], [2]], not {groups!r:.80}."
        )
    return list(items)
