"""The grid that is searched when none is given. It follows the units of the data.

Each range is in powers of 4 about a unit that is rounded to a power of 2, so that similar data
sets, such as the folds of one, get the same grid.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass

import numpy as np

from svmkit.base.errors import DataError, SvmkitError
from svmkit.base.linalg.matrices import as_dense, space_evenly
from svmkit.base.types import Array
from svmkit.data.dataset import LocalDataset
from svmkit.fitting.options import SchemeName
from svmkit.formulations import GammaSoftMargin
from svmkit.kernels import RBF, Kernel, Linear, OnColumns
from svmkit.kernels.base import Wrapper
from svmkit.model.scheme import SCHEMES
from svmkit.risk.formulation import Formulation, is_stated_by_parts
from svmkit.study.tuning.grid import Grid, is_number, make_cell, read_parameters

# Powers of 4. At the low end nearly every row is a support vector, and at the high end the margin
# is nearly hard.
_LOSS_WEIGHTS = range(-3, 7)
_RBF_LOSS_WEIGHTS = range(-2, 7)
# From a kernel that is nearly linear to one that sees only a row's nearest neighbours.
_GAMMAS = range(-5, 3)
# Of a tube, against the spread of the targets.
_EPSILONS = range(-3, 0)
# About the given value of a parameter whose meaning is unknown.
_OTHERS = range(-3, 4)
# Shares of the largest ν that is feasible, which differs a little from fold to fold.
_NUS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
# So many evenly spaced rows show the spread in a kernel's feature space.
_ROWS_FOR_SPREAD = 200
# In units of the upper quartile of the distances from the middle. Normal data never lies so far out
# (11 standard deviations), and one row within it changes a spread by little.
_OUTLYING = 10

Columns = tuple[int, ...] | None
"""Positions in X. None stands for all."""


def make_default_grid(
    formulation: Formulation, dataset: LocalDataset, *, are_objects: bool, multiclass: SchemeName
) -> Grid:
    """The weight of the loss or ν, a tube's width, and the gamma of each RBF kernel.

    Of a formulation with none of the first two, it varies the first positive parameter.
    """
    parameters = read_parameters(formulation)
    primal = getattr(formulation, "primal", formulation)
    axes: dict[str, list[float]] = {}
    for path, value in parameters.items():
        name = path.removeprefix("primal.")
        if not is_number(value):
            continue
        if name in ("C", "loss.C", "loss.loss.C") or (
            name == "gamma" and isinstance(primal, GammaSoftMargin)
        ):
            axes[path] = _list_loss_weights(formulation, dataset, are_objects)
        elif name == "nu":
            axes[path] = _list_nus(dataset, multiclass)
        elif (
            name in ("epsilon", "loss.epsilon", "loss.loss.epsilon")
            and dataset.task == "regression"
        ):
            axes[path] = _spread_about(_measure_target_spread(dataset), _EPSILONS)
    if not axes:
        axes = _vary_first_parameter(formulation, parameters)
    gammas = {
        name: _spread_about(1 / _measure_variance(Linear(), dataset, columns), _GAMMAS)
        for name, columns in _find_gammas(formulation).items()
    }
    if not (axes or gammas):
        raise DataError.with_remedy(
            f"{formulation!r} has no parameter for a default grid to vary. ",
            "Fit it as it is, or pass grid={name: values}.",
            "Use svmkit fit, or pass --grid NAME=VALUES.",
        )
    crossed: dict[str, tuple[object, ...]] = {
        name: tuple(values) for name, values in (axes | gammas).items()
    }
    if len(gammas) < 2:
        return (crossed,)
    # Several gammas rise together, since all their combinations would be too many cells.
    return tuple(
        crossed | {name: (values[k],) for name, values in gammas.items()}
        for k in range(len(_GAMMAS))
    )


def has_default_grid(formulation: Formulation) -> bool:
    parameters = read_parameters(formulation)
    return bool(_find_gammas(formulation) or _vary_first_parameter(formulation, parameters))


def _find_gammas(formulation: Formulation) -> dict[str, Columns]:
    """The name of each RBF kernel's gamma, at any depth, with the columns that it sees.

    Two on the same columns are left out. They differ only in gamma, so the grid would merge them.
    """
    found = dict(_list_gammas("kernel", getattr(formulation, "kernel", None), None))
    views = [columns and set(columns) for columns in found.values()]
    return {
        name: found[name] for name, view in zip(found, views, strict=True) if views.count(view) == 1
    }


def _list_gammas(path: str, kernel: object, columns: Columns) -> Iterator[tuple[str, Columns]]:
    if isinstance(kernel, RBF):
        yield f"{path}.gamma", columns
    elif isinstance(kernel, Kernel) and is_dataclass(kernel):
        if isinstance(kernel, OnColumns):
            if columns is not None:
                kernel.check_input(np.zeros((1, len(columns))))
            columns = tuple(j if columns is None else columns[j] for j in kernel.columns)
        for field in fields(kernel):
            yield from _list_gammas(f"{path}.{field.name}", getattr(kernel, field.name), columns)


def _is_rbf(kernel: object) -> bool:
    return _is_rbf(kernel.base) if isinstance(kernel, Wrapper) else isinstance(kernel, RBF)


def _list_loss_weights(
    formulation: Formulation, dataset: LocalDataset, are_objects: bool
) -> list[float]:
    """With x in units of s and y in units of t, w goes as t / s, and C must balance both terms."""
    kernel = getattr(formulation, "kernel", None)
    is_rbf = _is_rbf(kernel)
    # The data set of objects holds only their numbers, which show no spread.
    variance = 1.0 if is_rbf or are_objects else _measure_variance(kernel or Linear(), dataset)
    penalty_degree, loss_degree = 2, 1
    if is_stated_by_parts(formulation):
        parts = formulation.parts(dataset.totals)
        ridge = parts.penalty.ridge
        penalty_degree = 2 if ridge(1.0) and ridge(1.0) == ridge(2.0) else 1
        loss_degree = 2 if all(ramp.cap == np.inf for ramp in parts.loss.ramps()) else 1
    t = _measure_target_spread(dataset) if dataset.task == "regression" else 1.0
    unit = t ** (penalty_degree - loss_degree) / variance ** (penalty_degree / 2)
    unit /= dataset.weight[dataset.weight > 0].mean()
    return _spread_about(unit, _RBF_LOSS_WEIGHTS if is_rbf else _LOSS_WEIGHTS)


def _list_nus(dataset: LocalDataset, multiclass: SchemeName) -> list[float]:
    """A classifier's ν is at most twice the smaller side's share, in its most uneven problem."""
    totals, limit = dataset.totals.tolist(), 1.0
    if dataset.task == "classification":
        sides = SCHEMES[multiclass](len(totals)).find_most_uneven(totals).weigh(totals)
        limit = 2 * min(sides) / sum(sides)
    return [float(f"{share * limit:.2g}") for share in _NUS]


def _vary_first_parameter(
    formulation: Formulation, parameters: dict[str, object]
) -> dict[str, list[float]]:
    positive = {
        name: value
        for name, value in parameters.items()
        if is_number(value) and 0 < value < math.inf and not name.startswith("kernel.")
    }
    if not positive:
        return {}
    # A whole number is more likely to be a count than a weight.
    name = min(positive, key=lambda name: isinstance(positive[name], int))
    allowed = []
    for value in (positive[name] * 4.0**power for power in _OTHERS):
        with suppress(SvmkitError, ValueError):
            make_cell(formulation, {name: value})
            allowed.append(value)
    return {name: allowed}


def _spread_about(unit: float, powers: range) -> list[float]:
    return [2.0 ** (round(math.log2(unit)) + 2 * power) for power in powers]


def _measure_variance(kernel: Kernel, dataset: LocalDataset, columns: Columns = None) -> float:
    """The mean squared distance of a typical row from the centre, in the kernel's feature space."""
    present = np.flatnonzero(dataset.weight)
    probe = present[space_evenly(len(present), _ROWS_FOR_SPREAD)]
    X = dataset.X[probe].astype(np.float64)
    if kernel == Linear() and isinstance(X, np.ndarray):
        # Far from the origin, the products would lose the spread to rounding.
        X = X - np.median(X, axis=0)
    if columns is not None:
        kernel = OnColumns(kernel, columns)
    kernel = kernel.adapt_to(dataset.X, dataset.weight)
    K = as_dense(kernel(X, kernel.landmarks(X, probe)))
    distances = np.sqrt(np.maximum(K.diagonal()[:, None] + K.diagonal() - 2 * K, 0))
    middle = np.median(distances, axis=1).argmin()
    share = _share_among_typical(distances[middle], dataset.weight[probe])
    variance = float(share @ K.diagonal() - share @ K @ share)
    return variance if 0 < variance < math.inf else 1.0


def _measure_target_spread(dataset: LocalDataset) -> float:
    y, weight = dataset.y, dataset.weight
    share = _share_among_typical(np.abs(y - _find_quantile(y, 0.5, weight)), weight)
    y, share = y[share > 0], share[share > 0]
    return float(share @ (y - share @ y) ** 2) ** 0.5 or 1.0


def _share_among_typical(distances: Array, weight: Array) -> Array:
    """The weights as shares of 1, with none for a row so far from the middle as to set a spread."""
    # Most rows may lie at the very middle, as where most targets are 0.
    if (away := weight * (distances > 0)).any():
        weight = weight * (distances <= _OUTLYING * _find_quantile(distances, 0.75, away))
    return np.asarray(weight / weight.sum())


def _find_quantile(values: Array, share: float, weight: Array) -> float:
    return float(np.quantile(values, share, weights=weight, method="inverted_cdf"))
