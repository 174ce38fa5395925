"""Runs of rows, written as CSV or as Parquet. No text in a CSV file is a formula."""

import csv
import io
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from svmkit.base.atomic import open_atomically
from svmkit.base.spreadsheets import Apostrophes
from svmkit.base.types import Array, Tabular
from svmkit.datasets.formats.lines import OPENERS
from svmkit.datasets.formats.parquet import has_parquet_name
from svmkit.model.inputs.values import list_values

Run = Mapping[str, Array | Tabular]
"""Columns by name: arrays, or pandas Series."""
Writer = Callable[[Run], None]


@contextmanager
def open_writer(path: Path | None, apostrophes: Apostrophes) -> Iterator[Writer]:
    """To stdout if there is no path. A file appears only once it is complete."""
    if path is None:
        sys.stdout.flush()
        yield _make_csv_writer(sys.stdout.buffer, apostrophes)
        return
    with open_atomically(path) as stream, ExitStack() as stack:
        if has_parquet_name(path):
            yield _make_parquet_writer(stream, stack)
        elif compress := OPENERS.get(path.suffix.lower()):
            yield _make_csv_writer(stack.enter_context(compress(stream, "wb")), apostrophes)
        else:
            yield _make_csv_writer(stream, apostrophes)


def _make_csv_writer(stream: IO[bytes], apostrophes: Apostrophes) -> Writer:
    header: list[object] = []

    def write(run: Run) -> None:
        if is_first := not header:
            header.extend(apostrophes.add_to(run))
        columns = [_list_cells(column, apostrophes) for column in run.values()]
        # `csv` leaves a lone carriage return unquoted, and a spreadsheet would start a row there.
        texts = [cells for cells in (header, *columns) if isinstance(cells[0], str)]
        has_return = any("\r" in "".join(map(str, cells)) for cells in texts)
        text = io.StringIO()
        writer = csv.writer(
            text,
            lineterminator="\n",
            quoting=csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL,
        )
        if is_first:
            writer.writerow(header)
        writer.writerows(zip(*columns, strict=True))
        # UTF-8 whatever the locale.
        stream.write(text.getvalue().encode())
        stream.flush()

    return write


def _list_cells(column: Array | Tabular, apostrophes: Apostrophes) -> list[object]:
    is_array = isinstance(column, np.ndarray)
    values: list[object] = (column if is_array else list_values(column)).tolist()
    return values if column.dtype.kind in "biuf" else apostrophes.add_to(map(str, values))


def _make_parquet_writer(stream: IO[bytes], stack: ExitStack) -> Writer:
    import pyarrow as pa  # type: ignore[import-untyped]
    from pyarrow.parquet import ParquetWriter  # type: ignore[import-untyped]

    writer = None

    def convert(column: Array | Tabular) -> Tabular:
        array = pa.array(column)
        # Each run would have its own dictionary, with indices of its own width.
        return array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array

    def write(run: Run) -> None:
        nonlocal writer
        table = pa.table({name: convert(column) for name, column in run.items()})
        if writer is None:
            writer = stack.enter_context(ParquetWriter(stream, table.schema))
        writer.write_table(table.cast(writer.schema))

    return write
