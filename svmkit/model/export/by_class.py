"""LIBSVM's arrangement of the coefficients of one function for each pair of classes."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array, Matrix
from svmkit.model.scheme import OneVsOne


class ByClass(NamedTuple):
    """The support vectors, class after class: their `numbers`, and the `counts` of each class.

    `coefficients` has a column for each of them, and a row for each class other than its own.
    """

    numbers: Array
    counts: Array
    coefficients: Array


def arrange_by_class(coefficients: Matrix, n_classes: int) -> ByClass:
    """From a row for each vector and a column for each pair of `OneVsOne`.

    A vector counts under the pair's first class if its coefficient is positive, and otherwise
    under the second. Either gives the same function.
    """
    entries = _list_entries(coefficients)
    return arrange_entries(entries.row, entries.col, entries.data, n_classes)


def arrange_entries(rows: Array, pairs: Array, values: Array, n_classes: int) -> ByClass:
    """From the coefficients that are not 0, each given once."""
    first, second = OneVsOne(n_classes).sides[:, pairs]
    own = np.where(values > 0, first, second)
    other = first + second - own
    n = int(rows.max(initial=0)) + 1
    keys, columns = np.unique(own * n + rows, return_inverse=True)
    arranged = np.zeros((n_classes - 1, len(keys)))
    arranged[other - (other > own), columns] = values
    return ByClass(keys % n, np.bincount(keys // n, minlength=n_classes), arranged)


def arrange_as_one_class(coefficients: Matrix) -> ByClass:
    """From one column, for regression or one class."""
    entries = _list_entries(coefficients)
    return ByClass(entries.row, np.array([entries.nnz]), entries.data[None, :])


def _list_entries(coefficients: Matrix) -> sp.coo_array:
    entries = sp.coo_array(coefficients, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    return entries
