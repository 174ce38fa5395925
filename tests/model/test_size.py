"""A model holds each support vector once: in memory, in a pickle and in its file."""

import io
import pickle
import tracemalloc
from dataclasses import fields, replace
from functools import cache

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import svmkit
from svmkit import formulations as F
from svmkit import svm
from svmkit.kernels import RBF, Laplacian, Nystroem, SpectrumKernel
from svmkit.model.functions import RowSum
from svmkit.model.storage.pickling import pack, unpack


def draw_clusters(n, d, k):
    random, y = np.random.default_rng(0), np.arange(n) % k
    return random.normal(size=(k, d))[y] + random.normal(size=(n, d)), y


def draw_documents(sizes, d=6000):
    """Some 40 words each, half of them from a list that is their class's own."""
    random, y = np.random.default_rng(1), np.repeat(np.arange(len(sizes)), sizes)
    words = random.integers(3000, size=(len(y), 40))
    words[:, :20] = words[:, :20] % 60 + 60 * y[:, None]
    rows = np.repeat(np.arange(len(y)), 40)
    X = sp.csr_matrix((random.random(words.size) / 3, (rows, words.ravel())), (len(y), d))
    return sp.csr_matrix((X.data, X.indices, X.indptr), X.shape), y


DATA = {
    "wide": draw_clusters(200, 256, 20),
    "far": (lambda X, y: (0.7 * X + 4, y))(*draw_clusters(200, 64, 20)),
    "tiny classes": draw_clusters(150, 20, 30),
    "two classes": draw_clusters(60, 500, 2),
    "documents": draw_documents([10] * 20),
    # The pairs of the first class are too large for a batch.
    "skewed documents": draw_documents([210, *[10] * 15]),
    "hashed": draw_documents([8] * 12, d=2**20),
}
each_case = pytest.mark.parametrize(
    ("name", "kernel"), [(name, kernel) for name in DATA for kernel in ("rbf", "linear")]
)


@cache
def fit_svc(name, kernel):
    return svm.SVC(kernel=kernel, backend="coordinate").fit(*DATA[name])


@cache
def measure_peer(name, kernel):
    return len(pickle.dumps(sklearn.svm.SVC(kernel=kernel).fit(*DATA[name])))


def dump_by_joblib(value):
    joblib.dump(value, stream := io.BytesIO())
    return stream.getvalue()


def trace(call):
    """The memory that the result takes, and the most that the call took."""
    tracemalloc.start()
    try:
        _kept = call()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def list_pools(model):
    pools = (part.function.pooled.pool for part in model.parts)
    return list({id(pool): pool for pool in pools}.values())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.svm"


@each_case
def test_it_is_about_as_small_as_scikit_learns(name, kernel, path):
    model, most = fit_svc(name, kernel).model_.for_prediction(), 1.5 * measure_peer(name, kernel)
    model.predict(DATA[name][0])
    model.save(path)
    for size in (path.stat().st_size, len(pickle.dumps(model)), len(dump_by_joblib(model))):
        assert size <= most + 20_000


@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 2), ("rbf", 3), ("linear", 2)])
def test_many_classes_of_a_few_rows_are_small_too(kernel, rows, path):
    X, y = draw_clusters(70 * rows, 10, 70)
    whole = svmkit.fit(F.SoftMargin(kernel=kernel), X, y)
    (model := whole.for_prediction()).save(path)
    most = 1.5 * len(pickle.dumps(sklearn.svm.SVC(kernel=kernel).fit(X, y))) + 20_000
    assert max(path.stat().st_size, len(pickle.dumps(model))) <= most
    loaded = svmkit.load(path)
    assert (loaded.certificate, loaded.margin) == (whole.certificate, whole.margin)
    with pytest.raises(svmkit.DataError, match="for_prediction"):
        loaded.parts[0].equivalent(F.NuSoftMargin)


@each_case
def test_a_copy_is_the_same_model(name, kernel, path):
    model, X = fit_svc(name, kernel).model_, DATA[name][0]
    model.save(path)
    by_joblib = joblib.load(io.BytesIO(dump_by_joblib(model)))
    for copy in (svmkit.load(path), pickle.loads(pickle.dumps(model)), by_joblib):
        assert_array_equal(copy.evaluate_functions(X), model.evaluate_functions(X), strict=True)
        assert list(copy.keyed_parts) == list(model.keyed_parts)
        for before, after in zip(model.parts, copy.parts, strict=True):
            for key in ("certificate", "margin", "b_interval", "route", "tradeoff", "attempts"):
                assert getattr(after, key) == getattr(before, key)
            for key in ("alpha", "slack", "support", "classes"):
                assert_equal(getattr(after, key), getattr(before, key))
        if model.scheme:
            assert len(list_pools(copy)) == 1


@each_case
def test_the_estimator_has_the_very_rows_and_no_second_copy(name, kernel):
    estimator, X = fit_svc(name, kernel), DATA[name][0]
    rows = X[estimator.support_]
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert sp.issparse(each.support_vectors_) == sp.issparse(X)
        assert each.support_vectors_.shape == rows.shape
        assert not (each.support_vectors_ != rows).sum()
    beyond = len(pickle.dumps(estimator)) - len(pickle.dumps(estimator.model_))
    if estimator.model_.scheme:
        assert beyond - len(pickle.dumps(estimator.dual_coef_)) < len(pickle.dumps(rows)) / 3 + 2000


def test_a_second_fit_has_its_own_support_vectors():
    estimator = svm.SVC()
    for X, y in (DATA["two classes"], draw_clusters(40, 300, 2)):
        assert_array_equal(estimator.fit(X, y).support_vectors_, X[estimator.support_])


@pytest.mark.parametrize("name", ["documents", "skewed documents", "hashed"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_rows_stay_sparse_and_are_held_once(name, kernel):
    estimator = fit_svc(name, kernel)
    (pool,) = list_pools(estimator.model_)
    assert sp.issparse(pool)
    assert len(estimator.support_) <= pool.shape[0] <= len(DATA[name][1])
    assert len(list_pools(estimator.model_.widened(2**21))) == 1


@pytest.mark.parametrize("name", ["wide", "documents", "tiny classes"])
def test_saving_takes_no_more_memory_than_the_model(name, path):
    content = pickle.dumps(fit_svc(name, "rbf").model_)
    size, model = trace(lambda: pickle.loads(content))[0], pickle.loads(content)
    assert trace(lambda: model.save(path))[1] < size


def test_a_large_array_is_saved_without_a_copy(path):
    model = fit_svc("two classes", "rbf").model_.for_prediction()
    pool = np.zeros((2000, 500))
    large = replace(model.function.with_landmarks(pool), coefficients=np.ones(2000))
    assert trace(lambda: replace(model, function=large).save(path))[1] < pool.nbytes / 10


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_one_pair_by_itself_holds_only_its_own_rows(kernel, path):
    pair, X = fit_svc("wide", kernel).model_.models[3, 7], DATA["wide"][0]
    pair.save(path)
    for copy in (svmkit.load(path), pickle.loads(pickle.dumps(pair))):
        assert len(copy.function.pooled.pool) == len(pair.function.pooled.coefficients) <= 20
        assert_array_equal(copy.decision_function(X), pair.decision_function(X))


FORMULATIONS = [
    F.SoftMargin(),
    F.NuSoftMargin(0.05),
    F.HardMargin(),
    F.Regularized(F.SquaredL2Norm(), F.SquaredHinge()),
]


@pytest.mark.parametrize("formulation", FORMULATIONS, ids=repr)
@pytest.mark.parametrize("name", ["far", "documents"])
def test_a_sum_of_rows_is_the_certified_function(formulation, name):
    X, y = DATA[name]
    kept = np.flatnonzero(y < 7)[: 70 if name == "documents" else 21]
    X, y = X[kept], y[kept]
    model = svmkit.fit(formulation, X, y)
    assert all(isinstance(part.function.weights, RowSum) for part in model.parts)
    values = model.evaluate_functions(X)
    assert_allclose(values, X @ model.w.T + model.b, atol=1e-11)
    assert_array_equal(model.sparse_w.toarray(), model.w)
    for k, ((first, second), part) in enumerate(model.models.items()):
        own = np.isin(y, [first, second])
        margins = np.where(y == second, 1, -1)[own] * values[own, k]
        assert_allclose(part.slack[own], np.maximum(1 - margins, 0), atol=1e-10)
        assert part.margin == pytest.approx(1 / np.linalg.norm(part.w), rel=1e-10)


@pytest.mark.parametrize(
    "formulation",
    [F.SoftMargin(1e12), F.L1SoftMargin(), F.SoftMargin(constraints=[F.Bounds(lb=-0.01)])],
    ids=repr,
)
def test_weights_stay_where_a_sum_of_rows_might_not_be_certified(formulation):
    model = svmkit.fit(formulation, *draw_clusters(15, 120, 5))
    assert not any(part.function.pooled for part in model.parts)


def test_few_pairs_of_many_rows_keep_their_weights():
    model = svmkit.fit(F.SoftMargin(), *draw_clusters(60, 500, 3))
    assert not any(part.function.pooled for part in model.parts)


@pytest.mark.parametrize(
    ("formulation", "options"),
    [
        (F.SoftMargin(kernel="rbf"), {"multiclass": "ovr"}),
        (F.NuSoftMargin(kernel=Laplacian()), {"n_jobs": 2}),
        (F.SoftMargin(kernel=Nystroem(rank=30)), {}),
        (F.SoftMargin(kernel=Nystroem(rank=30) + RBF()), {}),
    ],
    ids=["rest", "processes", "low rank", "low rank in a sum"],
)
def test_every_route_shares_its_rows(formulation, options, path):
    X, y = draw_clusters(30, 1000, 5)
    model = svmkit.fit(formulation, X + 10, y, **options)
    model.save(path)
    copies = 2 if "sum" in formulation.kernel.name else 1
    for size in (path.stat().st_size, len(dump_by_joblib(model))):
        assert size < (copies + 0.2) * X.nbytes
    assert_array_equal(svmkit.load(path).decision_function(X), model.decision_function(X))


def test_a_support_string_is_saved_once(path):
    random = np.random.default_rng(0)
    strings = ["".join(random.choice(list("acgt"), 300)) for _ in range(24)]
    model = svmkit.fit(F.SoftMargin(kernel=SpectrumKernel(3)), strings, np.arange(24) % 6)
    model.save(path)
    for copy in (svmkit.load(path), pickle.loads(pickle.dumps(model))):
        (kernel,) = {part.function.kernel for part in copy.parts}
        assert len(set(kernel.objects)) == len(kernel.objects)
        assert_array_equal(copy.decision_function(strings), model.decision_function(strings))


@pytest.mark.parametrize("kind", [svm.LinearSVC, svm.LinearSVR])
def test_a_linear_estimator_pickles_its_weights_once_unless_they_were_changed(kind):
    X, y = draw_clusters(12, 5000, 3)
    estimator = kind().fit(X, y)
    assert len(pickle.dumps(estimator)) < 1.2 * estimator.coef_.nbytes
    for _ in range(2):
        copy = pickle.loads(pickle.dumps(estimator))
        assert_array_equal(copy.coef_, estimator.coef_, strict=True)
        assert_array_equal(copy.predict(X), estimator.predict(X))
        estimator.coef_[..., :100] = 0


def test_a_pickle_keeps_every_field():
    model = svmkit.fit(F.SoftMargin(), *draw_clusters(60, 3, 3), probability=True, scale="range")
    copy = pickle.loads(pickle.dumps(model))
    for before, after in ((model, copy), *zip(model.parts, copy.parts, strict=True)):
        assert {field.name for field in fields(before)} <= vars(after).keys()
    assert_array_equal(copy.predict_proba([[1, 2, 3]]), model.predict_proba([[1, 2, 3]]))


@pytest.mark.parametrize(
    "items",
    [
        [0.0, -0.0, None, np.inf, 1],
        [np.r_[np.zeros(70), -0.0, np.nan, 3.0], np.empty(0), np.ones(3, np.float32)],
        [np.arange(-3, 200), np.array([2**62, -1] * 40), np.arange(100) > 50],
        [np.arange(100, dtype=np.int32)] * 2 + [np.eye(2), np.array(["a"]), np.array(1.0)],
        [(), ("a", 1), ("b", 1), {}, {"k": (1,)}, {"k": (2, 3)}, [1], True],
    ],
)
def test_a_column_gives_back_its_items(items):
    for given in (items, items[:1], items * 2):
        found = unpack(pickle.loads(pickle.dumps(pack(given, ()))), len(given))
        assert list(map(repr, found)) == list(map(repr, given))
