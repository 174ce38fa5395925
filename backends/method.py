"""A backend's own method for the structured problem, which needs no conic problem."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from svmkit.backends.batch import Batch, BatchAnswer
from svmkit.base.deadline import Deadline
from svmkit.base.types import Array
from svmkit.conic.solution import Status
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem


@dataclass(frozen=True)
class Answer:
    """A method's point so far. svmkit certifies it, and may keep its arrays.

    `a` has a row of multipliers for each ramp, as in `risk/certificate/bound.py`. Without a kernel
    the point is `w`. With one it is Σβφ(x) / `ridge`, for the signed sums β of `a`. A method that
    keeps running `scores` Kβ may spare svmkit that product, if it bounds their `drift` from the
    true ones. `iterations` counts from the beginning of the run. `status` and `native` are the
    method's own verdict.
    """

    a: Array
    iterations: int
    status: Status
    native: str
    w: Array | None = None
    scores: Array | None = None
    ridge: float = 1.0
    drift: float = math.inf


@dataclass(frozen=True)
class Method(ABC):
    """`backend` is the name that gets the credit, and `settings` are that backend's.

    `has_fallback` says that the user did not name that backend, so another may do the work.
    """

    backend: str
    settings: Mapping[str, Any]
    has_fallback: bool = False
    name: ClassVar[str]
    """What the planner asks a backend for, and what the method adds to `model.route`."""
    action: ClassVar[str]
    """What it does, as a plan prints it."""
    takes_start: ClassVar[bool] = False
    takes_batches: ClassVar[bool] = False

    @abstractmethod
    def refuses(self, problem: RiskProblem) -> str | None:
        """Why it cannot take the problem, as a sentence, or None. It does not read the rows."""

    @abstractmethod
    def run(
        self, problem: RiskProblem, tol: float, deadline: Deadline, start: RiskIterate | None
    ) -> Iterator[Answer]:
        """An answer whenever it believes the gap to be within `tol`, and a last one when it stops.

        If it is asked for another, the last was not certified. It stops when it stalls or the
        deadline has passed. The rows are in memory, and have positive weights.
        """

    def run_batch(self, batch: Batch, tol: float, deadline: Deadline) -> BatchAnswer:
        """For a method that `takes_batches`."""
        raise NotImplementedError
