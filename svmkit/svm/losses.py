"""The losses of scikit-learn's regressors that no named formulation has."""

from dataclasses import dataclass

import numpy as np

from svmkit.risk.losses import EpsilonInsensitive, Loss
from svmkit.risk.parts.ramps import Ramp


@dataclass(frozen=True)
class SquaredEpsilonInsensitive(EpsilonInsensitive):
    """C max(0, |y - f(x)| - ε)²."""

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(np.inf, 1 / (2 * self.C), sign, self.epsilon) for sign in (1.0, -1.0))


@dataclass(frozen=True)
class WithinTube(Loss):
    """The constraint |y - f(x)| ≤ ε on every row, which is what an infinite C asks for."""

    epsilon: float
    task = "regression"

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(np.inf, sign=sign, offset=self.epsilon) for sign in (1.0, -1.0))
