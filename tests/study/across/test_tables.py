"""A study's tables of further scores, times, support vectors and choices, and its warnings."""

import csv
import io
import threading
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVC

import svmkit
from svmkit import DataError, Tuned, compare_datasets
from svmkit.formulations import HardMargin, SoftMargin

X, Y = svmkit.datasets.overlapping()
FOLDS = list(KFold(2, shuffle=True, random_state=0).split(X))
GRID = {"C": [1e-5, 1]}
METHODS = {
    "tuned": Tuned(SoftMargin(), GRID, cv=2),
    "searched": GridSearchCV(SVC(kernel="linear", tol=1e-9), GRID, cv=2),
    "=logit": LogisticRegression(),
    "hard": HardMargin(),
}


@pytest.fixture(scope="module")
def study():
    return compare_datasets({"a_b": (X, Y)}, METHODS, cv=FOLDS, scoring=["accuracy", "f1"])


def test_a_further_score_is_what_it_would_be_alone(study):
    alone = compare_datasets({"a_b": (X, Y)}, METHODS, cv=FOLDS, scoring="f1")
    pd.testing.assert_frame_equal(study.table("f1"), alone.scores)
    assert study.to_latex(what="f1") == alone.to_latex()
    assert study.table("accuracy").equals(study.scores)
    with pytest.raises(DataError, match="Valid: 'accuracy', 'f1', 'time'"):
        study.table("recall")


def test_support_vectors_and_choices(study):
    count = np.mean([len(svmkit.fit(SoftMargin(), X[rows], Y[rows]).support) for rows, _ in FOLDS])
    np.testing.assert_array_equal(study.table("n_support"), [[count, count, np.nan, np.nan]])
    assert study.table("chosen").iloc[0].tolist()[:3] == ["C=1", "C=1", ""]
    row = study.to_markdown(what="chosen").splitlines()[-1]
    assert row == r"| a\_b | C=1 (2 of 2) | C=1 (2 of 2) | n/a | failed |"
    header, row = csv.reader(io.StringIO(study.to_csv(what="n_support")))
    assert (header[3], row) == ("'=logit", ["a_b", str(count), str(count), "", "failed"])


def test_time_tells_the_final_fit_from_the_search(study):
    whole, fit, search = (study.table(what).iloc[0] for what in ("time", "fit_time", "search_time"))
    np.testing.assert_allclose(whole, fit + search)
    assert (search > 0).tolist() == [True, True, False, False]
    cells = study.to_latex(what="time").splitlines()[4].split(" & ")
    written = [list(map(float, cell.split(" + "))) for cell in cells[1:4]]
    expected = [[fit.iloc[0], search.iloc[0]], [fit.iloc[1], search.iloc[1]], [fit.iloc[2]]]
    assert written == [pytest.approx(each, rel=0.01) for each in expected]


def test_a_further_score_that_fails_costs_no_other(tmp_path):
    options = {"cv": 2, "scoring": ["accuracy", "f1"], "store": tmp_path}
    study = compare_datasets(["iris", "overlapping"], SoftMargin(), **options)
    assert study.failures.empty
    assert study.table("f1").iloc[:, 0].isna().tolist() == [True, False]
    text = " ".join(repr(study).split())
    assert "no f1 in 2 of 4 jobs, such as soft-margin on iris" in text
    assert "scoring='f1_macro'" in text
    assert "rank" not in study.to_latex(what="f1")


def test_each_kind_of_warning_is_given_once_also_from_the_store(tmp_path):
    methods = {
        "low": Tuned(SoftMargin(), {"C": [1, 2, 4]}, cv=2),
        "short": Tuned(SoftMargin(), {"C": [1, 2]}, cv=2),
        "hasty": LogisticRegression(max_iter=1),
    }
    for _ in range(2):
        with warnings.catch_warnings(record=True, action="always") as caught:
            study = compare_datasets(["two_blobs"], methods, cv=3, store=tmp_path)
        edge, other = caught
        assert edge.category is svmkit.GridEdgeWarning
        expected = "3 of 6 searches ended on the edge of their grid: low chose the smallest C in 3."
        assert str(edge.message).startswith(expected)
        assert "ConvergenceWarning in 3 of 9 jobs, such as hasty on two_blobs" in str(other.message)
        assert repr(study).count("edge") == repr(study).count("ConvergenceWarning") == 1


def test_jobs_that_overlap_in_threads_keep_their_own_warnings():
    together = threading.Barrier(2, timeout=20)

    class Loud(DummyClassifier):
        def fit(self, X, y):
            together.wait()
            if self.strategy == "prior":
                warnings.warn("So loud.", RuntimeWarning, stacklevel=1)
            together.wait()
            return super().fit(X, y)

    methods = {"a": Loud(), "b": Loud(), "c": Loud(), "quiet": Loud(strategy="uniform")}
    with warnings.catch_warnings(record=True) as caught, joblib.parallel_config("threading"):
        warnings.resetwarnings()
        hook = warnings.showwarning
        study = compare_datasets({"d": (X, Y)}, methods, cv=FOLDS[:1], n_jobs=2)
        assert warnings.showwarning is hook
    assert study.frame["warnings"].tolist() == ["RuntimeWarning: So loud."] * 3 + [""]
    assert [str(each.message)[:30] for each in caught] == ["RuntimeWarning in 3 of 4 jobs,"]


def test_the_plot_of_several_studies_has_each_methods_scores(study):
    pyplot.switch_backend("Agg")
    options = {"cv": FOLDS, "scoring": "f1", "corrupt": svmkit.label_noise(0.4)}
    noisy = compare_datasets({"a_b": (X, Y)}, METHODS, **options)
    (ax,) = svmkit.plots.studies({0.4: noisy, 0: study}, what="f1")
    for line, method in zip(ax.lines, METHODS, strict=True):
        scores = [each.table("f1").at["a_b", method] for each in (study, noisy)]
        np.testing.assert_array_equal(line.get_data(), [[0, 0.4], scores])
    assert [text.get_text() for text in ax.figure.legends[0].get_texts()] == list(METHODS)
    with pytest.raises(DataError, match="same data sets, methods and score"):
        svmkit.plots.studies({0.4: noisy, 0: study})
    pyplot.close("all")
