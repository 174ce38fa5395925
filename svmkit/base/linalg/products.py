"""The products of a matrix's columns with each other."""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp

from svmkit.base.compiled.compiling import NotCompiled, is_numba_loaded, optional_compiling
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix

# SciPy multiplies fewer pairs of entries than this in about a millisecond.
_FEWEST_COMPILED_PAIRS = 300_000


def multiply_columns(M: Matrix) -> Array:
    """MᵀM as a dense array, for a dense or a CSR array.

    SciPy builds a sparse product, which takes several times as long as summing into a dense one.
    That is seldom worth loading Numba for, but a search over a grid has loaded it already.
    """
    if sp.issparse(M) and is_numba_loaded() and _has_many_pairs(M):
        from svmkit.base.linalg.product_loops import add_row_products

        d = M.shape[1]
        pairs, squares = np.zeros((d, d)), np.zeros(d)
        with optional_compiling(True), suppress(NotCompiled):
            add_row_products(M.indptr, M.indices, M.data, pairs, squares)
            product = pairs + pairs.T
            product.flat[:: d + 1] += squares
            return product
    return as_dense(M.T @ M)


def _has_many_pairs(M: Matrix) -> bool:
    """Whether the pairs of entries that share a row outweigh a pass over the product."""
    lengths = np.diff(M.indptr).astype(np.float64)
    return bool(lengths @ lengths >= max(_FEWEST_COMPILED_PAIRS, M.shape[1] ** 2))
