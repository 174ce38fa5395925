"""The dual of a penalty plus a loss, in variables whose equalities are plain sums."""

import numpy as np

from svmkit.base.types import Array
from svmkit.dual.problem import DualProblem, Terms
from svmkit.risk.dual import DualForm


def choose_signs(form: DualForm) -> Array:
    """The variables are x = sign · a, where the signs are those of the first equality."""
    return next((signs for signs, _ in form.equalities.values()), np.ones(len(form.row)))


def state_dual(form: DualForm) -> DualProblem:
    """One equality with coefficients of ±1 comes to one tied group, and two come to two."""
    sign, equalities = choose_signs(form), list(form.equalities.values())
    group, totals = np.zeros(len(sign), np.intp), [total for _, total in equalities]
    if len(equalities) > 1:
        group[equalities[1][0] != sign] = 1
        totals = [(totals[0] + totals[1]) / 2, (totals[0] - totals[1]) / 2]
    has_fixed_mass = any((signs > 0).all() for signs, _ in equalities)
    return DualProblem(
        gain=form.gain * sign,
        softness=form.softness,
        low=np.where(sign > 0, 0.0, -form.cap),
        high=np.where(sign > 0, form.cap, 0.0),
        terms=Terms(form.row[None], (form.direction * sign)[None], int(form.row[-1]) + 1),
        group=group,
        totals=np.array(totals),
        unit=float(np.abs(form.gain).mean()),
        is_bounded=has_fixed_mass or bool(((form.cap < np.inf) | (form.softness > 0)).all()),
    )
