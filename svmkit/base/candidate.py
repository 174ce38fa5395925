"""The one result that every solver gives."""

import math
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar


class Evidence(Protocol):
    """What a certificate found: residuals of a conic problem, or a structured problem's gap."""

    @property
    def error(self) -> float:
        """The one number that is held to the tolerance."""

    @property
    def gap(self) -> float:
        """The relative gap, or the violation of a constraint if that is larger."""

    @property
    def stated_objective(self) -> float:
        """The objective, in the sense in which the problem states it."""


Iterate_co = TypeVar("Iterate_co", covariant=True)
Evidence_co = TypeVar("Evidence_co", bound=Evidence, covariant=True)


@dataclass(frozen=True)
class Candidate(Generic[Iterate_co, Evidence_co]):
    """A point, the evidence of how good it is, who solved for it, and by which steps."""

    iterate: Iterate_co
    evidence: Evidence_co
    backend: str = ""
    route: tuple[str, ...] = ()
    solver_gap: float | None = None
    """That of the solver's own point; the worst of the calls that this candidate rests on."""

    @property
    def error(self) -> float:
        error = self.evidence.error
        return math.inf if math.isnan(error) else error

    def credited(self, source: "Candidate[object, Evidence]") -> Self:
        """This candidate, as one that was derived from `source`."""
        return replace(
            self, backend=source.backend, route=source.route, solver_gap=source.solver_gap
        )

    def append_step(self, step: str) -> Self:
        """The same candidate, with `step` at the end of its route."""
        return replace(self, route=tuple(dict.fromkeys([*self.route, step])))

    def prepend_step(self, step: str) -> Self:
        """The same candidate, with `step` at the head of its route."""
        return replace(self, route=tuple(dict.fromkeys([step, *self.route])))
