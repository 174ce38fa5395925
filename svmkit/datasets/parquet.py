"""Parquet files, through pyarrow."""

from collections.abc import Generator
from pathlib import Path

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Tabular
from svmkit.datasets.cells import limit_run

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
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            if most_rows is None or not file.metadata.num_rows:
                batches = [file.read()]
            else:
                batches = file.iter_batches(limit_run(most_rows, file.metadata.num_columns))
            start = 0
            for batch in batches:
                yield _as_frame(batch, index, start)
                start += batch.num_rows
    except (pa.ArrowException, OSError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise DataError(f"The file cannot be read as Parquet: {reason}.") from error


def _as_frame(batch: Tabular, index: list[Tabular], start: int) -> Tabular:
    """The rows from `start` on, with the index that pandas stored in front, as in its CSV files."""
    import pandas as pd
    import pyarrow as pa

    # Arrow's own types keep whole numbers exact beside a missing value.
    frame = batch.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )
    for level in reversed(index):
        if isinstance(level, str) and level in frame:
            frame.insert(0, level, frame.pop(level))
        # Evenly spaced ids are stored as a range, and not as a column.
        elif isinstance(level, dict) and level["name"] is not None and level["name"] not in frame:
            ids = level["start"] + level["step"] * np.arange(start, start + len(frame))
            frame.insert(0, level["name"], ids)
    return frame
