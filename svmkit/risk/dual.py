"""The dual QP of a risk whose penalty is ½‖w‖²."""

import numpy as np

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.memory import require_memory
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.problem import Problem
from svmkit.data.rows import Rows
from svmkit.risk.objective import Risk

# Checking, scaling and stating the matrix hold about five copies of it.
_BYTES_PER_ENTRY = 40.0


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

    def block(self, index: Array, K: Array, a: Array, scores: Array, ridge: float = 1.0) -> Problem:
        """The problem in the variables `index`, the others staying at `a`, with K / ridge for K.

        K is the kernel matrix of those variables' rows, and `scores` is Kβ on the same rows.
        """
        direction, own = self.direction[index], a[index]
        Q = K * direction
        Q *= -direction[:, None] / ridge
        builder = ProblemBuilder("max")
        builder.variable("alpha", len(index), lb=0.0, ub=self.cap[index])
        builder.linear_cost("alpha", self.gain[index] - direction * scores / ridge - Q @ own)
        Q.flat[:: len(index) + 1] -= self.softness[index]
        builder.quadratic_cost("alpha", Q, trusted=True)
        for name, (row, total) in self.equalities.items():
            whole = len(index) == len(a)
            builder.equal(name, {"alpha": row[index][None]}, total if whole else row[index] @ own)
        return builder.build()


def require_memory_for_dual(form: DualForm, remedy: str) -> None:
    size = len(form.row)
    require_memory(_BYTES_PER_ENTRY * size**2, f"The whole dual QP in {size:,} variables", remedy)
