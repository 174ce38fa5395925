"""The multipliers of a linear problem with the penalty ½‖w‖², and what is kept in step with them.

The problem is `DualForm`'s. Its equalities are held by an augmented Lagrangian: each has a price,
which tends to b or to minus the level, and a penalty on its excess. A step in one multiplier then
needs only its own row.

Where Σ direction · a is fixed, moving all rows by the same μ changes only that price. So the rows
are read as x - μ for their mean μ, without being changed. That removes the one direction that all
rows share, which would otherwise slow every step. Under constraints μ is 0, since a step along it
would have to clip every feature.
"""

import math

import numpy as np

from svmkit.backends.coordinate.linear import loops as loops
from svmkit.backends.coordinate.linear.constraint_rows import ConstraintRows
from svmkit.backends.coordinate.linear.newton_finish import multiply_pairs
from svmkit.backends.coordinate.linear.packed import pack
from svmkit.base.roots import rising_root
from svmkit.base.types import TINY, Array
from svmkit.risk.dual import DualForm
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem

# Any μ is valid, and the mean of so many rows is as good as that of all.
_AVERAGED_ROWS = 256
# A penalty's weight, as a share of a row's curvature. More would shorten every step.
_STIFFNESS = 0.01
# A row whose features are all clipped has no curvature. It is given this share, for a finite step.
_FLATTEST = 1e-3
# A line search needs no more digits than the Newton step after it will keep.
_STEP_ACCURACY = 1e-3


class DescentState:
    def __init__(self, problem: RiskProblem) -> None:
        self.problem, rows = problem, problem.rows
        self.form = form = DualForm(problem.risk, rows)
        self.X = pack(rows.X)
        n, d = rows.X.shape
        constraints = problem.risk.constraints
        self.is_constrained = bool(len(constraints))

        # With one class, the mass is itself the sum of direction · a.
        reward, intercept = problem.risk.margin.reward, problem.risk.intercept
        self.mass_is_balance = bool(reward and not intercept and (form.direction > 0).all())
        self.totals = np.array([reward, 0.0] if self.mass_is_balance else [0.0, reward])
        self.is_held = np.array([intercept or self.mass_is_balance, self.totals[1] > 0])

        self.mean = np.zeros(d)
        if self.is_held[0] and not self.is_constrained:
            sample = np.arange(0, n, -(-n // _AVERAGED_ROWS))
            loops.add_rows(self.X, sample, np.full(len(sample), 1 / len(sample)), self.mean)
        products, squares, own = np.empty(n), np.empty(n), float(self.mean @ self.mean)
        loops.measure_rows(self.X, self.mean, products, squares)
        lengths = np.maximum(squares - 2 * products + own, 0.0)
        typical_length = float(lengths.mean()) or own or 1.0
        stiffness = _STIFFNESS * typical_length * self.is_held
        self.sides = sides = ConstraintRows(constraints, typical_length)

        def join(of_rows: Array, of_sides: Array | float) -> Array:
            return np.append(of_rows, np.broadcast_to(of_sides, len(sides))) if sides else of_rows

        lengths, softness = join(lengths[form.row], typical_length), join(form.softness, 0.0)
        v = np.zeros(d)
        box = loops.Box(v, v, np.empty(0), np.empty(0))
        if self.is_constrained:
            box = loops.Box(v, np.clip(v, *constraints.box), *constraints.box)
        self.dual = loops.Dual(
            join(form.row, sides.row),
            join(form.direction, sides.direction),
            join(form.gain, sides.gain),
            join(form.cap, np.inf),
            softness,
            centre_product=join((products - own)[form.row], 0.0),
            curvature=np.maximum(lengths + softness, TINY),
            least_curvature=np.maximum(_FLATTEST * lengths, TINY) if self.is_constrained else v[:0],
            a=np.zeros(len(lengths)),
            first_constraint=len(form.row),
            A=sides.packed,
            box=box,
            centre=np.array([own, 0.0]),
            excess=-self.totals,
            price=np.zeros(2),
            stiffness=stiffness,
            least_stiffness=stiffness.copy(),
            last_excess=np.full(2, np.inf),
            seed=np.ones(1, np.uint64),
        )
        self.side_index = np.arange(len(form.row), len(lengths))
        """The multipliers of the constraints."""
        self.pass_work: int = len(self.X.values) + loops.VISIT * n
        """The work of reading X and A once."""
        if sides:
            self.pass_work += self.work_on(self.side_index)

    @property
    def a(self) -> Array:
        """The multipliers of the rows of X."""
        return self.dual.a[: self.dual.first_constraint]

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
        a, w = self.a.copy(), self.w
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
        return np.asarray(self.dual.box.w - self.dual.excess[0] * self.mean)

    def recompute_w(self) -> Array:
        """`w`, with an exact 0 for each feature in which Σ direction · a · x is 0.

        The running sum has its rounding there, and the excess leaves a trace of μ.
        """
        v = self._sum_rows(np.arange(len(self.dual.a)), self.dual.a)
        w = np.where(v != 0, self.w, 0.0)
        return np.clip(w, self.dual.box.lower, self.dual.box.upper) if self.is_constrained else w

    def read_constraint_multipliers(self) -> Array:
        if not self.is_constrained:
            return np.empty(0)
        box = self.dual.box
        return self.sides.read_multipliers(self.dual.a[self.side_index], box.v - box.w)

    def _split(self, index: Array) -> tuple[Array, Array]:
        """The rows of X and of A that these multipliers, in rising order, belong to."""
        rows, count = self.dual.row[index], np.searchsorted(index, self.dual.first_constraint)
        return rows[:count], rows[count:]

    def _sum_rows(self, index: Array, a: Array) -> Array:
        """Σ direction · a · x over these multipliers, in rising order."""
        (rows, sides), v = self._split(index), np.zeros(len(self.mean))
        factors = self.dual.direction[index] * a
        loops.add_rows(self.X, rows, factors[: len(rows)], v)
        if len(sides):
            loops.add_rows(self.dual.A, sides, factors[len(rows) :], v)
        return v

    def objective(self) -> float:
        """The augmented Lagrangian at the present prices, which is near the dual objective."""
        dual, w = self.dual, self.w
        linear = dual.a @ (dual.gain - dual.softness * dual.a / 2)
        conjugate = w @ (dual.box.v - w / 2) if self.is_constrained else w @ w / 2
        penalties = (dual.price + dual.stiffness * dual.excess / 2) @ dual.excess
        return float(linear - conjugate - penalties)

    def search_line(self, index: Array, step: Array, slope: float) -> float:
        """The best share of a Newton step that begins with this slope. Without a box it is 1."""
        dual, box = self.dual, self.dual.box
        if not (self.is_constrained and slope > 0):
            return 1.0
        move, of_rows = self._sum_rows(index, step), step * (index < dual.first_constraint)
        excess = np.array([dual.direction[index] @ of_rows, of_rows.sum()])
        curvature = dual.softness[index] @ step**2 + dual.stiffness @ excess**2

        def measure_fall(log_share: float) -> float:
            share = math.exp(log_share)
            w = np.clip(box.v + share * move, box.lower, box.upper)
            return float(share * curvature + move @ (w - box.w)) / slope - 1

        if measure_fall(0.0) <= _STEP_ACCURACY:
            return 1.0
        # This is the best share if nothing is clipped, and clipping only lowers the curvature.
        least = math.log(slope / (curvature + move @ move))
        return math.exp(rising_root(measure_fall, least, least, 0.0, xtol=_STEP_ACCURACY))

    def gradients(self, index: Array) -> Array:
        out = np.empty(len(index))
        loops.compute_gradients(self.X, self.dual, index, out)
        return out

    def move(self, index: Array, values: Array) -> None:
        loops.move_multipliers(self.X, self.dual, index, values)

    def work_on(self, index: Array) -> int:
        """The work of reading the rows of these multipliers, in rising order, once."""
        pairs = zip((self.X.starts, self.dual.A.starts), self._split(index), strict=True)
        entries = sum(int((starts[rows + 1] - starts[rows]).sum()) for starts, rows in pairs)
        return entries + loops.VISIT * len(index)

    def hessian(self, index: Array) -> Array:
        """Minus the second derivative of the augmented objective, in these rising multipliers."""
        dual, (rows, sides) = self.dual, self._split(index)
        centre_product, direction = dual.centre_product[index], dual.direction[index]
        further = self.sides.constraints.A[sides] if len(sides) else None
        is_unclipped = dual.box.w == dual.box.v if self.is_constrained else None
        H = multiply_pairs(self.problem.rows.X, rows, further, is_unclipped)
        of_rows, own = H[: len(rows), : len(rows)], centre_product[: len(rows)]
        of_rows -= own
        of_rows -= (own + dual.centre[0] - dual.stiffness[0])[:, None]
        H *= direction
        H *= direction[:, None]
        of_rows += dual.stiffness[1]
        H.flat[:: len(index) + 1] += dual.softness[index]
        return H
