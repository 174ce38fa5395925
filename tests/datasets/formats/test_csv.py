"""pyarrow splits and parses cells exactly as Python does, wherever the blocks of a file end."""

import subprocess
import sys
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit import DataError
from svmkit.datasets import ReadOptions, read, stream
from svmkit.datasets.formats import csv, lines
from svmkit.datasets.formats.cells import Record, pack_records
from svmkit.formulations import SoftMargin
from svmkit.model.inputs.values import mark_gaps, parse_numbers
from tests.datasets.table.test_tables import REFUSED, SAVED, X, Y


def write(text):
    Path("t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return "t.csv"


@pytest.fixture(params=[1, 16])
def short_blocks(request, monkeypatch):
    monkeypatch.setattr(lines, "_SHORTEST_BLOCK", request.param)
    monkeypatch.setattr(lines, "_LONGEST_BLOCK", request.param)


@pytest.mark.parametrize("decimal", ".,")
def test_every_float_is_rounded_as_python_rounds_it(decimal):
    values = np.random.default_rng(0).integers(0, 2**64, 3000, dtype=np.uint64).view(np.float64)
    values = values[np.isfinite(values)].tolist()
    texts = [format(value, spec) for value in values for spec in ("", ".25e", ".15g")]
    with localcontext(prec=2000):
        # Halfway between two floats, where the last of hundreds of digits decides.
        for value in values[:300]:
            tie = (Decimal(value) + Decimal(np.nextafter(value, 0))) / 2
            texts += map(str, (tie, tie.next_plus(), tie.next_minus()))
    texts += ["5e-324", "2.4703282292062328e-324", "2.2250738585072011e-308", "1e-999", "-0"]
    texts += ["9007199254740993", "1.7976931348623157e308", "1e23", "+.5", "5.", "0." + "0" * 400]
    rows = "".join(f"{text.replace('.', decimal)};a\n" for text in texts)
    found = read(write(f"x;y\n{rows}"), decimal=decimal).X[:, 0]
    assert found.tobytes() == np.array(list(map(float, texts))).tobytes()


PIECES = [*"0123456789", *"..,,+-eE_ \t\xa0−x?", "NA", "nan", "inf", "TRUE", "999", "(", ")"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=8),
    st.sampled_from(".,"),
    st.sampled_from([(), ("?", "-999"), ("x0x0x0",)]),
)
def test_cells_are_numbers_gaps_or_text_by_the_rule_for_frames(rows, decimal, missing):
    options = ReadOptions(decimal=decimal, missing=missing)
    found = pack_records([Record(1, row) for row in rows], 3, options).numbers
    parsed = parse_numbers([cell.strip() for row in rows for cell in row], decimal, missing)
    np.testing.assert_array_equal(found.ravel(), mark_gaps(np.array(parsed), missing, decimal))


@pytest.mark.usefixtures("short_blocks")
@pytest.mark.parametrize(("text", "options"), SAVED.values(), ids=SAVED)
def test_blocks_change_no_result(text, options):
    data = read(write(text), **options)
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)


@pytest.mark.usefixtures("short_blocks")
@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_blocks_change_no_message(text, message):
    with pytest.raises(DataError, match=message):
        read(write(text))


@pytest.mark.usefixtures("short_blocks")
def test_a_quoted_cell_that_looks_like_rows_is_one_cell():
    data = read(write('a,y\n1,p\n2,"q\n3,r\nx,s\n5,t"\n6, "u,v"\n,\n7,p\n'))
    assert data.X[:, 0].tolist() == [1, 2, 6, 7]
    assert data.y.tolist() == ["p", "q\n3,r\nx,s\n5,t", "u,v", "p"]
    assert "first from line 3" in data.notes[0]
    assert "nothing in any cell: 8." in data.notes[1]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"a","y"\r\n1.5,"p, q"\r\nNA,"r"\r\n2,"r"\r\n\r\n', {"impute": "mean"}),
        ("a; y\n1,5; p\n2; q", {"decimal": ","}),
        ("a   y\n 1  p\n 2  q\n", {"sep": "space"}),
        ("a,y\n1,p,\n2,q,\n", {}),
    ],
)
def test_regular_files_need_no_second_look(monkeypatch, text, options):
    monkeypatch.setattr(csv, "pack_records", None)
    assert read(write(text), **options).X[-1, 0] == 2


@pytest.mark.usefixtures("short_blocks")
def test_runs_have_their_size_whatever_the_blocks(monkeypatch):
    monkeypatch.setattr(svmkit.datasets.loading, "_MOST_RUN_ROWS", 200)
    model = svmkit.fit(SoftMargin(), pd.DataFrame({"a": [0, 1]}), [0, 1])
    runs = list(stream(write("a,b\n" + "".join(f"{k},x\n" for k in range(450))), model))
    assert [len(run.X) for run in runs] == [199, 200, 51]
    assert np.concatenate([run.X[:, 0] for run in runs]).tolist() == list(range(450))


@pytest.mark.parametrize("ids", [range(2000), range(2000, 0, -1), np.arange(2000) * 1.1 // 1])
def test_row_numbers_are_found_in_a_long_table(ids):
    pd.DataFrame({"a": 0.5, "k": ids, "y": [0, 1] * 1000}).to_csv("t.csv", index=False)
    with pytest.raises(DataError, match="'k' only numbers the rows"):
        read("t.csv")


def test_reading_a_table_does_not_import_pandas():
    write("Title\na,b,y\n1,x,p\nNA,z,q\n3,x,q\n")
    script = (
        "import sys, svmkit; svmkit.datasets.read('t.csv', one_hot='text', impute='mean');"
        "print('pandas' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
