"""The matrix of a block of the dual, from the kernel matrix and the variables' terms."""

import numpy as np

from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array
from svmkit.dual.problem import Terms
from svmkit.dual.rows import KernelRows, Scratch
from svmkit.kernels.base import cut_tasks


def square_terms(terms: Terms, K: KernelRows, index: Array, scratch: Scratch) -> Array:
    """S (I ⊗ K) Sᵀ for the variables `index`, where β = Sᵀx. It is valid until the next call."""
    place, factor = terms.place.take(index, axis=1), terms.factor.take(index, axis=1)
    spans = cut_tasks(len(index), len(index))
    if terms.is_single:
        Q = K.square(place[0])

        def scale(span: slice) -> None:
            Q[span] *= factor[0]
            Q[span] *= factor[0, span, None]

        if terms.is_scaled:
            thread_map(scale, spans)
        return Q
    from svmkit.dual.term_loops import combine_terms

    column, row = np.divmod(place, terms.n_rows)
    rows, position = np.unique(row, return_inverse=True)
    given = K.square(rows), position.reshape(row.shape), column, factor, terms.n_columns
    Q = scratch.take_square(len(index))
    thread_map(lambda span: combine_terms(Q, span.start, span.stop, *given), spans)
    return Q


def add_outer_product(Q: Array, M: Array) -> None:
    """Q += MMᵀ, a few rows at a time, so that no second matrix of that size is made."""

    def add(span: slice) -> None:
        Q[span] += M[span] @ M.T

    thread_map(add, cut_tasks(len(Q), len(Q)))
