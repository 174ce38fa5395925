"""svmkit's calibration, with the habits of scikit-learn's `probability=True`."""

import warnings
from dataclasses import replace
from typing import cast

import numpy as np
from sklearn.utils import check_random_state

from svmkit.base.errors import NotCertifiedError
from svmkit.base.types import Array, Matrix, Targets
from svmkit.fitting.advice.refusal import stopping_at
from svmkit.fitting.calibration.flat import FlatCalibrationWarning, describe_flat_slopes
from svmkit.fitting.calibration.folds import AcceptMiss, Calibrator
from svmkit.fitting.calibration.likelihood import fit_calibration
from svmkit.fitting.options import GivenData, Options
from svmkit.model import FittedModel
from svmkit.risk.formulation import Composed
from svmkit.svm.inputs import spell_labels


def calibrate(
    model: FittedModel,
    X: Matrix,
    y: Array,
    weight: Array,
    groups: Targets | None,
    options: Options,
    random_state: int | np.random.RandomState | None,
    accept_miss: AcceptMiss,
) -> FittedModel:
    """`random_state` draws the folds. The weights count in their fits, but not in the sigmoids."""
    formulation = cast(Composed, model.formulation)
    seed = 0 if random_state is None else check_random_state(random_state).randint(2**31)
    given = GivenData(X, spell_labels(y, weight), weight, groups=groups)
    calibrator = Calibrator.checked(formulation, given, takes_lone=True)

    def accept_in_time(error: NotCertifiedError) -> FittedModel:
        if options.deadline.passed:
            raise error
        return accept_miss(error)

    with stopping_at(options.deadline, "calibrating probabilities", model):
        held_out = calibrator.score_held_out(model, options, seed, accept_in_time)
        calibration = fit_calibration(held_out._replace(weight=np.ones(len(held_out.y))))
    calibrated = replace(model, calibration=calibration)
    if note := describe_flat_slopes(calibrated):
        warnings.warn(note, FlatCalibrationWarning, stacklevel=4)
    return calibrated
