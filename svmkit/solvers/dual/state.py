"""A point of the dual, with the scores that give its gradient."""

from dataclasses import replace

import numpy as np

from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import EPS, Array
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.data.rows import Rows
from svmkit.kernels.matrix.factors import convex_block
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.dual import DualForm
from svmkit.risk.objective import Risk

# Multipliers that miss their equalities by this share are repaired.
_DRIFT = 1e-13
# The scores are worked out afresh once β has travelled this many times its own size.
_MOST_TRAVEL = 100.0
# A solver leaves multipliers just inside their bounds. Unrefined, this share away is on them.
_NEAR_BOUND = 1e-5
# Multipliers mostly cancel, so at first each is expected to move f by this many margins by itself.
_FIRST_REACH = 100
# Solvers lose as many digits as a cap lies units away, so a block's caps are no farther than this.
_FARTHEST_CAP = 1e4


class DualState:
    """The multipliers `a` of the problem with penalty ridge · ‖w‖²/2, and `scores` = Kβ.

    `b` and `level` are the latest estimates of the equalities' multipliers. While rows are shrunk
    away, their scores are stale.
    """

    def __init__(self, risk: Risk, rows: Rows, gram: Gram, is_refined: bool = True) -> None:
        self._near = 0.0 if is_refined else _NEAR_BOUND
        self.risk, self.rows, self.gram = risk, rows, gram
        self.form = DualForm(risk, rows)
        self.a, self.scores = np.zeros(len(self.form.row)), np.zeros(len(rows))
        self.ridge, self.b, self.level = 1.0, 0.0, 0.0
        self.travel = 0.0
        """Σ|Δβ| since the scores were computed afresh."""
        self._gain = float(np.abs(self.form.gain).mean())
        self._kernel_size = 0.0
        self._shift = np.empty(0)
        """How the latest block's matrix was centred, which moves its intercept."""
        self.shrink(np.arange(len(self.a)))

    @property
    def multipliers(self) -> Array:
        return self.a.reshape(-1, len(self.rows))

    @property
    def beta(self) -> Array:
        return np.bincount(self.form.row, self.form.direction * self.a, len(self.rows))

    @property
    def unit(self) -> float:
        """The magnitude of f near the margin."""
        return self._gain + abs(self.level) or 1.0

    @property
    def n_free(self) -> int:
        return int(((self.a > 0) & (self.a < self.form.cap)).sum())

    @property
    def drift(self) -> float:
        """A bound on the rounding that the scores have gathered since they were computed afresh."""
        return EPS * self.travel * max_abs(self.gram.sizes)

    def refresh(self) -> None:
        self.scores, self.travel = self.gram.product(self.beta), 0.0

    def repair(self) -> None:
        """Remove what rounding, or a poor block, has added up to."""
        valid = restore_dual_feasibility(self.risk, self.rows, self.multipliers).ravel()
        has_drifted = max_abs(valid - self.a) > _DRIFT * max_abs(self.a)
        if has_drifted:
            self.a = valid
        if has_drifted or self.travel > _MOST_TRAVEL * np.abs(self.beta).sum():
            self.refresh()

    def adopt(self, alpha: Array) -> None:
        """Go to the feasible multipliers nearest to these net ones."""
        a = self.risk.split_alpha(alpha)
        self.a = restore_dual_feasibility(self.risk, self.rows, a).ravel()
        self.refresh()
        self.shrink(self.active)

    def shrink(self, active: Array) -> None:
        """Follow only the variables `active`, until `unshrink`."""
        self.active, self._before = active, self.beta
        followed = np.bincount(self.form.row[active], minlength=len(self.rows)) > 0
        self._followed, self._stale = np.flatnonzero(followed), np.flatnonzero(~followed)
        self._X = self.rows.X[self._followed] if len(self._stale) else self.rows.X

    def unshrink(self) -> None:
        if len(stale := self._stale):
            self.scores[stale] += self.gram.product(self.beta - self._before, self.rows.X[stale])
        self.shrink(np.arange(len(self.a)))

    def gradient(self) -> Array:
        """Of the Lagrangian, for the active variables: positive where a should rise."""
        form, index = self.form, self.active
        f = self.scores[form.row[index]] / self.ridge + self.b
        excess = form.gain[index] + self.level - form.direction[index] * f
        return np.asarray(excess - form.softness[index] * self.a[index])

    def violations(self) -> Array:
        """Positive where an active variable should move, and negative by its room where not."""
        gradient, a, cap = self.gradient(), self.a[self.active], self.form.cap[self.active]
        near = self._near and self._near * np.minimum(cap, max_abs(self.a))
        return np.where(a <= near, gradient, np.where(a >= cap - near, -gradient, np.abs(gradient)))

    def block_problem(self, index: Array) -> Problem:
        """The dual in the variables `index`, the others staying as they are."""
        own = self.form.row[index]
        K, self._shift = convex_block(self.gram[own])
        self._kernel_size = max(self._kernel_size, max_abs(K.diagonal()))
        problem = self.form.block(index, K, self.a, self.scores[own], self.ridge)
        near_caps = np.minimum(problem.ub, _FARTHEST_CAP * self.units(index)["alpha"])
        return replace(problem, ub=np.where(problem.ub < np.inf, near_caps, np.inf))

    def is_held_back(self, index: Array, block: Problem) -> bool:
        """Whether a variable has come near a cap of `block` that is not its own."""
        return bool(((self.a[index] > block.ub / 2) & (block.ub < self.form.cap[index])).any())

    def units(self, index: Array) -> dict[str, Array]:
        first = _FIRST_REACH * self.unit * self.ridge / (self._kernel_size or 1.0)
        typical = max_abs(self.a) or first
        return {"alpha": np.minimum(self.form.cap[index], typical)}

    def equality_multipliers(self) -> Array:
        duals = {"balance": self.b, "mass": -self.level}
        return np.array([duals[name] for name in self.form.equalities])

    def move(self, index: Array, solution: ConicIterate) -> None:
        """Adopt the solution of the latest `block_problem(index)`."""
        form, gram = self.form, self.gram
        step = form.direction[index] * (solution.x - self.a[index])
        self.a[index] = solution.x
        moved = form.row[index[step != 0]]
        change = gram.kernel.apply(self._X, gram.landmarks[moved], step[step != 0])
        self.scores[self._followed] += change
        self.travel += np.abs(step).sum()
        multipliers = dict(zip(form.equalities, solution.z.tolist(), strict=True))
        if "balance" in multipliers:
            self.b = multipliers["balance"] - float(self._shift @ step) / self.ridge
        self.level = -multipliers.get("mass", 0.0)

    def fill(self, excess: Array, mass: float) -> None:
        """From 0, put the variables of largest `excess` at their caps, meeting the equalities."""
        form = self.form
        signs = ([-1], [1]) if self.risk.intercept else ([-1, 1],)
        sides = [np.flatnonzero(np.isin(form.direction, sign)) for sign in signs]
        share = (self.risk.margin.reward or mass) / len(sides)
        share = min(share, *(form.cap[side].sum() for side in sides))
        for side in sides if share else ():
            order = side[np.argsort(-excess[side])]
            cap = np.minimum(form.cap[order], share)
            self.a[order] = np.clip(share - (np.cumsum(cap) - cap), 0.0, cap)
        self.scores[self._followed] = self.gram.product(self.beta, self._X)
