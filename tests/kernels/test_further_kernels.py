"""The Laplacian and histogram kernels, and sums and products, against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import svmkit
from svmkit import DataError
from svmkit.formulations import HardMargin, SoftMargin
from svmkit.kernels import (
    RBF,
    ChiSquared,
    Custom,
    HistogramIntersection,
    Laplacian,
    Linear,
    Polynomial,
    Precomputed,
    SpectrumKernel,
    as_kernel,
)
from svmkit.study.names.formulations import name_formulation, parse_formulation


def intersect(A, B):
    return np.minimum(A[:, None], B[None]).sum(axis=2)


CASES = {
    "laplacian": (Laplacian(), laplacian_kernel),
    "chi2": (ChiSquared(), chi2_kernel),
    "intersection": (HistogramIntersection(), intersect),
    "sum": (
        RBF(0.5) + 2 * ChiSquared(0.3),
        lambda A, B: rbf_kernel(A, B, gamma=0.5) + 2 * chi2_kernel(A, B, gamma=0.3),
    ),
    "product": (Laplacian() * Linear(), lambda A, B: laplacian_kernel(A, B) * (A @ B.T)),
}
each_kernel = pytest.mark.parametrize(("kernel", "reference"), CASES.values(), ids=CASES)
each_format = pytest.mark.parametrize("store", [np.asarray, sp.csr_array])


def make_histograms(n, d=12, classes=2, seed=0):
    """Its columns range from almost empty to full."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, d)) * (rng.random((n, d)) < np.linspace(0.1, 1, d) ** 3)
    y = np.arange(n) % classes
    X[:, -1] += 0.5 * y
    return X, y


@each_kernel
@each_format
@pytest.mark.parametrize("store_landmarks", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (190, 40)])
def test_values(kernel, reference, store, store_landmarks, shape):
    X = make_histograms(*shape)[0]
    Z = np.vstack([X, np.zeros((1, shape[1]))])
    expected = reference(X, Z)
    np.testing.assert_allclose(kernel(store(X), store_landmarks(Z)), expected, rtol=1e-11)
    np.testing.assert_allclose(kernel.diagonal(store(X), store(X)), expected.diagonal())
    assert kernel(store(0 * X), store_landmarks(0 * Z)) == pytest.approx(reference(0 * X, 0 * Z))


@pytest.mark.parametrize(
    ("kernel", "reference"), [(Laplacian(1), laplacian_kernel), (ChiSquared(), chi2_kernel)]
)
def test_near_sparse_rows_keep_their_digits_in_a_wide_matrix(kernel, reference):
    X = np.kron(np.eye(20), [[1e12, 0.3], [1e12 + 1, 0.7]])
    entries = sp.csr_array(X)
    indices = entries.indices.astype(np.int64) * 10**9
    wide = sp.csr_array((entries.data, indices, entries.indptr), shape=(40, 10**11))
    assert kernel(wide, wide) == pytest.approx(reference(X, X, gamma=1), abs=1e-14)


@each_kernel
@each_format
@pytest.mark.parametrize("classes", [2, 3])
def test_a_model_agrees_with_libsvm_and_survives_its_file(
    kernel, reference, store, classes, tmp_path
):
    (X, y), (new, _) = make_histograms(45, classes=classes), make_histograms(20, seed=1)
    model = svmkit.fit(SoftMargin(C=2, kernel=kernel), store(X), y)
    peer = SVC(C=2, kernel="precomputed", tol=1e-9).fit(reference(X, X), y)
    scores = model.decision_function(store(new))
    assert scores == pytest.approx(peer.decision_function(reference(new, X)), abs=1e-4)
    model.save(tmp_path / "model.svm")
    loaded = svmkit.load(tmp_path / "model.svm")
    assert loaded.formulation == SoftMargin(C=2, kernel=kernel)
    assert np.array_equal(loaded.decision_function(store(new)), scores)


@each_kernel
def test_a_row_on_the_boundary_has_one_label_in_any_batch(kernel, reference):
    X, y = make_histograms(40)
    model = svmkit.fit(SoftMargin(kernel=kernel), X, y)
    scores = model.decision_function(X)
    low, high = X[scores.argmin()], X[scores.argmax()]
    for _ in range(55):
        middle = (low + high) / 2
        low, high = (low, middle) if model.predict(middle[None])[0] else (middle, high)
    batch = np.vstack([low, high, X])
    assert model.predict(batch)[:2].tolist() == [0, 1]
    assert model.predict(sp.csr_array(batch))[:2].tolist() == [0, 1]


@each_format
@pytest.mark.parametrize("kernel", ["chi2", "intersection", "rbf+chi2", "rbf*intersection"])
def test_negative_features_are_refused(kernel, store):
    X, y = make_histograms(12, classes=3)
    model = svmkit.fit(SoftMargin(kernel=kernel), store(X), y)
    X[7, 2] = -0.5
    with pytest.raises(DataError, match=r"-0\.5 in row 7, column 2.*no negative"):
        svmkit.fit(SoftMargin(kernel=kernel), store(X), y)
    with pytest.raises(DataError, match=r"-0\.5 in column 2.*no negative"):
        model.predict(store(X))


@pytest.mark.parametrize(
    ("kernel", "flags"),
    [
        (2 * RBF() + Laplacian(), (True, True, True)),
        (RBF() * ChiSquared(), (False, True, True)),
        (RBF() + Linear(), (False, True, True)),
        (RBF() * Linear(), (False, True, False)),
        (RBF() + Polynomial(coef0=-1), (False, False, False)),
        (Custom(intersect) * 3, (False, False, False)),
    ],
)
def test_flags_of_combinations(kernel, flags):
    assert (kernel.shift_invariant, kernel.always_semidefinite, kernel.strictly_definite) == flags


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "linear+rbf"])
def test_a_strictly_definite_kernel_separates_any_labels(kernel):
    X, y = make_histograms(30)[0], np.random.default_rng(3).integers(2, size=30)
    assert svmkit.fit(HardMargin(kernel=kernel), X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("combine", "message"),
    [
        (lambda: -1 * RBF(), "factor"),
        (lambda: RBF() * 0, "factor"),
        (lambda: RBF() + 1, "takes kernels"),
        (lambda: RBF() * intersect, "Custom"),
        (lambda: RBF() + Precomputed(), "Combine the matrices"),
        (lambda: RBF() + SpectrumKernel(), "No X suits"),
        (lambda: as_kernel("rbf+"), "kernel"),
        (lambda: as_kernel("rbf+sigmoid"), "indefinite"),
        (lambda: ChiSquared("scale"), "gamma"),
    ],
)
def test_meaningless_kernels_are_refused(combine, message):
    with pytest.raises(DataError, match=message):
        combine()


def test_names():
    assert as_kernel("rbf + 1e+3*chi2*linear") == RBF() + 1000 * (ChiSquared() * Linear())
    assert sum([RBF(), np.float64(2) * Linear()]) == as_kernel("rbf+2*linear")
    for settings in ("laplacian,kernel.gamma=2", "chi2", "intersection", "spectrum,kernel.k=4"):
        text = f"soft-margin:kernel={settings}"
        assert name_formulation(parse_formulation(text)) == text


def test_a_grid_reaches_the_parts():
    X, y = make_histograms(30)
    estimator = svmkit.SVMClassifier(SoftMargin(kernel=Laplacian() + 2 * ChiSquared()))
    grid = {
        "formulation__kernel__left__gamma": [0.5],
        "formulation__kernel__right__factor": [3],
        "formulation__kernel__right__base__gamma": [0.1],
    }
    best = GridSearchCV(estimator, grid, cv=2).fit(X, y).best_estimator_
    assert best.formulation.kernel == Laplacian(0.5) + 3 * ChiSquared(0.1)


def test_a_sum_of_string_kernels_is_saved(tmp_path):
    words, kernel = ["abab", "abba", "cdcd", "dccd"], SpectrumKernel(1) + SpectrumKernel(2) * 0.5
    model = svmkit.fit(SoftMargin(kernel=kernel), words, [0, 0, 1, 1])
    model.save(tmp_path / "model.svm")
    assert svmkit.load(tmp_path / "model.svm").predict(["bab", "cdd"]).tolist() == [0, 1]


def test_a_text_sets_the_parameters_of_parts():
    text = "soft-margin:kernel=rbf+2*chi2,kernel.left.gamma=3,kernel.right.base.gamma=4"
    assert parse_formulation(text).kernel == RBF(3) + 2 * ChiSquared(4)


@pytest.mark.parametrize("kind", ["RBF", "Polynomial", "Laplacian"])
def test_a_direct_call_reads_auto_and_explains_scale(kind):
    make, rows = getattr(svmkit.kernels, kind), np.arange(8.0).reshape(2, 4) / 8
    assert np.array_equal(make(gamma="auto")(rows, rows), make(gamma=0.25)(rows, rows))
    with pytest.raises(svmkit.DataError, match="depends on the training rows"):
        make(gamma="scale")(rows, rows)
