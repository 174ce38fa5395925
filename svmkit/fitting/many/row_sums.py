"""The linear functions of many pairs of classes as sums of their support vectors.

With K classes there are K(K - 1)/2 dense vectors w, which on wide rows far outweigh the rows.
"""

from dataclasses import replace
from typing import TypeGuard

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import EPS, Array, Matrix
from svmkit.data.dataset import LocalDataset
from svmkit.data.given.features import row_blocks, subtract_centre
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.kernels.geometry import squared_lengths
from svmkit.model.functions import Function, LinearFunction, RowSum
from svmkit.model.scheme import Split
from svmkit.model.single import Model
from svmkit.risk.certificate.certificate import is_negligible
from svmkit.risk.formulation import Composed, Formulation, has_parts
from svmkit.risk.penalties import SquaredL2Norm

# The rows serve if they are at most this many times the weights, since `svm.SVC` needs them anyway.
_LARGEST_ROW_RATIO = 2
# Weights of fewer entries than this take some kilobytes, and are not worth any time.
_FEWEST_WEIGHTS = 1024


def prefers_rows(n_entries: int, n_terms: int, n_pairs: int, X: Matrix) -> bool:
    """Whether to keep rows like those of X, with so many entries and coefficients in all."""
    # An entry of a sparse row also has an index, of half its size.
    size, weights = n_entries * (1.5 if sp.issparse(X) else 1) + n_terms, n_pairs * X.shape[1]
    return bool(weights >= _FEWEST_WEIGHTS and size <= _LARGEST_ROW_RATIO * weights)


def has_row_sums(formulation: Formulation, problems: BinaryProblems) -> TypeGuard[Composed]:
    """Whether the optimum of each pair is a multiple of Σ αᵢ yᵢ xᵢ."""
    if not (has_parts(formulation) and problems.multiclass == "ovo" and problems.dataset.is_local):
        return False
    if formulation.has_kernel or formulation.constraints:
        return False
    return formulation.parts(np.ones(2)).penalty == SquaredL2Norm()


def express_by_rows(
    formulation: Formulation, problems: BinaryProblems, parts: list[Model]
) -> list[Function]:
    """The function of each part, as a sum of rows where that saves room and is as accurate."""
    functions, dataset = [part.function for part in parts], problems.dataset
    if not has_row_sums(formulation, problems):
        return functions
    assert isinstance(dataset, LocalDataset)
    X, terms = dataset.X, list(map(_list_terms, parts))
    uses = np.bincount(np.concatenate([numbers for numbers, _ in terms]), minlength=X.shape[0])
    used = np.flatnonzero(uses)
    n_entries = np.diff(X.indptr)[used].sum() if sp.issparse(X) else len(used) * X.shape[1]
    if not prefers_rows(n_entries, uses.sum(), len(parts), X):
        return functions
    # Functions that are sums already have this centre too.
    centre = problems.fix_matrix(formulation)[1]
    pool = subtract_centre(X[used], centre)
    reach = _measure_reach(X, centre)
    for k, (split, (numbers, alpha)) in enumerate(zip(problems.splits, terms, strict=True)):
        if functions[k].pooled is None and len(numbers):
            beta = np.where(dataset.y[numbers] == split.positive, alpha, -alpha)
            rows = RowSum(pool, beta, np.searchsorted(used, numbers))
            slope = _bound_slope(formulation, problems, split, parts[k]) + np.abs(alpha).sum()
            functions[k] = _replace_weights(parts[k], rows, centre, reach, slope)
    return functions


def _list_terms(part: Model) -> tuple[Array, Array]:
    """The rows that have a multiplier, and those multipliers."""
    alpha, index = part.rows.alpha, part.rows.index
    assert alpha is not None
    assert index is not None
    return index[alpha != 0], alpha[alpha != 0]


def _measure_reach(X: Matrix, centre: Array | None) -> float:
    """The largest distance of a row from the centre."""
    blocks = (subtract_centre(X[rows], centre) for rows in row_blocks(X))
    return float(max(squared_lengths(block).max() for block in blocks) ** 0.5)


def _bound_slope(
    formulation: Composed, problems: BinaryProblems, split: Split, part: Model
) -> float:
    """How fast the loss can rise with the scores where it has a kink, on the model's scale."""
    totals = np.array(split.weigh(problems.totals))
    caps = [ramp.cap for ramp in formulation.parts(totals).loss.ramps() if ramp.cap < np.inf]
    return float(totals.sum() * (part.tradeoff.C if part.tradeoff else sum(caps)))


def _replace_weights(
    part: Model, rows: RowSum, centre: Array | None, reach: float, slope: float
) -> Function:
    """The part's function on these rows, if its certificate holds for that too. Or else its own."""
    own, total = part.function, rows.add_up()
    assert isinstance(own, LinearFunction)
    if not (total.any() and own.w.any()):
        return own
    # The certificate may have stretched w.
    factor = (total @ own.w) / (total @ total)
    rows, w = replace(rows, coefficients=factor * rows.coefficients), factor * total
    move = np.zeros(len(w)) + (0 if centre is None else centre)
    move -= 0 if own.centre is None else own.centre
    error_in_w = np.linalg.norm(w - own.w) + EPS * reach * np.abs(rows.coefficients).sum()
    error_in_scores = error_in_w * (reach + np.linalg.norm(move))
    # The penalty alone stands for the objective, in which a constant may hide.
    if not is_negligible(slope * error_in_scores, w @ w / 2, part.certificate.tol):
        return own
    return LinearFunction(rows, own.offset + w @ move, centre)
