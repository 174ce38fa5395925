"""The one loop between a solver and the rule of acceptance: solve, judge, adjust, solve again."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

from svmkit.base.deadline import OutOfTime
from svmkit.solvers.interface import Context, Found, passes

# A revision widens a window or changes a weight some thirty times, so these span float64's digits.
_MOST_REVISIONS = 12


class Judged(Protocol):
    """What the rule says of a candidate. It is accepted if `error` is at most the tolerance."""

    @property
    def error(self) -> float: ...

    @property
    def is_fragile(self) -> bool:
        """Whether rows lie so near a kink that their rounding may move the objective noticeably."""


V = TypeVar("V", bound=Judged)


class Adjusted(Protocol[Found, V]):
    """A problem and its solver. The solver sees it with adjustments that keep its optimum."""

    def solve(self, context: Context) -> Iterator[Found | None]: ...

    def judge(self, found: Found, context: Context) -> V: ...

    def restore(self, verdict: V) -> V | None:
        """With the constants put back that were set aside, or None if they were no constants."""
        return verdict

    def revise(self, verdict: V, tol: float, *, is_final: bool) -> Self | None:
        """With other adjustments, if those may help. `is_final` says that the solver is done."""


def solve_until_accepted(
    adjusted: Adjusted[Found, V], context: Context, *, may_revise: bool = True
) -> V | None:
    """The verdict on an accepted candidate, or else on the best when the tries or time run out."""
    search: _Search[Found, V] = _Search(context, _MOST_REVISIONS * may_revise)
    with suppress(OutOfTime):
        while (revised := search.solve(adjusted)) is not None:
            adjusted = revised
    return search.best


@dataclass
class _Search(Generic[Found, V]):
    context: Context
    revisions_left: int
    best: V | None = None

    def solve(self, adjusted: Adjusted[Found, V]) -> Adjusted[Found, V] | None:
        """Judge the solver's candidates, until one is accepted or calls for a revision."""
        tol, nearest = self.context.tol, None
        for found in filter(None, adjusted.solve(self.context)):
            verdict = adjusted.judge(found, self.context)
            if self._keep(adjusted.restore(verdict)):
                # A fragile model stands only if none that is clear of its kinks can be had.
                return self._revise(adjusted, verdict) if verdict.is_fragile else None
            if revised := self._revise(adjusted, verdict, is_final=passes(found, tol)):
                return revised
            if self.best is not None and self.best.error <= tol:
                return None
            nearest = nearest if nearest and nearest.error < verdict.error else verdict
        return None if nearest is None else self._revise(adjusted, nearest, is_final=True)

    def _keep(self, verdict: V | None) -> bool:
        """Keep it if it is accepted or the best so far, and say whether it is accepted."""
        if verdict is None:
            return False
        is_accepted = verdict.error <= self.context.tol
        if is_accepted or self.best is None or verdict.error <= self.best.error:
            self.best = verdict
        return is_accepted

    def _revise(
        self, adjusted: Adjusted[Found, V], verdict: V, *, is_final: bool = False
    ) -> Adjusted[Found, V] | None:
        if not self.revisions_left or self.context.deadline.passed:
            return None
        revised = adjusted.revise(verdict, self.context.tol, is_final=is_final)
        self.revisions_left -= revised is not None
        return revised
