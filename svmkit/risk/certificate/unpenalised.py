"""Multipliers for a risk with unpenalised features, on which the bound needs Σαyx = Aᵀμ exactly.

A solver meets that only to its tolerance, which by itself would leave no bound at all.
"""

import numpy as np
import scipy.linalg

from svmkit.base.linalg.matrices import as_dense, scale_matrix
from svmkit.base.types import Array
from svmkit.data.rows import Rows
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.objective import Risk

# The correction solves a dense system with a row and a column for each feature.
_MOST_FEATURES = 1000
# Each round removes what the one before lost to rounding, or to the multipliers' limits.
_ROUNDS = 3


def cancel_gradient(risk: Risk, rows: Rows, a: Array, mu: Array) -> Array:
    """The rows' feasible multipliers `a`, corrected so that Σαyx - Aᵀμ is 0.

    That concerns the unpenalised features, or all if the penalty names none. The correction is by
    least squares, and each multiplier moves in proportion to its room within its limits. With too
    many such features `a` stays as it is, and only a refined point has a bound.
    """
    free = risk.penalty.find_unpenalised(risk.n_features)
    columns = free if len(free) else slice(None)
    X = rows.X[:, columns]
    if X.shape[1] > _MOST_FEATURES:
        return a
    cap = risk.caps(rows)
    direction = risk.directions(rows)
    resisted = (mu @ risk.constraints.A)[columns] if len(risk.constraints) else 0.0
    for _ in range(_ROUNDS):
        room = np.minimum(a, cap - a)
        row_room = room.sum(axis=0)
        if not 0 < row_room.sum() < np.inf:
            break
        # With an intercept, a step on centred features keeps Σαy as it is.
        centre = row_room @ X / row_room.sum() * risk.intercept
        H = as_dense(X.T @ scale_matrix(X, row_room))
        H = H - row_room.sum() * np.outer(centre, centre)
        unit = 1 / np.sqrt(np.where(H.diagonal() > 0, H.diagonal(), 1.0))
        v = (a * direction).sum(axis=0) @ X - resisted
        step = unit * (scipy.linalg.pinvh(H * np.outer(unit, unit)) @ (unit * v))
        a = restore_dual_feasibility(risk, rows, a - room * direction * (X @ step - centre @ step))
    return a
