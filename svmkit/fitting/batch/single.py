"""One small problem as a batch of its own, which spares it most of the fixed costs of a fit."""

import numpy as np

from svmkit.base.records import vary
from svmkit.data.chunks import LocalData
from svmkit.data.statistics import locate_targets
from svmkit.fitting.batch.assembly import Assembler, Pool
from svmkit.fitting.batch.solving import BatchSolver, Problems
from svmkit.fitting.options import Options
from svmkit.fitting.planner.batches import Batching
from svmkit.fitting.workspace import Workspace
from svmkit.model.functions import KernelFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import Model
from svmkit.risk.formulation import Composed


def fit_in_batch(
    formulation: Composed, workspace: Workspace, batching: Batching, options: Options
) -> Model | None:
    """None unless it is certified."""
    given = workspace.training_set
    assert isinstance(given.data, LocalData)
    rows, (kernel, centre) = given.data.source, workspace.fix_matrix(formulation)
    y_centre, y_spread = 0.0, 1.0
    if not rows.signed:
        y_centre, y_spread = locate_targets(rows.y[rows.weight > 0], formulation.intercept)
    numbers, y = np.arange(len(rows))[None], rows.y[None] - y_centre
    problems = Problems(
        [batching.parts], numbers, np.array([len(rows)]), y, rows.weight[None], y_centre
    )
    solver, solved = BatchSolver(formulation, rows.X, kernel, centre, batching, options), None
    with solver.until_stopped():
        solved = solver.solve(problems, is_stored=batching.stores_all)
    if solved is None or not solved.is_certified[0]:
        return None
    schema = Schema(given.data.d, given.columns)
    assembler = Assembler(solver, schema, Pool.of(solver, [solved]), y_spread=y_spread)
    index = None if given.numbers is None else given.numbers[None]
    ((_, model),) = assembler.assemble(solved, [given.classes], index, given.n)
    if not isinstance(function := model.function, KernelFunction):
        return model
    # The pool is its own, so each landmark gets one coefficient.
    assert function.places is not None
    coefficients = np.bincount(function.places, function.coefficients)
    return vary(model, function=vary(function, coefficients=coefficients, places=None))
