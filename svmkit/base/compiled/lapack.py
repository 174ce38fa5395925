"""LAPACK's Cholesky method, for compiled loops to call. Importing this imports Numba.

Numba's `np.linalg.cholesky` takes seconds to compile, and raises where a loop needs a status.
"""

import ctypes

import numba
import numpy as np
from llvmlite.binding import add_symbol  # type: ignore[import-untyped]
from numba.extending import get_cython_function_address

from svmkit.base.compiled.compiling import compiled_inner
from svmkit.base.types import Array

_ADDRESS = get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")
if numba.config.DISABLE_JIT:
    _dpotrf = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(_ADDRESS)
else:
    # Cached code finds it by this name, since its address differs from one process to the next.
    add_symbol("svmkit_dpotrf", _ADDRESS)
    _dpotrf = numba.types.ExternalFunction("svmkit_dpotrf", numba.void(*[numba.types.voidptr] * 5))
# Fortran's lower triangle is the upper one of an array that is stored by rows.
_LOWER = np.array([ord("L")], np.uint8)


@compiled_inner
def factor_in_place(H: Array) -> bool:
    """Make H's upper triangle the R of RᵀR = H, and say whether H was positive definite."""
    size, status = np.empty(1, np.intc), np.empty(1, np.intc)
    size[0] = len(H)
    _dpotrf(_LOWER.ctypes, size.ctypes, H.ctypes, size.ctypes, status.ctypes)
    return bool(status[0] == 0)
