"""A formulation's program: on centred features, on those of its kernel, or on its scores."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, TooLargeError, UnsupportedProblemError
from svmkit.base.types import EPS, Array, Matrix
from svmkit.conic.problem import Problem
from svmkit.data.chunks import LocalData
from svmkit.data.given.features import subtract_centre
from svmkit.data.statistics import column_statistics
from svmkit.fitting.options import Options
from svmkit.fitting.planner.program import (
    choose_program_solver,
    why_lift_kernel,
    why_lift_rows,
)
from svmkit.fitting.programs.as_built import state_as_built
from svmkit.fitting.programs.kernel_features import KernelInputs
from svmkit.fitting.programs.on_scores import Span, state_on_scores
from svmkit.fitting.programs.statement import Statement
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.kernels import Linear
from svmkit.kernels.low_rank import draws_landmarks, fixes_features
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.formulation import Formulation
from svmkit.risk.program import Examples, Program, Programmed
from svmkit.risk.scores import NoDual
from svmkit.solvers.programs.judge import ProgramSolver
from svmkit.solvers.step import Step

# A certificate holds for data changed by 1e-13 of its size. Beyond this ratio of size to range,
# such a change is a visible part of the feature.
_LARGEST_SIZE_TO_RANGE = 1e10
# A range within this share of the size is the rounding of a constant.
_CONSTANT = 64 * EPS


@dataclass(frozen=True)
class StatedProgram:
    """`step` names what was done to state it.

    `restate` states it on other features than `rows`, which are those of `kernel`, or the caller's
    less `centre`. A program on scores has `find_span` in the place of both, and its `solver`, since
    it is of use only if it has a dual.
    """

    program: Program
    examples: Examples
    step: Step
    centre: Array | None = None
    kernel: KernelInputs | None = None
    rows: Matrix | None = None
    restate: Callable[[Matrix], Program] | None = None
    find_span: Callable[[Array], Span] | None = None
    solver: ProgramSolver | None = None

    def choose_solver(self, posed: Program, options: Options) -> ProgramSolver:
        """`posed` is this program, or one that was adjusted from it."""
        if self.solver is not None and posed is self.program:
            return self.solver
        return choose_program_solver(posed, options)

    def with_change(self, change: Callable[[Problem], Problem]) -> "StatedProgram":
        """With something done to the problem after it was stated, such as fixing its integers."""

        def apply(program: Program) -> Program:
            return replace(program, problem=change(program.problem))

        state = self.restate
        restate = None if state is None else lambda rows: apply(state(rows))
        return replace(self, program=apply(self.program), restate=restate)


def list_statements(
    formulation: Formulation, workspace: Workspace, options: Options
) -> Iterator[StatedProgram]:
    """The ways to state it, each of which is for use if those before are not certified."""
    training_set = workspace.training_set
    if not isinstance(data := training_set.data, LocalData):
        raise UnsupportedProblemError(
            f"{type(formulation).__name__} states its problem on all rows at once, so it needs "
            "them in memory. Call .compute() on the data."
        )
    examples = Examples.of(training_set)
    if not isinstance(formulation, Programmed):
        refuse_far_features(formulation, examples.X)
        program = state_as_built(formulation, examples)
        step = Step("as built", "Take the problem that build returns")
        yield StatedProgram(program, examples, step)
        return
    may_centre, centre = formulation.absorbs_shift and formulation.intercept, None
    if formulation.has_kernel:
        fixed = workspace.shared_kernel or FixedKernel.on(training_set, formulation)
        numbers = np.flatnonzero(data.source.weight)
        if training_set.numbers is not None:
            numbers = training_set.numbers[numbers]
        points = formulation.list_points(examples.side)
        kernel = KernelInputs.of(fixed, examples.X, numbers, points, may_centre=may_centre)
        yield from _list_with_kernel(
            Statement(formulation, examples, kernel.spans), kernel, options
        )
        return
    if may_centre and not options.raw:
        centre = column_statistics(data, training_set.totals, centre=True).centre
        examples = examples._replace(X=subtract_centre(examples.X, centre))
    elif not options.raw:
        refuse_far_features(formulation, examples.X)
    statement, X = Statement(formulation, examples), examples.X
    if reason := why_lift_rows(formulation, examples, options):
        with suppress(NoDual):
            gram = Gram(Linear(), X, X, is_balanced=False)
            yield replace(_lift(statement, gram, 0.0, options, reason), centre=centre)
    yield replace(_state_on(statement, X, Step("", "State the problem"), options), centre=centre)


def _list_with_kernel(
    statement: Statement, kernel: KernelInputs, options: Options
) -> Iterator[StatedProgram]:
    stated, obstacle = statement.formulation.kernel, None
    if not kernel.is_embedding and (reason := why_lift_kernel(kernel.spectrum, options)):
        try:
            lifted = _lift(statement, *kernel.find_semidefinite(), options, reason)
        except NoDual as error:
            obstacle = error
        else:
            yield replace(lifted, kernel=kernel)
    why = f"svmkit cannot solve its dual: {obstacle}" if obstacle else ""
    try:
        L = kernel.find_features()
    except TooLargeError as error:
        if obstacle:
            error.prepend(f"svmkit cannot solve this problem's dual: {obstacle}. ")
        raise error from obstacle
    step = Step("factored", "Write the kernel matrix as LLᵀ, and state the problem on L", why)
    if draws_landmarks(stated):
        step = Step(
            stated.name, f"State the problem on the kernel's values at {L.shape[1]:,} landmarks"
        )
    yield replace(
        _state_on(statement, L, step, options, checks=not fixes_features(stated)), kernel=kernel
    )


def _lift(
    statement: Statement, gram: Gram, deficit: float, options: Options, reason: str
) -> StatedProgram:
    program = state_on_scores(statement, gram, deficit)
    step = Step("lifted", "State the problem on the rows' scores, and solve its dual", reason)
    solver, examples = choose_program_solver(program, options), statement.examples
    return StatedProgram(program, examples, step, find_span=program.find_span, solver=solver)


def _state_on(
    statement: Statement, rows: Matrix, step: Step, options: Options, *, checks: bool = False
) -> StatedProgram:
    program, examples = statement.state_with_rule(rows, checks=checks), statement.on(rows)[1]
    return StatedProgram(program, examples, step, rows=rows, restate=statement.state)


def refuse_far_features(formulation: Formulation, X: Matrix) -> None:
    if sp.issparse(X):
        # A feature with a zero in it has a range as large as its size.
        columns, counts = np.unique(X.indices, return_counts=True)
        columns = columns[counts >= X.shape[0]]
        X = X[:, columns].toarray() if len(columns) else np.empty((1, 0))
    else:
        columns = np.arange(X.shape[1])
    low, high = X.min(axis=0), X.max(axis=0)
    size, width = np.maximum(-low, high), high - low
    is_far = (_CONSTANT * size < width) & (width < size / _LARGEST_SIZE_TO_RANGE)
    for j in np.flatnonzero(is_far)[:1]:
        raise DataError.with_remedy(
            f"Feature {columns[j]}, counted from 0, lies near {high[j]:.3g} and varies by only "
            f"{width[j]:.3g}. {type(formulation).__name__} states its problem on the features as "
            "they are, where rounding would hide that. Subtract the feature's mean, or ",
            'pass scale="standard".',
            "pass --scale standard.",
        )
