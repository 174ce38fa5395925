"""The model file of LIBSVM: f(x) = Σ coefficient · k(x, support vector) - rho."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import stack
from svmkit.base.types import Array, Matrix
from svmkit.kernels import RBF, Kernel, Linear, Monomials, Multiple, Polynomial, Precomputed
from svmkit.kernels.low_rank import Embedding
from svmkit.model.calibration import Calibration
from svmkit.model.export.by_class import ByClass, arrange_as_one_class, arrange_by_class
from svmkit.model.export.contents import Contents, join_numbers
from svmkit.model.export.polynomials import expand_monomials
from svmkit.model.functions import KernelFunction, LinearFunction, expand_weights
from svmkit.model.inputs.layout import SvmlightLayout
from svmkit.model.inputs.loaded_rows import SerialLayout
from svmkit.model.merging import merge_functions

# The type tells LIBSVM only how to predict, so one serves every formulation of a task.
_TYPES = {"regression": "epsilon_svr", "one-class": "one_class", "binary": "c_svc", "ovo": "c_svc"}


def format_libsvm(contents: Contents) -> Iterator[str]:
    """The file's lines. What it cannot hold is refused before the first."""
    _check_kind(contents)
    function = _as_expansion(contents)
    kernel, labels = _describe_kernel(function.kernel), contents.labels
    # A value is positive for the earlier label of its pair there, and for the later one here.
    # With two classes the labels change places, so that the value keeps its sign.
    sign = -1.0 if contents.kind == "ovo" else 1.0
    if labels:
        vectors = arrange_by_class(sign * function.coefficients, len(labels))
    else:
        vectors = arrange_as_one_class(function.coefficients)
    header = [
        f"svm_type {_TYPES[contents.kind]}",
        *kernel,
        f"nr_class {len(labels) or 2}",
        f"total_sv {len(vectors.numbers)}",
        f"rho {join_numbers(-sign * np.asarray(function.offset))}",
    ]
    if labels:
        header.append(f"label {join_numbers(labels if sign < 0 else labels[::-1])}")
        header += _describe_calibration(contents.calibration, sign)
        header.append(f"nr_sv {join_numbers(vectors.counts)}")
    landmarks = function.landmarks
    if landmarks.ndim == 1:
        landmarks = _find_serials(landmarks, contents)
    elif contents.schema.used is not None:
        landmarks = contents.schema.widen(sp.csr_array(landmarks))
    lines = _format_vectors(landmarks, vectors, choose_first_index(contents))
    return chain(header, ["SV"], lines)


def choose_first_index(contents: Contents) -> int:
    """That of the model's own data file, unless svm-scale must read it, which starts at 1."""
    layout, scaling = contents.schema.layout, contents.schema.scaling
    return layout.index_base if isinstance(layout, SvmlightLayout) and not scaling else 1


def _find_serials(rows: Array, contents: Contents) -> Array:
    """The serial numbers of a precomputed kernel's training rows: its file's, or else from 1."""
    layout = contents.schema.layout
    return np.array(layout.serials)[rows] if isinstance(layout, SerialLayout) else rows + 1


def _check_kind(contents: Contents) -> None:
    if contents.kind in _TYPES:
        return
    if contents.is_linear:
        raise DataError(
            "LIBSVM decides by the votes of pairs of classes, and this model by a score for each "
            "class."
        )
    raise refuse_kernel_scores(contents)


def refuse_kernel_scores(contents: Contents) -> DataError:
    """The error for a kernel model with a score for each class."""
    scheme = "one-vs-rest" if contents.kind == "ovr" else "joint multiclass"
    finding = (
        f"This is a {scheme} model with a kernel, but LIBSVM decides by the votes of pairs of "
        "classes, and LIBLINEAR has no kernels. "
    )
    if contents.kind == "ovr":
        return DataError.with_remedy(
            finding, 'Fit it with multiclass="ovo".', "Fit it with --multiclass ovo."
        )
    return DataError.with_remedy(finding, "Fit SoftMargin instead.", "Fit -f soft-margin instead.")


def _as_expansion(contents: Contents) -> KernelFunction:
    """All functions as the columns of one. Without a kernel, each w is a support vector."""
    linear = [f for f in contents.functions if isinstance(f, LinearFunction)]
    if linear:
        weights = stack([sp.csr_array(f.w[None, :]) for f in linear])
        offsets = np.array([f.offset for f in linear])
        return KernelFunction(Linear(), weights, sp.eye_array(len(linear)), offsets)
    # The functions of one model share their kernel, so they form one group.
    expansions = [f for f in contents.functions if isinstance(f, KernelFunction)]
    (group,) = merge_functions([_simplify_kernel(function) for function in expansions])
    assert isinstance(group.function, KernelFunction)
    return group.function


def _simplify_kernel(function: KernelFunction) -> KernelFunction:
    """The same function in a kernel that LIBSVM has, where there is one."""
    kernel = function.kernel
    if isinstance(kernel, Multiple):
        coefficients = kernel.factor * function.coefficients
        return _simplify_kernel(replace(function, kernel=kernel.base, coefficients=coefficients))
    if isinstance(kernel, Embedding):
        w = kernel.embed(function.landmarks).T @ function.coefficients
        offset, centre = function.offset, function.centre
        return _simplify_kernel(expand_weights(kernel, w, offset, centre, is_ball=False))
    if isinstance(kernel, Monomials):
        return expand_monomials(function, kernel)
    # Refused here, since functions of other kernels may not merge.
    _describe_kernel(kernel)
    return function


def _describe_kernel(kernel: Kernel) -> list[str]:
    # By exact type, since a subclass may have other values.
    if type(kernel) is RBF:
        return ["kernel_type rbf", f"gamma {float(kernel.gamma)!r}"]
    if type(kernel) is Polynomial:
        settings = [f"gamma {float(kernel.gamma)!r}", f"coef0 {float(kernel.coef0)!r}"]
        return ["kernel_type polynomial", f"degree {int(kernel.degree)}", *settings]
    if type(kernel) in (Linear, Precomputed):
        return [f"kernel_type {kernel.name}"]
    raise DataError(
        f"LIBSVM does not have the kernel {kernel!r:.80}. Fit with an RBF or a polynomial kernel, "
        "or on the kernel's matrix with the precomputed one."
    )


def _describe_calibration(calibration: Calibration | None, sign: float) -> list[str]:
    """LIBSVM gives the earlier label of a pair the probability 1 / (1 + exp(A value + B))."""
    if calibration is None:
        return []
    A, B = -calibration.slopes, -sign * calibration.intercepts
    return [f"probA {join_numbers(A)}", f"probB {join_numbers(B)}"]


def _format_vectors(landmarks: Matrix, vectors: ByClass, first_index: int) -> Iterator[str]:
    if sp.issparse(landmarks):
        landmarks = sp.csr_array(landmarks, copy=True)
        # LIBSVM needs the indices in increasing order.
        landmarks.sum_duplicates()
    for number, coefficients in zip(vectors.numbers.tolist(), vectors.coefficients.T, strict=True):
        if landmarks.ndim == 1:
            # With a precomputed kernel, a support vector is the serial number of its training row.
            entries = [f"0:{landmarks[number]}"]
        else:
            columns, values = _get_row(landmarks, number)
            pairs = zip((columns + first_index).tolist(), values.tolist(), strict=True)
            entries = [f"{index}:{value!r}" for index, value in pairs]
        yield f"{join_numbers(coefficients)} {' '.join(entries)}"


def _get_row(M: Matrix, i: int) -> tuple[Array, Array]:
    """The columns and the values of a row's entries."""
    if sp.issparse(M):
        span = slice(M.indptr[i], M.indptr[i + 1])
        return M.indices[span], M.data[span]
    columns = np.flatnonzero(M[i])
    return columns, M[i, columns]
