"""`Tuned` and scikit-learn's estimators as rows of `compare`."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmkit
from svmkit import DataError, Tuned, compare
from svmkit.fitting.workspace import Workspace
from svmkit.formulations import EpsilonSVR, OneClass, SoftMargin
from svmkit.model.inputs.scaler import Scaling
from svmkit.study.trials import Trial
from tests.support import blobs

X, Y = blobs(60)
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
GRID = {"C": [0.01, 0.3, 10]}


def find_leaks(monkeypatch, method, **options):
    """The outer test rows that reached a fit or a scaler, and how many of each there were.

    Scaling hides which row is which, so each row has its own weight to be known by.
    """
    weight, inside, seen = 1 + np.arange(60) / 1024, [], {"fit": [], "scaler": []}

    def spy(owner, name, note):
        original = getattr(owner, name)

        def call(*given, **named):
            note(*given)
            return original(*given, **named)

        monkeypatch.setattr(owner, name, call)

    def note_rows(kind, weights):
        for held_out in inside[-1:]:
            seen[kind].append(set(np.flatnonzero(np.isin(weight, weights))) & held_out)

    spy(Trial, "fit_fold", lambda trial, rows, train, held_out: inside.append(set(held_out)))
    spy(Scaling, "fitted", lambda kind, rows, weights: note_rows("scaler", weights))
    for name in ("state_problem", "fix_matrix"):
        spy(Workspace, name, lambda own, _: note_rows("fit", _read_weights(own)))
    table = compare(X, Y, [method], cv=FOLDS, sample_weight=weight, **options)
    assert table.frame["cv_mean"].notna().all()
    leaks = set().union(*seen["fit"], *seen["scaler"])
    return leaks, len(seen["fit"]), len(seen["scaler"])


def _read_weights(workspace):
    return workspace.training_set.data.source.weight


@pytest.mark.parametrize(
    ("backend", "outer", "inner", "n_fits"),
    [("clarabel", "standard", None, 3 * 2 + 1), ("coordinate", None, "range", 2 + 1)],
)
def test_no_row_of_the_outer_test_fold_reaches_an_inner_fit_or_scaler(
    monkeypatch, backend, outer, inner, n_fits
):
    method = Tuned(SoftMargin(), GRID, cv=2, scale=inner)
    found = find_leaks(monkeypatch, method, backends=[backend], scale=outer)
    assert found == (set(), 3 * n_fits, 3 * (2 + 1))


def test_a_leaky_version_is_found_out(monkeypatch):
    everything = []

    class Leaky(Tuned):
        """Chooses on the first rows that it ever saw, which are all of them."""

        def _search(self, trial, rows):
            everything.append(rows)
            return super()._search(trial, everything[0])

    method = Leaky(SoftMargin(), GRID, cv=2)
    assert find_leaks(monkeypatch, method, backends=["auto"], scale="range")[0] == set(range(60))


def test_nested_scores_are_scikit_learns():
    def choose(results):
        """Left to itself, it breaks a tie by the rounding of the means."""
        return results["mean_test_score"].round(12).argmax()

    wide, inner = X * [1, 50, 0.01], StratifiedKFold(2, shuffle=True, random_state=0)
    pipeline = make_pipeline(StandardScaler(), SVC(kernel="linear", tol=1e-9))
    peer = GridSearchCV(pipeline, {"svc__C": GRID["C"]}, cv=inner, scoring="roc_auc", refit=choose)
    method = Tuned(SoftMargin(), GRID, cv=2)
    table = compare(wide, Y, [method], ["auto"], cv=3, scale="standard", scoring="roc_auc")
    expected = cross_val_score(peer, wide, Y, cv=FOLDS, scoring="roc_auc").mean()
    (row,) = table.frame.to_dict("records")
    assert row["cv_mean"] == pytest.approx(expected)
    assert row["formulation"] == "Tuned(soft-margin, grid=[C], cv=2)"
    (model,) = table.models.values()
    assert row["note"].startswith(f"Tuning chose C={model.formulation.C}.")


def test_the_inner_folds_keep_groups_apart():
    groups, sizes = np.arange(60) % 10, set()

    def record(estimator, rows, y):
        sizes.update(np.bincount(groups[np.isin(X[:, 0], rows[:, 0])]))
        return 0.0

    method = Tuned(SoftMargin(), {"C": [1]}, cv=2, scoring=record)
    compare(X, Y, [method], ["auto"], cv=2, groups=groups)
    assert sizes == {0, 6}


def test_a_fault_in_the_arguments_shows_at_once():
    for arguments in ({"grid": {"D": [1]}}, {"cv": 1}, {"scale": "big"}, {"scoring": "best"}):
        with pytest.raises(DataError):
            Tuned(SoftMargin(), **arguments)


def test_build_gives_the_problem_of_the_best_cell():
    grid = {"C": [0.001, 3]}
    best = svmkit.tune(SoftMargin(), X, Y, grid).best
    assert np.array_equal(Tuned(SoftMargin(), grid).build(X, Y).q, best.build(X, Y).q)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_log_loss", "f1"])
def test_an_estimator_is_one_row_on_the_same_folds(scoring):
    methods = {"logistic": LogisticRegression(), "svm": SoftMargin()}
    table = compare(X, Y, methods, ["clarabel", "osqp"], cv=3, scale="standard", scoring=scoring)
    peer = make_pipeline(StandardScaler(), LogisticRegression())
    first = table.frame.iloc[0]
    assert table.frame["backend"].tolist() == ["scikit-learn", "clarabel", "osqp"]
    assert first["cv_mean"] == pytest.approx(
        cross_val_score(peer, X, Y, cv=FOLDS, scoring=scoring).mean()
    )
    assert (first["status"], np.isnan(first["gap"])) == ("fitted", True)
    assert table.agreement.index.tolist() == table.angles.index.tolist() == ["svm"]
    assert np.array_equal(
        table.models["logistic", "scikit-learn"].predict(X), peer.fit(X, Y).predict(X)
    )
    assert "3 fits: 1 fitted, 2 certified." in repr(table)
    assert json.dumps(table.records(), allow_nan=False)
    assert not hasattr(methods["logistic"], "coef_")


def test_estimators_of_every_task_and_input():
    def score(rows, y, method, **options):
        table = compare(rows, y, method, cv=3, **options)
        assert "scikit-learn" in repr(table)
        return table.frame["cv_mean"].item()

    sparse = sp.csr_array(X)
    sparse.indices, sparse.indptr = sparse.indices.astype(np.int64), sparse.indptr.astype(np.int64)
    assert score(sparse, Y, SVC()) == score(X, Y, SVC())
    assert score(sparse, Y, GaussianNB()) == score(X, Y, GaussianNB())
    assert score(X @ X.T, Y, SVC(kernel="precomputed")) == score(X, Y, SVC(kernel="linear"))
    by_name = make_pipeline(make_column_transformer(("passthrough", ["b"])), SVC())
    assert score(pd.DataFrame(X, columns=list("abc")), Y, by_name) == score(X[:, [1]], Y, SVC())
    assert score(X, X @ [1, 2, 3], Ridge(1e-9)) == pytest.approx(1)
    forest = RandomForestClassifier(3)
    assert score(X, Y, forest, scoring="roc_auc") == score(X, Y, forest, scoring="roc_auc")
    signs = np.where(np.arange(60) % 10, 1, -1)
    table = compare(X, signs, [OneClass(), IsolationForest(n_estimators=3)], ["auto"], cv=2)
    assert table.frame["cv_mean"].notna().all()
    with pytest.raises(DataError, match="cannot share their data"):
        compare(X, Y, [EpsilonSVR(), SVC()])


def test_groups_reach_the_inner_folds_of_a_search():
    groups, folds = np.arange(60) // 5, GroupKFold(2)
    search = GridSearchCV(SVC(), {"C": [0.01, 1]}, cv=folds)
    methods = [search, make_pipeline("passthrough", search)]
    frame = compare(X, Y, methods, ["auto"], cv=folds, groups=groups).frame
    expected = cross_val_score(search, X, Y, cv=folds, groups=groups, params={"groups": groups})
    assert np.allclose(frame["cv_mean"], expected.mean())


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_weights_reach_an_estimator_or_its_row_fails():
    methods = {
        "svm": SoftMargin(),
        "svc": make_pipeline("passthrough", SVC(kernel="linear", tol=1e-9)),
        "knn": KNeighborsClassifier(),
        "search": GridSearchCV(make_pipeline(SVC(kernel="linear", tol=1e-9)), {}, cv=2),
    }
    weight = 1 + np.arange(60) % 7 * 3.0
    frame = compare(X, Y, methods, ["auto"], cv=3, sample_weight=weight, scoring="roc_auc").frame
    assert np.allclose(frame["cv_mean"][[1, 3]], frame["cv_mean"][0])
    assert frame["status"][2] == "failed"
    assert "takes no sample_weight" in frame["note"][2]


def test_an_estimator_without_probabilities_loses_only_its_own_score():
    frame = compare(X, Y, [SVC(), GaussianNB()], cv=2, scoring="neg_log_loss").frame
    assert frame["cv_mean"].isna().tolist() == [True, False]
    assert "predict_proba" in frame["note"][0]
