"""Without a header, `id,a,b,c` is never read as `a,b,c,label`."""

import numpy as np
import pytest

import svmkit
from svmkit import DataError
from svmkit.datasets import read
from svmkit.formulations import EpsilonSVR, SoftMargin

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3)).round(3)
Y = 2 * X[:, 0] + X[:, 1]
IDS = {
    "unordered": RANDOM.permutation(60) * 7 + 10001,
    "few unordered": np.array([10007, 10423, 10101, 10350, 10222]),
    "from 0": np.arange(8),
    "from 1": np.arange(1, 6),
    "one row": np.array([9041]),
    "some repeats": np.r_[RANDOM.permutation(56) * 7 + 10001, 10001, 10008, 10015, 10015],
}


@pytest.fixture
def write(tmp_path):
    def write(*columns):
        np.savetxt(tmp_path / "rows.csv", np.column_stack(columns), delimiter=",", fmt="%.10g")
        return tmp_path / "rows.csv"

    return write


@pytest.fixture(scope="module")
def model():
    return svmkit.fit(EpsilonSVR(), X, Y)


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_an_id_in_front_is_refused_and_each_remedy_works(write, model, ids):
    rows = X[: len(ids)]
    for like in (model, read(write(X, Y))):
        path = write(ids, rows)
        for options in ({}, {"keep": 1}, {"label": False}):
            with pytest.raises(DataError, match=r"drop=1.*use=1"):
                read(path, like, **options)
        np.testing.assert_array_equal(read(path, like, drop=1).X, rows)
        for options in ({"use": 1}, {"label": 4}):
            np.testing.assert_array_equal(read(path, like, **options).y, rows[:, 2])


@pytest.mark.parametrize("place", [1, 2, 4])
@pytest.mark.parametrize("ids", [*IDS.values(), np.array([7, 7, 7, 8])], ids=[*IDS, "groups"])
def test_a_kept_id_is_no_feature_in_a_table_without_labels(write, model, ids, place):
    rows = X[: len(ids)]
    data = read(write(np.insert(rows, place - 1, ids, axis=1)), model, keep=place, label=False)
    np.testing.assert_array_equal(data.X, rows)
    assert data.kept[f"column{place}"].tolist() == list(map(str, ids))


def test_a_kept_column_that_may_be_a_feature_is_not_guessed(write, model):
    path = write(X, Y)
    np.testing.assert_array_equal(read(path, model, keep=1).X, X)
    with pytest.raises(DataError, match=r"drop=1.*use=1"):
        read(path, model, keep=1, label=False)
    np.testing.assert_array_equal(read(path, model, keep=1, label=False, use=1).X, X)
    with pytest.raises(DataError, match=r"drop=2.*use=2"):
        read(write(X[:, 0], IDS["unordered"], X[:, 1:]), model, keep=2)


@pytest.mark.parametrize("labels", [(), (Y,)], ids=["without labels", "with labels"])
def test_an_id_that_training_dropped_keeps_its_place(write, labels):
    train = read(write(IDS["unordered"], X, Y), drop=1)
    data = read(write(IDS["unordered"], X, *labels), train, keep=1, label=False)
    np.testing.assert_array_equal(data.X, X)


def test_an_id_does_not_pass_for_a_column_of_weights(write):
    train = read(write(X, np.ones(60), Y), weight=4)
    with pytest.raises(DataError, match="drop=1"):
        read(write(IDS["unordered"], X), train)


def test_an_id_is_refused_although_the_last_feature_looks_like_the_classes(write):
    rows = np.column_stack([X, Y > 0])
    classifier = svmkit.fit(SoftMargin(), rows, (X[:, 0] > 0).astype(int))
    with pytest.raises(DataError, match="drop=1"):
        read(write(IDS["unordered"], rows), classifier)


def test_whole_measurements_in_front_are_features(write, model, tmp_path):
    ages = np.column_stack([RANDOM.integers(20, 70, 60), X[:, 1:]])
    np.testing.assert_array_equal(read(write(ages, Y), model).X, ages)
    distinct = np.column_stack([IDS["unordered"], X[:, 1:]])
    np.testing.assert_array_equal(read(write(distinct), model).X, distinct)
    classes = (Y > 0).astype(int)
    classifier = svmkit.fit(SoftMargin(), X, classes)
    assert read(write(distinct[:5], classes[:5]), classifier).y.tolist() == classes[:5].tolist()
    names = np.where(Y > 0, "p", "q")
    np.savetxt(tmp_path / "names.csv", np.column_stack([distinct, names]), "%s", ",")
    data = read(tmp_path / "names.csv", svmkit.fit(SoftMargin(), X, names))
    np.testing.assert_array_equal(data.X, distinct)
