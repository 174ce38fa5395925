"""`support_vectors_` without a second copy of the rows that the model holds."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import are_equal, count_entries, row_keys
from svmkit.base.types import Array, Matrix
from svmkit.data.given.features import subtract_centre
from svmkit.model import FittedModel
from svmkit.model.sharing import share_functions

# Finding the rows would slow a small fit, so a copy of up to a megabyte waits until it is pickled.
# A copy of some kilobytes takes no more room than their places would.
_FEWEST_FOUND_ENTRIES, _FEWEST_PICKLED_ENTRIES = 2**17, 2000


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """The model's rows at `places`, plus `rest`. With no `places`, `rest` is all of them.

    The model's rows are centred, so `rest` has the rounding that moving them back leaves.
    """

    rest: Matrix
    places: Array | None = None

    def rebuild(self, model: FittedModel) -> Matrix:
        """The very rows that `keep_support_vectors` was given."""
        if self.places is None:
            return self.rest
        return _move_back(model, self.places) + self.rest

    def compress(self, model: FittedModel) -> "SupportVectors":
        """The same rows, in as little room as they can take."""
        is_small = self.places is not None or count_entries(self.rest) < _FEWEST_PICKLED_ENTRIES
        return self if is_small else _find(model, self.rest)


def keep_support_vectors(model: FittedModel, rows: Matrix) -> SupportVectors:
    is_small = count_entries(rows) < _FEWEST_FOUND_ENTRIES
    return SupportVectors(rows) if is_small else _find(model, rows)


def _find(model: FittedModel, rows: Matrix) -> SupportVectors:
    """These training rows, by way of the model's if that takes less room."""
    if (held := _get_rows(model)) is None:
        return SupportVectors(rows)
    (pool, centre), used = held, model.schema.used
    own = sp.csr_array(rows) if sp.issparse(rows) else rows
    keys = row_keys(pool)
    order = np.argsort(keys)
    wanted = row_keys(subtract_centre(own if used is None else used.narrow(own), centre))
    # A row that the model lacks gets any place, and `rest` then makes up the difference.
    places = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    found = _move_back(model, places)
    if are_equal(own, found):
        return SupportVectors(sp.csr_array(own.shape), places)
    rest = sp.csr_array(own - found)
    if 3 * rest.nnz > count_entries(rows) or (rest.nnz and (found + rest != own).sum()):
        return SupportVectors(rows)
    return SupportVectors(rest.copy(), places)


def _get_rows(model: FittedModel) -> tuple[Matrix, Array | None] | None:
    """The model's rows, in the order that they also have after a pickle, and their centre."""
    for function in share_functions([part.function for part in model.parts]):
        if function.pooled is not None and function.pooled.pool.shape[0]:
            return function.pooled.pool, function.centre
    return None


def _move_back(model: FittedModel, places: Array) -> Matrix:
    held = _get_rows(model)
    assert held is not None
    pool, centre = held
    return model.schema.widen(subtract_centre(pool[places], None if centre is None else -centre))
