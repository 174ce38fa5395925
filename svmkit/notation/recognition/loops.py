"""What a loop wrote for one row at a time, as expressions on all those rows."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.elementwise import Elementwise

from svmkit.base.linalg.matrices import as_dense, stack
from svmkit.base.types import Array

PICKING = index, special_index
_ENTRYWISE = AddExpression, NegExpression, cp.multiply, DivExpression, Elementwise


def stack_alike(terms: Sequence[cp.Expression]) -> Iterator[tuple[list[int], cp.Expression]]:
    """Scalars that differ only in their numbers become one vector, and other terms stay.

    Each comes with the positions of the terms that it stands for.
    """
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for position, term in enumerate(terms):
        groups[_outline(term)].append(position)
    for positions in groups.values():
        stacked = _stack([terms[k] for k in positions])
        if stacked.size == len(positions) * terms[positions[0]].size:
            yield positions, stacked
        else:
            yield from (([k], terms[k]) for k in positions)


def list_picked(term: cp.Expression) -> Array:
    """The entries of its argument that an indexing takes."""
    whole = term.args[0]
    return np.ravel(term.numeric([np.arange(whole.size).reshape(whole.shape)])).astype(np.intp)


def _outline(term: cp.Expression) -> Hashable:
    """It is the same for terms that can be stacked."""
    if term.size != 1:
        return id(term)
    if term.is_constant():
        return "number"
    if isinstance(term, cp.reshape):
        return "reshaped", _outline(term.args[0])
    if isinstance(term, PICKING) and term.args[0].ndim == 1:
        return "entry", id(term.args[0])
    if isinstance(term, _ENTRYWISE):
        return type(term).__name__, *map(str, term.get_data() or ()), *map(_outline, term.args)
    return "product" if _split_product(term) else id(term)


def _stack(terms: Sequence[cp.Expression]) -> cp.Expression:
    first = terms[0]
    if all(each is first for each in terms):
        return first
    if first.is_constant():
        return cp.Constant(np.array([as_dense(each.value).item() for each in terms]))
    if isinstance(first, cp.reshape):
        return _stack([each.args[0] for each in terms])
    if isinstance(first, PICKING):
        whole, entries = first.args[0], np.array([list_picked(each)[0] for each in terms])
        return whole if np.array_equal(entries, np.arange(whole.size)) else whole[entries]
    if isinstance(first, _ENTRYWISE):
        return first.copy([_stack(each) for each in zip(*(t.args for t in terms), strict=True)])
    rows, vectors = zip(*map(_split_product, terms), strict=True)
    return cp.Constant(stack([each.value.reshape(1, -1) for each in rows])) @ vectors[0]


def _split_product(term: cp.Expression) -> tuple[cp.Expression, ...]:
    """The constant and w, if the scalar is their product."""
    if type(term) is not MulExpression:
        return ()
    row, vector = term.args if term.args[0].is_constant() else term.args[::-1]
    is_w = isinstance(vector, cp.Variable) and vector.name() == "w"
    return (row, vector) if is_w and row.is_constant() else ()
