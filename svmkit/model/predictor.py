"""What every model can do with new rows."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from svmkit.base.atomic import FilePath
from svmkit.base.errors import DataError, SvmkitError
from svmkit.base.solver_work import CreditsSolver
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.data.dask.collections import is_distributed, map_rows
from svmkit.data.given.features import Columns
from svmkit.data.given.pairing import pair_targets
from svmkit.data.given.targets import Task
from svmkit.data.partitions import align_partitions, summarise_partitions
from svmkit.model.calibration import Calibration
from svmkit.model.decisions import Decider, Labelling, decide, pick_labels, round_ties, take_values
from svmkit.model.evaluation import Evaluator
from svmkit.model.export.files import export_model
from svmkit.model.functions import pad_columns
from svmkit.model.inputs.imputer import Imputation
from svmkit.model.inputs.layout import Layout, SvmlightLayout, TableLayout, Unknown
from svmkit.model.inputs.loaded_rows import CutRows, refuse_cut_rows
from svmkit.model.inputs.scaler import Scaling
from svmkit.model.inputs.schema import Schema
from svmkit.model.inputs.spelling import read_like_classes
from svmkit.model.scheme import Scheme
from svmkit.model.scores import Tally, combine_tallies, tally_rows
from svmkit.model.sharing import once_for_each, share_functions
from svmkit.model.storage.archive import InColumns
from svmkit.model.storage.document import Document
from svmkit.model.storage.file import write_document
from svmkit.model.storage.records import (
    record_calibration,
    record_classes,
    record_functions,
    record_schema,
)
from svmkit.model.storage.statement import FormulationStub, record_formulation
from svmkit.risk.formulation import Formulation, task_of

if TYPE_CHECKING:
    from dask.array import Array as DaskArray


class NoProbabilitiesError(SvmkitError, AttributeError):
    """A model that was not calibrated was asked for probabilities."""


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(CreditsSolver):
    """What every fitted model can do with new rows: the base of `Model` and `MulticlassModel`.

    Below, X has m rows with the columns of the training data, in any form that `fit` takes, and
    there are K classes. A Dask collection gives a lazy Dask array.

    Attributes:
        formulation: The problem that was solved. A loaded model has only its description, if it was
            not one of svmkit's own.
        schema: What the model knows of its input: `n_features`, the names of the `columns`, and any
            `scaling`, `imputation` and `layout`.
        classes: The sorted labels, of shape (K,), or None for regression.
        calibration: What gives the probabilities, or None if the model was fitted without them.
        labelling: "svmkit", unless the model is from `svmkit.svm.SVC` or `NuSVC`. It is then "svc"
            or "svc-break-ties", and `predict` gives that estimator's labels.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> model = svmkit.fit(SoftMargin(), X, y, probability=True)
        >>> model.predict([[-2, -2], [2, 2]]), model.score(X, y)
        (array([0, 1]), 1.0)
        >>> model.predict_proba([[2, 2]]).round(1)
        array([[0.1, 0.9]])
    """

    formulation: Formulation | FormulationStub
    schema: Schema
    classes: Array | None
    calibration: Calibration | None = field(default=None, kw_only=True)
    labelling: Labelling = field(default="svmkit", kw_only=True)

    @property
    def task(self) -> Task:
        """What the model learnt: "classification", "regression" or "one-class"."""
        return task_of(self.formulation)

    # A part is a `Model`, which cannot be named here since it derives from this class.
    @property
    @abstractmethod
    def parts(self) -> Sequence[Any]:
        """The `Model` of each problem that was solved: the binary ones, or the model itself."""

    @property
    @abstractmethod
    def keyed_parts(self) -> Mapping[Hashable, Any]:
        """The `parts` by their keys in `models`. A model that is its own part has the key None."""

    @abstractmethod
    def map_parts(self, change: Callable[[Any], Any]) -> Self:
        """The model that has `change(part)` in place of each of its `parts`."""

    @property
    def scheme(self) -> Scheme | None:
        """How the classes were split into `parts`, or None if they were not."""
        return None

    @property
    @abstractmethod
    def _decider(self) -> Decider:
        """What turns the evaluator's values into scores."""

    @property
    @abstractmethod
    def _evaluator(self) -> Evaluator:
        """Of all the decision functions."""

    @property
    @abstractmethod
    def _n_functions(self) -> int:
        """How many values the evaluator gives for a row."""

    @property
    def ignores_further_features(self) -> bool:
        """Whether features that were 0 in every training row leave its scores as they are."""
        return all(part._sees_only_products for part in self.parts)

    def _prepare(self, X: Features, unknown: Unknown = "error") -> Matrix:
        if isinstance(X, CutRows) and not self.ignores_further_features:
            raise refuse_cut_rows()
        return self.schema.prepare(X, unknown)

    def decision_function(self, X: Features, *, unknown: Unknown = "error") -> "Array | DaskArray":
        """Compute the score f(x) of each row.

        Args:
            X: The rows, of shape (m, d).
            unknown: For a model that takes tables, what to do with a category that the training
                table did not have: "error", or "ignore" to give it 0 in all the one-hot features of
                its column.

        Returns:
            Scores of shape (m,), which for two classes are positive for `classes[1]`. With more
                classes the shape is (m, K), and the largest wins; for "ovo" they are votes, with
                ties broken by confidence.

        Raises:
            DataError: If X does not have the model's columns, or holds a value that it cannot use.
        """
        if is_distributed(X):
            return self._map_rows(Predictor.decision_function, X, unknown)
        return self._decide(self._decider, self._prepare(X, unknown))

    def predict(self, X: Features, *, unknown: Unknown = "error") -> "Array | DaskArray":
        """Predict the label or the target of each row.

        Args:
            X: As in `decision_function`.
            unknown: As in `decision_function`.

        Returns:
            Labels of shape (m,), or for regression the fitted values. A model with probabilities
                gives the likeliest label, if its `labelling` is svmkit's. A one-class model gives 1
                for an inlier and -1 for an outlier.

        Raises:
            DataError: As `decision_function` does.
        """
        if is_distributed(X):
            return self._map_rows(Predictor.predict, X, unknown)
        # Block by block, since the scores of all rows may take a column for each class.
        return self._decide(self._label_decider, self._prepare(X, unknown), self.labels_of)

    @property
    def _label_decider(self) -> Decider:
        if self.calibration is not None and self.labelling == "svmkit":
            return self.calibration.decide
        return self._decider

    def predict_proba(self, X: Features, *, unknown: Unknown = "error") -> "Array | DaskArray":
        """Compute the probability of each class, after a fit with `probability=True`.

        Args:
            X: As in `decision_function`.
            unknown: As in `decision_function`.

        Returns:
            Probabilities of shape (m, K), with the columns in the order of `classes`.

        Raises:
            SvmkitError: If the model has no probabilities. The error is also an `AttributeError`.
            DataError: As `decision_function` does.
        """
        if self.calibration is None:
            raise NoProbabilitiesError(
                "This model has no probabilities. A classifier gets them from a fit with "
                "probability=True."
            )
        if is_distributed(X):
            return self._map_rows(Predictor.predict_proba, X, unknown)
        return self._decide(self.calibration.decide, self._prepare(X, unknown))

    def without_probabilities(self) -> Self:
        """The model as it would be without `probability=True`: its labels follow its scores."""
        return replace(self, calibration=None)

    def evaluate_functions(self, X: Features) -> Array:
        """As `decision_function`, but for one-vs-one before the vote: a column for each pair."""
        decider = take_values if self.labelling == "svmkit" else round_ties(take_values)
        return self._decide(decider, self._prepare(X))

    def _decide(
        self, decider: Decider, X: Matrix, keep: Callable[[Array], Array] = np.ascontiguousarray
    ) -> Array:
        """What `keep` takes from the scores of each block of prepared features."""
        return decide(self._evaluator, decider, X, self._n_functions, keep)

    def _map_rows(
        self, method: Callable[..., object], X: Features, unknown: Unknown
    ) -> "DaskArray":
        function = partial(method, self.for_prediction(), unknown=unknown)
        mapped: DaskArray = map_rows(function, X, self.schema.examples)  # type: ignore[arg-type]
        return mapped

    def labels_of(self, scores: Array) -> Array:
        """The predictions that belong to these decision values, or to these probabilities."""
        return pick_labels(self.classes, scores)

    def score(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> float:
        """Measure how well the model predicts these rows.

        Args:
            X: The rows, of shape (m, d).
            y: Their true labels or targets, of shape (m,). For one class, the labels are 1 and -1.
            sample_weight: The weight of each row, of shape (m,). None gives each the weight 1.

        Returns:
            The accuracy, or for regression R².

        Raises:
            DataError: If X cannot be used, or y does not suit X or the model's kind of label.
        """
        if is_distributed(X):
            parts, _ = align_partitions(X, y, sample_weight)
            tallies = summarise_partitions(self.for_prediction()._tally, parts)
        else:
            tallies = [self._tally(X, y, sample_weight)]
        return combine_tallies(tallies, regression=self.classes is None)

    def _tally(self, X: Features, y: Targets, sample_weight: Targets | None) -> Tally:
        predicted = self.predict(X)
        # A one-class model is scored against labels too.
        task = "regression" if self.classes is None else "classification"
        targets, weight = pair_targets(task, X, len(predicted), y, sample_weight)
        if self.classes is not None and isinstance(self.schema.layout, TableLayout):
            targets = read_like_classes(targets, self.classes)
        return tally_rows(self.classes, predicted, targets, weight)

    def save(self, path: FilePath) -> None:
        """Write the model to a file that `svmkit.load` reads. The file holds no code.

        Args:
            path: The file. An existing one is replaced, unless writing fails.

        Raises:
            DataError: If the kernel or the decision rule is a function of your own, or the labels
                are of a type that needs code.
            OSError: If the file cannot be written.
        """
        write_document(path, self._record_document())

    def _record_document(self) -> Document:
        functions, shared = record_functions(share_functions([p.function for p in self.parts]))
        return {
            "formulation": record_formulation(self.formulation),
            "schema": record_schema(self.schema),
            "classes": record_classes(self.classes),
            "calibration": record_calibration(self.calibration) if self.calibration else None,
            "labelling": self.labelling,
            "multiclass": self.scheme.name if self.scheme else None,
            "models": InColumns(p._record(f) for p, f in zip(self.parts, functions, strict=True)),
            "shared": shared,
        }

    def export(self, path: FilePath, format: str | None = None) -> tuple[Path, ...]:
        """Write a model file that an ONNX runtime, LIBSVM or LIBLINEAR can predict with.

        Args:
            path: The file. For LIBSVM and LIBLINEAR, a model that scales its features also writes
                `path` + ".range", for svm-scale.
            format: "onnx", "libsvm" or "liblinear". None means "onnx" if `path` ends in .onnx, and
                otherwise "libsvm".

        Returns:
            The files that were written.

        Raises:
            DataError: If the format cannot hold the model, as LIBLINEAR cannot hold a kernel.
            ModuleNotFoundError: For "onnx", without the onnx package.
            OSError: If a file cannot be written.
        """
        return export_model(self, path, format)

    def with_input(
        self,
        scaling: Scaling | None = None,
        layout: Layout | None = None,
        columns: Columns = None,
        imputation: Imputation | None = None,
    ) -> Self:
        """Make a copy that takes raw rows, for a model that was fitted on rows that you prepared.

        `w`, `b` and `margin` still refer to the scaled features.

        Args:
            scaling: The `Scaling` that the training rows went through.
            layout: How a file's columns became the features, from `data.layout`.
            columns: The names of the features.
            imputation: The values that replaced missing ones.

        Returns:
            The copy. An argument that is None leaves that step as it was.

        Raises:
            DataError: If a step has another number of features, a scaling is given twice, or a step
                would come before the model's own imputation.
        """
        own = self.schema
        if isinstance(layout, TableLayout) and not own.takes_objects:
            columns = layout.features
        columns = columns or own.columns
        if scaling and own.scaling:
            raise DataError("The model has a scaling already.")
        if own.imputation and (scaling or imputation):
            raise DataError("The model has an imputation already, which must be its first step.")
        widths = {len(columns)} if columns else set()
        if scaling:
            widths.add(scaling.n_features)
        if imputation:
            widths.add(len(imputation.values))
        if isinstance(layout, SvmlightLayout):
            widths.add(layout.n_features)
        if other := widths - {own.n_features}:
            raise DataError(f"The model has {own.n_features} features, not {other.pop()}.")
        steps = (scaling or own.scaling, layout or own.layout, imputation or own.imputation)
        return self._with_schema(Schema(own.n_features, columns, *steps, own.used))

    def without_scaling(self) -> Self:
        """The model, taking rows that are imputed and scaled already."""
        return self._with_schema(replace(self.schema, scaling=None, imputation=None))

    def widened(self, d: int) -> Self:
        """The model for d columns, the further ones having been 0 in every training row.

        Cutting them off the new rows would not do: an RBF kernel's distances include them.
        """
        if d <= self.schema.n_features:
            return self
        scaling = self.schema.scaling and self.schema.scaling.widened(d)
        imputation = self.schema.imputation and self.schema.imputation.widened(d)
        schema = Schema(d, scaling=scaling, imputation=imputation, used=self.schema.used)
        return self._with_schema(schema)

    def _with_schema(self, schema: Schema) -> Self:
        """The same model, for at least as many features."""
        pad = once_for_each(partial(pad_columns, d=schema.width))
        return replace(self.map_parts(lambda part: part._with_padding(schema, pad)), schema=schema)

    @abstractmethod
    def for_prediction(self) -> Self:
        """The same model without its values for the training rows, small enough to send around.

        The binary models within a model of many classes keep their certificates and margins, but
        not `b_interval`, `solver_gap` or what `equivalent` needs.
        """
