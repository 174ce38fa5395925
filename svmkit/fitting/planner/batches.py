"""Which problems are small enough to be solved in a batch."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.backends.method import Method
from svmkit.base.linalg.matrices import count_entries
from svmkit.base.records import vary
from svmkit.base.types import Matrix
from svmkit.data.chunks import LocalData
from svmkit.data.dataset import LocalDataset, TrainingSet
from svmkit.fitting.options import Options
from svmkit.fitting.planner.width import is_wide_enough
from svmkit.kernels import Kernel, Linear, as_kernel
from svmkit.risk.formulation import Composed
from svmkit.risk.objective import Parts
from svmkit.risk.parts.margins import UnitMargin
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.stacked_duals import classify_parts
from svmkit.solvers.step import AFTER_A_MISS, Step

MOST_BATCHED_VARIABLES, MOST_LOW_RANK_ROWS = 1200, 600
"""With more, it pays to set most variables aside. At a low rank, the linear methods win."""
MOST_SHARED_ROWS = 2000
"""Many problems on up to so many rows share one kernel matrix, of 32 MB."""
MOST_STORED_ROWS = 200
"""Otherwise, with more rows than this in a class, most of a pair's kernel matrix is never read."""
MOST_BATCHED_ROWS = 1500
"""A pair of classes with more rows than this each keeps the cores busy when it is fitted alone."""
MOST_BATCHED_WORK, MOST_LOW_RANK_WORK = 2e8, 1e7
"""A problem is fitted alone once it has read so many entries. The second is a fit on features."""
MOST_WIDE_ROWS, MOST_WIDE_ENTRIES = 300, 2**22
"""On so few dense rows, which may be copied, their matrix costs less than a descent does."""
FEWEST_NEWTON_ROWS, MOST_NEWTON_ROWS, MOST_NEWTON_WORK = 200, 20_000, 2e7
"""Between these rows, and up to this n·d², a smooth loss is solved sooner for its weights."""
MOST_REFITTED_VARIABLES, NEAR_ROUNDING = 5000, 1e-11
"""Up to so many in all, fits that a kernel matrix leaves above this gap are made again on features.

Those keep digits that the matrix loses, and take a few milliseconds each.
"""
# The matrix, and a problem's copy of it.
_BYTES_PER_ENTRY = 16


@dataclass(frozen=True)
class Batching:
    """`method` takes each problem whose parts are of the same `kind` as `parts`.

    Of pairs of classes, it takes those with at most `most_rows` rows in each class, and on a stored
    matrix if they have at most `most_stored`. If it `stores_all`, that is the matrix of all rows.
    A fit with a gap above `most_gap` is made again, whatever the tolerance. `most_work` is as in
    `Batch`.
    """

    method: Method
    parts: Parts
    kind: tuple[object, ...]
    most_gap: float | None
    most_work: float
    reason: str
    stores_all: bool = True
    most_stored: float = np.inf
    most_rows: float = np.inf

    def precede(self, alone: Step) -> Step:
        """The step of such a problem, which is `alone` after a miss."""
        action = f"Solve it in a batch, by Newton steps on the {self.method.moves}"
        action += ", between steps in pairs" * (self.method.moves == "multipliers")
        together = Step(self.method.name, action, self.reason, solver=self.method.backend)
        fallback = replace(alone, when=AFTER_A_MISS)
        return Step("", "Check the data", branches=(together, fallback))


def choose_single_batch(
    formulation: Composed, given: TrainingSet, options: Options, *, has_start: bool
) -> Batching | None:
    """A solver that the user names gets their start. Otherwise a small fit is quicker without."""
    data = given.data
    if not isinstance(data, LocalData) or data.n > MOST_NEWTON_ROWS:
        return None
    if not (method := pick_batch_method(formulation, data.X, options)):
        return None
    if has_start and not method.has_fallback:
        return None
    parts = formulation.parts(given.totals)
    most = _count_most_variables(formulation, parts)
    return _choose_on_all_rows(method, formulation, parts, data.X, options, most, 1)


def choose_batching(
    method: Method, formulation: Composed, parts: Parts, dataset: LocalDataset, options: Options
) -> Batching | None:
    """For the binary problems of many classes. `parts` are those of one of them."""
    n, n_ramps = len(dataset.y), len(parts.ramps)
    counts, most = np.bincount(dataset.y[dataset.y >= 0]), _count_most_variables(formulation, parts)
    if options.multiclass == "ovr":
        most = MOST_SHARED_ROWS if _get_kernel(formulation).strictly_definite else most
        return _choose_on_all_rows(
            method, formulation, parts, dataset.X, options, most, len(counts)
        )
    stores_all = n <= MOST_SHARED_ROWS and _BYTES_PER_ENTRY * n**2 <= method.cache_bytes
    is_wide = not formulation.has_kernel and is_wide_enough(options.backend, dataset.X)
    most_in_class = most // 2 if stores_all and not is_wide else MOST_STORED_ROWS
    most_rows = most_stored = most_in_class // n_ramps
    if _get_kernel(formulation).strictly_definite and _is_plain_hinge(parts):
        most_rows = MOST_BATCHED_ROWS
    if len(small := counts[counts <= most_rows]) < 2:
        return None
    reason = f"both classes have at most {most_rows:,} rows"
    batching = _make_batching(method, formulation, parts, (len(small) - 1) * small.sum(), reason)
    stores_all = stores_all and 2 * counts[counts <= most_stored].sum() > n
    return batching and vary(
        batching, stores_all=stores_all, most_stored=most_stored, most_rows=most_rows
    )


def pick_batch_method(formulation: object, X: Matrix, options: Options) -> Method | None:
    """None if what was asked for, or the kernel, rules out a batch of any size."""
    if options.raw or options.reduce != "auto":
        return None
    if getattr(formulation, "solves_dual", False) or getattr(formulation, "constraints", ()):
        return None
    # Any other kernel's matrix is checked for each problem.
    if not (kernel := _get_kernel(formulation)).always_semidefinite or kernel.draws_landmarks:
        return None
    # A batch works on all the columns, and in a hashed matrix nearly all are empty.
    if X.shape[1] > count_entries(X):
        return None
    return _find_method(options, "multipliers")


def _choose_on_all_rows(
    method: Method,
    formulation: Composed,
    parts: Parts,
    X: Matrix,
    options: Options,
    most: int,
    n_fits: int,
) -> Batching | None:
    """For problems that each have all the rows, and may have `most` multipliers."""
    n, d = X.shape
    size = n * len(parts.ramps)
    if not formulation.has_kernel:
        is_flat = n <= MOST_WIDE_ROWS and n * d <= MOST_WIDE_ENTRIES and not sp.issparse(X)
        if is_wide_enough(options.backend, X) and not is_flat:
            return None
        is_tall = (
            max(FEWEST_NEWTON_ROWS, 2 * d) <= n <= min(MOST_NEWTON_ROWS, MOST_NEWTON_WORK / d**2)
        )
        if is_tall and parts.ramps[0].softness and (newton := _find_method(options, "weights")):
            reason = "the loss is smooth, and the rows are not many but outnumber the features"
            batching = _make_batching(newton, formulation, parts, n_fits * size, reason)
            return batching and vary(batching, stores_all=False, most_stored=0)
    if size > most or _BYTES_PER_ENTRY * size**2 > method.cache_bytes:
        return None
    reason = f"there are at most {most:,} multipliers"
    return _make_batching(method, formulation, parts, n_fits * size, reason)


def _find_method(options: Options, moves: str) -> Method | None:
    methods = options.backend.list_methods()
    return next((each for each in methods if each.takes_batches and each.moves == moves), None)


def _make_batching(
    method: Method, formulation: Composed, parts: Parts, size: int, reason: str
) -> Batching | None:
    """`size` counts the multipliers of all the problems."""
    if (kind := classify_parts(parts, formulation.task, intercept=formulation.intercept)) is None:
        return None
    has_features = method.has_fallback and not _get_kernel(formulation).strictly_definite
    most_gap = NEAR_ROUNDING if has_features and size <= MOST_REFITTED_VARIABLES else None
    most_work = MOST_LOW_RANK_WORK if has_features else MOST_BATCHED_WORK
    return Batching(method, parts, kind, most_gap, most_work, reason)


def _get_kernel(formulation: object) -> Kernel:
    return as_kernel(getattr(formulation, "kernel", None)) or Linear()


def _count_most_variables(formulation: Composed, parts: Parts) -> int:
    if _get_kernel(formulation).strictly_definite:
        return MOST_BATCHED_VARIABLES
    return min(MOST_BATCHED_VARIABLES, MOST_LOW_RANK_ROWS * len(parts.ramps))


def _is_plain_hinge(parts: Parts) -> bool:
    ramp, *others = parts.ramps
    return not others and ramp == Ramp(ramp.cap) and parts.margin == UnitMargin()
