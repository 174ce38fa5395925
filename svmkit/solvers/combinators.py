"""Solvers that only decide which other solver runs. The planner composes routes from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from svmkit.base.errors import TooLargeError, UnsupportedProblemError
from svmkit.solvers.interface import Context, Found_co, Problem_contra, Solver, Start_contra


@dataclass(frozen=True)
class FirstOf(Solver[Problem_contra, Start_contra, Found_co]):
    """Each solver in turn, but for those that refuse the problem.

    Once one has run, a later one that turns out too large or unsupported is passed over.
    """

    solvers: tuple[Solver[Problem_contra, Start_contra, Found_co], ...]

    def refuses(self, problem: Problem_contra) -> str | None:
        reasons = [solver.refuses(problem) for solver in self.solvers]
        return reasons[0] if all(reasons) else None

    def solve(
        self, problem: Problem_contra, context: Context, start: Start_contra | None = None
    ) -> Iterator[Found_co | None]:
        is_fallback = False
        for solver in self.solvers:
            if is_fallback and context.deadline.passed:
                return
            if solver.refuses(problem) is None:
                try:
                    yield from solver.solve(problem, context, start)
                except (TooLargeError, UnsupportedProblemError):
                    if not is_fallback:
                        raise
                is_fallback = True


@dataclass(frozen=True)
class Only(Solver[Problem_contra, Start_contra, Found_co]):
    """`inner`, for the problems that pass a test. `condition` states the test in words."""

    condition: str
    test: Callable[[Problem_contra], bool]
    inner: Solver[Problem_contra, Start_contra, Found_co]

    def refuses(self, problem: Problem_contra) -> str | None:
        return self.inner.refuses(problem) if self.test(problem) else f"Only if {self.condition}."

    def solve(
        self, problem: Problem_contra, context: Context, start: Start_contra | None = None
    ) -> Iterator[Found_co | None]:
        return self.inner.solve(problem, context, start)


@dataclass(frozen=True)
class Restarting(Solver[Problem_contra, Start_contra, Found_co]):
    """`inner` from the start, and after a miss without it, so that a start can cost only time."""

    inner: Solver[Problem_contra, Start_contra, Found_co]

    def refuses(self, problem: Problem_contra) -> str | None:
        return self.inner.refuses(problem)

    def solve(
        self, problem: Problem_contra, context: Context, start: Start_contra | None = None
    ) -> Iterator[Found_co | None]:
        yield from self.inner.solve(problem, context, start)
        if start is not None and not context.deadline.passed:
            yield from self.inner.solve(problem, context)
