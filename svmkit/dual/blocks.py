"""A part of the dual whose matrix is in memory, and what a solver of such parts must do."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from svmkit.base.types import Array


@dataclass(eq=False)
class Block:
    """max c·x - ½xᵀQx over low ≤ x ≤ high, at a point x where `gradient` is c - Qx.

    Group g is the variables from ends[g] to ends[g + 1]. The first `n_tied` groups keep their sums.
    """

    Q: Array
    x: Array
    gradient: Array
    low: Array
    high: Array
    ends: Array
    n_tied: int


class Aim(NamedTuple):
    """What the ascent knows of a block's solution, and asks of it."""

    violation: float
    """The violation at which the solver may stop."""
    unit: float
    """The magnitude of a score near the margin."""
    largest: float
    """A variable that reaches this size shows the dual to be unbounded."""
    levels: Array
    """For each variable, the estimated multiplier of its group."""


class BlockSolver(Protocol):
    """The compiled steps, or a solver library. Its fields say what blocks suit it."""

    n_new: int
    """A block takes in so many violators."""
    n_kept: int
    """It keeps at most so many free variables."""
    most_held: int
    """It never keeps more than so many."""
    most_finished: int = 0
    """Near the optimum, all the active variables go to `finish` if they are at most so many."""
    stiffness: float
    """The weight that it can bear on a shared equality, as a share of a variable's curvature."""
    is_direct: bool = False
    """Whether it solves a block as well as it can, whatever the aim."""
    near_bound: float = 0.0
    """A variable that it leaves within this share of a bound is on it."""
    steps: int = 0
    """Its own count of its work so far."""

    def solve(self, block: Block, aim: Aim) -> Array:
        """The new x. It may not change the block."""

    def finish(self, block: Block, aim: Aim) -> Array | None:
        """The solution of a block that is nearly solved, or None if it is not found cheaply."""
        return None

    def widen(self) -> None:
        """Ask for larger blocks, since progress is slow."""
