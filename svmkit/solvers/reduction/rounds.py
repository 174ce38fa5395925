"""Solve on a band, check the answer on all terms, and grow the band until none crosses."""

from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from svmkit.base.deadline import OutOfTime
from svmkit.base.types import Array
from svmkit.solvers.interface import Context, Found, better, passes

# Once certified, so many more rounds are spent on reaching the optimum itself.
_EXTRA_ROUNDS = 2
# If the band's own error is this share of the error on all terms, the backend is what falls short.
_OWN_SHARE = 0.1


class _Growing(Protocol):
    def grown(self, numbers: Array) -> Self: ...


B = TypeVar("B", bound=_Growing)


class Round(NamedTuple, Generic[Found]):
    """A band's answer as it stands on all terms, its error on the band alone, and the crossings.

    `is_stale` says that the band is worth cutting afresh even if none crossed.
    """

    found: Found
    error_on_band: float
    crossed: Array
    is_stale: bool = False


def solve_in_rounds(
    band: B, solve_round: Callable[[B], Round[Found] | None], context: Context
) -> Found | None:
    """The best answer. Every round keeps all that cross, up to as many as the band has."""
    best, extra_rounds = None, _EXTRA_ROUNDS
    with suppress(OutOfTime):
        while (latest := solve_round(band)) is not None:
            best = better(best, latest.found)
            extra_rounds -= passes(best, context.tol)
            # If the backend could not certify the band, more terms will not help it.
            is_stuck = latest.error_on_band > max(context.tol, _OWN_SHARE * latest.found.error)
            is_exact = not (len(latest.crossed) or latest.is_stale)
            if is_stuck or is_exact or extra_rounds < 0 or context.deadline.passed:
                break
            band = band.grown(latest.crossed)
    return best
