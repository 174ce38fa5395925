from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.io import savemat

from svmkit import DataError
from svmkit.datasets import load, read

X, Y = np.array([[0.1, 0], [2.5, 10], [0, 40]]), np.array([1.0, -1, -1])
NAMES = ["yes", "no", "no"]


def write(name="t.mat", **variables):
    savemat(name, variables, do_compression=True)
    return name


@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (Y, [1, -1, -1]),
        (Y[:, None], [1, -1, -1]),
        (np.array(NAMES, dtype=object), NAMES),
        (NAMES, NAMES),
    ],
    ids=["row", "column", "cells", "characters"],
)
def test_the_only_matrix_and_its_only_vector_are_found(form, labels, expected):
    features, y = load(write(fea=form(X), gnd=labels, C=2.0, about="Three drinks"))
    assert sp.issparse(features) == (form is sp.csc_array)
    assert sp.csr_array(features).toarray().tolist() == X.tolist()
    assert repr(y.tolist()) == repr(expected)


def test_a_matrix_alone_is_a_table_and_a_test_file_needs_no_labels():
    train = read(write(data=np.c_[X, Y]))
    assert (train.X.tolist(), train.y.tolist()) == (X.tolist(), Y.tolist())
    assert read(write(data=np.c_[Y, X], C=2.0), label=1).X.tolist() == X.tolist()
    test = read(write("new.mat", X=X[1:2]), read(write(X=X, y=Y)))
    assert (test.X.tolist(), test.y) == ([[2.5, 10]], None)


def test_variables_may_be_named():
    path = write(train=X, test=X[:2], y=Y, weight=Y + 2, y_test=Y[:2])
    with pytest.raises(DataError, match="matrix='train'"):
        read(path)
    with pytest.raises(DataError, match="'y', 'weight' could be the labels"):
        read(path, matrix="train")
    train = read(path, matrix="train", label="y")
    assert read(path, train, matrix="test").y.tolist() == [1, -1]
    assert read(path, matrix="train", label=False).y is None


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": X.T, "y": Y}, "save it transposed"),
        ({"X": X, "y": np.arange(7)}, "label for each of the 3 rows"),
        ({"data": {"X": X, "y": Y}}, "outside any struct"),
        ({"X": X * 1j, "y": Y}, "is complex"),
        ({"X": np.where(X == 10, np.nan, X), "y": Y}, "missing value in row 2"),
    ],
)
def test_a_fault_is_named(variables, message):
    with pytest.raises(DataError, match=message):
        read(write(**variables))


def test_version_7_3_damage_and_text_are_told_apart():
    Path("t.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    with pytest.raises(DataError, match=r"MATLAB 7\.3 file.*-v7"):
        read("t.mat")
    Path("t.mat").write_bytes(Path(write(X=X, y=Y)).read_bytes()[:150])
    with pytest.raises(DataError, match="cannot be read as a MATLAB file"):
        read("t.mat")
    Path("t.mat").write_text("# Created by Octave 8.4.0, Mon\n# name: C\n# type: scalar\n2\n")
    with pytest.raises(DataError, match=r"Octave's own format.*-v7"):
        read("t.mat")
    Path("t.mat").write_text("1.5,0\n2.5,1\n")
    assert read("t.mat").y.tolist() == [0, 1]


def test_a_stack_of_images_is_named_unless_a_matrix_is_there_too():
    images = np.ones((3, 4, 4))
    for file, matrix in (
        (write(images=images, y=Y), None),
        (write("u.mat", images=images, X=X), "images"),
    ):
        with pytest.raises(DataError, match="'images' has 3 dimensions"):
            read(file, matrix=matrix)
    assert read(write(images=images, X=X, y=Y)).X.tolist() == X.tolist()
