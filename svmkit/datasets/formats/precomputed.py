"""LIBSVM's precomputed-kernel files, whose lines are `label 0:i 1:k(x, x₁) ... L:k(x, x_L)`.

In a training file i is the row's serial number, and the rows may be any of the L, in any order. In
a test file it is any value. Here X is the file as svmlight rows with indices from 0.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, Message
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Matrix
from svmkit.datasets.option_errors import spell_options
from svmkit.datasets.options import Purpose, ReadOptions
from svmkit.model.inputs.layout import SvmlightLayout
from svmkit.model.inputs.loaded_rows import SerialLayout

READ_AS_KERNEL = Message(
    "Index 0 holds serial numbers, so this was read as LIBSVM's precomputed kernel matrix. Fit it "
    "with kernel=precomputed; ",
    spell_options(index_base=0),
    " reads it as features.",
)
READ_AS_FEATURES = Message(
    "Index 0 seems to hold the serial numbers of LIBSVM's precomputed kernel matrix, but was read "
    "as a feature. For the matrix use kernel=precomputed, and read a test file like its training "
    "file; ",
    spell_options(index_base=0),
    " confirms that these are features.",
)
# A file may round Kᵢⱼ and Kⱼᵢ apart, in the last of a few digits.
_ASYMMETRY = 1e-3
# Fewer rows of ordinary features may be symmetric by chance.
_FEWEST_SYMMETRIC_ROWS = 3
# LIBSVM holds an index in a C int.
_LARGEST_INDEX = 2**31 - 1


def find_serial_layout(
    X: Matrix,
    line_numbers: Sequence[int],
    options: ReadOptions,
    like: SvmlightLayout | None,
    purpose: Purpose,
) -> SerialLayout | None:
    """The layout, if the file is to be read as one with serial numbers."""
    if isinstance(like, SerialLayout):
        return like
    if options.index_base == 0 or X.indices.all():
        return None
    firsts = _take_firsts(X)
    if like is not None:
        # The training matrix had no serial numbers, so its rows count from 1.
        n = like.n_features
        is_serial = X.shape[1] == n + 1 or np.isnan(firsts).any()
        return _lay_out(np.arange(1, n + 1)) if purpose.is_gram and is_serial else None
    if purpose.is_gram:
        # A matrix of counts whose indices start at 0 has whole numbers there too.
        if 2 * _are_serials(firsts).sum() < len(firsts) or _is_symmetric(X):
            return None
        _check_serials(X, firsts, line_numbers)
        return _lay_out(firsts)
    is_evident = len(firsts) >= _FEWEST_SYMMETRIC_ROWS and _is_training_matrix(X, firsts)
    return _lay_out(firsts) if purpose.task is None and is_evident else None


def seems_to_have_serials(X: Matrix) -> bool:
    """Whether rows that are read as features look like those of a training or a test matrix."""
    firsts = _take_firsts(X)
    # LIBSVM wants every value written, and test rows are commonly numbered from 1 as well.
    is_full = X.nnz == X.shape[0] * X.shape[1] and X.shape[1] > _FEWEST_SYMMETRIC_ROWS
    counts_up = len(firsts) > 1 and np.array_equal(firsts, np.arange(1, len(firsts) + 1))
    return (is_full and counts_up) or (len(firsts) > 1 and _is_training_matrix(X, firsts))


def select_columns(X: Matrix, serials: Sequence[int] | Array) -> Matrix:
    """The kernel's values with the rows of these numbers. Those that the file omits are 0."""
    columns = np.asarray(serials, dtype=np.int64)
    width = max(X.shape[1], int(columns.max()) + 1)
    require_memory(8 * width, f"Serial numbers up to {width - 1:,}", "Number the rows from 1.")
    selected = sp.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], width))[:, columns]
    selected.sort_indices()
    return selected


def describe_width(X: Matrix, layout: SerialLayout) -> list[str]:
    """A note for a test file that may have been computed against other rows."""
    last, needed = X.shape[1] - 1, max(layout.serials)
    if last >= needed:
        return []
    return [
        f"The indices end at {last:,}, but the training rows' serial numbers at {needed:,}. The "
        "kernel values that are not given count as 0."
    ]


def _take_firsts(X: Matrix) -> Array:
    return as_dense(X[:, :1])[:, 0]


def _lay_out(serials: Array) -> SerialLayout:
    return SerialLayout(0, len(serials), tuple(map(int, serials)))


def _are_serials(values: Array) -> Array:
    return np.asarray((values >= 1) & (values <= _LARGEST_INDEX) & (values == np.floor(values)))


def _check_serials(X: Matrix, firsts: Array, line_numbers: Sequence[int]) -> None:
    # If zeros are omitted, a row of zeros has no column in the file.
    largest, is_empty = X.shape[1] - 1, np.diff(X.indptr) == 1
    is_valid = _are_serials(firsts) & ((firsts <= largest) | is_empty)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise DataError(
            f"Line {line_numbers[row]} must have 0:i after its label, where i is the row's serial "
            f"number: the index, from 1 to {largest:,}, of its own column of the kernel matrix."
        )


def _is_training_matrix(X: Matrix, firsts: Array) -> bool:
    if not (_are_serials(firsts) & (firsts < X.shape[1])).all():
        return False
    # Most rows have their own number, so this matrix is not much larger than the file.
    if 2 * len(np.unique(firsts)) <= len(firsts):
        return False
    K = select_columns(X, firsts)
    return bool(K.diagonal().any()) and _is_symmetric(K)


def _is_symmetric(K: Matrix) -> bool:
    """With any last columns that are missing taken as 0."""
    n = K.shape[0]
    if K.shape[1] > n:
        return False
    K = sp.csr_array((K.data, K.indices, K.indptr), shape=(n, n))
    return max_abs((K - K.T).data) <= _ASYMMETRY * max_abs(K.data)
