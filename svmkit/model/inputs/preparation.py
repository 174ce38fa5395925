"""What is learnt from the training rows before a fit: values for their gaps, and a scaling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Features
from svmkit.data.dask.collections import is_distributed
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.model.inputs.imputer import IMPUTATIONS, Imputation
from svmkit.model.inputs.scaler import SCALINGS, Scaling


class PreparedRows(NamedTuple):
    """The rows to fit on, and the steps that `model.with_input` needs to treat new rows alike."""

    X: Features
    imputation: Imputation | None
    scaling: Scaling | None


@dataclass(frozen=True)
class Preparation:
    """The steps that were asked for. Each fit learns them anew, so that none leaks out of a fold.

    `unscaled` has the positions of the columns that `scale` leaves as they are.
    """

    scale: str | None = None
    impute: str | None = None
    unscaled: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.scale is not None:
            check_choice("scale", self.scale, SCALINGS)
        if self.impute is not None:
            check_choice("impute", self.impute, IMPUTATIONS)

    @property
    def is_empty(self) -> bool:
        return self.scale is None and self.impute is None

    def check(self, formulation: object, X: Features) -> None:
        """Refuse rows that have no columns to learn from here."""
        if self.is_empty:
            return
        step = "scale" if self.scale else "impute"
        if has_precomputed_kernel(formulation):
            raise DataError(f"A precomputed kernel matrix has no features to {step}.")
        if is_distributed(X):
            raise DataError(f"{step} needs the rows in memory. Call .compute() on X.")

    @abandonable
    def learn(self, X: Features, weight: Array | None = None) -> PreparedRows:
        imputation = scaling = None
        if self.impute is not None:
            imputation = Imputation.fitted(self.impute, X, weight)
            X = imputation(X)
        if self.scale is not None:
            scaling = Scaling.fitted(self.scale, X, weight, unscaled=self.unscaled)
            X = scaling(X)
        return PreparedRows(X, imputation, scaling)
