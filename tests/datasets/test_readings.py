"""For regression, `id,a,b,c` is told from `a,b,c,target`."""

import numpy as np
import pytest

import svmkit
from svmkit import DataError
from svmkit.datasets import read
from svmkit.formulations import EpsilonSVR
from svmkit.model.inputs.scaler import Scaling

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3)).round(3)
Y = 2 * X[:, 0] + X[:, 1]
IDS = {
    "unordered": RANDOM.permutation(60) * 7 + 10001,
    "few unordered": np.array([10007, 10423, 10101, 10350, 10222]),
    "from 0": np.arange(8),
    "from 1": np.arange(1, 6),
}


@pytest.fixture
def write(tmp_path):
    def write(*columns):
        np.savetxt(tmp_path / "rows.csv", np.column_stack(columns), delimiter=",", fmt="%.10g")
        return tmp_path / "rows.csv"

    return write


def fit(X, y, kernel, scale):
    scaling = Scaling.fitted(scale, X) if scale else None
    model = svmkit.fit(EpsilonSVR(kernel=kernel), scaling(X) if scale else X, y)
    return model.with_input(scaling, None)


@pytest.mark.parametrize("scale", [None, "standard"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_an_id_in_front_is_refused_and_both_remedies_work(write, ids, kernel, scale):
    model, rows = fit(X, Y, kernel, scale), X[: len(ids)]
    path = write(ids, rows)
    with pytest.raises(DataError, match=r"drop=1.*label=4"):
        read(path, model)
    np.testing.assert_array_equal(read(path, model, drop=1).X, rows)
    np.testing.assert_array_equal(read(path, model, label=4).y, rows[:, 2])


def test_one_row_with_an_id_is_refused(write):
    with pytest.raises(DataError, match="far from those labels"):
        read(write([10001], X[:1]), fit(X, Y, "linear", None))


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_an_id_is_refused_beside_the_training_data(write, ids):
    train = read(write(X, Y))
    with pytest.raises(DataError, match=r"drop=1.*label=4"):
        read(write(ids, X[: len(ids)]), train)


@pytest.mark.parametrize("scale", [None, "standard"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("noise", [1, 1e4], ids=["good model", "useless model"])
def test_a_first_feature_of_distinct_whole_numbers_is_read(write, noise, kernel, scale):
    rng = np.random.default_rng(1)
    features = np.column_stack([rng.permutation(3000)[:60] + 500, X[:, 1:]])
    y = features[:, 0] / 10 + noise * rng.normal(size=60)
    model = fit(features[:40], y[:40], kernel, scale)
    for rows in (slice(40, 41), slice(40, 42), slice(40, 48), slice(40, 60), np.argsort(y)[-8:]):
        data = read(write(features[rows], y[rows]), model)
        np.testing.assert_array_equal(data.X, features[rows])


@pytest.mark.parametrize("n", [8, 60])
def test_a_counter_that_explains_the_targets_is_a_feature(write, n):
    features = np.column_stack([np.arange(n), X[:n, 1:]])
    y = features @ [1, 2, 3]
    data = read(write(features, y), fit(features, y, "linear", None))
    np.testing.assert_array_equal(data.X, features)
