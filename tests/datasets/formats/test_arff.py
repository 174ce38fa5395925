import gzip
from pathlib import Path

import pytest

from svmkit import DataError
from svmkit.datasets import read

HEAD = """% A comment
@RELATION drinks

@attribute 'cup size' numeric
@attribute shop {1, 2,3}
@attribute kind {tea,'café au lait',"builder's, strong"}
@data
"""
ROWS = "1.5,1,tea\n% Another\n?, 3 ,'café au lait'\n4,1,'builder\\'s, strong'\n"
KINDS = ["tea", "café au lait", "builder's, strong"]
OPTIONS = {"one_hot": "text", "impute": "mean"}


def write(text):
    Path("t.arff").write_bytes(text.encode())
    return "t.arff"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ROWS,
        "\ufeff" + (HEAD + ROWS).replace("\n", "\r\n"),
        "% licence\n" * 300 + HEAD + ROWS,
        HEAD + ROWS.replace("1.5,1,", "1.5\t1\t"),
        HEAD + "1.5 1  tea\n? 3 'café au lait'\n4 1 \"builder's, strong\"\n",
        (HEAD + ROWS).replace("\n", " % it's 'a', {note}\n"),
        HEAD + ROWS.replace("\n", ",\n"),
        HEAD.replace("shop {", "shop{").replace("kind {", "'kind'{") + ROWS,
    ],
    ids=["plain", "windows", "long comment", "tabs", "spaces", "notes", "commas", "tight"],
)
def test_declared_categories_are_categories(text):
    data = read(write(text), **OPTIONS)
    assert data.layout.features == ("cup size", "shop=1", "shop=3")
    assert str(data.X.tolist()) == "[[1.5, 1.0, 0.0], [nan, 0.0, 1.0], [4.0, 1.0, 0.0]]"
    assert data.y.tolist() == KINDS


def test_a_compressed_file_matches_a_csv_file():
    Path("t.arff.gz").write_bytes(gzip.compress((HEAD + ROWS).encode()))
    Path("new.csv").write_text("shop,cup size\n3,7\n")
    assert read("new.csv", read("t.arff.gz", **OPTIONS)).X.tolist() == [[7, 0, 1]]


def test_a_percent_sign_in_a_value_starts_no_comment():
    text = "@relation r\n@attribute x real\n@attribute y {5%,'9 % fat'}\n@data\n1,5%\n2,'9 % fat'\n"
    assert read(write(text)).y.tolist() == ["5%", "9 % fat"]


def test_a_header_that_starts_with_a_percent_sign_is_no_comment():
    assert read(write("% fat,y\n1,p\n2,q\n")).layout.inputs == ("% fat",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,1,tea\n2,3,tea\n", "'shop' holds categories"),
        (HEAD + "{0 1.5, 2 tea}\n", "ARFF file is sparse"),
        (HEAD.replace("numeric", "string") + ROWS, "has a string attribute"),
        (
            HEAD.replace("numeric", "relational\n@attribute a real\n@end"),
            "^t.arff: This ARFF file has a relational",
        ),
        (HEAD + "1,1,tea\n1,1,tea,{5}\n", "row on line 9 a weight"),
        (HEAD + "1,1,tea\n1,1,tea,5\n", "Line 9 has 4 values, but the file declares 3"),
        (HEAD + "1,1\n", "Line 8 has 2 values"),
        (HEAD + "1,1,milk\n", "Line 8 cannot be read as ARFF: milk"),
        (HEAD.replace("@data\n", ""), "no @data line"),
        (HEAD, "no rows"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(DataError, match=message):
        read(write(text))


@pytest.mark.parametrize(
    ("kind", "time"),
    [
        ("date", "T10:30:00"),
        ("DATE \"yyyy-MM-dd'T'HH:mm:ss\"", "T10:30:00"),
        ("date 'yyyy-MM-dd HH:mm'", " 10:30"),
    ],
    ids=["default", "quoted letter", "space"],
)
def test_dates_are_read_as_weka_declares_them(kind, time):
    head = f"@relation r\n@attribute 'up date' {kind}\n@attribute date {{a,b}}\n@data\n"
    rows = f"'2024-01-31{time}',a\n'2024-02-01{time}',b\n" * 2
    data = read(write(head + rows), one_hot="text")
    days = [value[:16].replace("T", " ") for value in data.layout.categories["up date"]]
    assert days == ["2024-01-31 10:30", "2024-02-01 10:30"]
