import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick by default; `make test-long` draws fresh examples, and many more.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=10, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=200, derandomize=False, **_COMMON)
settings.load_profile("quick")

# Idle threads of OpenBLAS and OpenMP spin before they sleep, on a core that another worker needs.
# Their number stays, since svmkit takes the size of its own pool from it.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Importing makes millions of objects that stay, so a search for garbage would be wasted."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _start_pythons_quickly():
    folder = str(Path(__file__).with_name("startup"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
        # Some children are handed this process's own path.
        patch.setattr(sys, "path", [*sys.path, folder])
        yield


@pytest.fixture(scope="module", autouse=True)
def _freeze_survivors():
    """Spares the garbage collector another look at what earlier files imported and cached."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets and reference optima, which is not part of the project."""
    listed = os.environ.get("SVMKIT_DATA", str(Path(__file__).parents[2] / "shared" / "data"))
    folders = (Path(name) for name in listed.split(os.pathsep))
    if (folder := next((each for each in folders if (each / "optima.csv").exists()), None)) is None:
        pytest.skip("no reference data: set SVMKIT_DATA to its folder")
    return folder


@pytest.fixture
def as_program(monkeypatch):
    """Problems in cvxpy notation are solved as programs, even if they have parts."""
    monkeypatch.setattr("svmkit.notation.formulation.CvxpyFormulation.finds_parts", False)


@pytest.fixture
def unbatched(monkeypatch):
    """Small problems take the routes that they otherwise take only after a miss in a batch."""
    monkeypatch.setattr("svmkit.backends.coordinate.kernel.pairwise.Pairwise.takes_batches", False)


@pytest.fixture(params=["recognised if it can be", "as a program"])
def both_ways(request):
    if request.param == "as a program":
        request.getfixturevalue("as_program")
