"""What every model can do with new rows."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from svmkit.base.atomic import FilePath
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.base.work import CreditsSolver
from svmkit.data.dask.collections import is_distributed, map_rows
from svmkit.data.features import Columns
from svmkit.data.pairing import pair_targets
from svmkit.data.partitions import align_partitions, summarise_partitions
from svmkit.data.targets import Task
from svmkit.model.export.files import export_model
from svmkit.model.inputs.layout import Layout, SvmlightLayout, TableLayout
from svmkit.model.inputs.scaler import Scaling
from svmkit.model.inputs.schema import Schema
from svmkit.model.scores import Tally, combine_tallies, tally_rows
from svmkit.model.storage.document import BinaryRecord, Scheme
from svmkit.model.storage.file import write_document
from svmkit.model.storage.records import record_document
from svmkit.model.storage.statement import FormulationStub
from svmkit.risk.formulation import Formulation, task_of

if TYPE_CHECKING:
    from dask.array import Array as DaskArray


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(CreditsSolver):
    """`classes` holds the sorted labels, or None for regression."""

    formulation: Formulation | FormulationStub
    schema: Schema
    classes: Array | None

    @property
    def task(self) -> Task:
        return task_of(self.formulation)

    @abstractmethod
    def _decide(self, X: Matrix, keep: Callable[[Array], Array]) -> Array:
        """What `keep` takes from the decision values of each block of prepared features."""

    def decision_function(self, X: Features) -> "Array | DaskArray":
        """f(x) for each row; with more than two classes, one column for each class."""
        if is_distributed(X):
            return map_rows(self.for_prediction().decision_function, X, self.schema.examples)
        return self._decide(self.schema.prepare(X), keep=np.ascontiguousarray)

    def predict(self, X: Features) -> "Array | DaskArray":
        """Labels, or for regression the fitted values."""
        if is_distributed(X):
            return map_rows(self.for_prediction().predict, X, self.schema.examples)
        # Block by block, since the scores of all rows may take a column for each class.
        return self._decide(self.schema.prepare(X), keep=self.labels_of)

    def labels_of(self, scores: Array) -> Array:
        """The predictions that belong to these decision values."""
        if self.classes is None:
            return scores
        positions = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        return np.asarray(self.classes[positions])

    def score(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> float:
        """Accuracy, or for regression R²."""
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
        return tally_rows(self.classes, predicted, targets, weight)

    def save(self, path: FilePath) -> None:
        """Write the model to a file that `svmkit.load` reads. The file holds no code."""
        document = record_document(self.formulation, self.schema, self.classes, *self._record())
        write_document(path, document)

    def export(self, path: FilePath, format: str = "libsvm") -> tuple[Path, ...]:
        """Write a model file for "libsvm" or "liblinear", and return the files written.

        A model that scales its features also writes `path` + ".range", for svm-scale.
        """
        return export_model(self, path, format)

    @abstractmethod
    def _record(self) -> tuple[Scheme | None, list[BinaryRecord]]:
        """The multiclass scheme and the binary models, as a model file holds them."""

    def with_input(
        self, scaling: Scaling | None = None, layout: Layout | None = None, columns: Columns = None
    ) -> Self:
        """The model, taking rows as they were before this encoding and scaling of its features.

        `columns` names the features. `w`, `b` and `margin` still refer to the scaled ones.
        """
        own = self.schema
        columns = layout.features if isinstance(layout, TableLayout) else columns or own.columns
        if scaling and own.scaling:
            raise DataError("The model has a scaling already.")
        widths = {len(columns)} if columns else set()
        if scaling:
            widths.add(len(scaling.shift))
        if isinstance(layout, SvmlightLayout):
            widths.add(layout.n_features)
        if other := widths - {own.n_features}:
            raise DataError(f"The model has {own.n_features} features, not {other.pop()}.")
        return self._with_schema(
            Schema(own.n_features, columns, scaling or own.scaling, layout or own.layout)
        )

    def widened(self, d: int) -> Self:
        """The model for d columns, the further ones having been 0 in every training row.

        Cutting them off the new rows would not do: an RBF kernel's distances include them.
        """
        if d <= self.schema.n_features:
            return self
        scaling = self.schema.scaling and self.schema.scaling.widened(d)
        return self._with_schema(Schema(d, scaling=scaling))

    @abstractmethod
    def _with_schema(self, schema: Schema) -> Self:
        """The same model, for at least as many features."""

    @abstractmethod
    def for_prediction(self) -> Self:
        """The same model without its values for the training rows, small enough to send around."""
