"""A convex objective that lies above one that breaks cvxpy's rules, and touches it at a point.

There is one rule. Where a convex expression is needed and an atom is concave, its tangent takes its
place; and the reverse. The rule then goes on into the arguments: one with which the result rises
is needed on the same side, and one with which it falls on the other.

The point is given by the values that the atoms' arguments have there. Unlike w, those mean the same
on any features that stand for a kernel.
"""

from collections.abc import Iterator, Mapping

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.atom import Atom

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix
from svmkit.conic.formats.cvxpy_checks import quote

ABOVE, BELOW = 1, -1


def list_arguments(objective: cp.Expression) -> dict[str, cp.Expression]:
    """Those of the atoms that may need a tangent, by names that follow from the tree's shape."""
    found = {id(each): each for each in _walk(objective)}
    return {f"argument {k}": each for k, each in enumerate(found.values())}


def _walk(term: cp.Expression) -> Iterator[cp.Expression]:
    for argument in term.args:
        if not argument.is_constant():
            if not isinstance(term, AffAtom):
                yield argument
            yield from _walk(argument)


def majorise(problem: cp.Problem, values: Mapping[str, Array]) -> cp.Problem:
    """`values` has those of `list_arguments` at the point."""
    objective = problem.objective
    point = {id(each): values[name] for name, each in list_arguments(objective.expr).items()}
    side = ABOVE if isinstance(objective, cp.Minimize) else BELOW
    return cp.Problem(type(objective)(_bound(objective.expr, side, point)), problem.constraints)


def _bound(term: cp.Expression, side: int, point: Mapping[int, Array]) -> cp.Expression:
    """A convex expression above the term, or a concave one below it."""
    if term.is_convex() if side == ABOVE else term.is_concave():
        return term
    assert isinstance(term, Atom)
    is_convex, is_concave = term.is_atom_convex(), term.is_atom_concave()
    if not (is_convex or is_concave):
        raise _refuse(term, "is neither a convex nor a concave function of its arguments")
    if not (is_convex if side == ABOVE else is_concave):
        return _take_tangent(term, side, point)
    arguments = []
    for k, argument in enumerate(term.args):
        if argument.is_affine():
            arguments.append(argument)
        elif term.is_incr(k) or term.is_decr(k):
            own = side if term.is_incr(k) else -side
            bound = _bound(argument, own, point)
            arguments.append(
                bound if is_convex and is_concave else _keep_sign(argument, bound, own)
            )
        elif is_convex and is_concave:
            # A linear map with coefficients of both signs is its own tangent.
            return _take_tangent(term, side, point)
        else:
            raise _refuse(term, "both rises and falls with an argument that is not affine")
    bounded: cp.Expression = term.copy(arguments)
    return bounded


def _keep_sign(argument: cp.Expression, bound: cp.Expression, side: int) -> cp.Expression:
    """An atom such as `square` rises only with an argument that cvxpy knows to be 0 or more."""
    if side == ABOVE and argument.is_nonneg() and not bound.is_nonneg():
        return cp.maximum(bound, 0)
    if side == BELOW and argument.is_nonpos() and not bound.is_nonpos():
        return cp.minimum(bound, 0)
    return bound


def _take_tangent(term: Atom, side: int, point: Mapping[int, Array]) -> cp.Expression:
    varying = [each for each in term.args if not each.is_constant()]
    stand_ins = {id(each): cp.Variable(each.shape) for each in varying}
    for each in varying:
        stand_ins[id(each)].save_value(point.get(id(each), np.zeros(each.shape)))
    alone = term.copy([stand_ins.get(id(each), each) for each in term.args])
    with np.errstate(all="ignore"):
        constant, gradients = np.ravel(as_dense(alone.value), order="F"), alone.grad
    pieces = []
    for argument in {id(each): each for each in varying}.values():
        stand_in = stand_ins[id(argument)]
        if (gradient := gradients[stand_in]) is None:
            raise _refuse(term, "has no finite slope at the point reached")
        slope = sp.csr_array(gradient if sp.issparse(gradient) else np.atleast_2d(gradient)).T
        constant = constant - slope @ np.ravel(stand_in.value, order="F")
        if argument.is_affine():
            shares = [(slope, side)]
        else:
            shares = [(slope.maximum(0), side), (slope.minimum(0), -side)]
        pieces += [
            _apply(share, _bound(argument, own, point), term.shape)
            for share, own in shares
            if share.count_nonzero()
        ]
    if not np.isfinite(constant).all():
        raise _refuse(term, "has no finite slope at the point reached")
    return sum(pieces, cp.Constant(constant.reshape(term.shape, order="F")))


def _apply(slope: Matrix, argument: cp.Expression, shape: tuple[int, ...]) -> cp.Expression:
    """A diagonal slope is written as weights, so that a weighted loss is recognised as one."""
    if argument.shape == shape and np.count_nonzero(slope.diagonal()) == slope.count_nonzero():
        return cp.multiply(slope.diagonal().reshape(shape, order="F"), argument)
    return cp.reshape(sp.csr_array(slope) @ cp.vec(argument, order="F"), shape, order="F")


def _refuse(term: cp.Expression, fault: str) -> DataError:
    return DataError(f"local=True finds no convex bound for {quote(term)}, which {fault}.")
