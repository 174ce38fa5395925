"""A draft's objective, taken apart into a penalty on w and a loss on the rows."""

import math
from collections import defaultdict
from functools import partial

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_form import QuadForm

from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.data.given.targets import Task
from svmkit.data.rows import row_residuals
from svmkit.notation.program import CvxpyDraft, check_variables
from svmkit.notation.recognition.lines import (
    PICKING,
    LineReader,
    is_vector,
    list_picked,
    read_constant,
    read_diagonal,
    refuse_term,
    split_factor,
)
from svmkit.notation.recognition.row_loss import RowLoss
from svmkit.notation.recognition.slacks import list_slacks
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import ElasticNet, L1Norm, L2Norm, Penalty, SquaredL2Norm
from svmkit.risk.program import Examples, FoundParts, NotRecognised

# Two ways to sum one objective differ by far less than this share of it.
_SAME_SUM = 1e-9
# Scores of up to this many times the spread of y lie on both sides of the usual kinks.
_PROBED_SPREADS = 4.0
# This class has another name in each release of cvxpy.
_HUBER = type(cp.huber(0.0))


def find_parts(draft: CvxpyDraft, examples: Examples, task: Task) -> FoundParts:
    """Raises `NotRecognised`, which names what stands in the way."""
    if not draft.has_default_rule:
        raise NotRecognised("it returns a decision rule of its own")
    check_variables(draft)
    if not draft.problem.is_dcp():
        raise NotRecognised("it is not convex by cvxpy's rules")
    reader = LineReader(draft, examples, list_slacks(draft))
    # A limit that costs nothing may still confine w to the domain of a function.
    for slack in reader.slacks.values():
        reader.read(slack.variable)
    sign = -1.0 if isinstance(draft.problem.objective, cp.Maximize) else 1.0
    bill = _Bill(reader, RowLoss(examples, task))
    with np.errstate(all="ignore"):
        bill.charge(draft.problem.objective.expr, np.array([sign]))
        penalty, unit = bill.find_penalty()
        try:
            loss, weight = bill.loss.finish(unit)
        except DataError:
            raise NotRecognised("its loss has a cost that is not a positive number") from None
        b_sign = bill.loss.b_sign or 0.0
        evaluate = partial(_evaluate, reader, b_sign)
        found = FoundParts(Parts(penalty, loss), bool(b_sign), weight, sign * unit, evaluate)
        _compare_at_a_point(found, examples)
    return found


class _Bill:
    """What an objective charges: for the rows in `loss`, and for w in `norms`."""

    def __init__(self, reader: LineReader, loss: RowLoss) -> None:
        self.reader, self.loss, self.w = reader, loss, reader.draft.w
        self.norms: dict[str, float] = defaultdict(float)

    def charge(self, term: cp.Expression, weight: Array) -> None:
        """Add the sum of the term's entries, each times its weight."""
        if not is_vector(term):
            raise refuse_term(term)
        if term.is_constant():
            return
        weight = np.broadcast_to(weight, term.size)
        # A score must be read whole, since neither X @ w nor b is a function of it.
        is_line = term.size > 1 and term.is_affine()
        if not is_line and (summands := _list_summands(term, weight)):
            for summand, own in summands:
                self.charge(summand, own)
        elif not self._charge_curve(term, weight):
            lines, sign = self.reader.read(term), -1.0 if weight.min() < 0 else 1.0
            if lines.bend and weight.any() and (sign != lines.bend or (sign * weight).min() < 0):
                raise refuse_term(term)
            self.loss.add_lines(lines.negate() if sign < 0 else lines, sign * weight)

    def _charge_curve(self, term: cp.Expression, weight: Array) -> bool:
        """Whether the term is a norm, a square or the like, which is then charged for."""
        if not term.args or weight.min() < 0:
            return False
        inner, read = term.args[0], self.reader.read_magnitude
        if (square := _find_square(term, weight)) is not None:
            inner, weight = square
            if inner is self.w:
                self._charge_norm("squared", term, weight)
            else:
                self.loss.add_squares(read(inner), np.broadcast_to(weight, inner.size))
        elif isinstance(term, cp.abs | cp.norm1) and inner is self.w:
            self._charge_norm("l1", term, weight)
        elif _is_length(term) and inner is self.w:
            self._charge_norm("l2", term, weight)
        elif isinstance(term, cp.norm1) and term.size == 1:
            self.loss.add_lines(read(inner), np.broadcast_to(weight, inner.size))
        elif isinstance(term, _HUBER):
            self.loss.add_squares(read(inner), weight, float(term.M.value))
        elif isinstance(term, cp.logistic):
            self.loss.add_softplus(self.reader.read(inner), weight)
        else:
            return False
        return True

    def _charge_norm(self, name: str, term: cp.Expression, weight: Array) -> None:
        if np.ptp(weight):
            raise refuse_term(term)
        self.norms[name] += float(weight[0])

    def find_penalty(self) -> tuple[Penalty, float]:
        """The penalty, and the multiple of it that is charged."""
        ridge, l1, l2 = 2 * self.norms["squared"], self.norms["l1"], self.norms["l2"]
        unit = ridge + l1 + l2
        if not 0 < unit < math.inf:
            raise NotRecognised("it has no penalty on w")
        if l2 and (ridge or l1):
            raise NotRecognised("it adds ‖w‖₂ to another penalty")
        if ridge and l1:
            return ElasticNet(l1 / unit), unit
        return SquaredL2Norm() if ridge else L1Norm() if l1 else L2Norm(), unit


def _list_summands(term: cp.Expression, weight: Array) -> list[tuple[cp.Expression, Array]]:
    """If the term is linear in its arguments: each of those, with the weights of its entries."""
    args = term.args
    if isinstance(term, AddExpression | Promote | cp.reshape):
        summands = [(each, weight) for each in args]
    elif scaling := split_factor(term):
        summands = [(scaling[1], scaling[0] * weight)]
    elif isinstance(term, Sum) and term.size == 1:
        return [(args[0], weight)]
    elif isinstance(term, MulExpression) and term.size == 1:
        factors, inner = args if args[0].is_constant() else args[::-1]
        return [(inner, weight * read_constant(factors))] if factors.is_constant() else []
    elif isinstance(term, PICKING):
        return [(args[0], np.bincount(list_picked(term), weight, args[0].size))]
    else:
        return []
    # A scalar beside a vector is charged once for each entry.
    return [(each, own.sum(keepdims=True) if each.size == 1 else own) for each, own in summands]


def _find_square(term: cp.Expression, weight: Array) -> tuple[cp.Expression, Array] | None:
    """If the term is made of the squares of an expression's entries: that, and their weights."""
    inner = term.args[0]
    if isinstance(term, Power) and term.p.value == 2:
        return inner.args[0] if _is_length(inner) else inner, weight
    if isinstance(term, cp.quad_over_lin) and term.size == 1 and term.args[1].is_constant():
        return inner, weight / read_constant(term.args[1])
    if isinstance(term, QuadForm) and (diagonal := read_diagonal(term.args[1])) is not None:
        return inner, weight * diagonal
    return None


def _is_length(term: cp.Expression) -> bool:
    if isinstance(term, cp.norm1):
        # cvxpy writes any norm of one entry in this way.
        return bool(term.args[0].size == 1)
    return isinstance(term, cp.Pnorm) and term.p == 2 and term.size == 1


def _evaluate(
    reader: LineReader, b_sign: float, w: Array, b: float
) -> tuple[float, dict[str, Array]]:
    """The user's own objective and named variables, for the score w·x + b."""
    draft = reader.draft
    draft.w.save_value(w)
    for variable in draft.b.variables():
        variable.save_value(np.asarray(b_sign * b))
    for slack in reader.slacks.values():
        slack.variable.save_value(slack.find_least())
    with np.errstate(all="ignore"):
        return float(draft.problem.objective.value), draft.read_named_values()


def _compare_at_a_point(found: FoundParts, examples: Examples) -> None:
    """The parts have no constant term, and this is where one shows."""
    X, y, weight, *_ = examples
    w, parts = np.random.default_rng(0).normal(size=X.shape[1]), found.parts
    scores, is_signed = X @ w, examples.classes is not None
    b = float(np.median(y)) if found.intercept and not is_signed else 0.0
    spread = float(np.abs(y - b).mean()) or 1.0
    if size := float(np.abs(scores).max()):
        w, scores = (each * (_PROBED_SPREADS * spread / size) for each in (w, scores))
    r = row_residuals(y, scores + b, 1.0, is_signed)
    weight = weight if found.weight is None else found.weight
    cost = parts.penalty.value(w) + sum(ramp.total(r, weight) for ramp in parts.loss.ramps())
    tol = _SAME_SUM + _PROBED_SPREADS * EPS * abs(b) / spread
    if not math.isclose(found.evaluate(w, b)[0], found.factor * cost, rel_tol=tol):
        raise NotRecognised("its objective holds a constant, or its loss is never 0")
