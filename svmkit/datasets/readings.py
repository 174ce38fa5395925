"""Whether a regression's table is `a,b,c,target`, or `id,a,b,c`, which is just as wide.

Any number could be a target, so the evidence comes from the model or from its training rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from svmkit.base.types import Array
from svmkit.model.single import Model

# A model that explains this share of a column's variance was fitted to that column.
_CONFIRMING_R2 = 0.5
# In fewer rows, a measurement runs 0, 1, 2 or is whole by chance.
_FEWEST_TELLING_ROWS = 4
# How often the true targets of a model with no skill may be taken for another column.
_FALSE_ALARMS = 1e-3
# No true target is missed by this many times the size of every value in question.
_ABSURD_MISS = 100
# Far from its training rows an RBF model is constant, to within this share of its usual spread.
_FLAT = 1e-6
# Rows are nearer to the training rows only by this margin, in the units of `_compare_distances`.
_CLEARLY_NEARER = 0.5


class Readings(NamedTuple):
    """The features `X` with the targets `y`, or else the features `shifted` behind an id.

    `first` is the column that is either the first feature or the id.
    """

    first: Array
    X: Array
    y: Array
    shifted: Array


def doubt_by_model(model: Model, readings: Readings, is_counter: bool) -> str | None:
    """Why the first column seems to be an id, or None if the table reads well as it stands."""
    first, X, y, shifted = readings
    predicted, other = np.asarray(model.predict(X)), np.asarray(model.predict(shifted))
    miss = float(np.sqrt(np.mean((predicted - y) ** 2)))
    advantage = _compare_distances(model, X, shifted)
    if miss**2 <= (1 - _CONFIRMING_R2) * y.var() or advantage < -_CLEARLY_NEARER:
        return None
    is_short_count = (
        len(y) >= _FEWEST_TELLING_ROWS
        and X.shape[1] > 1
        and first[0] <= 1
        and (np.diff(first) == 1).all()
    )
    if is_counter or (is_short_count and miss >= y.std()):
        return "only numbers the rows"
    if miss < y.std():
        return None
    if miss > _bound_plausible_miss(model, y, other):
        return (
            "could be an id, and the model's predictions are far from those labels "
            f"({predicted[0]:.4g} for {y[0]:.4g})"
        )
    is_flat = _measure_spread(predicted) < _FLAT * _measure_spread(other)
    if is_flat or (advantage > _CLEARLY_NEARER and len(y) >= _FEWEST_TELLING_ROWS):
        return "could be an id, and without it the rows are more like the training rows"
    return None


def doubt_by_training_rows(trained: Array, first: Array) -> str | None:
    """As `doubt_by_model`, from the values that the first feature had in training."""
    chance_of_whole = np.mean(trained % 1 == 0) ** len(first)
    if len(first) >= _FEWEST_TELLING_ROWS and chance_of_whole < _FALSE_ALARMS:
        return "holds only whole numbers, unlike that feature in the training data"
    return None


def _bound_plausible_miss(model: Model, y: Array, other: Array) -> float:
    """A bound on the root mean square error on true targets, even for a poor model."""
    bound = _ABSURD_MISS * max(np.abs(y).max(), np.abs(other).max())
    if y.var():
        # A constant misses by the spread, and by the error of a mean, which follows Student's t.
        freedom = len(y) - 1
        t = stdtrit(freedom, 1 - _FALSE_ALARMS / 2)
        bound = min(bound, y.std() * np.sqrt(2 + t**2 / freedom))
    # Rows of like targets have little spread, yet are missed as far as the training rows were.
    slack = model.slack if isinstance(model.slack, np.ndarray) else np.zeros(1)
    return float(max(bound, slack.max() + getattr(model.formulation, "epsilon", 0.0)))


def _compare_distances(model: Model, X: Array, shifted: Array) -> float:
    """How much nearer `shifted` is than X to the middle of the training rows, where that is known.

    A scaling knows each column's middle and spread. Without one, the model keeps the middle of
    the columns that lie far from 0, and distances are relative to it.
    """
    scaling, middle = model.schema.scaling, model.function.centre
    middle = None if middle is None else model.schema.widen(middle)
    if scaling is not None and scaling.shift.any():
        middle, unit = scaling.shift, scaling.spread
    elif scaling is None and middle is not None:
        unit = np.where(middle != 0, np.abs(middle), np.inf)
    else:
        return 0.0
    own, other = (np.abs(np.median(rows, axis=0) - middle) / unit for rows in (X, shifted))
    return float(own.sum() - other.sum())


def _measure_spread(values: Array) -> float:
    return float(np.median(np.abs(values - np.median(values))))
