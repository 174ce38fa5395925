"""Model files that declare more than they need are refused before memory is taken."""

import io
import json
import tracemalloc
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import svmkit
from svmkit import formulations as F
from svmkit.base.errors import DataError, TooLargeError
from svmkit.model.functions import LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import RowValues
from tests.support import blobs

X, y = blobs(30)
MANY = 4_000_000
ZEROS = {"$array": "zeros.npy"}
ROWS, FUNCTION = (f"models.$records.{key}.$records" for key in ("rows", "function"))


@cache
def fitted(kind):
    if kind == "sparse":
        return svmkit.fit(F.SoftMargin(kernel="rbf"), sp.csr_array(X), y)
    if kind == "kernel pairs":
        return svmkit.fit(F.SoftMargin(kernel="rbf"), X, np.arange(30) // 10)
    labels = np.arange(30) // 10 if kind == "pairs" else y
    return svmkit.fit(F.SoftMargin(), X + labels[:, None], labels)


def nest_columns(count, depth):
    column = [0] * count
    for _ in range(depth):
        column = {"$records": {"key": column}}
    return column


def npy(shape, dtype="<f8", content=b""):
    stream = io.BytesIO()
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + content


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.svm"


def rewrite(path, changes, members=None, padding=0, method=zipfile.ZIP_DEFLATED):
    """Set entries, each named by its dotted path, and add members."""
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(contents["model.json"])
    for place, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
        target = document
        for step in steps:
            target = target[step]
        target[last] = value
    contents |= {"model.json": json.dumps(document) + " " * padding, **(members or {})}
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def assert_refused_lightly(path, cause, kind=DataError):
    tracemalloc.start()
    try:
        with pytest.raises(kind, match=cause) as caught:
            svmkit.load(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8e6
    assert ("damaged" in str(caught.value)) == (kind is DataError)


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("linear", {"models.0.multipliers": [ZEROS] * 400}, "named more than once"),
        ("linear", {"models.0.multipliers": [ZEROS]}, "does not call for"),
        ("linear", {"extra": ZEROS}, "does not call for"),
        ("linear", {"formulation.statement.arguments.C": ZEROS}, "does not call for"),
        ("linear", {"models.0.function.w": ZEROS}, "w has the shape"),
        ("linear", {"models.0.rows.alpha": ZEROS}, "alpha has the shape"),
        ("linear", {"models.0.function.centre": ZEROS, "schema.n_features": MANY}, "w has the"),
        ("linear", {"models.0.rows.n": 10**9}, "n is 1,000,000,000"),
        ("pairs", {"classes": ZEROS}, "4,000,000 classes"),
        ("pairs", {"classes": list(range(20_000))}, "20,000 classes"),
        ("pairs", {f"{ROWS}.n": [10**9] * 3}, "n is 1,000,000,000"),
        ("pairs", {f"{ROWS}.n.1": 10**12}, "n is 1,000,000,000,000"),
        ("pairs", {f"{ROWS}.n": [30]}, "shorter"),
        ("pairs", {f"{ROWS}.alpha.$vectors.0": ZEROS}, "does not fit the lengths"),
        ("pairs", {f"{ROWS}.alpha.$vectors.1": [80, -40, 20]}, "does not fit the lengths"),
        ("pairs", {f"{ROWS}.alpha.$vectors": [ZEROS, [MANY, 0, 0]]}, "alpha has the shape"),
        ("pairs", {"models.$records.route.$lists.1": [10**9] * 3}, "does not fit the lengths"),
        ("pairs", {"extra": {"$vectors": [ZEROS, [MANY // 2] * 2]}}, "does not call for"),
        ("pairs", {"extra": nest_columns(5000, depth=100)}, "more items than"),
        ("pairs", {"shared": [ZEROS]}, "does not call for|centre has the shape"),
        ("kernel pairs", {"shared.1": {"$array": "rows.npy"}}, "landmarks has the shape"),
        ("kernel pairs", {f"{FUNCTION}.landmarks.0": 7}, "KeyError"),
        ("kernel pairs", {f"{FUNCTION}.places.$vectors.1": [None] * 3}, "does not fit the lengths"),
        ("sparse", {"models.0.function.landmarks.$csr.3": [10**12, 3]}, "sparse matrix"),
        ("sparse", {"models.0.function.landmarks.$csr.3.1": 10**12}, "landmarks has the shape"),
        ("sparse", {"models.0.function.landmarks.$csr.0": ZEROS}, "sparse matrix"),
        ("sparse", {"models.0.function.coefficients": ZEROS}, "more than the training rows"),
    ],
)
def test_a_size_that_the_rest_does_not_call_for(path, kind, changes, cause):
    fitted(kind).save(path)
    name, shape = ("rows", (MANY // 4, 3)) if "shared.1" in changes else ("zeros", (MANY,))
    rewrite(path, changes, {f"{name}.npy": npy(shape, content=bytes(8 * np.prod(shape)))})
    assert_refused_lightly(path, cause)


@pytest.mark.parametrize("place", [-1, 30, 0.5])
def test_a_place_outside_the_landmarks(path, place):
    (model := fitted("kernel pairs")).save(path)
    places = np.full(sum(len(part.function.places) for part in model.parts), place)
    member = npy(places.shape, places.dtype.str, places.tobytes())
    rewrite(path, {f"{FUNCTION}.places.$vectors.0": {"$array": "new.npy"}}, {"new.npy": member})
    assert_refused_lightly(path, "places does not fit")


def test_a_header_that_claims_more_than_its_member(path):
    fitted("linear").save(path)
    rewrite(path, {"models.0.function.w": ZEROS}, {"zeros.npy": npy((10**11,))})
    assert_refused_lightly(path, "declares the shape")


def test_labels_of_enormous_width(path):
    fitted("linear").save(path)
    rewrite(path, {"classes": ZEROS}, {"zeros.npy": npy((2,), f"<U{MANY}", bytes(8 * MANY))})
    assert_refused_lightly(path, "does not call for")


def test_a_document_of_filling(path):
    fitted("linear").save(path)
    rewrite(path, {}, padding=8 * MANY)
    assert_refused_lightly(path, "model.json would unpack")


def test_a_document_longer_than_it_declares(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", " " * 8 * MANY)
        archive.getinfo("model.json").file_size = 100
    assert_refused_lightly(path, "CRC")


def test_a_method_that_packs_without_limit(path):
    fitted("linear").save(path)
    rewrite(path, {}, method=zipfile.ZIP_BZIP2)
    assert_refused_lightly(path, "another method")


def test_a_layout_that_spells_out_millions_of_features(path):
    fitted("linear").save(path)
    layout = {"kind": "table", "columns": ["a"], "inputs": ["a"] * 2000, "label": None}
    layout |= {"has_header": True, "text_labels": False, "categories": [["a", ["v"] * 2000]]}
    rewrite(path, {"schema.layout": layout})
    assert_refused_lightly(path, "layout")


def test_a_model_beyond_memory_is_too_large_and_not_damaged(path, monkeypatch):
    fitted("linear").save(path)
    monkeypatch.setattr("svmkit.model.storage.sizes.BYTES_PER_FEATURE", 10**13)
    assert_refused_lightly(path, r"A model of \d+ features", TooLargeError)


def test_sparse_landmarks_need_no_memory_for_their_empty_columns(path):
    fitted("sparse").save(path)
    wide = ("schema.n_features", "models.0.function.landmarks.$csr.3.1")
    rewrite(path, {**dict.fromkeys(wide, 10**13), "models.0.function.centre": None})
    model = svmkit.load(path)
    assert np.isfinite(model.decision_function(model.function.landmarks)).all()


def test_a_model_that_is_nearly_all_zeros_loads(path):
    w, zeros = np.zeros(MANY), np.zeros(MANY)
    w[7] = 1.0
    parts = {"function": LinearFunction(w, 0.0), "rows": RowValues(zeros, zeros, zeros > 0)}
    replace(fitted("linear"), schema=Schema(MANY), **parts).save(path)
    assert path.stat().st_size < 8 * MANY / 50
    assert_array_equal(svmkit.load(path).w, w)


def test_a_large_sparse_constraint_loads(path):
    d = 1500
    formulation = F.SoftMargin(constraints=[F.LinearConstraint(np.eye(d), ub=1.0)])
    parts = {"function": LinearFunction(np.ones(d), 0.0), "multipliers": (np.zeros(d),)}
    replace(fitted("linear"), formulation=formulation, schema=Schema(d), **parts).save(path)
    assert svmkit.load(path).formulation == formulation


def test_very_repetitive_names_load(path):
    columns = tuple(letter * MANY for letter in "abc")
    fitted("linear").with_input(columns=columns).save(path)
    assert svmkit.load(path).schema.columns == columns
