"""What lets a method take many problems on the same rows together."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from svmkit.base.deadline import Deadline
from svmkit.base.types import Array
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.dual import DualForm
from svmkit.risk.stacked_duals import StackedDuals

T = TypeVar("T")

# Holds the latest value under its key. Other threads and processes see None, and so share nothing.
_latest: ContextVar[dict[Hashable, Any] | None] = ContextVar("shared work", default=None)


@dataclass(frozen=True)
class UnstoredMatrix:
    """The certificate reads only the diagonal. A method computes the rows it needs from `gram`."""

    gram: Gram

    def diagonal(self) -> Array:
        return self.gram.diagonal


@dataclass(frozen=True)
class Batch:
    """Problem p is `duals[p]` on the rows `members[p]` of K, from the multipliers `start[p]`.

    It has `sizes[p]` rows. Beyond those, the arrays are filled up with rows whose cap is 0. A start
    need not meet the equalities. On an `UnstoredMatrix`, a method that moves multipliers gets
    C-SVMs, and one that moves weights gets smooth losses on all the rows of x·z.
    """

    K: Array | UnstoredMatrix
    members: Array
    sizes: Array
    duals: StackedDuals
    start: Array | None
    most_work: float
    """A problem may be given up after the work of reading so many entries of a stored K."""


@dataclass(frozen=True)
class BatchAnswer:
    """For each problem: the multipliers, Kβ on all its rows, and the count of iterations."""

    a: Array
    scores: Array
    iterations: Array


class MatrixSolver(Protocol):
    """Solves duals under the penalty ½‖w‖² on one matrix K, each from where the last one ended."""

    def solve(self, form: DualForm, tol: float, deadline: Deadline) -> Array:
        """The multipliers, with a row for each ramp. They have yet to be certified."""

    def multiply(self, beta: Array) -> Array:
        """Kβ, computed afresh. For the β of the last solution, which the next start builds on."""


@contextmanager
def sharing_work() -> Iterator[None]:
    """Within this, all fits must have the same X and the same kernel."""
    token = _latest.set({})
    try:
        yield
    finally:
        _latest.reset(token)


def reuse(key: Hashable, make: Callable[[], T], is_usable: Callable[[T], bool]) -> T:
    """What the fit before this one made, if that had the same key, and otherwise a new one."""
    if (latest := _latest.get()) is None:
        return make()
    if not (key in latest and is_usable(latest[key])):
        latest.clear()
        latest[key] = make()
    value: T = latest[key]
    return value
