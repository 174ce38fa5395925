"""Kernels: their values, the models that they give, and what is refused."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel
from sklearn.svm import SVC

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF, Linear, Polynomial, Precomputed
from tests.support import (
    BACKENDS,
    HARD,
    TOL,
    Recording,
    assert_near,
    assert_same_model,
    blobs,
    close,
    datasets,
    each,
    each_backend,
    fit,
    powers,
    rings,
    seeds,
)

FOUR = [*HARD, F.GammaSoftMargin(), F.SoftMargin()]


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (Linear(), linear_kernel),
        (RBF(0.3), lambda X, Z: rbf_kernel(X, Z, 0.3)),
        (Polynomial(3, 0.5, -1.0), lambda X, Z: polynomial_kernel(X, Z, 3, 0.5, -1.0)),
    ],
    ids=["linear", "rbf", "polynomial"],
)
def test_values(kernel, reference, convert):
    X, Z, coefficients = blobs(n=700)[0], blobs(n=600, seed=1)[0], np.linspace(-1, 2, 600)
    assert_near(kernel(convert(X), convert(Z)), reference(X, Z), 1e-12)
    product = kernel.apply(convert(X), convert(Z), coefficients)
    assert_near(product, reference(X, Z) @ coefficients, 1e-12)


@each(FOUR)
@given(data=st.data(), backend=st.sampled_from(BACKENDS))
def test_a_linear_kernel_is_no_kernel(formulation, data, backend):
    X, y = data.draw(datasets(formulation in HARD))
    plain = fit(formulation, X, y)
    for kernel in (Linear(), lambda A, B: A @ B.T):
        assert_same_model(fit(replace(formulation, kernel=kernel), X, y, backend), plain, X)


@each(FOUR)
@given(n=st.integers(8, 40), seed=seeds, gamma=powers(-0.5, 0.5), polynomial=st.booleans())
def test_all_backends_agree(formulation, n, seed, gamma, polynomial):
    X, y = rings(n, seed)
    kernel = Polynomial(2, gamma, 1.0) if polynomial else RBF(gamma)
    models = [fit(replace(formulation, kernel=kernel), X, y, backend) for backend in BACKENDS]
    for model in models[1:]:
        assert_same_model(model, models[0], X)


@each_backend
@each([*FOUR, F.UncertainSoftMargin(radius=0.0), F.Regularized(F.L2Norm(), F.SquaredHinge())])
def test_a_kernel_equals_its_explicit_features(formulation, backend):
    X, y = rings()
    features = np.einsum("ij,ik->ijk", X, X).reshape(len(X), -1)
    model = svmkit.fit(replace(formulation, kernel=Polynomial(2, 1.0, 0.0)), X, y, backend)
    explicit = svmkit.fit(formulation, features, y)
    assert model.objective == close(explicit.objective)
    assert_near(model.decision_function(X), explicit.decision_function(features))


@pytest.mark.parametrize(
    ("kernel", "settings"),
    [(RBF(), {}), (Polynomial(3, "scale", 1.0), {"kernel": "poly", "coef0": 1.0})],
    ids=["rbf", "polynomial"],
)
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_scikit_learn_agrees(kernel, settings, convert):
    (X, y), new = blobs(n=200), blobs(seed=1)[0]
    model = svmkit.fit(F.SoftMargin(C=2, kernel=kernel), convert(X), y)
    peer = SVC(C=2, tol=1e-9, **settings).fit(X, y)
    assert_near(model.decision_function(convert(new)), peer.decision_function(new))


def test_precomputed_and_callable_kernels_match_the_built_in_one():
    (X, y), new = blobs(), blobs(n=7, seed=1)[0]
    expected = svmkit.fit(F.SoftMargin(kernel=RBF(1 / 3)), X, y).decision_function(new)
    given_matrix = svmkit.fit(F.SoftMargin(kernel=Precomputed()), rbf_kernel(X), y)
    assert_near(given_matrix.decision_function(rbf_kernel(new, X)), expected)
    assert_near(svmkit.fit(F.SoftMargin(kernel=rbf_kernel), X, y).decision_function(new), expected)


@each_backend
def test_rbf_loses_nothing_far_from_the_origin(backend):
    X, y = blobs()
    far = X + 1e9
    model, near = (
        svmkit.fit(F.SoftMargin(kernel=RBF(0.5)), Z, y, backend) for Z in (far, far - 1e9)
    )
    assert model.objective == close(near.objective)
    assert_near(model.decision_function(far), near.decision_function(far - 1e9))


def test_rbf_loses_nothing_on_two_clusters_far_apart():
    X, y = blobs()
    far = X + 1e8
    formulation = F.SoftMargin(kernel=RBF(0.5))
    both = svmkit.fit(formulation, np.r_[far - 1e8, far], np.r_[y, y])
    assert both.objective == close(2 * svmkit.fit(formulation, far - 1e8, y).objective)


def test_a_kernel_model_keeps_only_the_rows_that_it_needs():
    X, y = blobs(n=600, d=40, separable=True)
    X += 5 * np.outer(y, np.ones(40))
    model = svmkit.fit(F.SoftMargin(kernel=RBF()), X, y)
    assert len(pickle.dumps(model)) < X.nbytes / 2
    assert model.score(X, y) == 1


def test_a_kernel_model_explains_that_it_has_no_w():
    model = svmkit.fit(F.SoftMargin(kernel=RBF()), *rings())
    with pytest.raises(svmkit.SvmkitError, match=r"kernel.*decision_function"):
        _ = model.w


@each_backend
@each(HARD)
@pytest.mark.parametrize("kernel", [RBF(1.0), Polynomial(2, 1.0, 1.0)], ids=repr)
def test_not_separable_has_weights_but_no_point(formulation, kernel, backend):
    X, y = rings(20)
    X, y = np.r_[X, X[:1]], np.r_[y, -y[0]]
    with pytest.raises(svmkit.NotSeparableError) as caught:
        svmkit.fit(replace(formulation, kernel=kernel), X, y, backend)
    weights = caught.value.weights
    assert caught.value.point is None
    assert weights.min() >= 0
    assert_near([weights[y > 0].sum(), weights[y < 0].sum()], [1, 1], 1e-12)
    assert_near(kernel(X, X) @ (weights * y), np.zeros(21), TOL, floor=1.0)


def test_an_indefinite_callable_is_refused_with_an_eigenvalue():
    with pytest.raises(svmkit.DataError, match=r"eigenvalue.*-\d"):
        svmkit.fit(F.SoftMargin(kernel=lambda A, B: np.tanh(A @ B.T - 1)), *blobs())


@pytest.mark.parametrize(
    "formulation",
    [
        lambda: F.SlackLP(kernel=RBF()),
        lambda: F.L1SoftMargin(kernel=RBF()),
        lambda: F.UncertainSoftMargin(shape="box", kernel=RBF()),
        lambda: F.SoftMargin(kernel=RBF(), constraints=[F.Bounds(0)]),
        lambda: F.SoftMargin(kernel=Precomputed()),
        lambda: F.SoftMargin(kernel=lambda A, B: np.ones(3)),
    ],
    ids=["slack LP", "L1", "box", "constraints", "not square", "wrong shape"],
)
def test_a_kernel_without_meaning_is_refused(formulation):
    with pytest.raises(svmkit.DataError, match="kernel"):
        svmkit.fit(formulation(), *blobs())


@each(FOUR)
def test_many_rows_are_solved_in_blocks_without_the_whole_matrix(formulation):
    X, y = rings(n=5000)
    if formulation not in HARD:
        y[:50] *= -1
    backend = Recording()
    tracemalloc.start()
    try:
        model = svmkit.fit(replace(formulation, kernel=RBF(0.5)), X, y, backend)
        model.predict(np.tile(X, (10, 1)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 5000**2 / 2
    assert max(problem.n_variables for problem in backend.problems) < 5000 / 2

    # The same boundary as a C-SVM, scaled so that its margin lies at ±1.
    level = model.objective if formulation == F.RobustDiscrimination() else 1.0
    C = 1e6 if formulation in HARD else 1.0 if formulation == F.SoftMargin() else 1 / model.margin
    peer = SVC(C=C, gamma=0.5, tol=1e-6).fit(X, y)
    assert_near(model.decision_function(X[:500]) / level, peer.decision_function(X[:500]))


def _noisy_plane(noise):
    random = np.random.default_rng(5)
    X = random.normal(size=(120, 4))
    y = np.sign(X[:, 0] + X[:, 1] + noise * random.normal(size=120))
    X[:, 0] += 0.2 * y * (not noise)
    return X, y


@pytest.mark.parametrize(("kind", "noise"), [(F.SoftMargin, 0.5), (F.HardMargin, 0.0)])
def test_features_lost_in_the_kernels_rounding_are_refused_unless_written_out(kind, noise):
    X, y = _noisy_plane(noise)
    X *= [1, 1, 1, 1e8]
    with pytest.raises(svmkit.NotCertifiedError, match="float64"):
        svmkit.fit(kind(kernel=lambda A, B: A @ B.T), X, y)
    on_monomials = svmkit.fit(kind(kernel=Polynomial(1, 1.0)), X, y)
    assert on_monomials.objective == pytest.approx(svmkit.fit(kind(), X, y).objective, rel=2e-6)


def test_one_far_row_does_not_hide_the_others():
    X, y = _noisy_plane(0.0)
    X[0] *= 1e3
    ones = np.column_stack([X, np.ones(len(X))])
    cubes = np.einsum("ni,nj,nk->nijk", ones, ones, ones).reshape(len(X), -1)
    model = svmkit.fit(F.HardMargin(kernel=Polynomial(3, 1.0, 1.0)), X, y)
    assert model.objective == pytest.approx(
        svmkit.fit(F.HardMargin(), cubes, y).objective, rel=2e-6
    )


def test_a_large_entry_does_not_excuse_an_indefinite_block():
    K = [[1, 4, 0], [4, 1, 0], [0, 0, 1e7]]
    with pytest.raises(svmkit.DataError, match="eigenvalue -3"):
        svmkit.fit(F.SoftMargin(kernel=Precomputed()), K, [-1, 1, 1])


def test_the_gamma_form_decomposes_on_crowded_overlapping_rows():
    X, y = blobs(5000)
    model = svmkit.fit(F.GammaSoftMargin(kernel=RBF(0.5)), X, y, "qpsolvers")
    assert "decomposed" in model.route
    same = svmkit.fit(model.equivalent(F.SoftMargin), X, y)
    assert same.decision_function(X) == pytest.approx(model.decision_function(X), abs=1e-3)
