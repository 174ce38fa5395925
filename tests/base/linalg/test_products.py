"""MᵀM is the same by either route."""

import numpy as np
import pytest
import scipy.sparse as sp

from svmkit.base.linalg import product_loops
from svmkit.base.linalg.products import multiply_columns


@pytest.mark.parametrize(("n", "n_loops"), [(0, 0), (10, 0), (1000, 1)])
def test_rows_may_be_empty_unsorted_and_repeat_a_column(n, n_loops, monkeypatch):
    calls, loop = [], product_loops.add_row_products
    monkeypatch.setattr(product_loops, "add_row_products", lambda *a: calls.append(loop(*a)))
    rng = np.random.default_rng(0)
    starts = np.r_[0, np.cumsum(np.arange(n) % 40)]
    M = sp.csr_array(
        (rng.normal(size=starts[-1]), rng.integers(0, 30, starts[-1]), starts), (n, 31)
    )
    dense = M.toarray()
    assert np.allclose(multiply_columns(M), dense.T @ dense, rtol=1e-12, atol=1e-11)
    assert np.array_equal(multiply_columns(dense), dense.T @ dense)
    assert len(calls) == n_loops
