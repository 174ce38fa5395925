"""One formulation fitted over a range of one parameter."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from svmkit.backends.base import Backend
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.dask.collections import count_rows
from svmkit.data.given.side import SideLike
from svmkit.fitting.driver import InTurn, fit_series
from svmkit.fitting.options import GivenData, Keywords, Options
from svmkit.fitting.rewrites.base import Inputs
from svmkit.fitting.rewrites.preparing import read_preparation
from svmkit.model.inputs.layout import Layout
from svmkit.model.multiclass import FittedModel
from svmkit.risk.formulation import Formulation, check_formulation, task_of
from svmkit.risk.parameters import with_parameters

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class RegularizationPath:
    """The models of one formulation over a range of one parameter, from `regularization_path`.

    Attributes:
        param: The name of the parameter.
        values: Its values, in the order given.
        models: The certified model at each of the values.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = [[0], [2]], [0, 1]
        >>> path = svmkit.regularization_path(SoftMargin(), X, y, values=[0.125, 0.25, 1])
        >>> path.frame["margin"].round(3).tolist()
        [4.0, 2.0, 1.0]
    """

    param: str
    values: tuple[object, ...]
    models: tuple[FittedModel, ...]

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each value, with the model's `objective`, `gap`, `margin` and `n_support`.

        Models that have a w add `n_nonzero`, the number of features that they use. On Dask data,
        counting the support vectors reads the rows.
        """
        pairs = zip(self.values, self.models, strict=True)
        return pd.DataFrame(
            [{self.param: value, **_collect_figures(model)} for value, model in pairs]
        )

    def plot(self, column: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """The weights along the path, or a column of `frame`. See `svmkit.plots.path`."""
        from svmkit.plots import path

        return path(self, column, ax=ax)

    def __repr__(self) -> str:
        first, last = self.values[0], self.values[-1]
        return f"RegularizationPath({len(self.models)} models, {self.param} from {first} to {last})"


def regularization_path(
    formulation: Formulation,
    X: Features,
    y: Targets | None = None,
    param: str = "C",
    *,
    values: Iterable[object],
    backend: str | Backend = "auto",
    sample_weight: Targets | None = None,
    class_weight: ClassWeight = None,
    side: SideLike = None,
    scale: str | None = None,
    unscaled: Sequence[int] = (),
    impute: str | None = None,
    layout: Layout | None = None,
    start: FittedModel | None = None,
    **keywords: Unpack[Keywords],
) -> RegularizationPath:
    """Fit a formulation at each value of one parameter, starting each fit from the one before.

    Args:
        formulation: The problem, whose other parameters stay as they are.
        X: As in `fit`.
        y: As in `fit`.
        param: The parameter to vary. A nested one is written "kernel.gamma" or "loss__C".
        values: Fitted in the order given; neighbours that lie close together share the most work.
        backend: As in `fit`.
        sample_weight: As in `fit`.
        class_weight: As in `fit`.
        side: As in `fit`.
        scale: As in `fit`.
        unscaled: As in `fit`.
        impute: As in `fit`.
        layout: As in `fit`.
        start: A model from which the first fit starts.
        **keywords: `tol`, `time_limit`, `reduce`, `multiclass`, `n_jobs`, `progress`, `audit`,
            `refine` and `raw`, as in `fit`. A `time_limit` covers the whole path.

    Returns:
        The certified model at each value.

    Raises:
        DataError: If there is no such parameter, `values` is empty, or a value is not valid.
        SvmkitError: As `fit` does, at the first value that has no certified model.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = [[0], [2]], [0, 1]
        >>> path = svmkit.regularization_path(SoftMargin(), X, y, "C", values=[0.125, 0.25, 1])
        >>> [model.w.round(3).item() for model in path.models]
        [0.25, 0.5, 1.0]
    """
    check_formulation(formulation)
    if not isinstance(param, str):
        raise DataError(f'param must be a name such as "C" or "kernel.gamma", not {param!r}.')
    if isinstance(values, str) or not np.iterable(values):
        raise DataError(f"values must list the values of {param}, not {values!r}.")
    values = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    if not values:
        raise DataError(f"values is empty: give at least one value of {param}.")
    formulations = [with_parameters(formulation, {param: value}) for value in values]
    if len({task_of(each) for each in formulations}) > 1:
        raise DataError(f"The values of {param} mix classification and regression.")
    for name in keywords:
        check_choice("keyword", name, Keywords.__annotations__)
    options = Options.checked(backend, **keywords)
    given = GivenData(X, y, sample_weight, class_weight, side)
    preparation = read_preparation(scale, impute, unscaled, layout)
    models = fit_series(InTurn(formulations), Inputs(given, start, preparation, layout), options)
    return RegularizationPath(param, values, tuple(models))


def _collect_figures(model: FittedModel) -> dict[str, float]:
    figures = {
        "objective": model.objective,
        "gap": model.certificate.gap,
        "margin": math.nan if model.margin is None else model.margin,
        "n_support": math.nan if model.support is None else count_rows(model.support),
    }
    if hasattr(model, "sparse_w"):
        figures["n_nonzero"] = len(np.unique(model.sparse_w.indices))
    return figures
