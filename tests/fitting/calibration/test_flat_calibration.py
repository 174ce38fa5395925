"""Calibration keeps what the scores tell apart, or says that it does not."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_moons

import svmkit
from svmkit import svm
from svmkit.base.errors import SmallClassWarning
from svmkit.fitting.calibration.flat import FlatCalibrationWarning, describe_lost_classes
from svmkit.formulations import SoftMargin
from svmkit.kernels import RBF, Polynomial
from svmkit.model.calibration import Calibration

CUBIC = Polynomial(3, 1.0, 1.0)
# Each row's neighbours are of other classes, so a narrow kernel gets every held-out row wrong.
LINE = np.arange(30.0)[:, None]


@pytest.mark.parametrize("kernel", [CUBIC, 2 * CUBIC, CUBIC + RBF()], ids=repr)
@pytest.mark.parametrize("is_hashed", [False, True])
def test_folds_are_fitted_with_the_stated_kernel(kernel, is_hashed):
    X, y = make_moons(200, noise=0.15, random_state=0)
    if is_hashed:
        X = sp.csr_array((X.ravel(), np.tile([5, 2**16], 200), np.arange(0, 401, 2)), (200, 2**17))
    assert svmkit.fit(SoftMargin(kernel=kernel), X, y, probability=True).score(X, y) > 0.95


@pytest.mark.parametrize(("k", "scheme"), [(2, "ovo"), (3, "ovo"), (3, "ovr")])
def test_a_slope_of_zero_is_told(k, scheme):
    y, formulation = np.arange(30) % k, SoftMargin(100, kernel=RBF(1.0))
    with pytest.warns(FlatCalibrationWarning, match="every row gets the same probabilities"):
        model = svmkit.fit(formulation, LINE, y, probability=True, multiclass=scheme)
    assert model.without_probabilities().score(LINE, y) == 1


def test_flat_pairs_are_named():
    X, y = np.vstack([LINE, 100 + LINE / 30]), np.append(np.arange(30) % 2, [2] * 30)
    with pytest.warns(FlatCalibrationWarning, match=r"within the pairs \(0, 1\):"):
        svm.SVC(C=100, gamma=1.0, probability=True).fit(X, y)


def test_a_slope_too_small_to_change_a_label_is_told():
    model = svmkit.fit(SoftMargin(), LINE, LINE[:, 0] > 9)
    slight = replace(model, calibration=Calibration("sigmoid", np.array([1e-3]), np.ones(1)))
    assert "True is the likeliest class in every training row" in describe_lost_classes(
        slight, LINE
    )


def test_several_small_classes_are_named_in_the_plural():
    y = np.repeat([0, 1, 2], [4, 22, 4])
    with pytest.warns(SmallClassWarning, match="Classes 0, 2 each have fewer .* their"):
        svmkit.fit(SoftMargin(), LINE + 20 * y[:, None], y, probability=True)


@pytest.mark.filterwarnings("error")
def test_in_a_comparison_a_slope_of_zero_is_the_note_of_its_row():
    formulations = [SoftMargin(100, kernel=RBF(1.0))]
    result = svmkit.compare(LINE, np.arange(30) % 2, formulations, "auto", probability=True, cv=2)
    assert result.frame.at[0, "note"].startswith("The calibration has a slope of 0")
