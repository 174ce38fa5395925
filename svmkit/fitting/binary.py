"""One fit, by the route that the formulation's capabilities allow."""

from typing import Any

from svmkit.core.threads import single_blas_thread
from svmkit.fitting.as_built import fit_as_built
from svmkit.fitting.data import LocalData
from svmkit.fitting.dataset import Binary
from svmkit.fitting.kernel import fit_kernel, kernel_for
from svmkit.fitting.linear import fit_linear
from svmkit.fitting.options import Options
from svmkit.formulations.base import Composed
from svmkit.model.single import Model


def has_parts(formulation: Any) -> bool:
    """Whether the parts describe the problem, which they do not if a subclass rewrote `build`."""
    if not isinstance(formulation, Composed):
        return False
    owner = next(kind for kind in type(formulation).__mro__ if {"build", "parts"} & set(vars(kind)))
    return "parts" in vars(owner)


def shared_memory(formulation: Any, whole: Binary) -> dict[Any, Any]:
    """What must be settled on all the rows, before they are split by class."""
    if has_parts(formulation) and formulation.has_kernel and isinstance(whole.data, LocalData):
        return {"kernel": kernel_for(formulation, whole.data, whole.totals)}
    return {}


def fit_binary(formulation: Any, binary: Binary, options: Options) -> Model:
    with single_blas_thread():
        if not has_parts(formulation):
            return fit_as_built(formulation, binary, options)
        return (fit_kernel if formulation.has_kernel else fit_linear)(formulation, binary, options)
