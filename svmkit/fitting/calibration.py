"""Probabilities for a fitted model, from the scores that like models give to held-out rows."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from svmkit.base.blas import single_blas_thread
from svmkit.base.errors import (
    DataError,
    Message,
    NotCertifiedError,
    Remedy,
    SmallClassWarning,
    SvmkitError,
    ZeroWeightsWarning,
)
from svmkit.base.progress import Progress
from svmkit.base.types import Array, Matrix
from svmkit.base.wording import quote_all
from svmkit.data.dask.collections import is_distributed
from svmkit.data.dataset import local_dataset
from svmkit.data.features import as_features
from svmkit.data.labels import label_list
from svmkit.data.objects import as_objects
from svmkit.data.side import Side, take_side
from svmkit.fitting.flat_calibration import (
    FlatCalibrationWarning,
    describe_flat_slopes,
    describe_lost_classes,
)
from svmkit.fitting.objects import reads_objects
from svmkit.fitting.options import Options
from svmkit.fitting.prepared import prepare_data
from svmkit.fitting.probabilities import HeldOut, fit_calibration
from svmkit.fitting.rewrites import with_kernel
from svmkit.fitting.turns import GivenData, fit_in_turn
from svmkit.kernels import Monomials, Polynomial
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.model import Model, MulticlassModel
from svmkit.model.calibration import CalibrationMethod
from svmkit.model.functions import KernelFunction
from svmkit.model.inputs.preparation import Preparation
from svmkit.risk.formulation import Formulation, check_formulation, has_parts, task_of

FOLDS = 5
"""As in LIBSVM and scikit-learn."""
AcceptMiss = Callable[[NotCertifiedError], Model | MulticlassModel]
"""Gives the model to use for a fold that was not certified, or raises the error."""


@dataclass(frozen=True, eq=False)
class Calibrator:
    """The training rows, before any `preparation`, checked to be enough for held-out folds.

    `y` has positions in `classes`, and `weight` includes the class weights.
    """

    X: Matrix
    y: Array
    weight: Array
    classes: Array
    side: Side
    is_gram: bool
    preparation: Preparation

    @staticmethod
    def checked(
        formulation: Formulation, given: GivenData, preparation: Preparation | None = None
    ) -> "Calibrator":
        """Raises DataError, before any fit, if no probabilities can come of this data."""
        check_formulation(formulation)
        if (task := task_of(formulation)) != "classification":
            raise DataError.with_remedy(
                f"Probabilities are those of classes, and {formulation!r} is for {task}. ",
                "Leave out probability=True.",
                "Leave out --probability.",
            )
        if is_distributed(given.X):
            raise DataError(
                "Probabilities are calibrated on folds of rows in memory. Call .compute() on X."
            )
        X = as_objects(given.X) if reads_objects([formulation], given.X) else as_features(given.X)
        # X may still have missing values, so only its number of rows is checked here.
        data = local_dataset(task, *given, n_objects=X.shape[0])
        assert data.classes is not None
        _check_class_sizes(data.classes, np.bincount(data.y[data.weight > 0]))
        is_gram = has_precomputed_kernel(formulation)
        return Calibrator(
            X, data.y, data.weight, data.classes, data.side, is_gram, preparation or Preparation()
        )

    def calibrate(
        self, model: Model | MulticlassModel, options: Options
    ) -> Model | MulticlassModel:
        """The model, which was fitted on all these rows, with probabilities."""
        calibrated, note = self.calibrate_quietly(model, options)
        if note:
            warnings.warn(note, FlatCalibrationWarning, stacklevel=3)
        return calibrated

    def calibrate_quietly(
        self, model: Model | MulticlassModel, options: Options
    ) -> tuple[Model | MulticlassModel, str]:
        """As `calibrate`, but the text of its warning is returned. It is empty if all is well."""
        held_out = self.score_held_out(model, options)
        with single_blas_thread():
            calibrated = replace(model, calibration=fit_calibration(held_out))
        note = describe_flat_slopes(calibrated) or describe_lost_classes(calibrated, self.X)
        return calibrated, note

    def score_held_out(
        self,
        model: Model | MulticlassModel,
        options: Options,
        seed: int = 0,
        accept_miss: AcceptMiss | None = None,
    ) -> HeldOut:
        """Each row of positive weight, scored by a model like this one that has not seen it."""
        rows = np.flatnonzero(self.weight > 0)
        method, k = _choose_method(model), len(self.classes)
        scores = np.zeros(len(rows) if method == "sigmoid" else (len(rows), k))
        formulation, quiet = _fix_kernel(model), replace(options, progress=Progress())
        folds = _make_folds(self.y[rows], seed)
        with closing(options.progress):
            for number, (train, held) in enumerate(folds, 1):
                options.progress.update(f"Calibrating on fold {number} of {len(folds)}")
                try:
                    fitted = self._fit(formulation, rows[train], quiet, accept_miss)
                except SvmkitError as error:
                    error.prepend(f"Calibrating probabilities, on fold {number}: ")
                    if isinstance(error, NotCertifiedError):
                        error.model = model
                    raise
                X = self._take(rows[held], rows[train])
                if method == "coupling":
                    scores[held] = _score_own_pairs(fitted, X, self.y[rows[held]], k)
                else:
                    scores[held] = fitted.evaluate_functions(X)
        return HeldOut(method, scores, self.y[rows], self.weight[rows])

    def _fit(
        self,
        formulation: Formulation,
        rows: Array,
        options: Options,
        accept_miss: AcceptMiss | None,
    ) -> Model | MulticlassModel:
        y, weight = self.y[rows], self.weight[rows]
        if has_parts(formulation):
            # With each class at its full weight, C means what it does for the whole, and a ν
            # that the whole allows is allowed here.
            present = self.weight > 0
            totals = np.bincount(self.y[present], self.weight[present])
            weight = weight * (totals / np.bincount(y, weight))[y]
        X, side = self._take(rows, rows), take_side(self.side, rows)
        data = prepare_data(
            formulation, GivenData(X, self.classes[y], weight, side=side), self.preparation
        )
        with warnings.catch_warnings(action="ignore", category=ZeroWeightsWarning):
            try:
                (model,) = fit_in_turn([formulation], data.given, None, options)
            except NotCertifiedError as error:
                if accept_miss is None:
                    raise
                model = accept_miss(error)
        return data.restore(model)

    def _take(self, rows: Array, train: Array) -> Matrix:
        """Of a kernel matrix, only the columns of the rows that a fold is fitted on."""
        return self.X[rows][:, train] if self.is_gram else self.X[rows]


def _check_class_sizes(classes: Array, counts: Array) -> None:
    if (is_single := counts < 2).any():
        advice = "Add rows, merge it with another class, or leave out"
        raise DataError(
            Message(
                f"{_name_classes(classes[is_single])} only one row, which is too "
                "few to calibrate probabilities: a class needs a row to fit on while another is "
                "held out. ",
                Remedy(f"{advice} probability=True.", f"{advice} --probability."),
            )
        )
    if (is_small := counts < FOLDS).any():
        warnings.warn(
            f"{_name_classes(classes[is_small])} fewer than {FOLDS} rows, so "
            f"{'its' if is_small.sum() == 1 else 'their'} probabilities are rough.",
            SmallClassWarning,
            stacklevel=4,
        )


def _name_classes(classes: Array) -> str:
    names = quote_all(label_list(classes))
    return f"Class {names} has" if len(classes) == 1 else f"Classes {names} each have"


def _make_folds(y: Array, seed: int) -> list[tuple[Array, Array]]:
    from sklearn.model_selection import StratifiedKFold

    splitter = StratifiedKFold(min(FOLDS, np.bincount(y).max()), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        # A small class is not in every held-out part, and has been named already.
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(y, y))


def _choose_method(model: Model | MulticlassModel) -> CalibrationMethod:
    if isinstance(model, MulticlassModel):
        return "coupling" if model.multiclass == "ovo" else "softmax"
    return "sigmoid" if model.classes is not None and len(model.classes) == 2 else "softmax"


def _fix_kernel(model: Model | MulticlassModel) -> Formulation:
    """The model's formulation, with what its kernel took from all the rows, such as gamma."""
    binary = model if isinstance(model, Model) else next(iter(model.models.values()))
    formulation = cast(Formulation, model.formulation)
    if isinstance(binary.function, KernelFunction) and not model.schema.takes_objects:
        kernel = binary.function.kernel
        if isinstance(kernel, Monomials):
            # These are the features of the kernel, and no kernel to fit with.
            kernel = Polynomial(kernel.degree, kernel.gamma, kernel.coef0)
        return with_kernel(formulation, kernel)
    return formulation


def _score_own_pairs(model: Model | MulticlassModel, X: Matrix, y: Array, k: int) -> Array:
    """For each row and class, the value of the function between that class and the row's own."""
    first, second = np.triu_indices(k, 1)
    pair = np.zeros((k, k), dtype=np.intp)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    scores = np.empty((len(y), k))
    for own in np.unique(y):
        members = np.flatnonzero(y == own)
        scores[members] = model.evaluate_functions(X[members])[:, pair[own]]
    return scores
