"""`corrupt` and `label_noise`: which rows change, and who sees them."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

import svmkit
from svmkit import DataError, Tuned, compare_datasets, label_noise
from svmkit.formulations import SoftMargin

N = 40
# The first feature is the row's number.
X = np.c_[np.arange(N), np.random.default_rng(0).normal(size=N)]
Y = np.array(["no", "yes"])[np.arange(N) % 2]
FOLDS = list(KFold(2, shuffle=True, random_state=0).split(X))


def as_rows(X, y):
    return set(zip(map(tuple, X.tolist()), y.tolist(), strict=True))


def test_methods_and_searches_get_the_same_corrupted_rows_and_no_test_row_is_touched():
    given, returned, fitted, validated, tested = [], [], [], [], []

    def corrupt(X, y, rng):
        given.append(as_rows(X, y))
        X[:, 1] += rng.normal(size=len(y))
        y[:] = label_noise(0.3)(X, y, rng)[1]
        returned.append(as_rows(X, y))
        return X, y

    class Vandal(DummyClassifier):
        def fit(self, X, y):
            fitted.append(as_rows(X, y))
            super().fit(X, y)
            X[:], y[:] = 0, "no"
            return self

    def record_in(seen):
        return lambda model, X, y: seen.append(as_rows(X, y)) or 0.0

    tuned = Tuned(SoftMargin(), {"C": [1]}, cv=2, scoring=record_in(validated))
    methods, before = {"a": Vandal(), "b": Vandal(), "tuned": tuned}, as_rows(X, Y)
    options = {"cv": FOLDS, "corrupt": corrupt, "scoring": record_in(tested)}
    assert compare_datasets({"d": (X, Y)}, methods, **options).failures.empty
    assert given == [as_rows(X[train], Y[train]) for train, _ in FOLDS]
    assert fitted == returned * 2
    assert [validated[0] | validated[1], validated[2] | validated[3]] == returned
    assert tested == [as_rows(X[test], Y[test]) for _, test in FOLDS] * 3
    assert as_rows(X, Y) == before


def test_label_noise_gives_a_share_of_rows_each_other_class_alike():
    y = np.array(["a", "b", "c"]).repeat(1000)
    low, high = (label_noise(p)(None, y, np.random.default_rng(0))[1] for p in (0.1, 0.4))
    assert ((low != y).sum(), (high != y).sum()) == (300, 1200)
    assert (high == low)[low != y].all()
    assert all(160 < ((y == a) & (high == b)).sum() < 240 for a, b in ("ab", "ac", "ba", "cb"))
    with pytest.raises(DataError, match=r"in \[0, 1\]"):
        label_noise(20)


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_no_noise_changes_nothing_and_all_labels_wrong_reverse_the_model(convert):
    X, y = svmkit.datasets.overlapping()
    plain, none, full = (
        compare_datasets({"d": (convert(X), y)}, SoftMargin(), cv=2, corrupt=each).scores.iloc[0, 0]
        for each in (None, label_noise(0), label_noise(1))
    )
    assert plain == none == pytest.approx(1 - full)


def test_the_noise_depends_on_the_seed_and_the_fold_alone():
    def draw(names, seed):
        draws = []
        options = {"cv": FOLDS, "corrupt": lambda X, y, rng: draws.append(rng.random()) or (X, y)}
        compare_datasets(dict.fromkeys(names, (X, Y)), DummyClassifier(), seed=seed, **options)
        return draws[-2:]

    assert draw("a", 0) == draw("bc", 0)
    assert len({*draw("a", 0), *draw("a", 1)}) == 4


def test_rows_may_be_dropped_unless_other_data_is_tied_to_them():
    options = {"cv": FOLDS, "corrupt": lambda X, y, rng: (X[:7], y[:7])}
    options["scoring"] = lambda model, X, y: model.n_samples_fit_
    assert compare_datasets({"d": (X, Y)}, KNeighborsClassifier(), **options).scores.iloc[0, 0] == 7
    with pytest.raises(DataError, match="so must the rows if they have weights"):
        compare_datasets({"d": {"X": X, "y": Y, "side": {"z": Y}}}, SoftMargin(), **options)


def test_a_label_that_is_no_class_of_the_data_is_refused():
    data = {"d": (X, np.arange(N) % 2)}
    with pytest.raises(DataError, match=r"label -1, which is no class .* such as \[0, 1\]"):
        compare_datasets(data, SoftMargin(), cv=FOLDS, corrupt=lambda X, y, rng: (X, -y))
