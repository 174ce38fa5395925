"""How a solver describes itself: a tree of steps, which `svmkit.plan` prints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from svmkit.conic.problem import Problem


class When(NamedTuple):
    """When a step is taken, among the branches of another. With no field set, it always is."""

    test: str = ""
    """What has to hold, in words. It is measured during the fit."""
    otherwise: bool = False
    """It is taken if the test of the branch before it fails."""
    after_miss: bool = False
    """It is taken if the branches before it are not certified."""

    @property
    def is_sure(self) -> bool:
        """Whether it is taken unless a measurement chooses an earlier branch."""
        return self.otherwise or self == ALWAYS

    def __str__(self) -> str:
        if self.otherwise:
            return "Otherwise, or if that is not certified" if self.after_miss else "Otherwise"
        conditions = ["that is not certified"] * self.after_miss + [self.test] * bool(self.test)
        return f"If {', and '.join(conditions)}" if conditions else ""


ALWAYS, OTHERWISE, AFTER_A_MISS = When(), When(otherwise=True), When(after_miss=True)
OTHERWISE_OR_AFTER_A_MISS = When(otherwise=True, after_miss=True)


@dataclass(frozen=True)
class Step:
    """`name` is what the step adds to `model.route`, if anything.

    It is taken `when` that holds, and is followed by the first of its `branches` that certifies.
    A step with no branches calls the backend, on problems of the same kind as `example()`, or
    runs a method of the backend that is named in `solver`.
    """

    name: str
    action: str
    reason: str = ""
    when: When = ALWAYS
    branches: tuple["Step", ...] = ()
    example: Callable[[], Problem] | None = None
    uses_start: bool = False
    is_raw: bool = False
    """Whether its one call goes to the first backend, with no bridge."""
    solver: str = ""

    @property
    def is_conic(self) -> bool:
        """Whether every way through it ends in a conic problem."""
        return not self.solver and all(branch.is_conic for branch in self.branches)

    @property
    def takes_start(self) -> bool:
        """Whether this step, or any that may follow it, does."""
        return self.uses_start or any(branch.takes_start for branch in self.branches)


def example_qp() -> Problem:
    return Problem.qp([[1.0]], [0.0])
