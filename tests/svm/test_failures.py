"""What the estimators do where a fit fails, or has nothing to learn."""

import numpy as np
import pytest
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


def test_l1_min_c_is_where_the_first_weight_appears():
    rows, y = X[50:], Y[50:]
    least = svm.l1_min_c(rows, y)
    assert not svm.LinearSVC(penalty="l1", C=0.99 * least).fit(rows, y).coef_.any()
    assert svm.LinearSVC(penalty="l1", C=1.01 * least).fit(rows, y).coef_.any()
