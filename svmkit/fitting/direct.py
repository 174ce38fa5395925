"""Solving a composite on rows in memory: build, search, certify."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmkit.backends.search import Search, Verdict
from svmkit.core.refinement import refine
from svmkit.core.scaling import Scaled, scale
from svmkit.core.solution import Attempt, Solution, Status
from svmkit.core.types import Array
from svmkit.fitting.conditioning import Scales
from svmkit.fitting.options import Options
from svmkit.formulations.composite import Composite
from svmkit.formulations.duality import Bound, bounded, caps
from svmkit.formulations.primal import Primal, at_zero, settled
from svmkit.formulations.rows import Point, Rows
from svmkit.model.certificate import Certificate


@dataclass(frozen=True)
class Answer:
    """Both halves of a certificate, and how they were reached."""

    primal: Primal
    bound: Bound
    backend: str = ""
    route: tuple[str, ...] = ()

    def certificate(self, composite: Composite, tol: float = 0.0) -> Certificate:
        sign = 1.0 if composite.sense == "min" else -1.0
        violation = self.primal.violation
        if composite.must_separate and not self.primal.point.level > 0:
            violation = max(violation, 1.0)
        return Certificate(
            sign * self.primal.objective,
            sign * self.bound.value,
            violation,
            self.bound.residual,
            tol,
        )

    def error(self, composite: Composite) -> float:
        return self.certificate(composite).error


@dataclass(frozen=True)
class Outcome:
    """The best answer, if any solver call left a point, and all the calls."""

    answer: Answer | None
    attempts: tuple[Attempt, ...]

    def error(self, composite: Composite) -> float:
        return np.inf if self.answer is None else self.answer.error(composite)

    def or_better(self, other: "Outcome", composite: Composite) -> "Outcome":
        """The better answer of the two, with the calls of both."""
        keep = other.answer is None or self.error(composite) < other.error(composite)
        return Outcome(self.answer if keep else other.answer, self.attempts + other.attempts)


class Examiner:
    """Certifies points on one set of rows, and learns the magnitude of the optimum from them."""

    def __init__(self, composite: Composite, rows: Rows, scales: Scales) -> None:
        self.composite, self.rows, self.scales = composite, rows, scales
        self.zero = at_zero(composite, rows, scales.spread)
        self._size = np.inf if self.zero is None or composite.margin.reward else self.zero.objective

    @property
    def size(self) -> float | None:
        """An upper estimate of |optimum|."""
        if 0 < self._size < np.inf:
            return self._size
        return self.scales.first_size(self.composite) if self.composite.margin.reward else None

    def primal(self, w: Array) -> Primal:
        primal = settled(self.composite, self.rows, w, self.scales.spread, self.zero)
        if not self.composite.margin.reward and primal.violation < 1e-3 and primal.objective > 0:
            self._size = min(self._size, primal.objective)
        return primal

    def answer(self, w: Array, a: Array, mu: Array) -> Answer:
        primal = self.primal(w)
        bound = bounded(self.composite, self.rows, a, mu, primal.point.w, self.scales.spread)
        if self.composite.margin.reward and bound.value < 0:
            self._size = min(self._size, -bound.value)
        return Answer(primal, bound)

    def judge(
        self, solution: Solution, scaled: Scaled, fixed: Array | None = None
    ) -> Verdict[Answer]:
        composite = self.composite
        a = composite.multipliers(solution)
        a = a if fixed is None else np.hstack([a, fixed])
        answer = self.answer(solution["w"], a, composite.allowed.multipliers(solution))
        answer = replace(answer, backend=solution.backend, route=solution.route)
        certificate = answer.certificate(composite)
        return Verdict(certificate.error, answer, certificate.objective, self.size)

    def search(self, options: Options) -> Search[Answer]:
        problem, backend = self.composite.build(self.rows), options.backend
        return Search(
            problem,
            backend,
            options.deadline,
            self.judge,
            partial(self.scales.units, self.composite),
            self.size,
            options.audit,
        )

    def tilted(self, fixed: Array, guess: Point, options: Options) -> Outcome:
        """One call, with the multipliers of the last rows fixed so that those are a linear cost.

        As rows, merged ones outweigh the others a thousandfold, and a solver's relative tolerance
        then no longer resolves the rows that decide the answer.
        """
        composite, split = self.composite, len(self.rows) - fixed.shape[1]
        kept = self.rows[:split]
        problem = composite.build(kept, composite.tilted_frame(self.rows[split:], fixed))
        reward = composite.margin.reward
        whole = reward * abs(guess.level) if reward else self.size
        own = caps(composite, kept).sum() * self.scales.unit(composite, whole)
        size = max(min(own, whole or own), composite.penalty.value(guess.w))

        def judge(solution: Solution, scaled: Scaled) -> Verdict[Answer]:
            return replace(self.judge(solution, scaled, fixed), size=None)

        units = self.scales.units(composite, whole)
        search = Search(
            problem, options.backend, options.deadline, judge, lambda _: units, size, options.audit
        )
        next(iter(search))
        return outcome_of(search)

    def refined(self, answer: Answer, options: Options) -> Answer:
        """An answer from the dual, refined on the primal's active set, where w loses no digits."""
        composite, point = self.composite, answer.primal.point
        problem = composite.build(self.rows)
        scaled = scale(problem, self.scales.units(composite, self.size), self.size)
        x, z = composite.embed(problem, self.rows, point, answer.bound.a)
        result = refine(scaled.problem, *scaled.forward(x, z), options.deadline)
        if result is None:
            return answer
        solution = Solution(
            problem, Status.INACCURATE, *scaled.back(*result), backend=answer.backend
        )
        better = replace(self.judge(solution, scaled).answer, route=(*answer.route, "refined"))
        return min(better, answer, key=lambda candidate: candidate.error(composite))


def outcome_of(search: Search[Answer]) -> Outcome:
    return Outcome(search.best.answer if search.best else None, tuple(search.attempts))
