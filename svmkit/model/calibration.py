"""From the values of a model's decision functions to the probability of each class."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from svmkit.base.types import EPS, Array
from svmkit.model.decisions import Decision, decide_by_largest
from svmkit.model.evaluation import Estimate
from svmkit.model.scheme import OneVsOne, Scheme

CalibrationMethod = Literal["sigmoid", "coupling", "softmax"]

# As in LIBSVM. Pairs that are certain would leave a class with the probability 0.
LEAST_PAIR_PROBABILITY = 1e-7


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each decision function f has an entry in both arrays, and gives z = slope f + intercept.

    - "sigmoid", for two classes: z is the log-odds of the second.
    - "coupling", for one function per pair: z is the log-odds of the pair's second class.
    - "softmax", for one score per class: the probabilities are proportional to exp z.
    """

    method: CalibrationMethod
    slopes: Array
    intercepts: Array

    def __call__(self, values: Array) -> Array:
        """One row of probabilities for each row of values."""
        z = values.reshape(len(values), -1) * self.slopes + self.intercepts
        if self.method == "sigmoid":
            return np.asarray(scipy.special.expit(np.hstack([-z, z])))
        return np.asarray(
            scipy.special.softmax(z, axis=1) if self.method == "softmax" else _couple_pairs(z)
        )

    def decide(self, estimate: Estimate) -> Decision:
        """A `Decider` whose scores are the probabilities."""
        probabilities = self(estimate.values)
        n, k = probabilities.shape
        error = np.broadcast_to(estimate.error, estimate.values.shape).reshape(n, -1)
        worst = (error * self.slopes).max(axis=1, keepdims=True)
        # A probability depends on k of the values, and is itself rounded unless they are exact.
        carried = np.broadcast_to(k * (worst + (worst > 0) * k * EPS), (n, k))
        return decide_by_largest(Estimate(probabilities, carried))


def choose_method(scheme: Scheme | None, n_classes: int) -> CalibrationMethod:
    """The method for a model that splits its classes by this scheme."""
    if isinstance(scheme, OneVsOne):
        return "coupling"
    return "sigmoid" if n_classes == 2 else "softmax"


def _couple_pairs(z: Array) -> Array:
    """The p that minimises Σ (rⱼᵢ pᵢ - rᵢⱼ pⱼ)² with Σ p = 1, where rᵢⱼ = P(i | i or j).

    That is the second method of Wu, Lin and Weng (2004), who show that it gives p ≥ 0. The sum is
    pᵀQp, so p is proportional to (Q + 11ᵀ)⁻¹1, and that matrix is regular even where Q is not.
    """
    k = round((1 + np.sqrt(1 + 8 * z.shape[1])) / 2)
    first, second = OneVsOne(k).sides
    wins = np.clip(scipy.special.expit(z), LEAST_PAIR_PROBABILITY, 1 - LEAST_PAIR_PROBABILITY)
    r = np.zeros((len(z), k, k))
    r[:, second, first], r[:, first, second] = wins, 1 - wins
    Q = -r * r.transpose(0, 2, 1)
    Q[:, np.arange(k), np.arange(k)] = (r**2).sum(axis=1)
    p = np.maximum(np.linalg.solve(Q + 1, np.ones(k)), EPS)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
