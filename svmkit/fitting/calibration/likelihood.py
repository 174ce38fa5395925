"""The `Calibration` that fits the scores of held-out rows best."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from svmkit.base.deadline import check_deadline
from svmkit.base.types import TINY, Array
from svmkit.model.calibration import Calibration, CalibrationMethod
from svmkit.model.scheme import OneVsOne

# On the mean log loss and on its gradient, in standardised scores. It is close to their rounding.
_LIKELIHOOD_TOL = 3e-14
# Scores that vary by less than this share of their size differ only by the error of their fits.
_FLAT = 1e-9
# Ten Newton steps are usual, and few of them are halved.
_MOST_NEWTON_STEPS, _MOST_HALVINGS = 100, 60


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
        return Calibration(method, *_fit_sigmoids(scores, y == 1, weight, np.zeros(len(y), int)))
    pair = OneVsOne(scores.shape[1]).number_pairs()[y]
    rows, other = (pair >= 0).nonzero()
    entries = scores[rows, other], y[rows] > other, weight[rows], pair[rows, other]
    return Calibration(method, *_fit_sigmoids(*entries))


def _soften(y: Array, k: int) -> Array:
    """Platt's targets: of a class of n rows, the next is expected to be right n + 1 in n + 2 times.

    Rows are counted and not weighed, so that the unit of the weights does not matter.
    """
    doubt = (1 / (np.bincount(y, minlength=k) + 2))[y, None]
    return np.where(y[:, None] == np.arange(k), 1 - doubt, doubt / (k - 1))


def _fit_sigmoids(
    scores: Array, is_second: Array, weight: Array, pair: Array
) -> tuple[Array, Array]:
    """Platt's sigmoid for each pair, as in scikit-learn's `CalibratedClassifierCV`.

    Gives the slopes and the intercepts. All the pairs take their Newton steps together.
    """
    order = pair.argsort(kind="stable")
    scores, is_second, weight, pair = scores[order], is_second[order], weight[order], pair[order]
    counts = np.bincount(pair)
    add = partial(np.add.reduceat, indices=counts.cumsum() - counts)
    repeat = partial(np.repeat, repeats=counts)
    side = 2 * pair + is_second
    doubt, share = 1 / (np.bincount(side)[side] + 2), weight / repeat(add(weight))
    targets, middle = np.where(is_second, 1 - doubt, doubt), add(share * scores)
    centred = scores - repeat(middle)
    spread = np.sqrt(add(share * centred**2))
    spread[spread <= _FLAT * np.abs(middle)] = np.inf
    centred /= repeat(spread)

    def measure(line: Array) -> tuple[Array, Array]:
        z = repeat(line[0]) * centred + repeat(line[1])
        small = np.exp(-np.abs(z))
        loss = add(share * (np.log1p(small) + np.maximum(z, 0.0) - targets * z))
        return loss, np.where(z > 0, 1.0, small) / (1 + small)

    # This is the best line of slope 0. The loss is convex, so if it rises with the slope there, no
    # positive slope does better.
    mean = add(share * targets)
    line = np.array([np.zeros(len(mean)), np.log(mean / (1 - mean))])
    is_open, (loss, p) = add(share * centred * (targets - repeat(mean))) > _FLAT**2, measure(line)
    for _ in range(_MOST_NEWTON_STEPS):
        check_deadline()
        miss, bend = share * (p - targets), share * p * (1 - p)
        mass = np.maximum(add(bend), TINY)
        # About this point, the slope and the intercept are independent.
        pivot = add(bend * centred) / mass
        lever = centred - repeat(pivot)
        tilt, lift = add(miss * lever), add(miss)
        turn = tilt / np.maximum(add(bend * lever**2), TINY)
        step = np.where(is_open, [turn, lift / mass - turn * pivot], 0.0)
        for _ in range(_MOST_HALVINGS):
            new_loss, p = measure(line - step)
            if not (is_worse := ~(new_loss <= loss + _LIKELIHOOD_TOL)).any():
                break
            step[:, is_worse] /= 2
        line, loss = line - step, new_loss
        # The error that a step leaves is about the square of its own size.
        is_open &= turn * tilt + lift * lift / mass > _LIKELIHOOD_TOL
        if not is_open.any():
            break
    slopes = np.maximum(line[0], 0.0) / spread
    return slopes, line[1] - slopes * middle


def _fit_softmax(scores: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """One slope for all classes, since only differences of scores count, and an intercept each."""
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
    found = scipy.optimize.minimize(
        measure_loss, np.zeros(k + 1), jac=True, bounds=bounds, tol=_LIKELIHOOD_TOL
    ).x
    slope = found[0] / spread
    return np.full(k, slope), found[1:] - slope * middle
