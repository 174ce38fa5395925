"""A function that holds the weights of monomials, as a sum of values of the polynomial kernel.

Such a function has no support vectors, and LIBSVM needs some. For any sizes s of the features and
u = x / s, the powers (u·e + 1)ᵖ span the polynomials of degree p as e runs over the monomials'
exponents, and so do (u·e)ᵖ the homogeneous ones. Each is a kernel value, so one linear system
gives the coefficients. The sizes only decide how much the terms cancel.
"""

import numpy as np

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array
from svmkit.kernels import Monomials
from svmkit.model.functions import KernelFunction

# Where a term is this many times f's own size, rows are taken to end. It costs two digits there.
_HEADROOM = 100.0


def expand_monomials(function: KernelFunction, monomials: Monomials) -> KernelFunction:
    """The same function, on as many made-up support vectors as its features have monomials."""
    kernel = function.stated_kernel
    exponents, d = as_dense(function.landmarks), function.landmarks.shape[1]
    used = np.flatnonzero(exponents.any(axis=0))
    terms = function.coefficients * monomials(np.ones((1, d)), exponents)[0]
    offset = function.offset + terms[~exponents.any(axis=1)].sum()
    if not len(used):
        return KernelFunction(kernel, np.empty((0, d)), np.empty(0), offset)
    exponents, terms = exponents[exponents.any(axis=1)][:, used], terms[exponents.any(axis=1)]
    # The margin lies at 1, and an offset shows how large the terms are that it cancels.
    sizes = _estimate_sizes(exponents, terms / (_HEADROOM * max(abs(float(offset)), 1.0)))

    unit = Monomials(monomials.degree, 1.0, float(monomials.coef0 > 0))
    nodes = unit.list_landmarks(len(used))
    places = {tuple(node): place for place, node in enumerate(nodes.tolist())}
    weights = np.zeros(len(nodes))
    weights[[places[tuple(row)] for row in exponents.tolist()]] = (
        terms * np.exp(exponents @ np.log(sizes)) / unit(np.ones((1, len(used))), exponents)[0]
    )
    coefficients = np.linalg.solve(unit(nodes, nodes).T, weights)

    # With z = c e / (gamma s), the kernel's value is cᵖ times the power, where c is coef0 or 1.
    c = monomials.coef0 or 1.0
    vectors = np.zeros((len(nodes), d))
    vectors[:, used] = c * nodes / (monomials.gamma * sizes)
    return KernelFunction(kernel, vectors, coefficients / c**monomials.degree, offset)


def _estimate_sizes(exponents: Array, terms: Array) -> Array:
    """Sizes at which no term exceeds 1. All grow alike, and each stops once a term of its is 1."""
    logs, is_growing = np.zeros(exponents.shape[1]), np.ones(exponents.shape[1], dtype=bool)
    log_terms = np.log(np.abs(terms))
    while is_growing.any():
        rates = exponents @ is_growing
        moving = np.flatnonzero(rates)
        room = -(log_terms + exponents @ logs)[moving] / rates[moving]
        logs[is_growing] += room.min()
        is_growing &= exponents[moving[room.argmin()]] == 0
    return np.asarray(np.exp(logs))
