"""What a backend is: a solver's capabilities, a ladder of settings and a translation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, ClassVar

from svmkit.backends.method import Method
from svmkit.base.checks import check_choice
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import count_entries
from svmkit.base.parallel.forking import make_fork_safe_lock
from svmkit.base.types import Array
from svmkit.conic.cost import estimate_seconds
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status

Settings = Mapping[str, Any]
"""A solver's options, as a mapping from their names to their values."""

Report = Callable[[float], None]

GLOBAL_STATE = make_fork_safe_lock()
"""Held by solver calls that edit something process-wide: a signal handler, or global options."""


@dataclass(frozen=True)
class Result:
    """A solver's own answer, as `Backend.run` returns it. Nothing in it is trusted.

    Args:
        status: What the solver claims.
        native: The same in the solver's own words.
        x: Its point, with one entry for each variable, or None.
        z: One multiplier for each row of A, with the signs that `Problem` describes, or None. Those
            of the bounds follow from these.
        solve_time: The seconds inside the solver. The rest of the call counts as translation.
        iterations: The solver's own count, or None if it reports none.
        bound: From `Backend.search`, a value of ½xᵀPx + qᵀx that no point can beat.

    Examples:
        >>> import svmkit
        >>> from svmkit.backends import Clarabel, Deadline
        >>> result = Clarabel().run(svmkit.Problem.qp([[2]], [-6]), {}, Deadline())
        >>> print(result.status, result.native, result.x.round(3))
        optimal Solved [3.]
    """

    status: Status
    native: str
    x: Array | None = None
    z: Array | None = None
    solve_time: float = 0.0
    iterations: int | None = None
    bound: float = -math.inf


class Backend(ABC):
    """The adapter between svmkit and one solver. Pass one to `fit` or `solve` as `backend`.

    To add a solver, subclass this, set `name`, `package` and `kinds`, and define `run`. svmkit does
    the scaling, the retries and the checks. `svmkit.testing.check_backend` tests the result.

    Args:
        **settings: The solver's own options. They stay fixed in every call, and override those of
            the `ladder`.

    Raises:
        DataError: If a setting is not among the solver's `options`.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> from svmkit.backends import Backend, Result
        >>> class Unconstrained(Backend):
        ...     name = package = "numpy"
        ...     def run(self, problem, settings, deadline):
        ...         x = np.linalg.solve(problem.P @ np.eye(len(problem.q)), -problem.q)
        ...         return Result(svmkit.Status.OPTIMAL, "done", x, np.zeros(len(problem.b)))
        >>> svmkit.solve(svmkit.Problem.qp([[2]], [-6]), Unconstrained()).x.round(3)
        array([3.])
    """

    name: str
    """What models, tables and messages call it."""
    package: ClassVar[str]
    """The distribution whose version is reported."""
    kinds: frozenset[str] = frozenset({"LP", "QP"})
    """The kinds of problem that `run` takes, of "LP", "QP", "SOCP", "EXP", "POW" and "SDP".

    With "QP" but no "SOCP", svmkit solves a problem with second-order cones as a series of QPs.
    It does so for no other cone.
    """
    integer_kinds: frozenset[str] = frozenset()
    """The kinds of problem that `search` takes with integers. Most backends take none."""

    integer_ladder: tuple[Settings, ...] = ({},)
    """Like `ladder`, for `search`. A further rung is tried only after a narrow miss."""

    methods: ClassVar[tuple[type[Method], ...]] = ()
    """Its own methods that work on an SVM's rows, with no `Problem`. Most backends have none."""
    ladder: tuple[Settings, ...] = ({},)
    """Settings to try in turn, until svmkit's check passes. Each entry is called a rung."""
    is_stoppable: ClassVar[bool] = False
    """Whether a long call runs in a child process, where a deadline or Ctrl-C can stop it."""

    def __init__(self, **settings: object) -> None:
        self.settings: Settings = settings
        if settings and (valid := self.options()) is not None:
            for key in settings:
                check_choice(f"{self.name} option", key, sorted(valid))

    @abstractmethod
    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        """Translate the problem, call the solver once, and translate its answer back.

        An exception counts as a failed call.

        Args:
            problem: What to minimise, whatever its `sense`. It must not be changed.
            settings: The solver's options for this call.
            deadline: Its `remaining` seconds are the solver's time limit.

        Returns:
            What the solver said, unchecked.
        """

    def search(
        self, problem: Problem, settings: Settings, deadline: Deadline, report: Report | None
    ) -> Result:
        """Like `run`, for a problem with integers.

        Args:
            problem: What to minimise, of the `integer_kinds`.
            settings: The solver's options for this call.
            deadline: Its `remaining` seconds are the solver's time limit.
            report: If given, it may be called with the solver's relative gap so far.

        Returns:
            What the solver said, with its `bound`. No multipliers are needed.
        """
        raise NotImplementedError

    def import_library(self) -> None:
        """Import what `run` needs. If that raises, `auto` does without the backend."""
        return

    def options(self) -> Collection[str] | None:
        """The names of the solver's settings, or None if they cannot be listed."""
        return None

    def memory(self, problem: Problem) -> float:
        """A generous estimate of the bytes that a solve needs."""
        return 300.0 * (
            count_entries(problem.A) + count_entries(problem.P) / 4 + problem.n_variables
        )

    def seconds(self, problem: Problem) -> float:
        """A rough estimate of a call's time, by which it may go to a child process."""
        return estimate_seconds(problem)

    def order(self, problem: Problem) -> list["Backend"]:
        """The backends that act for this one, in turn. Only `auto` names others."""
        return [self]

    def list_methods(self) -> list[Method]:
        """Its `methods`, with its settings. The planner takes the first that suits a problem."""
        return [kind(self.name, self.settings) for kind in self.methods]

    def find_method(self, name: str) -> Method | None:
        """The one of `list_methods` with this name, if there is one."""
        return next((method for method in self.list_methods() if method.name == name), None)

    def rungs(self) -> list[Settings]:
        """The settings of each try: the `ladder` with the given ones laid over it, no two alike."""
        merged = [{**rung, **self.settings} for rung in self.ladder]
        return [rung for i, rung in enumerate(merged) if rung not in merged[:i]]

    @property
    def version(self) -> str:
        """The installed version of `package`."""
        return version(self.package)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        arguments = [repr(solver) for solver in self.name.split(":")[1:]]
        arguments += [f"{key}={value!r}" for key, value in self.settings.items()]
        return f"{type(self).__name__}({', '.join(arguments)})"


def explain_absence(backend: Backend) -> str | None:
    """Why the backend's library cannot be imported, or None if it can."""
    try:
        backend.import_library()
    # A compiled library that does not suit the system may raise either.
    except (ImportError, OSError) as error:
        return f"{backend.name} cannot be imported ({error}). Install it, or use another backend."
    return None


def attribute_names(settings: object) -> list[str]:
    """The options of a solver that keeps them as attributes of a settings object."""
    return [name for name in dir(settings) if not name.startswith("_") and name != "default"]
