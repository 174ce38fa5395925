"""A fit on imputed and scaled rows, and the way back to a model of the rows as they were given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import DataError
from svmkit.data.given.features import Columns, as_features, column_names
from svmkit.data.given.pairing import pair_targets
from svmkit.data.given.side import Side, as_side
from svmkit.fitting.rewrites.base import Inputs, Rewrite
from svmkit.fitting.rewrites.objects import reads_objects
from svmkit.fitting.rewrites.points import prepare_points
from svmkit.model.inputs.layout import Layout
from svmkit.model.inputs.loaded_rows import get_serial_layout
from svmkit.model.inputs.preparation import Preparation, PreparedRows
from svmkit.model.multiclass import FittedModel
from svmkit.model.predictor import Predictor
from svmkit.risk.formulation import Formulation, task_of


@dataclass(frozen=True)
class Preparing(Rewrite):
    """The rows and the points go through the steps of `prepared`. `side` is the caller's."""

    prepared: PreparedRows
    side: Side
    columns: Columns = None
    layout: Layout | None = None

    @staticmethod
    def apply(formulations: Sequence[Formulation], inputs: Inputs) -> tuple[Rewrite, Inputs]:
        formulation, given, start = formulations[0], inputs.given, inputs.start
        X, preparation = given.X, inputs.preparation
        layout = inputs.layout or get_serial_layout(X)
        if preparation.is_empty:
            as_given = PreparedRows(X, None, None)
            return Preparing(as_given, {}, layout=layout) if layout else Rewrite(), inputs
        preparation.check(formulation, X)
        if reads_objects([formulation], X):
            raise DataError("X holds objects, which have no features to scale or to impute.")
        # The prepared rows have no index, so this is the last chance to check that of y against it.
        n = as_features(X).shape[0]
        _, weight = pair_targets(task_of(formulation), X, n, given.y, given.sample_weight)
        side, prepared = as_side(given.side, X, n), preparation.learn(X, weight)
        preparing = Preparing(prepared, side, column_names(X), layout)
        if prepared.scaling and isinstance(start, Predictor):
            # A start with a scaling of its own would scale these rows a second time.
            start = start.without_scaling()
        given = given._replace(X=prepared.X, side=preparing.translate_side(formulation))
        return preparing, replace(inputs, given=given, start=start)

    def translate(self, formulation: Formulation) -> Formulation:
        return prepare_points(formulation, self.side, self.prepared)[0]

    def translate_side(self, formulation: Formulation) -> Side:
        return prepare_points(formulation, self.side, self.prepared)[1]

    def restore(self, model: FittedModel) -> FittedModel:
        _, imputation, scaling = self.prepared
        return model.with_input(scaling, self.layout, self.columns, imputation)


def read_preparation(
    scale: str | None, impute: str | None, unscaled: Sequence[int], layout: Layout | None
) -> Preparation:
    """From the arguments of `fit`. A layout's one-hot columns are left unscaled too."""
    if layout is not None:
        unscaled = [*np.ravel(unscaled).tolist(), *layout.indicators]
    return Preparation(scale, impute, unscaled)
