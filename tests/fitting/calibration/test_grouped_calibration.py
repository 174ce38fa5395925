"""Calibration keeps groups whole, on every path that calibrates."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold
from typer.testing import CliRunner

import svmkit
from svmkit import DataError, SmallClassWarning, SVMClassifier, Tuned, svm
from svmkit.cli import app
from svmkit.fitting.calibration.folds import _make_folds
from svmkit.formulations import SoftMargin
from svmkit.kernels import RBF

pytestmark = pytest.mark.filterwarnings("ignore::svmkit.FlatCalibrationWarning")


def draw_groups(count, seed):
    """Groups of five nearly equal rows, whose features say little about their class."""
    rng = np.random.default_rng(seed)
    centres, groups = rng.normal(size=(count, 5)), np.repeat(np.arange(count), 5)
    labels = (centres[:, 0] + 2 * rng.normal(size=count) > 0).astype(int)
    return centres[groups] + 0.01 * rng.normal(size=(len(groups), 5)), labels[groups], groups


X, Y, GROUPS = draw_groups(40, 0)
NEW_X, NEW_Y, _ = draw_groups(200, 1)
FORM = SoftMargin(10, kernel=RBF(0.5))
GIVEN = {"groups": GROUPS, "probability": True}
# Ignorance costs log 2 = 0.69.
HONEST_LOSS = 0.8


def search_with_routing(estimator):
    with config_context(enable_metadata_routing=True):
        return GridSearchCV(estimator, {}, cv=GroupKFold(2)).fit(X, Y, groups=GROUPS)


def compare(method):
    (model,) = svmkit.compare(X, Y, [method], ["auto"], **GIVEN).models.values()
    return model


PATHS = {
    "fit": lambda: svmkit.fit(FORM, X, Y, **GIVEN),
    "Tuned": lambda: svmkit.fit(Tuned(FORM, {"C": [10]}, cv=GroupKFold(2)), X, Y, **GIVEN),
    "tune": lambda: svmkit.tune(FORM, X, Y, {"C": [10]}, cv=2, **GIVEN).model,
    "compare": lambda: compare(FORM),
    "baseline": lambda: compare(SVMClassifier(FORM, probability=True)),
    "estimator": lambda: SVMClassifier(FORM, probability=True).fit(X, Y, groups=GROUPS),
    "SVC": lambda: svm.SVC(C=10, gamma=0.5, probability=True).fit(X, Y, groups=GROUPS),
    "NuSVC": lambda: svm.NuSVC(nu=0.1, gamma=0.5, probability=True).fit(X, Y, groups=GROUPS),
    "routed estimator": lambda: search_with_routing(SVMClassifier(FORM, probability=True)),
    "routed SVC": lambda: search_with_routing(svm.SVC(C=10, gamma=0.5, probability=True)),
}


def test_without_groups_the_probabilities_are_too_confident():
    assert log_loss(NEW_Y, svmkit.fit(FORM, X, Y, probability=True).predict_proba(NEW_X)) > 1


@pytest.mark.parametrize("path", PATHS)
def test_the_probabilities_hold_for_new_groups(path):
    assert log_loss(NEW_Y, PATHS[path]().predict_proba(NEW_X)) < HONEST_LOSS


def test_the_folds_of_a_study_calibrate_on_whole_groups():
    given, data = {"cv": 2, "scoring": "neg_log_loss"}, {"X": X, "y": Y, "groups": GROUPS}
    table = svmkit.compare(**data, formulations=[FORM], backends=["auto"], **given)
    study = svmkit.compare_datasets({"d": data}, [FORM], **given)
    tuned = svmkit.tune(FORM, **data, grid={"C": [10]}, **given)
    assert [study.scores.iat[0, 0], tuned.best_score] == pytest.approx([table.frame.cv_mean[0]] * 2)
    assert -tuned.best_score < HONEST_LOSS


@pytest.mark.parametrize("command", [["fit"], ["tune", "--grid", "C=10", "--cv", "2"]])
def test_the_command_line_takes_a_column_of_groups(command, tmp_path):
    names, table, saved = list("abcde"), tmp_path / "t.csv", tmp_path / "m.svm"
    frame = pd.DataFrame(X, columns=names).assign(y=Y, who=[f"p{g:02}" for g in GROUPS])
    frame.to_csv(table, index=False)
    form = "soft-margin:C=10,kernel=rbf,kernel.gamma=0.5"
    options = ["-f", form, "--probability", "--groups", "who", "-o", str(saved)]
    result = CliRunner().invoke(app, [*command, str(table), *options])
    assert result.exit_code == 0, result.output
    found = svmkit.load(saved).predict_proba(pd.DataFrame(NEW_X, columns=names))
    np.testing.assert_allclose(found, PATHS["fit"]().predict_proba(NEW_X), atol=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_each_row_is_held_out_once_with_its_group_and_each_fold_has_every_class(seed):
    rng = np.random.default_rng(seed)
    count, k = rng.integers(2, 12), rng.integers(2, 7)
    groups = np.concatenate([rng.choice(count, 2, replace=False) for _ in range(k)])
    y = np.repeat(np.arange(k), 2)
    folds = _make_folds(y, groups, seed)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(y)))
    for train, held in folds:
        assert not set(groups[train]) & set(groups[held])
        assert set(y[train]) == set(y)


def test_a_class_needs_two_groups_and_few_get_a_warning():
    with pytest.raises(DataError, match="Class 2 has only one group"):
        svmkit.fit(FORM, X, np.where(GROUPS < 1, 2, Y), **GIVEN)
    y = np.where(GROUPS < 2, 2, Y)
    with pytest.warns(SmallClassWarning, match="Class 2 has fewer than 5 groups"):
        table = svmkit.compare(
            X,
            y,
            [FORM],
            ["auto"],
            cv=[(GROUPS % 2 == 0, GROUPS % 2 == 1)],
            scoring="neg_log_loss",
            groups=GROUPS,
        )
    assert table.frame["cv_mean"].notna().all()


def test_side_data_named_groups_still_reaches_its_formulation():
    seen = []

    @svmkit.from_cvxpy
    def Grouped(X, y, w, b, groups):
        seen.append(groups)
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum_squares(X @ w + b - y)))

    SVMClassifier(Grouped()).fit(X, Y, groups=GROUPS)
    np.testing.assert_array_equal(seen[-1], GROUPS)
