"""A program handed to a backend whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from svmkit.backends.base import Backend
from svmkit.base.errors import DataError
from svmkit.conic.checks.proofs import DescentRay, FarkasRay
from svmkit.conic.iterate import ConicIterate
from svmkit.risk.program import Program
from svmkit.solvers.interface import Context, passes
from svmkit.solvers.once import solve_once
from svmkit.solvers.programs.judge import ProgramCandidate, ProgramJudge, ProgramSolver
from svmkit.solvers.programs.shift_origin import (
    NetSolution,
    judge_net,
    solve_from_offsets,
    solve_net,
)


class NoOptimumError(DataError):
    """A program was proved infeasible or unbounded. Fitting words that for the user."""

    def __init__(self, ray: FarkasRay | DescentRay) -> None:
        super().__init__("The problem has no optimum.")
        self.ray = ray


@dataclass(frozen=True)
class WholeProgram(ProgramSolver):
    """If `is_plain`, it judges the first point that the solver gives, and does not refine it."""

    backend: Backend
    is_plain: bool = False

    def solve(
        self, problem: Program, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ProgramCandidate | None]:
        context = replace(context, refine=False) if self.is_plain else context
        judge = ProgramJudge(problem, context)

        def is_enough(found: NetSolution) -> bool:
            return self.is_plain or passes(judge.certify_solution(found), context.tol)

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


@dataclass(frozen=True)
class ProgramOnce(ProgramSolver):
    """One call, with the solver's own defaults."""

    backend: Backend

    def solve(
        self, problem: Program, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ProgramCandidate | None]:
        found = judge_net(problem.problem, solve_once(problem.problem, self.backend, context))
        has_point = found.solution.x is not None
        yield ProgramJudge(problem, context).certify_solution(found) if has_point else None
