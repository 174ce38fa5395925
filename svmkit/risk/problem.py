"""The structured problem: a regularised risk, and the rows that it is taken over."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmkit.base.types import Array
from svmkit.data.chunks import Chunk, ChunkedData, LocalData
from svmkit.data.rows import Rows
from svmkit.data.statistics import ColumnStatistics, column_statistics
from svmkit.kernels import Kernel, Linear
from svmkit.kernels.matrix.factors import Spectrum
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.embedded import Embedded
from svmkit.risk.iterate import Expansion, PerRow
from svmkit.risk.objective import Risk


@dataclass(frozen=True, eq=False)
class RiskProblem:
    """min `risk` over w and b, on `data` that is already centred as `statistics` says.

    With a `kernel`, w lies in its feature space and `risk` has one feature: the length of w.
    """

    risk: Risk
    data: ChunkedData
    statistics: ColumnStatistics
    totals: Array
    """The weight of each class, or of all rows."""
    kernel: Kernel | None = None
    numbers: Array | None = None
    """The rows' numbers among the caller's, if they differ: a precomputed kernel's columns."""
    allowed_w: Array | None = None
    """A w that meets the constraints, if 0 does not."""
    embedded: Embedded | None = None
    """If `data` holds the features of a low-rank kernel, where they come from."""

    @cached_property
    def rows(self) -> Rows:
        """All the rows as one matrix. They must be in memory, and have positive weights."""
        assert isinstance(self.data, LocalData)
        rows = self.data.weighted_rows()[0]
        assert len(rows) == self.data.n, "rows of weight 0 must be left out first"
        return rows

    @cached_property
    def gram(self) -> Gram:
        kernel, X = self.kernel or Linear(), self.rows.X
        numbers = np.arange(self.data.n) if self.numbers is None else self.numbers
        return Gram(kernel, X, kernel.landmarks(X, numbers), self.risk.intercept)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(self.gram)

    def kernel_of(self, expansion: Expansion | None) -> Kernel | None:
        """The kernel that goes with the expansion's landmarks."""
        return self.kernel if expansion is None or expansion.kernel is None else expansion.kernel

    def with_weights(self, weights: PerRow) -> "RiskProblem":
        """The same rows, centred alike, with other weights."""
        data = self.data.with_weights(weights)
        totals = self._sum_totals(data)
        # The spreads came from a sample by weight, which may have held only the heaviest rows.
        statistics = replace(
            column_statistics(data, totals, centre=False),
            centre=self.statistics.centre,
            y_centre=self.statistics.y_centre,
        )
        return replace(self, data=data, totals=totals, statistics=statistics)

    def take(self, index: Array) -> "RiskProblem":
        """The problem on some of its rows, which must be in memory."""
        assert isinstance(self.data, LocalData)
        data = LocalData(replace(self.data.source, X=self.data.X)[index], self.data.centre)
        numbers = index if self.numbers is None else self.numbers[index]
        return replace(self, data=data, totals=self._sum_totals(data), numbers=numbers)

    def _sum_totals(self, data: ChunkedData) -> Array:
        return np.asarray(np.sum(data.map(_sum_class_weights), axis=0)[-len(self.totals) :])

    def on_rows(self, rows: Rows) -> "RiskProblem":
        """The same risk on other rows of the same features."""
        return replace(self, data=LocalData(rows))

    def on_features(self, rows: Rows) -> "RiskProblem":
        """The problem without its kernel, on rows whose features stand for it."""
        risk = self.risk.with_features(rows.X.shape[1])
        return RiskProblem(risk, LocalData(rows), self.statistics.of_features(rows.X), self.totals)


def _sum_class_weights(chunk: Chunk) -> list[float]:
    return [float(group.sum()) for group in chunk.groups()]


def leave_in_place(problem: RiskProblem) -> RiskProblem:
    """The same problem, whose `rows.X` is a `CentredView` where it would be a large copy."""
    if problem.kernel is not None or not isinstance(problem.data, LocalData):
        return problem
    data = problem.data.in_place()
    return problem if data is problem.data else replace(problem, data=data)
