"""From the terms that a problem charges for w, to one penalty."""

import math

import numpy as np

from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.notation.recognition.lines import Lines
from svmkit.notation.recognition.row_loss import SAME_NUMBER
from svmkit.risk.penalties import ElasticNet, L1Norm, L2Norm, Penalty, SquaredL2Norm
from svmkit.risk.program import NotRecognised


class WeightCost:
    """Adds up terms. `length` is the multiple of ‖w‖₂."""

    def __init__(self) -> None:
        self.length = 0.0
        # The multiples of |wⱼ| and of wⱼ², where wⱼ is above 0 and where it is below.
        self._slopes = self._curvatures = np.zeros((2, 1))

    def add_lines(self, lines: Lines, weight: Array) -> None:
        """Each entry's largest line."""
        self._slopes = self._slopes + weight * _find_slopes(lines)

    def add_squares(self, magnitudes: Lines, weight: Array) -> None:
        self._curvatures = self._curvatures + weight * _find_slopes(magnitudes) ** 2

    def finish(self) -> tuple[Penalty, float]:
        """The penalty, and the multiple of it that is charged."""
        ridge, l1, l2 = 2 * _read_common(self._curvatures), _read_common(self._slopes), self.length
        unit = ridge + l1 + l2
        if not 0 < unit < math.inf:
            raise NotRecognised("it has no penalty on w")
        if l2 and (ridge or l1):
            raise NotRecognised("it adds ‖w‖₂ to another penalty")
        if ridge and l1:
            return ElasticNet(l1 / unit), unit
        return SquaredL2Norm() if ridge else L1Norm() if l1 else L2Norm(), unit


def _find_slopes(lines: Lines) -> Array:
    """Those of each entry's largest line, going up from 0 and going down."""
    if lines.coefficients[:, 1:].any():
        raise NotRecognised("its penalty adds something to w")
    p = lines.coefficients[:, 0]
    return np.array([p.max(axis=0), -p.min(axis=0)])


def _read_common(costs: Array) -> float:
    if np.ptp(costs) > SAME_NUMBER * max_abs(costs):
        raise NotRecognised("its penalty is not the same for every weight and for either sign")
    return float(costs[0, 0])
