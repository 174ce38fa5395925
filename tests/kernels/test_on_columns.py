"""`OnColumns`, against scikit-learn on matrices that the tests make."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import svmkit
from svmkit.formulations import SoftMargin
from svmkit.kernels import RBF, ChiSquared, Linear, Nystroem, OnColumns, as_kernel

RNG, SHIFT = np.random.default_rng(1), np.array([30, 0, 0, 0])
X, NEW = RNG.normal(size=(90, 4)) + SHIFT, RNG.normal(size=(30, 4)) + SHIFT
Y = (X[:, 0] - 30) * X[:, 2] + X[:, 3] > 0
CURVED, STRAIGHT = OnColumns(RBF(0.5), [2, 0]), OnColumns(Linear(), [3])


def curved(A, B):
    return rbf_kernel(A[:, [0, 2]], B[:, [0, 2]], 0.5)


def straight(A, B):
    return np.outer(A[:, 3], B[:, 3])


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("kernel", "function"),
    [
        (CURVED, curved),
        (STRAIGHT, straight),
        (CURVED + 2 * STRAIGHT, lambda A, B: curved(A, B) + 2 * straight(A, B)),
        (CURVED * STRAIGHT, lambda A, B: curved(A, B) * straight(A, B)),
        (Nystroem(CURVED + STRAIGHT), lambda A, B: curved(A, B) + straight(A, B)),
    ],
)
@pytest.mark.parametrize("backend", ["auto", "coordinate"])
def test_a_saved_model_agrees_with_libsvm(kernel, function, store, backend, tmp_path):
    svmkit.fit(SoftMargin(kernel=kernel), store(X), Y, backend, tol=1e-8).save(tmp_path / "m.svm")
    model = svmkit.load(tmp_path / "m.svm")
    expected = SVC(kernel=function, tol=1e-9).fit(X, Y).decision_function(NEW)
    np.testing.assert_allclose(model.decision_function(store(NEW)), expected, atol=1e-3)
    assert model.formulation.kernel == kernel


def test_the_base_sees_only_its_columns():
    fitted = OnColumns(RBF(), range(1, 3)).adapt_to(X, np.ones(len(X)))
    assert fitted.base.gamma == pytest.approx(1 / (2 * X[:, 1:3].var()))
    assert svmkit.fit(SoftMargin(kernel=OnColumns(ChiSquared(), [0])), X, X[:, 0] > 30).margin


def test_empty_columns_keep_their_positions():
    wide = sp.hstack([sp.csr_array((len(X), 300_000)), sp.csr_array(X)], format="csr")
    model = svmkit.fit(SoftMargin(kernel=OnColumns(RBF(0.5), [300_000, 300_002])), wide, Y)
    expected = SVC(kernel=curved, tol=1e-9).fit(X, Y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(wide), expected, atol=1e-3)


@pytest.mark.parametrize("columns", [[], [-1], [0.5], [True, False], ["age"], [1, 1], 3, [[0]]])
def test_bad_columns_are_refused(columns):
    with pytest.raises(svmkit.DataError, match="columns"):
        OnColumns(RBF(), columns)


def test_a_missing_column_is_named():
    with pytest.raises(svmkit.DataError, match=r"column 4.*4 columns"):
        svmkit.fit(SoftMargin(kernel=OnColumns(RBF(), [4])), X, Y)


def test_a_text_names_columns():
    assert as_kernel("rbf[0-2 5]") == OnColumns(RBF(), np.array([0, 1, 2, 5]))
    for text in ("rbf[]", "rbf[2-1]", "rbf[a]"):
        with pytest.raises(svmkit.DataError, match="positions and ranges"):
            as_kernel(text)
