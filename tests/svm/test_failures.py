"""What the estimators do where a fit fails, or has nothing to learn."""

import time
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_outlier_detector
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning

import svmkit
from svmkit import ZeroWeightsWarning, svm

X, Y = load_iris(return_X_y=True)


def test_a_nu_too_small_for_the_overlap_is_told():
    rows, y = make_classification(200, n_features=4, flip_y=0.3, random_state=0)
    with pytest.warns(ZeroWeightsWarning, match="Raise nu.*scikit-learn stops short") as caught:
        fitted = svm.NuSVC(kernel="linear", nu=0.3).fit(rows, y)
    assert caught[0].filename == __file__
    assert not fitted.coef_.any()
    assert fitted.fit_status_ == 0


def test_one_class_around_the_origin_is_told():
    with pytest.warns(ZeroWeightsWarning, match="surround the origin"):
        svm.OneClassSVM(kernel="linear").fit(X - X.mean(axis=0))


@pytest.mark.parametrize("probability", [False, True])
def test_a_margin_too_small_to_certify_gives_a_model_and_says_so(probability):
    with pytest.warns((ConvergenceWarning, ZeroWeightsWarning), match="Raise nu") as caught:
        fitted = svm.NuSVC(probability=probability).fit(X[:, :2], Y)
    assert str(caught[0].message).startswith("Classes 1 and 2: Not certified")
    assert fitted.fit_status_ == 1
    assert not fitted.model_.certificate.passed
    assert not fitted.predict(X[Y == 0, :2]).any()


@pytest.mark.parametrize(
    "kind",
    [svm.SVC, svm.NuSVR, svm.OneClassSVM, svm.LinearSVC, svm.LinearSVR, svmkit.SVMClassifier],
)
def test_a_failed_fit_leaves_the_estimator_as_it_was(kind):
    estimator = kind().fit(X, Y)
    before = estimator.predict(X)
    with pytest.raises(svmkit.DataError):
        estimator.fit(X[:, :2], Y, sample_weight=np.zeros(len(Y)))
    assert (estimator.predict(X) == before).all()
    with pytest.raises(ValueError, match="expecting 4 features"):
        estimator.predict(X[:, :2])


@pytest.mark.parametrize("name", [name for name in svm.__all__ if name[0].isupper()])
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_a_time_limit_that_runs_out_is_an_error(name, tol):
    estimator = getattr(svm, name)(tol=tol, time_limit=600).fit(X, Y)
    assert estimator.model_.certificate.passed
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit of 1e-09 s ran out"):
        estimator.set_params(time_limit=1e-9).fit(X, Y)


@pytest.mark.parametrize("kind", [svm.SVC, svm.NuSVC])
def test_the_fit_and_its_calibration_share_the_time_limit(kind, monkeypatch):
    clock = SimpleNamespace(time=lambda: 0.0, monotonic=time.monotonic)
    monkeypatch.setattr("svmkit.base.deadline.time", clock)
    calibrate = svm.classifiers.calibrate

    def calibrate_late(*arguments):
        clock.time = lambda: 61.0
        return calibrate(*arguments)

    monkeypatch.setattr(svm.classifiers, "calibrate", calibrate_late)
    with pytest.raises(svmkit.NotCertifiedError, match=r"[Cc]alibrating") as caught:
        kind(probability=True, time_limit=60).fit(X, Y)
    assert "time_limit of 60 s ran out" in str(caught.value)
    assert caught.value.model.score(X, Y) > 0.9


def test_the_best_model_of_a_linear_class_takes_the_callers_rows_and_labels():
    class Stalling(svmkit.backends.Clarabel):
        """Its first point is its last, since the time then runs out."""

        def run(self, problem, settings, deadline):
            result = super().run(problem, {**settings, "max_iter": 1}, deadline)
            deadline._end = 0.0
            return result

    estimator = svm.LinearSVC(loss="hinge", backend=Stalling(), time_limit=60)
    with pytest.raises(svmkit.NotCertifiedError, match=r"this error's \.model") as caught:
        estimator.fit(X[50:], Y[50:])
    assert {*caught.value.model.predict(X)} <= {1, 2}
    with pytest.raises(svmkit.NotCertifiedError, match=r"raise it\.$") as caught:
        estimator.set_params(class_weight={0: 2}).fit(X, Y)
    assert caught.value.model is None


def test_l1_min_c_is_where_the_first_weight_appears():
    rows, y = X[50:], Y[50:]
    least = svm.l1_min_c(rows, y)
    assert not svm.LinearSVC(penalty="l1", C=0.99 * least).fit(rows, y).coef_.any()
    assert svm.LinearSVC(penalty="l1", C=1.01 * least).fit(rows, y).coef_.any()


ESTIMATORS = [getattr(svm, name)() for name in svm.__all__ if name[0].isupper()]
ESTIMATORS += [svm.SVR(kernel=np.inner), svmkit.SVMClassifier(), svmkit.SVMRegressor()]


def hide_row(values, form):
    hidden = np.ma.array(values)
    hidden[7] = np.ma.masked
    return form(hidden)


@pytest.mark.parametrize("form", [np.ma.array, list])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_a_masked_value_is_refused_wherever_it_would_be_read(estimator, form):
    given = {"X": X[::5], "y": Y[::5], "sample_weight": np.ones(30)}
    if is_outlier_detector(estimator):
        del given["y"]
    estimator = clone(estimator).fit(**{name: np.ma.array(v) for name, v in given.items()})
    methods = [estimator.fit] + ([estimator.score] if "y" in given else [])
    for method, name in product(methods, given):
        with pytest.raises(svmkit.DataError, match=rf"^{name}\b.*(masked.*7|7.*masked)"):
            method(**given | {name: hide_row(given[name], form)})
    with pytest.raises(svmkit.DataError, match="masked"):
        estimator.predict(hide_row(X, form))


def test_a_masked_kernel_value_is_refused():
    with pytest.raises(svmkit.DataError, match=r"kernel\(X, Y\) holds a masked value"):
        svm.SVC(kernel=lambda A, B: np.ma.masked_greater(A @ B.T, 100)).fit(X, Y)


def test_class_weights_that_leave_one_class_are_refused():
    with pytest.raises(svmkit.DataError, match="class_weight must be positive for at least two"):
        svm.LinearSVC(class_weight={0: 0, 1: 0}).fit(X, Y)


@pytest.mark.parametrize("kind", [svm.SVC, svm.SVR, svm.OneClassSVM])
def test_a_low_rank_kernel_is_sent_to_a_formulation(kind):
    with pytest.raises(
        ValueError, match=r"cannot take Nystroem\. Give that kernel to a formulation"
    ):
        kind(kernel=svmkit.kernels.Nystroem()).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize("kind", [svm.SVC, svm.LinearSVC])
def test_plain_arrays_skip_scikit_learns_checks_only_where_those_would_pass(kind):
    X, y = np.arange(60.0).reshape(30, 2), np.arange(30) // 15
    estimator = kind().fit(pd.DataFrame(X, columns=["a", "b"]), y).fit(X[:, :1], y)
    assert (estimator.n_features_in_, hasattr(estimator, "feature_names_in_")) == (1, False)
    for rows, labels, words in (
        (np.where(X == 3, np.nan, X), y, "Input X contains NaN"),
        (X, np.where(y, np.inf, 0), "Input y contains infinity"),
        (X, y + 0.5, "Unknown label type: continuous"),
        (X, y[1:], "inconsistent numbers of samples"),
    ):
        with pytest.raises(ValueError, match=words):
            kind().fit(rows, labels)
    kind(C=1).fit(X, y)
    with pytest.raises(ValueError, match="'C' parameter"):
        kind(C=0).fit(X, y)
