"""The `Calibration` that fits the scores of held-out rows best."""

from typing import NamedTuple

import numpy as np
import scipy

from svmkit.base.deadline import check_deadline
from svmkit.base.types import Array
from svmkit.model.calibration import Calibration, CalibrationMethod
from svmkit.model.scheme import OneVsOne

# On the mean log loss and on its gradient, in standardised scores. It is close to their rounding.
_LIKELIHOOD_TOL = 3e-14
# Scores that vary by less than this share of their size differ only by the error of their fits.
_FLAT = 1e-9


class HeldOut(NamedTuple):
    """Scores of rows by models that were fitted without them. `y` has positions among the classes.

    `scores` is a vector for "sigmoid", and otherwise has a column for each class. For "coupling",
    column j holds the value of the function that tells the row's own class from class j.
    """

    method: CalibrationMethod
    scores: Array
    y: Array
    weight: Array


def fit_calibration(held_out: HeldOut) -> Calibration:
    method, scores, y, weight = held_out
    if method == "softmax":
        return Calibration(method, *_fit_softmax(scores, y, weight))
    if method == "sigmoid":
        lines = [_fit_sigmoid(scores, y == 1, weight)]
    else:
        members = [np.flatnonzero(y == k) for k in range(scores.shape[1])]
        lines = []
        for i, j in OneVsOne(len(members)).list_splits():
            rows = np.concatenate([members[i], members[j]])
            values = np.concatenate([scores[members[i], j], scores[members[j], i]])
            lines.append(_fit_sigmoid(values, y[rows] == j, weight[rows]))
    slopes, intercepts = np.array(lines).T
    return Calibration(method, slopes, intercepts)


def _soften(y: Array, k: int) -> Array:
    """Platt's targets: of a class of n rows, the next is expected to be right n + 1 in n + 2 times.

    Rows are counted and not weighed, so that the unit of the weights does not matter.
    """
    doubt = (1 / (np.bincount(y, minlength=k) + 2))[y, None]
    return np.where(y[:, None] == np.arange(k), 1 - doubt, doubt / (k - 1))


def _fit_sigmoid(scores: Array, is_second: Array, weight: Array) -> tuple[float, float]:
    """Platt's sigmoid, as in scikit-learn's `CalibratedClassifierCV`: a slope and an intercept."""
    # It is the softmax of two scores that differ by this one.
    halves = np.outer(scores, [-0.5, 0.5])
    slopes, intercepts = _fit_softmax(halves, is_second.astype(np.intp), weight)
    return slopes[0], intercepts[1] - intercepts[0]


def _fit_softmax(scores: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """One slope for all classes, since only differences of scores count, and an intercept each."""
    from scipy.optimize import minimize

    k, share = scores.shape[1], weight / weight.sum()
    middle, targets = share @ scores, _soften(y, k)
    centred = scores - middle
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(share @ (centred**2).mean(axis=1))
    spread = spread if spread > _FLAT * np.abs(middle).max() else np.inf
    centred /= spread

    def measure_loss(point: Array) -> tuple[float, Array]:
        check_deadline()
        logs = scipy.special.log_softmax(point[0] * centred + point[1:], axis=1)
        miss = np.exp(logs) - targets
        gradient = np.append(share @ (miss * centred).sum(axis=1), share @ miss)
        return -share @ (targets * logs).sum(axis=1), gradient

    bounds = [(0.0, None)] + [(None, None)] * k
    found = minimize(measure_loss, np.zeros(k + 1), jac=True, bounds=bounds, tol=_LIKELIHOOD_TOL).x
    slope = found[0] / spread
    return np.full(k, slope), found[1:] - slope * middle
