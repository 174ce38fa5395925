"""A shortcut along the way of majorisation, by quasi-Newton steps on the true objective.

A majorant is more curved than the objective, so its steps fall short, and many point the same way.
Nothing here is certified: it only chooses where the next majorant touches.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmkit.base.types import TINY, Array
from svmkit.data.chunks import LocalData
from svmkit.data.rows import Rows
from svmkit.risk.nonconvex_losses import NonConvexLoss
from svmkit.risk.penalties import Penalty
from svmkit.risk.problem import RiskProblem

MEMORY = 6
"""A leap stays in the span of so many of the latest points."""

# The kinks are rounded over this share of the margin, or a line search would stop at the first.
_WIDTH = 3e-3
_OPTIONS = {"maxfun": 15, "maxls": 8, "ftol": 0.0, "gtol": 0.0}
# Directions that are dependent to this share of a squared length are made of rounding.
_DEPENDENT = 1e-10


class Footprint(NamedTuple):
    """f on the rows, and w. With a kernel, w holds the coefficients of the rows."""

    f: Array
    w: Array
    b: float


@dataclass(frozen=True)
class Leaps:
    """`problem` has the rows with their own weights."""

    problem: RiskProblem
    penalty: Penalty
    loss: NonConvexLoss

    @property
    def are_possible(self) -> bool:
        """They hold a few numbers for each row, ignore constraints, and need a gradient."""
        problem, penalty = self.problem, self.penalty
        has_gradient = bool(penalty.ridge(1.0) or penalty.majorise(np.zeros(1)).split())
        return has_gradient and problem.data.is_local and not len(problem.risk.constraints)

    def extend(self, trail: Sequence[Footprint]) -> tuple[Array, Array]:
        """w and the residuals at a low point in the span of the trail, from its last point."""
        import scipy

        problem = self.problem
        assert isinstance(problem.data, LocalData)
        rows, unit = problem.data.source, problem.statistics.y_spread
        F, W = self._list_directions(trail)
        # In these coordinates the objective's curvature is about the same in all directions.
        curvature = float(self.loss.add_ramps(np.array([unit, -unit])).max()) / unit**2
        ridge = self.penalty.ridge(float(np.linalg.norm(W[0]))) or 0.0
        mixing = _orthonormalise(curvature * (F * rows.weight) @ F.T + ridge * W @ W.T)
        moves, turns = Rows((mixing @ F).T, rows.y, rows.weight, rows.signed), mixing @ W

        def place(c: Array) -> tuple[Array, Array]:
            return W[0] + c @ turns, moves.residual_of(F[0] + moves.scores(c), 0.0, 1.0)

        def evaluate(c: Array) -> tuple[float, Array]:
            w, r = place(c)
            value, slope = self.loss.smooth(r, _WIDTH * unit)
            gradient = turns @ self._differentiate(w) - (rows.weight * slope * rows.sign) @ moves.X
            return self.penalty.value(w) + float(rows.weight @ value), gradient

        if not len(mixing):
            return place(np.empty(0))
        origin = np.zeros(len(mixing))
        return place(
            scipy.optimize.minimize(
                evaluate, origin, jac=True, method="L-BFGS-B", options=_OPTIONS
            ).x
        )

    def _list_directions(self, trail: Sequence[Footprint]) -> tuple[Array, Array]:
        """Their f and w: the last point, the moves that led to it, and the intercept."""
        F, W, b = (np.array(each) for each in zip(*trail, strict=True))
        # Differences keep more digits than the points themselves.
        F, W, b = (np.concatenate([M[-1:], np.diff(M, axis=0)]) for M in (F, W, b))
        if self.problem.kernel is not None:
            # Short vectors with the same inner products stand for the kernel's w.
            products = W @ (F - b[:, None]).T
            scale = np.sqrt(np.maximum(products.diagonal(), TINY))
            values, vectors = np.linalg.eigh((products + products.T) / 2 / scale / scale[:, None])
            W = scale[:, None] * vectors * np.sqrt(np.maximum(values, 0.0))
        if self.problem.risk.intercept:
            F, W = np.vstack([F, np.ones(F.shape[1])]), np.vstack([W, np.zeros(W.shape[1])])
        return F, W

    def _differentiate(self, w: Array) -> Array:
        if ridge := self.penalty.ridge(float(np.linalg.norm(w))):
            return ridge * w
        terms = self.penalty.majorise(w).split()
        assert terms is not None
        return np.asarray(terms.l1 * np.sign(w) + terms.ridge * w)


def _orthonormalise(products: Array) -> Array:
    """M such that M times some vectors is orthonormal, from their inner products."""
    scale = (products.diagonal() > 0) / np.sqrt(np.maximum(products.diagonal(), TINY))
    values, vectors = np.linalg.eigh(products * scale * scale[:, None])
    kept = values > _DEPENDENT
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T * scale)
