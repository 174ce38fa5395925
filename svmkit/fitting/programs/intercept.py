"""The intercept of a problem that a user stated: found, known to be absent, or refused."""

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import Array
from svmkit.conic.problem import Problem
from svmkit.fitting.programs.score_probe import (
    MOST_OWN_USES,
    SAME,
    ScoreRows,
    list_block_sizes,
    mark_block,
)

# An intercept is one variable, or the difference of two.
_MOST_PARTS = 2


def find_intercept(scores: ScoreRows, name: str, is_one_class: bool) -> Array:
    """The c for which the model's intercept is c·x, at the problem's solution x.

    It is the first of these that exists:

    1. the variables that enter every row with a score as an intercept does;
    2. the variable "b";
    3. those that do so once for each row of X, and miss only a few rows, such as a cap on w·mean.

    Otherwise it is 0, unless some variable could be an intercept all the same.
    """
    problem, named = scores.problem, mark_block(scores.problem, "b", 0)
    is_suspect = _find_suspects(scores, is_one_class)
    c = _find_multiples(scores, np.arange(len(scores.index)))
    if is_one_class:
        # With one class, a slack that all rows share enters them as an intercept does.
        c[scores.find_slacks() & (problem.lb == 0) & ~named] = 0.0
    if c.any() and (scores.is_row_by_row or _accounts_for_summaries(scores, c != 0, is_suspect)):
        return c

    is_rival = is_suspect & scores.coupled & ~named
    if named.any() and not (is_rival.any() and scores.coupled[named].any()):
        return weigh_b(scores, partners=is_suspect)

    held = _find_rows_holding(scores, is_suspect)
    c = _find_multiples(scores, held, is_suspect)
    is_nearly_all = len(held) >= scores.n > len(scores.index) - len(held)
    if not is_suspect.any() or (is_nearly_all and c[is_suspect].all()):
        return c
    raise _refuse_unexplained(scores, name, is_suspect & ~named)


def weigh_b(scores: ScoreRows, entry: int = 0, partners: Array | bool = False) -> Array:
    """The c of an entry of "b", with the sign and factor that it has beside the scores.

    Any of the `partners` that enter those rows alike are part of it. If no factor shows, it is 1.
    """
    named = mark_block(scores.problem, "b", entry)
    held = _find_rows_holding(scores, named)
    c = _find_multiples(scores, held, named | partners)
    # In a single row, any coefficient is a multiple of the factor.
    return c if len(held) > 1 and c[named].any() else named.astype(np.float64)


def meets_scores(scores: ScoreRows, name: str) -> bool:
    return bool(len(_find_rows_holding(scores, mark_block(scores.problem, name))))


def _find_multiples(scores: ScoreRows, among: Array, allowed: Array | bool = True) -> Array:
    """For each allowed variable whose entries in these score rows are k times the factors, k."""
    k, columns = np.zeros(scores.problem.n_variables), np.flatnonzero(allowed & ~scores.carriers)
    if not len(among):
        return k
    A = sp.csc_array(scores.problem.A[:, columns][scores.index[among]])
    for j in np.flatnonzero(np.diff(A.indptr) == len(among)):
        ratios = as_dense(A[:, [j]]).ravel() / scores.factor[among]
        if _are_equal(ratios):
            k[columns[j]] = float(f"{np.median(ratios):.12g}")
    return k


def _accounts_for_summaries(scores: ScoreRows, is_found: Array, is_suspect: Array) -> bool:
    """Whether a match on a few rows, such as the means of the classes, leaves nothing in doubt."""
    A = abs(scores.problem.A)
    meets_w = (A @ is_found > 0) & (A @ scores.carriers > 0)
    meets_w[scores.index] = False
    is_left_out = scores.coupled.any() and not scores.coupled[is_found].all()
    return not (meets_w.any() or is_left_out or (is_suspect & ~is_found).any())


def _find_suspects(scores: ScoreRows, is_one_class: bool) -> Array:
    """The variables that could be an intercept, or a part of one."""
    problem, A = scores.problem, sp.csc_array(scores.problem.A)
    sizes_of_blocks = list_block_sizes(problem)
    is_small, is_wide = sizes_of_blocks <= _MOST_PARTS, np.diff(A.indptr) >= scores.n
    in_scores = np.diff(sp.csc_array(problem.A[scores.index]).indptr)
    is_shared = (in_scores > MOST_OWN_USES) & (sizes_of_blocks % scores.n != 0)
    holds_w = problem.constraints.pool(np.maximum, abs(A) @ scores.carriers) > 0

    is_suspect = scores.coupled & is_small & ~scores.carriers
    # Where the scores come row by row, so does an intercept.
    is_candidate = is_wide | is_shared | (is_small & (not scores.is_row_by_row))
    for j in np.flatnonzero(is_candidate & ~scores.carriers & ~is_suspect).tolist():
        column = as_dense(A[:, [j]]).ravel()
        if in_scores[j]:
            is_suspect[j] = _may_offset_scores(scores, j, column)
        elif is_wide[j]:
            # The scores may reach its rows by a way that was not followed.
            is_threshold = is_one_class and problem.q[j] and not _is_slack(problem, j, column)
            is_suspect[j] = is_threshold or not _is_one_sided(problem, column)
        else:
            column = column * holds_w
            is_total = np.count_nonzero(column) == 1 and column[: problem.n_equalities].any()
            is_suspect[j] = not (is_total or _is_one_sided(problem, column))
    return np.asarray(is_suspect)


def _may_offset_scores(scores: ScoreRows, j: int, column: Array) -> bool:
    """Whether variable j, which shares rows with scores, is neither a slack nor a level."""
    problem, own = scores.problem, np.zeros(len(column))
    own[scores.index] = column[scores.index]
    ratios = (own[scores.index] / scores.factor)[own[scores.index] != 0]
    if _are_equal(ratios):
        return not _is_slack(problem, j, own)
    # A level or a width moves some scores up and others down, and every row the same way.
    return not (_are_equal(np.abs(ratios)) or _is_one_sided(problem, own))


def _is_slack(problem: Problem, j: int, column: Array) -> bool:
    """Whether variable j only relaxes these rows, and rests at 0 when it need not."""
    rests = problem.q[j] >= 0 and (problem.lb[j] == 0 or problem.curvature[j] > 0)
    return bool(rests and _relaxes(problem, column))


def _is_one_sided(problem: Problem, column: Array) -> bool:
    return _relaxes(problem, column) or _relaxes(problem, -column)


def _relaxes(problem: Problem, column: Array) -> bool:
    """Whether raising a variable with these coefficients breaks no row."""
    room = problem.constraints.measure_room(-column)
    return not column[: problem.n_equalities].any() and bool(
        (room >= -SAME * max_abs(column)).all()
    )


def _find_rows_holding(scores: ScoreRows, variables: Array) -> Array:
    """The positions, among the score rows, of those that hold any of these variables."""
    return np.flatnonzero(
        abs(scores.problem.A[:, np.flatnonzero(variables)]).sum(axis=1)[scores.index]
    )


def _are_equal(values: Array) -> bool:
    return bool(np.ptp(values) <= SAME * max_abs(values))


def _refuse_unexplained(scores: ScoreRows, name: str, is_suspect: Array) -> DataError:
    block = next(block for block in scores.problem.variables if is_suspect[block.span].any())
    finding = (
        "enters the objective as an intercept does"
        if scores.coupled[block.span].any()
        else "could be an intercept, but does not enter the rows with a score all alike"
    )
    return DataError(
        f"In the problem that {name} built, {block.name!r} {finding}. If f(x) = w·x + that "
        'variable, name it "b". Otherwise let a new variable "b" equal the intercept by a '
        'constraint or, if there is no intercept, add variable("b", lb=0, ub=0).'
    )
