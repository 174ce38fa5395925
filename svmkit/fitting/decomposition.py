"""The dual, solved block by block, with no n x n matrix.

The backend solves for a few hundred multipliers at a time: the worst violators, and free ones kept
from the block before. Rows that are safely at a bound are shrunk away, and their scores are brought
up to date between epochs. A penalty other than ½‖w‖² is matched by a search over λ in λ‖w‖²/2.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmkit.backends.search import Search
from svmkit.backends.solving import by_residuals
from svmkit.core.matrices import largest
from svmkit.core.problem import Problem
from svmkit.core.refinement import refine
from svmkit.core.roots import rising_root
from svmkit.core.scaling import scale
from svmkit.core.solution import Attempt, Solution, Status
from svmkit.core.types import Array, Matrix
from svmkit.fitting.data import systematic
from svmkit.fitting.direct import Answer, Outcome
from svmkit.fitting.options import Options
from svmkit.formulations.composite import Composite
from svmkit.formulations.dual import DualForm
from svmkit.formulations.duality import repaired
from svmkit.formulations.gram import clipped
from svmkit.formulations.rows import Rows
from svmkit.kernels import Kernel

_WHOLE, _BLOCK, _LARGEST_BLOCK = 600, 200, 3000
_MOST_EPOCHS = 200
# A gap this small is the optimum itself, not merely a certified point.
_EXACT = 1e-11
TRACE = []
POWER = 0.1
PART = 100
FEWEST = 2500
BAND = 0.3
FRAC = 4
RIDGE = 1
ROUGH = 0.3
GOAL = 5


def has_dual(composite: Composite) -> bool:
    return (
        bool(composite.penalty.ridge(1.0))
        and not len(composite.allowed)
        and not composite.margin.depends_on_w
    )


class _Done(Exception):
    """Certified, out of time, or the backend can do no more."""


class Decomposition:
    """`landmarks[i]` stands for row i as the kernel's second argument."""

    def __init__(
        self,
        composite: Composite,
        rows: Rows,
        kernel: Kernel,
        landmarks: Matrix,
        certify: Callable[["Decomposition"], Answer],
        test_separability: Callable[["Decomposition"], None] | None,
        options: Options,
    ) -> None:
        self.composite, self.rows, self.kernel, self.landmarks = composite, rows, kernel, landmarks
        self.certify, self.options, self.form = certify, options, DualForm(composite, rows)
        self.untested = [test_separability] if composite.must_separate and test_separability else []
        self.random = np.random.default_rng(0)
        self.a = np.zeros(len(self.form.row))
        self.first_active: Array | None = None
        self.scores = np.zeros(len(rows))
        """Kβ. Between epochs it is exact for every row."""
        self.ridge, self.b, self.level = 1.0, 0.0, 0.0
        self.size = len(self.a) if len(self.a) <= _WHOLE else _BLOCK
        self.block = np.empty(0, np.intp)
        self.kernel_size, self.failures, self.spare = 0.0, 0, 2
        self.travel = 0.0
        """Σ|Δβ| since the scores were last computed afresh, which bounds their rounding."""
        self.best: Answer | None = None
        self.attempts: list[Attempt] = []
        self.backend, self.route = "", ["dual"] + ["decomposed"] * (self.size < len(self.a))

    @property
    def multipliers(self) -> Array:
        return self.a.reshape(-1, len(self.rows))

    @property
    def beta(self) -> Array:
        return np.bincount(self.form.row, self.form.direction * self.a, len(self.rows))

    def refresh(self) -> None:
        self.scores, self.travel = self._product(self.rows.X, self.beta), 0.0

    def run(self) -> Outcome:
        penalty = self.composite.penalty

        def mismatch(log_ridge: float) -> float:
            self.ridge = float(np.exp(log_ridge))
            self._epochs()
            length = np.sqrt(max(self.beta @ self.scores, 0.0)) / self.ridge
            return log_ridge - float(np.log(penalty.ridge(length) or 1.0))

        with suppress(_Done):
            self._start()
            rising_root(
                lambda log_ridge: min(max(mismatch(log_ridge), -5), 5), 0.0, -40, 40, xtol=1e-13
            )
        outcome = Outcome(self.best, tuple(self.attempts))
        if outcome.error(self.composite) > self.options.tol:
            self._suspect()
        return outcome

    def _suspect(self) -> None:
        """At the first sign of trouble, a hard form's rows are tested: its dual may be unbounded."""
        if self.untested and not self.options.deadline.passed:
            self.untested.pop()(self)

    def _start(self) -> None:
        """Rows that a fit on a sample finds inside the margin start at their caps."""
        form, n = self.form, len(self.rows)
        excess, mass = self.random.random(len(self.a)), 0.0
        sides = (
            [form.direction == sign for sign in (-1, 1)]
            if self.composite.intercept
            else [form.direction != 0]
        )
        if n >= FEWEST and np.isfinite(form.cap).all() and not form.softness.any():
            excess = self._sample_excess()
            mass = float(form.cap @ (excess > 0))
            self.first_active = np.flatnonzero(
                np.abs(excess)
                <= max(BAND * self._unit(), np.quantile(np.abs(excess), self.size / len(excess)))
            )
        share = min(
            (self.composite.margin.reward or mass) / len(sides),
            *(form.cap[side].sum() for side in sides),
        )
        for side in sides if share else ():
            order = np.flatnonzero(side)[np.argsort(-excess[side])]
            cap = np.minimum(form.cap[order], share)
            self.a[order] = np.clip(share - (np.cumsum(cap) - cap), 0.0, cap)
        self.refresh()

    def _sample_excess(self) -> Array:
        """Each variable's u under a rough fit on a quarter of the rows, with the same total weight."""
        groups = (
            [self.rows.weight * (self.rows.y == sign) for sign in (-1, 1)]
            if self.rows.signed
            else [self.rows.weight]
        )
        draws = [systematic(group, -(-np.count_nonzero(group) // FRAC), 0) for group in groups]
        index, weight = (np.concatenate(part) for part in zip(*draws, strict=True))
        part = replace(self.rows[index], weight=weight)
        rough = Decomposition(
            self.composite,
            part,
            self.kernel,
            self.landmarks[index],
            self.certify,
            None,
            self.options,
        )
        rough.ridge = self.ridge * RIDGE
        rough._start()
        with suppress(_Done):
            rough._epochs(enough=ROUGH)
        self.attempts, self.level = self.attempts + rough.attempts, rough.level
        f = rough._product(self.rows.X, rough.beta) / rough.ridge + rough.b
        return np.asarray(self.form.gain + rough.level - self.form.direction * f[self.form.row])

    def _product(self, X: Matrix, beta: Array) -> Array:
        used = np.flatnonzero(beta)
        return self.kernel.apply(X, self.landmarks[used], beta[used])

    def _gradient(self, index: Array | slice) -> Array:
        """Of the Lagrangian: positive where a should rise, and negative where it should fall."""
        form = self.form
        f = self.scores[form.row[index]] / self.ridge + self.b
        return np.asarray(
            form.gain[index]
            + self.level
            - form.direction[index] * f
            - form.softness[index] * self.a[index]
        )

    def _violations(self, index: Array | slice) -> Array:
        """Positive where a variable should move, and negative by its room where it need not."""
        gradient, a = self._gradient(index), self.a[index]
        return np.where(
            a <= 0, gradient, np.where(a >= self.form.cap[index], -gradient, np.abs(gradient))
        )

    def _epochs(self, enough: float = 0.0) -> None:
        """Solve the dual for the present λ. Raises `_Done` once the fit needs no more."""
        everything, worst, slow = np.arange(len(self.a)), [], 0
        for epoch in range(_MOST_EPOCHS):
            violation = self._violations(slice(None))
            worst.append(violation.max())
            unit = self._unit()
            if epoch and (
                worst[-1] <= max(enough, 1e-11) * unit or (self.size == len(self.a) and epoch > 1)
            ):
                return
            slow = slow + 1 if epoch > 1 and worst[-1] > worst[-2] / 2 else 0
            if slow > 2:
                self._suspect()
                if self.size >= min(len(self.a), _LARGEST_BLOCK) and slow > 10:
                    return
                if self.size < _LARGEST_BLOCK:
                    self.size, slow = min(2 * self.size, len(self.a), _LARGEST_BLOCK), 0
            if self.first_active is not None:
                active, self.first_active = self.first_active, None
                self._epoch(active, 0.3 * unit, finishing=False)
            elif not len(self.block) or self.size == len(self.a):
                self._epoch(everything, 0.0, finishing=False)
            else:
                active = np.flatnonzero(violation >= -min(worst[-1], 0.5 * unit))
                self._epoch(
                    active,
                    max(worst[-1] / GOAL, enough * unit * 0.8),
                    finishing=worst[-1] < 0.03 * unit,
                )
            if not enough:
                self._examine()
            elif self.options.deadline.passed:
                return

    def _unit(self) -> float:
        """The magnitude of f near the margin."""
        return float(np.abs(self.form.gain).mean() + abs(self.level)) or 1.0

    def _epoch(self, active: Array, goal: float, *, finishing: bool) -> None:
        rows = np.unique(self.form.row[active])
        X, before = (self.rows.X if len(rows) == len(self.rows) else self.rows.X[rows]), self.beta
        try:
            if finishing and self._finish(active, rows, X):
                return
            for count in range(2 * len(active) // self.size + 3):
                violation = self._violations(active)
                if count and (
                    violation.max() <= goal
                    or self.size == len(self.a)
                    or self.options.deadline.passed
                ):
                    break
                self.block = self._select(active, violation)
                self._update(self.block, self._by_backend, rows, X)
                if not goal:
                    break
        finally:
            if len(rows) < len(self.rows):
                others = np.setdiff1d(np.arange(len(self.rows)), rows, assume_unique=True)
                self.scores[others] += self._product(self.rows.X[others], self.beta - before)

    def _finish(self, active: Array, rows: Array, X: Matrix) -> bool:
        """Near the end, blocks converge slowly; refine all free variables together instead."""
        for _ in range(4):
            violation = self._violations(active)
            if violation.max() <= 1e-11 * self._unit():
                return True
            index = active[violation >= -violation.max() / 4]
            if len(index) > _LARGEST_BLOCK or not self._update(index, self._by_refinement, rows, X):
                return False
        return True

    def _select(self, active: Array, violation: Array) -> Array:
        if len(active) <= self.size:
            return active
        a, cap, direction = self.a[active], self.form.cap[active], self.form.direction[active]
        kept = self.block[
            (self.a[self.block] > 0) & (self.a[self.block] < self.form.cap[self.block])
        ]
        kept = kept[-(self.size // 2) :]
        # The equalities need partners: variables of each direction that can move each way.
        gradient, chosen = self._gradient(active), []
        for way, movable in ((1, a < cap), (-1, a > 0)):
            for sign in (1, -1):
                group = np.flatnonzero(movable & (direction == sign))
                chosen.append(group[_largest(way * gradient[group], max(self.size // PART, 1))])
        rising = direction * np.where(a <= 0, 1, np.where(a >= cap, -1, np.sign(gradient))) > 0
        # The very worst violators are neighbours, and mending one mends them all; chance spreads them.
        priority = np.where(
            violation > 0, np.abs(violation) ** POWER * self.random.random(len(a)), violation
        )
        for group in (np.flatnonzero(rising), np.flatnonzero(~rising)):
            chosen.append(group[_largest(priority[group], (self.size - len(kept)) // 2)])
        fresh = np.setdiff1d(active[np.concatenate(chosen)], kept)
        return np.concatenate([kept, fresh])

    def _update(
        self,
        index: Array,
        method: Callable[[Problem, Array], Solution | None],
        rows: Array,
        X: Matrix,
    ) -> bool:
        """Solve for the variables `index`, and update the scores of `rows`, whose features are X."""
        form, own = self.form, self.form.row[index]
        K = self.kernel(self.rows.X[own], self.landmarks[own])
        K = K if self.kernel.always_semidefinite else clipped(K)
        self.kernel_size = max(self.kernel_size, largest(K.diagonal()))
        solution = method(
            form.block(index, K / self.ridge, self.a, self.scores[own] / self.ridge), index
        )
        if solution is None:
            return False
        change = np.bincount(
            own, form.direction[index] * (solution["alpha"] - self.a[index]), len(self.rows)
        )
        self.a[index] = solution["alpha"]
        self.scores[rows] += self._product(X, change)
        self.travel += np.abs(change).sum()
        self.b = float(solution.dual("balance")[0]) if "balance" in form.equalities else 0.0
        self.level = -float(solution.dual("mass")[0]) if "mass" in form.equalities else 0.0
        self.route += solution.route
        TRACE.append((method.__name__, len(index), len(rows), np.count_nonzero(change)))
        return True

    def _units(self, index: Array) -> dict[str, Array]:
        typical = largest(self.a) or 100 * self._unit() * self.ridge / (self.kernel_size or 1.0)
        return {"alpha": np.minimum(self.form.cap[index], typical)}

    def _by_backend(self, problem: Problem, index: Array) -> Solution:
        units = self._units(index)
        search = Search(
            problem,
            self.options.backend,
            self.options.deadline,
            by_residuals,
            lambda size: {} if size else units,
        )
        for _ in search:
            if search.passed(1e-6):
                break
            self._suspect()
        self.attempts += search.attempts
        if search.best is None or not search.best.answer.residuals.primal <= 1e-3:
            raise _Done
        self.backend, solution = search.best.answer.backend, search.best.answer
        if not search.passed(1e-3):
            self.failures += 1
        return solution

    def _by_refinement(self, problem: Problem, index: Array) -> Solution | None:
        scaled = scale(problem, self._units(index), None)
        duals = {"balance": self.b, "mass": -self.level}
        z = np.array([duals[name] for name in self.form.equalities])
        point = refine(scaled.problem, *scaled.forward(self.a[index], z), self.options.deadline)
        if point is None:
            return None
        solution = Solution(problem, Status.INACCURATE, *scaled.back(*point), route=("refined",))
        verdict = by_residuals(solution, scaled)
        return verdict.answer if verdict.error <= 1e-6 else None

    def _examine(self) -> None:
        valid = repaired(self.composite, self.rows, self.multipliers).ravel()
        drifted = largest(valid - self.a) > 1e-13 * largest(self.a)
        if drifted:
            self.a = valid
        if drifted or self.travel > 100 * np.abs(self.beta).sum():
            self.refresh()
        with np.errstate(all="ignore"):
            answer = replace(
                self.certify(self), backend=self.backend, route=tuple(dict.fromkeys(self.route))
            )
        error = answer.error(self.composite)
        TRACE.append(
            (
                "epoch",
                error,
                self._violations(slice(None)).max(),
                self.ridge,
                int(((self.a > 0) & (self.a < self.form.cap)).sum()),
            )
        )
        self.options.progress.update(
            f"Solving the dual: gap {error:.0e}, {np.count_nonzero(self.a):,} support vectors"
        )
        if self.best is None or error <= self.best.error(self.composite):
            self.best = answer
        self.spare -= self.best.error(self.composite) <= self.options.tol
        if (
            error <= min(_EXACT, self.options.tol)
            or self.spare < 0
            or self.failures > 2
            or self.options.deadline.passed
        ):
            raise _Done


def _largest(values: Array, count: int) -> Array:
    return (
        np.arange(len(values)) if count >= len(values) else np.argpartition(-values, count)[:count]
    )
