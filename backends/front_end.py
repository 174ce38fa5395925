"""What cvxpy and qpsolvers share: each stands in front of other solvers."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module
from typing import ClassVar

from svmkit.backends.base import Backend, Result, Settings, attribute_names
from svmkit.backends.clarabel import Clarabel
from svmkit.backends.cvxopt import CVXOPT
from svmkit.backends.named_solvers import LADDERS, TIME_LIMITS
from svmkit.backends.osqp import OSQP
from svmkit.base.checks import check_choice
from svmkit.base.deadline import Deadline
from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.conic.cost import estimate_block_bytes
from svmkit.conic.problem import Problem

_NATIVE = {backend.name: backend for backend in (Clarabel, CVXOPT, OSQP)}
# A dense solver holds the problem, a copy, and factors of the same size, at 8 bytes an entry.
_BYTES_PER_DENSE_ENTRY = 40.0


class FrontEnd(Backend):
    """A library that calls one of several solvers. Settings go to that solver."""

    default_solver: ClassVar[str]
    """The solver that is used if none is named."""

    def __init__(self, solver: str | None = None, **settings: object) -> None:
        if solver is not None:
            self._check_installed(str(solver).lower())
        self.solver = (solver or self.default_solver).lower()
        full_name = f"{self.package}:{self.solver}"
        self.name = self.package if solver is None else full_name
        self.ladder = LADDERS.get(full_name) or LADDERS.get(self.solver, ({},))
        super().__init__(**settings)

    @classmethod
    @abstractmethod
    def installed(cls) -> list[str]:
        """The solvers that the library finds, in lower case."""

    @abstractmethod
    def call_library(self, problem: Problem, options: dict[str, object]) -> Result:
        """`run`, with the time limit among the options. It may change them."""

    @property
    def is_dense(self) -> bool:
        """Whether the solver is handed dense matrices, however sparse the problem."""
        return False

    @property
    def needs_definite(self) -> bool:
        """Whether the solver takes only a positive definite P."""
        return False

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        return self._call_within(deadline, settings, partial(self.call_library, problem))

    def _call_within(
        self, deadline: Deadline, settings: Settings, call: Callable[[dict[str, object]], Result]
    ) -> Result:
        options = dict(settings)
        if deadline.remaining and self.solver in TIME_LIMITS:
            options.setdefault(TIME_LIMITS[self.solver], deadline.remaining)
        try:
            return call(options)
        except Exception as error:
            # No retry cures a licence. Each vendor has its own exception, so only the words tell.
            if any(word in str(error).lower() for word in ("license", "licence")):
                raise UnsupportedProblemError(f"{self.name} cannot run: {error}") from error
            raise

    def import_library(self) -> None:
        import_module(self.package)
        # Any other solver was found when it was named.
        if self.solver == self.default_solver:
            import_module(self.solver)

    def options(self) -> Collection[str] | None:
        if self.solver == "piqp":
            import piqp

            return attribute_names(piqp.DenseSolver().settings)
        if self.solver == "highs":
            import highspy

            return attribute_names(highspy.HighsOptions())
        return _NATIVE[self.solver]().options() if self.solver in _NATIVE else None

    def memory(self, problem: Problem) -> float:
        if not self.is_dense:
            # SCS only projects onto a cone, and so forms no block for it.
            return super().memory(problem) + estimate_block_bytes(problem) * (self.solver != "scs")
        # The solver sees each finite bound as a row, and ProxQP factors a square of all of them.
        size = problem.n_variables + len(problem.b) + len(problem.bound_rows()[1])
        width = size if self.solver == "proxqp" else problem.n_variables
        return super().memory(problem) + _BYTES_PER_DENSE_ENTRY * size * width

    def _check_installed(self, solver: str) -> None:
        try:
            check_choice(f"{self.package} solver", solver, self.installed())
        except (ImportError, OSError) as error:
            raise DataError(f"{self.package} cannot be imported ({error}). Install it.") from error
        except DataError as error:
            raise DataError(
                f"{error} Another solver that {self.package} supports can be named once its "
                "package is installed. svmkit's extra [solvers] installs DAQP, ECOS, ProxQP and "
                "quadprog."
            ) from None


def forward_interrupt(verdict: object) -> None:
    """ECOS, OSQP and SCS catch Ctrl-C and only say so in their status."""
    if "interrupted" in str(verdict).lower():
        raise KeyboardInterrupt
