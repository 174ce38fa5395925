"""Large matrices, lifted out of a cvxpy problem and put back into its translation.

cvxpy holds a dozen copies of a matrix while it translates. So each large product M @ u, for an
affine u, is replaced by s + 0 @ u, where s is a new variable, and the constraint u = 0 is added.
The zero keeps u's variables in their places. The constraint only has cvxpy write u as Ux + c, and
is then dropped. Putting M(Ux + c) for s gives the translation of the problem as it was.

Importing this imports cvxpy.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap
from cvxpy.atoms.atom import Atom
from cvxpy.utilities.canonical import Canonical

from svmkit.base.linalg.matrices import are_equal, count_entries, row_keys
from svmkit.base.memory import require_memory
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block, RowBlocks, pack_blocks
from svmkit.conic.problem import Problem

# Lifting takes as long as cvxpy does for about so many entries, and so many more for each row and
# each column of the matrix.
_LEAST_LIFTED_ENTRIES, _ENTRIES_PER_SIDE = 20_000, 6
# Putting an entry back holds at least two copies of it, each with its index.
_LEAST_BYTES_PER_ENTRY = 24.0


class Product(NamedTuple):
    """`stand_in` takes the place of `matrix @ factor`."""

    matrix: Matrix
    factor: cp.Expression
    stand_in: cp.Variable

    @property
    def entries(self) -> int:
        """The matrix counts once for each column of the factor."""
        return int(count_entries(self.matrix) * self.factor.size // self.matrix.shape[1])

    def expand(self, U: Matrix, c: Array) -> tuple[list[Matrix], Array]:
        """From the factor as Ux + c, to each column of the stand-in in that form."""
        M, d = _as_csr(self.matrix), self.matrix.shape[1]
        columns = [M @ U[first : first + d] for first in range(0, len(c), d)]
        return columns, (self.matrix @ c.reshape(-1, d).T).ravel("F")


def map_arguments(
    function: Callable[[cp.Expression], cp.Expression], whole: Canonical
) -> Canonical:
    """A term, a constraint or an objective, which is copied only if an argument changes."""
    args = [function(each) for each in whole.args]
    return whole if all(map(operator.is_, args, whole.args)) else whole.copy(args)


def lift_products(problem: cp.Problem) -> tuple[cp.Problem, list[Product]]:
    """The constraints keep their ids and positions, and those on the factors come after them."""
    lifter = _Lifter()
    parts = problem.objective, *problem.constraints
    objective, *constraints = (map_arguments(lifter.lift, each) for each in parts)
    if not lifter.products:
        return problem, []
    entries = sum(each.entries for each in lifter.products)
    require_memory(
        _LEAST_BYTES_PER_ENTRY * entries,
        f"The translation of {entries:,} entries",
        "Use less data, or allow more memory.",
    )
    constraints += [each.factor == 0 for each in lifter.products]
    return cp.Problem(objective, constraints), lifter.products


@abandonable
def put_back(
    lifted: Problem, products: Sequence[Product], factors: Sequence[Block]
) -> tuple[Problem, Array, Array]:
    """The problem without the stand-ins, and which of `lifted`'s rows and columns it has.

    `factors` are the rows of the constraints on the factors. `lifted` must have no bounds.
    """
    by_name = {
        each.stand_in.name(): (each, own) for each, own in zip(products, factors, strict=True)
    }
    variables, columns = pack_blocks(each for each in lifted.variables if each.name not in by_name)
    constraints, rows = pack_blocks(each for each in lifted.constraints if each not in factors)
    # The point of `lifted` is Tx + t.
    identity = sp.eye_array(lifted.n_variables, format="csr")[:, columns]
    pieces, t = [], np.zeros(lifted.n_variables)
    for block in lifted.variables:
        if block.name not in by_name:
            pieces.append(identity[block.span])
            continue
        product, own = by_name[block.name]
        # cvxpy writes u = 0 as Ux = -c.
        expanded, t[block.span] = product.expand(
            lifted.A[own.span][:, columns], -lifted.b[own.span]
        )
        pieces += expanded
    T, A = sp.vstack(pieces, format="csr"), lifted.A[rows]
    del pieces, expanded
    b, A = lifted.b[rows] - A @ t, A @ T
    A.sort_indices()
    # Only a plain variable is squared in P, and cvxpy makes one for any other expression.
    P = lifted.P[columns][:, columns]
    assert P.nnz == lifted.P.nnz
    bounds, constant = (lifted.lb[columns], lifted.ub[columns]), lifted.constant + lifted.q @ t
    problem = Problem(
        P,
        lifted.q @ T,
        A,
        b,
        *bounds,
        variables,
        RowBlocks(constraints),
        float(constant),
        lifted.sense,
    )
    return problem, rows, columns


@dataclass
class _Lifter:
    products: list[Product] = field(default_factory=list)
    _lifted: dict[int, cp.Expression] = field(default_factory=dict)
    """By the `id` of each term that was seen, since a term may be used many times."""
    _by_key: dict[tuple[int, int], Product] = field(default_factory=dict)
    """By the `id` of the factor and a hash of the matrix."""

    def lift(self, term: cp.Expression) -> cp.Expression:
        if not isinstance(term, Atom) or term.is_constant():
            return term
        if id(term) not in self._lifted:
            lifted = map_arguments(self.lift, term)
            # Only the innermost product is lifted, so that no factor holds a stand-in.
            is_product = lifted is term and type(term) is MulExpression
            self._lifted[id(term)] = self._lift_product(term) if is_product else lifted
        return self._lifted[id(term)]

    def _lift_product(self, term: cp.Expression) -> cp.Expression:
        is_turned = not term.args[0].is_constant()
        constant, factor = term.args[::-1] if is_turned else term.args
        if constant.ndim != 2 or factor.ndim not in (1, 2) or not constant.size * factor.size:
            return term
        M = constant.value.T if is_turned else constant.value
        factor = factor.T if is_turned else factor
        spared = (count_entries(M) - _ENTRIES_PER_SIDE * sum(M.shape)) * factor.size / M.shape[1]
        if spared < _LEAST_LIFTED_ENTRIES or not factor.is_affine() or term.is_complex():
            return term
        lifted = self._find_stand_in(M, factor) + sp.csc_array(M.shape) @ factor
        lifted = lifted.T if is_turned else lifted
        # The rules of convexity may need the product's sign.
        if term.is_nonneg():
            lifted = nonneg_wrap(lifted)
        return nonpos_wrap(lifted) if term.is_nonpos() else lifted

    def _find_stand_in(self, M: Matrix, factor: cp.Expression) -> cp.Variable:
        """Equal products share one, so that cvxpy still finds the terms that are equal."""
        key = id(factor), hash(row_keys(M).tobytes())
        if (like := self._by_key.get(key)) and are_equal(like.matrix, M):
            return like.stand_in
        stand_in = cp.Variable(
            (M.shape[0], *factor.shape[1:]), name=f"<product {len(self.products)}>"
        )
        self.products.append(Product(M, factor, stand_in))
        self._by_key[key] = self.products[-1]
        return stand_in


def _as_csr(M: Matrix) -> Matrix:
    """SciPy would first list the row and the column of each entry of a dense matrix."""
    if sp.issparse(M):
        return sp.csr_array(M)
    (n, d), kind = M.shape, sp.get_index_dtype(maxval=M.size)
    columns, starts = np.tile(np.arange(d, dtype=kind), n), d * np.arange(n + 1, dtype=kind)
    return sp.csr_array((M.ravel(), columns, starts), M.shape)
