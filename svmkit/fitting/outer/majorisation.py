"""The one loop for objectives that are not convex.

At each point it builds a *majorant*: a convex problem whose objective lies above the true one, and
touches it there. The majorant's optimum is the next point, so the true objective never rises. A
point is *stationary* if the majorant built at it is certified not to improve on it by more than the
tolerance. That bounds nothing about other points.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Generic, NamedTuple, Protocol, TypeVar

from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import DataError
from svmkit.model.single import Model
from svmkit.risk.certificate.certificate import Certificate
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step

STEP_SHARE = 0.25
"""A step's own gap is part of the test of stationarity, so it gets this share of the tolerance."""

# Tens of steps are usual. After this many, the steps are too short to arrive.
_MOST_STEPS = 1000
_ROUTE = "majorised"
_ZERO_ADVICE = "another start, or a loss that levels off later, may give another."


class Visited(Protocol):
    @property
    def objective(self) -> float:
        """The true objective, in "min" form."""


P = TypeVar("P", bound=Visited)


class Stepped(NamedTuple, Generic[P]):
    """A majorant's optimum, and how far from stationary that shows its point of touch to be."""

    point: P
    residual: float
    is_certified: bool


class Majorants(Protocol[P]):
    """The majorants of one problem. A method gives None where its solver left no point."""

    @property
    def sign(self) -> float:
        """Turns an objective in "min" form into the one that was stated."""

    def begin(self) -> P | None:
        """The optimum of the first convex problem."""

    def step(self, point: P) -> Stepped[P] | None:
        """Solve the majorant that is built at the point."""

    def leap(self, point: P) -> P | None:
        """The optimum of a majorant that is built further along the way, if that may pay."""
        return None

    def assemble(self, point: P) -> Model:
        """The point's model, with the certificate of the convex problem that gave it."""


def descend(majorants: Majorants[P], point: P, context: Context) -> tuple[P, list[float], float]:
    """The last point, the objective of each, and how far the last is from stationary."""
    history, residual = [point.objective], math.inf
    with suppress(OutOfTime):
        while len(history) < _MOST_STEPS:
            context.deadline.check()
            context.progress.update(f"Step {len(history)}: objective {point.objective:.7g}")
            following = majorants.leap(point)
            if following is None or not following.objective < point.objective:
                if (stepped := majorants.step(point)) is None:
                    break
                following, residual = stepped.point, stepped.residual
                if residual <= context.tol or not stepped.is_certified:
                    break
            point, residual = following, math.inf
            history.append(point.objective)
    return point, history, residual


def majorise(majorants: Majorants[P], context: Context) -> Model | None:
    """The model at a stationary point, or else the last one, whose certificate has not passed."""
    if (first := majorants.begin()) is None:
        return None
    point, history, residual = descend(majorants, first, context)
    if len(history) == _MOST_STEPS:
        context.causes.append(f"The point was still moving after {_MOST_STEPS:,} steps.")
    model, sign = majorants.assemble(point), majorants.sign
    certificate = Certificate(
        sign * point.objective,
        -sign * math.inf,
        model.certificate.primal_residual,
        tol=context.tol,
        residual=residual,
        basis="stationarity",
    )
    return replace(
        model,
        certificate=certificate,
        history=tuple(sign * value for value in history),
        route=(_ROUTE, *model.route),
        attempts=tuple(context.attempts),
        # These hold for the last convex problem only.
        tradeoff=None,
        b_interval=None,
        advice=model.advice and _ZERO_ADVICE,
    )


def refuse_start(reason: str) -> DataError:
    return DataError(
        f"The start decides where a fit that is not convex ends, and cannot be used: {reason}."
    )


def describe_majorisation(first: Step) -> Step:
    action = (
        "Solve convex problems that lie above the objective and touch it at the last model, until "
        "one no longer improves on that model. Each takes these steps"
    )
    return Step(_ROUTE, action, "the objective is not convex", branches=(first,), uses_start=True)
