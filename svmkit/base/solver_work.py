"""What a solver did by itself, apart from svmkit's help."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

RESCUED = "rescued"
"""The last step of a route, if svmkit had to find the optimum for the solver."""
RESCUE_GAP = 1e-2
"""From a solver's point with a larger gap than this, refinement does the solver's job."""


@dataclass(frozen=True)
class SolverWork:
    """A figure is None where it was not measured or reported. `verdicts` are the solver's words."""

    gap: float | None = None
    iterations: int | None = None
    time: float = 0.0
    verdicts: tuple[str, ...] = ()


def join_work(parts: Iterable[SolverWork]) -> SolverWork:
    """The worst gap, the sums of the iterations and the times, and each distinct verdict."""
    parts = list(parts)
    counts = [part.iterations for part in parts if part.iterations is not None]
    return SolverWork(
        worst_gap(part.gap for part in parts),
        sum(counts) if counts else None,
        sum(part.time for part in parts),
        tuple(dict.fromkeys(verdict for part in parts for verdict in part.verdicts)),
    )


def mark_rescue(route: tuple[str, ...], solver_gap: float | None) -> tuple[str, ...]:
    """The route of a certified answer, which ends in `RESCUED` if it was one."""
    is_rescue = "refined" in route and (solver_gap or 0.0) > RESCUE_GAP
    return (*route, RESCUED) if is_rescue else route


def worst_gap(gaps: Iterable[float | None]) -> float | None:
    return max((gap for gap in gaps if gap is not None), default=None)


class CreditsSolver(ABC):
    """The outcome of a fit, which shows the solver's own part in it."""

    @property
    @abstractmethod
    def solver_work(self) -> SolverWork:
        """The solver's gap, iterations, time and own verdicts, in one record."""

    @property
    def solver_gap(self) -> float | None:
        """The gap of the solver's own point, before svmkit improved it; the worst of its calls.

        It is None if it was not measured. Unless asked to `audit`, `fit` does not measure a point
        that is plainly accurate.
        """
        return self.solver_work.gap

    @property
    def iterations(self) -> int | None:
        """The solver's own count, summed over its calls; None if it reports none."""
        return self.solver_work.iterations

    @property
    def solver_time(self) -> float:
        """The seconds spent inside the solver, summed over its calls."""
        return self.solver_work.time
