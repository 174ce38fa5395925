"""A draft's constraints, sorted into the limits of slacks, hard margins and limits on w.

A slack is a user's own variable, each entry of which only has limits from below. It can be replaced
by the largest of its limits. That is never above its true value, so a bound for the problem without
it holds for the user's problem too.
"""

from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array
from svmkit.conic.formats.cvxpy_checks import quote
from svmkit.conic.formats.from_cvxpy import translate
from svmkit.notation.program import CvxpyDraft
from svmkit.notation.recognition.loops import PICKING, list_picked, stack_alike
from svmkit.notation.score_constant import split_sum
from svmkit.risk.parts.constraints import Bounds, Constraint, LinearConstraint
from svmkit.risk.program import NotRecognised

# A `LinearConstraint` is dense, and beyond this size a program's sparse rows take less memory.
_MOST_LIMIT_ENTRIES = 10**7


class Condition(NamedTuple):
    """`excess` ≤ 0, or = 0, as the constraints `stated` say, the first of which has `position`."""

    excess: cp.Expression
    is_equal: bool
    stated: list[cp.Constraint]
    position: int

    def __str__(self) -> str:
        rest = f" and {len(self.stated) - 1:,} like it" if self.stated[1:] else ""
        return f"constraint {self.position}, {quote(self.stated[0])}{rest}"


@dataclass
class Slack:
    """It is at least each of its `limits`, or if `is_equal` it equals the only one."""

    variable: cp.Variable
    limits: list[cp.Expression] = field(default_factory=list)
    is_equal: bool = False
    is_paired: bool = False
    """Whether it is u or v in u - v = r, which is read as u ≥ r and v ≥ -r."""
    pieces: list[tuple[Array, cp.Expression]] = field(default_factory=list)
    """Limits of some of its entries, until together they are one of all."""

    def add_limit(self, limit: cp.Expression, entries: Array | None) -> None:
        if entries is None:
            self.limits.append(limit)
            return
        self.pieces.append((entries, limit + np.zeros(len(entries))))
        entries = np.concatenate([own for own, _ in self.pieces])
        if np.array_equal(np.sort(entries), np.arange(self.variable.size)):
            self.limits.append(cp.hstack([each for _, each in self.pieces])[np.argsort(entries)])
            self.pieces.clear()

    def check(self) -> None:
        is_slack = self.limits and not (self.pieces or (self.is_equal and self.limits[1:]))
        if self.is_paired:
            # Only with a floor of 0 and no other limit is u - v = r at their least values.
            floors = (each.is_constant() and not each.value.any() for each in self.limits)
            is_slack = is_slack and sum(floors) == len(self.limits) - 1 > 0
        if not is_slack:
            raise NotRecognised(f"the variable {self.variable.name()} is not a slack")

    def find_least(self) -> Array:
        """At the present w and b."""
        least = reduce(np.maximum, (as_dense(each.value) for each in self.limits))
        return np.broadcast_to(least, self.variable.shape).astype(np.float64)


def sort_constraints(draft: CvxpyDraft) -> tuple[dict[int, Slack], list[Condition]]:
    """The slacks by the ids of their variables, and the conditions that hold none."""
    slacks, others = {each.id: _begin_slack(each) for each in draft.list_added_variables()}, []
    for condition in _list_conditions(draft.problem.constraints):
        if not _holds_slack(condition.excess, slacks):
            others.append(condition)
        elif not _add_limits(condition, slacks):
            raise NotRecognised(f"{condition}, does not define a slack")
    for slack in slacks.values():
        slack.check()
    return slacks, others


def read_limits(w: cp.Variable, conditions: list[Condition]) -> tuple[Constraint, ...]:
    """Linear conditions on w alone, in cvxpy's own translation."""
    rows = []
    for condition in conditions:
        own = [row for each in condition.stated for row in _open_magnitude(each)]
        is_on_w = all(each is w for each in condition.excess.variables())
        if not (is_on_w and all(each.expr.is_affine() for each in own)):
            raise NotRecognised(f"{condition}, is neither a margin nor a linear limit on w")
        rows += own
    if not rows:
        return ()
    try:
        problem = translate(cp.Problem(cp.Minimize(cp.sum(w)), rows)).problem
        A, ub, is_equal = problem.A, problem.b, np.arange(len(problem.b)) < problem.n_equalities
        if len(ub) * w.size > _MOST_LIMIT_ENTRIES:
            raise NotRecognised("it has too many limits on sums of the weights")
        found: list[Constraint] = []
        if np.isfinite([problem.lb, problem.ub]).any() or not len(ub):
            found.append(Bounds(problem.lb, problem.ub))
        if len(ub):
            found.append(LinearConstraint(A, np.where(is_equal, ub, -np.inf), ub))
    except DataError:
        raise NotRecognised("its limits on w are contradictory, or not finite") from None
    return tuple(found)


def _open_magnitude(constraint: cp.Constraint) -> list[cp.Constraint]:
    """k|u| + rest ≤ 0, with k > 0, as two linear constraints."""
    if constraint.expr.is_affine() or not isinstance(constraint, Inequality):
        return [constraint]
    terms = sorted(split_sum(constraint.expr, 1.0), key=lambda pair: pair[1].is_affine())
    (k, term), rest = terms[0], sum(factor * each for factor, each in terms[1:])
    is_largest = isinstance(term, cp.norm_inf) and constraint.size == 1
    if k > 0 and (is_largest or isinstance(term, cp.abs)):
        return [sign * k * term.args[0] + rest <= 0 for sign in (1, -1)]
    return [constraint]


def _list_conditions(constraints: list[cp.Constraint]) -> list[Condition]:
    for k, each in enumerate(constraints):
        if not isinstance(each, Equality | Inequality):
            raise NotRecognised(f"constraint {k}, {quote(each)}, is a cone")
    conditions = []
    for kind in (Inequality, Equality):
        places = [k for k, each in enumerate(constraints) if isinstance(each, kind)]
        for group, excess in stack_alike([constraints[k].expr for k in places]):
            stated = [constraints[places[k]] for k in group]
            conditions.append(Condition(excess, kind is Equality, stated, places[group[0]]))
    return sorted(conditions, key=lambda each: each.position)


def _begin_slack(variable: cp.Variable) -> Slack:
    is_nonneg = bool(variable.attributes["nonneg"])
    if variable.num_attributes > is_nonneg:
        raise NotRecognised(f"the variable {variable.name()} has attributes other than nonneg")
    return Slack(variable, [cp.Constant(0.0)] * is_nonneg)


def _holds_slack(term: cp.Expression, slacks: dict[int, Slack]) -> bool:
    return any(each.id in slacks for each in term.variables())


def _add_limits(condition: Condition, slacks: dict[int, Slack]) -> bool:
    """Whether it reads rest - k·slack ≤ 0 with k > 0, or is an equation in one slack or a pair."""
    terms = list(split_sum(condition.excess, 1.0))
    own = [pair for pair in terms if _holds_slack(pair[1], slacks)]
    rest = [pair for pair in terms if not _holds_slack(pair[1], slacks)]
    is_pair = condition.is_equal and len(own) == 2 and own[0][0] * own[1][0] < 0
    if not (rest and (len(own) == 1 or is_pair)):
        return False
    for k, term in own:
        is_part = isinstance(term, PICKING) and term.args[0].ndim == 1 and not condition.is_equal
        variable = term.args[0] if is_part else term
        is_whole = isinstance(variable, cp.Variable) and term.shape == condition.excess.shape
        if not (is_whole and (k < 0 or (k and condition.is_equal))):
            return False
        slack, limit = slacks[variable.id], reduce(add, (f / -k * each for f, each in rest))
        slack.add_limit(limit, list_picked(term) if is_part else None)
        slack.is_paired |= is_pair
        slack.is_equal |= condition.is_equal and not is_pair
    return True
