"""Each class gives what scikit-learn's gives at a tight tolerance."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

import svmkit
from svmkit import DataError, svm
from svmkit.base.linalg.matrices import as_dense
from svmkit.kernels import RBF

ATTRIBUTES = [
    *("classes_", "class_weight_", "coef_", "dual_coef_", "fit_status_", "intercept_"),
    *("n_features_in_", "n_support_", "offset_", "shape_fit_", "support_", "support_vectors_"),
]
VOTERS = ("SVC", "NuSVC")
KERNELS = [
    {},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": "auto"},
]


def blobs(classes):
    """Overlapping classes. No total of the weights is round, so each intercept is unique."""
    X, y = make_blobs(61, centers=2 * np.eye(4, 3)[:classes] + 1, random_state=1)
    return X, y, np.random.default_rng(0).uniform(0.5, 2, len(y))


def fit_both(name, parameters, X, y, weight=None):
    ours = getattr(svm, name)(**parameters).fit(X, y, weight)
    theirs = getattr(sklearn.svm, name)(**parameters, tol=1e-10, max_iter=10**6)
    return ours, theirs.fit(X, y, weight)


def assert_agree(ours, theirs, X):
    for name in ATTRIBUTES:
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            own, wanted = getattr(ours, name), getattr(theirs, name)
            assert type(own) is type(wanted), name
            # LIBSVM keeps kernel values in single precision.
            own, wanted = as_dense(own), as_dense(wanted)
            assert_allclose(own, wanted, atol=1e-3, strict=True, err_msg=name)
    for name in ("decision_function", "score_samples", "predict"):
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            assert_allclose(
                getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-3, strict=True
            )
    assert ours.model_.certificate.passed


@pytest.mark.parametrize("name", [name for name in svm.__all__ if name[0].isupper()])
def test_the_signature_is_scikit_learns_with_a_backend_and_a_time_limit(name):
    def describe(kind):
        return {p.name: (p.kind, p.default) for p in inspect.signature(kind).parameters.values()}

    added = {
        "backend": (inspect.Parameter.KEYWORD_ONLY, "auto"),
        "time_limit": (inspect.Parameter.KEYWORD_ONLY, None),
    }
    # It stays here once scikit-learn has dropped it.
    kept = {"probability": (inspect.Parameter.KEYWORD_ONLY, False)} if name in VOTERS else {}
    assert describe(getattr(svm, name)) == kept | describe(getattr(sklearn.svm, name)) | added


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(
    ("name", "classes", "parameters"),
    [
        ("SVC", 2, {"class_weight": "balanced"}),
        ("SVC", 4, {"C": 0.5, "class_weight": {1: 3}, "decision_function_shape": "ovo"}),
        ("NuSVC", 2, {"nu": 0.7}),
        ("NuSVC", 3, {"nu": 0.6}),
        ("SVR", 4, {"epsilon": 0.3}),
        ("NuSVR", 4, {"C": 0.5}),
        ("OneClassSVM", 2, {"nu": 0.3}),
    ],
)
def test_kernel_classes(name, classes, parameters, kernel, form):
    X, y, weight = blobs(classes)
    assert_agree(*fit_both(name, parameters | kernel, form(X), y, weight), form(X + 0.3))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"loss": "hinge", "intercept_scaling": 3.0},
        {"penalty": "l1", "C": 0.1},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {1: 5}},
        {"multi_class": "crammer_singer", "intercept_scaling": 2.0},
        {"multi_class": "crammer_singer", "fit_intercept": False},
    ],
    ids=str,
)
@pytest.mark.parametrize(("classes", "form"), [(2, np.asarray), (3, sp.csr_array)])
def test_linear_svc(parameters, classes, form):
    X, y, weight = blobs(classes)
    # LIBLINEAR gives Crammer-Singer's rows the weights of other rows, unless they are sorted.
    X, y = X[np.argsort(y)], np.sort(y)
    assert_agree(*fit_both("LinearSVC", parameters, form(X), y, weight), X + 0.3)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize(
    "more", [{}, {"epsilon": 0.4, "intercept_scaling": 0.2}, {"fit_intercept": False}]
)
def test_linear_svr(loss, more):
    X, y, weight = blobs(4)
    assert_agree(*fit_both("LinearSVR", {"loss": loss, **more}, X, y + 3.0, weight), X + 0.3)


@pytest.mark.parametrize("name", ["SVC", "NuSVR", "OneClassSVM"])
def test_precomputed_and_callable_kernels(name):
    X, y, weight = blobs(3)
    kernel = RBF(0.5)
    both = fit_both(name, {"kernel": "precomputed"}, kernel(X, X), y, weight)
    assert_agree(*both, kernel(X + 0.3, X))
    assert_agree(*fit_both(name, {"kernel": kernel.__call__}, X, y, weight), X + 0.3)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_an_infinite_c_allows_no_error(name):
    X, y, _ = blobs(3)
    assert_agree(*fit_both(name, {"C": np.inf, "gamma": 2.0}, X, y), X + 0.3)


@pytest.mark.parametrize("kernel", [{"gamma": 0.0}, {"kernel": "poly", "degree": 0}], ids=str)
def test_a_constant_kernel_predicts_the_heavier_class(kernel):
    X, y, weight = blobs(2)
    ours, theirs = fit_both("SVC", kernel, X, y, weight)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("break_ties", [False, True])
def test_tied_votes(break_ties):
    X, y = make_blobs(random_state=27)
    ours, theirs = fit_both("SVC", {"kernel": "linear", "break_ties": break_ties}, X, y)
    new = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (2000, 2))
    assert_array_equal(ours.predict(new), theirs.predict(new))
    by_scores = ours.decision_function(new).argmax(axis=1)
    assert np.array_equal(ours.predict(new), by_scores) == break_ties


@pytest.mark.parametrize(
    ("name", "parameters", "X", "new"),
    [
        ("SVC", {"kernel": "linear"}, [[-1.0], [1.0]], [[0.0]]),
        ("SVC", {"gamma": 1e6}, np.arange(14.0)[:, None], [[0.5]]),
        ("LinearSVC", {"fit_intercept": False}, [[-1.0], [1.0]], [[0.0]]),
    ],
)
def test_a_row_on_the_boundary(name, parameters, X, new):
    ours, theirs = fit_both(name, parameters, X, np.arange(len(X)) % 2)
    assert not theirs.decision_function(new).any()
    assert_array_equal(ours.predict(new), theirs.predict(new))


@pytest.mark.parametrize("nu", [0.05, 0.5])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "precomputed"])
def test_unlike_there_at_most_a_share_nu_of_discrete_rows_are_outliers(kernel, nu):
    X = np.random.default_rng(0).integers(1, 3, (400, 3)).astype(float)
    X = RBF(1.0)(X, X) if kernel == "precomputed" else X
    estimator = svm.OneClassSVM(kernel=kernel, nu=nu)
    is_outlier = estimator.fit_predict(X) == -1
    assert is_outlier.mean() <= nu
    assert not estimator.decision_function(X).all()
    assert_array_equal(estimator.decision_function(X) < 0, is_outlier)
    assert_array_equal(estimator.score_samples(X) < estimator.offset_, is_outlier)


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM", "LinearSVC"])
def test_a_row_without_positive_weight_is_left_out_but_counts_for_gamma(name):
    X, y, weight = blobs(3)
    X[:4], weight[:4] = 9.0, [0, 0, -1, -2]
    ours, theirs = fit_both(name, {}, X, y, weight)
    method = "predict" if name == "SVR" else "decision_function"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)
    if name != "LinearSVC":
        assert ours.support_.min() >= 4
        assert_array_equal(ours.support_vectors_, X[ours.support_])


def test_class_weight_leaves_nu_svc_as_it_is_and_says_so():
    X, y, _ = blobs(2)
    with pytest.warns(UserWarning, match="class_weight has no effect"):
        both = fit_both("NuSVC", {"class_weight": {0: 4}}, X, y)
    assert_agree(*both, X + 0.3)


@pytest.mark.parametrize("name", [name for name in svm.__all__ if name[0].isupper()])
def test_tol_only_tightens_and_the_backend_is_used(name):
    X, y, _ = blobs(2)
    kind = getattr(svm, name)
    assert kind(tol=0.1, max_iter=1).fit(X, y).model_.certificate.tol == 1e-6
    model = kind(tol=1e-9, backend="clarabel").fit(X, y).model_
    assert (model.certificate.tol, model.backend) == (1e-9, "clarabel")


def test_a_tol_out_of_reach_warns_and_leaves_a_certified_model():
    X, y, weight = blobs(4)
    with pytest.warns(ConvergenceWarning, match="tol=1e-30 could not be certified"):
        assert svm.SVC(tol=1e-30).fit(X, y, weight).model_.certificate.passed


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (svm.SVC(kernel="sigmoid"), "sigmoid kernel is indefinite"),
        (svm.SVR(C=-1), "'C' parameter of SVR"),
        (svm.NuSVC(nu=1), "infeasible"),
        (svm.LinearSVC("l1", "hinge"), "Unsupported set of arguments"),
        (svm.LinearSVR(dual=False), 'Use dual="auto"'),
        (svm.OneClassSVM(backend="none"), "backend"),
        (svm.LinearSVC(time_limit=0), "time_limit"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*blobs(2)[:2])
    assert not hasattr(estimator, "model_")


def test_a_dense_fit_takes_no_sparse_rows():
    X, y, _ = blobs(2)
    with pytest.raises(DataError, match="trained on dense data"):
        svm.SVC().fit(X, y).predict(sp.csr_array(X))


@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(break_ties=True),
        svm.LinearSVC(intercept_scaling=2, class_weight={"a": 2}),
        svm.LinearSVC(multi_class="crammer_singer"),
    ],
)
def test_the_model_takes_the_callers_rows_and_can_be_saved(estimator, tmp_path):
    X, y, _ = blobs(3)
    X, y = pd.DataFrame(X, columns=["u", "v", "w"]), pd.Series(np.array(["a", "b", "c"])[y])
    pickle.loads(pickle.dumps(estimator.fit(X, y))).model_.save(tmp_path / "m.svm")
    model = svmkit.load(tmp_path / "m.svm")
    assert_allclose(model.decision_function(X[["w", "v", "u"]]), estimator.decision_function(X))
    assert_array_equal(model.predict(X), estimator.predict(X))


def test_many_rare_numbers_are_classes():
    X, _, weight = blobs(4)
    y = np.maximum(np.arange(len(X)) - 45, -6)
    ours, theirs = fit_both("SVC", {"C": 5.0}, X, y, weight)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.model_.classes, theirs.classes_, strict=True)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_classes_of_one_size_tie_far_from_all_rows(name):
    X, y = make_blobs(20, random_state=42)
    ours, theirs = fit_both(name, {"gamma": 1e6, "decision_function_shape": "ovo"}, X, y)
    assert not ours.decision_function(X + 1)[:, 0].any()
    assert_array_equal(ours.predict(X + 1), theirs.predict(X + 1))


def test_a_row_on_the_margin_that_nothing_rests_on_has_no_coefficient():
    X, y = [[0, 0, 0], [1, 1, 1], [2, 0, 0], [0, 0, 2], [3, 3, 3]], [1, 2, 2, 2, 3]
    coefficients = svm.SVC(kernel="linear").fit(X, y).dual_coef_
    assert coefficients[0, 1] == 0
