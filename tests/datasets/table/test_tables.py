import gzip

import numpy as np
import pytest

from svmkit import DataError
from svmkit.datasets import load, read
from svmkit.formulations import EpsilonSVR, OneClass
from tests.support import slow

CLEAN = "a,b,kind\n1.5,20,café\n2.5,10,tea\n3,40,tea\n"
X, Y = [[1.5, 20], [2.5, 10], [3, 40]], ["café", "tea", "tea"]
BODY = CLEAN.partition("\n")[2]
MIXED = "id,site,mass,kind\n1,north,5,x\n2,south,6,y\n3,north,7,y\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


SAVED = {
    "clean": (CLEAN, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "bom and crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), {}),
    "empty rows": ("\n" + CLEAN.replace("café\n", "café\n\n  \n,,\n") + ",,\n", {}),
    "trailing separator": (CLEAN.replace("\n", ",\n"), {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "quoted": ('"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1], {}),
    "rows with a trailing separator": ("a,b,kind\n" + BODY.replace("\n", ",\n"), {}),
    "header with a trailing separator": ("a,b,kind,\n" + BODY, {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "two colons": (CLEAN.replace(",", "::"), {"sep": "::"}),
    "time in the title": ("Taken 10:30\n" + CLEAN, {}),
    "times as the title": ("10:30 11:45\n" + CLEAN, {}),
    "comma in the title": ("Drinks, May\n" + CLEAN, {}),
    "decimal comma, no header": (BODY.replace(",", ";").replace(".", ","), {"decimal": ","}),
    "title": ("Drinks of 2020\n\n" + CLEAN, {}),
    "padded title": ("Drinks,,\n" + CLEAN, {"skip": 1}),
    "no header": (BODY, {}),
    "no header, spaces": (BODY.replace(",", " , "), {}),
    "decomposed accent": (CLEAN.replace("é", "e\u0301"), {}),
    "decimal comma": (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    "aligned": (CLEAN.replace(",", "   "), {"sep": "space"}),
    "windows": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
}


@pytest.mark.parametrize(("text", "options"), SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(write, text, options):
    data = read(write(text), **options)
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)


REFUSED = {
    "text": (CLEAN.replace("10", "ten"), r"'b' holds 'ten' in row 2 \(line 3\)"),
    "spreadsheet error": (CLEAN.replace("2.5", "#N/A"), r"'a' holds '#N/A' in row 2"),
    "infinity": (CLEAN.replace("2.5", "inf"), "'a' holds 'inf' in row 2"),
    "gap": (
        CLEAN.replace("\n2.5,10", "\n\n2.5,"),
        r"'b' has a missing value in row 2 \(line 4\).*drop_missing=True",
    ),
    "NA label": (CLEAN.replace("10,tea", "10,NA"), "'kind' has a missing value in row 2"),
    "row of NA": (CLEAN + "NA,NA,NA\n", "missing value in row 4"),
    "after a cell of two lines": ('a,y\n1,"p\nq"\n2,r\n,r\n', r"row 3 \(line 5\)"),
    "short row": (CLEAN.replace("2.5,", ""), "Line 3"),
    "long row": (CLEAN.replace("2.5,", "2,5,"), "Line 3"),
    "short first row": ("1,x\n" + BODY, "skip=1"),
    "word in the first row": (BODY.replace("20", "?"), "header=True or header=False"),
    "padded title": ("Drinks,,\n" + CLEAN, "skip=1"),
    "decimal comma": (CLEAN.replace(",", ";").replace(".", ","), "decimal=','"),
    "thousands": (CLEAN.replace("20", '"1,020.5"'), "thousands"),
    "spaces": (CLEAN.replace(",", " "), "sep="),
    "encoding": (CLEAN.encode("cp1252"), "encoding="),
    "text column": (MIXED, "one_hot='site'"),
    "stray text in numeric labels": ("a,y\n1,0\n2,?\n3,1\n", "'y' holds '\\?' in row 2"),
    "repeated name": (CLEAN.replace("b,", "a,"), "'a' more than once"),
    "padded title and a blank": ("T,,\nNA,,\n" + CLEAN, "line 3 is the header.*skip=2"),
    "joined files": (CLEAN + CLEAN, r"\(line 5\).*repeats the header"),
    "open quote": (CLEAN.replace("10,tea", '10,"tea'), "line 3 is never closed"),
    "underscore": (CLEAN.replace("10", "1_0"), "'b' holds '1_0' in row 2"),
    "hexadecimal": (CLEAN.replace("10", "0x10"), "'b' holds '0x10' in row 2"),
    "other digits": (CLEAN.replace("10", "١٠"), "'b' holds '١٠' in row 2"),
    "infinity in full": (CLEAN.replace("10", "Infinity"), "'b' holds 'Infinity' in row 2"),
    "overflow": (CLEAN.replace("10", "1e999"), "'b' holds '1e999' in row 2"),
    "labels all NA": ("1,2,NA\n4,3,NA\n", "'column3' has no value"),
    "header only": ("a,b,kind\n", "no rows"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_a_fault_is_named(write, text, message):
    with pytest.raises(DataError, match=message):
        read(write(text))


def test_a_thousands_point_is_not_read_as_a_decimal(write):
    with pytest.raises(DataError, match=r"'1\.234' in row 2"):
        read(write("a;y\n1,5;p\n1.234;q\n2,5;q\n"), decimal=",")


def test_a_file_name_is_no_pattern(write):
    write(CLEAN.replace("1.5", "9"), "it's 1.csv")
    assert load(write(CLEAN, "it's [1].csv"))[0].tolist() == X


def test_gzip(write):
    assert load(write(gzip.compress(CLEAN.encode()), "data.csv.gz"))[0].tolist() == X


def test_apostrophes_and_hashes_are_text(write):
    assert load(write("y,a\n'p,1\nq',2\n#r,3\n"), label=1)[1].tolist() == ["'p", "q'", "#r"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("1 2.0", [1, 2]),
        ("01 1", ["01", "1"]),
        ("TRUE FALSE", ["TRUE", "FALSE"]),
        ("+1 1.0", [1, 1]),
        ("1.000e+00 1", [1, 1]),
        ("1_11 11_1", ["1_11", "11_1"]),
        ("1_1 11", ["1_1", "11"]),
        ("0x10 16", ["0x10", "16"]),
        ("١ 1", ["١", "1"]),
        ("inf Infinity", ["inf", "Infinity"]),
        ("-01 -1", ["-01", "-1"]),
    ],
)
def test_labels_keep_their_spelling_unless_they_are_quantities(write, labels, expected):
    assert load(write("a,y\n1,{}\n2,{}\n".format(*labels.split())))[1].tolist() == expected


def test_label_drop_and_one_hot(write):
    data = read(write(MIXED), label="mass", drop=1, one_hot="site,kind")
    assert data.layout.features == ("site=north", "site=south", "kind=x", "kind=y")
    assert (data.X.tolist(), data.y.tolist()) == (
        [[1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 0, 1]],
        [5, 6, 7],
    )
    with pytest.raises(DataError, match=r"label='weight' is not a column.*'mass'"):
        read(write(MIXED), label="weight")


def test_dropped_rows_are_reported(write):
    data = read(write(CLEAN + "NA,1,tea\n4,?,tea\n5,6,tea\n"), drop_missing=True, missing="?")
    assert data.rows.tolist() == [1, 2, 3, 6]
    assert data.notes == ("Dropped 2 rows with a missing value: 4, 5.",)


def test_likely_slips_are_noted(write):
    with pytest.warns(UserWarning, match="both 'Tea' and 'tea'"):
        load(write(CLEAN + "1,1,Tea\n"))
    with pytest.warns(UserWarning, match="Column 1 has no name"):
        load(write(",a,y\n0,5,p\n1,6,q\n"))


def test_rows_swallowed_by_stray_quotes_are_refused(write):
    text = 'size,a,y\nbig,1,p\n"7 inch,2,p\nbig,3,q\n9 inch",4,q\nbig,5,q\n'
    with pytest.raises(DataError, match=r"from line 3 to line 5, yet each .* is a whole row"):
        load(write(text), drop="size")


@pytest.mark.parametrize("cell", ["Dear Ann, Bob, Cy\nHello", "May 3, 1990, Rome\nHello", "a\nb"])
def test_prose_of_several_lines_is_one_cell(write, cell):
    with pytest.warns(UserWarning, match="in 1 row, first from line 3"):
        X, _ = load(write(f'text,a,y\nhi,1,p\n"{cell}",4,q\nho,9,q\n'), drop="text")
    assert X.ravel().tolist() == [1, 4, 9]


def test_a_second_table_is_matched_to_the_first(write):
    train = read(write(MIXED, "train.csv"), drop="id", one_hot="site")
    reordered = read(write("Mass,extra,site\n9,?,south\n"), train)
    assert (reordered.X.tolist(), reordered.y) == ([[0, 1, 9]], None)
    headless = read(write("7,south,9,x\n8,north,2,\n"), train)
    assert headless.X.tolist() == [[0, 1, 9], [1, 0, 2]]
    assert (headless.y.tolist(), headless.labelled.tolist()) == (["x"], [0])
    with pytest.raises(DataError, match="needs the columns 'site'"):
        read(write("mass,kind\n1,x\n"), train)
    with pytest.raises(DataError, match="'site' holds 'west' in row 1"):
        read(write("mass,site\n1,west\n"), train)


def test_a_label_given_by_number_is_found_by_name_in_the_test_file(write):
    train = write("y,a,b\n0,1,2\n1,3,4\n", "train.csv")
    X_test, y_test = load(write("b,a,y\n7,8,1\n"), like=train, label=1)
    assert (X_test.tolist(), y_test.tolist()) == ([[8, 7]], [1])


def test_a_title_taken_for_the_header_is_pointed_out(write):
    with pytest.raises(DataError, match="line 3 is the header, pass skip=2"):
        read(write("Drinks,,\n,,\n" + CLEAN), label="kind")


def test_a_long_table_keeps_its_order(write):
    # More rows than one of the blocks in which cells are stored.
    n = 130_000
    X, y = load(write("a,y\n" + "".join(f"{k},c{k % 7}\n" for k in range(n))))
    assert X[:, 0].tolist() == list(range(n))
    assert y.tolist() == [f"c{k % 7}" for k in range(n)]


@pytest.mark.parametrize("labels", [("1.1", "1.10"), ("1e1", "10")])
def test_labels_that_would_become_one_number_stay_apart(write, labels):
    path = write("a,y\n5,{}\n2,{}\n".format(*labels))
    with pytest.warns(UserWarning, match="kept as text"):
        assert load(path)[1].tolist() == list(labels)
    assert load(path, formulation=EpsilonSVR())[1].tolist() == [float(labels[0])] * 2


@pytest.mark.parametrize("mark", ["?", "N/A", "n/a", "#N/A", "NULL", "None", "-", "#DIV/0!"])
def test_a_gap_mark_among_the_labels_is_refused_and_both_remedies_work(write, mark):
    path = write(CLEAN + f"4,5,{mark}\n")
    with pytest.raises(DataError, match=r"in row 4.*missing=.*one_hot='kind'"):
        read(path)
    assert read(path, missing=mark, drop_missing=True).y.tolist() == Y
    kept = read(path, one_hot="kind")
    assert kept.y.tolist() == read(path, kept).y.tolist() == [*Y, mark]
    train = read(write(CLEAN, "train.csv"))
    with pytest.raises(DataError, match="missing="):
        read(path, train)
    assert read(path, train, missing=mark).labelled.tolist() == [0, 1, 2]


@pytest.mark.parametrize("labels", [("+", "-"), ("None", "Mild"), ("Na", "K"), ("none", "soft")])
def test_classes_that_resemble_gap_marks_are_classes(write, labels):
    assert load(write("a,y\n5,{}\n2,{}\n".format(*labels)))[1].tolist() == list(labels)


def test_times_in_a_quoted_cell_do_not_make_an_svmlight_file(write):
    text = 'a,log,y\n1,"from\n10:30\n1 2:3 4:5\n1 2:3\n1 5:1\n1 6:1\nto",p\n2,at 10:30,q\n'
    assert read(write(text), drop="log").y.tolist() == ["p", "q"]


def test_a_long_cell_is_read(write):
    assert read(write(f"a,essay,y\n1,{'x' * 200_000},p\n2,,q\n"), drop=2).y.tolist() == ["p", "q"]


def test_a_one_class_table_has_no_label_unless_one_is_named(write):
    path = write("temp,pressure,vibration\n1,2,3\n6,5,4\n")
    X, y = load(path, formulation=OneClass())
    assert (X.shape, y) == ((2, 3), None)
    assert load(path, formulation=OneClass(), label="temp")[1].tolist() == [1, 6]


@pytest.mark.parametrize("width", [20_000, slow(100_000)])
def test_a_very_wide_table(write, width):
    values = np.random.default_rng(0).integers(0, 9, (6, width))
    lines = [[f"g{j}" for j in range(values.shape[1])], *values.astype(str).tolist()]
    path = write("".join(f"{','.join(row)},{y}\n" for row, y in zip(lines, "ypqpqpq", strict=True)))
    train = read(path)
    np.testing.assert_array_equal(train.X, values)
    np.testing.assert_array_equal(read(path, train).X, values)


def test_an_empty_feature_does_not_shift_the_label_into_its_place(write):
    train = read(write("1,2,3,0\n6,5,4,1\n", "train.csv"))
    with pytest.raises(DataError, match="Column 2 has no value"):
        read(write("1,,3,0\n"), train)


@pytest.mark.parametrize(
    "number", ["4\xa0148", "4 148", "4'148.5", "1,23,456", "-1.245,91", "1,5E-03", ",5"]
)
def test_misspelt_numbers_become_neither_categories_nor_classes(write, number):
    with pytest.raises(DataError, match="without thousands separators"):
        read(write(f"a;kind\n{number};x\n{number};y\n"), one_hot="text", header=True, sep=";")
    with pytest.raises(DataError, match="without thousands separators"):
        read(write(f"a;kind\n1;{number}\n2;{number}\n"), header=True, sep=";")


@pytest.mark.parametrize("texts", [("04.03.2024", "15.03.2024"), ("1.2.3", "1.2.4")])
def test_dates_and_versions_with_points_are_text(write, texts):
    rows = "".join(f"{k},{text},{text}\n" for k, text in enumerate(texts))
    data = read(write(f"a,b,kind\n{rows}"), one_hot="text", header=True)
    assert data.layout.categories == {"b": texts}
    assert tuple(data.y) == texts


def test_a_typographic_minus_is_a_minus(write):
    features, labels = load(write("a,kind\n\u22121.5,\u22121\n\u22122e\u22121,1\n"), one_hot="text")
    assert (features.tolist(), labels.tolist()) == ([[-1.5], [-0.2]], [-1, 1])
