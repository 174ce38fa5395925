"""The raw CSV: a row is saved as it comes, and read back only by the code that made it."""

import csv
import hashlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd

from svmkit.base.atomic import open_atomically
from svmkit.base.spreadsheets import as_cell
from svmkit.benchmarks.cases import Case, Measurement
from svmkit.benchmarks.objectives import WORKLOADS


def describe(case: Case) -> dict[str, Any]:
    return {
        "data": case.data.name,
        "data_kind": case.data.kind,
        "formulation": case.formulation,
        "kind": _find_kind(case),
        "tool": case.tool.name,
        "settings": " ".join(f"{name}={value}" for name, value in case.tool.settings),
        "is_peer": case.tool.is_peer,
        "reduce": case.reduce,
        "mode": case.mode,
        "avx512": case.avx512,
        "time_limit": case.effort.time_limit,
    }


def _find_kind(case: Case) -> str:
    """A user's formulation is a kind of its own, so that it is ranked apart from the suite's."""
    if case.mode == "solve":
        return "SOCP"
    return WORKLOADS[case.formulation].kind if case.formulation in WORKLOADS else case.formulation


class Store:
    """The rows in `path`. A file with another fingerprint is set aside as `*.old.csv`."""

    def __init__(self, path: Path, fingerprint: str, memory_limit: float) -> None:
        self.path, self.fingerprint, self.memory_limit = path, fingerprint, memory_limit
        self._rows: dict[str, dict[str, Any]] = {}
        self.set_aside: Path | None = None
        if path.exists():
            with path.open(newline="", encoding="utf-8") as file:
                rows = list(csv.DictReader(file))
            if all(row.get("fingerprint") == fingerprint for row in rows):
                self._rows = {row["key"]: row for row in rows}
            else:
                self.set_aside = path.replace(path.with_suffix(".old.csv"))

    def __contains__(self, case: Case) -> bool:
        return self._key(case) in self._rows

    def __getitem__(self, case: Case) -> Measurement:
        row = self._rows[self._key(case)]
        values: dict[str, Any] = {
            f.name: row[f.name]
            if f.type is str
            else float(row[f.name] if row[f.name] != "" else "nan")
            for f in fields(Measurement)
        }
        return Measurement(**values)

    def __setitem__(self, case: Case, measurement: Measurement) -> None:
        key = self._key(case)
        row = {**describe(case), **asdict(measurement), "fingerprint": self.fingerprint, "key": key}
        self._rows[key] = {name: as_cell(value) for name, value in row.items()}
        table = pd.DataFrame(list(self._rows.values()), dtype=object)
        with open_atomically(self.path) as stream:
            stream.write(table.to_csv(index=False, lineterminator="\r\n").encode())

    def _key(self, case: Case) -> str:
        return hashlib.sha256(repr((case, self.memory_limit)).encode()).hexdigest()[:16]
