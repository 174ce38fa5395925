"""A kernel on objects, as a kernel on the rows of numbers that stand for them.

Fitting and prediction work on matrices, so each object is passed around as a row that holds one
number. Training objects are numbered from 0, and the fitted kernel keeps them. New objects are
lent negative numbers for the time of one prediction, which leaves the model unchanged.
"""

import itertools
import weakref
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Kernel

_lent: dict[int, object] = {}
_unused_numbers = itertools.count(-1, -1)


@dataclass(frozen=True, eq=False, repr=False)
class OnObjects(Kernel):
    """`kernel` on the objects whose positions in `objects` the rows hold."""

    kernel: Kernel
    objects: tuple[object, ...]
    name = "objects"

    def __repr__(self) -> str:
        return repr(self.kernel)

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return self.kernel(self.look_up(X), self.look_up(landmarks))

    @property
    def always_semidefinite(self) -> bool:
        return self.kernel.always_semidefinite

    @property
    def unknown_weights(self) -> tuple[int, float] | None:
        return self.kernel.unknown_weights

    def with_weights(self, weights: Array) -> Kernel:
        return OnObjects(self.kernel.with_weights(weights), self.objects)

    def resolves(self, ratio: float) -> bool:
        # The size of an object's number means nothing.
        return True

    def look_up(self, rows: Matrix) -> list[object]:
        """The objects that these rows stand for: the kernel's own, or lent ones."""
        numbers = as_dense(rows)[:, 0].astype(np.int64).tolist()
        return [self.objects[number] if number >= 0 else _lent[number] for number in numbers]

    def extended(self, objects: Iterable[object]) -> "OnObjects":
        """The same kernel, with these objects after its own."""
        return OnObjects(self.kernel, (*self.objects, *objects))


def lend_rows(objects: Array) -> Array:
    """Rows that stand for these objects for as long as the returned array exists."""
    numbers = [next(_unused_numbers) for _ in objects]
    _lent.update(zip(numbers, objects, strict=True))
    # A copy owns its memory, so every view of it keeps it alive.
    rows = np.array(numbers, dtype=np.float64)[:, None].copy()
    weakref.finalize(rows, _take_back, numbers)
    return rows


def _take_back(numbers: list[int]) -> None:
    for number in numbers:
        del _lent[number]
