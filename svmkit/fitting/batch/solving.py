"""Binary problems on rows of one matrix, handed to a method as a `Batch`, and measured.

Stating, planning and certifying one problem takes about a millisecond, and solving one of 50 rows
takes a fiftieth of that. Those steps also hold the GIL, so threads cannot share them. Here each is
done once for a whole batch. A problem that is not plainly optimal is left to be fitted alone.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.backends.method import Method
from svmkit.backends.together import Batch, BatchAnswer, UnstoredMatrix
from svmkit.base.compiled.compiling import NotCompiled, compile_seconds, optional_compiling
from svmkit.base.deadline import OutOfTime
from svmkit.base.linalg.matrices import distinct_rows
from svmkit.base.types import EPS, TINY, Array, Matrix
from svmkit.data.given.features import subtract_centre
from svmkit.fitting.options import Options
from svmkit.fitting.planner.batches import Batching
from svmkit.kernels import Kernel
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.certificate.acceptance import is_plainly_optimal
from svmkit.risk.certificate.batch import MeasuredBatch, measure_batch
from svmkit.risk.formulation import Composed
from svmkit.risk.objective import Parts
from svmkit.risk.stacked_duals import StackedDuals, stack_duals

# Wide rows mostly differ within so many of their columns.
_SCREENED_COLUMNS = 64


class Problems(NamedTuple):
    """Problem p has `parts[p]`, on `sizes[p]` rows with the `numbers[p]`, `y[p]` and `weight[p]`.

    Beyond those, the arrays are filled up with rows of weight 0. Real targets are less `y_centre`.
    """

    parts: Sequence[Parts]
    numbers: Array
    sizes: Array
    y: Array
    weight: Array
    y_centre: float = 0.0


class Solved(NamedTuple):
    """A batch without its kernel matrix. `b` and `level` have both ends of the optimal ones."""

    problems: Problems
    duals: StackedDuals
    answer: BatchAnswer
    measured: MeasuredBatch
    b: Array
    level: Array
    is_certified: Array
    seconds: float
    compiling: float


@dataclass(eq=False)
class BatchSolver:
    """For problems of `formulation` on rows of X, which `kernel` reads less their `centre`."""

    formulation: Composed
    X: Matrix
    kernel: Kernel
    centre: Array | None
    batching: Batching
    options: Options

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """What time does not allow, or would have to be compiled under a short limit, is left."""
        try:
            with self.options.deadline.enforced(), optional_compiling(True):
                yield
        except (OutOfTime, NotCompiled):
            return

    @property
    def method(self) -> Method:
        return self.batching.method

    def take_rows(self, numbers: Array | slice) -> Matrix:
        return subtract_centre(self.X[numbers], self.centre)

    def compare_with(self, others: Matrix) -> Array:
        """The kernel's values from other rows to all of its own."""
        return self.kernel(subtract_centre(others, self.centre), self.take_rows(slice(None)))

    @cached_property
    def twins(self) -> Array | None:
        """For each row, the first that equals it. None if all the rows differ."""
        X, step = self.X, self.X.shape[1] // _SCREENED_COLUMNS
        if step > 1 and not sp.issparse(X) and len(distinct_rows(X[:, ::step])[0]) == len(X):
            return None
        first, group = distinct_rows(X)
        return first[group] if len(first) < len(group) else None

    def solve(self, problems: Problems, is_stored: bool, start: Array | None = None) -> Solved:
        """`start` has the net multiplier of each row, on any scale if the level is free."""
        parts, numbers, sizes, y, weight, y_centre = problems
        signed, intercept = self.formulation.task != "regression", self.formulation.intercept
        duals = stack_duals(parts, y, weight, signed=signed, intercept=intercept)
        began, compiled_before = time.perf_counter(), compile_seconds()
        K, members = self._open_matrix(numbers, is_stored)
        first = None if start is None else _fit_start(duals, start, y if signed else 1.0)
        batch = Batch(K, members, sizes, duals, first, self.batching.most_work)
        answer = self.method.run_batch(batch, self.options.tol, self.options.deadline)
        compiling = compile_seconds() - compiled_before
        seconds = time.perf_counter() - began - compiling
        with np.errstate(all="ignore"):
            if self.twins is not None and not duals.is_soft:
                has_twin = (np.bincount(self.twins) > 1)[twins := self.twins[numbers]]
                if answer.a.any(where=has_twin[:, None]):
                    _share_among_equal_rows(answer.a, duals, twins)
            diagonal = K.diagonal()[members]
            measured = measure_batch(duals, answer.a, answer.scores, diagonal, y_centre)
            is_certified = is_plainly_optimal(figures := measured.figures, self.options.tol)
            if (gap := self.batching.most_gap) is not None:
                is_certified &= figures.objective - figures.bound <= gap * np.abs(figures.objective)
            # What is not certified may not even be finite.
            ends = np.where(is_certified[:, None], [measured.low, measured.high], 0.0)
        b, level = _read_levels(ends, parts[0], intercept)
        return Solved(problems, duals, answer, measured, b, level, is_certified, seconds, compiling)

    def _open_matrix(self, numbers: Array, is_stored: bool) -> tuple[Array | UnstoredMatrix, Array]:
        """A matrix that covers these rows, and their places in it."""
        if is_stored and self.batching.stores_all:
            return self.whole, numbers
        is_used = np.zeros(self.X.shape[0], bool)
        is_used[numbers] = True
        gram, members = self._make_gram(np.flatnonzero(is_used)), (is_used.cumsum() - 1)[numbers]
        return gram.compute_whole() if is_stored else UnstoredMatrix(gram), members

    @cached_property
    def whole(self) -> Array:
        """The matrix of all the rows. A caller who has it may set it."""
        return self._make_gram(slice(None)).compute_whole()

    def _make_gram(self, numbers: Array | slice) -> Gram:
        X = self.take_rows(numbers)
        return Gram(self.kernel.compile(), X, X, self.formulation.intercept)


def _fit_start(duals: StackedDuals, alpha: Array, sign: Array | float) -> Array:
    """Multipliers within their caps that nearly meet the equalities."""
    a = np.maximum(duals.direction * (sign * alpha)[:, None], 0.0) * (duals.cap > 0)
    if duals.totals.any():
        mass = np.abs(duals.totals).sum(axis=1) / np.maximum(a.sum(axis=(1, 2)), TINY)
        a *= mass[:, None, None]
    return np.asarray(np.minimum(a, duals.cap))


def _read_levels(ends: Array, parts: Parts, intercept: bool) -> tuple[Array, Array]:
    """b and the level, from the multipliers of the equalities: b - level, and b + level."""
    zeros = np.zeros(ends.shape[:2])
    if not parts.margin.reward:
        return ends[..., 0] if intercept else zeros, zeros + parts.margin.base
    if not intercept:
        return zeros, -ends[..., 0]
    return (ends[..., 1] + ends[..., 0]) / 2, (ends[..., 1] - ends[..., 0]) / 2


def _share_among_equal_rows(a: Array, duals: StackedDuals, twins: Array) -> None:
    """Equal rows and targets share a multiplier in proportion to their caps, as if merged."""
    count, n_ramps, size = a.shape
    rows = np.broadcast_to(twins[:, None], a.shape)
    order = np.lexsort((duals.gain, duals.direction, rows)).reshape(-1, size)
    order = (order + size * np.arange(count * n_ramps)[:, None]).ravel()
    is_first = np.arange(a.size) % size == 0
    for key in (duals.gain.take(order), duals.direction.take(order), rows.ravel()[order]):
        is_first[1:] |= key[1:] != key[:-1]
    group, cap = is_first.cumsum() - 1, duals.cap.take(order)
    rate = np.bincount(group, a.take(order)) / np.maximum(np.bincount(group, cap), TINY)
    # Only rounding is cut off. A wrong answer keeps its fault, for the certificate to find.
    a.put(order, np.where(np.abs(rate - 1) <= size * EPS, 1.0, rate)[group] * cap)
