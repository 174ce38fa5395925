"""A formulation that has only `build`, as a program. What its problem means is worked out here."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.matrices import max_abs
from svmkit.base.types import Array, Matrix
from svmkit.conic.problem import Problem
from svmkit.data.rows import Rows
from svmkit.fitting.built_intercept import find_intercept
from svmkit.fitting.score_rows import ScoreRows
from svmkit.risk.formulation import Formulation, task_of
from svmkit.risk.program import Examples, Program, Programmed, Reading, list_side_names
from svmkit.rules import Linear

# Levels that differ by less than this share of the scores are one level.
_SAME_LEVEL = 1e-9


@dataclass(frozen=True, eq=False)
class _AsBuilt(Program):
    """The model's intercept is `intercept` · x."""

    rows: Rows
    score_rows: ScoreRows
    intercept: Array

    def read(self, x: Array, z: Array) -> Reading:
        problem, rows, alpha = self.problem, self.rows, None
        values = {block.name: x[block.span].copy() for block in problem.variables}
        rule = Linear(values["w"], np.asarray(self.intercept @ x))
        if any(block.name == "margin" and block.size == len(rows) for block in problem.constraints):
            alpha = z[problem.constraint("margin").span]
        shortfall = self.score_rows.measure_shortfall(x, self.intercept, rows)
        return Reading(rule, values, shortfall, alpha, self._find_level(rule, shortfall))

    def _find_level(self, rule: Linear, shortfall: Array | None) -> float | None:
        """The value that y f(x) should reach, if it is the same for every row."""
        if shortfall is None or not self.rows.signed:
            return None
        scores = self.rows.X @ rule.w + rule.b
        levels = shortfall + self.rows.y * scores
        is_one = np.ptp(levels) <= _SAME_LEVEL * (max_abs(scores) + max_abs(levels))
        return float(np.median(levels)) if is_one else None


def state_as_built(formulation: Formulation, examples: Examples) -> Program:
    name, task = type(formulation).__name__, task_of(formulation)
    build = _bind(formulation, examples)
    problem = build(examples.X)
    score_rows = ScoreRows.find(problem, build, examples.X)
    intercept = find_intercept(score_rows, name, task == "one-class")
    rows = Rows(examples.X, examples.y, examples.weight, signed=task != "regression")
    return _AsBuilt(problem, rows, score_rows, intercept)


def check_intercept_is_known(formulation: Programmed, program: Program, examples: Examples) -> None:
    """Refuse a program in which a variable acts as an intercept that the model would not have."""

    def build(X: Matrix) -> Problem:
        return formulation.state(examples._replace(X=X)).problem

    name, problem = type(formulation).__name__, program.problem
    score_rows = ScoreRows.find(problem, build, examples.X)
    try:
        intercept = find_intercept(score_rows, name, formulation.task == "one-class")
    except DataError:
        # Nothing shows for sure that there is one, and without b the intercept is 0.
        return
    for rival in program.list_rivals_of_b():
        if (factors := intercept[problem.variable(rival).span]).any():
            raise DataError(
                f"The problem of {name} does not use the b that its function is given, and its own "
                f"variable {rival!r} acts as an intercept, which the model would lack. Write b in "
                f"the place of {'-' * bool(factors.sum() < 0)}{rival}, or return the rule "
                "svmkit.rules.Linear(w, your intercept) beside the problem."
            )


def _bind(formulation: Formulation, examples: Examples) -> Callable[[Matrix], Problem]:
    """`build` as a function of X alone. It gets copies, which it is free to change."""
    name, taken = type(formulation).__name__, signature(formulation.build).parameters
    names = list_side_names(formulation)
    keywords = {key: values for key, values in examples.side.items() if key in names}
    if (examples.weight != 1).any():
        if "sample_weight" not in taken:
            raise DataError(
                f"{name}.build takes no sample_weight, so it cannot be fitted with weights."
            )
        keywords["sample_weight"] = examples.weight

    def build(X: Matrix) -> Problem:
        copies = {key: values.copy() for key, values in keywords.items()}
        problem = formulation.build(X.copy(), examples.y.copy(), **copies)
        if not isinstance(problem, Problem) or problem.variable("w").size != X.shape[1]:
            raise DataError(
                f'{name}.build must return a Problem whose block "w" has one entry for each '
                "feature."
            )
        return problem

    return build
