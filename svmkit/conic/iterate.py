"""A point of a conic problem, the way back from a rewrite, and the evidence of its residuals."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from svmkit.base.candidate import Candidate
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import Residuals
from svmkit.conic.problem import Problem


class ConicIterate(NamedTuple):
    """x within its bounds, and a valid multiplier z for each row of A."""

    x: Array
    z: Array


class Rewritten(NamedTuple):
    """A problem in another form, and the way from its points back to those of the original."""

    problem: Problem
    back: Callable[[ConicIterate], ConicIterate]

    def then(self, further: "Rewritten") -> "Rewritten":
        """Followed by `further`, a rewrite of this one's problem."""
        return Rewritten(further.problem, lambda iterate: self.back(further.back(iterate)))


@dataclass(frozen=True)
class ResidualCheck:
    """By default, that of a point which has not been checked."""

    residuals: Residuals = field(default_factory=Residuals)
    stated_objective: float = math.nan
    size: float = math.nan
    """The magnitude of the objective's terms."""

    @property
    def error(self) -> float:
        return self.residuals.worst

    @property
    def gap(self) -> float:
        return self.error


ConicCandidate: TypeAlias = Candidate[ConicIterate, ResidualCheck]
