"""Everything that svmkit raises or warns of."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmkit.base.solver_work import CreditsSolver, SolverWork
from svmkit.base.types import Array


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
    """The base of every svmkit error. Catch it to catch them all.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HardMargin
        >>> try:
        ...     svmkit.fit(HardMargin(), *svmkit.datasets.overlapping())
        ... except svmkit.SvmkitError as error:
        ...     print(type(error).__name__)
        NotSeparableError
    """

    @property
    def message(self) -> Message:
        """The text of the error, as a string that can also be worded for the command line."""
        given = self.args[0] if self.args else None
        return given if isinstance(given, Message) else Message(str(self))

    @property
    def remedy(self) -> Remedy | None:
        """The advice in the message, if the command line words it differently; otherwise None."""
        return next((part for part in self.message.parts if isinstance(part, Remedy)), None)

    @classmethod
    def with_remedy(cls, finding: str, remedy: str, on_command_line: str) -> Self:
        """Make an error from what was found, and the advice for Python and the command line."""
        return cls(Message(finding, Remedy(remedy, on_command_line)))

    def prepend(self, context: str) -> None:
        """Say where the error arose, keeping its type and its fields."""
        self.args = (Message(context, self.message),)


class DataError(SvmkitError, ValueError):
    """An input or argument cannot be used. The message names it. This is also a `ValueError`.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> try:
        ...     SoftMargin(C=-1)
        ... except svmkit.DataError as error:
        ...     print(error)
        C must be a finite number in (0, inf), not -1.
    """


class TooLargeError(DataError):
    """A request would not fit in memory, and was refused before any of it was allocated.

    This is also a `DataError`.

    Examples:
        >>> import svmkit
        >>> try:
        ...     svmkit.datasets.correlated(n=10**12, d=1000)
        ... except svmkit.TooLargeError:
        ...     print("too large")
        too large
    """


class UnsupportedProblemError(SvmkitError):
    """The chosen backend or method cannot express the problem. The message says what can.

    Examples:
        >>> import svmkit
        >>> try:
        ...     svmkit.solve(svmkit.Problem.qp([[1]], [1]), backend="coordinate")
        ... except svmkit.UnsupportedProblemError as error:
        ...     print(str(error).split(".")[0])
        coordinate works on the rows of an SVM, and cannot take a general QP
    """


class Meaningless(UnsupportedProblemError, DataError):
    """Arguments that make no problem together."""


class NoModelError(SvmkitError, CreditsSolver):
    """A fit that ended without a certified model, after this `work` by the solver."""

    work = SolverWork()
    """What the solver did before the fit ended."""

    @property
    def solver_work(self) -> SolverWork:
        return self.work


class NotSeparableError(NoModelError):
    """The formulation allows no errors, but no hyperplane separates the classes.

    The error carries the proof: a point that is a weighted mean of the rows of either class.

    Attributes:
        weights: The weight of each row in those means, of shape (n,). They are 0 or more, and sum
            to 1 in each class.
        point: The common mean, of shape (d,). It is None with a kernel, and when it is the
            constraints that prevent separation.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HardMargin
        >>> try:
        ...     svmkit.fit(HardMargin(), [[0], [1], [2]], ["a", "b", "a"])
        ... except svmkit.NotSeparableError as error:
        ...     print(error.weights.round(3), error.point.round(3))
        [0.5 1.  0.5] [1.]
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
    """No answer could be shown to be optimal to `tol`. The message says what was tried.

    Attributes:
        model: The best model that was found, or None. Its `certificate` says how good it is.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.overlapping()
        >>> try:
        ...     svmkit.fit(SoftMargin(), X, y, svmkit.backends.OSQP(max_iter=5), raw=True)
        ... except svmkit.NotCertifiedError as error:
        ...     print(error.model.certificate.passed)
        False
    """

    # Models lie in a layer above this one, so their type cannot be named here.
    def __init__(self, message: str, model: Any = None, work: SolverWork | None = None) -> None:
        super().__init__(message)
        self.model, self.work = model, work or SolverWork()


class ZeroWeightsWarning(UserWarning):
    """The optimum is w = 0, so the model gives every row the same score.

    The message says what would change that, and `model.advice` keeps it.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import L1SoftMargin
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=svmkit.ZeroWeightsWarning):
        ...     model = svmkit.fit(L1SoftMargin(C=0.01), [[0], [1]], [0, 1])
        >>> model.w.any().item()
        False
    """


class SmallClassWarning(UserWarning):
    """A class has fewer rows or groups than there are folds, in `cv` or in calibration.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> import warnings
        >>> X, y = [[0], [1], [2], [5], [6], [7]], [0, 0, 0, 1, 1, 1]
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     model = svmkit.fit(SoftMargin(), X, y, probability=True)
        >>> caught[0].category is svmkit.SmallClassWarning
        True
    """
