"""A row gets the same score as a dict, in a short frame, in a long one and as an array."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import svmkit
from svmkit import DataError
from svmkit.formulations import SoftMargin

TABLE = pd.DataFrame(
    {
        "mass": [0.1, None, 8, 9, -999, 3],
        "site": ["north", "north", None, "south", "?", "south"],
        "code": [0.1, 0.2, 0.1, 0.2, 0.2, 0.1],
        "ok": [True, False] * 3,
        "kind": list("aabbab"),
    }
)
ROW = {"ok": True, "code": 0.1, "site": "north", "mass": 0.1}
NUMBERS = pd.DataFrame({"a": [0.0, 1, 5, 6], "b": [3, 2, 1, 1]})


@pytest.fixture(scope="module")
def data():
    return svmkit.datasets.read(TABLE, one_hot="site,code", impute="mean", missing=["?", "-999"])


@pytest.fixture(scope="module")
def model(data):
    return svmkit.fit(SoftMargin(), data.X, data.y, impute="mean", layout=data.layout)


FORMS = {
    "frame": lambda: TABLE,
    "long frame": lambda: pd.concat([TABLE] * 30),
    "nullable": lambda: TABLE.convert_dtypes(),
    "arrow": lambda: TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda: TABLE.astype({"site": "category", "code": "category"}),
    "float32": lambda: TABLE.astype({"code": "float32"}),
    "objects": lambda: TABLE.astype(object),
    "dicts with NaN": lambda: TABLE.to_dict("records"),
    "dicts with None": lambda: TABLE.astype(object).where(TABLE.notna(), None).to_dict("records"),
    "dicts of text": lambda: list(csv.DictReader(TABLE.to_csv(index=False).splitlines())),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_encoded_rows(data, model, form):
    rows = form()
    before = repr(rows)
    np.testing.assert_array_equal(model.schema.prepare(rows)[:6], model.schema.prepare(data.X))
    assert repr(rows) == before


@pytest.mark.parametrize("dtype", ["float64", "Float64", "float64[pyarrow]", "str", object])
def test_a_frame_of_one_type_may_have_gaps(dtype):
    data = svmkit.datasets.read(TABLE[["mass", "kind"]], impute="mean", missing="-999")
    model = svmkit.fit(SoftMargin(), data.X, data.y, impute="mean", layout=data.layout)
    prepared = model.schema.prepare(TABLE[["mass"]].astype(dtype))
    np.testing.assert_array_equal(prepared, model.schema.prepare(data.X))


@pytest.mark.parametrize(
    "null", [pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.timedelta64("NaT", "s"), np.ma.masked]
)
@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_every_null_in_a_dict_is_a_missing_value(data, model, null, unknown):
    rows = TABLE.to_dict("records")
    rows[1]["mass"] = rows[2]["site"] = null
    np.testing.assert_array_equal(model.schema.prepare(rows, unknown), model.schema.prepare(data.X))


def test_a_dict_is_one_row(data, model):
    assert model.decision_function(ROW).tolist() == model.decision_function(data.X[:1]).tolist()
    assert model.score(TABLE.to_dict("records"), TABLE["kind"]) == model.score(data.X, data.y)
    assert model.schema.prepare(ROW | {"site": "east"}, "ignore")[0, 1:4].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"mass": 1}, "one column of each of these names: 'site', 'code', 'ok'"),
        ([ROW, {**ROW, "Mass": 1}], "other keys in row 1 than in its first row: 'Mass'"),
        ([ROW, [1, 2]], "row 1 is a list"),
        ([ROW, ROW | {"mass": "heavy"}], "'heavy' in row 1, column 'mass'"),
        (ROW | {"mass": [1]}, r"\[1\] in row 0, column 'mass'"),
        (ROW | {"mass": 10**400}, "row 0, column 'mass'"),
        (ROW | {"mass": float("inf")}, "infinity in row 0, column 'mass'"),
        (ROW | {"site": ["north"]}, "training data did not have"),
        (TABLE.to_dict("list"), "pandas.DataFrame"),
        ({}, "one column of each"),
    ],
)
def test_a_faulty_dict_is_named(model, rows, message):
    with pytest.raises(DataError, match=message):
        model.predict(rows)


def test_a_model_of_a_frame_matches_keys_and_one_of_an_array_cannot():
    model = svmkit.fit(SoftMargin(), NUMBERS, [0, 0, 1, 1])
    assert model.schema.prepare({"b": 1, "a": 7}).tolist() == [[7, 1]]
    with pytest.raises(DataError, match=r"Missing: \['b'\]. Unexpected: \['c'\]"):
        model.predict({"a": 1, "c": 2})
    with pytest.raises(DataError, match="NaN in row 0, column 'b'"):
        model.predict({"b": None, "a": 1})
    model = svmkit.fit(SoftMargin(), NUMBERS.to_numpy(), [0, 0, 1, 1])
    with pytest.raises(DataError, match=r"with_input\(columns="):
        model.predict({"a": 7, "b": 1})
    assert model.with_input(columns=["a", "b"]).predict({"b": 1, "a": 7}).tolist() == [1]


def test_a_kernel_on_strings_takes_its_column_from_a_dict():
    formulation = SoftMargin(kernel="spectrum")
    table = pd.DataFrame({"dna": ["aaaa", "aaac", "gggg", "gggc"], "y": [0, 0, 1, 1]})
    data = svmkit.datasets.read(table, formulation=formulation)
    model = svmkit.fit(formulation, data.X, data.y, layout=data.layout)
    assert model.predict([{"id": 1, "dna": "ggga"}, {"id": 2, "dna": "aaag"}]).tolist() == [1, 0]


def test_dicts_need_no_library_of_frames(model, tmp_path):
    model.save(tmp_path / "m.svm")
    script = (
        "import sys; sys.modules.update(pandas=None, pyarrow=None, narwhals=None); import svmkit;"
        f"print(svmkit.load(sys.argv[1]).predict({ROW})[0])"
    )
    command = [sys.executable, "-c", script, tmp_path / "m.svm"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == f"{model.predict(ROW)[0]}\n", done.stderr
