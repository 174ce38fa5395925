"""Fitting a formulation that states a conic problem by itself: state it, solve it, read a model."""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.base import GLOBAL_STATE
from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.matrices import max_abs
from svmkit.base.types import Array
from svmkit.data.chunks import LocalData
from svmkit.data.dataset import TrainingSet
from svmkit.data.features import subtract_centre
from svmkit.data.statistics import column_statistics
from svmkit.fitting.as_built import state_as_built
from svmkit.fitting.far_features import refuse_far_features
from svmkit.fitting.implied_rule import with_implied_rule
from svmkit.fitting.kernel_features import KernelFeatures
from svmkit.fitting.no_optimum import explain_no_optimum
from svmkit.fitting.options import Options
from svmkit.fitting.plan import Step
from svmkit.fitting.planner.program import choose_program_route
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.kernels import Precomputed
from svmkit.model.functions import Function, LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import SUPPORT_TOLERANCE, Model, RowValues
from svmkit.risk.formulation import Formulation
from svmkit.risk.program import Examples, Program, Programmed, Reading
from svmkit.rules import Ball, Linear, Rule
from svmkit.solvers.interface import Context, best_of, passes
from svmkit.solvers.program_judge import ProgramCandidate
from svmkit.solvers.programs import NoOptimumError


@dataclass(frozen=True)
class _Stated:
    """A program on `examples`, whose features are `features`' or the caller's less `centre`.

    `step` names what was done to state it.
    """

    program: Program
    examples: Examples
    step: Step
    centre: Array | None = None
    features: KernelFeatures | None = None


def plan_program(formulation: Formulation, workspace: Workspace, options: Options) -> Step:
    stated = _state(formulation, workspace, options)
    return replace(stated.step, branches=(choose_program_route(stated.program, options).step,))


def fit_program(
    formulation: Formulation, workspace: Workspace, options: Options, context: Context
) -> Model | None:
    training_set = workspace.training_set
    with context.deadline.enforced():
        context.progress.update("Stating the problem")
        stated = _state(formulation, workspace, options)
        route = choose_program_route(stated.program, options)
        try:
            found = best_of(route.solver.solve(stated.program, context), context.tol)
        except NoOptimumError as error:
            raise explain_no_optimum(
                formulation, stated.program, error.ray, stated.examples, training_set, options
            ) from None
    if found is None:
        return None
    found = found.after(stated.step.name) if stated.step.name else found
    return _assemble(formulation, training_set, stated, found, context)


def _state(formulation: Formulation, workspace: Workspace, options: Options) -> _Stated:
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
        return _Stated(state_as_built(formulation, examples), examples, step)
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
    elif may_centre and not options.raw:
        centre = column_statistics(data, training_set.totals, centre=True).centre
        examples = examples._replace(X=subtract_centre(examples.X, centre))
    elif not options.raw:
        refuse_far_features(formulation, examples.X)
    # cvxpy numbers its objects from an unguarded global counter.
    with GLOBAL_STATE:
        if features is not None:
            formulation.check_kernel(examples)
        program = formulation.state(examples)
    if program.lacks_rule:
        program = with_implied_rule(formulation, program, examples)
    return _Stated(program, examples, step, centre, features)


def _assemble(
    formulation: Formulation,
    training_set: TrainingSet,
    stated: _Stated,
    found: ProgramCandidate,
    context: Context,
) -> Model | None:
    try:
        reading = stated.program.read(*found.iterate)
    except DataError:
        # A rule that cannot be evaluated is at fault only at the optimum.
        if passes(found, context.tol):
            raise
        return None
    rule, values = reading.rule, dict(reading.values)
    _check_rule(rule, stated)
    if stated.centre is not None:
        rule = rule.move(stated.centre)
        values |= {name: value for name, value in rule.list_fields().items() if name in values}
    if (function := _make_function(rule, stated.features)) is None:
        # A point that missed says nothing of the optimum.
        if passes(found, context.tol):
            context.causes.append(
                "The optimal w leans on directions in which the kernel matrix is only rounding, so "
                "no sum of kernel values gives it. Give ‖w‖₂ more weight in the objective."
            )
        return None
    is_plain = type(rule) is Linear and rule.w.ndim == 1
    model = Model(
        formulation=formulation,
        schema=Schema(training_set.data.d, training_set.columns),
        classes=training_set.classes,
        function=function,
        certificate=found.evidence.certificate,
        margin=_measure_margin(reading),
        b_interval=(function.b, function.b) if is_plain else None,
        backend=found.backend,
        route=found.route,
        rows=_spread_row_values(reading, stated.examples, training_set),
        attempts=tuple(context.attempts),
        measured_solver_gap=found.solver_gap,
        rule=None if is_plain else rule,
        named_values=values,
    )
    model.check_rule()
    return model


def _check_rule(rule: Rule, stated: _Stated) -> None:
    name, d = type(rule).__name__, stated.examples.X.shape[1]
    if rule.w.shape[:1] != (d,) or rule.w.ndim > 2 or rule.b.shape not in ((), rule.w.shape[1:]):
        raise DataError(
            f"In the rule {name}, w must have a row for each of the {d} features, and b an entry "
            f"for each column of w. Their shapes are {rule.w.shape} and {rule.b.shape}."
        )
    if fault := rule.find_fault():
        raise DataError(f"In the rule {name}, {fault}.")
    if isinstance(rule, Ball) and stated.features and stated.features.gram.kernel == Precomputed():
        raise UnsupportedProblemError(
            "A ball needs k(x, x) of each new row, which a precomputed kernel matrix does not "
            "hold. Pass the kernel by name or as a function."
        )


def _make_function(rule: Rule, features: KernelFeatures | None) -> Function | None:
    offset = rule.b + np.zeros(rule.w.shape[1]) if rule.w.ndim == 2 else float(rule.b)
    # Adding 0 turns -0 into 0.
    return LinearFunction(rule.w + 0.0, offset) if not features else features.expand(rule.w, offset)


def _measure_margin(reading: Reading) -> float | None:
    length = float(np.linalg.norm(reading.rule.w))
    if not length and type(reading.rule) is Linear:
        return np.inf
    has_one_slab = length and reading.rule.w.ndim == 1
    return reading.level / length if has_one_slab and reading.level and reading.level > 0 else None


def _spread_row_values(
    reading: Reading, examples: Examples, training_set: TrainingSet
) -> RowValues:
    """The values for all rows of the training set, with 0 for those of weight 0."""
    data = training_set.data
    assert isinstance(data, LocalData)
    numbers, alpha, slack, is_support = np.flatnonzero(data.source.weight), None, None, None
    if reading.alpha is not None:
        alpha = np.bincount(numbers, reading.alpha, data.n)
    if (shortfall := reading.shortfall) is not None:
        unit = abs(reading.level) if reading.level else max_abs(examples.X @ reading.rule.w)
        is_support = np.bincount(numbers, shortfall >= -SUPPORT_TOLERANCE * unit, data.n) > 0
        slack = np.bincount(numbers, np.maximum(shortfall, 0.0), data.n)
    return RowValues(alpha, slack, is_support, training_set.numbers, training_set.n)
