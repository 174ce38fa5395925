"""What a backend is: a solver's capabilities, a ladder of settings and a translation."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, ClassVar

from svmkit.backends.method import Method
from svmkit.base.checks import check_choice
from svmkit.base.deadline import Deadline
from svmkit.base.matrices import count_entries
from svmkit.base.types import Array
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status

Settings = Mapping[str, Any]

GLOBAL_STATE = threading.RLock()
"""Held by solver calls that edit something process-wide: a signal handler, or global options."""


@dataclass(frozen=True)
class Result:
    """A solver's own answer, in the convention of `Problem`. Nothing in it is trusted.

    `z` has one multiplier for each row of A; those of the bounds follow from stationarity.
    `solve_time` is the time inside the solver; the rest of the call counts as translation.
    `iterations` is the solver's own count, or None if it reports none.
    """

    status: Status
    native: str
    x: Array | None = None
    z: Array | None = None
    solve_time: float = 0.0
    iterations: int | None = None


class Backend(ABC):
    """A solver with its settings. Settings given here stay fixed on every rung of the ladder."""

    name: str
    package: ClassVar[str]
    """The distribution whose version is reported."""
    kinds: frozenset[str] = frozenset({"LP", "QP"})
    """The kinds of problem that `run` takes. Without "SOCP", cones go through the bridge."""
    methods: ClassVar[tuple[type[Method], ...]] = ()
    """Its own methods for the structured problem. Most backends have none."""
    ladder: tuple[Settings, ...] = ({},)
    """Settings to try in turn, until svmkit's check passes."""
    is_stoppable: ClassVar[bool] = False
    """Whether a long call runs in a child process, where a deadline or Ctrl-C can stop it."""

    def __init__(self, **settings: object) -> None:
        self.settings: Settings = settings
        if settings and (valid := self.options()) is not None:
            for key in settings:
                check_choice(f"{self.name} option", key, sorted(valid))

    @abstractmethod
    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        """Translate, call the solver once and translate back. Exceptions count as failure."""

    def options(self) -> Collection[str] | None:
        """The names of the solver's settings, or None if they cannot be listed."""
        return None

    def memory(self, problem: Problem) -> float:
        """A generous estimate of the bytes that a solve needs."""
        return 300.0 * (
            count_entries(problem.A) + count_entries(problem.P) / 4 + problem.n_variables
        )

    def order(self, problem: Problem) -> list["Backend"]:
        """The backends that act for this one, in turn. Only `auto` names others."""
        return [self]

    def find_method(self, name: str) -> Method | None:
        """The method that the planner knows by this name, if the backend offers one."""
        offered = (kind(self.name, self.settings) for kind in self.methods if kind.name == name)
        return next(offered, None)

    def rungs(self) -> list[Settings]:
        """The ladder with the explicit settings laid over it, without repeats."""
        merged = [{**rung, **self.settings} for rung in self.ladder]
        return [rung for i, rung in enumerate(merged) if rung not in merged[:i]]

    @property
    def version(self) -> str:
        return version(self.package)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        arguments = [repr(solver) for solver in self.name.split(":")[1:]]
        arguments += [f"{key}={value!r}" for key, value in self.settings.items()]
        return f"{type(self).__name__}({', '.join(arguments)})"


def attribute_names(settings: object) -> list[str]:
    """The options of a solver that keeps them as attributes of a settings object."""
    return [name for name in dir(settings) if not name.startswith("_") and name != "default"]
