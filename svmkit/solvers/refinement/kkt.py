"""The linear systems of refinement: (P + diag(h) + AᵀWA) dx = rhs, with W block diagonal.

Weights span many orders of magnitude, so the sum is never formed. A variable that appears in one
row only, such as a slack, is eliminated first; for an SVM that leaves w and b.

A cone's block of W is a multiple of I plus a few rank-one terms, and its root multiplies the cone's
rows. That would fill in the rows of a large sparse cone, so there the terms stay apart, at a cost
that is cubic in the number of such cones.

If a loss leaves further variables for each row, the system stays sparse but for its *border*: the
long columns, such as w on a kernel's factor. The rest is eliminated, and the border factored dense.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dgetrf, dgetrs, dpotrf, dpotrs, dtpqrt

from svmkit.base.linalg.matrices import as_dense, count_entries, factor_symmetric, row_of_entries
from svmkit.base.types import Array, Matrix
from svmkit.conic.cones import ConeBatch, Eigenpairs
from svmkit.conic.cost import MOST_LOCAL_ROWS, sum_dense_blocks
from svmkit.conic.problem import Problem

# Up to these sizes a dense factorisation takes about a second and 250 MB.
_MOST_DENSE_COLUMNS = 1200
_MOST_FACTORED_ENTRIES = 3e7
# With no more padding than this, as on a kernel's factor, sparse factors are full and far slower.
_MOST_FILLED_PADDING = 10
# Small cones whose dense rows would be this many times their entries factor faster as sparse.
_MOST_PADDING = 100
# Once there are enough columns to outweigh SciPy's overhead, far less padding is enough for the
# rows that are in every step's system: equalities and small cones.
_MOST_STANDING_PADDING, _FEW_COLUMNS = 20, 200
# A semidefinite cone fills its block anyway, and a dense factorisation is this many times faster.
_MOST_BLOCK_PADDING = 10
# For each column, the share of P's diagonal that keeps a singular P's Cholesky factor real.
_SHIFT_PER_COLUMN = 1e-14
# The share of a subtracted term that is left in, so that rounding cannot make the sum indefinite.
_LEFT_IN = 1e-10
# A narrower border is no burden to a sparse factorisation.
_NARROWEST_BORDER = 40
# With a larger share of the columns in the border, factoring them all dense costs little more.
_LARGEST_BORDER_SHARE = 0.6
# LAPACK does so many operations in the time that SciPy takes to put a bordered system together.
_FEW_OPERATIONS = 3e7
# LAPACK does so many operations in the time of one on a semidefinite block.
_DENSE_SPEED_UP = 10
# The border is eliminated in pieces of so many entries, which bounds the memory.
_SOLVED_AT_ONCE = 2**22
# The columns that LAPACK's QR update takes at a time, for few columns and for many.
_NARROW_PANEL, _WIDE_PANEL = 16, 48

Solve = Callable[[Array], Array]


class NewtonSystem:
    """The structure of one problem's systems, worked out once.

    A variable that is eliminated is the `own` one of its row or cone. The others are the `core`.
    """

    def __init__(self, problem: Problem) -> None:
        A, P, n = problem.A, problem.P, problem.n_variables
        row, self.curvature = row_of_entries(A), problem.curvature
        coupled = (
            P.indptr[1:] - P.indptr[:-1] > (self.curvature != 0)
            if sp.issparse(P)
            else np.ones(n, bool)
        )
        alone = (np.bincount(A.indices, minlength=n) == 1) & ~coupled
        self.batches, self.leaders = problem.cone_batches, problem.constraints.leaders
        n_cones = len(problem.constraints.cone_starts)
        self.is_small = [batch.cone.size <= n_cones for batch in self.batches]
        can_own = np.ones(len(problem.b), bool)
        for batch, is_small in zip(self.batches, self.is_small, strict=True):
            can_own[batch.rows] = is_small
        entries = np.flatnonzero(alone[A.indices] & can_own[row])
        # One for each row or cone, the last, since slacks follow the variables that they relax.
        group = self.leaders[row[entries]]
        entries = entries[group != np.concatenate([group[1:], [-1]])[: len(entries)]]
        self.own, self.own_leader = A.indices[entries], self.leaders[row[entries]]
        self.own_value = np.zeros(len(problem.b))
        self.own_value[row[entries]] = A.data[entries]

        is_core = np.ones(n, bool)
        is_core[self.own] = False
        self.core = np.flatnonzero(is_core)
        k = len(self.core)
        self.border = _find_border(A, self.core)
        is_mostly_local = 0 < len(self.border) < _LARGEST_BORDER_SHARE * k and sp.issparse(P)
        self.is_dense = _suits_dense_factors(
            problem, k, has_small_cones=any(self.is_small), is_mostly_local=is_mostly_local
        )
        if self.is_dense:
            kept = is_core[A.indices]
            self.A = np.zeros((len(problem.b), k))
            self.A[row[kept], (np.cumsum(is_core) - 1)[A.indices[kept]]] = A.data[kept]
            diagonal = np.diag(self.curvature[self.core])
            self.P = (
                as_dense(P if k == n else P[self.core][:, self.core]) if coupled.any() else diagonal
            )
        else:
            self.A, self.P = A[:, self.core], P[self.core][:, self.core]

    def count_large_cone_operations(self) -> float:
        """What the rows of large cones add to a dense factorisation, in units of a sparse one's."""
        pairs = zip(self.batches, self.is_small, strict=True)
        rows = sum(batch.rows.size for batch, is_small in pairs if not is_small)
        return self.is_dense * rows * len(self.core) ** 2 / _DENSE_SPEED_UP

    def factor(self, h: Array, weights: Array, jacobians: Sequence[Eigenpairs]) -> Solve:
        """W is `weights` on the linear rows, and one of `jacobians` on each batch of cones."""
        own, core, a, m = self.own, self.core, self.own_value, len(weights)
        # These four are indexed by row. A row with no variable of its own has a = 0.
        stiffness = np.ones(m)
        stiffness[self.own_leader] = self.curvature[own] + h[own]
        pivot = stiffness + weights * a * a
        coupling = weights * a / pivot
        left = weights * (stiffness / pivot)

        added, removed = [], []
        for batch, jacobian, is_small in zip(self.batches, jacobians, self.is_small, strict=True):
            if is_small:
                root, pivot[batch.starts], coupling[batch.rows] = _eliminate(
                    _apply_root(jacobian, np.eye(batch.cone.size)),
                    batch.take(a),
                    stiffness[batch.starts],
                )
                left[batch.rows] = 0.0
                added.append(self._combine(batch, root, np.asarray(root.any(axis=2))))
            elif not jacobian.rest.any():
                left[batch.rows] = 0.0
                terms = np.sqrt(jacobian.values)[:, :, None] * jacobian.vectors
                added.append(self._combine(batch, terms, jacobian.values > 0))
            elif self.is_dense:
                left[batch.rows] = 0.0
                added.append(_apply_root(jacobian, self.A[batch.rows]).reshape(batch.rows.size, -1))
            else:
                left[batch.rows] = jacobian.rest[:, None]
                excess = jacobian.values - jacobian.rest[:, None]
                terms = np.sqrt(np.abs(excess))[:, :, None] * jacobian.vectors
                added.append(self._combine(batch, terms, excess > 0))
                removed.append(as_dense(self._combine(batch, terms, excess < 0)))
        active = np.flatnonzero(left)
        method = _factor_dense if self.is_dense else partial(_factor_sparse, border=self.border)
        solve_core = _downdate(
            method(self.P, h[core], self.A[active], left[active], added), removed
        )

        def solve(rhs: Array) -> Array:
            own_rhs = np.zeros(m)
            own_rhs[self.own_leader] = rhs[own]
            dx = np.empty(len(rhs))
            dx[core] = solve_core(rhs[core] - (coupling * own_rhs[self.leaders]) @ self.A)
            from_core = np.bincount(self.leaders, coupling * (self.A @ dx[core]), m)
            dx[own] = (own_rhs / pivot - from_core)[self.own_leader]
            return dx

        return solve

    def _combine(self, batch: ConeBatch, factors: Array, kept: Array) -> Matrix:
        """Sums of each cone's rows of A, by `factors` (count, r, size) where `kept` (count, r)."""
        if self.is_dense and batch.count == 1 and batch.cone.size > _FEW_COLUMNS:
            # The rows of a large matrix are mostly single variables.
            return (sp.csr_array(self.A[batch.rows[0]]).T @ factors[kept].T).T
        if self.is_dense:
            return (factors @ self.A[batch.rows])[kept]
        columns, size = batch.rows[kept.nonzero()[0]], batch.cone.size
        entries = factors[kept].ravel(), columns.ravel(), size * np.arange(len(columns) + 1)
        return sp.csr_array(entries, shape=(len(columns), self.A.shape[0])) @ self.A


def _suits_dense_factors(
    problem: Problem, columns: int, *, has_small_cones: bool, is_mostly_local: bool
) -> bool:
    """For a system in so many `columns`. Padding is the ratio of dense entries to stored ones."""
    A, P, entries = problem.A, problem.P, columns * len(problem.b)
    if not sp.issparse(P) or entries <= _MOST_BLOCK_PADDING * sum_dense_blocks(problem, 2):
        return True
    if is_mostly_local:
        return columns * max(entries, columns**2) <= _FEW_OPERATIONS
    is_filled = max(entries, columns**2) <= _MOST_FILLED_PADDING * A.nnz
    if (columns > _MOST_DENSE_COLUMNS and not is_filled) or entries > _MOST_FACTORED_ENTRIES:
        return False
    if has_small_cones and entries > _MOST_PADDING * A.nnz:
        return False
    standing = problem.n_equalities + has_small_cones * (len(problem.b) - problem.n_linear)
    most_standing = _MOST_STANDING_PADDING * (A.nnz + count_entries(P))
    return columns <= _FEW_COLUMNS or columns * standing <= most_standing


def _apply_root(jacobian: Eigenpairs, M: Array) -> Array:
    """Each cone's symmetric square root times M, which has the shape ([count,] size, columns)."""
    values, vectors, rest = jacobian
    base = np.sqrt(rest)[:, None, None]
    excess = np.sqrt(values)[:, :, None] - base
    return np.asarray(base * M + (excess * vectors).mT @ (vectors @ M))


def _eliminate(root: Array, a: Array, stiffness: Array) -> tuple[Array, Array, Array]:
    """Eliminate from each cone the variable whose column is a, given the root of the cone's W.

    Returns a root of W - WaaᵀW / pivot, the pivot = stiffness + aᵀWa, and Wa / pivot.
    """
    column = np.einsum("cij,cj->ci", root, a)
    pushed = np.einsum("cij,cj->ci", root, column)
    pivot = stiffness + np.einsum("ci,ci->c", column, column)
    column /= (pivot + np.sqrt(pivot * stiffness))[:, None]
    return root - column[:, :, None] * pushed[:, None], pivot, pushed / pivot[:, None]


def _factor_dense(P: Array, h: Array, A: Array, weights: Array, added: list[Array]) -> Solve:
    """Cholesky of P + diag(h), then a QR update by the rows, which squares no condition number."""
    if not len(h):
        return lambda rhs: rhs
    M = P.copy()
    M.flat[:: len(h) + 1] += h + _SHIFT_PER_COLUMN * len(h) * P.diagonal()
    R, info = dpotrf(M.T, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("P is not positive semidefinite")
    rows = np.concatenate([A * np.sqrt(weights)[:, None], *added])
    if len(rows):
        panel = min(len(h), _NARROW_PANEL if len(h) <= _FEW_COLUMNS else _WIDE_PANEL)
        R = dtpqrt(0, panel, R, rows, overwrite_a=True)[0]
    return lambda rhs: np.asarray(dpotrs(R, rhs)[0])


def _find_border(A: Matrix, core: Array) -> Array:
    """The long ones of `core`, if they are many and nearly fill their rows."""
    counts = np.bincount(A.indices, minlength=A.shape[1])[core]
    border = np.flatnonzero(counts > MOST_LOCAL_ROWS)
    n_rows = int(np.count_nonzero(np.diff(A.indptr) > MOST_LOCAL_ROWS))
    is_filled = (
        len(border) * max(n_rows, len(border)) <= _MOST_FILLED_PADDING * counts[border].sum()
    )
    return border if len(border) >= _NARROWEST_BORDER and is_filled else border[:0]


def _factor_sparse(
    P: Matrix, h: Array, A: Matrix, weights: Array, added: list[Matrix], border: Array
) -> Solve:
    """LU of the quasi-definite augmented system, which keeps the sparsity of A."""
    H, A, k = sp.csr_array(P + sp.diags_array(h)), sp.vstack([A, *added], format="csr"), len(h)
    softness = sp.diags_array(np.r_[1 / weights, np.ones(A.shape[0] - len(weights))])
    if len(border):
        solve_system = _factor_bordered(H, A, softness, border)
    else:
        solve_system = factor_symmetric(sp.block_array([[H, A.T], [A, -softness]], format="csr"))

    def solve(rhs: Array) -> Array:
        padded = np.concatenate([rhs, np.zeros((A.shape[0], *rhs.shape[1:]))])
        solution = solve_system(padded)
        for _ in range(2):
            dx, dz = solution[:k], solution[k:]
            product = np.concatenate([H @ dx + A.T @ dz, A @ dx - softness @ dz])
            solution += solve_system(padded - product)
        return np.asarray(solution[:k])

    return solve


def _factor_bordered(H: Matrix, A: Matrix, softness: Matrix, border: Array) -> Solve:
    """Sparse factors of [H Aᵀ; A -softness] less its border, and dense ones of what that leaves."""
    k, m = A.shape[1], A.shape[0]
    local = np.delete(np.arange(k), border)
    rest, H_local, A_local = np.r_[local, k : k + m], H[local], A[:, local]
    K = sp.block_array([[H_local[:, local], A_local.T], [A_local, -softness]], format="csr")
    solve_rest, B = factor_symmetric(K), sp.vstack([H_local[:, border], A[:, border]], format="csr")
    touched = np.flatnonzero(np.diff(B.indptr))
    B, schur = B[touched].toarray(), H[border][:, border].toarray()

    def solve_touched(values: Array) -> Array:
        rhs = np.zeros((len(rest), *values.shape[1:]), order="F")
        rhs[touched] = values
        return solve_rest(rhs)

    width = _SOLVED_AT_ONCE // len(rest) + 1
    for first in range(0, len(border), width):
        span = slice(first, first + width)
        schur[:, span] -= B.T @ solve_touched(B[:, span])[touched]
    # Rounding may leave the Schur complement indefinite, so Cholesky's method would not do.
    lu, pivots, info = dgetrf(schur)
    if info:
        raise np.linalg.LinAlgError("The Newton system is singular")

    def solve(rhs: Array) -> Array:
        found, alone = np.empty(rhs.shape), solve_rest(rhs[rest])
        found[border] = dgetrs(lu, pivots, rhs[border] - B.T @ alone[touched])[0]
        found[rest] = alone - solve_touched(B @ found[border])
        return found

    return solve


def _downdate(solve: Solve, removed: list[Array]) -> Solve:
    """Subtract ccᵀ for each row c of the matrices `removed`, by the Woodbury identity."""
    if not sum(map(len, removed)):
        return solve
    U = np.concatenate(removed).T
    V = solve(U)
    M = (1 + _LEFT_IN) * np.eye(U.shape[1]) - U.T @ V
    inverse = 1 / M if len(M) == 1 else np.linalg.inv(M)
    return lambda rhs: (y := solve(rhs)) + V @ (inverse @ (U.T @ y))
