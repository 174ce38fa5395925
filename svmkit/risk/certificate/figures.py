"""The evidence that a model is optimal."""

import math
from dataclasses import dataclass
from typing import Literal

# An infeasible point can undercut the optimum by its violation times a multiplier, so violations
# are held to a tolerance this much tighter than the gap's.
_FEASIBILITY = 1e3


@dataclass(frozen=True)
class Certificate:
    """The optimum lies between `objective`, recomputed on the caller's rows, and `bound`.

    `primal_residual` is the largest relative violation of a constraint. `dual_residual` is how far
    the solver's multipliers were from feasible; the bound uses them only after repair.
    `net_gap` is the gap without a large term of the objective that no model near the optimum can
    change, such as the loss of a far outlier; it is 0 if there is no such term.

    Where the multipliers give no bound, the certificate `rests_on` residuals: `bound` is infinite,
    and `residual` is the worst relative miss of the conditions for an optimum.
    """

    objective: float
    bound: float
    primal_residual: float = 0.0
    dual_residual: float = 0.0
    tol: float = 1e-6
    net_gap: float = 0.0
    residual: float | None = None

    @property
    def rests_on(self) -> Literal["duality bound", "residuals"]:
        return "duality bound" if self.residual is None else "residuals"

    @property
    def gap(self) -> float:
        """|objective - bound| / |objective|, or `residual` in its place; at least `net_gap`."""
        if self.residual is not None:
            return max(self.residual, self.net_gap)
        if self.objective == self.bound:
            return self.net_gap
        gap = abs(self.objective - self.bound) / abs(self.objective) if self.objective else math.inf
        return math.inf if math.isnan(gap) else max(gap, self.net_gap)

    @property
    def error(self) -> float:
        """The one number that is held to `tol`."""
        return max(self.gap, _FEASIBILITY * self.primal_residual)

    @property
    def passed(self) -> bool:
        return self.error <= self.tol

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "not passed"
        if self.residual is None:
            evidence = f"bound={self.bound:.10g}, gap={self.gap:.1e}"
        else:
            evidence = f"no duality bound, residuals={self.gap:.1e}"
        return f"Certificate({verdict}, objective={self.objective:.10g}, {evidence})"
