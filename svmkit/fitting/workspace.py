"""From a formulation and a training set to the structured problem."""

from dataclasses import dataclass, field, replace
from functools import partial

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.memory import require_memory
from svmkit.data.chunks import ChunkedData, LocalData
from svmkit.data.dataset import TrainingSet
from svmkit.data.statistics import ColumnStatistics, column_statistics
from svmkit.kernels import Kernel, as_kernel
from svmkit.risk.formulation import Composed, Configured
from svmkit.risk.parts.margins import sphere_targets
from svmkit.risk.problem import RiskProblem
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
        data = training_set.data
        if not isinstance(data, LocalData):
            raise UnsupportedProblemError(
                "A kernel fit compares rows with each other, so it cannot run where distributed "
                "data lies. Call .compute() on the data, or on a sample of it."
            )
        require_memory(
            _KERNEL_BYTES_PER_ENTRY * data.entries,
            f"A kernel fit on {data.n:,} rows",
            "Use a sample, or no kernel.",
        )
        stated = as_kernel(formulation.kernel)
        assert stated is not None
        kernel = stated.adapt_to(data.source.X, data.source.weight)
        statistics = column_statistics(data, training_set.totals, centre=True)
        if not kernel.shift_invariant:
            statistics = replace(statistics, centre=None)
        if not formulation.intercept:
            statistics = replace(statistics, y_centre=0.0)
        return FixedKernel(kernel, statistics)


@dataclass
class Workspace:
    """A training set, and what one fit of it leaves for the next."""

    training_set: TrainingSet
    shared_kernel: FixedKernel | None = None
    bands: BandCache = field(default_factory=BandCache)
    alike: "Workspace | None" = None
    """One of the same rows and weights under other labels, whose statistics serve here too."""
    _centred: dict[bool, tuple[ColumnStatistics, ChunkedData]] = field(default_factory=dict)

    def state_problem(self, formulation: Composed, *, centre: bool = True) -> RiskProblem:
        """Without `centre` the rows stay as they were given."""
        training_set, kernel = self.training_set, None
        n_features = 1 if formulation.has_kernel else training_set.data.d
        risk = formulation.compose(n_features, training_set.totals)
        if formulation.has_kernel:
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
