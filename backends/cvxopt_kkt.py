"""A sparse solver for CVXOPT's Newton systems, for problems too large for its dense ones.

CVXOPT's own solvers are dense whenever there is a cone or a dependent row. Given its scaling W,
it asks for the solution of

    [ P  Aᵀ  Gᵀ   ] [ x ]
    [ A  0   0    ] [ y ]  =  right-hand side,    with Wz returned in place of z.
    [ G  0  -WᵀW  ] [ z ]
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import factor_symmetric
from svmkit.base.types import Array, Matrix

# Makes the system quasi-definite whatever the rank of A; CVXOPT's refinement undoes it.
_REGULARISATION = 1e-10


def make_sparse_kkt(
    P: Matrix, A: Matrix, G: Matrix
) -> Callable[[Any], Callable[[Any, Any, Any], None]]:
    n, p = A.shape[1], A.shape[0]
    top = sp.csr_array(P) + _REGULARISATION * sp.eye_array(n)
    middle = -_REGULARISATION * sp.eye_array(p)

    def factor(W: Any) -> Callable[[Any, Any, Any], None]:
        inverse = _invert_scaling(W)
        F = inverse @ G
        K = sp.block_array(
            [[top, A.T, F.T], [A, middle, None], [F, None, -sp.eye_array(G.shape[0])]]
        )
        try:
            solve_system = factor_symmetric(K)
        except np.linalg.LinAlgError as error:
            raise ArithmeticError from error  # How CVXOPT expects to hear of a singular system.

        def solve(x: Any, y: Any, z: Any) -> None:
            views = [np.asarray(part).ravel() for part in (x, y, z)]
            solution = solve_system(np.concatenate([views[0], views[1], inverse @ views[2]]))
            for view, part in zip(views, np.split(solution, [n, n + p]), strict=True):
                view[:] = part

        return solve

    return factor


def _invert_scaling(W: Any) -> Matrix:
    """W⁻¹ is diagonal on inequalities, and (2JvvᵀJ - J) / β on a cone, with J = diag(1, -1, …).

    On a semidefinite cone W is not symmetric, and this is W⁻ᵀ, which takes a matrix S to RᵀSR.
    """
    sizes = np.array([len(v) for v in W["v"]], np.intp)
    starts = np.r_[0, sizes.cumsum()]
    J = -np.ones(starts[-1])
    J[starts[:-1]] = 1.0
    v = np.concatenate([np.empty((0, 1)), *W["v"]]).ravel()
    U = sp.csr_array((J * v, np.arange(len(J)), starts), shape=(len(sizes), len(J)))
    on_cones = sp.diags_array(1 / np.repeat(W["beta"], sizes)) @ (2 * U.T @ U - sp.diags_array(J))
    on_rows = sp.diags_array(np.array(W["di"]).ravel())
    on_matrices = (_form_congruence(np.array(R)) for R in W["rti"])
    return sp.block_diag([on_rows, on_cones, *on_matrices], format="csr")


def _form_congruence(R: Array) -> Matrix:
    """The map from S to RᵀSR. CVXOPT stores S by columns, and fills only its lower triangle."""
    k = len(R)
    whole = np.kron(R.T, R.T).reshape(k * k, k, k)
    folded = np.triu(whole) + np.triu(whole.mT, 1)
    return sp.coo_array(folded.reshape(k * k, k * k))
