"""Everything that svmkit raises or warns of."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmkit.base.types import Array
from svmkit.base.work import CreditsSolver, SolverWork


@dataclass(frozen=True)
class Remedy:
    """Advice that names an argument, which the command line spells in its own way."""

    text: str
    on_command_line: str


@dataclass(frozen=True)
class Mention:
    """Words about an attribute of the error, of use only to a reader who holds the error."""

    text: str


class Message(str):
    """A text for Python users that keeps its parts, so that it can be worded for other readers."""

    parts: list[str | Remedy | Mention]

    def __new__(cls, *parts: str | Remedy | Mention) -> Self:
        self = super().__new__(cls, "".join(p if isinstance(p, str) else p.text for p in parts))
        self.parts = []
        for part in parts:
            self.parts += part.parts if isinstance(part, Message) else [part]
        return self

    def without_mentions(self) -> "Message":
        return Message(*(part for part in self.parts if not isinstance(part, Mention)))

    def for_command_line(self) -> str:
        parts = (part for part in self.parts if not isinstance(part, Mention))
        return "".join(part if isinstance(part, str) else part.on_command_line for part in parts)


class SvmkitError(Exception):
    """The base of every svmkit error."""

    @property
    def message(self) -> Message:
        given = self.args[0] if self.args else None
        return given if isinstance(given, Message) else Message(str(self))

    @property
    def remedy(self) -> Remedy | None:
        return next((part for part in self.message.parts if isinstance(part, Remedy)), None)

    @classmethod
    def with_remedy(cls, finding: str, remedy: str, on_command_line: str) -> Self:
        return cls(Message(finding, Remedy(remedy, on_command_line)))

    def prepend(self, context: str) -> None:
        """Say where the error arose, keeping its type and its fields."""
        self.args = (Message(context, self.message),)


class DataError(SvmkitError, ValueError):
    """An input or argument that cannot be used; the message names it."""


class TooLargeError(DataError):
    """A request that would not fit in memory, refused before any of it is allocated."""


class UnsupportedProblemError(SvmkitError):
    """A problem that the chosen backend or route cannot express."""


class Meaningless(UnsupportedProblemError, DataError):
    """Arguments that make no problem together."""


class NoModelError(SvmkitError, CreditsSolver):
    """A fit that ended without a certified model, after this `work` by the solver."""

    work = SolverWork()

    @property
    def solver_work(self) -> SolverWork:
        return self.work


class NotSeparableError(NoModelError):
    """No hyperplane separates the classes.

    `weights` (one for each row, non-negative, summing to 1 in each class) is the proof: both
    weighted class means equal `point`. `point` is None with a kernel, and when it is the
    constraints that prevent separation.
    """

    def __init__(
        self, message: str, weights: Array | None = None, point: Array | None = None
    ) -> None:
        super().__init__(message)
        self.weights = weights
        self.point = point

    def renumber(self, numbers: Array, n: int) -> Self:
        """The same proof for all n rows, of which this one's had these numbers."""
        if self.weights is not None:
            self.weights = np.bincount(numbers, self.weights, n)
        return self

    def move_point(self, centre: Array | None) -> Self:
        """The same proof for the rows as they were before they were centred."""
        if self.point is not None and centre is not None:
            self.point = self.point + centre
        return self


class NotCertifiedError(NoModelError):
    """No answer passed the certificate. `model` is the best one found, or None."""

    # Models lie in a layer above this one, so their type cannot be named here.
    def __init__(self, message: str, model: Any = None, work: SolverWork | None = None) -> None:
        super().__init__(message)
        self.model, self.work = model, work or SolverWork()


class ZeroWeightsWarning(UserWarning):
    """The optimum is w = 0, so the model gives every row the same score."""


class SmallClassWarning(UserWarning):
    """A class has so few rows that its calibrated probabilities are rough."""
