"""Calls a backend again and again: in new units, on orthogonal columns, and up its ladder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Protocol

from svmkit.backends.base import Backend
from svmkit.backends.registry import suggest_backends
from svmkit.base.errors import TooLargeError, UnsupportedProblemError
from svmkit.base.memory import require_memory
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.conic.cost import estimate_seconds
from svmkit.conic.iterate import ConicIterate, Rewritten
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import Scaled, Units, scale
from svmkit.conic.scaling.tall_cones import shorten_cones
from svmkit.conic.scaling.whitening import whiten
from svmkit.solvers.bridge import Bridge
from svmkit.solvers.conic.calling import Calling, list_present_backends
from svmkit.solvers.interface import ConicSolver, Context, Found, Solver
from svmkit.solvers.refinement import Refining

_MOST_RESCALINGS = 6
# The problem is scaled again if the objective turns out this many times larger or smaller.
_WRONG_SIZE = 30.0


class Judge(Protocol[Found]):
    """Certifies the points of one problem, and learns from them how to scale it."""

    @property
    def size(self) -> float | None:
        """The expected magnitude of the objective, if anything is known of it."""

    def units(self) -> Units:
        """The expected magnitudes of some of the variable blocks."""

    def certify(self, iterate: ConicIterate, scaled: Scaled) -> Found:
        """`iterate` is in the problem's own variables; the solver saw `scaled`."""

    def learn(self, found: Found) -> None:
        """Take note of the outcome of one call."""


@dataclass(frozen=True)
class Retry(Solver[Problem, ConicIterate, Found]):
    """One candidate for each call. The fields from `anchor` on are passed to `Refining`."""

    backend: Backend
    judge: Judge[Found]
    anchor: bool = False
    is_bounded: bool = False
    suffices: Callable[[Found], bool] | None = None

    def solve(
        self, problem: Problem, context: Context, start: ConicIterate | None = None
    ) -> Iterator[Found | None]:
        for backend in list_able_backends(self.backend, problem):
            for settings, whitened in product(backend.rungs(), (False, True)):
                direct = Calling(backend, settings, self.backend.is_stoppable)
                solver = Bridge(direct) if direct.refuses(problem) else direct
                for found in self._solve_and_rescale(solver, problem, context, whitened):
                    yield found
                    if context.deadline.passed:
                        return

    def _solve_and_rescale(
        self, solver: ConicSolver, problem: Problem, context: Context, whitened: bool
    ) -> Iterator[Found | None]:
        """Solve, and again while the answer shows the objective's size to have been misjudged."""
        judge = self.judge
        for _ in range(_MOST_RESCALINGS):
            assumed = judge.size
            scaled = scale(problem, judge.units(), assumed)
            posed = Rewritten(scaled.problem, scaled.back)
            if problem.cone_batches and (shortened := shorten_cones(posed.problem)):
                posed = posed.then(shortened)
            if whitened:
                seconds = estimate_seconds(posed.problem)
                if (rebased := call_stoppably(seconds, whiten, posed.problem)) is None:
                    return
                posed = posed.then(rebased)
            certify = partial(self._certify, posed, scaled)
            refining = Refining(solver, certify, self.anchor, self.is_bounded, self.suffices)
            found = next(refining.solve(posed.problem, context))
            if found is not None:
                judge.learn(found)
            yield found
            if not judge.size or (assumed and 1 / _WRONG_SIZE < judge.size / assumed < _WRONG_SIZE):
                return

    def _certify(self, posed: Rewritten, scaled: Scaled, iterate: ConicIterate) -> Found:
        return self.judge.certify(posed.back(iterate), scaled)


def list_able_backends(given: Backend, problem: Problem) -> Iterator[Backend]:
    """The backends that act for `given` and can take the problem. Raises if the first cannot."""
    for position, backend in enumerate(list_present_backends(given, problem)):
        try:
            if reason := refusal(backend, problem):
                raise UnsupportedProblemError(reason)
            require_memory(
                backend.memory(problem),
                f"On {backend.name}, a problem of {len(problem.b):,} rows and "
                f"{problem.n_variables:,} variables",
                'Use reduce="auto", another backend, or less data.',
            )
        except (UnsupportedProblemError, TooLargeError):
            if position == 0:
                raise
        else:
            yield backend


def refusal(backend: Backend, problem: Problem) -> str | None:
    """Why the backend cannot take the problem even through the bridge, and which ones can."""
    if (reason := Calling(backend, {}).refuses(problem)) is None:
        return None
    if "QP" in backend.kinds:
        if problem.kinds == ("SOCP",):
            return None
        reason += " The bridge covers only second-order cones."
    return f"{reason} {suggest_backends(problem)}"
