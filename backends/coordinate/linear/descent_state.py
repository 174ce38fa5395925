"""The multipliers of a linear problem with the penalty ½‖w‖², and what is kept in step with them.

The problem is `DualForm`'s. Its equalities are held by an augmented Lagrangian: each has a price,
which tends to b or to minus the level, and a penalty on its excess. A step in one multiplier then
needs only its own row.

Where Σ direction · a is fixed, moving all rows by the same μ changes only that price. So the rows
are read as x - μ for their mean μ, without being changed. That removes the one direction that all
rows share, which would otherwise slow every step.
"""

import numpy as np

from svmkit.backends.coordinate.linear import loops as loops
from svmkit.backends.coordinate.linear.newton_finish import multiply_pairs
from svmkit.backends.coordinate.linear.packed import pack
from svmkit.base.types import TINY, Array
from svmkit.risk.dual import DualForm
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem

# Any μ is valid, and the mean of so many rows is as good as that of all.
_AVERAGED_ROWS = 256
# A penalty's weight, as a share of a row's curvature. More would shorten every step.
_STIFFNESS = 0.01


class DescentState:
    def __init__(self, problem: RiskProblem) -> None:
        self.problem, rows = problem, problem.rows
        self.form = form = DualForm(problem.risk, rows)
        self.X = pack(rows.X)
        n, d = rows.X.shape
        self.pass_work: int = len(self.X.values) + loops.VISIT * n
        """The work of reading X once."""

        # With one class, the mass is itself the sum of direction · a.
        reward, intercept = problem.risk.margin.reward, problem.risk.intercept
        self.mass_is_balance = bool(reward and not intercept and (form.direction > 0).all())
        self.totals = np.array([reward, 0.0] if self.mass_is_balance else [0.0, reward])
        self.is_held = np.array([intercept or self.mass_is_balance, self.totals[1] > 0])

        self.mean = np.zeros(d)
        if self.is_held[0]:
            sample = np.arange(0, n, -(-n // _AVERAGED_ROWS))
            loops.add_rows(self.X, sample, np.full(len(sample), 1 / len(sample)), self.mean)
        products, squares, own = np.empty(n), np.empty(n), float(self.mean @ self.mean)
        loops.measure_rows(self.X, self.mean, products, squares)
        lengths = np.maximum(squares - 2 * products + own, 0.0)
        stiffness = _STIFFNESS * (float(lengths.mean()) or own or 1.0) * self.is_held
        self.dual = loops.Dual(
            form.row,
            form.direction,
            form.gain,
            form.cap,
            form.softness,
            centre_product=(products - own)[form.row],
            curvature=np.maximum(lengths[form.row] + form.softness, TINY),
            a=np.zeros(len(form.row)),
            v=np.zeros(d),
            centre=np.array([own, 0.0]),
            excess=-self.totals,
            price=np.zeros(2),
            stiffness=stiffness,
            least_stiffness=stiffness.copy(),
            last_excess=np.full(2, np.inf),
            seed=np.ones(1, np.uint64),
        )

    def start_from(self, start: RiskIterate) -> None:
        """Take the start's multipliers or, if it has none, those that its residuals suggest."""
        problem, risk, form, point = self.problem, self.problem.risk, self.form, start.point
        if start.alpha is not None:
            a = risk.split_alpha(problem.data.column(start.alpha)).ravel()
        elif risk.is_smooth:
            a = (risk.slopes(problem.rows.residual(point)) * problem.rows.weight).ravel()
        else:
            return
        # A poor guess can be far worse than none, so it is scaled back to where it is best.
        self.move(np.arange(len(a)), np.clip(a, 0.0, form.cap))
        a, w = self.dual.a.copy(), self.w
        linear, quadratic = float(form.gain @ a), float(w @ w + form.softness @ a**2)
        if not self.totals.any() and linear < quadratic:
            self.move(np.arange(len(a)), a * (max(linear, 0.0) / quadratic))
        offset = -point.level if self.mass_is_balance else point.b
        self.dual.price[:] = self.is_held * np.array([offset + self.mean @ point.w, -point.level])

    def scale_loss(self, factor: float) -> None:
        """Make the loss so many times as heavy. The multipliers at their caps follow them."""
        dual = self.dual
        is_capped = dual.a == dual.cap
        dual.curvature[:] += dual.softness * (1 / factor - 1)
        dual.softness[:] /= factor
        dual.cap[:] *= factor
        a = np.where(is_capped, dual.cap, np.minimum(dual.a, dual.cap))
        self.move(np.arange(len(a)), a)

    @property
    def w(self) -> Array:
        return np.asarray(self.dual.v - self.dual.excess[0] * self.mean)

    def recompute_w(self) -> Array:
        """`w`, with an exact 0 for each feature in which Σ direction · a · x is 0.

        The running sum has its rounding there, and the excess leaves a trace of μ.
        """
        dual, v = self.dual, np.zeros(len(self.mean))
        loops.add_rows(self.X, dual.row, dual.direction * dual.a, v)
        return np.where(v != 0, self.w, 0.0)

    def objective(self) -> float:
        """The augmented Lagrangian at the present prices, which is near the dual objective."""
        dual, w = self.dual, self.w
        linear = dual.a @ (dual.gain - dual.softness * dual.a / 2)
        return float(
            linear - w @ w / 2 - (dual.price + dual.stiffness * dual.excess / 2) @ dual.excess
        )

    def gradients(self, index: Array) -> Array:
        out = np.empty(len(index))
        loops.compute_gradients(self.X, self.dual, index, out)
        return out

    def move(self, index: Array, values: Array) -> None:
        loops.move_multipliers(self.X, self.dual, index, values)

    def work_on(self, index: Array) -> int:
        """The work of reading the rows of these multipliers once."""
        rows, starts = self.dual.row[index], self.X.starts
        return int((starts[rows + 1] - starts[rows]).sum()) + loops.VISIT * len(index)

    def hessian(self, index: Array) -> Array:
        """Minus the second derivative of the augmented objective, in these multipliers."""
        dual = self.dual
        centre_product, direction = dual.centre_product[index], dual.direction[index]
        H = multiply_pairs(self.problem.rows.X, dual.row[index])
        H -= centre_product
        H -= (centre_product + dual.centre[0] - dual.stiffness[0])[:, None]
        H *= direction
        H *= direction[:, None]
        H += dual.stiffness[1]
        H.flat[:: len(index) + 1] += dual.softness[index]
        return H
