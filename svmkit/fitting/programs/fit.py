"""Fitting a formulation that states a conic problem by itself: state it, solve it, read a model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import TooLargeError, UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.data.chunks import LocalData
from svmkit.data.dataset import TrainingSet
from svmkit.fitting.options import Options
from svmkit.fitting.programs.function import realise
from svmkit.fitting.programs.integers import fit_with_integers, plan_integers
from svmkit.fitting.programs.no_optimum import explain_no_optimum
from svmkit.fitting.programs.stating import StatedProgram, list_statements
from svmkit.fitting.workspace import Workspace
from svmkit.model.functions import Function
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import SUPPORT_TOLERANCE, Model, RowValues
from svmkit.risk.formulation import Formulation
from svmkit.risk.program import Examples, Reading
from svmkit.risk.scores import NoDual
from svmkit.rules import Linear
from svmkit.solvers.adjusting import AdjustedProgram, solve_until_accepted
from svmkit.solvers.adjusting.program import ProgramVerdict, Realised
from svmkit.solvers.interface import Context
from svmkit.solvers.programs.whole import NoOptimumError
from svmkit.solvers.step import AFTER_A_MISS, Step


def plan_program(formulation: Formulation, workspace: Workspace, options: Options) -> Step:
    statements = _while_possible(list_statements(formulation, workspace, options), [])
    first, *others = (_describe(stated, options) for stated in statements)
    if not others:
        return first
    fallbacks = (replace(step, when=AFTER_A_MISS) for step in others)
    return Step("", "Fit it as a program", branches=(first, *fallbacks))


def _describe(stated: StatedProgram, options: Options) -> Step:
    if (program := stated.program).problem.integer is not None:
        return plan_integers(stated, options)
    solver = stated.choose_solver(program, options)
    return replace(stated.step, branches=(solver.describe(program),))


def fit_program(
    formulation: Formulation, workspace: Workspace, options: Options, context: Context
) -> Model | None:
    """On each statement in turn, until one is certified."""
    statements = _while_possible(list_statements(formulation, workspace, options), context.causes)
    fit_convex, best = partial(_fit_stated, formulation, workspace.training_set), None
    context.progress.update("Stating the problem")
    with suppress(OutOfTime):
        while not ((best and best.certificate.passed) or context.deadline.passed):
            with context.deadline.enforced():
                if (stated := next(statements, None)) is None:
                    break
            if stated.program.problem.integer is not None:
                return fit_with_integers(stated, options, context, fit_convex)
            try:
                model = fit_convex(stated, options, context)
            except NoDual as error:
                context.causes.append(f"svmkit cannot solve this problem's dual: {error}.")
                continue
            except (TooLargeError, UnsupportedProblemError):
                if best is None:
                    raise
                break
            if model and not (best and best.certificate.error <= model.certificate.error):
                best = model
    return best


def _while_possible(
    statements: Iterator[StatedProgram], causes: list[str]
) -> Iterator[StatedProgram]:
    """A later way that turns out too large is passed over."""
    yield next(statements)
    try:
        yield from statements
    except TooLargeError:
        causes.append(
            "Its dual was not solved, and it is too large to solve in another way. A fit of fewer "
            "rows can show whether it is infeasible or unbounded."
        )


def _fit_stated(
    formulation: Formulation,
    training_set: TrainingSet,
    stated: StatedProgram,
    options: Options,
    context: Context,
) -> Model | None:
    choose = partial(stated.choose_solver, options=options)
    adjusted = AdjustedProgram(stated.program, choose, partial(realise, stated, context.tol))
    try:
        with context.deadline.enforced():
            verdict = solve_until_accepted(adjusted, context, may_revise=not options.raw)
    except NoOptimumError as error:
        raise explain_no_optimum(
            formulation, stated.program, error.ray, stated.examples, training_set, options
        ) from None
    if verdict is None or verdict.realised.function is None:
        return None
    if verdict.is_lost_by_function:
        context.causes.append(_describe_loss(verdict.realised, stated))
    return _assemble(formulation, training_set, stated, verdict, context)


def _describe_loss(realised: Realised[Function | None], stated: StatedProgram) -> str:
    """Why a point that met the tolerance gives a function that does not."""
    if stated.kernel is None:
        return (
            "The solver's w meets tol, but the rounding of its scores could spoil the objective. "
            "Centre the features and targets, or lower the weight of the loss."
        )
    return (
        "The solver's w meets tol, but a sum of kernel values gives its scores only to "
        f"{realised.miss + realised.rounding:.0e}, which is not enough here. A narrower kernel, "
        "such as RBF with a larger gamma, or a softer loss needs fewer digits."
    )


def _assemble(
    formulation: Formulation,
    training_set: TrainingSet,
    stated: StatedProgram,
    verdict: ProgramVerdict[Function | None],
    context: Context,
) -> Model:
    found, function = verdict.candidate, verdict.realised.function
    assert function is not None
    found = found.prepend_step(stated.step.name) if stated.step.name else found
    reading = stated.program.read(*found.iterate)
    rule, values = reading.rule, dict(reading.values)
    if stated.centre is not None:
        rule = rule.move(stated.centre)
        values |= {name: value for name, value in rule.list_fields().items() if name in values}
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
