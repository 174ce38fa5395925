"""A draft's objective, taken apart into a penalty on w and a loss on the rows."""

import math
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_form import QuadForm

from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.conic.formats.cvxpy_checks import has_integers
from svmkit.conic.formats.cvxpy_squares import expand_squared_norms
from svmkit.data.given.targets import Task
from svmkit.data.rows import row_residuals
from svmkit.notation.program import CvxpyDraft, check_variables
from svmkit.notation.recognition.constraints import Condition, read_limits, sort_constraints
from svmkit.notation.recognition.lines import (
    LineReader,
    Lines,
    is_vector,
    read_constant,
    read_diagonal,
    refuse_term,
    split_factor,
)
from svmkit.notation.recognition.loops import PICKING, list_picked, stack_alike
from svmkit.notation.recognition.penalty import WeightCost
from svmkit.notation.recognition.row_loss import SAME_NUMBER, RowLoss
from svmkit.risk.objective import Parts
from svmkit.risk.program import Evaluation, Examples, FoundParts, NotRecognised

# Two ways to sum one objective differ by far less than this share of it.
_SAME_SUM = 1e-9
# Scores of up to this many times the spread of y lie on both sides of the usual kinks.
_PROBED_SPREADS = 4.0
# This class has another name in each release of cvxpy.
_HUBER = type(cp.huber(0.0))
# |wⱼ| for every j at once, which on wide rows spares an array of lines.
_EACH_MAGNITUDE = Lines(np.array([[[1.0], [0], [0]], [[-1.0], [0], [0]]]), Lines.on_weights(1).rows)


def find_parts(draft: CvxpyDraft, examples: Examples, task: Task) -> FoundParts:
    """Raises `NotRecognised`, which names what stands in the way."""
    if not draft.has_default_rule:
        raise NotRecognised("it returns a decision rule of its own")
    check_variables(draft)
    if not draft.problem.is_dcp():
        raise NotRecognised("it is not convex by cvxpy's rules")
    if has_integers(draft.problem):
        raise NotRecognised("it has integers")
    slacks, conditions = sort_constraints(draft)
    reader = LineReader(draft, examples, slacks)
    sign = -1.0 if isinstance(draft.problem.objective, cp.Maximize) else 1.0
    bill = _Bill(reader, RowLoss(examples, task))
    with np.errstate(all="ignore"):
        # A limit that costs nothing may still confine w to the domain of a function.
        _ = reader.least
        bill.charge(expand_squared_norms(draft.problem.objective.expr), np.array([sign]))
        limits = read_limits(draft.w, [each for each in conditions if not bill.add_margin(each)])
        penalty, unit = bill.penalty.finish()
        try:
            loss, weight, constant = bill.loss.finish(unit)
        except DataError:
            raise NotRecognised("its loss has a cost that is not a positive number") from None
        found = FoundParts(
            Parts(penalty, loss),
            limits,
            bool(bill.loss.b_sign),
            weight,
            sign * unit,
            sign * constant + 0.0,
            _Evaluator(reader, bill.loss.b_sign or 0.0, bill.margins),
            conditions,
        )
        _compare_at_a_point(found, examples)
    return found


class _Bill:
    """What an objective charges: for the rows in `loss`, and for w in `penalty`."""

    def __init__(self, reader: LineReader, loss: RowLoss) -> None:
        self.reader, self.loss, self.w = reader, loss, reader.draft.w
        self.penalty = WeightCost()
        self.margins: list[tuple[cp.Expression, Array]] = []

    def add_margin(self, condition: Condition) -> bool:
        """Whether it is an inequality on the rows' scores, which must then be a hard margin."""
        try:
            lines = self.reader.read(condition.excess)
        except NotRecognised:
            return False
        if condition.is_equal or lines.rows is None or lines.is_on_weights:
            return False
        self.loss.add_margin(lines)
        self.margins.append((condition.excess, lines.coefficients[:, 2].max(axis=0)))
        return True

    def charge(self, term: cp.Expression, weight: Array) -> None:
        """Add the sum of the term's entries, each times its weight."""
        if not is_vector(term):
            raise refuse_term(term)
        weight = np.broadcast_to(weight, term.size)
        if term.is_constant():
            self.loss.add_constant(float(weight @ read_constant(term)))
            return
        # A score must be read whole, since neither X @ w nor b is a function of it.
        is_line = term.size > 1 and term.is_affine()
        if not is_line and (summands := _list_summands(term, weight)):
            for summand, own in summands:
                self.charge(summand, own)
        elif not self._charge_curve(term, weight):
            lines, sign = self.reader.read(term), -1.0 if weight.min() < 0 else 1.0
            if lines.bend and weight.any() and (sign != lines.bend or (sign * weight).min() < 0):
                raise refuse_term(term)
            self._choose_account(lines).add_lines(
                lines.negate() if sign < 0 else lines, sign * weight
            )

    def _charge_curve(self, term: cp.Expression, weight: Array) -> bool:
        """Whether the term is a norm, a square or the like, which is then charged for."""
        if not term.args or weight.min() < 0:
            return False
        inner = term.args[0]
        if (square := _find_square(term, weight)) is not None:
            lines = self._read_magnitude(square[0])
            self._choose_account(lines).add_squares(lines, square[1])
        elif isinstance(term, cp.abs) or (isinstance(term, cp.norm1) and term.size == 1):
            lines = self._read_magnitude(inner)
            self._choose_account(lines).add_lines(lines, weight)
        elif isinstance(term, cp.Pnorm) and term.p == 2 and inner is self.w:
            self.penalty.length += float(weight[0])
        elif isinstance(term, _HUBER):
            self.loss.add_squares(self._read_magnitude(inner), weight, float(term.M.value))
        elif isinstance(term, cp.logistic):
            self.loss.add_softplus(self.reader.read(inner), weight)
        else:
            return False
        return True

    def _read_magnitude(self, term: cp.Expression) -> Lines:
        return _EACH_MAGNITUDE if term is self.w else self.reader.read_magnitude(term)

    def _choose_account(self, lines: Lines) -> RowLoss | WeightCost:
        return self.penalty if lines.is_on_weights else self.loss


def _list_summands(term: cp.Expression, weight: Array) -> list[tuple[cp.Expression, Array]]:
    """If the term is linear in its arguments: each of those, with the weights of its entries."""
    args = term.args
    if isinstance(term, AddExpression) and term.size == 1:
        return [(each, weight) for _, each in stack_alike(args)]
    if isinstance(term, Hstack | Vstack):
        own = np.split(weight, np.cumsum([each.size for each in args]))
        return [(each, np.hstack([own[k] for k in group])) for group, each in stack_alike(args)]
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
        return inner, weight
    if isinstance(term, cp.quad_over_lin) and term.size == 1 and term.args[1].is_constant():
        return inner, weight / read_constant(term.args[1])
    if isinstance(term, QuadForm) and (diagonal := read_diagonal(term.args[1])) is not None:
        return inner, weight * diagonal
    return None


@dataclass(frozen=True)
class _Evaluator:
    """`margins` has the excess of each hard margin, and its value at f = 0."""

    reader: LineReader
    b_sign: float
    margins: list[tuple[cp.Expression, Array]]

    def __call__(self, w: Array, b: float) -> Evaluation:
        draft = self.reader.draft
        draft.w.save_value(w)
        for variable in draft.b.variables():
            variable.save_value(np.asarray(self.b_sign * b))
        for slack in self.reader.slacks.values():
            slack.variable.save_value(slack.find_least())
        with np.errstate(all="ignore"):
            misses = [np.max(np.ravel(excess.value) / level) for excess, level in self.margins]
            objective = float(draft.problem.objective.value)
        return Evaluation(objective, float(np.max([0.0, *misses])), draft.read_named_values())


def _compare_at_a_point(found: FoundParts, examples: Examples) -> None:
    """A constant that the reader could not account for shows here."""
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
    own, rounding = found.evaluate(w, b).objective - found.constant, SAME_NUMBER * found.constant
    if not math.isclose(own, found.factor * cost, rel_tol=tol, abs_tol=abs(rounding)):
        raise NotRecognised("its objective holds a constant that svmkit cannot tell apart")
