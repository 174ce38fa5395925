"""Why a program has no optimum, in the terms in which it was stated."""

import numpy as np

from svmkit.base.errors import DataError, NotSeparableError, SvmkitError, UnsupportedProblemError
from svmkit.conic.checks.proofs import DescentRay, FarkasRay
from svmkit.data.chunks import LocalData
from svmkit.data.dataset import TrainingSet
from svmkit.data.rows import Rows
from svmkit.data.statistics import column_statistics
from svmkit.fitting.options import Options
from svmkit.formulations import HardMargin
from svmkit.risk.formulation import Formulation
from svmkit.risk.problem import RiskProblem
from svmkit.risk.program import Examples, Program
from svmkit.solvers.hard_margin.separability import find_separator
from svmkit.solvers.whole import Whole


def explain_no_optimum(
    formulation: Formulation,
    program: Program,
    ray: FarkasRay | DescentRay,
    examples: Examples,
    training_set: TrainingSet,
    options: Options,
) -> SvmkitError:
    whose = f"The problem that {type(formulation).__name__} built"
    if isinstance(ray, DescentRay):
        moving = " and ".join(map(repr, program.name_moving(ray.direction)))
        return DataError(
            f"{whose} is unbounded: its objective improves without end along a direction that "
            f"changes {moving}. Add a penalty or a constraint that stops it."
        )
    conflict = "; ".join(program.name_conflict(ray)) or "the domains of its functions"
    finding = describe_infeasibility(formulation, conflict)
    n, blocks = len(examples.y), program.problem.constraints
    involves_rows = any(block.size >= n / 2 and ray.z[block.span].any() for block in blocks)
    is_binary = len(training_set.totals) == 2 and training_set.data.signed
    if is_binary and involves_rows and (error := _test_separability(examples, options)):
        data = training_set.data
        assert isinstance(data, LocalData)
        error.prepend(f"{finding} ")
        return error.renumber(np.flatnonzero(data.source.weight), data.n)
    return DataError(finding)


def describe_infeasibility(formulation: Formulation, conflict: str) -> str:
    whose = f"The problem that {type(formulation).__name__} built"
    return f"{whose} is infeasible. No point meets all of these: {conflict}."


def _test_separability(examples: Examples, options: Options) -> NotSeparableError | None:
    data = LocalData(Rows(examples.X, examples.y, examples.weight))
    totals = np.bincount(examples.y > 0, examples.weight)
    statistics = column_statistics(data, totals, centre=False)
    problem = RiskProblem(HardMargin().compose(data.d, totals), data, statistics, totals)
    try:
        find_separator(problem, Whole(options.backend), options.new_context())
    except NotSeparableError as error:
        return error
    except UnsupportedProblemError:
        return None
    return None
