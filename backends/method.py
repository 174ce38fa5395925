"""A backend's own method for the structured problem, which needs no conic problem."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from svmkit.backends.together import Batch, BatchAnswer, MatrixSolver
from svmkit.base.deadline import Deadline
from svmkit.base.types import Array, Matrix
from svmkit.dual.ascent import Ascent
from svmkit.dual.problem import DualProblem
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.answer import Answer
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.traits import Trait, find_refusal

# The megabytes that one fit may spend on kernel values, unless `cache_size` says otherwise.
_CACHE_SIZE = 1000.0


@dataclass(frozen=True)
class Method(ABC):
    """A way to solve an SVM on its rows. A backend lists such classes in its `methods`.

    To write one, subclass this, set `name`, `action` and `takes`, and define `run`. The planner
    chooses among a backend's methods by what they declare, and svmkit certifies their answers.

    Args:
        backend: The name that gets the credit.
        settings: That backend's settings.
        has_fallback: Whether another backend may do the work, since the user did not name this one.
        most_passes: The passes over X after which it should give way to the next route.

    Examples:
        >>> from svmkit.backends import Coordinate, Trait
        >>> [method.name for method in Coordinate().list_methods() if Trait.KERNEL in method.takes]
        ['pairwise']
    """

    backend: str
    settings: Mapping[str, Any]
    has_fallback: bool = False
    most_passes: float = math.inf
    name: ClassVar[str]
    """What it adds to `model.route`."""
    action: ClassVar[str]
    """What it does, as a plan prints it."""
    takes: ClassVar[frozenset[Trait]]
    """The traits that a problem may have. With `KERNEL`, it reads rows through `problem.gram`."""
    moves: ClassVar[Literal["multipliers", "weights"]] = "multipliers"
    """Its variables. Without a kernel, the planner prefers the kind of which there are fewer."""
    takes_start: ClassVar[bool] = False
    """Whether `run` profits from a start."""
    takes_batches: ClassVar[bool] = False
    """Whether it defines `run_batch`."""
    takes_matrix: ClassVar[bool] = False
    """Whether it defines `open_matrix`."""
    takes_dual: ClassVar[bool] = False
    """Whether it defines `open_dual`."""

    @property
    def cache_bytes(self) -> float:
        """What it may spend on kernel values, from the setting `cache_size`."""
        return 1e6 * float(self.settings.get("cache_size", _CACHE_SIZE))

    def refuses(self, problem: RiskProblem) -> str | None:
        """Why it cannot take the problem, as a sentence, or None. It does not read the rows."""
        return find_refusal(problem, self.takes)

    @abstractmethod
    def run(
        self, problem: RiskProblem, tol: float, deadline: Deadline, start: RiskIterate | None
    ) -> Iterator[Answer]:
        """An answer whenever it believes the gap to be within `tol`, and a last one when it stops.

        If it is asked for another, the last was not certified.

        Args:
            problem: Its `risk`, on `rows` that are in memory and have positive weights.
            tol: The relative gap to aim at.
            deadline: It stops when this has passed.
            start: A point to begin at, or None.
        """

    def run_batch(self, batch: Batch, tol: float, deadline: Deadline) -> BatchAnswer:
        """Solve many small problems in one call. The certificate rests on the answer's scores."""
        raise NotImplementedError

    def open_matrix(self, K: Array) -> MatrixSolver:
        """A solver for a series of problems on this kernel matrix, as the cells of a grid are."""
        raise NotImplementedError

    def open_dual(self, dual: DualProblem, gram: Gram, sums: Matrix, deadline: Deadline) -> Ascent:
        """The ascent on a program's dual, whose matrix is `gram` with these `sums` of its rows."""
        raise NotImplementedError
