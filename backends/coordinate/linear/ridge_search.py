"""Dual descent for a penalty on ‖w‖₂ other than ½‖w‖², such as that of the γ form.

At its optimum, such a penalty acts like ½‖w‖²/t for one number t. That is ½‖w‖² with a loss that is
t times as heavy, so descent runs on that problem while t is searched for by the secant method.
"""

import math

from svmkit.backends.coordinate.linear.dual_descent import DualDescent
from svmkit.base.deadline import Deadline
from svmkit.base.types import Array

# t moves once the error of the descent is below this share of the error in t.
_SETTLED_ERROR = 0.1
# The error in log t falls with a slope between -1 and 0. Its size at first, and at least.
_FIRST_SLOPE, _FLATTEST_SLOPE = 0.7, 0.05
# The most that log t moves in one step.
_LONGEST_STEP = 3.0
# Below this t, the optimum is taken to be w = 0.
_LEAST_FACTOR = 1e-30


class RidgeSearch:
    def __init__(self, descent: DualDescent) -> None:
        self.descent, self.factor = descent, 1.0
        self.error = 0.0
        """The logarithm of the t that the present w calls for, less that of `factor`."""
        self.last: tuple[float, float] | None = None
        """The latest step in log t, and the error before it."""

    @property
    def passes(self) -> float:
        return self.descent.passes

    def point(self) -> tuple[Array, Array, Array]:
        w, a, mu = self.descent.point()
        return w, a / self.factor, mu / self.factor

    def measure(self) -> float:
        gap, state = self.descent.measure(), self.descent.state
        w = state.w
        ridge = state.problem.risk.penalty.ridge(math.sqrt(w @ w))
        assert ridge
        self.error = -math.log(ridge * self.factor)
        return gap + abs(self.error) if self.factor > _LEAST_FACTOR else math.inf

    def improve(self, target: float, deadline: Deadline) -> None:
        descent = self.descent
        settled = (
            min(_SETTLED_ERROR * max(abs(self.error), target), _SETTLED_ERROR)
            ** descent.order_of_gap
        )
        if descent.gap <= settled:
            self._move_factor()
            descent.measure()
            settled *= _SETTLED_ERROR
        descent.improve(settled, deadline)

    def _move_factor(self) -> None:
        slope = _FIRST_SLOPE
        if self.last is not None and self.last[0]:
            slope = min(max((self.last[1] - self.error) / self.last[0], _FLATTEST_SLOPE), 1.0)
        step = min(max(self.error / slope, -_LONGEST_STEP), _LONGEST_STEP)
        self.last, self.factor = (step, self.error), self.factor * math.exp(step)
        self.descent.state.scale_loss(math.exp(step))
