"""A user's own variables as slacks, each entry of which only has limits from below.

Such a variable can be replaced by the largest of its limits. That is never above its true value,
so a bound for the problem without it holds for the user's problem too.
"""

from dataclasses import dataclass, field
from functools import reduce

import cvxpy as cp
import numpy as np

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array
from svmkit.conic.formats.cvxpy_checks import quote
from svmkit.notation.program import CvxpyDraft
from svmkit.notation.score_constant import split_sum
from svmkit.risk.program import NotRecognised


@dataclass
class Slack:
    """It is at least each of its `limits`, or if `is_equal` it equals the only one."""

    variable: cp.Variable
    limits: list[cp.Expression] = field(default_factory=list)
    is_equal: bool = False

    def find_least(self) -> Array:
        """At the present w and b. Below 0 a loss gains nothing, or else it is not recognised."""
        values = [np.asarray(as_dense(each.value)) for each in self.limits]
        least = reduce(np.maximum, values if self.is_equal else [*values, np.zeros(())])
        return np.broadcast_to(least, self.variable.shape).astype(np.float64)


def list_slacks(draft: CvxpyDraft) -> dict[int, Slack]:
    """By the ids of their variables. Every constraint must be a limit of one."""
    slacks = {each.id: _begin_slack(each) for each in draft.list_added_variables()}
    for k, constraint in enumerate(draft.problem.constraints):
        if not _add_limit(constraint, slacks):
            raise NotRecognised(f"constraint {k}, {quote(constraint)}, does not define a slack")
    for slack in slacks.values():
        if not slack.limits or (slack.is_equal and len(slack.limits) > 1):
            raise NotRecognised(f"the variable {slack.variable.name()} is not a slack")
    return slacks


def _begin_slack(variable: cp.Variable) -> Slack:
    is_nonneg = bool(variable.attributes["nonneg"])
    if variable.num_attributes > is_nonneg:
        raise NotRecognised(f"the variable {variable.name()} has attributes other than nonneg")
    return Slack(variable, [cp.Constant(0.0)] * is_nonneg)


def _add_limit(constraint: cp.Constraint, slacks: dict[int, Slack]) -> bool:
    """Whether it reads rest - k·slack ≤ 0 with k > 0, or = 0, and no slack is in the rest."""
    is_equal = isinstance(constraint, cp.constraints.Equality)
    if not (is_equal or isinstance(constraint, cp.constraints.Inequality)):
        return False
    terms = list(split_sum(constraint.expr, 1.0))
    own = [pair for pair in terms if any(each.id in slacks for each in pair[1].variables())]
    if len(own) != 1:
        return False
    ((k, variable),) = own
    is_whole = isinstance(variable, cp.Variable) and variable.shape == constraint.shape
    if not (is_whole and (k < 0 or (k and is_equal))):
        return False
    rest = [factor / -k * term for factor, term in terms if term is not variable]
    slack = slacks[variable.id]
    slack.limits.append(reduce(lambda total, term: total + term, rest))
    slack.is_equal |= is_equal
    return True
