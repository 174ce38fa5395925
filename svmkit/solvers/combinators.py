"""Solvers that only decide which other solver runs. The planner composes routes from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from svmkit.base.errors import TooLargeError, UnsupportedProblemError
from svmkit.solvers.interface import Context, Found_co, Problem_contra, Solver, Start_contra
from svmkit.solvers.step import ALWAYS, Step, When


@dataclass(frozen=True)
class FirstOf(Solver[Problem_contra, Start_contra, Found_co]):
    """Each solver in turn, but for those that refuse the problem.

    Once one has run, a later one that turns out too large or unsupported is passed over.
    """

    solvers: tuple[Solver[Problem_contra, Start_contra, Found_co], ...]
    action: str = ""

    def refuses(self, problem: Problem_contra) -> str | None:
        reasons = [solver.refuses(problem) for solver in self.solvers]
        return reasons[0] if all(reasons) else None

    def describe(self, problem: Problem_contra) -> Step:
        return Step(
            "", self.action, branches=tuple(each.describe(problem) for each in self.solvers)
        )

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
class Branch(Solver[Problem_contra, Start_contra, Found_co]):
    """`inner`, with the planner's word on why and when. It runs only if `holds` says so."""

    inner: Solver[Problem_contra, Start_contra, Found_co]
    reason: str = ""
    when: When = ALWAYS
    holds: Callable[[Problem_contra], bool] = lambda _: True

    def refuses(self, problem: Problem_contra) -> str | None:
        return self.inner.refuses(problem) if self.holds(problem) else f"Only if {self.when.test}."

    def describe(self, problem: Problem_contra) -> Step:
        return replace(self.inner.describe(problem), reason=self.reason, when=self.when)

    def solve(
        self, problem: Problem_contra, context: Context, start: Start_contra | None = None
    ) -> Iterator[Found_co | None]:
        if self.holds(problem):
            yield from self.inner.solve(problem, context, start)


@dataclass(frozen=True)
class Restarting(Solver[Problem_contra, Start_contra, Found_co]):
    """`inner` from the start, and after a miss without it, so that a start can cost only time."""

    inner: Solver[Problem_contra, Start_contra, Found_co]

    def refuses(self, problem: Problem_contra) -> str | None:
        return self.inner.refuses(problem)

    def describe(self, problem: Problem_contra) -> Step:
        return self.inner.describe(problem)

    def solve(
        self, problem: Problem_contra, context: Context, start: Start_contra | None = None
    ) -> Iterator[Found_co | None]:
        yield from self.inner.solve(problem, context, start)
        if start is not None and not context.deadline.passed:
            yield from self.inner.solve(problem, context)


@dataclass(frozen=True)
class Deferred(Solver[Problem_contra, Start_contra, Found_co]):
    """A solver that is chosen only when its problem is known. `outline` stands for it in a plan."""

    choose: Callable[[Problem_contra], Solver[Problem_contra, Start_contra, Found_co]]
    outline: Solver[Problem_contra, Start_contra, Found_co]

    def describe(self, problem: Problem_contra) -> Step:
        return self.outline.describe(problem)

    def solve(
        self, problem: Problem_contra, context: Context, start: Start_contra | None = None
    ) -> Iterator[Found_co | None]:
        return self.choose(problem).solve(problem, context, start)
