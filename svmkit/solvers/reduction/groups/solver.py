"""Row reduction on the groups that were found in a program."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import find_bound_duals
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.risk.certificate.certificate import measure_distance
from svmkit.risk.certificate.swamping import measure_net_gap
from svmkit.risk.program import Program
from svmkit.solvers.interface import Context, best_of, passes
from svmkit.solvers.programs.judge import (
    ProgramCandidate,
    ProgramJudge,
    ProgramSolver,
    with_net_gap,
)
from svmkit.solvers.reduction.continuation import Continuation
from svmkit.solvers.reduction.groups.band import Cut, GroupBand, GroupTerms, state_band
from svmkit.solvers.reduction.groups.detection import Structure
from svmkit.solvers.reduction.groups.frame import ConicFrame, add_quadratic
from svmkit.solvers.reduction.groups.terms import Vector
from svmkit.solvers.reduction.interface import size_largest_band
from svmkit.solvers.reduction.rounds import Round, solve_in_rounds
from svmkit.solvers.step import Step

# Pieces of the first band for each in the guess's zone, and so many more.
_PIECES_PER_KINK, _FURTHER_PIECES = 1.5, 30
# Up to a piece for each variable may be at a kink. With more variables, as a kernel's factor has,
# often far fewer are, and a longer guess costs much less than a wider band does.
_MOST_EXPECTED_KINKS = 350
# Equal rows tie, and a backend takes this many in a fraction of a second.
_MOST_TIES = 3000
# A bound needs the band's multipliers at rounding level, and they get so many calls to reach it.
_MOST_BAND_CALLS = 4
# With a larger error the band has no optimum, or the backend cannot find it.
_USABLE_BAND = 1e-3
# A band that is unbounded, because its merged groups are too steep, is cut this many times wider.
_WIDENING, _MOST_WIDENINGS = 4, 2


@dataclass(frozen=True)
class GroupReduction(ProgramSolver):
    """`structure` is that of the program that it will be given."""

    backend: Backend
    structure: Structure

    def describe(self, problem: Program) -> Step:
        frame, d = self.structure.frame, self.structure.groups.d
        action = (
            "Guess which pieces of the losses meet at the optimum, keep that band and merge the "
            "rest. Check each answer on all rows, and grow the band until none crosses"
        )
        return Step("reduced", action, example=lambda: add_quadratic(frame, np.eye(d), np.zeros(d)))

    def solve(
        self, problem: Program, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ProgramCandidate | None]:
        frame = ConicFrame(self.structure.frame, self.structure.groups, self.backend, context)
        n_kinks = min(frame.d, _MOST_EXPECTED_KINKS)
        guess = Continuation(frame, GroupTerms(frame.groups), context, n_kinks).from_nothing()
        cut = Cut(frame.groups, guess.point, guess.width)
        solve_round = partial(self._solve_round, frame, ProgramJudge(problem, context), context)
        size = _size_first_band(frame.d, max(guess.count, n_kinks))
        for _ in range(1 + _MOST_WIDENINGS):
            nearest = pick_smallest(cut.distance, min(size, frame.groups.n))
            best = solve_in_rounds(GroupBand(cut, np.sort(nearest)), solve_round, context)
            yield best and best.prepend_step("reduced")
            if size >= frame.groups.n or context.deadline.passed:
                return
            size *= _WIDENING

    def _solve_round(
        self, frame: ConicFrame, judge: ProgramJudge, context: Context, band: GroupBand
    ) -> Round[ProgramCandidate] | None:
        context.progress.update(f"Solving on {band.kept.n:,} of {band.whole.n:,} rows")
        posed, pieces = state_band(frame.problem, band.kept)
        candidates = islice(
            frame.search(posed, frame.unit_at(band.point), context), _MOST_BAND_CALLS
        )
        goal = context.exact_tol if context.refine else np.inf
        if (on_band := best_of(candidates, goal)) is None or (
            context.refine and on_band.error > _USABLE_BAND
        ):
            return None
        restore = partial(self._restore, band, posed, pieces)
        iterate, bound = restore(on_band.iterate), judge.find_bound(posed, on_band.iterate, restore)
        if passes(found := judge.certify(iterate, bound), context.tol):
            distance = _measure_distance(band, on_band, found)
            net_gap = measure_net_gap(judge.problem, *found.iterate, distance, context.tol)
            found = with_net_gap(found, net_gap)
        crossed = band.find_crossings(Vector(on_band.iterate.x))
        # Only a refined point meets the residuals' check, so without refinement it says nothing.
        return Round(found.credited(on_band), on_band.error if context.refine else 0.0, crossed)

    def _restore(
        self, band: GroupBand, posed: Problem, pieces: Array, iterate: ConicIterate
    ) -> ConicIterate:
        (x, z), kept, n = iterate, band.kept, self.structure.frame.n_variables
        span, on_floors = posed.constraint("pieces").span, np.zeros(len(kept.q))
        on_floors[~kept.is_hard] = np.maximum(-find_bound_duals(posed, x, z)[n:], 0.0)
        a = on_floors[kept.group]
        a[pieces] = z[span]
        return self.structure.restore(x[:n], np.delete(z, span), band.share_out(Vector(x), a))


def _measure_distance(band: GroupBand, on_band: ConicCandidate, found: ProgramCandidate) -> float:
    """To the optimum. On all groups, the rounding of huge ones may hide it."""
    own = found.evidence.certificate
    excess = band.measure_excess(Vector(on_band.iterate.x))
    on_all = float(measure_distance(own.objective, own.bound))
    return min(on_band.error * on_band.evidence.size + excess, on_all)


def _size_first_band(d: int, count: int) -> int:
    size = int(_PIECES_PER_KINK * count) + _FURTHER_PIECES
    return min(size, max(size_largest_band(d), _MOST_TIES))
