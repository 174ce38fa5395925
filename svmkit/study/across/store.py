"""A folder of finished jobs, one JSON file each, named by the digest of all that went into it."""

import json
import math
import platform
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from svmkit.base.atomic import FilePath, open_atomically
from svmkit.base.errors import DataError

_PACKAGES = ("svmkit", "numpy", "scipy", "scikit-learn", "pandas", "numba", "cvxpy")
_SOLVERS = ("clarabel", "cvxopt", "osqp", "piqp", "qpsolvers")


@dataclass(frozen=True)
class Outcome:
    """One method on one fold of one data set. A score is NaN if it failed.

    The fields from `chosen` to `n_support` are those of `TrialResult`. An outcome `is_final` unless
    another try might end otherwise, as after a crash or at a time limit.
    """

    status: str
    scores: tuple[float, ...]
    time: float
    note: str = ""
    chosen: str = ""
    edges: str | None = None
    search_time: float = 0.0
    n_support: int | None = None
    warnings: str = ""
    """A line for each kind of warning that it gave."""
    is_final: bool = True


class Store:
    """Files are written whole or not at all, so several runs may share a folder."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder).expanduser()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DataError(f"The store {folder} must be a folder: {error.strerror}.") from error

    def read(self, key: str) -> Outcome | None:
        """None for a job that has to be computed: one that is absent, damaged or not final."""
        try:
            record = json.loads(self._locate(key).read_bytes())
            fields = record["outcome"]
            scores = tuple(math.nan if each is None else float(each) for each in fields["scores"])
            outcome = Outcome(**fields | {"scores": scores})
            return outcome if outcome.is_final and record["key"] == key else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def write(self, key: str, outcome: Outcome, provenance: dict[str, object]) -> None:
        """`provenance` is for whoever reads the file: what was run, and with which seed."""
        scores = [None if math.isnan(each) else each for each in outcome.scores]
        record = provenance | {
            "key": key,
            "outcome": asdict(outcome) | {"scores": scores},
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": list_versions(),
        }
        with open_atomically(self._locate(key)) as stream:
            stream.write(json.dumps(record, indent=1, allow_nan=False).encode())

    def _locate(self, key: str) -> Path:
        return self.folder / f"{key}.json"


@cache
def list_versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _PACKAGES + _SOLVERS:
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            found[name] = "not installed"
    return found
