"""The code, versions and hardware that a measurement belongs to."""

import hashlib
import os
import platform
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

import svmkit

_SHOWN = (
    "svmkit numpy scipy numba clarabel cvxopt cvxpy osqp qpsolvers piqp scikit-learn rehline "
    "scikit-learn-intelex dask distributed"
)
_VARIABLES = ("OPENBLAS_", "OMP_", "MKL_", "VECLIB_", "NPY_", "NUMBA_")
# Read now, with NumPy's and SciPy's loaded: solvers bring further copies as they are imported.
_BLAS = "; ".join(
    sorted(
        f"{info['internal_api']} {info['version']}, {info.get('architecture', 'default')} kernel, "
        f"{info['num_threads']} threads"
        for info in threadpool_info()
        if info["user_api"] == "blas"
    )
)


def describe_hardware() -> dict[str, str]:
    variables = sorted(f"{k}={v}" for k, v in os.environ.items() if k.startswith(_VARIABLES))
    return {
        "processor": _name_processor(),
        "AVX-512": "yes" if list_avx512_features() else "no",
        "cores": f"{psutil.cpu_count(logical=False)} physical, {psutil.cpu_count()} logical",
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        "BLAS": _BLAS,
        "library variables": " ".join(variables) or "none set",
    }


def list_avx512_features() -> list[str]:
    """NumPy's names for what it has found of AVX-512. They differ between its versions."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return [name for name in found if name.startswith(("AVX512", "X86_V4"))]


def hide_avx512() -> dict[str, str]:
    """The variables that hold a new process to AVX2, as far as each library has one."""
    return {
        "NPY_DISABLE_CPU_FEATURES": " ".join(list_avx512_features()),
        "OPENBLAS_CORETYPE": "Haswell",
        "NUMBA_CPU_NAME": "x86-64-v3",
        # Otherwise Numba adds the features of this processor to those of the named one.
        "NUMBA_CPU_FEATURES": "",
        # For the MKL inside oneDAL. Its own loops have no such variable.
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    }


def list_versions() -> dict[str, str]:
    installed = _list_installed()
    return {name: installed.get(name, "not installed") for name in _SHOWN.split()}


def take_fingerprint() -> str:
    """Changes with svmkit's or the suite's source, any installed version, and the hardware."""
    digest = hashlib.sha256(repr((sorted(_list_installed().items()), describe_hardware())).encode())
    for folder in list_source_folders():
        for path in sorted(folder.rglob("*.py")):
            digest.update(str(path.relative_to(folder)).encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def list_source_folders() -> list[Path]:
    packages = (svmkit, svmkit.backends, svmkit.formulations)
    return [Path(__file__).parents[1], *(Path(package.__path__[0]) for package in packages)]


def _list_installed() -> dict[str, str]:
    return {str(d.name).lower().replace("_", "-"): d.version for d in distributions()}


def _name_processor() -> str:
    # On Linux, platform.processor() gives only the architecture.
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
