"""Three losses, each as parts and in cvxpy notation, to show what the notation costs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from svmkit import formulations as f
from svmkit import from_cvxpy
from svmkit.base.types import Array, Matrix

TAU = 0.5
"""The slope of the pinball loss beyond the margin."""
REJECT_SLOPE = 3.0
"""How much steeper the reject-option loss is for a row on the wrong side."""


@dataclass(frozen=True)
class RejectOption(f.Loss):
    """C max(0, 1 - m, 1 - am) for the margin m, where a is `REJECT_SLOPE`."""

    C: float = 1.0

    def ramps(self) -> tuple[f.Ramp, ...]:
        return f.Ramp(self.C), f.Ramp((REJECT_SLOPE - 1) * self.C, offset=1.0)


def _minimise(w: cp.Variable, loss: cp.Expression) -> cp.Problem:
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss))


@from_cvxpy
def Pinball(X: Matrix, y: Array, w: cp.Variable, b: cp.Variable, C: float = 1.0) -> cp.Problem:
    r = 1 - cp.multiply(y, X @ w + b)
    return _minimise(w, C * cp.sum(cp.maximum(r, -TAU * r)))


@from_cvxpy
def SquaredHinge(X: Matrix, y: Array, w: cp.Variable, b: cp.Variable, C: float = 1.0) -> cp.Problem:
    return _minimise(w, C * cp.sum_squares(cp.pos(1 - cp.multiply(y, X @ w + b))))


@from_cvxpy
def Reject(X: Matrix, y: Array, w: cp.Variable, b: cp.Variable, C: float = 1.0) -> cp.Problem:
    m = cp.multiply(y, X @ w + b)
    return _minimise(w, C * cp.sum(cp.maximum(0, 1 - m, 1 - REJECT_SLOPE * m)))


class OwnLoss(NamedTuple):
    """`measure` gives each row's loss from its margin, for grading."""

    part: f.Loss
    in_cvxpy: Callable[..., f.Formulation]
    measure: Callable[[Array], Array]


OWN_LOSSES = {
    "pinball": OwnLoss(f.Pinball(tau=TAU), Pinball, lambda m: np.maximum(1 - m, TAU * (m - 1))),
    "squared-hinge": OwnLoss(f.SquaredHinge(), SquaredHinge, lambda m: np.maximum(1 - m, 0) ** 2),
    "reject-option": OwnLoss(
        RejectOption(), Reject, lambda m: np.maximum(1 - np.minimum(m, REJECT_SLOPE * m), 0)
    ),
}
