"""SVMs in cvxpy notation. svmkit and plain cvxpy are both given these same functions.

`examples/gallery.py` has the sources of the formulations, and versions with more parameters.
"""

import cvxpy as cp
import numpy as np

from svmkit import from_cvxpy
from svmkit.base.types import Array, Matrix

GROUP_SIZE = 5
RADIUS, FLIP_COST = 0.01, 1.0


def list_groups(d: int) -> list[slice]:
    return [slice(j, j + GROUP_SIZE) for j in range(0, d, GROUP_SIZE)]


def draw_axes(n: int, d: int) -> Array:
    """The half-axes of an ellipsoid round each row. No two are alike, so no cone can be shared."""
    return np.random.default_rng(4).uniform(0.05, 0.2, (n, d))


@from_cvxpy
def GroupLasso(X: Matrix, y: Array, w: cp.Variable, b: cp.Variable) -> cp.Problem:
    penalty = sum(cp.norm(w[group]) for group in list_groups(X.shape[1]))
    return cp.Problem(cp.Minimize(penalty + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))))


@from_cvxpy
def Wasserstein(X: Matrix, y: Array, w: cp.Variable, b: cp.Variable) -> cp.Problem:
    price, loss = cp.Variable(), cp.Variable(len(y), nonneg=True)
    margin = cp.multiply(y, X @ w + b)
    constraints = [1 - margin <= loss, 1 + margin - FLIP_COST * price <= loss, cp.norm(w) <= price]
    return cp.Problem(cp.Minimize(RADIUS * price + cp.sum(loss) / len(y)), constraints)


@from_cvxpy
def Ellipsoidal(X: Matrix, y: Array, w: cp.Variable, b: cp.Variable) -> cp.Problem:
    slack = cp.Variable(len(y), nonneg=True)
    worst_move = cp.norm(draw_axes(*X.shape) @ cp.diag(w), axis=1)
    margins = cp.multiply(y, X @ w + b) >= 1 - slack + worst_move
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(slack)), [margins])
