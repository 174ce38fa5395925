"""What a kind of cone must supply, and the batches in which equal cones are handled."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from svmkit.base.types import Array


class Eigenpairs(NamedTuple):
    """One symmetric matrix for each cone, by a few of its eigenpairs."""

    values: Array
    """(count, r)"""
    vectors: Array
    """(count, r, size). Those of one cone are orthonormal, or have the eigenvalue `rest`."""
    rest: Array
    """(count,). The eigenvalue of every other direction."""


@dataclass(frozen=True)
class Cone(ABC):
    """A closed convex cone K of `size` rows. The cones of one `family` form one batch.

    Each method takes an array of shape (count, size), with one row for each cone.
    """

    size: int
    kind: ClassVar[str]
    """The kind of a problem that has such a cone, as a backend lists it in `kinds`."""
    is_dense: ClassVar[bool] = False
    """Whether each cone fills a square of an interior-point solver's linear system."""
    is_cheap: ClassVar[bool] = False
    """Whether its projection is a short formula, so that refinement costs little beside a solve."""

    @property
    @abstractmethod
    def axis(self) -> Array:
        """A point inside both K and its dual. Rows where it is not 0 limit the others."""

    @abstractmethod
    def measure_room(self, slack: Array) -> Array:
        """The largest t with slack - t · axis in K, which is negative outside K."""

    @abstractmethod
    def project_dual(self, v: Array) -> Array:
        """The nearest points of the dual cone, where the multipliers lie."""

    def differentiate(self, v: Array) -> Eigenpairs:
        """The Jacobians of `project_dual`. Without them, refinement takes no Newton steps."""
        raise NotImplementedError

    # The rest matters only to a kind whose parameter may differ within a batch, as an exponent.

    @property
    def count(self) -> int | None:
        """For how many cones it has parameters, or None if it stands for any number."""
        return None

    @property
    def family(self) -> Hashable:
        return self

    @classmethod
    def join(cls, cones: Sequence[Self], counts: Sequence[int]) -> Self:
        """One that stands for all these of one family, each as often as its count."""
        return cones[0]

    def select(self, kept: Array) -> Self:
        """One that stands for only these of its cones."""
        return self


class ConeBatch:
    """All the cones of a problem that are of one family, wherever their rows lie."""

    def __init__(self, cone: Cone, starts: Array) -> None:
        self.cone, self.starts, self.count = cone, starts, len(starts)
        self.rows = starts[:, None] + np.arange(cone.size)
        first, stop = int(starts[0]), int(starts[-1]) + cone.size
        # A slice spares a copy.
        self._index = slice(first, stop) if stop - first == self.rows.size else self.rows.ravel()

    def take(self, values: Array) -> Array:
        """This batch's part of a vector over the problem's rows, with one row for each cone."""
        return values[self._index].reshape(self.rows.shape)

    def put(self, values: Array, part: Array) -> None:
        """The reverse of `take`."""
        values[self._index] = part.ravel()
