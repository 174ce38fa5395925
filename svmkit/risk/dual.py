"""The dual QP of a risk whose penalty is ½‖w‖², and the search for λ that serves the others."""

import math
from collections.abc import Callable

import numpy as np

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.memory import require_memory
from svmkit.base.roots import rising_root
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.problem import Problem
from svmkit.data.rows import Rows
from svmkit.risk.objective import Risk
from svmkit.risk.penalties import Penalty

# Checking, scaling and stating the matrix hold about five copies of it.
_BYTES_PER_DUAL_ENTRY = 40.0
# log λ is sought this far from 0, in steps that assume a mismatch of at most the second number.
_LARGEST_LOG_RIDGE, _LARGEST_MISMATCH = 40.0, 5.0
# The certificate usually ends the search first, so its own accuracy is near to rounding.
_FINEST_STEP = 1e-13


class DualForm:
    """max gain·a - ½ Σ softness · a² - ½ βᵀKβ over 0 ≤ a ≤ cap and the certificate's equalities.

    There is one variable for each ramp and row, and a row's β is the sum of its direction · a.
    """

    def __init__(self, risk: Risk, rows: Rows) -> None:
        if not risk.is_quadratic:
            raise UnsupportedProblemError(
                f"The dual of the loss {risk.loss!r} is no QP. Fit the primal, without raw."
            )
        n, ramps = len(rows), risk.ramps
        self.row = np.tile(np.arange(n), len(ramps))
        self.direction = risk.directions(rows).ravel()
        self.gain = np.concatenate([risk.gain(ramp, rows) for ramp in ramps])
        self.cap = risk.caps(rows).ravel()
        weight = np.where(rows.weight > 0, rows.weight, 1.0)
        self.softness = np.concatenate([ramp.softness / weight for ramp in ramps])
        self.equalities: dict[str, tuple[Array, float]] = {}
        if risk.intercept:
            self.equalities["balance"] = (self.direction, 0.0)
        if risk.margin.reward:
            self.equalities["mass"] = (np.ones(len(self.row)), risk.margin.reward)

    @property
    def has_plain_caps(self) -> bool:
        """Whether a row beyond its kink has its multiplier at a finite cap, as under the hinge."""
        return bool(np.isfinite(self.cap).all() and not self.softness.any())

    def build(self, K: Array) -> Problem:
        """The whole problem. K is the kernel matrix of the variables' rows."""
        Q = K * self.direction
        Q *= -self.direction[:, None]
        Q.flat[:: len(Q) + 1] -= self.softness
        builder = ProblemBuilder("max")
        builder.variable("alpha", len(Q), lb=0.0, ub=self.cap)
        builder.linear_cost("alpha", self.gain)
        builder.quadratic_cost("alpha", Q, trusted=True)
        for name, (row, total) in self.equalities.items():
            builder.equal(name, {"alpha": row[None]}, total)
        return builder.build()


def require_memory_for_dual(form: DualForm, remedy: str) -> None:
    size = len(form.row)
    require_memory(
        _BYTES_PER_DUAL_ENTRY * size**2, f"The whole dual QP in {size:,} variables", remedy
    )


def search_ridge(
    penalty: Penalty, solve: Callable[[float], float | None], first: float, accuracy: float = 0.0
) -> None:
    """Solve for the λ that suits the length of its own w, to this `accuracy` in log λ.

    `solve(λ)` solves the dual for the penalty λ‖w‖²/2 and gives βᵀKβ, or None to end the search.
    For ½‖w‖² the `first` λ, which is 1, suits at once.
    """

    def measure_mismatch(log_ridge: float) -> float:
        ridge = math.exp(log_ridge)
        if (squared := solve(ridge)) is None:
            return 0.0
        mismatch = log_ridge - math.log(penalty.ridge(max(squared, 0.0) ** 0.5 / ridge) or 1.0)
        if abs(mismatch) <= accuracy:
            return 0.0
        return min(max(mismatch, -_LARGEST_MISMATCH), _LARGEST_MISMATCH)

    start = min(max(math.log(first), -_LARGEST_LOG_RIDGE), _LARGEST_LOG_RIDGE)
    rising_root(measure_mismatch, start, -_LARGEST_LOG_RIDGE, _LARGEST_LOG_RIDGE, xtol=_FINEST_STEP)
