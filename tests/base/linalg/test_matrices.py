"""Operations on dense and sparse matrices."""

import numpy as np
import pytest
import scipy.sparse as sp

from svmkit.base.linalg.matrices import factor_symmetric


@pytest.mark.parametrize("n", [30, 3000])
def test_a_system_with_a_full_row_is_solved(n):
    random = np.random.default_rng(0)
    full = sp.csr_array(random.normal(size=(1, n)))
    M = sp.block_array([[-sp.eye_array(1), full], [full.T, sp.diags_array(1 + random.random(n))]])
    expected = random.normal(size=(n + 1, 2))
    assert np.allclose(factor_symmetric(M)(M @ expected), expected, rtol=0, atol=1e-10)
