"""A program with integers: a solver finds them, and the rest is fitted with them fixed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol, runtime_checkable

from svmkit.backends.auto import Auto
from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.conic.integers import fix_integers, relax
from svmkit.fitting.options import Options
from svmkit.fitting.programs.stating import StatedProgram
from svmkit.model.single import Model
from svmkit.solvers.conic.integers import (
    NO_OBJECTIVE,
    ROUTE,
    choose_searcher,
    extend,
    solve_with_integers,
)
from svmkit.solvers.conic.solve import solve_to_verdict
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step


@runtime_checkable
class Improvable(Protocol):
    """A program that can tell when a point's integers are needlessly bad."""

    def improve(self, x: Array) -> Array | None:
        """A feasible point with better integers, or None."""


def plan_integers(stated: StatedProgram, options: Options) -> Step:
    problem = stated.program.problem
    action = (
        f"Search over the {problem.n_integers:,} integers. svmkit then fixes them, solves the rest "
        "again, and compares the result with the solver's bound"
    )
    search = Step(ROUTE, action, solver=choose_searcher(options.backend, problem).name)
    return replace(stated.step, branches=(search,))


def fit_with_integers(
    stated: StatedProgram,
    options: Options,
    context: Context,
    fit_convex: Callable[[StatedProgram, Options, Context], Model | None],
) -> Model | None:
    problem = stated.program.problem
    found = solve_with_integers(problem, options.backend, context, solve_to_verdict)
    checking = replace(extend(context), attempts=[])
    aided = replace(options, backend=Auto(), raw=False, refine=True)
    if found.ray is not None:
        # This names the constraints that contradict each other.
        return fit_convex(stated.with_change(relax), aided, checking)
    if found.x is None and found.status.is_verdict:
        raise DataError(f"The problem has no optimum: {found.note}")
    context.causes.extend(filter(None, [found.note]))
    if (x := found.x) is None or found.bound is None:
        return None
    while (
        isinstance(stated.program, Improvable) and (better := stated.program.improve(x)) is not None
    ):
        solved = solve_to_verdict(fix_integers(problem, better), Auto(), checking)
        x = better if solved.x is None else solved.x
    model = fit_convex(stated.with_change(partial(fix_integers, x=x)), aided, checking)
    if model is None:
        return None
    own = model.certificate
    # Beside an objective of 0, even rounding would be a large gap.
    is_zero = found.bound == found.objective and abs(found.bound) <= NO_OBJECTIVE
    bound = own.objective if is_zero and abs(own.objective) <= NO_OBJECTIVE else found.bound
    return replace(
        model,
        certificate=replace(
            own, bound=bound, residual=None, net_gap=own.gap, basis="solver's bound"
        ),
        backend=found.backend,
        route=tuple(filter(None, [stated.step.name, ROUTE])),
        attempts=found.attempts,
        measured_solver_gap=None,
    )
