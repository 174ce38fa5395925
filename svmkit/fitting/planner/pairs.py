"""Which pairs of classes are solved together, in batches."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.method import Method
from svmkit.base.linalg.matrices import count_entries
from svmkit.data.dataset import Dataset, LocalDataset
from svmkit.fitting.options import Options
from svmkit.fitting.planner.kernel import MOST_SHARED_MULTIPLIERS
from svmkit.kernels import Linear, as_kernel
from svmkit.risk.formulation import Formulation, has_parts
from svmkit.risk.objective import Parts
from svmkit.risk.parts.margins import UnitMargin
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.penalties import SquaredL2Norm
from svmkit.risk.program import may_have_parts
from svmkit.solvers.step import AFTER_A_MISS, Step

MOST_STORED_ROWS = 200
"""With more rows than this in a class, most of a pair's kernel matrix is never read."""
MOST_BATCHED_ROWS = 1500
"""A pair of classes with more rows than this each keeps the cores busy when it is fitted alone."""


@dataclass(frozen=True)
class Batching:
    """`method` takes each pair of the `classes` that is a C-SVM.

    Those are the classes with at most `most_rows` rows.
    """

    method: Method
    classes: frozenset[int]
    most_rows: int

    def precede(self, alone: Step) -> Step:
        """The step of such a pair, which is `alone` after a miss."""
        action = "Solve it together with the other small pairs"
        reason = f"both classes have at most {self.most_rows:,} rows, and there are many pairs"
        together = Step(self.method.name, action, reason, solver=self.method.backend)
        fallback = replace(alone, when=AFTER_A_MISS)
        return Step("", "Check the data once for all pairs", branches=(together, fallback))


def choose_batching(
    formulation: Formulation, dataset: Dataset, options: Options
) -> Batching | None:
    if not (has_parts(formulation) or may_have_parts(formulation)):
        return None
    if has_parts(formulation) and (formulation.solves_dual or formulation.constraints):
        return None
    is_as_stated = options.raw or options.reduce != "auto"
    if options.multiclass != "ovo" or is_as_stated or not isinstance(dataset, LocalDataset):
        return None
    # Any other kernel's matrix is checked for each pair.
    if not (kernel := as_kernel(formulation.kernel) or Linear()).always_semidefinite:
        return None
    if kernel.draws_landmarks:
        return None
    # A batch works on all the columns, and in a hashed matrix nearly all are empty.
    if dataset.n_features > count_entries(dataset.X):
        return None
    method = next((each for each in options.backend.list_methods() if each.takes_batches), None)
    if method is None:
        return None
    counts = np.bincount(dataset.y[dataset.y >= 0])
    # On a large matrix of low rank, pairwise steps lose to the linear methods.
    most_rows = MOST_BATCHED_ROWS if kernel.strictly_definite else MOST_STORED_ROWS
    small = np.flatnonzero(counts <= most_rows)
    multipliers = (len(small) - 1) * counts[small].sum()
    least = MOST_SHARED_MULTIPLIERS if options.backend.kinds else 0
    if multipliers <= least:
        return None
    return Batching(method, frozenset(small.tolist()), most_rows)


def find_hinge_weight(parts: Parts) -> float:
    """C, if these are the parts of a C-SVM, and otherwise NaN."""
    ramp, *others = parts.loss.ramps()
    is_hinge = not others and ramp.cap < math.inf and ramp == Ramp(ramp.cap)
    is_plain = (parts.penalty, parts.margin) == (SquaredL2Norm(), UnitMargin())
    return (
        ramp.cap if is_hinge and is_plain and (parts.sense, parts.scale) == ("min", 1) else math.nan
    )
