from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

from svmkit import DataError, TooLargeError
from svmkit.datasets import read
from svmkit.datasets.formats import workbook

ROWS = [["a", "b", "kind"], [0.1, 20, "café"], [2.5, True, "tea"], [1e-7, "40", "tea"]]
X, Y = [[0.1, 20], [2.5, 1], [1e-7, 40]], ["café", "tea", "tea"]


def write(hidden=(), **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (ROWS, {}),
        (ROWS, {"decimal": ","}),
        (ROWS[1:], {}),
        ([["Drinks"], [], *ROWS], {}),
        ([["Drinks", "May"], *ROWS], {"skip": 1}),
        ([[], *([None, *row, " "] for row in ROWS)], {}),
    ],
    ids=["plain", "decimal comma", "no header", "title", "skipped title", "margins"],
)
def test_a_sheet_is_read_as_a_text_table_is(rows, options):
    data = read(write(data=rows), **options)
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)


def test_an_empty_row_is_noted_and_an_error_value_is_named_by_its_row():
    assert "nothing in any cell: 3." in read(write(data=[*ROWS[:2], [], *ROWS[2:]])).notes[0]
    with pytest.raises(DataError, match=r"'b' holds '#DIV/0!' in row 4 \(line 6\)"):
        read(write(data=[*ROWS, [], [1, "#DIV/0!", "tea"]]))


def test_a_date_is_the_category_that_a_text_file_has():
    train = read(write(data=[["day", "y"], [datetime(2024, 1, 31), 0], ["May", 1]]), one_hot=1)
    assert train.layout.features == ("day=2024-01-31", "day=May")


def test_of_several_sheets_one_must_be_chosen():
    path = write(notes=[["Read me"]], data=ROWS)
    with pytest.raises(DataError, match=r"sheets 'notes', 'data'.*sheet="):
        read(path)
    assert read(path, sheet="data").X.tolist() == read(path, sheet=3).X.tolist() == X
    with pytest.raises(DataError, match="sheet='May' is not a sheet"):
        read(path, sheet="May")
    assert read(write(["notes"], notes=[["Read me"]], data=ROWS)).X.tolist() == X


def test_options_of_other_formats_are_refused():
    with pytest.raises(DataError, match="sep= does not apply to a workbook"):
        read(write(data=ROWS), sep=";")
    Path("t.csv").write_text("a,y\n1,p\n")
    with pytest.raises(DataError, match="sheet= does not apply to a text file"):
        read("t.csv", sheet=1)


def test_a_wrong_declared_size_cuts_no_row_off():
    with ZipFile(write(data=ROWS)) as given, ZipFile("cut.xlsx", "w") as changed:
        assert b'"A1:C4"' in given.read("xl/worksheets/sheet2.xml")
        for name in given.namelist():
            changed.writestr(name, given.read(name).replace(b'"A1:C4"', b'"A1:B2"'))
    assert read("cut.xlsx").X.tolist() == X


def test_a_workbook_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_UNPACKED_BYTES", 10**6)
    with ZipFile(write(data=ROWS), "a", ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2 * 10**6)
    with pytest.raises(TooLargeError, match="unpacks to 2 MB, and the limit is 1 MB"):
        read("t.xlsx")


def test_a_stray_cell_far_out_is_refused():
    with pytest.raises(TooLargeError, match="spans more than 20,000,000 cells"):
        read(write(data=[*[[1]] * 2000, {"XFD": "x"}]))


def test_a_file_that_is_no_workbook_is_named():
    Path("t.xlsx").write_text("a,y\n1,p\n")
    with pytest.raises(DataError, match=r"cannot be read as an \.xlsx workbook"):
        read("t.xlsx")
    with pytest.raises(DataError, match="No visible sheet"):
        read(write())


def test_a_workbook_of_another_kind_is_named_and_text_by_that_name_is_read():
    Path(write(data=ROWS)).rename("t.ods")
    Path("t.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(500))
    for name in ("t.ods", "t.xls"):
        with pytest.raises(DataError, match=rf"of the kind \{name[1:]}\. Save it as \.xlsx"):
            read(name)
    Path("t.xls").write_text("a\ty\n1.5\tp\n2\tq\n")
    assert read("t.xls").X.tolist() == [[1.5], [2]]
