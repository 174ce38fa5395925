"""The cone of positive semidefinite matrices. It is its own dual.

A symmetric matrix of order k takes k(k + 1)/2 rows: its upper triangle, column by column, with the
entries off the diagonal times √2, so that the dot product of two vectors is that of their matrices.
"""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from numbers import Integral

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.conic.cones import Cone, Eigenpairs


@dataclass(frozen=True)
class SemidefiniteCone(Cone):
    kind = "SDP"
    is_dense = True

    def __post_init__(self) -> None:
        is_count = isinstance(self.size, Integral) and self.size > 0
        if not is_count or self.order * (self.order + 1) != 2 * self.size:
            raise DataError(
                "A semidefinite cone of k x k matrices has k(k + 1)/2 rows (1, 3, 6, 10, ...), "
                f"not {self.size!r}."
            )

    @property
    def order(self) -> int:
        """k, for matrices of k x k."""
        return isqrt(2 * self.size)

    @cached_property
    def triangle(self) -> tuple[Array, Array, Array]:
        """(i, j, factor): each row holds factor times the entry (i, j), with i ≥ j."""
        i, j = np.tril_indices(self.order)
        return i, j, np.where(i == j, 1.0, np.sqrt(2))

    @cached_property
    def unpacking(self) -> Matrix:
        """Takes the rows to all k² entries. Its transpose packs a matrix's symmetric part."""
        entries = self.unpack(np.ones(self.size)).ravel()
        (i, j, _), row = self.triangle, np.empty((self.order, self.order), np.intp)
        row[i, j] = row[j, i] = np.arange(self.size)
        return sp.csr_array((entries, row.ravel(), np.arange(row.size + 1)))

    def unpack(self, v: Array) -> Array:
        """From (..., size), the matrices (..., k, k)."""
        i, j, factor = self.triangle
        matrices = np.empty((*v.shape[:-1], self.order, self.order))
        matrices[..., i, j] = matrices[..., j, i] = v / factor
        return matrices

    def pack(self, matrices: Array) -> Array:
        """The reverse of `unpack`."""
        i, j, factor = self.triangle
        return np.asarray(matrices[..., i, j] * factor)

    @property
    def axis(self) -> Array:
        return self.pack(np.eye(self.order))

    def measure_room(self, slack: Array) -> Array:
        room, is_finite = np.full(len(slack), np.nan), np.isfinite(slack).all(axis=1)
        room[is_finite] = np.linalg.eigvalsh(self.unpack(slack[is_finite]))[:, 0]
        return room

    def project_dual(self, v: Array) -> Array:
        # LAPACK raises on what is not finite, where the other cones pass NaN on.
        projection, is_finite = np.full(v.shape, np.nan), np.isfinite(v).all(axis=1)
        values, Q = np.linalg.eigh(self.unpack(v[is_finite]))
        projection[is_finite] = self.pack((Q * np.maximum(values, 0.0)[:, None]) @ Q.mT)
        return projection

    def differentiate(self, v: Array) -> Eigenpairs:
        """With eigenpairs (λ, q) of the matrix, the eigenvectors are the symmetric parts of qᵢqⱼᵀ.

        Their eigenvalues are the divided differences of max(λ, 0), and those of 0 are left out.
        """
        values, Q = np.linalg.eigh(self.unpack(v))
        i, j, factor = self.triangle
        kept = np.maximum(values, 0.0)
        total = np.abs(values[:, i]) + np.abs(values[:, j])
        shares = (kept[:, i] + kept[:, j]) / np.where(total > 0, total, 1.0)
        used = shares.any(axis=0)
        first, second = Q.mT[:, i[used]] * (factor[used, None] / 2), Q.mT[:, j[used]]
        vectors = first[:, :, i] * second[:, :, j] + first[:, :, j] * second[:, :, i]
        return Eigenpairs(shares[:, used], vectors * factor, np.zeros(len(v)))
