"""The certificate under the penalty ½‖w‖², where the kernel matrix is at hand.

It is that of `kernel.py`, cut down to what this penalty needs, since a grid asks for thousands.
Here Ω*(v) in `bound.py` is ½βᵀKβ, which is always finite.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array
from svmkit.data.rows import Point, Rows
from svmkit.kernels.gram import Gram
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.certificate.figures import Certificate
from svmkit.risk.certificate.primal import with_best_intercept
from svmkit.risk.objective import Risk

# With βᵀKβ below this many times its rounding, w may be 0, and rounding may decide the labels.
_CLEAR_OF_ROUNDING = 1e4
# Lengthening w by this share of the tolerance costs little, and clears a solver's last violations.
_STRETCH = 0.01


class Certified(NamedTuple):
    """f = Σ βⱼ k(x, xⱼ) + b. The one weight of `point` is ‖w‖."""

    beta: Array
    point: Point
    gap: float


def certify_on_matrix(
    risk: Risk, rows: Rows, gram: Gram, a: Array, multiply: Callable[[Array], Array], tol: float
) -> Certified | None:
    """None unless the multipliers lead to a w ≠ 0 that is optimal to `tol`. `multiply` is β ↦ Kβ.

    Nothing is trusted: the multipliers are repaired, and the scores are computed from them.
    """
    a = restore_dual_feasibility(risk, rows, a)
    beta = risk.alpha(a) * rows.sign
    scores, rounding_error = multiply(beta), gram.rounding_error(beta)
    if not (squared := float(beta @ scores)) > _CLEAR_OF_ROUNDING * rounding_error:
        return None
    gain = sum(float(own @ risk.gain(ramp, rows)) for ramp, own in zip(risk.ramps, a, strict=True))
    bound = gain - risk.price(a, rows.weight) - (squared + rounding_error) / 2

    w, spread = np.sqrt([squared]), np.ones(1)
    line = Rows(scores[:, None] / w, rows.y, rows.weight, signed=rows.signed)
    primal = with_best_intercept(risk, line, w, spread)
    if not (gap := Certificate(primal.objective, bound).gap) <= tol:
        # Under a large C, rows that miss the margin by rounding cost more than stretching w does.
        primal = with_best_intercept(risk, line, w * (1 + _STRETCH * tol), spread)
        gap = Certificate(primal.objective, bound).gap
    return Certified(beta * (primal.point.w / w), primal.point, gap) if gap <= tol else None
