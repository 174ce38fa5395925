"""Points: rows of features that a formulation takes beside X, and that are prepared as X is."""

from svmkit.base.errors import DataError
from svmkit.base.types import Features, Matrix
from svmkit.data.given.features import as_features, check_finite
from svmkit.data.given.side import Side
from svmkit.model.inputs.imputer import Imputation
from svmkit.model.inputs.preparation import PreparedRows
from svmkit.risk.formulation import Formulation
from svmkit.risk.program import Programmed


def takes_points(formulation: object) -> bool:
    return isinstance(formulation, Programmed) and bool(formulation.point_names)


def read_points(
    name: str, points: Features, d: int, imputation: Imputation | None = None
) -> Matrix:
    """The points, checked to be finite rows of d features once their gaps are filled."""
    try:
        rows = as_features(points)
        if rows.shape[1] != d:
            raise DataError(f"{name} has {rows.shape[1]} columns, but X has {d}.")
        rows = imputation(rows) if imputation else rows
        check_finite(rows)
    except DataError as error:
        error.prepend(f"In the points {name}: ")
        raise
    return rows


def prepare_points(
    formulation: Formulation, side: Side, prepared: PreparedRows
) -> tuple[Formulation, Side]:
    """The formulation and side data, with their points through the steps that X went through."""
    X, imputation, scaling = prepared
    if not (isinstance(formulation, Programmed) and (imputation or scaling)):
        return formulation, side
    if not (points := formulation.list_points(side)):
        return formulation, side
    if scaling and formulation.raw_points is None:
        raise DataError(
            f"X is scaled, so {type(formulation).__name__} must be told in which units its points "
            f"{min(points)!r} are. Give it the parameter raw_points=True to have them scaled as X "
            "is, or raw_points=False if they are scaled already."
        )
    if formulation.raw_points is False:
        return formulation, side
    d = as_features(X).shape[1]
    for name, given in points.items():
        rows = read_points(name, given, d, imputation)
        points[name] = scaling(rows) if scaling else rows
    return formulation.with_points(points, side)
