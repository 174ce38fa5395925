"""A fit on imputed and scaled rows, and the way back to a model of the rows as they were given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from svmkit.base.errors import DataError, NotCertifiedError
from svmkit.data.given.features import Columns, as_features, column_names
from svmkit.data.given.pairing import pair_targets
from svmkit.data.given.side import as_side
from svmkit.fitting.options import GivenData
from svmkit.fitting.rewrites.objects import reads_objects
from svmkit.fitting.rewrites.points import prepare_points, restore_points
from svmkit.fitting.starts import Start
from svmkit.model.inputs.imputer import Imputation
from svmkit.model.inputs.layout import Layout
from svmkit.model.inputs.loaded_rows import get_serial_layout
from svmkit.model.inputs.preparation import Preparation
from svmkit.model.inputs.scaler import Scaling
from svmkit.model.predictor import Predictor
from svmkit.risk.formulation import Formulation, check_formulation, task_of


@dataclass(frozen=True)
class PreparedData:
    """`formulations` are to be fitted on `given`, in the place of those `stated`.

    The rest is what their models must know to take new rows.
    """

    stated: Sequence[Formulation]
    formulations: Sequence[Formulation]
    given: GivenData
    layout: Layout | None = None
    columns: Columns = None
    imputation: Imputation | None = None
    scaling: Scaling | None = None

    def translate_start(self, start: Start | None) -> Start | None:
        """A start with a scaling of its own would scale these rows a second time."""
        return start.without_scaling() if self.scaling and isinstance(start, Predictor) else start

    def restore(self, model: Start, position: int = 0) -> Start:
        """From the model of one of `formulations`."""
        if not (self.layout or self.imputation or self.scaling):
            return model
        model = restore_points(model, self.stated[position])
        return model.with_input(self.scaling, self.layout, self.columns, self.imputation)

    @contextmanager
    def restoring_misses(self) -> Iterator[None]:
        """The model in an error takes new rows just as a certified one does."""
        try:
            yield
        except NotCertifiedError as error:
            if error.model is not None:
                missed = (
                    k for k, f in enumerate(self.formulations) if f is error.model.formulation
                )
                error.model = self.restore(error.model, next(missed, 0))
            raise


def read_preparation(
    scale: str | None, impute: str | None, unscaled: Sequence[int], layout: Layout | None
) -> Preparation:
    """From the arguments of `fit`. A layout's one-hot columns are left unscaled too."""
    if layout is not None:
        unscaled = [*np.ravel(unscaled).tolist(), *layout.indicators]
    return Preparation(scale, impute, unscaled)


def prepare_data(
    formulations: Sequence[Formulation],
    given: GivenData,
    preparation: Preparation,
    layout: Layout | None = None,
) -> PreparedData:
    """For formulations of one kind."""
    layout = layout or get_serial_layout(given.X)
    if preparation.is_empty:
        return PreparedData(formulations, formulations, given, layout)
    check_formulation(formulation := formulations[0])
    X = given.X
    preparation.check(formulation, X)
    if reads_objects([formulation], X):
        raise DataError("X holds objects, which have no features to scale or to impute.")
    # The prepared rows have no index, so this is the last chance to check that of y against it.
    n = as_features(X).shape[0]
    _, weight = pair_targets(task_of(formulation), X, n, given.y, given.sample_weight)
    side = as_side(given.side, X, n)
    rows, imputation, scaling = prepared = preparation.learn(X, weight)
    ready, sides = zip(
        *(prepare_points(each, side, prepared) for each in formulations), strict=True
    )
    given = given._replace(X=rows, side=sides[0])
    return PreparedData(formulations, ready, given, layout, column_names(X), imputation, scaling)
