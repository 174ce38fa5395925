"""The one loop between a solver and the rule of acceptance: solve, judge, adjust, solve again."""

from collections.abc import Iterator
from typing import Protocol, Self, TypeVar

from svmkit.solvers.interface import Context, Found, Measured, best_of, better, passes

# A revision widens a window or changes a weight some thirty times, so these span float64's digits.
_MOST_REVISIONS = 12


V = TypeVar("V", bound=Measured)


class Adjusted(Protocol[Found, V]):
    """A problem and its solver. The solver sees it with adjustments that keep its optimum.

    V is the verdict on a candidate, which is accepted if its error is at most the tolerance.
    """

    def solve(self, context: Context) -> Iterator[Found | None]: ...

    def judge(self, found: Found, context: Context) -> V: ...

    def restore(self, verdict: V) -> V | None:
        """With the constants put back that were set aside, or None if they were no constants."""
        return verdict

    def revise(self, verdict: V, tol: float, *, is_solved: bool) -> Self | None:
        """After a miss: with other adjustments, if those may help.

        `is_solved` says that the solver has met the tolerance on its problem, or has no more tries.
        """


def solve_until_accepted(
    adjusted: Adjusted[Found, V], context: Context, *, may_revise: bool = True
) -> V | None:
    """The verdict on an accepted candidate, or else on the best when the tries or time run out."""
    return best_of(_judge_each(adjusted, context, _MOST_REVISIONS * may_revise), context.tol)


def _judge_each(
    adjusted: Adjusted[Found, V], context: Context, revisions: int
) -> Iterator[V | None]:
    """A verdict on each try of the solver. A miss that calls for a revision starts it afresh."""

    def revise(verdict: V, is_solved: bool) -> Adjusted[Found, V] | None:
        if not revisions or context.deadline.passed:
            return None
        return adjusted.revise(verdict, context.tol, is_solved=is_solved)

    nearest, revised = None, None
    for found in filter(None, adjusted.solve(context)):
        verdict = adjusted.judge(found, context)
        yield adjusted.restore(verdict)
        if revised := revise(verdict, passes(found, context.tol)):
            break
        nearest = better(nearest, verdict)
    else:
        revised = None if nearest is None else revise(nearest, True)
    if revised is not None:
        yield from _judge_each(revised, context, revisions - 1)
