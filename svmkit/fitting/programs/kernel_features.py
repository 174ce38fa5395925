"""A kernel as features for a program: L with K = LLᵀ, and the way back from weights on L."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.linalg.matrices import as_dense, max_abs, stack
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.types import Array, Matrix
from svmkit.data.given.features import subtract_centre
from svmkit.data.given.objects import as_objects, number_rows
from svmkit.fitting.planner.program import factor_kernel
from svmkit.fitting.rewrites.points import read_points
from svmkit.fitting.workspace import FixedKernel
from svmkit.kernels.low_rank import Embedding
from svmkit.kernels.matrix.factors import BEYOND_FLOAT64, Spectrum, find_coefficients
from svmkit.kernels.matrix.gram import Gram, measure_score_error
from svmkit.kernels.on_objects import OnObjects
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.model.functions import KernelFunction, expand_weights
from svmkit.risk.embedded import embed_rows
from svmkit.risk.scores import NoDual

# A sum over few rows will do if it gives the solver's scores to this share of their range.
_SAME_SCORES = 1e-10
# Of a QR factorisation, for each entry of its matrix times its shorter side.
_SECONDS = 1e-9


class Expanded(NamedTuple):
    """A function, by how much its scores exceed those on L, and their rounding."""

    function: KernelFunction
    excess: Array
    score_error: float


@dataclass(frozen=True)
class KernelInputs:
    """`gram` has the training rows less `centre`, and then each set of points in its `spans`."""

    gram: Gram
    centre: Array | None
    spans: Mapping[str, slice]

    @staticmethod
    def of(
        fixed: FixedKernel,
        X: Matrix,
        numbers: Array,
        points: Mapping[str, Matrix],
        *,
        may_centre: bool,
    ) -> "KernelInputs":
        """`numbers` are those of the rows X among the caller's.

        If the features may be centred, the matrix need be semidefinite only after that.
        """
        kernel, centre = fixed.kernel, fixed.statistics.centre
        if points and has_precomputed_kernel(fixed):
            raise UnsupportedProblemError(
                f"A precomputed kernel matrix has no values for the points in {min(points)}. "
                "Pass the kernel by name or as a function."
            )
        blocks, spans = [X], {}
        for name, given in points.items():
            start = sum(block.shape[0] for block in blocks)
            if isinstance(kernel, OnObjects):
                objects = as_objects(given)
                blocks.append(number_rows(len(kernel.objects), len(objects)))
                kernel = kernel.extended(objects)
            else:
                checked = read_points(name, given, X.shape[1])
                blocks.append(sp.csr_array(checked) if sp.issparse(X) else as_dense(checked))
            spans[name] = slice(start, start + blocks[-1].shape[0])
        rows = subtract_centre(stack(blocks), centre)
        gram = Gram(kernel, rows, kernel.landmarks(rows, numbers), is_balanced=may_centre)
        return KernelInputs(gram, centre, spans)

    @property
    def is_embedding(self) -> bool:
        """Whether the kernel has a few features of its own."""
        return isinstance(self.gram.kernel, Embedding)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(self.gram)

    def find_features(self) -> Array:
        """L, with a row for each row of `gram`."""
        if isinstance(kernel := self.gram.kernel, Embedding):
            return embed_rows(kernel, self.gram.X)
        return factor_kernel(self.spectrum)

    def find_semidefinite(self) -> tuple[Gram, float]:
        """The matrix without centring, as the dual reads it, and its deficit."""
        gram = replace(self.gram, is_balanced=False)
        with suppress(DataError):
            deficit = (Spectrum(gram) if self.gram.is_centred else self.spectrum).deficit
            if deficit <= BEYOND_FLOAT64:
                return gram, deficit
        raise NoDual("the kernel matrix is not semidefinite to float64's rounding")

    def expand(self, L: Array, w: Array, offset: float | Array, *, is_ball: bool) -> Expanded:
        """w·φ(x) + offset as a sum over rows, which rounding lets give it only roughly."""
        gram = self.gram
        if isinstance(gram.kernel, Embedding):
            function = expand_weights(gram.kernel, w, offset, self.centre, is_ball=is_ball)
            kernel, landmarks, beta = function.kernel, function.landmarks, function.coefficients
            own = kernel.apply(gram.X, landmarks, beta)
            error = measure_score_error(kernel, gram.X, landmarks, beta, own)
            return Expanded(function, own - L @ w, error)
        seconds, scores = _SECONDS * L.size * L.shape[1], L @ w
        choices = [np.arange(len(L))]
        if 2 * L.shape[1] < len(L) and not gram.is_centred:
            # A few rows span a space of low rank.
            pivots = call_stoppably(seconds, scipy.linalg.qr, L.T, mode="r", pivoting=True)[1]
            choices.insert(0, np.sort(pivots[: L.shape[1]]))
        for rows in choices:
            beta = find_coefficients(L[rows], w, gram.is_centred)
            own = gram.kernel.apply(gram.X, gram.landmarks[rows], beta)
            excess = own - scores
            # Centring moves every score by one constant.
            shift = excess.mean(axis=0) * gram.is_centred
            if max_abs(excess - shift) <= _SAME_SCORES * max_abs(scores - scores.mean(axis=0)):
                break
        function = KernelFunction(
            gram.kernel, gram.landmarks[rows], beta, offset - shift, self.centre
        )
        error = measure_score_error(gram.kernel, gram.X, gram.landmarks[rows], beta, own)
        return Expanded(function, excess - shift, error)
