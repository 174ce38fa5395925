"""A program solved through its dual, by a backend's own method or by a solver library."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend
from svmkit.backends.method import Method
from svmkit.base.deadline import OutOfTime
from svmkit.base.linalg.matrices import max_abs
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.solution import Status
from svmkit.dual.ascent import Ascent
from svmkit.dual.convergence import VERDICTS, converge, tighten
from svmkit.dual.rows import add_sums
from svmkit.kernels import Linear
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.certificate.certificate import measure_distance
from svmkit.risk.certificate.primal import SAME_OBJECTIVE
from svmkit.risk.certificate.swamping import measure_net_gap
from svmkit.risk.program import Program
from svmkit.solvers.by_method import record_attempt
from svmkit.solvers.dual.blocks import BackendBlocks, BackendFailed, ConvexRows, describe_blocks
from svmkit.solvers.dual.of_program import ProgramDual
from svmkit.solvers.interface import Context
from svmkit.solvers.programs.judge import (
    ProgramCandidate,
    ProgramJudge,
    ProgramSolver,
    with_net_gap,
)
from svmkit.solvers.step import Step

# Scores that are tiny beside the margin are solved for to this share of the tolerance.
_FINER = 1e-4


class _Stop(NamedTuple):
    """Where the ascent has stopped."""

    ascent: Ascent
    status: Status
    native: str
    iterations: int


@dataclass(frozen=True)
class ProgramByMethod(ProgramSolver):
    """`posed` is the dual of the program that it will be given."""

    method: Method
    posed: ProgramDual

    def describe(self, problem: Program) -> Step:
        return Step(self.method.name, self.method.action, solver=self.method.backend)

    def solve(
        self, problem: Program, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ProgramCandidate | None]:
        def run() -> Iterator[_Stop]:
            dual, sums = self.posed.dual, self.posed.sums
            ascent = self.method.open_dual(dual, _find_gram(problem), sums, context.deadline)
            yield from _ascend(ascent, self.posed, context)

        certify = partial(_certify, ProgramJudge(problem, context), self.posed)
        return record_attempt(self.method, run(), certify, context)


@dataclass(frozen=True)
class ProgramByBlocks(ProgramSolver):
    """`backend` solves the blocks, or the whole dual if it has at most `most_whole` variables."""

    backend: Backend
    posed: ProgramDual
    most_whole: int

    def describe(self, problem: Program) -> Step:
        return describe_blocks(len(self.posed.dual), self.most_whole)

    def solve(
        self, problem: Program, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ProgramCandidate | None]:
        dual, judge = self.posed.dual, ProgramJudge(problem, context)
        blocks = BackendBlocks(self.backend, context, len(dual), self.most_whole)
        K = add_sums(ConvexRows(_find_gram(problem)), self.posed.sums)
        with suppress(BackendFailed):
            for stop in _ascend(Ascent(dual, K, blocks, context.deadline), self.posed, context):
                yield blocks.credit(_certify(judge, self.posed, stop))


def _find_gram(program: Program) -> Gram:
    """Weights that are variables of the problem are features of the dual, and K is then 0."""
    if program.scores is not None:
        return program.scores.gram
    return Gram(Linear(), sp.csr_array((1, 1)), sp.csr_array((1, 1)), is_balanced=False)


def _ascend(ascent: Ascent, posed: ProgramDual, context: Context) -> Iterator[_Stop]:
    def report(gap: float) -> None:
        context.progress.update(f"Solving the dual: gap {gap:.0e}")

    def solve(tol: float) -> Status:
        status = converge(ascent, tol, report)
        # Where w moves the scores very little, the objective is nearly constant and would hide it.
        if status == Status.OPTIMAL and ascent.score_size < tol**0.5 * ascent.unit:
            return converge(ascent, _FINER * tol, report)
        return status

    with suppress(OutOfTime):
        ascent.move_to(posed.find_first_point())
        for status in tighten(ascent, solve, context.tol):
            yield _Stop(ascent, status, VERDICTS[status], ascent.solver.steps)


def _certify(judge: ProgramJudge, posed: ProgramDual, stop: _Stop) -> ProgramCandidate:
    """If w = 0 does as well, the point has exactly that."""
    tol, scores = judge.context.tol, judge.program.scores
    with np.errstate(all="ignore"):
        iterate = posed.restore(stop.ascent)
        bound = judge.bounding.find_bound(*iterate)
        found = judge.certify(iterate, bound)
        own = found.evidence.certificate
        if scores and 0 < max_abs(iterate.x[scores.span]) <= tol**0.5 * stop.ascent.unit:
            at_zero = judge.certify(posed.restore_at_zero(iterate), bound)
            rise = judge.sign * (at_zero.evidence.stated_objective - own.objective)
            if at_zero.error <= tol and rise <= SAME_OBJECTIVE * abs(own.objective):
                found, own = at_zero, at_zero.evidence.certificate
    if not own.passed:
        return found
    distance = float(measure_distance(own.objective, own.bound))
    return with_net_gap(found, measure_net_gap(judge.problem, *found.iterate, distance, tol))
