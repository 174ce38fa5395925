"""What the linear methods share: rounds of measuring and improving, and when those end."""

import math
from collections.abc import Iterator
from typing import Protocol

from svmkit.base.deadline import Deadline
from svmkit.base.types import Array
from svmkit.conic.solution import Status
from svmkit.risk.answer import Answer

# When the certificate finds a larger gap than a descent did, its target falls by this factor.
_TARGET_FALL = 4.0
# Targets this far below the tolerance show that more accuracy is not what the certificate lacks.
_LOWEST_TARGET = 1e-6
# A descent has stalled if the latest three quarters of at least so many rounds have not cut its
# least gap to this share.
_FEWEST_STALLED_ROUNDS, _STALLED_GAP = 200, 0.9
# A descent that is this near to its target gets twice its passes, since a fallback would cost more.
_NEARLY_DONE = 1e3


class CoordinateDescent(Protocol):
    @property
    def passes(self) -> float:
        """The work so far, in passes over X."""

    def measure(self) -> float:
        """An estimate of the relative duality gap, on the whole problem."""

    def improve(self, target: float, deadline: Deadline) -> None:
        """One round of work, of which a relative gap below `target` needs no more."""

    def point(self) -> tuple[Array, Array, Array]:
        """w and the multipliers of the rows and of the constraints, in arrays of their own."""


def descend(
    descent: CoordinateDescent, tol: float, deadline: Deadline, most_passes: float
) -> Iterator[Answer]:
    """The answers of `Method.run`."""

    def answer(status: Status, native: str) -> Answer:
        w, a, mu = descent.point()
        return Answer(a, math.ceil(descent.passes), status, native, w, mu=mu)

    target, least_gaps = tol, [math.inf]
    while True:
        gap = descent.measure()
        least_gaps.append(min(gap, least_gaps[-1]))
        if gap <= target:
            yield answer(Status.OPTIMAL, "converged")
            target /= _TARGET_FALL
            if target < _LOWEST_TARGET * tol:
                return
        elif deadline.passed:
            yield answer(Status.LIMIT, "time limit")
            return
        elif descent.passes > most_passes * (2 if gap < _NEARLY_DONE * target else 1):
            yield answer(Status.LIMIT, "pass limit")
            return
        elif not math.isfinite(gap) or _has_stalled(least_gaps):
            yield answer(Status.INACCURATE, "stalled")
            return
        descent.improve(target, deadline)


def _has_stalled(least_gaps: list[float]) -> bool:
    count = len(least_gaps)
    return (
        count > _FEWEST_STALLED_ROUNDS and least_gaps[-1] >= _STALLED_GAP * least_gaps[count // 4]
    )
