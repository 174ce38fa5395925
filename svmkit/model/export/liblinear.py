"""The model file of LIBLINEAR: a line of weights for each feature, and a last one for b."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.model.export.contents import Contents, join_numbers
from svmkit.model.export.libsvm import refuse_kernel_scores
from svmkit.model.functions import LinearFunction
from svmkit.model.inputs.schema import Schema

# The type tells LIBLINEAR only how to predict, so one serves every formulation of a kind.
_TYPES = {
    "regression": "L2R_L1LOSS_SVR_DUAL",
    "one-class": "ONECLASS_SVM",
    "binary": "L2R_L1LOSS_SVC_DUAL",
    "ovr": "L2R_L1LOSS_SVC_DUAL",
    "joint": "MCSVM_CS",
}


def format_liblinear(contents: Contents) -> Iterator[str]:
    """The file's lines. What it cannot hold is refused before the first."""
    _check_kind(contents)
    if contents.calibration is not None:
        raise DataError.with_remedy(
            "LIBLINEAR cannot hold this model's probabilities. To export its scores, with the "
            "labels that follow those, ",
            "call export on model.without_probabilities().",
            "add --without-probabilities.",
        )
    functions = [f for f in contents.functions if isinstance(f, LinearFunction)]
    weights = np.column_stack([f.w for f in functions])
    offsets = np.array([f.offset for f in functions])
    # One value is positive for the first label there, and for the second here.
    labels = contents.labels[::-1] if contents.kind == "binary" else contents.labels
    header = [f"solver_type {_TYPES[contents.kind]}", f"nr_class {len(labels) or 2}"]
    if labels:
        header.append(f"label {join_numbers(labels)}")
    header.append(f"nr_feature {contents.schema.n_features}")
    lines = _format_weights(weights, contents.schema)
    if contents.kind == "one-class":
        header += ["bias -1", f"rho {join_numbers(-offsets)}"]
    else:
        header.append("bias 1")
        lines = chain(lines, [join_numbers(offsets)])
    return chain(header, ["w"], lines)


def _format_weights(weights: Array, schema: Schema) -> Iterator[str]:
    lines = map(join_numbers, weights)
    return lines if schema.used is None else schema.used.fill_in(list(lines), schema.n_features)


def _check_kind(contents: Contents) -> None:
    if contents.is_linear and contents.kind in _TYPES:
        return
    if contents.kind in ("ovr", "joint"):
        raise refuse_kernel_scores(contents)
    if not contents.is_linear:
        raise DataError("LIBLINEAR has no kernels.")
    raise DataError.with_remedy(
        "LIBLINEAR has a score for each class, and this model one for each pair of classes. ",
        'Fit with multiclass="ovr".',
        "Fit with --multiclass ovr.",
    )
