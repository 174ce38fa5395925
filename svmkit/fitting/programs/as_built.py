"""A formulation that has only `build`, as a program. What its problem means is worked out here."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array, Matrix
from svmkit.conic.problem import Problem
from svmkit.data.rows import Rows
from svmkit.fitting.programs.implied_rule import ImpliedRule, imply_built_rule
from svmkit.fitting.programs.score_probe import Builder, ScoreRows
from svmkit.risk.formulation import Formulation, task_of
from svmkit.risk.program import Examples, Program, Reading, list_side_names
from svmkit.rules import Linear

# Levels that differ by less than this share of the scores are one level.
_SAME_LEVEL = 1e-9


@dataclass(frozen=True, eq=False)
class _AsBuilt(Program):
    rows: Rows
    score_rows: ScoreRows
    rule: ImpliedRule

    def read(self, x: Array, z: Array) -> Reading:
        problem, rows, alpha = self.problem, self.rows, None
        values = {block.name: x[block.span].copy() for block in problem.variables}
        rule = self.rule(x, z)
        if any(block.name == "margin" and block.size == len(rows) for block in problem.constraints):
            alpha = z[problem.constraint("margin").span]
        shortfall = self.score_rows.measure_shortfall(x, self.rule.intercept, rows)
        shortfall = None if shortfall is None else abs(self.rule.size) * shortfall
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
    builder = Builder(build(examples.X), examples.X, build)
    rule, score_rows = imply_built_rule(builder, examples, name, task)
    rows = Rows(examples.X, examples.y, examples.weight, signed=task != "regression")
    return _AsBuilt(builder.problem, rows, score_rows, rule)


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
