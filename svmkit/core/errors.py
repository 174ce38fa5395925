"""Everything that svmkit raises or warns of."""

from typing import Any

from svmkit.core.types import Array


class SvmkitError(Exception):
    """The base of every svmkit error."""


class DataError(SvmkitError, ValueError):
    """An input or argument that cannot be used; the message names it."""


class TooLargeError(DataError):
    """A request that would not fit in memory, refused before any of it is allocated."""


class UnsupportedProblemError(SvmkitError):
    """A problem that the chosen backend or route cannot express."""


class NotSeparableError(SvmkitError):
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


class NotCertifiedError(SvmkitError):
    """No answer passed the certificate. `model` is the best one found, or None."""

    def __init__(self, message: str, model: Any = None) -> None:
        super().__init__(message)
        self.model = model


class ZeroWeightsWarning(UserWarning):
    """The optimum is w = 0, so the model gives every row the same score."""
