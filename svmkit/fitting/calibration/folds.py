"""Probabilities for a fitted model, from the scores that like models give to held-out rows."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from svmkit.base.errors import (
    DataError,
    Message,
    NotCertifiedError,
    Remedy,
    SmallClassWarning,
    SvmkitError,
    ZeroWeightsWarning,
)
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.progress import Progress
from svmkit.base.types import Array, Matrix
from svmkit.base.wording import name_classes
from svmkit.data.dask.collections import is_distributed
from svmkit.data.dataset import LocalDataset, local_dataset
from svmkit.data.given.features import as_features
from svmkit.data.given.labels import label_list
from svmkit.data.given.objects import as_objects
from svmkit.data.given.pairing import pair_groups
from svmkit.data.given.side import Side, take_side
from svmkit.fitting.advice.refusal import stopping_at
from svmkit.fitting.calibration.flat import (
    FlatCalibrationWarning,
    describe_flat_slopes,
    describe_lost_classes,
)
from svmkit.fitting.calibration.likelihood import HeldOut, fit_calibration
from svmkit.fitting.driver import fit_series, is_series
from svmkit.fitting.many.batches import BatchFitter
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.fitting.options import GivenData, Options
from svmkit.fitting.rewrites.base import Inputs, with_kernel
from svmkit.fitting.rewrites.objects import reads_objects
from svmkit.kernels.low_rank import draws_landmarks
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.model import FittedModel
from svmkit.model.calibration import choose_method
from svmkit.model.functions import KernelFunction
from svmkit.model.inputs.preparation import Preparation
from svmkit.model.scheme import OneVsOne
from svmkit.risk.formulation import (
    Formulation,
    check_formulation,
    has_parts,
    is_stated_by_parts,
    task_of,
)
from svmkit.risk.parameters import with_parameters

FOLDS = 5
"""As in LIBSVM and scikit-learn."""
AcceptMiss = Callable[[NotCertifiedError], FittedModel]
"""Gives the model to use for a fold that was not certified, or raises the error."""


@dataclass(frozen=True, eq=False)
class Calibrator:
    """The training rows, before any `preparation`, checked to be enough for held-out folds.

    `y` has positions in `classes`, and `weight` includes the class weights. `groups` has a
    number for each row, and rows with one number are held out together.
    """

    X: Matrix
    y: Array
    weight: Array
    groups: Array
    classes: Array
    side: Side
    is_gram: bool
    preparation: Preparation

    @staticmethod
    def checked(
        formulation: Formulation,
        given: GivenData,
        preparation: Preparation | None = None,
        *,
        takes_lone: bool = False,
    ) -> "Calibrator":
        """Raises DataError, before any fit, if no probabilities can come of this data.

        With `takes_lone`, a class may have one row or group, as scikit-learn allows, and as
        happens in a study's folds. It is then both fitted on and held out.
        """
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
        data = local_dataset(task, *given[:5], n_objects=X.shape[0])
        assert data.classes is not None
        groups, unit = pair_groups(given.X, len(data.y), given.groups), "group"
        if groups is None:
            groups, unit = np.arange(len(data.y)), "row"
        present = data.weight > 0
        counts = np.bincount(_list_memberships(data.y[present], groups[present])[0])
        _check_class_sizes(data.classes, counts, unit, takes_lone)
        is_gram = has_precomputed_kernel(formulation)
        return Calibrator(
            X,
            data.y,
            data.weight,
            groups,
            data.classes,
            data.side,
            is_gram,
            preparation or Preparation(),
        )

    def calibrate(self, model: FittedModel, options: Options) -> FittedModel:
        """The model, which was fitted on all these rows, with probabilities."""
        calibrated, note = self.calibrate_quietly(model, options)
        if note:
            warnings.warn(note, FlatCalibrationWarning, stacklevel=3)
        return calibrated

    def calibrate_quietly(self, model: FittedModel, options: Options) -> tuple[FittedModel, str]:
        """As `calibrate`, but the text of its warning is returned. It is empty if all is well."""
        with stopping_at(options.deadline, "calibrating probabilities", model):
            held_out = self.score_held_out(model, options)
            with single_blas_thread():
                calibrated = replace(model, calibration=fit_calibration(held_out))
            note = describe_flat_slopes(calibrated) or describe_lost_classes(calibrated, self.X)
        return calibrated, note

    def score_held_out(
        self,
        model: FittedModel,
        options: Options,
        seed: int = 0,
        accept_miss: AcceptMiss | None = None,
    ) -> HeldOut:
        """Each row of positive weight, scored by a model like this one that has not seen it."""
        rows = np.flatnonzero(self.weight > 0)
        k = len(self.classes)
        method = choose_method(model.scheme, k)
        formulation, quiet = _fix_kernel(model), replace(options, progress=Progress())
        folds = _make_folds(self.y[rows], self.groups[rows], seed)
        with closing(options.progress):
            options.progress.update(f"Calibrating on {len(folds)} folds")
            scores = self._score_in_batches(model, formulation, rows, folds, quiet)[rows]
            scores = scores[:, 0] if method == "sigmoid" else scores
            for number, (train, held) in enumerate(folds, 1):
                if not np.isnan(scores[held]).any():
                    continue
                options.progress.update(f"Calibrating on fold {number} of {len(folds)}")
                try:
                    fitted = self._fit(formulation, model, rows[train], quiet, accept_miss)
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

    def _score_in_batches(
        self,
        model: FittedModel,
        formulation: Formulation,
        rows: Array,
        folds: list[tuple[Array, Array]],
        options: Options,
    ) -> Array:
        """A row of scores for each of all the rows, with NaN where a fold has yet to be fitted."""
        n, k, scheme = len(self.y), len(self.classes), model.scheme
        scores = np.full((n, k if k > 2 else 1), np.nan)
        if not (self._shares_rows(model) and self.preparation.is_empty):
            return scores
        totals = np.bincount(self.y[rows], self.weight[rows])
        d = self.X.shape[1]
        data = LocalDataset(
            "classification", d, None, self.classes, totals, self.X, self.y, self.weight
        )
        options = replace(options, multiclass=scheme.name if scheme else "ovo")
        with single_blas_thread():
            problems = BinaryProblems(data, options.multiclass)
            batches = BatchFitter.of(formulation, problems, options)
            if not (batches and batches.takes_all):
                return scores
            weights, held_in = np.zeros((len(folds), n)), np.full(n, -1)
            for fold, (train, held) in enumerate(folds):
                weights[fold, rows[train]], held_in[rows[held]] = self._weigh(rows[train]), fold
            is_pairs = isinstance(scheme, OneVsOne)
            for own, splits, values in batches.score_folds(model.parts, weights, held_in):
                column = problems.sides[splits].sum(axis=1) - self.y[own] if is_pairs else splits
                scores[own, column] = values
        if is_pairs:
            scores[rows, self.y[rows]] = 0.0
        return scores

    def _shares_rows(self, model: FittedModel) -> bool:
        """Whether the model is one convex fit, to rows of the same features as a fold's."""
        is_convex = has_parts(model.formulation) and not is_series(model.formulation)
        return is_convex and not (self.is_gram or model.schema.takes_objects)

    def _weigh(self, rows: Array) -> Array:
        """With each class at its full weight, C and the limit on ν are those of the whole."""
        y, weight, present = self.y[rows], self.weight[rows], self.weight > 0
        totals = np.bincount(self.y[present], self.weight[present])
        return np.asarray(weight * (totals / np.bincount(y, weight))[y])

    def _fit(
        self,
        formulation: Formulation,
        whole: FittedModel,
        rows: Array,
        options: Options,
        accept_miss: AcceptMiss | None,
    ) -> FittedModel:
        y, start = self.y[rows], whole if self._shares_rows(whole) else None
        weight = self._weigh(rows) if is_stated_by_parts(formulation) else self.weight[rows]
        X, side = self._take(rows, rows), take_side(self.side, rows)
        given = GivenData(X, self.classes[y], weight, side=side)
        with warnings.catch_warnings(action="ignore", category=ZeroWeightsWarning):
            try:
                (model,) = fit_series(formulation, Inputs(given, start, self.preparation), options)
            except NotCertifiedError as error:
                if accept_miss is None:
                    raise
                model = accept_miss(error)
        return model

    def _take(self, rows: Array, train: Array) -> Matrix:
        """Of a kernel matrix, only the columns of the rows that a fold is fitted on."""
        return self.X[rows][:, train] if self.is_gram else self.X[rows]


def _check_class_sizes(classes: Array, counts: Array, unit: str, takes_lone: bool) -> None:
    """`counts` has the number of rows or groups, as `unit` says, in each class."""
    is_lone = counts < 2
    # With one group in every class, no score would be that of a new group.
    if is_lone.any() and (not takes_lone or (unit == "group" and is_lone.all())):
        advice = f"Add {unit}s, merge it with another class, or leave out"
        raise DataError(
            Message(
                f"{name_classes(label_list(classes[is_lone]))} only one {unit}, which is too few "
                f"to calibrate probabilities: a class needs a {unit} to fit on while another is "
                "held out. ",
                Remedy(f"{advice} probability=True.", f"{advice} --probability."),
            )
        )
    if (is_small := counts < FOLDS).any():
        warnings.warn(
            f"{name_classes(label_list(classes[is_small]))} fewer than {FOLDS} {unit}s, so "
            f"{'its' if is_small.sum() == 1 else 'their'} probabilities are rough.",
            SmallClassWarning,
            stacklevel=4,
        )


def _list_memberships(y: Array, groups: Array) -> tuple[Array, Array]:
    """The distinct pairs of a class and a group, as two arrays in the order of the classes."""
    size = int(groups.max()) + 1
    return np.divmod(np.unique(y.astype(np.int64) * size + groups), size)


def _make_folds(y: Array, groups: Array, seed: int) -> list[tuple[Array, Array]]:
    """Each fold holds out whole groups, and is fitted on every class."""
    groups = np.unique(groups, return_inverse=True)[1]
    classes, members = _list_memberships(y, groups)
    counts = np.bincount(classes)
    # A group counts as one of its rarest class. StratifiedGroupKFold may leave a fold empty, or put
    # all of a class in one.
    rarity = np.argsort(np.argsort(counts, kind="stable"))
    strata = np.full(groups.max() + 1, len(counts))
    np.minimum.at(strata, members, rarity[classes])
    fold_of = _deal(strata, seed)
    for end, count in zip(counts.cumsum().tolist(), counts.tolist(), strict=True):
        if count > 1 and len({*fold_of[members[end - count : end]].tolist()}) == 1:
            fold_of[members[end - count]] = fold_of.max() + 1
    is_lone = counts[y] == 1
    held_out = (fold_of[groups] == fold for fold in np.unique(fold_of))
    return [(np.flatnonzero(~held | is_lone), np.flatnonzero(held)) for held in held_out]


def _deal(strata: Array, seed: int) -> Array:
    """A fold for each entry, with each stratum spread evenly over the folds.

    They are those of a shuffled `StratifiedKFold`, which takes most of a second to import.
    """
    fold_of, sizes = np.zeros(len(strata), dtype=np.intp), np.bincount(strata)
    count, random, dealt = min(FOLDS, sizes.max()), np.random.RandomState(seed), 0
    for stratum in dict.fromkeys(strata.tolist()):
        folds = np.sort(np.arange(dealt, dealt + sizes[stratum]) % count)
        random.shuffle(folds)
        fold_of[strata == stratum], dealt = folds, dealt + len(folds)
    return fold_of


def _fix_kernel(model: FittedModel) -> Formulation:
    """The model's formulation, with what its kernel took from all the rows, such as gamma."""
    formulation, function = cast(Formulation, model.formulation), model.parts[0].function
    if isinstance(function, KernelFunction) and not model.schema.takes_objects:
        stated, kernel = getattr(formulation, "kernel", None), function.stated_kernel
        # Each fold draws its own landmarks.
        if draws_landmarks(stated):
            kernel = with_parameters(stated, {"base": kernel})
        return with_kernel(formulation, kernel)
    return formulation


def _score_own_pairs(model: FittedModel, X: Matrix, y: Array, k: int) -> Array:
    """For each row and class, the value of the function between that class and the row's own."""
    pair, scores = OneVsOne(k).number_pairs(), np.empty((len(y), k))
    for own in np.unique(y):
        members = np.flatnonzero(y == own)
        scores[members] = model.evaluate_functions(X[members])[:, pair[own]]
    return scores
