"""The spectrum kernel, which compares strings by the substrings that they share."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import check_whole_number
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Kernel
from svmkit.kernels.geometry import products, squared_lengths

# Codes stay below this, so that they fit in 64 bits.
_CODES = 2**62


@dataclass(frozen=True)
class SpectrumKernel(Kernel):
    """A kernel for strings, which compares them by the substrings that they share.

    X is then a list of strings. The value is Σᵤ nᵤ(x) nᵤ(z), where nᵤ counts the occurrences of a
    substring u of `k` characters. Occurrences may overlap. A string of fewer than `k` characters
    has the value 0 with every string.

    Leslie, Eskin and Noble, "The spectrum kernel: a string kernel for SVM protein classification",
    Pacific Symposium on Biocomputing, 2002.

    Args:
        k: The length of the substrings, 1 or more.
        normalise: Whether to divide by the root of each string's value with itself, so that long
            strings do not dominate.

    Raises:
        DataError: If a parameter is out of its range or, when it is used, an item is no string.

    Examples:
        >>> from svmkit.kernels import SpectrumKernel
        >>> SpectrumKernel(k=2, normalise=False)(["banana"], ["ban", "nab", "kiwi"])
        array([[3., 2., 0.]])
    """

    k: int = 3
    normalise: bool = True
    name = "spectrum"
    always_semidefinite = takes_objects = True
    takes_rows = False

    def __post_init__(self) -> None:
        check_whole_number("k", self.k, least=1)
        if not isinstance(self.normalise, bool | np.bool_):
            raise DataError(f"normalise must be True or False, not {self.normalise!r}.")

    def check_input(self, X: Matrix) -> None:
        for item in X:
            if not isinstance(item, str):
                raise DataError(
                    f"The spectrum kernel compares strings, but X holds {item!r:.60}. Pass a list "
                    "with one string for each sample."
                )

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        strings = [*X, *landmarks]
        self.check_input(strings)
        counts = _count_substrings(strings, int(self.k))
        K = products(counts[: len(X)], counts[len(X) :])
        if self.normalise:
            # Sums of whole numbers are exact, so no value depends on the other strings.
            lengths = np.sqrt(np.maximum(squared_lengths(counts), 1.0))
            K /= np.outer(lengths[: len(X)], lengths[len(X) :])
        return K


def _count_substrings(strings: list[str], k: int) -> Matrix:
    """A row for each string, and a column for each substring of k characters in any of them."""
    lengths = np.array([len(string) for string in strings], dtype=np.int64)
    counts = np.maximum(lengths - k + 1, 0)
    if not counts.any():
        return sp.csr_array((len(strings), 1))
    text = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    letters, alphabet = _renumber(text, int(text.max()) + 1)

    # A substring's code has its letters as digits.
    codes, bound = letters[: len(text) - k + 1], alphabet
    for position in range(1, k):
        if bound * alphabet > _CODES:
            codes, bound = _renumber(codes, bound)
        codes = codes * alphabet + letters[position : position + len(codes)]
        bound *= alphabet

    # Substrings that run from one string into the next are left out.
    ends = np.cumsum(counts)
    skipped = np.repeat(np.cumsum(lengths) - lengths - (ends - counts), counts)
    columns, width = _renumber(codes[np.arange(ends[-1]) + skipped], bound)
    matrix = sp.csr_array(
        (np.ones(len(columns)), columns, np.append(0, ends)), shape=(len(strings), width)
    )
    # Transposing sorts in linear time, which brings the repeats of a substring together.
    by_column = matrix.tocsc()
    by_column.sum_duplicates()
    return by_column.tocsr()


def _renumber(codes: Array, bound: int) -> tuple[Array, int]:
    """Each code's rank among the distinct ones, and their count. All are below `bound`."""
    if bound > len(codes):
        distinct, ranks = np.unique(codes, return_inverse=True)
        return ranks, len(distinct)
    ranks = np.cumsum(np.bincount(codes) > 0) - 1
    return ranks[codes], int(ranks[-1]) + 1
