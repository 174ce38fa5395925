"""The factor that turns a quadratic cost into a cone."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from svmkit import DataError
from svmkit.base.types import EPS
from svmkit.conic.formats.square_root import find_square_root
from tests.support import seeds


def chain(n):
    """The sum of (xᵢ - xᵢ₊₁)², which is flat along equal x."""
    steps = sp.eye_array(n - 1, n) - sp.eye_array(n - 1, n, k=1)
    return sp.csr_array(steps.T @ steps)


def assert_factors(F, P):
    """Each entry is judged beside its own diagonal, at the rounding that the builder allows."""
    diagonal = P.diagonal()
    unit = sp.diags_array(1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))
    assert abs(unit @ (F.T @ F - sp.csr_array(P)) @ unit).max() <= 32 * len(diagonal) * EPS


@given(seeds, st.integers(1, 120), st.sampled_from([0.02, 0.05, 1.0]), st.booleans())
def test_any_rank_sparsity_and_scale_is_factored_to_rounding(seed, rank, density, is_dense):
    random = np.random.default_rng(seed)
    B = sp.csr_array(random.normal(size=(rank, 80)) * (random.random((rank, 80)) < density))
    B = B @ sp.diags_array(10 ** random.uniform(-8, 8, 80))
    P = sp.csr_array(B.T @ B)
    assert_factors(find_square_root(P.toarray() if is_dense else P), P)


@pytest.mark.parametrize("angle", [1e-5, 1e-7, 1e-8, 0.0])
def test_nearly_parallel_columns_of_a_sparse_matrix_lose_nothing(angle):
    random = np.random.default_rng(0)
    blocks = random.normal(size=(30, 6, 6))
    blocks[:, :, 1::2] = blocks[:, :, ::2] + angle * blocks[:, :, 1::2]
    P = sp.csr_array(sp.block_diag([sp.coo_array(B.T @ B) for B in blocks]))
    assert_factors(find_square_root(P), P)


def test_a_diagonal_gives_its_roots():
    F = find_square_root(np.diag([4.0, 0.0, 1.0]))
    assert_array_equal(F.toarray(), [[2, 0, 0], [0, 0, 1]])


def test_a_gram_matrix_gives_one_row_for_each_feature():
    X = np.random.default_rng(0).normal(size=(60, 3))
    assert find_square_root(X @ X.T).shape == (3, 60)


def test_a_long_chain_stays_sparse_and_singular():
    P = chain(100_000)
    F = find_square_root(P)
    assert F.shape == (99_999, 100_000)
    assert F.count_nonzero() <= P.nnz
    assert_factors(F, P)


def test_one_full_row_causes_no_fill():
    n = 20_000
    differences = sp.hstack([sp.csr_array(np.ones((n, 1))), -sp.eye_array(n)])
    P = sp.csr_array(differences.T @ differences)
    F = find_square_root(P)
    assert F.count_nonzero() <= P.nnz
    assert_factors(F, P)


@pytest.mark.parametrize("n", [3, 100], ids=["dense", "sparse"])
def test_negative_curvature_is_refused(n):
    with pytest.raises(DataError, match="not positive semidefinite"):
        find_square_root(chain(n) - 0.01 * sp.eye_array(n))
