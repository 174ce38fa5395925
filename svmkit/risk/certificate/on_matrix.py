"""The figures of a fit under the penalty ½‖w‖², where the kernel matrix is at hand.

They are those of `kernel.py`, cut down to what this penalty needs, since a grid asks for thousands.
Here Ω*(v) in `bound.py` is ½βᵀKβ, which is always finite.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array
from svmkit.data.rows import Point, Rows
from svmkit.risk.certificate.acceptance import Figures
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.certificate.certificate import is_negligible
from svmkit.risk.certificate.primal import with_best_intercept
from svmkit.risk.certificate.returned_function import estimate_offset_error, shift_loss
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem

# Lengthening w by this share of the tolerance costs little, and clears a solver's last violations.
_STRETCH = 0.01


class Measured(NamedTuple):
    """f = Σ βⱼ k(x, xⱼ) + b, and its figures. The one weight of `point` is ‖w‖."""

    beta: Array
    point: Point
    figures: Figures


class MatrixProblem(NamedTuple):
    """`risk` on the rows of `problem`. `multiply` is β ↦ Kβ, and `suspects` is `mark_suspects`."""

    problem: RiskProblem
    risk: Risk
    at_zero: float
    suspects: Array
    multiply: Callable[[Array], Array]

    def measure(self, a: Array, tol: float) -> Iterator[Measured]:
        """The function that the multipliers lead to, and then that function a little stretched.

        Nothing is trusted: the multipliers are repaired, and the scores are computed from them.
        """
        problem, risk, rows, gram = self.problem, self.risk, self.problem.rows, self.problem.gram
        a = restore_dual_feasibility(risk, rows, a)
        beta = risk.alpha(a) * rows.sign
        scores = self.multiply(beta)
        if not (squared := float(beta @ scores)) > 0:
            return
        bound = risk.dual_value(rows, a) - (squared + gram.rounding_error(beta)) / 2

        length, score_error = np.sqrt([squared]), gram.score_error(beta)
        line = Rows(scores[:, None] / length, rows.y, rows.weight, signed=rows.signed)
        steepest = sum(ramp.cap for ramp in risk.ramps) * float(problem.totals.sum())
        # Under a large C, rows that miss the margin by rounding cost more than stretching w does.
        for factor in (1.0, 1 + _STRETCH * tol):
            primal = with_best_intercept(risk, line, factor * length, np.ones(1))
            point, objective = primal.point, primal.objective
            error = score_error + estimate_offset_error(problem, point.b, point.level)
            rounding, penalty, constant = error * steepest, factor**2 * squared / 2, 0.0
            # Mostly the steepest slope shows that rounding is harmless, and no row need be read.
            if len(suspects := self.suspects) or not is_negligible(rounding, objective, tol):
                at_level, r = risk.at(point.level), line.residual(point)
                rounded_up = risk.regulariser(point) + shift_loss(at_level, r, rows.weight, error)
                rounding = rounded_up - objective
                constant = at_level.cost(r[suspects], rows.weight[suspects])[0]
            figures = Figures(objective, bound, rounding, penalty, self.at_zero, constant)
            yield Measured(factor * beta, point, figures)
