"""The code, versions and hardware that a measurement belongs to."""

import hashlib
import os
import platform
from importlib.metadata import distributions
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

import svmkit

_SHOWN = (
    "svmkit numpy scipy clarabel cvxopt cvxpy osqp qpsolvers piqp scikit-learn rehline "
    "scikit-learn-intelex dask distributed"
)
_VARIABLES = ("OPENBLAS_", "OMP_", "MKL_", "VECLIB_")
# Read now, with NumPy's and SciPy's loaded: solvers bring further copies as they are imported.
_BLAS = "; ".join(
    sorted(
        f"{info['internal_api']} {info['version']}, {info.get('architecture', 'default')} kernel, "
        f"{info['num_threads']} threads"
        for info in threadpool_info()
        if info["user_api"] == "blas"
    )
)


def hardware() -> dict[str, str]:
    variables = sorted(f"{k}={v}" for k, v in os.environ.items() if k.startswith(_VARIABLES))
    return {
        "processor": _processor(),
        "cores": f"{psutil.cpu_count(logical=False)} physical, {psutil.cpu_count()} logical",
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        "BLAS": _BLAS,
        "BLAS variables": " ".join(variables) or "none set",
    }


def versions() -> dict[str, str]:
    installed = _installed()
    return {name: installed.get(name, "not installed") for name in _SHOWN.split()}


def fingerprint() -> str:
    """Changes with svmkit's or the suite's source, any installed version, and the hardware."""
    digest = hashlib.sha256(repr((sorted(_installed().items()), hardware())).encode())
    for folder in source_folders():
        for path in sorted(folder.rglob("*.py")):
            digest.update(str(path.relative_to(folder)).encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def source_folders() -> list[Path]:
    packages = (svmkit, svmkit.backends, svmkit.formulations)
    return [Path(__file__).parent, *(Path(package.__path__[0]) for package in packages)]


def _installed() -> dict[str, str]:
    return {str(d.name).lower().replace("_", "-"): d.version for d in distributions()}


def _processor() -> str:
    # On Linux, platform.processor() gives only the architecture.
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
