"""A program handed to a backend whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from svmkit.backends.base import Backend
from svmkit.base.errors import DataError
from svmkit.conic.checks.proofs import DescentRay, FarkasRay
from svmkit.conic.iterate import ConicIterate
from svmkit.risk.program import Program
from svmkit.solvers.interface import Context, passes
from svmkit.solvers.programs.judge import ProgramCandidate, ProgramJudge, ProgramSolver
from svmkit.solvers.programs.shift_origin import (
    NetSolution,
    solve_from_offsets,
    solve_net,
)
from svmkit.solvers.step import Step


class NoOptimumError(DataError):
    """A program was proved infeasible or unbounded. Fitting words that for the user."""

    def __init__(self, ray: FarkasRay | DescentRay) -> None:
        super().__init__("The problem has no optimum.")
        self.ray = ray


@dataclass(frozen=True)
class WholeProgram(ProgramSolver):
    """With `retries_unrefined`, a miss is followed by one more call, whose point stays as it is."""

    backend: Backend
    retries_unrefined: bool = False

    def describe(self, problem: Program) -> Step:
        return Step("", "Solve the problem whole", example=lambda: problem.problem)

    def solve(
        self, problem: Program, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ProgramCandidate | None]:
        yield from self._solve(problem, context, is_plain=False)
        if self.retries_unrefined and not context.deadline.passed:
            yield from self._solve(problem, context, is_plain=True)

    def _solve(
        self, problem: Program, context: Context, is_plain: bool
    ) -> Iterator[ProgramCandidate | None]:
        context = replace(context, refine=False) if is_plain else context
        judge = ProgramJudge(problem, context)

        def is_enough(found: NetSolution) -> bool:
            return is_plain or passes(judge.certify_solution(found), context.tol)

        context.progress.update(f"Solving for {problem.problem.n_variables:,} variables")
        found = solve_net(problem.problem, self.backend, context, is_enough)
        if found.solution.ray is not None:
            raise NoOptimumError(found.solution.ray)
        yield (first := None if found.solution.x is None else judge.certify_solution(found))
        if found.error > context.tol or passes(first, context.tol):
            return
        again = solve_from_offsets(problem.problem, found, self.backend, context, is_enough)
        if again.solution.x is not None:
            yield judge.certify_solution(again)
        if again.error <= context.tol:
            context.causes.append(
                "The solver found the optimum of the translated problem, but there the "
                "formulation's own expression has another value. Check for an exponent that cvxpy "
                "rounds to a fraction, and for a function at the edge of its domain."
            )
