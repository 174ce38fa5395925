"""A structured problem handed to one of a backend's own methods: run it, and certify it."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from svmkit.backends.method import Method
from svmkit.base.compiled.compiling import NotCompiled, compile_seconds, optional_compiling
from svmkit.base.errors import DataError
from svmkit.conic.solution import Attempt, Status
from svmkit.risk.answer import Answer, ScoredAnswer
from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.certificate.kernel import certify_dual, certify_multipliers, drift_matters
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem, leave_in_place
from svmkit.solvers.interface import Context, Found, RiskSolver
from svmkit.solvers.step import Step


@dataclass(frozen=True)
class ByMethod(RiskSolver):
    """svmkit does nothing to an answer, so the certified gap is also the solver's own."""

    method: Method

    def refuses(self, problem: RiskProblem) -> str | None:
        return self.method.refuses(problem)

    def describe(self, problem: RiskProblem) -> Step:
        own = self.method
        return Step(own.name, own.action, uses_start=own.takes_start, solver=own.backend)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        context.progress.update(f"Solving on {problem.data.n:,} rows")
        answers = self.method.run(problem, context.tol, context.deadline, start)
        certify = partial(_certify_preferred, problem, context=context)
        return record_attempt(self.method, answers, certify, context)


class Claim(Protocol):
    """What a method says of its answer."""

    @property
    def status(self) -> Status: ...

    @property
    def native(self) -> str: ...

    @property
    def iterations(self) -> int: ...


A = TypeVar("A", bound=Claim)


def record_attempt(
    method: Method, answers: Iterator[A], certify: Callable[[A], Found], context: Context
) -> Iterator[Found]:
    """The certified answers of one run, which is one attempt. Compiling counts as translation."""
    place = None
    for answer, solving, compiling in _timed(answers, method.has_fallback):
        with np.errstate(all="ignore"):
            found = certify(answer)
        attempt = Attempt(
            method.backend,
            method.settings,
            answer.status,
            answer.native,
            compiling,
            solving,
            found.evidence.stated_objective,
            found.error,
            iterations=answer.iterations,
        )
        place = len(context.attempts) if place is None else place
        context.attempts[place : place + 1] = [attempt]
        context.progress.update(f"Solving: gap {found.error:.0e}")
        gap = found.evidence.gap
        yield replace(found, backend=method.backend, route=(method.name,), solver_gap=gap)


def _timed(answers: Iterator[A], has_fallback: bool) -> Iterator[tuple[A, float, float]]:
    """Each answer, with the seconds that solving and compiling have taken so far."""
    total = compiling = 0.0
    while True:
        began, compiled_before = time.perf_counter(), compile_seconds()
        try:
            with optional_compiling(has_fallback):
                answer = next(answers)
        except (StopIteration, NotCompiled):
            return
        total += time.perf_counter() - began
        compiling += compile_seconds() - compiled_before
        yield answer, total - compiling, compiling


def _certify_preferred(problem: RiskProblem, answer: Answer, context: Context) -> RiskCandidate:
    if context.sums_rows and answer.w is not None:
        found = certify_answer(problem, replace(answer, w=None), context.tol)
        if found.error <= context.tol:
            return found
    return certify_answer(problem, answer, context.tol)


def certify_answer(problem: RiskProblem, answer: Answer, tol: float) -> RiskCandidate:
    shape = len(problem.risk.ramps), problem.data.n
    if np.shape(answer.a) != shape:
        raise DataError(f"A method's multipliers have shape {np.shape(answer.a)}, not {shape}.")
    if (count := len(problem.risk.constraints)) and (answer.w is None or len(answer.mu) != count):
        raise DataError(f"Under these constraints, a method must give w, and mu of length {count}.")
    if problem.kernel is None and answer.w is not None:
        return certify(leave_in_place(problem), answer.w, answer.a, answer.mu)
    if problem.kernel is not None and isinstance(answer, ScoredAnswer):
        beta = problem.risk.alpha(answer.a) * problem.rows.sign
        if not drift_matters(beta, answer.scores, answer.drift, tol):
            return certify_dual(problem, answer.a, beta, answer.scores, answer.ridge, answer.drift)
    return certify_multipliers(leave_in_place(problem), answer.a, answer.ridge)
