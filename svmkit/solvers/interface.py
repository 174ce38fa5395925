"""What a solver is, and how its candidates are consumed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias, TypeVar

from svmkit.base.candidate import Candidate, Evidence
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.progress import Progress
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Attempt
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.step import Step

Problem_contra = TypeVar("Problem_contra", contravariant=True)
Start_contra = TypeVar("Start_contra", contravariant=True)
AnyCandidate: TypeAlias = Candidate[object, Evidence]
Found_co = TypeVar("Found_co", bound=AnyCandidate, covariant=True)
Found = TypeVar("Found", bound=AnyCandidate)

# A gap this small is the optimum itself, and leaves nothing to gain.
_EXACT_GAP = 1e-10


@dataclass(frozen=True)
class Context:
    """What all the solvers of one fit share. They add to `attempts` and `causes` as they go."""

    tol: float = 1e-6
    deadline: Deadline = field(default_factory=Deadline)
    progress: Progress = field(default_factory=Progress)
    audit: bool = False
    """Whether a solver's own point is measured even when the refined one is exact."""
    refine: bool = True
    """Whether svmkit may improve a solver's point."""
    sums_rows: bool = False
    """Whether w is wanted as the very sum of rows that the multipliers give, where that passes."""
    attempts: list[Attempt] = field(default_factory=list)
    """Every call of a backend."""
    causes: list[str] = field(default_factory=list)
    """What was measured to stand in the way of a certificate, each with its remedy."""

    @property
    def exact_tol(self) -> float:
        """The gap that a method aims at where it can reach the optimum itself."""
        return min(self.tol, _EXACT_GAP)


class Solver(Protocol[Problem_contra, Start_contra, Found_co]):
    """A method with its settings. It does no work until a candidate is asked for."""

    def refuses(self, problem: Problem_contra) -> str | None:
        """Why it cannot take this problem, or None if it can."""
        return None

    def describe(self, problem: Problem_contra) -> Step:
        """What it would do with this problem. The planner adds when and why."""
        return Step("", "Solve it")

    def solve(
        self, problem: Problem_contra, context: Context, start: Start_contra | None = None
    ) -> Iterator[Found_co | None]:
        """One candidate for each try, and None for a try that left no point.

        The caller stops asking when it is satisfied. `start` is a hint, and may be ignored.
        """


ConicSolver: TypeAlias = Solver[Problem, ConicIterate, ConicCandidate]
RiskSolver: TypeAlias = Solver[RiskProblem, RiskIterate, RiskCandidate]


class RiskWrapper(RiskSolver):
    """A solver around `inner` that is no step of its own in a plan."""

    inner: RiskSolver

    def describe(self, problem: RiskProblem) -> Step:
        return self.inner.describe(problem)


class Measured(Protocol):
    """A candidate, or the verdict on one."""

    @property
    def error(self) -> float: ...


M = TypeVar("M", bound=Measured)


def better(first: M | None, second: M | None) -> M | None:
    """The candidate with the smaller error; of equals, the second."""
    if first is None or second is None:
        return first or second
    return first if first.error < second.error else second


def passes(candidate: Measured | None, tol: float) -> bool:
    return candidate is not None and candidate.error <= tol


def best_of(candidates: Iterable[M | None], tol: float) -> M | None:
    """The first candidate within `tol`, or else the best when the tries or the time run out."""
    best = None
    with suppress(OutOfTime):
        for candidate in candidates:
            best = better(best, candidate)
            if passes(best, tol):
                break
    return best
