"""The QPs of one crossing of the bridge, which count as one attempt."""

from dataclasses import replace
from typing import NamedTuple

from svmkit.base.solver_work import join_work
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Attempt
from svmkit.solvers.interface import ConicSolver, Context
from svmkit.solvers.refinement import refine


class Reply(NamedTuple):
    """The solver's own point, which is what the bridge passes on, and the call that gave it."""

    found: ConicCandidate
    attempt: Attempt

    def at(self, iterate: ConicIterate) -> "Reply":
        """The same reply, in the variables of another problem."""
        return Reply(replace(self.found, iterate=iterate), self.attempt)


class Calls:
    def __init__(self, solver: ConicSolver, context: Context) -> None:
        self._solver, self._context = solver, replace(context, attempts=[])

    @property
    def is_out_of_time(self) -> bool:
        return self._context.deadline.passed

    def solve(self, qp: Problem) -> Reply | None:
        found = next(self._solver.solve(qp, self._context))
        return None if found is None else Reply(found, self._context.attempts[-1])

    def sharpen(self, qp: Problem, reply: Reply) -> ConicIterate:
        """The point that decides the next QP. A search is only as sharp as these are."""
        own, context = reply.found.iterate, self._context
        return (refine(qp, own, context.deadline) if context.refine else None) or own

    def sum_up(self, reply: Reply | None) -> Attempt:
        """The reply's attempt, or else the last, with the work of them all."""
        attempts = self._context.attempts
        work = join_work(call.work for call in attempts)
        return replace(
            reply.attempt if reply else attempts[-1],
            translate_time=sum(call.translate_time for call in attempts),
            solve_time=work.time,
            iterations=work.iterations,
        )
