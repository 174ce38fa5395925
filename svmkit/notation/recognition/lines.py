"""Expressions in which each entry is the largest of a few lines in one row's score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack

from svmkit.base.linalg.matrices import are_equal, as_dense, scale_matrix
from svmkit.base.types import Array
from svmkit.conic.formats.cvxpy_checks import quote
from svmkit.notation.program import CvxpyDraft
from svmkit.notation.recognition.constraints import Slack
from svmkit.notation.recognition.loops import PICKING, list_picked
from svmkit.risk.program import Examples, NotRecognised

# A sum of maxima has a line for each choice of theirs, so their number has to be limited.
_MOST_LINES = 32

AFFINE, LARGEST, SMALLEST = 0, 1, -1
# In the place of a row's number, this says that entry j is about weight j.
_WEIGHT = -1


def refuse_term(term: cp.Expression) -> NotRecognised:
    return NotRecognised(f"{quote(term)} is neither a known penalty nor a loss on each row's score")


@dataclass(frozen=True)
class Lines:
    """Entry i is made of the lines p·(w·x) + q·b + c, where x is row `rows[i]` of X.

    `coefficients` has the shape (lines, 3, entries), with p, q and c. `bend` says which line
    counts. Without w in any line, `rows` is None. If it `is_on_weights`, wᵢ takes the place of w·x.
    """

    coefficients: Array
    rows: Array | None = None
    bend: int = AFFINE

    @staticmethod
    def of(size: int, p: Array | float = 0.0, q: float = 0.0, c: Array | float = 0.0) -> "Lines":
        coefficients = np.empty((1, 3, size))
        coefficients[0, 0], coefficients[0, 1], coefficients[0, 2] = p, q, c
        return Lines(coefficients)

    @staticmethod
    def on_weights(size: int) -> "Lines":
        return replace(Lines.of(size, 1.0), rows=np.full(size, _WEIGHT))

    @property
    def is_on_weights(self) -> bool:
        return self.rows is not None and bool(self.rows[0] == _WEIGHT)

    @property
    def has_floor(self) -> bool:
        """Whether one of the lines is a constant that is not below 0."""
        return any(not line[:2].any() and line[2].min() >= 0 for line in self.coefficients)

    def negate(self) -> "Lines":
        return Lines(-self.coefficients, self.rows, -self.bend)

    def pick(self, entries: Array) -> "Lines":
        rows = None if self.rows is None else self.rows[entries]
        return Lines(self.coefficients[:, :, entries], rows, self.bend)


@dataclass(frozen=True, eq=False)
class LineReader:
    """Reads the expressions of one draft. A slack stands for the least value that it may take."""

    draft: CvxpyDraft
    examples: Examples
    slacks: dict[int, Slack]

    @cached_property
    def least(self) -> dict[int, Lines]:
        """Each slack's least value, by the id of its variable."""
        found = {}
        for key, slack in self.slacks.items():
            limits = [self.read(each, slack.variable.size) for each in slack.limits]
            found[key] = limits[0] if slack.is_equal else _join(slack.variable, limits, LARGEST)
        return found

    def read(self, term: cp.Expression, size: int | None = None) -> Lines:
        """With this many entries, to which a constant or b is broadcast."""
        size, args = size or term.size, term.args
        if not is_vector(term) or term.size not in (1, size):
            raise refuse_term(term)
        if term.is_constant():
            return Lines.of(size, c=read_constant(term))
        if term is self.draft.b:
            return Lines.of(size, q=1.0)
        if isinstance(term, Promote | cp.reshape):
            return self.read(args[0], size)
        if isinstance(term, AddExpression):
            return reduce(lambda a, b: _add(term, a, b), (self.read(each, size) for each in args))
        if scaling := split_factor(term):
            return _scale(term, self.read(scaling[1], size), scaling[0])
        if term.size != size:
            # One row's score, or one slack, would stand beside other rows.
            raise refuse_term(term)
        return self._read_entrywise(term)

    def _read_entrywise(self, term: cp.Expression) -> Lines:
        size, args = term.size, term.args
        if term is self.draft.w:
            return Lines.on_weights(size)
        if isinstance(term, cp.Variable):
            return self.least[term.id]
        if isinstance(term, MulExpression) and not isinstance(term, cp.multiply):
            return self._read_product(term)
        if isinstance(term, cp.maximum | cp.minimum):
            bend = LARGEST if isinstance(term, cp.maximum) else SMALLEST
            return _join(term, [self.read(each, size) for each in args], bend)
        if isinstance(term, cp.max) and term.axis == 0 and isinstance(args[0], Vstack):
            return _join(term, [self.read(each, size) for each in args[0].args], LARGEST)
        # cvxpy writes any norm of one entry as its 1-norm.
        if isinstance(term, cp.abs) or (isinstance(term, cp.norm1) and args[0].size == 1):
            return self.read_magnitude(args[0])
        if isinstance(term, PICKING) and not (whole := self.read(args[0])).is_on_weights:
            return whole.pick(list_picked(term))
        if isinstance(term, Hstack):
            return _concatenate(term, [self.read(each) for each in args])
        raise refuse_term(term)

    def read_magnitude(self, term: cp.Expression) -> Lines:
        """The least |term|, which for a slack with no floor is its limit's positive part."""
        lines = self.read(term)
        if lines.bend == AFFINE:
            return _join(term, [lines, lines.negate()], LARGEST)
        largest = lines if lines.bend == LARGEST else lines.negate()
        if not (term.is_nonneg() or term.is_nonpos() or largest.has_floor):
            if (slack := self._find_lone_slack(term)) is None:
                raise NotRecognised(f"a slack may gain by rising in {quote(term)}")
            # It is best at 0 where its limits are below that.
            slack.limits.append(cp.Constant(0.0))
        return _join(term, [largest, Lines.of(term.size)], LARGEST)

    def _find_lone_slack(self, term: cp.Expression) -> Slack | None:
        """If the term is a multiple of one that the objective holds nowhere else."""
        while scaling := split_factor(term):
            term = scaling[1]
        is_lone = isinstance(term, cp.Variable) and _count(term, self.draft.problem.objective) == 1
        return self.slacks[term.id] if is_lone else None

    def _read_product(self, term: cp.Expression) -> Lines:
        """M @ w, where M is all rows or those of one class, perhaps negated or times y."""
        left, right = (each.args[0] if _is_turned_vector(each) else each for each in term.args)
        if right is self.draft.w and left.is_constant():
            M = left.value
        elif left is self.draft.w and right.is_constant():
            M = right.value.T
        else:
            raise refuse_term(term)
        X, y = self.examples.X, self.examples.y
        for rows in self._groups:
            if M.shape == (len(rows), X.shape[1]):
                own = X if len(rows) == len(y) else X[rows]
                factors = [np.ones(len(rows)), *[y[rows]] * (len(self._groups) > 1)]
                for p in (sign * each for each in factors for sign in (1.0, -1.0)):
                    if are_equal(M, own if (p == 1).all() else scale_matrix(own, p)):
                        return replace(Lines.of(len(rows), p), rows=rows)
        raise NotRecognised(f"{quote(term)} multiplies w by something other than the rows of X")

    @cached_property
    def _groups(self) -> list[Array]:
        y = self.examples.y
        masks = [] if self.examples.classes is None else [y > 0, y < 0]
        return [np.arange(len(y)), *map(np.flatnonzero, masks)]


def is_vector(term: cp.Expression) -> bool:
    """Whether it has at most one long axis, so that its entries have only one order."""
    return bool(max(term.shape, default=1) == term.size)


def read_constant(term: cp.Expression) -> Array:
    values = np.asarray(as_dense(term.value), dtype=np.float64).ravel()
    if not np.isfinite(values).all():
        raise NotRecognised(f"{quote(term)} is not finite")
    return values


def read_diagonal(matrix: cp.Expression) -> Array | None:
    """None unless it is a constant square matrix with nothing off its diagonal."""
    if not (matrix.is_constant() and matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]):
        return None
    values = matrix.value
    count = values.count_nonzero() if sp.issparse(values) else np.count_nonzero(values)
    return np.asarray(values.diagonal()) if count == np.count_nonzero(values.diagonal()) else None


def split_factor(term: cp.Expression) -> tuple[Array, cp.Expression] | None:
    """The constant and the expression, if the term is their product entry by entry."""
    if isinstance(term, NegExpression):
        return -np.ones(1), term.args[0]
    if type(term) is MulExpression and not isinstance(term.args[1], cp.Variable | cp.reshape):
        diagonal = read_diagonal(term.args[0])
        return None if diagonal is None else (diagonal, term.args[1])
    if not isinstance(term, cp.multiply | DivExpression):
        return None
    factor, inner = term.args if term.args[0].is_constant() else term.args[::-1]
    if not factor.is_constant() or (isinstance(term, DivExpression) and inner is term.args[1]):
        return None
    values = read_constant(factor)
    return 1 / values if isinstance(term, DivExpression) else values, inner


def _is_turned_vector(term: cp.Expression) -> bool:
    return isinstance(term, cp.reshape) and is_vector(term) and not term.is_constant()


def _count(variable: cp.Variable, term: cp.Expression) -> int:
    return int(term is variable) + sum(_count(variable, each) for each in term.args)


def _scale(term: cp.Expression, lines: Lines, factor: Array) -> Lines:
    rises, falls = np.any(factor > 0), np.any(factor < 0)
    if lines.bend != AFFINE and rises and falls:
        raise refuse_term(term)
    return Lines(lines.coefficients * factor, lines.rows, -lines.bend if falls else lines.bend)


def _add(term: cp.Expression, first: Lines, second: Lines) -> Lines:
    count = len(first.coefficients) * len(second.coefficients)
    if first.bend * second.bend < 0 or count > _MOST_LINES:
        raise refuse_term(term)
    sums = (first.coefficients[:, None] + second.coefficients).reshape(count, 3, -1)
    return Lines(sums, _share_rows(term, [first, second]), first.bend or second.bend)


def _join(term: cp.Expression, parts: Sequence[Lines], bend: int) -> Lines:
    if any(each.bend == -bend for each in parts):
        raise refuse_term(term)
    coefficients = np.concatenate([each.coefficients for each in parts])
    return Lines(coefficients, _share_rows(term, parts), bend)


def _concatenate(term: cp.Expression, parts: Sequence[Lines]) -> Lines:
    bend, count = max((each.bend for each in parts), key=abs), len(parts[0].coefficients)
    rows = [each.rows for each in parts if each.rows is not None]
    is_unlike = (each.bend == -bend != 0 or len(each.coefficients) != count for each in parts)
    if any(is_unlike) or 0 < len(rows) < len(parts) or any(each.is_on_weights for each in parts):
        raise refuse_term(term)
    coefficients = np.concatenate([each.coefficients for each in parts], axis=2)
    return Lines(coefficients, np.concatenate(rows) if rows else None, bend)


def _share_rows(term: cp.Expression, parts: Sequence[Lines]) -> Array | None:
    known = [each.rows for each in parts if each.rows is not None]
    if any(rows is not known[0] and not np.array_equal(rows, known[0]) for rows in known):
        raise NotRecognised(f"{quote(term)} couples the scores of two rows")
    return known[0] if known else None
