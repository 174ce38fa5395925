"""A sheet of an Excel workbook as a rectangle of cells, through openpyxl."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from svmkit.base.errors import DataError, SvmkitError, TooLargeError
from svmkit.base.types import Tabular
from svmkit.base.wording import quote_all
from svmkit.datasets.findings import Occurrences
from svmkit.datasets.formats.cells import Cells, Record, limit_run, pack_records, regroup_rows
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import ReadOptions
from svmkit.model.inputs.spelling import spell_time

# A small file can unpack to gigabytes. A sheet within these limits takes about a minute to read.
_MOST_UNPACKED_BYTES, _MOST_CELLS = 500 * 10**6, 20 * 10**6
_TOO_LARGE = "Save the sheet as CSV, which has no limit and is far faster to read."
_OTHER_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
# How a zip archive begins, and how the compound file of Excel 97 does.
_CONTAINERS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def is_workbook(path: Path) -> bool:
    """Of a kind that cannot be read, too. Text files are also named .xls, so its bytes decide."""
    if (suffix := path.suffix.lower()) not in _OTHER_SUFFIXES or not path.is_file():
        return suffix in (".xlsx", ".xlsm")
    with path.open("rb") as stream:
        return stream.read(4) in _CONTAINERS


def read_workbook(path: Path, options: ReadOptions, most_rows: int | None) -> Iterator[Cells]:
    """The table in runs of about `most_rows` rows, or in one. A row's number is its line."""
    records = [record for record in _read_sheet(path, options) if record.line > options.skip]
    if not records:
        raise DataError("The table has no rows.")
    width = max(len(record.cells) for record in records)
    _check_cells(width * len(records))
    for record in records:
        record.cells += [""] * (width - len(record.cells))
    # Above a table of several columns, a row with a single cell is a title.
    is_wide = any(_count_filled(record) > 2 for record in records)
    above = list(takewhile(lambda record: is_wide and _count_filled(record) == 1, records))
    rows, empty, step = records[len(above) :], Occurrences(), limit_run(len(records), width)
    empty.add(np.setdiff1d(np.arange(rows[0].line, rows[-1].line), [row.line for row in rows]))
    pieces = (pack_records(rows[i : i + step], width, options) for i in range(0, len(rows), step))
    for run in regroup_rows(pieces, most_rows and limit_run(most_rows, width)):
        yield replace(run, above=above, empty=empty)


def _count_filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record.cells)


def _read_sheet(path: Path, options: ReadOptions) -> list[Record]:
    from openpyxl import load_workbook

    if path.suffix.lower() in _OTHER_SUFFIXES:
        raise DataError(
            f"svmkit cannot read a workbook of the kind {path.suffix}. Save it as .xlsx or as CSV."
        )
    try:
        with ZipFile(path) as archive:
            # `zipfile` reads no more of a member than the size that it declares.
            size = sum(member.file_size for member in archive.infolist())
        if size > _MOST_UNPACKED_BYTES:
            raise TooLargeError(
                f"The workbook unpacks to {size / 1e6:,.0f} MB, and the limit is "
                f"{_MOST_UNPACKED_BYTES / 1e6:,.0f} MB. {_TOO_LARGE}"
            )
        # The warnings are about styles and the like, which would be lost in saving.
        with warnings.catch_warnings(), path.open("rb") as stream:
            warnings.filterwarnings("ignore", module="openpyxl")
            with closing(load_workbook(stream, read_only=True, data_only=True)) as book:
                return list(_list_records(_choose_sheet(book, options), options.decimal))
    except (SvmkitError, MemoryError):
        raise
    # zipfile, zlib, the XML parser and openpyxl each report damage by exceptions of their own.
    except Exception as error:
        raise DataError(
            f"The file cannot be read as an .xlsx workbook ({type(error).__name__}: "
            f"{error!s:.200}). Save it again as .xlsx without a password, or as CSV with a name "
            "that ends in .csv."
        ) from error


def _choose_sheet(book: Tabular, options: ReadOptions) -> Tabular:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet is not None:
        numbered = {str(k): sheet for k, sheet in enumerate(sheets.values(), 1)}
        if (sheet := (numbered | sheets).get(str(options.sheet))) is None:
            raise OptionError(
                spell_options(sheet=options.sheet),
                f" is not a sheet. Give a number from 1, or one of {quote_all(sheets)}.",
            )
        return sheet
    names = [
        name
        for name, sheet in sheets.items()
        if sheet.sheet_state == "visible" and next(_list_records(sheet, "."), None)
    ]
    if len(names) > 1:
        raise OptionError(
            f"The workbook has the sheets {quote_all(names)}. Choose one with ",
            spell_options(sheet=...),
            ".",
        )
    if not names:
        raise DataError("No visible sheet of the workbook has anything in it.")
    return sheets[names[0]]


def _list_records(sheet: Tabular, decimal: str) -> Iterator[Record]:
    """The rows that have anything in them, without the empty cells at their ends."""
    # Some programs declare a wrong size, and openpyxl would cut the sheet to it.
    sheet.reset_dimensions()
    n_cells = 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        _check_cells(n_cells := n_cells + len(values) + 1)
        cells = ["" if value is None else _spell(value, decimal) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Record(line, cells)


def _check_cells(count: int) -> None:
    if count > _MOST_CELLS:
        raise TooLargeError(f"The sheet spans more than {_MOST_CELLS:,} cells. {_TOO_LARGE}")


def _spell(value: object, decimal: str) -> str:
    """As in a CSV file, but with all of a number's digits, however the cell shows it."""
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    return spell_time(str(value)) if isinstance(value, datetime) else str(value)
