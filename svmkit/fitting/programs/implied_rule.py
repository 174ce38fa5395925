"""The rule of a user's problem that states none: the score that the problem itself holds.

The problem comes from `build` or from cvxpy notation. At its solution v, the score of a row x is
k(w·x + c·v + constant). `intercept.py` finds c. k is 1, unless w enters with a factor of its own.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import GLOBAL_STATE
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix
from svmkit.conic.problem import Problem
from svmkit.data.given.targets import Task
from svmkit.fitting.programs.intercept import find_intercept, meets_scores, weigh_b
from svmkit.fitting.programs.score_probe import (
    SAME,
    Builder,
    ScoreRows,
    Shifted,
    follow_weight,
    mark_block,
)
from svmkit.risk.program import Examples, Program, Programmed
from svmkit.rules import Linear

# A move of this share of a feature's size shows the optimum's slope, and is far above rounding.
_SMALL_MOVE = 2.0**-16
# Gains and losses that cancel to this share of their sizes say nothing.
_CLEAR_LOSS = 1e-3
# A reward that has nothing to do with the labels seldom has one sign on so many bundles of rows.
_BUNDLES = 16
# A weight that is in more rows of the problem than this is there with the data.
_MOST_ROWS_WITHOUT_DATA = 100


@dataclass(frozen=True, eq=False)
class ImpliedRule:
    """`intercept` is c, with a row for each class if w has a column for each.

    `size` is k for regression. With classes only the sign of k matters, and the solution shows it.
    """

    builder: Builder
    examples: Examples
    task: Task
    intercept: Array
    size: float
    constant: Array | float = 0.0

    def __call__(self, x: Array, z: Array) -> Linear:
        k = -1.0 if self.task != "regression" and self._is_mirrored(x, z) else self.size
        return Linear(k * self._read_w(x), np.asarray(k * (self.intercept @ x + self.constant)))

    def _read_w(self, x: Array) -> Array:
        span = self.builder.problem.variable("w").span
        return x[span].reshape(*self.intercept.shape[:-1], -1).T

    def _is_mirrored(self, x: Array, z: Array) -> bool:
        """Whether the problem is stated for minus the score, as one on b - X @ w is.

        On average its rows then lie on their wrong sides. Constraints can force that too, but
        then the optimum would gain by higher margins, and here it loses.
        """
        problem, (X, y, weight, *_), w = self.builder.problem, self.examples, self._read_w(x)
        sides = y[:, None]
        if w.ndim == 2:
            sides = (sides == np.arange(w.shape[1])) - 1 / w.shape[1]
        scores = X @ w + self.intercept @ x + self.constant
        if np.sum(weight @ (sides * scores.reshape(len(y), -1))) >= 0:
            return False
        # With w = 0 no move of the rows changes a score, so one weight is made 1.
        x = x if w.any() else x + follow_weight(problem, 0)[0]
        w = self._read_w(x).reshape(len(w), -1)
        feature = int(np.argmax(np.linalg.norm(w, axis=1)))
        moves = _SMALL_MOVE * sides @ w[feature] / np.linalg.norm(w[feature])

        def measure_change(moves: Array) -> tuple[float, Array]:
            """To first order, the optimum changes as the Lagrangian does at the solution."""
            if (moved := self.builder.shift(feature, moves).problem) is None:
                return 0.0, np.zeros(1)
            in_cost = x @ ((moved.P - problem.P) @ x) / 2 + (moved.q - problem.q) @ x
            return float(in_cost), z * ((moved.A - problem.A) @ x - (moved.b - problem.b))

        in_cost, in_rows = measure_change(moves)
        clear = _CLEAR_LOSS * np.abs(in_rows).sum()
        if in_cost + in_rows.sum() <= clear:
            return False
        if in_rows.sum() >= -clear:
            return True
        # The cost outweighs constraints that want higher margins. As part of a loss it does so on
        # all rows, and as a reward for other things than the labels it does not.
        bundles = np.arange(len(y)) % _BUNDLES
        changes = (measure_change(moves * (bundles == k))[0] for k in range(_BUNDLES))
        return all(change >= -_CLEAR_LOSS * in_cost for change in changes)


def imply_built_rule(
    builder: Builder, examples: Examples, name: str, task: Task
) -> tuple[ImpliedRule, ScoreRows]:
    """For `build`, in which any variable may be the intercept. Also gives the rows with scores."""
    shifted = builder.shift()
    scores = ScoreRows.find(shifted)
    if not builder.problem.has_variable("b") and _meets_no_row(builder, shifted):
        raise DataError(
            f"In the problem that {name} built, w multiplies no row of X, as in a dual, so nothing "
            'says what the intercept is. Let a variable "b" equal it by a constraint or, if there '
            'is no intercept, add variable("b", lb=0, ub=0).'
        )
    intercept = find_intercept(scores, name, task == "one-class")
    if shifted.problem and _is_centred_inside(scores, examples.X):
        raise DataError(
            f'{name} adds "b" to products of w with rows that it has centred, so w·x + b is not '
            "its score of a new row x. Leave the centring to scale, or give that variable another "
            'name and let "b" equal it less w·mean by a constraint.'
        )
    size = _measure_size(shifted, examples, task)
    if task == "regression" and _moves_targets(shifted, examples, size):
        raise DataError(
            f"{name} sets its scores against targets that it has centred or moved, so w·x + b "
            "does not predict y. Leave y as it is given, since an intercept takes up its mean."
        )
    return ImpliedRule(builder, examples, task, intercept, size), scores


def with_implied_rule(formulation: Programmed, program: Program, examples: Examples) -> Program:
    """For cvxpy notation, in which only the b that the function is given may be the intercept."""

    def build(X: Matrix) -> Problem:
        with GLOBAL_STATE:
            return formulation.state(examples._replace(X=X)).problem

    problem, task = program.problem, formulation.task
    builder = Builder(problem, examples.X, build)
    count = problem.variable("w").size // examples.X.shape[1]
    intercept, size = np.zeros((count, problem.n_variables)), 1.0
    if not problem.has_variable("b"):
        size = _check_without_b(formulation, program, builder, examples)
    elif columns := _read_off_columns(problem, examples.X, count):
        intercept[:] = [weigh_b(scores, k) for k, scores in enumerate(columns)]
        size = columns[0].measure_size(examples.X, examples.y) if task == "regression" else 1.0
    else:
        shifted = builder.shift()
        name, rivals = type(formulation).__name__, program.list_rivals_of_b()
        for k in range(count):
            scores = ScoreRows.find(shifted, k)
            if k == 0 and shifted.problem and _is_centred_inside(scores, examples.X):
                raise DataError(
                    f"{name} adds b to products of w with rows that it has centred, so w·x + b is "
                    "not its score of a new row x. Leave the centring to scale, or return a rule "
                    "such as svmkit.rules.Linear(w, b - X.mean(axis=0) @ w)."
                )
            # An equation may tie b to a variable that stands beside the scores in its place.
            own = 0.0 if meets_scores(scores, "b") else _find_own_intercept(scores, rivals, task)
            intercept[k] = own if np.any(own) else weigh_b(scores, k)
        size = _measure_size(shifted, examples, task)
    intercept = intercept if formulation.is_joint else intercept[0]
    # With one class, nothing tells a constant from the margin.
    targets = examples.y / size if task == "regression" else None
    constant = 0.0 if task == "one-class" else program.find_score_constant(examples.X, targets)
    return program.with_rule(ImpliedRule(builder, examples, task, intercept, size, constant))


def _read_off_columns(problem: Problem, X: Matrix, count: int) -> list[ScoreRows]:
    """The score rows of every column of w, or of none."""
    found = [scores for k in range(count) if (scores := ScoreRows.read_off(problem, X, k))]
    return found if len(found) == count else []


def _check_without_b(
    formulation: Programmed, program: Program, builder: Builder, examples: Examples
) -> float:
    """Refuse a problem that has an intercept of which the model would know nothing. Returns k."""
    name, task, problem = type(formulation).__name__, formulation.task, program.problem
    rivals = program.list_rivals_of_b()
    may_be_dual = formulation.intercept and not _has_many_rows_with_w(problem)
    if not (rivals or may_be_dual or task == "regression"):
        return 1.0
    shifted = builder.shift()
    if may_be_dual and _meets_no_row(builder, shifted):
        raise DataError(
            f"In the problem of {name}, w multiplies no row of X, as in a dual, and b is not used. "
            "So nothing says what the intercept is. Return a rule beside the problem, such as "
            "svmkit.rules.Linear(w, lambda: constraint.dual_value), or set intercept=False."
        )
    intercept = _find_own_intercept(ScoreRows.find(shifted), rivals, task)
    for rival in rivals:
        if (factors := intercept[problem.variable(rival).span]).any():
            raise DataError(
                f"The problem of {name} does not use the b that its function is given, and its own "
                f"variable {rival!r} acts as an intercept, which the model would lack. Write b in "
                f"the place of {'-' * bool(factors.sum() < 0)}{rival}, or return the rule "
                "svmkit.rules.Linear(w, your intercept) beside the problem."
            )
    return _measure_size(shifted, examples, task)


def _find_own_intercept(scores: ScoreRows, rivals: list[str], task: Task) -> Array:
    """c on these variables of the user's own, or 0 if nothing shows for sure that it lies there."""
    is_rival = sum(mark_block(scores.problem, rival) for rival in rivals)
    try:
        return np.asarray(find_intercept(scores, "", task == "one-class") * is_rival)
    except DataError:
        return np.zeros(scores.problem.n_variables)


def _is_centred_inside(scores: ScoreRows, X: Matrix) -> bool:
    """Whether b stands beside w for each row, and yet no shift of X reaches those rows."""
    problem = scores.problem
    first_weight = as_dense(problem.A[:, [problem.variable("w").start]]).ravel()
    with_b = abs(problem.A) @ mark_block(problem, "b") > 0
    is_beside_w = with_b.sum() >= scores.n and first_weight[with_b].any()
    is_off_centre = (np.abs(X.mean(axis=0)) > SAME * abs(X).mean(axis=0)).any()
    return bool(is_beside_w and is_off_centre and not len(scores.index))


def _moves_targets(shifted: Shifted, examples: Examples, size: float) -> bool:
    """Whether the scores aim at y plus a number: one that centres y, or puts the tube beside it."""
    scores, y = ScoreRows.find(shifted, follows=False), examples.y
    if not scores.runs_over(examples.X):
        return False
    sides = size * (scores.problem.b[scores.index] / scores.factor).reshape(-1, scores.n)
    offsets, noise = sides - y, SAME * np.abs(y).max()
    if not np.ptp(y) or np.ptp(offsets, axis=1).max() > noise or abs(offsets.mean()) <= noise:
        return False
    is_equation = scores.index.min() < scores.problem.n_equalities
    has_two_sides = is_equation or scores.factor.min() < 0 < scores.factor.max()
    is_beside = has_two_sides and (offsets.min() > noise or offsets.max() < -noise)
    return bool(is_beside or abs(sides.mean()) <= noise)


def _measure_size(shifted: Shifted, examples: Examples, task: Task) -> float:
    if task != "regression":
        return 1.0
    return ScoreRows.find(shifted, follows=False).measure_size(examples.X, examples.y)


def _has_many_rows_with_w(problem: Problem) -> bool:
    uses = np.bincount(problem.A.indices, minlength=problem.n_variables)
    return bool(uses[problem.variable("w").span].max() > _MOST_ROWS_WITHOUT_DATA)


def _meets_no_row(builder: Builder, shifted: Shifted) -> bool:
    """Whether the coefficients of w are the same on other rows."""
    problem = builder.problem
    # A shift leaves the differences between rows as they are, so other rows are tried too.
    return not (
        _has_many_rows_with_w(problem)
        or _changes_w(problem, shifted.problem)
        or _changes_w(problem, builder.build_like(2 * builder.X[::-1]))
    )


def _changes_w(problem: Problem, other: Problem | None) -> bool:
    """Whether w has other coefficients, or what stands in for it does, as in w = u - v."""
    if other is None:
        return True
    A, P = abs(other.A - problem.A), abs(other.P - problem.P)
    is_w = mark_block(problem, "w")
    holds_w = abs(problem.A) @ is_w > 0
    # An equation that changes with the rows makes w of them, as a dual does.
    is_link = holds_w & (np.arange(len(holds_w)) < problem.n_equalities) & (not A[holds_w].sum())
    columns = is_w | (is_link @ abs(problem.A) > 0)
    return bool((A.sum(axis=0) + P.sum(axis=0) + abs(other.q - problem.q))[columns].any())
