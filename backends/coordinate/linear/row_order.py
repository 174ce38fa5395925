"""Large rows that are stored by column, as a data frame's are, in a small copy by row.

Read in place, such a row takes ten times as long as one whose entries are neighbours.
"""

from dataclasses import replace

import numpy as np

from svmkit.data.centred_view import CentredView
from svmkit.data.chunks import LocalData
from svmkit.data.given.features import row_blocks
from svmkit.risk.problem import RiskProblem

# A copy may be this large even if it is no smaller than X.
_SMALL_BYTES = 80e6


def copy_by_row(problem: RiskProblem) -> RiskProblem | None:
    """The problem on such a copy, in which entries of eight bytes are rounded to float32.

    None if the rows need no copy, or if it would be too large or out of float32's range.
    """
    X = problem.rows.X
    if not (isinstance(X, CentredView) and X.is_by_column):
        return None
    if X.raw.itemsize <= 4:
        if X.nbytes > _SMALL_BYTES:
            return None
        data = LocalData(replace(problem.rows, X=np.ascontiguousarray(X.raw)), X.centre)
        return replace(problem, data=data.in_place())
    copy = np.empty(X.shape, np.float32)
    try:
        with np.errstate(over="raise", under="raise"):
            for span in row_blocks(X.raw.T):
                copy[:, span] = X[:, span]
    except FloatingPointError:
        return None
    return replace(problem, data=LocalData(replace(problem.rows, X=copy)).in_place())
