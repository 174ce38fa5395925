"""Several scores, scorers with side data, and which class the scores of one class judge."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import get_scorer

import svmkit
from svmkit.formulations import SoftMargin

X, Y = svmkit.datasets.correlated(60, 3, seed=3)


def compare(y, scoring):
    return svmkit.compare(X, y, SoftMargin(), "clarabel", test=(X, y), scoring=scoring).frame.loc[0]


@pytest.mark.parametrize("scoring", ["precision", "recall", "f1", "jaccard", "average_precision"])
@pytest.mark.parametrize(("other", "judged"), [("no", "yes"), (2, 4), (2, 1), (False, True)])
def test_the_label_1_is_judged_or_else_the_positive_class(other, judged, scoring):
    peer = svmkit.SVMClassifier(SoftMargin()).fit(X, Y)
    score = compare(np.where(Y > 0, judged, other), scoring)["test_score"]
    assert score == pytest.approx(get_scorer(scoring)(peer, X, Y))


def test_more_classes_are_told_of_the_mean():
    y = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    with pytest.raises(svmkit.DataError, match="scoring='f1_macro'"):
        compare(y, "f1")
    expected = get_scorer("f1_macro")(svmkit.SVMClassifier(SoftMargin()).fit(X, y), X, y)
    assert compare(y, "f1_macro")["test_score"] == pytest.approx(expected)


GRID, ROWS = {"C": [0.01, 1]}, {"number": np.arange(len(Y))}


def count_fits(monkeypatch):
    fits = []
    monkeypatch.setattr(
        "svmkit.study.trials.fit", lambda *a, **k: fits.append(1) or svmkit.fit(*a, **k)
    )
    return fits


def test_compare_takes_several_scores_from_one_set_of_fits(monkeypatch):
    run = partial(svmkit.compare, X, Y, SoftMargin(), "clarabel", cv=3, test=(X, Y))
    alone = {name: run(scoring=name).frame for name in ("roc_auc", "f1")}
    fits = count_fits(monkeypatch)
    both = run(scoring=["roc_auc", "f1"])
    assert (len(fits), both.scoring, both.further_scores) == (4, "roc_auc", ("f1",))
    for column in ("cv_mean", "cv_std", "test_score"):
        assert both.frame[column].equals(alone["roc_auc"][column])
        assert both.frame[f"{column}_f1"].equals(alone["f1"][column])
    assert "f1 on held-out rows" in repr(both)


@pytest.mark.parametrize("backend", ["clarabel", "coordinate"])
def test_tune_takes_several_scores(backend):
    run = partial(svmkit.tune, SoftMargin(), X, Y, GRID, cv=3, backend=backend)
    both = run(scoring=["accuracy", "recall"])
    assert both.frame["cv_mean"].equals(run().frame["cv_mean"])
    assert both.frame["cv_mean_recall"].equals(run(scoring="recall").frame["cv_mean"])


def test_the_first_score_chooses_and_an_undefined_later_one_does_not_matter():
    large, small = (lambda model, X, y, k=k: k * model.formulation.C for k in (1, -1))
    run = partial(svmkit.tune, SoftMargin(), X, Y, GRID, cv=2)
    assert run(scoring={"small": small, "large": large}).best.C == 0.01
    tuned = run(scoring={"large": large, "small": small, "none": lambda *_: np.nan})
    assert (tuned.best.C, tuned.scoring) == (1, "large")
    assert "none is undefined" in repr(tuned)
    nested = svmkit.Tuned(SoftMargin(), GRID, cv=2)
    result = svmkit.compare(X, Y, nested, "clarabel", cv=2, scoring=[large, small])
    assert result.frame["cv_mean"][0] == 1


def is_aligned(model, held_X, held_y, number, *, offset=0):
    are_own = np.array_equal(X[number + offset], held_X) and np.array_equal(Y[number], held_y)
    number[:] = 0
    return float(are_own)


def test_a_scorer_gets_the_held_out_rows_of_its_side_data():
    options = {"cv": 3, "scoring": is_aligned}
    tuned = svmkit.tune(SoftMargin(), X, Y, GRID, side=ROWS, **options)
    assert (tuned.scoring, tuned.fold_scores.min(axis=None)) == ("is_aligned", 1)
    nested = svmkit.Tuned(SoftMargin(), GRID, **options)
    assert svmkit.fit(nested, X, Y, side=ROWS).formulation.C == 0.01
    assert svmkit.SVMClassifier(nested).fit(X, Y, **ROWS).model_.formulation.C == 0.01
    assert nested.build(X, Y, side=ROWS).variable("w").size == 3
    test = X[5:9], Y[5:9], {"number": range(5, 9)}
    frame = svmkit.compare(X, Y, nested, ["osqp", "auto"], side=ROWS, test=test, **options).frame
    assert (frame[["cv_mean", "test_score"]] == 1).all(axis=None)
    study = svmkit.compare_datasets({"d": {"X": X, "y": Y, "side": ROWS}}, nested, **options)
    assert study.scores.iloc[0, 0] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 2}, "is_aligned takes the side data 'number'"),
        ({"test": (X, Y), "side": ROWS}, r"Pass test=\(X, y, \{'number'"),
        ({"test": (X[:5], Y[:5], ROWS)}, "test data: X has 5 rows"),
        (
            {"cv": 2, "scoring": lambda model, X, y, numbers=None: 0, "side": ROWS},
            "'numbers' would keep its default",
        ),
        ({"cv": 2, "scoring": []}, "scoring is empty"),
        ({"cv": 2, "scoring": {"f1", "recall"}}, "not a set"),
        ({"cv": 2, "scoring": ["f1", ["recall"]]}, "Unknown scoring"),
    ],
)
def test_a_scoring_that_cannot_work_is_refused_before_any_fit(monkeypatch, options, message):
    fits = count_fits(monkeypatch)
    with pytest.raises(svmkit.DataError, match=message):
        svmkit.compare(X, Y, SoftMargin(), "clarabel", **{"scoring": is_aligned} | options)
    assert not fits


def test_a_scorer_that_changes_its_rows_spoils_no_other_score():
    def spoil(model, X, y, sample_weight):
        X[:], y[:], sample_weight[::2] = 0, 1, 0
        return 0.0

    run = partial(svmkit.tune, SoftMargin(), X, Y, GRID, cv=2, sample_weight=np.arange(1, 61))
    spoilt = run(scoring=[spoil, "accuracy"]).frame["cv_mean_accuracy"]
    np.testing.assert_allclose(spoilt, run().frame["cv_mean"])
