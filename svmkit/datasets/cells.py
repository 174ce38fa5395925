"""A delimited file as a grid of cells. DuckDB finds the separator and the header."""

import glob
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from svmkit.core.errors import DataError
from svmkit.core.types import Array
from svmkit.datasets.data import ReadOptions, count, several
from svmkit.datasets.lines import Line

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_TRIMMED = "nfc_normalize(trim({}, ' \t\u00a0'))"
# A gap becomes NaN, and anything else that is no finite number becomes infinity.
# All cells go through one expression: one for each of thousands of columns takes long to plan.
_NUMBERS = """
    SELECT CASE
        WHEN cell IS NULL OR list_contains($gaps, cell) THEN 'nan'::DOUBLE
        ELSE coalesce(
            TRY_CAST(translate(cell, $marks, '.,') AS DOUBLE),
            CASE lower(cell) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END,
            'inf'::DOUBLE
        )
    END AS number
    FROM (SELECT unnest(list_value(*COLUMNS(*))) AS cell FROM cells)
"""


@dataclass(frozen=True, eq=False)
class Cells:
    """Every row from the header down. In `numbers`, a gap is NaN and text is infinite.

    `lines` has the line on which each row starts, and `above` counts the lines above the first.
    `spanning` lists the rows with a quoted cell that runs over a line end.
    """

    database: Any
    numbers: Array
    lines: Array
    has_header: bool
    above: int
    spanning: Array

    def text(self, column: int) -> Array:
        """A column's cells without the spaces round them."""
        query = f"SELECT coalesce(c{column:d}, '') AS text FROM cells"
        return np.asarray(self.database.execute(query).fetchnumpy()["text"], dtype=object)

    def filled(self) -> Array:
        """Whether each row has anything in it, if only NA."""
        query = "SELECT concat(*COLUMNS(*)) <> '' AS filled FROM cells"
        return np.asarray(self.database.execute(query).fetchnumpy()["filled"])

    def row(self, i: int) -> list[str]:
        found = self.database.execute("FROM cells LIMIT 1 OFFSET ?", [int(i)]).fetchone()
        return [cell or "" for cell in found]


@contextmanager
def read_cells(lines: Iterable[Line], options: ReadOptions) -> Iterator[Cells]:
    import duckdb

    sep = _SEPARATORS.get(options.sep or "", options.sep)
    with (
        TemporaryDirectory(prefix="svmkit-") as folder,
        duckdb.connect(config={**_OFFLINE, "temp_directory": folder}) as database,
    ):
        # DuckDB reads a copy, so it never sees a name that it could take for a pattern or a URL.
        copy, numbers = Path(folder, "table.csv"), array("q")
        with copy.open("w", encoding="utf-8", newline="") as stream:
            for number, text in lines:
                # A spreadsheet saves an empty row as bare separators.
                if text.strip(",;\t \n"):
                    numbers.append(number)
                    stream.write(" ".join(text.split()) + "\n" if sep == " " else text)
        if not numbers:
            raise DataError("The table has no rows.")
        database.execute("SET enable_progress_bar = false")
        # Guessing a comment mark drops rows, and guessing ' as the quote merges them.
        dialect: dict[str, Any] = {"comment": "", "quote": '"', "escape": '"'}
        dialect |= {} if sep is None else {"delim": sep}
        try:
            yield _cells(database, glob.escape(str(copy)), dialect, np.array(numbers), options)
        except duckdb.Error as error:
            raise DataError(
                f"The table cannot be read ({str(error).splitlines()[0].replace(str(copy), '')}). "
                "Check its quotes, name the separator with --sep, or leave out a title with --skip."
            ) from error


def _call(database: Any, query: str, path: str, **options: Any) -> Any:
    """Run a query on a CSV function. All values are bound, so none becomes SQL."""
    arguments = ", ".join(["$path", *(f'"{name}" = ${name}' for name in options)])
    return database.execute(query.format(arguments), {"path": path, **options})


def _sniff(database: Any, path: str, **dialect: Any) -> Any:
    """The separator, the number of lines above the table, whether it has a header, its columns."""
    import duckdb

    query = "SELECT Delimiter, SkipRows, HasHeader, Columns FROM sniff_csv({})"
    dialect |= {"sample_size": -1, "auto_type_candidates": ["DOUBLE"]}
    with suppress(duckdb.InvalidInputException):
        if len((found := _call(database, query, path, **dialect).fetchone())[-1]) > 1:
            return found
    # One ragged row defeats the sniffer. This finds the dialect under which the read names it.
    return _call(database, query, path, **dialect, ignore_errors=True).fetchone()


def _cells(
    database: Any, path: str, dialect: dict[str, Any], lines: Array, options: ReadOptions
) -> Cells:
    gaps = ["", "NA", *map(str, several(options.missing))]
    marks = {"decimal_separator": ","} if options.decimal == "," and options.sep != "," else {}
    sep, above, has_header, columns = _sniff(database, path, **dialect, **marks, nullstr=gaps)
    _call(
        database,
        f"CREATE TABLE cells AS SELECT {_TRIMMED.format('COLUMNS(*)')} FROM read_csv({{}})",
        path,
        **{**dialect, "delim": sep},
        skip=above,
        header=False,
        auto_detect=False,
        columns={f"c{j}": "VARCHAR" for j in range(len(columns))},
        store_rejects=True,
        hive_partitioning=False,
    )
    rejects = "SELECT line, error_type, csv_line FROM reject_errors ORDER BY line LIMIT 1"
    if reject := database.execute(rejects).fetchone():
        line, kind, text = reject
        raise DataError(
            f"Line {lines[min(line, len(lines)) - 1]}, {text.strip()[:50]!r}, does not fit a table "
            f"of {count(len(columns), 'column')} separated by {sep!r} ({kind.lower()}). Mend the "
            "line, name the separator with --sep, or leave out a title with --skip."
        )
    values = {"gaps": gaps, "marks": ".," if options.decimal == "." else ",."}
    found = database.execute(_NUMBERS, values).fetchnumpy()
    numbers = found["number"].reshape(-1, len(columns))
    starts, breaks = above + np.arange(len(numbers)), np.zeros(0)
    if len(starts) < len(lines) - above:
        # Some quoted cells span lines.
        query = "SELECT coalesce(len(string_split(COLUMNS(*), chr(10))) - 1, 0) FROM cells"
        breaks = np.sum(list(database.execute(query).fetchnumpy().values()), axis=0)
        starts += np.cumsum(breaks) - breaks
    skipped = int(lines[above - 1]) if above else 0
    return Cells(database, numbers, lines[starts], has_header, skipped, np.flatnonzero(breaks))
