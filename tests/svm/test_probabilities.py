"""`probability=True` in `SVC` and `NuSVC`."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

from svmkit.base.errors import SmallClassWarning
from svmkit.svm import SVC, NuSVC

X, y = make_blobs([50, 25, 25], centers=1.5 * np.eye(3), random_state=0)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("labels", [y == 1, y], ids=["two", "three"])
def test_predictions_do_not_depend_on_it(kind, kernel, labels):
    options = {"kernel": kernel} | ({"nu": 0.45} if kind is NuSVC else {})
    plain, calibrated = (kind(probability=p, **options).fit(X, labels) for p in (False, True))
    assert_array_equal(calibrated.predict(X), plain.predict(X))
    assert_array_equal(calibrated.decision_function(X), plain.decision_function(X))
    probabilities = calibrated.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(calibrated.predict_log_proba(X)), probabilities)


def test_the_sigmoid_has_libsvms_signs():
    svc = SVC(probability=True).fit(X, y == 1)
    first = 1 / (1 + np.exp(svc.probA_ * -svc.decision_function(X) + svc.probB_))
    assert_allclose(svc.predict_proba(X)[:, 0], first)


def test_random_state_draws_the_folds():
    a, b, c = (SVC(probability=True, random_state=seed).fit(X, y == 1).probA_ for seed in (1, 1, 2))
    assert a == b != c


@pytest.mark.parametrize("kernel", ["linear", lambda A, B: A @ B.T])
def test_a_class_of_one_row_is_named_and_calibrated(kernel):
    labels = np.where(np.arange(len(y)) == 0, 7, y == 1)
    with pytest.warns(SmallClassWarning, match="Class 7"):
        svc = SVC(kernel=kernel, probability=True).fit(X, labels)
    assert svc.predict_proba(X).shape == (len(X), 3)


def test_it_is_there_only_if_asked_for_before_the_fit():
    svc = SVC().fit(X, y)
    assert not hasattr(svc, "predict_proba")
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        svc.set_params(probability=True).predict_proba(X)


WITHOUT_THE_PARAMETER = """
import inspect
import sklearn.svm

def drop_probability(kind):
    build, whole = kind.__init__, inspect.signature(kind.__init__)
    kept = whole.replace(parameters=[p for n, p in whole.parameters.items() if n != "probability"])

    def __init__(self, **parameters):
        kept.bind(self, **parameters)
        build(self, **parameters)
        vars(self).pop("probability", None)

    __init__.__signature__ = kept
    kind.__init__ = __init__

drop_probability(sklearn.svm.SVC)
from svmkit.svm import SVC

X, y = [[k] for k in range(12)], [0] * 6 + [1] * 6
assert not hasattr(SVC().fit(X, y), "predict_proba")
assert SVC(probability=True).fit(X, y).predict_proba([[11]])[0, 1] > 0.7
try:
    SVC(probability="no").fit(X, y)
except ValueError as error:
    print(error)
"""


def test_it_outlives_the_parameter_of_scikit_learn():
    command = [sys.executable, "-W", "error", "-c", WITHOUT_THE_PARAMETER]
    assert "Unknown probability 'no'" in subprocess.check_output(command, text=True)
