"""The fields of a `Problem`, from the arrays of a textbook QP."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from svmkit.base.checks import as_floats
from svmkit.base.errors import DataError
from svmkit.base.types import Matrix
from svmkit.conic.draft import Draft
from svmkit.conic.listing import Listing


def assemble_qp(
    P: Matrix | None,
    q: ArrayLike,
    G: Matrix | None,
    h: ArrayLike | None,
    A: Matrix | None,
    b: ArrayLike | None,
    lb: ArrayLike | None,
    ub: ArrayLike | None,
    constant: float,
) -> Listing:
    cost = as_floats("q", q).ravel()
    n = len(cost)
    draft = Draft()
    lb = as_floats("lb", -np.inf if lb is None else lb, infinite=True)
    ub = as_floats("ub", np.inf if ub is None else ub, infinite=True)
    draft.variable("x", n, lb=lb, ub=ub)
    draft.linear_cost("x", cost, constant=float(as_floats("constant", constant)))
    if P is not None:
        draft.quadratic_cost("x", _as_matrix("P", P, n, n))
    for add, block, names, M, side in (
        (draft.at_most, "inequalities", "Gh", G, h),
        (draft.equal, "equalities", "Ab", A, b),
    ):
        if (M is None) != (side is None):
            raise DataError(f"{names[0]} and {names[1]} must be given together.")
        if M is not None:
            side = as_floats(names[1], side, infinite=names == "Gh").ravel()
            add(block, {"x": _as_matrix(names[0], M, len(side), n)}, side)
    return draft.assemble()


def _as_matrix(name: str, M: Matrix, rows: int, columns: int) -> Matrix:
    if sp.issparse(M):
        as_floats(f"{name}.data", sp.coo_array(M).data)
    else:
        M = np.atleast_2d(as_floats(name, M))
    if M.shape != (rows, columns):
        raise DataError(f"{name} has shape {M.shape}; the other arguments need {(rows, columns)}.")
    return M
