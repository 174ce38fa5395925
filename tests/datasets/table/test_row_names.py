"""Row names and row numbers never become features unasked."""

import numpy as np
import pandas as pd
import pytest

import svmkit
from svmkit import DataError
from svmkit.datasets import read
from svmkit.datasets.table.ids import find_counters
from svmkit.formulations import EpsilonSVR, SoftMargin

N = 24
X = np.random.default_rng(0).normal(size=(N, 2)).round(3)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": np.repeat(["p", "q"], N // 2)})
WITH_GAPS = np.arange(N) * 3 // 2
SHUFFLED = np.random.default_rng(0).permutation(N)


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def from_r(header, sep, row_name="{}"):
    rows = (
        sep.join([f'"{row_name.format(i + 1)}"', str(a), str(b), f'"{y}"'])
        for i, a, b, y in FRAME.itertuples()
    )
    return "\n".join([sep.join(f'"{name}"' for name in header), *rows, ""])


def with_column(name, values, position=0):
    frame = FRAME.copy()
    frame.insert(position, name, values)
    return frame


UNNAMED = {
    "pandas": FRAME.to_csv(),
    "filtered": FRAME.set_axis(WITH_GAPS).to_csv(),
    "words": FRAME.rename("s{}".format).to_csv(),
    "two levels": FRAME.set_axis(pd.MultiIndex.from_product([["u", "v"], range(N // 2)])).to_csv(),
    "saved twice": with_column("Unnamed: 0", range(N)).to_csv(),
    "default names": FRAME.set_axis([0, 1, "y"], axis=1).to_csv(),
    "no index label": FRAME.to_csv(index_label=False),
    "write.csv": from_r(["", *FRAME], ","),
    "write.table": from_r(FRAME, " "),
    "write.table with tabs and words": from_r(FRAME, "\t", "car {}"),
    "write.table under a title": "Cars\n" + from_r(FRAME, ","),
}


@pytest.mark.parametrize("text", UNNAMED.values(), ids=UNNAMED)
def test_row_names_are_left_out_with_a_note(write, text):
    data = read(write(text))
    np.testing.assert_array_equal(data.X, X)
    assert data.y.tolist() == FRAME["y"].tolist()
    assert "left out as row names" in data.notes[-1]
    np.testing.assert_array_equal(read(write(text), data).X, X)


def test_row_names_can_be_a_feature_or_the_label(write):
    path = write(FRAME.to_csv())
    used = read(path, use=1)
    assert (used.X[:, 0].tolist(), used.notes) == (list(range(N)), ())
    assert read(path, label=1, drop="y").y.tolist() == list(range(N))


def test_a_model_that_took_row_names_as_a_feature_still_gets_them(write):
    path = write(FRAME.to_csv())
    data = read(path, read(path, use=1))
    assert data.X[:, 0].tolist() == list(range(N))
    assert "takes it as a feature" in data.notes[0]


COUNTERS = {
    "from 0": ("n", range(N), 0, True),
    "from 1, in the middle": ("n", range(1, N + 1), 1, True),
    "from 1001": ("patient", range(1001, 1001 + N), 0, True),
    "shuffled index": ("index", SHUFFLED, 0, True),
    "id with gaps": ("ID", WITH_GAPS, 0, True),
    "a row deleted": ("passenger", np.delete(np.arange(1, N + 2), 7), 1, True),
    "a block deleted": ("passenger", np.r_[1:13, 501:513], 0, True),
    "falling, a row deleted": ("passenger", np.delete(np.arange(N + 1), 7)[::-1], 0, True),
    "a row repeated": ("passenger", np.r_[1:13, 12:N], 0, True),
    "blocks swapped": ("passenger", np.r_[13:25, 1:13], 0, True),
    **{
        f"{name} with gaps": (name, WITH_GAPS, 0, True)
        for name in ("PassengerId", "sample_id", "No.", "X", "obs")
    },
    "no header": ("n", range(1, N + 1), 0, False),
    "no header, gaps": ("n", WITH_GAPS, 0, False),
    "no header, shuffled": ("n", SHUFFLED, 0, False),
}


@pytest.mark.parametrize(("name", "values", "position", "header"), COUNTERS.values(), ids=COUNTERS)
def test_a_counter_is_refused_until_it_is_dropped_or_used(write, name, values, position, header):
    path = write(with_column(name, values, position).to_csv(index=False, header=header))
    column = name if header else position + 1
    with pytest.raises(DataError, match=f"drop={column!r}, .*use={column!r}"):
        read(path)
    np.testing.assert_array_equal(read(path, drop=column).X, X)
    assert read(path, use=column).X[:, position].tolist() == list(values)


RANDOM_IDS = SHUFFLED * 7919 + 15624510
IDS = {
    "random": ("CustomerId", RANDOM_IDS, True),
    "some repeats": ("id", np.r_[RANDOM_IDS[:-2], RANDOM_IDS[:2]], True),
    "hashed": ("id", RANDOM_IDS * (-1) ** SHUFFLED, True),
    "one missing": ("id", np.where(SHUFFLED == 0, np.nan, RANDOM_IDS), True),
    "no header": ("id", RANDOM_IDS, False),
    "no header, some repeats": ("id", np.r_[RANDOM_IDS[:-2], RANDOM_IDS[:2]], False),
}


@pytest.mark.parametrize(("name", "values", "header"), IDS.values(), ids=IDS)
def test_an_id_is_refused_as_an_id(write, name, values, header):
    path = write(with_column(name, values).to_csv(index=False, header=header))
    column = name if header else 1
    with pytest.raises(DataError, match=f"looks like an id.*drop={column!r}, .*use={column!r}"):
        read(path, impute="mean")
    np.testing.assert_array_equal(read(path, drop=column).X, X)
    assert read(path, use=column, impute="mean").X.shape == (N, 3)


def test_a_named_id_may_recur_but_a_code_is_a_feature():
    visits = pd.concat([with_column("patient_id", RANDOM_IDS)] * 4)
    with pytest.raises(DataError, match="24 different whole numbers in 96 rows"):
        read(visits)
    assert read(visits.assign(patient_id=np.arange(4 * N) % 5)).X.shape == (4 * N, 3)


def test_a_counter_is_found_after_half_the_rows_are_filtered_out(write):
    kept = np.flatnonzero(np.random.default_rng(0).random(200) < 0.5)
    frame = pd.DataFrame({"passenger": kept, "a": np.sin(kept), "y": kept > 100})
    with pytest.raises(DataError, match="drop='passenger'"):
        read(write(frame.to_csv(index=False)))


def test_a_counter_with_an_empty_cell_is_refused(write):
    frame = with_column("passenger", np.where(np.arange(N) == 0, np.nan, np.arange(N)))
    with pytest.raises(DataError, match="drop='passenger'"):
        read(write(frame.to_csv(index=False)), drop_missing=True)


@pytest.mark.parametrize("n", [12, 30, 100, 1000])
@pytest.mark.parametrize("spread", [0.3, 1, 3, 10])
def test_sorted_whole_measurements_are_no_counters(n, spread):
    draws = np.random.default_rng(0).integers(0, spread * n, size=(n, 50))
    assert not find_counters(np.sort(draws, axis=0).T.astype(float)).any()


MEASUREMENTS = [
    ("year", range(1990, 1990 + N)),
    ("year", np.delete(np.arange(1990, 1991 + N), 7)),
    ("date", pd.date_range("2024-01-20", periods=N).strftime("%Y%m%d")),
    ("age", WITH_GAPS),
    ("month", np.arange(N) % 12 + 1),
    ("X", np.arange(N) * 5),
    ("NO", SHUFFLED * 7),
    ("uric_acid", WITH_GAPS),
]


@pytest.mark.parametrize(("name", "values"), MEASUREMENTS)
def test_a_sorted_measurement_is_a_feature(write, name, values):
    assert read(write(with_column(name, values).to_csv(index=False))).X.shape == (N, 3)


@pytest.mark.parametrize("header", ["x,y\n", ",y\n", ""])
def test_a_counter_that_is_the_only_feature_is_used(write, header):
    data = read(write(header + "".join(f"{k},{k / 2}\n" for k in range(1, N + 1))))
    assert data.X[:, 0].tolist() == list(range(1, N + 1))


@pytest.mark.parametrize("columns", [["a", "b"], ["a", "b", "y"]])
def test_row_names_are_left_out_where_columns_are_matched_by_position(write, columns):
    model = svmkit.fit(SoftMargin(), X, FRAME["y"].to_numpy())
    np.testing.assert_array_equal(read(write(FRAME[columns].to_csv()), model).X, X)


@pytest.mark.parametrize("index", [True, False])
def test_a_table_without_a_header_may_follow_one_with_row_names(write, index):
    train = read(write(FRAME.to_csv(), "train.csv"))
    np.testing.assert_array_equal(read(write(FRAME.to_csv(header=False, index=index)), train).X, X)


@pytest.mark.parametrize("formulation", [SoftMargin(), EpsilonSVR()], ids=repr)
def test_an_identifier_in_front_is_not_taken_for_a_label_behind(write, formulation):
    features = np.column_stack([X, np.arange(N) % 3])
    model = svmkit.fit(formulation, features, np.arange(N) % 2)
    path = write(pd.DataFrame(features).to_csv(header=False))
    with pytest.raises(DataError, match=r"only numbers the rows.*drop=1.*label=4"):
        read(path, model)
    np.testing.assert_array_equal(read(path, model, drop=1).X, features)


def test_row_names_that_a_model_may_have_been_fitted_on_are_not_guessed_away(write):
    frame = FRAME.assign(y=np.arange(N) % 2)
    train = read(write(frame.to_csv(header=False), "train.csv"), use=1)
    path = write(frame.to_csv())
    with pytest.raises(DataError, match=r"drop=1.*use=1"):
        read(path, train)
    np.testing.assert_array_equal(read(path, train, use=1).X, train.X)
    np.testing.assert_array_equal(read(path, train, drop=1).X, frame.to_numpy())
