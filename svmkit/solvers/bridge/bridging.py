"""Chooses the way across the bridge that takes the fewest QPs."""

from collections.abc import Iterator
from dataclasses import dataclass

from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.epigraphs import rewrite_epigraphs
from svmkit.solvers.bridge.many_norms import solve_by_tangents
from svmkit.solvers.bridge.one_norm import Norm, search_weight
from svmkit.solvers.bridge.qp_calls import Calls, Reply
from svmkit.solvers.interface import ConicSolver, Context


@dataclass(frozen=True)
class Bridge(ConicSolver):
    """`inner` solves the QPs. Their calls are recorded as one attempt, with their work added."""

    inner: ConicSolver

    def solve(
        self, problem: Problem, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ConicCandidate | None]:
        calls = Calls(self.inner, context)
        reply = _cross(problem, calls)
        context.attempts.append(calls.sum_up(reply))
        yield reply and reply.found.prepend_step("bridged")


def _cross(problem: Problem, calls: Calls) -> Reply | None:
    if not problem.cone_batches:
        return calls.solve(problem)
    if norm := Norm.of(problem):
        return search_weight(problem, norm, calls)
    if rewritten := rewrite_epigraphs(problem):
        reply = _cross(rewritten.problem, calls)
        return reply and reply.at(rewritten.back(reply.found.iterate))
    return solve_by_tangents(problem, calls)
