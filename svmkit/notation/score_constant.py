"""The constant in a user's score, such as the 5 in X @ w + b + 5.

In the matrices it looks like an uneven margin or tube. In the expressions it does not: it stands
in every sum that holds the score, with the same sign beside X @ w, and a margin changes sides.
"""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import Array, Matrix

if TYPE_CHECKING:
    import cvxpy as cp

# Values that differ by this share of their range are the same; this allows for float32.
_SAME = 1e-6
# What is left of a difference below this share of its terms is rounding.
_DIFFERENCE_ROUNDING = 1e-11


class _Sum(NamedTuple):
    """The terms that hold w alone, each with its factor, and the values of the constant terms."""

    products: "list[tuple[float, cp.Expression]]"
    constants: list[Array]
    is_one_sided: bool


class _Score(NamedTuple):
    """A sum on rows of X, with the constants that all its rows share, in the units of X @ w."""

    constants: Counter[float]
    holds_targets: bool
    is_one_sided: bool


def find_score_constant(
    problem: "cp.Problem", w: "cp.Variable", X: Matrix, targets: Array | None
) -> Array:
    """One for each column of w. In regression, `targets` is y in the units of X @ w."""
    for variable in problem.variables():
        variable.save_value(np.zeros(variable.shape))
    probe = np.random.default_rng(0).random(X.shape[1])
    due = X @ probe
    constant = _find_in_sums(problem, w, probe, due, targets)
    if targets is None and w.ndim == 1:
        # A constant that is multiplied by the labels stands in no sum beside X @ w.
        rests = _list_signed_offsets(problem, w, probe, due) - constant
        _require_both_sides(np.where(abs(rests) > _SAME * abs(constant), rests, 0.0))
    return constant


def _find_in_sums(
    problem: "cp.Problem", w: "cp.Variable", probe: Array, due: Array, targets: Array | None
) -> Array:
    """`due` is X @ probe."""
    sums = list(_list_sums(problem, w))
    terms = [term for each in sums for term in each.constants]
    if targets is not None:
        terms = [each for each in terms if not np.array_equal(abs(each), abs(targets))]
        # Targets that are all equal cannot be told from a constant.
        terms = terms if np.ptp(targets) else []
    if not terms:
        return np.zeros(w.shape[1:])
    w.save_value(np.multiply.outer(probe, np.ones(w.shape[1:])))
    columns = [(slice(None), k) for k in range(w.shape[1])] if w.ndim == 2 else [()]
    scores = (_read_scores(sums, column, due, targets) for column in columns)
    found = [_find_shared(each, is_regression=targets is not None) for each in scores]
    return np.reshape(found, w.shape[1:])


def _find_shared(scores: list[_Score], *, is_regression: bool) -> float:
    # Only beside the targets does the side on which a tube lies show.
    with_targets = [each for each in scores if each.holds_targets]
    if not (scores := with_targets or scores):
        return 0.0
    shared = Counter() if len(scores) == 1 and scores[0].is_one_sided else scores[0].constants
    for score in scores:
        shared = shared & score.constants
    if with_targets or not is_regression:
        rests = [sum((score.constants - shared).elements()) for score in scores]
        _require_both_sides(np.array(rests))
    return sum(shared.elements())


def _require_both_sides(offsets: Array) -> None:
    if len(offsets) and (offsets.min() > 0 or offsets.max() < 0):
        raise DataError(
            "The problem's margins or tube lie all to one side of w·x + b, so part of them may be "
            "a constant in the score. Return a rule beside the problem, such as "
            "svmkit.rules.Linear(w, b + that constant)."
        )


def _list_signed_offsets(
    problem: "cp.Problem", w: "cp.Variable", probe: Array, due: Array
) -> Array:
    """The cᵢ of each affine expression that is ±(xᵢ·w + cᵢ) with both signs, if all else is 0."""
    offsets = [np.zeros(0)]
    for term in _list_affine(problem):
        if term.size != len(due) or not any(each is w for each in term.variables()):
            continue
        w.save_value(np.zeros(w.shape))
        at_zero = np.ravel(as_dense(term.value))
        w.save_value(probe)
        products = np.ravel(as_dense(term.value)) - at_zero
        factors = np.sign(products * due) * max_abs(products) / (max_abs(due) or 1.0)
        is_signed = factors.min() < 0 < factors.max()
        if is_signed and max_abs(products - factors * due) <= _SAME * max_abs(products):
            offsets.append(at_zero[factors != 0] / factors[factors != 0])
    return np.concatenate(offsets)


def _list_affine(problem: "cp.Problem") -> "Iterator[cp.Expression]":
    """The affine expressions that are no part of a larger one."""
    import cvxpy as cp

    terms, visited = [problem.objective.expr, *problem.constraints], {}
    while terms:
        term = terms.pop()
        if isinstance(term, cp.constraints.Inequality | cp.constraints.Equality):
            term = term.expr
        if isinstance(term, cp.Expression) and term.is_affine():
            yield term
        elif id(term) not in visited:
            # Holding the term keeps its id from being used again.
            visited[id(term)] = term
            terms += term.args


def _read_scores(
    sums: list[_Sum], column: tuple[slice | int, ...], due: Array, targets: Array | None
) -> list[_Score]:
    """The sums whose products are `due`, or a part of it, if together they cover every row."""
    scores, is_seen, count = [], np.zeros(len(due), bool), 0
    # In float32, the same row gives the same product whichever rows are multiplied with it.
    _, first, kinds = np.unique(due.astype(np.float32), return_index=True, return_inverse=True)
    for products, constants, is_one_sided in sums:
        value = sum(factor * np.asarray(as_dense(term.value)) for factor, term in products)
        value, *constants = np.broadcast_arrays(value, *constants)
        if column and value.shape[:-1] != due.shape:
            continue
        value = value[column].ravel()
        if match := _match_rows(value, due, first):
            factor, rows = match
            is_seen[kinds[rows]], count = True, count + len(rows)
            terms = [each[column].ravel() / factor for each in constants]
            numbers = [each[0] for each in terms if not np.ptp(each)]
            offsets = [] if targets is None else _measure_offsets(terms, targets[rows])
            counts = Counter(float(f"{each:.14g}") for each in numbers + offsets if each)
            scores.append(_Score(counts, bool(offsets), is_one_sided))
        elif len(value) == len(due) and np.allclose(abs(value), abs(due), rtol=_SAME, atol=0):
            # Rows times their labels leave no way to tell a constant from a margin.
            scores.append(_Score(Counter(), False, is_one_sided))
    return scores if count >= len(due) and is_seen[: len(first)].all() else []


def _match_rows(value: Array, due: Array, first: Array) -> tuple[float, Array] | None:
    """The factor and rows for which value = factor * due[rows]. `first` sorts the distinct ones."""
    if len(value) == len(due):
        factor = float(value @ due / (due @ due)) if due.any() else 0.0
        is_same = factor and max_abs(value - factor * due) <= _SAME * max_abs(value)
        return (factor, np.arange(len(due))) if is_same else None
    known = due[first].astype(np.float32)
    for factor in (1.0, -1.0):
        wanted = (factor * value).astype(np.float32)
        places = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
        if 0 < len(value) < len(due) and (known[places] == wanted).all():
            return factor, first[places]
    return None


def _measure_offsets(terms: list[Array], targets: Array) -> list[float]:
    """The c of each term that is c less the targets, as when the function has centred them."""
    noise, offsets = (
        _DIFFERENCE_ROUNDING * max_abs(targets),
        [each + targets for each in terms if np.ptp(each)],
    )
    means = [c.mean() for c in offsets if np.ptp(c) <= _SAME * np.ptp(targets) + noise]
    return [mean if abs(mean) > noise else 0.0 for mean in means]


def _list_sums(problem: "cp.Problem", w: "cp.Variable") -> Iterator[_Sum]:
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression

    def is_product(term: "cp.Expression") -> bool:
        return term.is_affine() and AddExpression not in term.atoms() and len(term.variables()) == 1

    roots, visited = (
        [(each, False) for each in (problem.objective.expr, *problem.constraints)],
        set(),
    )
    while roots:
        root, is_one_sided = roots.pop()
        if isinstance(root, cp.constraints.Inequality | cp.constraints.Equality):
            root, is_one_sided = root.expr, isinstance(root, cp.constraints.Inequality)
        elif isinstance(root, cp.Constraint):
            roots += [(side, False) for side in root.args]
            continue
        found = _Sum([], [], is_one_sided)
        for factor, term in split_sum(root, 1.0):
            if term.is_constant():
                found.constants.append(factor * np.asarray(as_dense(term.value)))
            elif not any(each is w for each in term.variables()):
                # cvxpy wraps a term such as (b + 5) to give it a shape. The variables are all 0.
                if term.is_affine() and AddExpression in term.atoms():
                    found.constants.append(factor * np.asarray(as_dense(term.value)))
            elif is_product(term):
                found.products.append((factor, term))
            elif id(term) not in visited:
                visited.add(id(term))
                roots += [(each, isinstance(term, cp.maximum | cp.minimum)) for each in term.args]
        if any(term.constants() for _, term in found.products):
            yield found


def split_sum(term: "cp.Expression", factor: float) -> "Iterator[tuple[float, cp.Expression]]":
    """The terms of a sum and their factors, with brackets multiplied out."""
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression
    from cvxpy.atoms.affine.binary_operators import DivExpression
    from cvxpy.atoms.affine.unary_operators import NegExpression

    if isinstance(term, AddExpression | NegExpression):
        for each in term.args:
            yield from split_sum(each, -factor if isinstance(term, NegExpression) else factor)
        return
    if isinstance(term, cp.multiply | DivExpression) and not term.is_constant():
        scale, inner = term.args if term.args[0].is_constant() else term.args[::-1]
        if scale.is_constant() and not np.ptp(values := as_dense(scale.value)):
            number = float(np.ravel(values)[0])
            yield from split_sum(
                inner, factor / number if isinstance(term, DivExpression) else factor * number
            )
            return
    yield factor, term
