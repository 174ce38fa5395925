"""From a formulation and a training set to the structured problem."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.memory import require_memory
from svmkit.base.types import Array
from svmkit.data.chunks import ChunkedData, LocalData
from svmkit.data.dataset import TrainingSet
from svmkit.data.given.features import subtract_centre
from svmkit.data.sampling import draw_distinct_rows
from svmkit.data.statistics import ColumnStatistics, column_statistics, surrounds_origin
from svmkit.kernels import Kernel, Linear, as_kernel
from svmkit.kernels.low_rank import Embedding, LowRank, draws_landmarks
from svmkit.risk.embedded import Embedded
from svmkit.risk.formulation import Composed, Configured
from svmkit.risk.parts.margins import sphere_targets
from svmkit.risk.problem import RiskProblem

if TYPE_CHECKING:
    from svmkit.solvers.reduction import BandCache

# A kernel fit holds the rows in float64 a few times over: centred, distinct, and as landmarks.
_KERNEL_BYTES_PER_ENTRY = 32.0


@dataclass(frozen=True)
class FixedKernel:
    """A kernel with its settings fixed on all the rows, and the centres that it allows.

    The binary models of one fit share it, so that their landmarks can be merged.
    """

    kernel: Kernel
    statistics: ColumnStatistics

    @staticmethod
    def on(training_set: TrainingSet, formulation: Configured) -> "FixedKernel":
        data, stated = training_set.data, as_kernel(formulation.kernel)
        assert stated is not None
        if draws_landmarks(stated):
            return FixedKernel._on_landmarks(training_set, stated)
        if not isinstance(data, LocalData):
            raise UnsupportedProblemError(
                "A kernel fit compares rows with each other, so it cannot run where distributed "
                "data lies. Call .compute() on the data, or on a sample of it, or use "
                "kernel=Nystroem(...), which can."
            )
        require_memory(
            _KERNEL_BYTES_PER_ENTRY * data.entries,
            f"A kernel fit on {data.n:,} rows",
            "Use kernel=Nystroem(...), a sample, or no kernel.",
        )
        kernel = stated.adapt_to(data.source.X, data.source.weight)
        statistics = column_statistics(data, training_set.totals, centre=True)
        if not kernel.shift_invariant or surrounds_origin(data.source):
            statistics = replace(statistics, centre=None)
        if not formulation.intercept:
            statistics = replace(statistics, y_centre=0.0)
        return FixedKernel(kernel, statistics)

    @staticmethod
    def _on_landmarks(training_set: TrainingSet, stated: LowRank) -> "FixedKernel":
        data = training_set.data
        rows = draw_distinct_rows(data, stated.n_landmarks, stated.seed)
        if isinstance(data, LocalData):
            base = stated.base.adapt_to(data.source.X, data.source.weight)
        else:
            base = stated.base.adapt_to(rows, np.ones(rows.shape[0]))
        statistics = column_statistics(data, training_set.totals, centre=True)
        if not base.shift_invariant:
            statistics = replace(statistics, centre=None)
        kernel = stated.on_landmarks(base, subtract_centre(rows, statistics.centre))
        return FixedKernel(kernel, statistics)


@dataclass
class Workspace:
    """A training set, and what one fit of it leaves for the next."""

    training_set: TrainingSet
    shared_kernel: FixedKernel | None = None
    alike: "Workspace | None" = None
    """One of the same rows and weights under other labels, whose statistics serve here too."""
    _centred: dict[bool, tuple[ColumnStatistics, ChunkedData]] = field(default_factory=dict)
    _features: "_Features | None" = None

    @cached_property
    def bands(self) -> "BandCache":
        from svmkit.solvers.reduction import BandCache

        return BandCache()

    def state_problem(
        self, formulation: Composed, *, centre: bool = True, holds_features: bool = True
    ) -> RiskProblem:
        """Without `centre` the rows stay as they were given.

        A low-rank kernel gives a linear problem on its features. Unless it `holds_features`, or if
        the rows are distributed, each pass computes those afresh.
        """
        if not draws_landmarks(formulation.kernel):
            return self._state(formulation, centre, has_kernel=formulation.has_kernel)
        features = self._embed(formulation, formulation.kernel)
        is_held = holds_features and self.training_set.data.is_local
        workspace = features.held if is_held else features.streamed
        problem = workspace._state(formulation, centre, has_kernel=False)
        spread = np.maximum(problem.statistics.spread, features.least_spread)
        statistics = replace(problem.statistics, spread=spread)
        return replace(problem, statistics=statistics, embedded=features.embedded)

    def fix_matrix(self, formulation: Composed) -> tuple[Kernel, Array | None]:
        """All that a matrix of kernel values needs: k, which may be x·z, and the rows' centre."""
        data, totals = self.training_set.data, self.training_set.totals
        assert isinstance(data, LocalData)
        kernel: Kernel
        if not formulation.has_kernel:
            kernel, may_move = Linear(), formulation.intercept
        elif fixed := self.shared_kernel:
            return fixed.kernel, fixed.statistics.centre
        else:
            stated = as_kernel(formulation.kernel)
            assert stated is not None
            kernel = stated.adapt_to(data.source.X, data.source.weight)
            may_move = kernel.shift_invariant
        if not may_move or surrounds_origin(data.source):
            return kernel, None
        return kernel, column_statistics(data, totals, centre=True).centre

    def _embed(self, formulation: Composed, stated: LowRank) -> "_Features":
        """Those of the fit before, if it had the same kernel."""
        if self._features is None or self._features.stated is not stated:
            fixed = self.shared_kernel or FixedKernel.on(self.training_set, formulation)
            assert isinstance(fixed.kernel, Embedding)
            data, centre = self.training_set.data, fixed.statistics.centre
            embedded = Embedded(stated.name, fixed.kernel, data, centre)
            self._features = _Features(stated, embedded, self.training_set)
        return self._features

    def _state(self, formulation: Composed, centre: bool, *, has_kernel: bool) -> RiskProblem:
        training_set, kernel = self.training_set, None
        n_features = 1 if has_kernel else training_set.data.d
        risk = formulation.compose(n_features, training_set.totals)
        if has_kernel:
            fixed = self.shared_kernel or FixedKernel.on(training_set, formulation)
            kernel, statistics = fixed.kernel, fixed.statistics
            if not centre:
                statistics = replace(statistics, centre=None, y_centre=0.0)
            data = training_set.data.with_centres(statistics.centre, statistics.y_centre)
        else:
            # An intercept absorbs the shift, and so does a sphere that is free to move.
            absorbs = risk.intercept or (risk.margin.encloses and not len(risk.constraints))
            statistics, data = self._linear_data(centre and absorbs)
        if risk.margin.encloses:
            data = data.with_targets(partial(sphere_targets, kernel))
            y_spread = column_statistics(data, training_set.totals, centre=False).y_spread
            statistics = replace(statistics, y_spread=y_spread)
        return RiskProblem(
            risk, data, statistics, training_set.totals, kernel, training_set.numbers
        )

    def _linear_data(self, centre: bool) -> tuple[ColumnStatistics, ChunkedData]:
        if centre not in self._centred:
            data, totals = self.training_set.data, self.training_set.totals
            if self.alike is None:
                statistics = column_statistics(data, totals, centre=centre)
            else:
                statistics = self.alike._linear_data(centre)[0]
            centred = data.with_centres(statistics.centre, statistics.y_centre)
            self._centred[centre] = statistics, centred
        return self._centred[centre]


@dataclass(frozen=True, eq=False)
class _Features:
    """The workspaces in which the features of a low-rank kernel take the place of the rows."""

    stated: LowRank
    embedded: Embedded
    training_set: TrainingSet

    @cached_property
    def least_spread(self) -> Array:
        """A lone landmark's feature is nearly 0 on most rows, so their quantiles miss its size."""
        kernel = self.embedded.kernel
        return np.asarray(kernel.embed(kernel.rows).std(axis=0))

    @cached_property
    def held(self) -> Workspace:
        return Workspace(replace(self.training_set, data=self.embedded.hold()))

    @cached_property
    def streamed(self) -> Workspace:
        return Workspace(replace(self.training_set, data=self.embedded.stream()))
