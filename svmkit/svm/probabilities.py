"""svmkit's calibration, with the habits of scikit-learn's `probability=True`."""

import warnings
from dataclasses import replace
from typing import cast

import numpy as np
from sklearn.utils import check_random_state

from svmkit.base.types import Array, Matrix
from svmkit.fitting.calibration import AcceptMiss, Calibrator
from svmkit.fitting.flat_calibration import FlatCalibrationWarning, describe_flat_slopes
from svmkit.fitting.options import Options
from svmkit.fitting.probabilities import fit_calibration
from svmkit.fitting.turns import GivenData
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.model import Model, MulticlassModel
from svmkit.risk.formulation import Composed
from svmkit.svm.labels import spell_labels


def calibrate(
    model: Model | MulticlassModel,
    X: Matrix,
    y: Array,
    weight: Array,
    options: Options,
    random_state: int | np.random.RandomState | None,
    accept_miss: AcceptMiss,
) -> Model | MulticlassModel:
    """`random_state` draws the folds. The weights count in their fits, but not in the sigmoids."""
    formulation = cast(Composed, model.formulation)
    # A class of one row is not refused. As two halves, the row is both fitted on and held out.
    codes = np.unique(y, return_inverse=True)[1]
    copies = np.where(np.bincount(codes, weight > 0)[codes] == 1, 2, 1)
    if copies.max() > 1:
        rows = np.repeat(np.arange(len(y)), copies)
        X = X[np.ix_(rows, rows)] if has_precomputed_kernel(formulation) else X[rows]
        y, weight = y[rows], (weight / copies)[rows]
    seed = 0 if random_state is None else check_random_state(random_state).randint(2**31)
    calibrator = Calibrator.checked(formulation, GivenData(X, spell_labels(y, weight), weight))
    held_out = calibrator.score_held_out(model, options, seed, accept_miss)
    calibration = fit_calibration(held_out._replace(weight=np.ones(len(held_out.y))))
    calibrated = replace(model, calibration=calibration)
    if note := describe_flat_slopes(calibrated):
        warnings.warn(note, FlatCalibrationWarning, stacklevel=4)
    return calibrated
