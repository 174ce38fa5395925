import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick by default; `make test-long` draws fresh examples, and many more.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=10, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=200, derandomize=False, **_COMMON)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets and reference optima, which is not part of the project."""
    listed = os.environ.get("SVMKIT_DATA", str(Path(__file__).parents[2] / "shared" / "data"))
    folders = (Path(name) for name in listed.split(os.pathsep))
    if (folder := next((each for each in folders if (each / "optima.csv").exists()), None)) is None:
        pytest.skip("no reference data: set SVMKIT_DATA to its folder")
    return folder
