"""Parquet files, through pyarrow."""

from base64 import b64decode
from collections.abc import Generator
from pathlib import Path

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Tabular
from svmkit.datasets.formats.cells import limit_run
from svmkit.datasets.formats.frames import STORED_RANGE

_SUFFIXES, _MAGIC = (".parquet", ".parq", ".pq"), b"PAR1"
# Without a buffer pyarrow reads a group of rows whole, and one group may be the whole file.
_BUFFER_BYTES = 2**16


def has_parquet_name(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def is_parquet(path: Path) -> bool:
    """By its name, or by its first and last bytes."""
    if has_parquet_name(path) or not path.is_file():
        return has_parquet_name(path)
    with path.open("rb") as stream:
        if stream.read(len(_MAGIC)) != _MAGIC:
            return False
        stream.seek(-len(_MAGIC), 2)
        return stream.read() == _MAGIC


def read_parquet(path: Path, most_rows: int | None) -> Generator[Tabular, None, None]:
    """The table as pandas frames of about `most_rows` rows, or as one."""
    import pyarrow as pa  # type: ignore[import-untyped]
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

    try:
        # An open file, since pyarrow would take some names for addresses.
        with path.open("rb") as stream:
            file = ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            index, categories = _list_index_levels(file), _list_categories(file)
            if most_rows is None or not file.metadata.num_rows:
                batches = [file.read()]
            else:
                batches = file.iter_batches(limit_run(most_rows, file.metadata.num_columns))
            start = 0
            for batch in batches:
                yield _as_frame(batch, index, categories, start)
                start += batch.num_rows
    except (pa.ArrowException, OSError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise DataError(f"The file cannot be read as Parquet: {reason}.") from error


def _list_index_levels(file: Tabular) -> list[Tabular]:
    """The index that pandas stored: a column's name for each level, or else a range."""
    levels = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    # pyarrow keeps the metadata when it filters or joins tables, so a range may be another's.
    return [
        level
        for level in levels
        if isinstance(level, str)
        or len(range(level["start"], level["stop"], level["step"])) == file.metadata.num_rows
    ]


def _list_categories(file: Tabular) -> set[str]:
    """The columns that were written as categories. pyarrow restores only those of text."""
    import pyarrow as pa

    if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(b64decode(stored)))
        return {field.name for field in schema if pa.types.is_dictionary(field.type)}
    columns = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    return {
        column.get("field_name", column["name"])
        for column in columns
        if column["pandas_type"] == "categorical"
    }


def _as_frame(batch: Tabular, index: list[Tabular], categories: set[str], start: int) -> Tabular:
    """The rows from `start` on, with the index that pandas stored in front, as in its CSV files."""
    import pandas as pd
    import pyarrow as pa

    # Arrow's own types keep whole numbers exact beside a missing value.
    frame = batch.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )
    for name in categories.intersection(frame.columns):
        frame[name] = frame[name].astype("category")
    for level in reversed(index):
        if isinstance(level, str) and level in frame:
            frame.insert(0, level, frame.pop(level))
        # Evenly spaced ids are stored as a range, and not as a column.
        elif isinstance(level, dict) and level["name"] is not None and level["name"] not in frame:
            ids = level["start"] + level["step"] * np.arange(start, start + len(frame))
            frame.insert(0, level["name"], ids)
            frame.attrs[STORED_RANGE] = level["name"]
    return frame
