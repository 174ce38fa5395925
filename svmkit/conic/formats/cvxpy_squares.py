"""The squared 2-norms in a cvxpy objective, as sums of squares. Importing this imports cvxpy.

cvxpy gives each norm a cone, so `norm(w) ** 2` would make a cone program of what is a QP.
"""

import cvxpy as cp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise.power import Power

from svmkit.base.linalg.matrices import as_dense
from svmkit.conic.formats.cvxpy_lifting import map_arguments

# The square of such a term is the same term of its arguments' squares.
_COMMUTING = cp.multiply, DivExpression, Promote, cp.reshape, index, special_index, Hstack, Vstack


def expand_squared_norms(cost: cp.Expression) -> cp.Expression:
    """Only among the cost's summands, since anywhere else a square needs a cone too."""
    if cost.is_affine():
        return cost
    if isinstance(cost, AffAtom):
        return map_arguments(expand_squared_norms, cost)
    is_square = isinstance(cost, Power) and cost.p.value == 2
    is_sum = isinstance(cost, cp.quad_over_lin) and not cost.shape and cost.args[1].is_constant()
    if not (is_square or is_sum) or (square := _square_norms(cost.args[0])) is None:
        return cost
    return square if is_square else cp.sum(square) / cost.args[1]


def _square_norms(term: cp.Expression) -> cp.Expression | None:
    """The square of each entry, if each is a multiple of a 2-norm."""
    if term.is_constant():
        return cp.Constant(abs(as_dense(term.value)) ** 2)
    if isinstance(term, cp.Pnorm) and term.p == 2 and not term.args[0].is_complex():
        if not term.shape:
            return cp.sum_squares(term.args[0])
        return cp.sum(cp.square(term.args[0]), axis=term.axis, keepdims=term.keepdims)
    if not isinstance(term, _COMMUTING):
        return None
    args = [_square_norms(each) for each in term.args]
    return None if any(each is None for each in args) else term.copy(args)
