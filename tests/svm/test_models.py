"""An estimator's `model_` predicts as the estimator does: as it is, saved, or exported."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.datasets import make_blobs

import svmkit
from svmkit import DataError, SVMClassifier, SVMRegressor, svm
from svmkit import formulations as F
from svmkit.kernels import RBF
from tests.model.export.test_export import predict_with, run

pytestmark = pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")


def draw_rare():
    """Few positives, whose probability seldom reaches a half."""
    X, y = make_blobs([110, 10], centers=[[0, 0], [1.5, 1]], random_state=0)
    return X, y, X + 0.1


def draw_tied():
    """Three classes, and new rows of which some get one vote for each."""
    X, y = make_blobs(random_state=27)
    return X, y, np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (600, 2))


def draw_discrete(classes):
    """Many of the new rows lie on a boundary, where rounding would decide."""
    random = np.random.default_rng(1)
    X = random.integers(0, 2, (80, 4)).astype(float)
    y = (X[:, 0] + X[:, 1] + random.integers(0, 3, 80) > 2) + (classes - 2) * X[:, 2].astype(int)
    return X, y, np.vstack([X, random.integers(0, 5, (150, 4)) / 2])


DATA = {
    "rare": draw_rare(),
    "tied": draw_tied(),
    "discrete": draw_discrete(2),
    "discrete, 3 classes": draw_discrete(3),
}
ESTIMATORS = [
    svm.SVC(class_weight="balanced", probability=True),
    svm.SVC(kernel="linear"),
    svm.SVC(kernel="linear", break_ties=True, probability=True),
    svm.SVC(kernel="poly", degree=2, coef0=1.0, decision_function_shape="ovo"),
    svm.SVC(gamma=50.0),
    svm.SVC(gamma=0.0),
    svm.SVC(kernel="poly", gamma=0.0, coef0=2.0),
    svm.NuSVC(gamma=2.0),
    svm.SVR(),
    svm.SVR(kernel="poly", degree=0),
    svm.NuSVR(kernel="linear"),
    svm.OneClassSVM(),
    svm.OneClassSVM(nu=0.1, gamma=10.0),
    svm.OneClassSVM(kernel="linear"),
    svm.LinearSVC(loss="hinge"),
    svm.LinearSVC(penalty="l1", intercept_scaling=7, class_weight="balanced"),
    svm.LinearSVC(fit_intercept=False, class_weight={1: 3}),
    svm.LinearSVC(multi_class="crammer_singer", intercept_scaling=0.5),
    svm.LinearSVR(intercept_scaling=3, loss="squared_epsilon_insensitive"),
    SVMRegressor(F.EpsilonSVR(kernel="rbf")),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def assert_saved_alike(estimator, new, path):
    pickle.loads(pickle.dumps(estimator)).model_.save(path)
    for model in (estimator.model_, svmkit.load(path)):
        assert_array_equal(model.predict(new), estimator.predict(new), strict=True)
        if hasattr(estimator, "predict_proba"):
            assert_array_equal(model.predict_proba(new), estimator.predict_proba(new))
        if not hasattr(estimator, "decision_function") or isinstance(estimator, SVMClassifier):
            continue
        scores = estimator.decision_function(new)
        if getattr(estimator, "decision_function_shape", "") == "ovo" and scores.ndim == 2:
            assert_array_equal(-model.evaluate_functions(new), scores, strict=True)
        else:
            assert_array_equal(model.decision_function(new), scores, strict=True)


def assert_exported_alike(estimator, new, path):
    format = "liblinear" if isinstance(estimator, svm.LinearSVC | svm.LinearSVR) else "libsvm"
    estimator.model_.export(path, format)
    assert_allclose(predict_with(format, path, new)[0], estimator.predict(new), atol=1e-9)


@pytest.mark.filterwarnings("ignore::svmkit.FlatCalibrationWarning")
@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: " ".join(repr(each).split()))
def test_each_estimator_on_each_kind_of_data(estimator, data, path):
    X, y, new = DATA[data]
    estimator = clone(estimator)
    if isinstance(estimator, svm.NuSVC):
        # Nearly the largest that the classes' sizes allow.
        sizes = np.bincount(y)
        estimator.nu = 1.9 * sizes.min() / (sizes.min() + sizes.max())
    assert_saved_alike(estimator.fit(X, y), new, path)
    if getattr(estimator, "break_ties", False) and y.max() > 1:
        with pytest.raises(DataError, match="break_ties=False"):
            estimator.model_.export(path)
        estimator.set_params(break_ties=False)
    assert_exported_alike(estimator, new, path)


def test_probabilities_leave_the_recall_of_a_rare_class(path):
    X, y, _ = DATA["rare"]
    svm.SVC(class_weight="balanced", probability=True).fit(X, y).model_.save(path)
    model = svmkit.load(path)
    assert model.predict(X[y == 1]).mean() >= 0.8 > 0.5 > model.predict_proba(X[y == 1])[:, 1].max()


def test_break_ties_may_be_set_after_the_fit(path):
    X, y, new = DATA["tied"]
    svc = svm.SVC(kernel="linear").fit(X, y)
    by_votes = svc.predict(new)
    svc.break_ties = True
    assert (svc.predict(new) != by_votes).any()
    assert_saved_alike(svc, new, path)


@pytest.mark.parametrize("data", ["rare", "tied"])
def test_the_command_line_gives_the_same_labels(data, path, capsys):
    X, y, new = DATA[data]
    X, new = (pd.DataFrame(rows, columns=["u", "v"]) for rows in (X, new))
    svc = svm.SVC(kernel="linear", class_weight="balanced", probability=True).fit(X, y)
    rows, output = path.with_name("new.csv"), path.with_name("labels.csv")
    svc.model_.save(path)
    new.to_csv(rows, index=False)
    run("predict", path, rows, "-o", output)
    assert_array_equal(pd.read_csv(output)["label"], svc.predict(new))
    run("export", path, "-o", output)
    assert "without -b 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, 3, 200], np.uint8),
        np.array([-1, 4, 2], np.float32),
        np.array([False, True, True]),
        np.array(["b", "c", "a"]),
        np.array(["b", "c", "a"], object),
        np.array([np.str_("b"), np.str_("a"), np.str_("a")], object),
        pd.array(["b", "c", "a"], "string"),
        pd.Categorical(["b", "c", "a"], ["c", "b", "a", "unused"]),
        pd.array([3, 1, 2], "Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
@pytest.mark.parametrize("kind", [svm.SVC, svm.LinearSVC, SVMClassifier])
def test_labels_keep_their_type(kind, labels, path):
    X, y, new = DATA["tied"]
    estimator = kind().fit(X, labels[y])
    assert_saved_alike(estimator, new, path)
    assert estimator.predict(new).dtype == estimator.classes_.dtype
    assert estimator.score(X, labels[y]) > 0.6


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("kind", [svm.SVC, svm.LinearSVC])
@pytest.mark.parametrize("way", ["class_weight", "sample_weight"])
def test_a_class_without_weight(way, kind, classes, path):
    X, y = make_blobs(60, centers=classes, cluster_std=3, random_state=0)
    if way == "class_weight":
        estimator = kind(class_weight={1: 0}).fit(X, y)
    else:
        estimator = kind().fit(X, y, np.where(y == 1, -1.0, 2.0))
    assert set(estimator.predict(X)) == set(y) - {1}
    assert_saved_alike(estimator, X, path)
    assert_exported_alike(estimator, X, path)


@pytest.mark.parametrize("kind", [svm.SVC, svm.SVR, svm.OneClassSVM])
def test_the_model_of_a_callable_kernel_takes_its_matrix(kind, path):
    X, y, new = DATA["discrete, 3 classes"]
    estimator = kind(kernel=RBF(0.5).__call__).fit(X, y)
    estimator.model_.save(path)
    assert_array_equal(svmkit.load(path).predict(RBF(0.5)(new, X)), estimator.predict(new))


@pytest.mark.parametrize(
    "estimator",
    [svm.SVC(), svm.SVR(), svm.OneClassSVM(), svm.LinearSVR(), SVMClassifier(), SVMRegressor()],
    ids=repr,
)
def test_a_frame_is_matched_by_its_names(estimator, path):
    X, y, _ = DATA["tied"]
    frame = pd.DataFrame(X, columns=["u", "v"])
    estimator = clone(estimator).fit(frame, y)
    estimator.model_.save(path)
    assert_allclose(svmkit.load(path).predict(frame[["v", "u"]]), estimator.predict(frame))


def test_a_kernel_file_keeps_its_serial_numbers(path):
    X, y, _ = DATA["rare"]
    K, rows = RBF(0.5)(X, X), np.arange(119, 0, -3)
    entries = [" ".join(f"{j}:{value}" for j, value in enumerate(K[i], 1)) for i in rows]
    lines = [f"{y[i]} 0:{i + 1} {text}\n" for i, text in zip(rows, entries, strict=True)]
    path.write_text("".join(lines))
    formulation = F.EpsilonSVR(kernel="precomputed")
    estimator = SVMRegressor(formulation).fit(*svmkit.datasets.load(path, formulation=formulation))
    estimator.model_.export(path)
    new = np.column_stack([np.zeros(len(K)), K]).tolist()
    predicted, _, _ = svmutil.svm_predict([], new, svmutil.svm_load_model(str(path)), "-q")
    assert_allclose(predicted, estimator.predict(K[:, rows]), atol=1e-9)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_the_classifier_of_any_formulation(scheme, data, path):
    X, y, new = DATA[data]
    estimator = SVMClassifier(class_weight="balanced", probability=True, multiclass=scheme)
    assert_saved_alike(estimator.fit(X, y), new, path)


@pytest.mark.parametrize("width", [2, 2**18], ids=["narrow", "hashed"])
@pytest.mark.parametrize("data", ["rare", "tied"])
@pytest.mark.parametrize(
    "estimator",
    [svm.LinearSVC(), svm.LinearSVC(multi_class="crammer_singer"), svm.LinearSVR()],
    ids=repr,
)
def test_changed_coefficients_count_and_void_the_certificate(estimator, data, width, path):
    X, y, new = DATA[data]
    X, rows = (sp.csr_array(M) for M in (X, new))
    X.resize(len(y), width)
    rows.resize(len(new), width)
    estimator = clone(estimator).fit(X, y)
    score = estimator.predict if is_regressor(estimator) else estimator.decision_function
    for change in ("intercept_", "coef_"):
        assert estimator.fit(X, y).coef_.shape[-1] == width
        assert estimator.model_.certificate.passed
        getattr(estimator, change)[..., 0] += 2.0
        assert_allclose(
            score(rows), np.squeeze(new @ estimator.coef_[..., :2].T + estimator.intercept_)
        )
        assert not estimator.model_.certificate.passed
        assert_saved_alike(estimator, rows, path)
    run("show", path)
    if width == 2:
        assert_exported_alike(estimator, new, path)


def test_sparsify_changes_nothing():
    X, y, _ = DATA["tied"]
    estimator = svm.LinearSVC().fit(X, y)
    model = estimator.model_
    assert estimator.sparsify().model_ is model
