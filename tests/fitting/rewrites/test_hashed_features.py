"""Memory follows the non-zeros, however many columns are empty."""

import mmap
import pickle
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn.base import clone, is_classifier

import svmkit
from svmkit import formulations as F
from svmkit import plots, svm
from svmkit.base.linalg.matrices import as_dense
from svmkit.cli.commands.summary import summarise
from svmkit.kernels import RBF, ChiSquared, HistogramIntersection, Laplacian, Linear, Polynomial
from svmkit.model.functions import pad_columns
from tests.support import assert_near, close, each, fit

WORDS = 200
FORMS = [
    F.SoftMargin(),
    F.L1SoftMargin(10.0),
    F.SlackLP(),
    F.EpsilonSVR(),
    F.SVDD(),
    F.SoftMargin(kernel=RBF(0.1)),
    F.SoftMargin(kernel=Polynomial(2, 0.5, 1.0)),
    F.OneClass(kernel=RBF(0.1)),
    F.SoftMargin(kernel=Laplacian(0.1)),
    F.SoftMargin(kernel=ChiSquared(0.1)),
    F.SVDD(kernel=HistogramIntersection()),
    F.EpsilonSVR(kernel=RBF(0.1) + Laplacian(0.1) * Linear()),
    F.CrammerSinger(),
    F.CrammerSinger(kernel=Laplacian(0.1)),
    F.WestonWatkins(kernel=RBF(0.1)),
    F.Ordinal(),
    F.TwinSVM(ridge=1.0),
    F.Dual(F.SoftMargin()),
]


@contextmanager
def in_little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


def hashed(d=2**28, classes=2):
    """Narrow rows, the same in d columns, labels, and the columns. Rows from 40 have new words."""
    random = np.random.default_rng(0)
    X = random.exponential(size=(60, WORDS)) * (random.random((60, WORDS)) < 0.1)
    X[:40, ::4] = 0.0
    X, columns = sp.csr_array(X), np.sort(random.choice(d, WORDS, replace=False))
    wide = sp.csr_array((X.data, columns[X.indices], X.indptr), (60, d))
    return X, wide, np.arange(40) % classes, columns


@pytest.mark.parametrize("classes", [2, 3])
@each(FORMS)
def test_a_hashed_matrix_is_fitted_saved_and_used_in_little_memory(formulation, classes, tmp_path):
    X, wide, y, _ = hashed(classes=classes)
    y = None if formulation.task == "one-class" else y
    expected = fit(formulation, X[:40], y)
    with in_little_memory():
        model = fit(formulation, wide[:40], y)
        model.save(tmp_path / "hashed.svm")
        scores = svmkit.load(tmp_path / "hashed.svm").decision_function(wide)
        summarise(model, top=3)
    assert model.formulation == formulation
    assert model.certificate.passed
    assert np.array_equal(scores, model.decision_function(wide))
    if not isinstance(formulation, F.SlackLP):
        assert model.objective == close(expected.objective)
        assert_near(scores, expected.decision_function(X))


@pytest.mark.parametrize("classes", [2, 3])
def test_w_has_an_entry_for_each_column(classes):
    X, wide, y, columns = hashed(classes=classes)
    model = fit(F.SoftMargin(), wide[:40], y)
    assert model.w.shape[-1] == 2**28
    assert_near(model.w[..., columns], fit(F.SoftMargin(), X[:40], y).w)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_gamma_and_export_count_the_empty_columns(gamma, monkeypatch, tmp_path):
    (_, wide, y, _), formulation = hashed(2**17), F.SoftMargin(kernel=RBF(gamma))
    model = fit(formulation, wide[:40], y)
    monkeypatch.setattr("svmkit.data.used_columns._FEWEST_COLUMNS", 2**18)
    whole = fit(formulation, wide[:40], y)
    assert model.function.kernel == whole.function.kernel
    words = [
        {pair.split(":")[0] for pair in path.read_text().split() if ":" in pair}
        for (path,) in (model.export(tmp_path / "narrow"), whole.export(tmp_path / "whole"))
    ]
    assert words[0] == words[1]


def test_a_start_serves_on_the_same_columns_and_on_others():
    _, wide, y, _ = hashed()
    model = fit(F.SoftMargin(), wide[:40], y, "coordinate")
    for start in (model, fit(F.SoftMargin(), wide[:20], y[:20])):
        again = fit(F.SoftMargin(), wide[:40], y, "coordinate", start=start)
        assert again.objective == close(model.objective)


def test_the_proof_that_there_is_no_separator_has_all_columns():
    _, wide, _, columns = hashed()
    with pytest.raises(svmkit.NotSeparableError) as caught:
        fit(F.HardMargin(), wide[[0, 0, 1]], [0, 1, 1])
    assert_near(caught.value.point[columns], hashed()[0][[0]].toarray()[0], 1e-9)


def test_constraints_still_need_a_weight_for_each_column():
    _, wide, y, _ = hashed(2**40)
    with pytest.raises(svmkit.TooLargeError, match="Renumber"):
        fit(replace(F.SoftMargin(), constraints=(F.Bounds(lb=0.0),)), wide[:40], y)


def test_a_kernel_that_reads_all_columns_keeps_a_column_far_from_zero():
    X, wide, y, _ = hashed(classes=3)
    far = 1e6 + np.random.default_rng(0).normal(size=(60, 1))
    X, wide = (sp.hstack([M, sp.csr_array(far)], format="csr") for M in (X, wide))
    formulation = F.SoftMargin(kernel=RBF(0.1) + Laplacian(0.1))
    with in_little_memory():
        scores = fit(formulation, wide[:40], y).decision_function(wide)
    assert_near(scores, fit(formulation, X[:40], y).decision_function(X))


def test_privileged_features_and_named_values_serve_on_hashed_rows():
    X, wide, y, columns = hashed()
    side = {"privileged": np.random.default_rng(0).normal(size=(40, 2))}
    with in_little_memory():
        values = fit(F.SVMPlus(), wide[:40], y, side=side).values
    expected = fit(F.SVMPlus(), X[:40], y, side=side).values
    assert_near(values["w"][columns], expected["w"])
    assert values.keys() == expected.keys()


def test_a_subclass_that_restates_the_problem_sees_all_columns():
    class Own(F.Ordinal):
        def state(self, examples):
            raise LookupError(examples.X.shape[1])

    _, wide, y, _ = hashed(2**17)
    with pytest.raises(LookupError, match=str(2**17)):
        fit(Own(), wide[:40], y)


def test_a_subclass_that_restates_the_problem_sees_the_rows_uncentred():
    class Own(F.Ordinal):
        def state(self, examples):
            raise LookupError(examples.X.min())

    with pytest.raises(LookupError, match="1000"):
        fit(Own(), 1000.0 + np.eye(4), [0, 1, 2, 2])


@each([F.SoftMargin(), F.SoftMargin(kernel=RBF(0.1)), F.SoftMargin(kernel=Laplacian(0.1))])
def test_a_scaling_follows_the_non_zeros(formulation, tmp_path):
    X, wide, y, _ = hashed()
    with in_little_memory():
        fit(formulation, wide[:40], y, scale="maxabs").save(tmp_path / "scaled.svm")
        model = svmkit.load(tmp_path / "scaled.svm").widened(2**29)
        scores = model.decision_function(pad_columns(wide, 2**29))
        with pytest.raises(svmkit.TooLargeError, match="maxabs"):
            fit(formulation, wide[:40], y, scale="standard")
    assert_near(scores, fit(formulation, X[:40], y, scale="maxabs").decision_function(X))


def test_exported_weights_and_ranges_have_a_line_for_each_column(tmp_path):
    _, wide, y, _ = hashed(2**17)
    model = fit(F.SoftMargin(), wide[:40], y, scale="maxabs")
    weights, ranges = model.export(tmp_path / "model", "liblinear")
    assert np.array_equal(np.loadtxt(weights, skiprows=6), np.append(model.w, model.b))
    largest = wide[:40].max(axis=0).toarray().ravel()
    assert np.array_equal(np.loadtxt(ranges, skiprows=2)[:, 2], np.where(largest, largest, 1.0))


def test_weights_that_find_no_room_are_still_there_in_sparse_form(monkeypatch):
    def refuse(*arguments, **keywords):
        raise OSError

    X, wide, y, columns = hashed(classes=3)
    model = fit(F.SoftMargin(), wide[:40], y)
    monkeypatch.setattr(mmap, "mmap", refuse)
    with pytest.raises(svmkit.TooLargeError, match="sparse_w"):
        _ = model.w
    weights, expected = model.sparse_w, fit(F.SoftMargin(), X[:40], y).w
    assert weights.shape == (3, 2**28)
    narrow = weights.data, np.searchsorted(columns, weights.indices), weights.indptr
    assert_near(sp.csr_array(narrow, expected.shape).toarray(), expected)


@each([F.SoftMargin(), F.SoftMargin(kernel=RBF(0.1)), F.SoftMargin(kernel=Laplacian(0.1))])
def test_tuning_follows_the_non_zeros(formulation):
    X, wide, y, _ = hashed()
    options = {"grid": {"C": [0.1, 10.0]}, "cv": 2, "backend": "coordinate"}
    expected = svmkit.tune(formulation, X[:40], y, **options)
    with in_little_memory():
        found = svmkit.tune(formulation, wide[:40], y, **options)
    assert found.fold_scores.equals(expected.fold_scores)


def test_a_path_and_its_picture_follow_the_non_zeros():
    _, wide, y, _ = hashed()
    ax = Figure().subplots()
    with in_little_memory():
        path = svmkit.regularization_path(F.SoftMargin(), wide[:40], y, "C", values=[0.1, 1.0])
        counts = path.frame["n_nonzero"]
        plots.path(path, ax=ax)
    assert len(ax.lines) == len(np.unique(wide[:40].indices)) >= counts.max() > 0


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(gamma=0.1),
        svm.SVC(kernel="linear"),
        svm.NuSVC(gamma=0.1),
        svm.SVR(kernel="linear"),
        svm.LinearSVC(),
        svm.LinearSVC(fit_intercept=False),
        svm.LinearSVC(multi_class="crammer_singer"),
        svm.LinearSVR(),
    ],
    ids=repr,
)
def test_the_drop_in_classes_follow_the_non_zeros(estimator, classes):
    X, wide, y, columns = hashed(2**22, classes)
    expected = clone(estimator).fit(X[:40], y)
    method = "decision_function" if is_classifier(estimator) else "predict"
    with in_little_memory():
        fitted = clone(estimator).fit(wide[:40], y)
        scores = getattr(fitted, method)(wide)
        coef = getattr(fitted, "coef_", None)
        assert_near(getattr(fitted, method)(wide), scores, 1e-12)
        assert_near(getattr(pickle.loads(pickle.dumps(fitted)), method)(wide), scores, 1e-12)
    assert_near(scores, getattr(expected, method)(X))
    if coef is not None:
        assert type(coef) is type(expected.coef_)
        assert_near(as_dense(coef[..., columns]), as_dense(expected.coef_))


def test_a_change_to_hashed_coefficients_counts_and_is_kept():
    _, wide, y, _ = hashed(2**20)
    fitted = svm.LinearSVC(fit_intercept=False).fit(wide[:40], y)
    scores = fitted.decision_function(wide)
    fitted.coef_ *= 2
    fitted = pickle.loads(pickle.dumps(fitted))
    for change in (fitted.sparsify, fitted.densify):
        assert_near(change().decision_function(wide), 2 * scores, 1e-12)
    assert_near(fitted.fit(wide[:40], y).decision_function(wide), scores, 1e-12)


def test_a_comparison_follows_the_non_zeros():
    X, wide, y, _ = hashed()
    methods = {"formulations": [F.SoftMargin()], "backends": ["coordinate", "clarabel"]}
    svmkit.compare(X[:40], y, **methods)
    with in_little_memory():
        assert svmkit.compare(wide[:40], y, **methods).agreement["angle"].item() < 0.1
