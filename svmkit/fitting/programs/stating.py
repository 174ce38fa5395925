"""A formulation's program, on features that are centred or that stand for its kernel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import GLOBAL_STATE
from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.types import EPS, Array, Matrix
from svmkit.conic.problem import Problem
from svmkit.data.chunks import LocalData
from svmkit.data.given.features import subtract_centre
from svmkit.data.statistics import column_statistics
from svmkit.fitting.options import Options
from svmkit.fitting.programs.as_built import state_as_built
from svmkit.fitting.programs.implied_rule import with_implied_rule
from svmkit.fitting.programs.kernel_features import KernelFeatures
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.kernels.low_rank import draws_landmarks, fixes_features
from svmkit.risk.formulation import Formulation
from svmkit.risk.program import Examples, Program, Programmed
from svmkit.solvers.step import Step

# A certificate holds for data changed by 1e-13 of its size. Beyond this ratio of size to range,
# such a change is a visible part of the feature.
_LARGEST_SIZE_TO_RANGE = 1e10
# A range within this share of the size is the rounding of a constant.
_CONSTANT = 64 * EPS


@dataclass(frozen=True)
class StatedProgram:
    """A program on `examples`, whose features are `features`' or the caller's less `centre`.

    `step` names what was done to state it.
    """

    formulation: Formulation
    program: Program
    examples: Examples
    step: Step
    centre: Array | None = None
    features: KernelFeatures | None = None
    change: Callable[[Problem], Problem] | None = None
    """What was done to the problem after it was stated, such as fixing its integers."""

    def with_change(self, change: Callable[[Problem], Problem]) -> "StatedProgram":
        program = replace(self.program, problem=change(self.program.problem))
        return replace(self, program=program, change=change)

    def restate(self, X: Matrix, points: Mapping[str, Array]) -> Program:
        """The program on other features of the same shape. It serves to judge, not to be read."""
        assert isinstance(self.formulation, Programmed)
        formulation, side = self.formulation.with_points(points, self.examples.side)
        with GLOBAL_STATE:
            program = formulation.state(self.examples._replace(X=X, side=side))
        return replace(program, problem=self.change(program.problem)) if self.change else program


def state_program(
    formulation: Formulation, workspace: Workspace, options: Options
) -> StatedProgram:
    training_set = workspace.training_set
    if not isinstance(data := training_set.data, LocalData):
        raise UnsupportedProblemError(
            f"{type(formulation).__name__} states its problem on all rows at once, so it needs "
            "them in memory. Call .compute() on the data."
        )
    examples, centre, features = Examples.of(training_set), None, None
    if not isinstance(formulation, Programmed):
        refuse_far_features(formulation, examples.X)
        step = Step("as built", "Take the problem that build returns")
        return StatedProgram(formulation, state_as_built(formulation, examples), examples, step)
    step = Step("", "State the problem")
    may_centre = formulation.absorbs_shift and formulation.intercept
    if formulation.has_kernel:
        fixed = workspace.shared_kernel or FixedKernel.on(training_set, formulation)
        numbers = np.flatnonzero(data.source.weight)
        if training_set.numbers is not None:
            numbers = training_set.numbers[numbers]
        points = formulation.list_points(examples.side)
        features = KernelFeatures.of(fixed, examples.X, numbers, points, may_centre=may_centre)
        formulation, side = formulation.with_points(features.points, examples.side)
        examples = examples._replace(X=features.X, side=side)
        step = Step("factored", "Write the kernel matrix as LLᵀ, and state the problem on L")
        if draws_landmarks(formulation.kernel):
            action = (
                f"State the problem on the kernel's values at {features.L.shape[1]:,} landmarks"
            )
            step = Step(formulation.kernel.name, action)
    elif may_centre and not options.raw:
        centre = column_statistics(data, training_set.totals, centre=True).centre
        examples = examples._replace(X=subtract_centre(examples.X, centre))
    elif not options.raw:
        refuse_far_features(formulation, examples.X)
    # cvxpy numbers its objects from an unguarded global counter.
    with GLOBAL_STATE:
        if features is not None and not fixes_features(formulation.kernel):
            formulation.check_kernel(examples)
        program = formulation.state(examples)
    if program.lacks_rule:
        program = with_implied_rule(formulation, program, examples)
    return StatedProgram(formulation, program, examples, step, centre, features)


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
