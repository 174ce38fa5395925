"""The evidence that a model is optimal."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from svmkit.base.types import EPS, Array

Basis = Literal["stationarity", "solver's bound"]

FEASIBILITY = 1e3
"""Violations are held to a tolerance this much tighter than the gap's, since an infeasible point
can undercut the optimum by its violation times a multiplier."""
LIKELY_ROUNDING = 0.25
"""The share of a bound on rounding that is allowed for, since few roundings come near theirs."""
# A bound on the rounding of an objective is far below the tolerance at this share of it. Actual
# roundings mostly cancel, and are far smaller again.
_NEGLIGIBLE_ROUNDING = 0.1


@dataclass(frozen=True)
class Certificate:
    """svmkit's own evidence that a model is optimal, which is `model.certificate`.

    The optimum lies between `objective` and `bound`. Where the solver's multipliers give no bound,
    the certificate `rests_on` residuals, which say how nearly the conditions for an optimum hold.

    Attributes:
        objective: The model's objective, recomputed on the caller's rows.
        bound: A value that no model can beat, from the dual problem. It is infinite if there is
            none.
        primal_residual: The largest relative violation of a constraint.
        dual_residual: How far the solver's multipliers were from feasible. The bound uses them only
            after repair.
        tol: The tolerance that the fit was given.
        net_gap: The gap without a large term of the objective that no model near the optimum can
            change, such as the loss of a far outlier. It is 0 if there is no such term.
        residual: Without a bound, the worst relative miss of the conditions for an optimum. With
            one it is None. For a stationary point, it is the share by which the convex problem
            built at the model could still improve on it.
        basis: "stationarity" or "solver's bound", if that is what it `rests_on`; otherwise None.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> certificate = svmkit.fit(SoftMargin(), [[0], [2]], [0, 1]).certificate
        >>> round(certificate.objective, 4), round(certificate.bound, 4), certificate.passed
        (0.5, 0.5, True)
    """

    objective: float
    bound: float
    primal_residual: float = 0.0
    dual_residual: float = 0.0
    tol: float = 1e-6
    net_gap: float = 0.0
    residual: float | None = None
    basis: Basis | None = None

    def __post_init__(self) -> None:
        # NumPy's scalars print with their type, and make `passed` something that JSON refuses.
        for name, figure in vars(self).items():
            if figure is not None and name != "basis":
                object.__setattr__(self, name, float(figure))

    @property
    def rests_on(self) -> Literal["duality bound", "residuals"] | Basis:
        """The kind of evidence. Only a "duality bound" is svmkit's own proof of an optimum.

        The others are "residuals", "stationarity" where the problem is not convex, and a "solver's
        bound" where it has integers.
        """
        return self.basis or ("duality bound" if self.residual is None else "residuals")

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
        """The number that is held to `tol`: `gap`, or 1000 times `primal_residual` if larger."""
        return max(self.gap, FEASIBILITY * self.primal_residual)

    @property
    def passed(self) -> bool:
        """Whether `error` is at most `tol`. It is for every model that `fit` returns."""
        return self.error <= self.tol

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "not passed"
        if self.residual is None:
            evidence = f"{self.basis or 'bound'}={self.bound:.10g}, gap={self.gap:.1e}"
        elif self.basis == "stationarity":
            evidence = f"no bound, stationarity={self.gap:.1e}"
        else:
            evidence = f"no duality bound, residuals={self.gap:.1e}"
        return f"Certificate({verdict}, objective={self.objective:.10g}, {evidence})"


def measure_distance(objective: Array | float, bound: Array | float) -> Array:
    """From the objective to the bound, and at least the rounding in which that could be lost."""
    return np.asarray(np.abs(objective - bound) + 2 * EPS * np.abs(objective))


def is_negligible(rounding: Array | float, objective: Array | float, tol: float) -> Array:
    """Whether an objective that may be off by as much as `rounding` can be taken as it is."""
    return np.asarray(rounding <= _NEGLIGIBLE_ROUNDING * tol * np.abs(objective))
