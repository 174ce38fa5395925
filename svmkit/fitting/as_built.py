"""Fitting a formulation that has only `build`: solved as built, certified by its residuals."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from svmkit.backends.solving import verified_solve
from svmkit.core.errors import DataError, NotSeparableError, UnsupportedProblemError
from svmkit.core.problem import Problem
from svmkit.core.solution import Status
from svmkit.fitting.assembly import certified
from svmkit.fitting.conditioning import measured
from svmkit.fitting.data import LocalData
from svmkit.fitting.dataset import Binary
from svmkit.fitting.options import Options
from svmkit.fitting.separability import renumbered, separator
from svmkit.formulations.hard_margin import HardMargin
from svmkit.formulations.rows import Point
from svmkit.model.certificate import Certificate
from svmkit.model.functions import LinearFunction
from svmkit.model.single import SUPPORT_TOLERANCE, Model, RowValues


def fit_as_built(formulation: Any, binary: Binary, options: Options) -> Model:
    data, name = binary.data, type(formulation).__name__
    if not isinstance(data, LocalData):
        raise UnsupportedProblemError(
            f"{name} has only `build`, which needs all rows in memory. Call .compute() on the data."
        )
    rows, numbers = data.weighted_rows()
    weights = {} if (rows.weight == 1).all() else {"sample_weight": rows.weight.copy()}
    if weights and "sample_weight" not in signature(formulation.build).parameters:
        raise DataError(
            f"{name}.build takes no sample_weight, so it cannot be fitted with weights."
        )
    problem = formulation.build(rows.X.copy(), rows.y.copy(), **weights)
    if not isinstance(problem, Problem) or problem.variable("w").size != data.d:
        raise DataError(
            f'{name}.build must return a Problem whose block "w" has one entry for each feature.'
        )
    solution = verified_solve(problem, options.backend, options.tol, options.deadline)
    if solution.status in (Status.INFEASIBLE, Status.UNBOUNDED):
        if solution.status == Status.INFEASIBLE and len(binary.totals) == 2:
            try:
                separator(
                    HardMargin().compose(data.d, binary.totals),
                    rows,
                    measured(data, binary.totals, centre=False),
                    options,
                )
            except NotSeparableError as error:
                error.args = (f"The problem that {name} built is infeasible. {error}",)
                raise renumbered(error, numbers, data.n) from None
        raise DataError(f"The problem that {name} built is {solution.status}.")
    if solution.x is None:
        return certified(None, solution.attempts, options)

    blocks = {block.name: block.size for block in problem.variables + problem.constraints}
    function = LinearFunction(
        solution["w"].copy(), float(solution["b"][0]) if "b" in blocks else 0.0
    )
    r = replace(data.source, X=data.X).residual(Point(function.w, function.b, 1.0))
    slack = np.maximum(r, 0.0) if data.signed else np.abs(r)
    alpha = np.full(data.n, np.nan)
    if blocks.get("margin") == len(rows):
        alpha = np.bincount(numbers, solution.dual("margin"), data.n)
    is_support = (r >= -SUPPORT_TOLERANCE if data.signed else alpha != 0) & (data.source.weight > 0)
    objective, found = problem.objective(solution.x), solution.residuals
    distance = found.worst * (abs(objective) or 1.0)
    bound = objective - distance if problem.sense == "min" else objective + distance
    length = float(np.linalg.norm(function.w))
    model = Model(
        formulation=formulation,
        schema=binary.schema,
        classes=binary.classes,
        function=function,
        certificate=Certificate(
            objective,
            bound if objective or found.worst > options.tol else 0.0,
            0.0,
            found.dual,
            options.tol,
        ),
        margin=1 / length if length else np.inf,
        b_interval=(function.b, function.b),
        backend=solution.backend,
        route=("as built", *solution.route),
        rows=RowValues(alpha, slack, is_support, binary.index, binary.n),
        attempts=solution.attempts,
    )
    return certified(model, solution.attempts, options)
