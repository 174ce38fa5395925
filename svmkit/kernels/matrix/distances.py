"""Squared distances between rows, which Gaussian kernels of every gamma share."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import max_abs
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Kernel
from svmkit.kernels.geometry import products, squared_lengths
from svmkit.kernels.rbf import FLUSHED_EXPONENT, LARGEST_EXPANDED, RBF


@dataclass(frozen=True, eq=False)
class Distances:
    """`squares` has ‖x - z‖² for some rows x and z, none with a ‖x‖² above `reach`."""

    squares: Array
    reach: float

    @staticmethod
    @abandonable
    def between(X: Matrix, Z: Matrix) -> "Distances":
        X, Z = X.astype(np.float64, copy=False), Z.astype(np.float64, copy=False)
        if not (sp.issparse(X) or sp.issparse(Z)):
            centre = Z.mean(axis=0)
            X, Z = X - centre, Z - centre
        left, right = squared_lengths(X), squared_lengths(Z)
        squares = np.ascontiguousarray(products(X, Z))
        squares *= -2
        squares += left[:, None]
        squares += right
        return Distances(squares, max(max_abs(left), max_abs(right)))

    def take(self, rows: Array, columns: Array) -> "Distances":
        return Distances(self.squares[np.ix_(rows, columns)], self.reach)

    def serves(self, kernel: Kernel) -> bool:
        return type(kernel) is RBF and float(kernel.gamma) * self.reach <= LARGEST_EXPANDED

    def fill(self, out: Array, kernel: RBF) -> None:
        """Write the kernel's matrix into `out`. That imports Numba."""
        from svmkit.kernels.tile_loops import finish_matrix

        out[:] = self.squares
        left, right = map(np.zeros, out.shape)
        finish_matrix(out, -float(kernel.gamma), left, right, FLUSHED_EXPONENT)
