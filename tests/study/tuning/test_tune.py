"""`tune`: its scores, its choice, its grids and its report."""

import warnings
from dataclasses import dataclass

import cvxpy as cp
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.metrics import f1_score, pairwise
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmkit
from svmkit import DataError, tune
from svmkit.data.dataset import local_dataset
from svmkit.formulations import (
    Dual,
    EpsilonSVR,
    GammaSoftMargin,
    HardMargin,
    Hinge,
    L1Norm,
    L1SoftMargin,
    LeastSquares,
    NuSoftMargin,
    Ordinal,
    Regularized,
    SoftMargin,
    SVMPlus,
)
from svmkit.kernels import RBF, OnColumns
from svmkit.study.tuning.defaults import make_default_grid
from tests.support import TOL, blobs, rings

pytestmark = pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")
matplotlib.use("agg")

X, Y = blobs(60)
APART = np.r_[np.linspace(-4, -3, 10), np.linspace(3, 4, 10)][:, None], np.repeat([0, 1], 10)
RBF_GRID = {"C": [10.0, 0.1, 1.0], "kernel.gamma": [0.1, 1.0]}


@svmkit.from_cvxpy
def Written(X, y, w, b, strength=1.0):
    loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    return cp.Problem(cp.Minimize(strength * cp.sum_squares(w) / 2 + loss))


class OnlyBuilds:
    def __init__(self, C=1.0):
        self.C, self._inner = C, SoftMargin(C)

    def build(self, X, y):
        return self._inner.build(X, y)


@dataclass(frozen=True)
class Fragile:
    C: float = 1.0

    def build(self, X, y):
        if self.C > 1 and (X[:, 0] == X_FIRST).any():
            raise RuntimeError("too large a C")
        return SoftMargin(self.C).build(X, y)


X_FIRST = X[0, 0]


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_the_scores_are_those_of_a_scikit_learn_search_that_scales_in_each_fold(scoring):
    wide, folds = X * [1, 50, 0.01], StratifiedKFold(3, shuffle=True, random_state=0)
    formulation = SoftMargin(kernel="rbf")
    tuned = tune(formulation, wide, Y, RBF_GRID, cv=3, scale="standard", scoring=scoring)
    grid = {"svc__C": RBF_GRID["C"], "svc__gamma": RBF_GRID["kernel.gamma"]}
    pipeline = make_pipeline(StandardScaler(), SVC(tol=1e-9))
    peer = GridSearchCV(pipeline, grid, cv=folds, scoring=scoring).fit(wide, Y)
    assert np.allclose(tuned.frame["cv_mean"], peer.cv_results_["mean_test_score"])
    assert np.allclose(tuned.frame["cv_std"], peer.cv_results_["std_test_score"])
    assert tuned.best_score == pytest.approx(peer.best_score_)
    assert (tuned.frame["worst_gap"] <= TOL).all()
    refit = svmkit.fit(tuned.best, wide, Y, scale="standard")
    assert np.allclose(tuned.model.decision_function(wide), refit.decision_function(wide))


def test_every_kind_of_formulation_is_tuned_alike():
    def score(formulation, **grid):
        return tune(formulation, X, Y, grid, cv=3, scoring="roc_auc").fold_scores

    expected = score(SoftMargin(), C=[0.1, 10])
    assert np.allclose(score(Written(), strength=[10, 0.1]), expected)
    assert np.allclose(score(OnlyBuilds(), C=[0.1, 10]), expected)
    assert np.allclose(score(Dual(SoftMargin()), C=[0.1, 10]), expected)


def test_kernels_that_are_given_as_a_matrix_or_a_function():
    def score(kernel, rows):
        return tune(SoftMargin(kernel=kernel), rows, Y, {"C": [0.3, 3]}, cv=3).fold_scores

    expected = score(RBF(1 / 3), X)
    assert np.allclose(score("precomputed", pairwise.rbf_kernel(X)), expected)
    assert np.allclose(score(pairwise.rbf_kernel, X), expected)


def test_weights_and_side_data_reach_each_fold_as_in_compare():
    rng = np.random.default_rng(0)
    given = {
        "side": {"privileged": np.c_[rng.normal(size=60), X * Y[:, None]]},
        "sample_weight": rng.integers(0, 4, 60),
        "class_weight": "balanced",
        "scale": "range",
        "cv": 2,
    }
    tuned = tune(SVMPlus(), X, Y, {"C": [1, 10]}, **given)
    table = svmkit.compare(X, Y, [SVMPlus(1), SVMPlus(10)], ["auto"], **given)
    assert np.allclose(tuned.frame["cv_mean"], table.frame["cv_mean"])


def test_gaps_probabilities_and_column_names():
    frame = pd.DataFrame(X, columns=list("abc")).mask(np.eye(60, 3, dtype=bool))
    given = {"impute": "mean", "scoring": "neg_log_loss", "cv": 2}
    tuned = tune(SoftMargin(), frame, Y, {"C": [0.5]}, **given)
    table = svmkit.compare(frame, Y, [SoftMargin(0.5)], ["auto"], **given)
    assert tuned.best_score == pytest.approx(table.frame["cv_mean"][0])
    assert np.allclose(tuned.model.predict_proba(frame[list("cba")]).sum(axis=1), 1)


def test_the_order_of_categories_is_kept():
    order = ["low", "mid", "high"]
    y = pd.Categorical.from_codes(np.digitize(X[:, 0], np.quantile(X[:, 0], [0.3, 0.7])), order)
    assert tune(Ordinal(), X, pd.Series(y.as_ordered()), {"C": [10]}, cv=2).best_score > 0.85


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_a_group_is_never_on_both_sides(cv):
    groups, seen = np.array([f"p{k % 12}" for k in range(60)]), []

    def record(estimator, rows, y):
        seen.append(set(groups[np.isin(X[:, 0], rows[:, 0])]))
        return 0.0

    tune(SoftMargin(), X, Y, {"C": [1]}, cv=cv, groups=groups, scoring=record)
    assert sorted(name for fold in seen for name in fold) == sorted(set(groups))


def test_workers_give_the_same_frame():
    from joblib import parallel_config

    arguments = SoftMargin(kernel="rbf"), X, Y, RBF_GRID
    with parallel_config(backend="threading"):
        shared = tune(*arguments, cv=2, backend="coordinate", n_jobs=2)
    assert shared.frame.equals(tune(*arguments, cv=2, backend="coordinate").frame)


@pytest.mark.parametrize(
    ("formulation", "grid", "best"),
    [
        (SoftMargin(kernel="rbf"), {"C": [100, 1, 10], "gamma": [1, 0.1]}, {"C": 1, "gamma": 0.1}),
        (SoftMargin(), {"kernel": ["rbf", "linear"]}, {"kernel": "linear"}),
        (SoftMargin(), {"kernel": [RBF(0.1), RBF(0.03), RBF(1)]}, {"kernel": RBF(0.03)}),
        (SoftMargin(C=100), [{"intercept": [False]}, {"C": [10]}], {"C": 10}),
        (NuSoftMargin(), {"nu": [0.2, 0.8, 0.5]}, {"nu": 0.8}),
        (GammaSoftMargin(), {"gamma": [10, 1, 100]}, {"gamma": 1}),
        (Regularized(L1Norm(), Hinge()), {"loss__C": [10, 1]}, {"loss__C": 1}),
        (Written(), {"strength": [1, 100, 30]}, {"strength": 100}),
    ],
)
def test_ties_go_to_the_simpler_model(formulation, grid, best):
    tuned = tune(formulation, *APART, grid, cv=2)
    assert (tuned.frame["cv_mean"] == 1).all()
    assert tuned.best_params == best


@pytest.mark.filterwarnings("error")
def test_it_says_when_the_best_cell_lies_on_the_edge():
    with pytest.warns(svmkit.GridEdgeWarning, match="gamma = 0.3 is its largest value"):
        narrow = tune(SoftMargin(kernel="rbf"), *rings(), {"gamma": [1e-6, 1e-4, 0.3]}, cv=2)
    assert narrow.edges == (("gamma", "largest", 0.3),)
    assert "edge of the grid" in repr(narrow)
    wide = tune(SoftMargin(kernel="rbf"), *rings(), {"gamma": [1e-6, 0.3, 1e6]}, cv=2)
    assert not wide.edges
    assert "edge" not in repr(wide)


def test_the_range_of_another_kernel_hides_no_edge():
    grids = [{"kernel": ["rbf"], "C": [10, 30, 100]}, {"kernel": ["linear"], "C": [1e-3, 1e3]}]
    assert tune(SoftMargin(), *rings(), grids, cv=2).edges == (("C", "smallest", 10),)


def test_a_cell_that_fails_on_one_fold_has_no_score_and_is_not_chosen():
    tuned = tune(Fragile(), X, Y, {"C": [0.5, 2]}, cv=3)
    assert tuned.frame["status"].tolist() == ["optimal", "failed"]
    assert tuned.frame["cv_mean"].isna().tolist() == [False, True]
    assert tuned.fold_scores.loc[1].count() == 1
    assert tuned.best == Fragile(0.5)
    assert "RuntimeError: too large a C" in repr(tuned)
    with pytest.raises(svmkit.NotSeparableError, match="No cell of the grid has a score"):
        tune(HardMargin(), *rings(), {"intercept": [True, False]}, cv=2)


@pytest.mark.parametrize(
    ("formulation", "x_unit", "y_unit"),
    [
        (SoftMargin(), 1024, 1),
        (SoftMargin(kernel="rbf"), 1 / 1024, 1),
        (L1SoftMargin(), 1024, 1),
        (LeastSquares(), 1024, 1),
        (EpsilonSVR(), 64, 1024),
    ],
)
def test_the_default_grid_follows_the_units_of_the_data(formulation, x_unit, y_unit):
    is_regression = formulation.task == "regression"
    y = X @ [1, 2, 0] + np.sin(np.arange(60)) if is_regression else Y
    cv = [(np.arange(30), np.arange(30, 60))]
    given = {"cv": cv, "scoring": None if is_regression else "roc_auc"}
    plain = tune(formulation, X, y, **given)
    scaled = tune(formulation, X * x_unit, y * y_unit if is_regression else y, **given)
    assert np.allclose(plain.frame["cv_mean"], scaled.frame["cv_mean"], atol=1e-4)
    assert plain.best_score > 0.7


@pytest.mark.parametrize("far", [[1e12], [-1e13, 1e6, 1e9], [1e3]])
def test_the_default_grid_follows_the_typical_row_and_target(far):
    def list_cells(X, y):
        dataset = local_dataset("regression", X, y, None, None)
        forms = EpsilonSVR(), EpsilonSVR(kernel="rbf")
        return [make_default_grid(f, dataset, are_objects=False, multiclass="ovo") for f in forms]

    y = X @ [1, 2, 0] + np.sin(np.arange(60))
    for targets in (y, np.maximum(y - np.quantile(y, 0.6), 0)):
        moved, shifted = X.copy(), targets.copy()
        moved[: len(far), 0] = shifted[: len(far)] = far
        assert list_cells(moved, shifted) == list_cells(X[len(far) :], targets[len(far) :])


def test_a_far_target_among_the_held_out_rows_makes_no_cells_tie():
    y = 0.1 * X @ [1, 2, 0]
    y[-1] = 1e13
    given = {"cv": [(np.arange(30), np.arange(30, 60))], "scoring": "neg_mean_absolute_error"}
    assert tune(EpsilonSVR(epsilon=0), X, y, {"C": [1e-6, 1]}, **given).best_params == {"C": 1}


@pytest.mark.parametrize("gamma", ["gamma", "kernel.gamma", "kernel__gamma"])
def test_a_flat_grid_may_cross_kernels_with_a_parameter_that_only_some_have(gamma):
    grid, cv = {"kernel": ["linear", "rbf"], "C": [0.1, 1]}, StratifiedKFold(2)
    tuned = tune(SoftMargin(), X, Y, grid | {gamma: [0.01, 1]}, cv=cv)
    search = GridSearchCV(SVC(tol=1e-8), grid | {"gamma": [0.01, 1]}, cv=cv).fit(X, Y)
    results = zip(search.cv_results_["params"], search.cv_results_["mean_test_score"], strict=True)
    expected = {(p["kernel"], p["C"], p["gamma"] * (p["kernel"] == "rbf")): s for p, s in results}
    found = tuned.frame.fillna({gamma: 0}).set_index(["kernel", "C", gamma])["cv_mean"]
    assert len(found) == 6
    assert found.to_dict() == pytest.approx(expected)


def test_the_kernel_of_a_dual_has_a_short_name_too():
    tuned = tune(Dual(SoftMargin()), X, Y, {"kernel": ["linear", "rbf"], "gamma": [0.1, 1]}, cv=2)
    assert tuned.frame["kernel"].tolist() == ["linear", "rbf", "rbf"]


def test_a_name_that_no_cell_has_is_still_refused():
    with pytest.raises(DataError, match="has no parameter 'degree'"):
        tune(SoftMargin(), X, Y, {"kernel": ["linear", "rbf"], "gamma": [1], "degree": [2]})


@pytest.mark.parametrize("size", [1, 2])
def test_a_class_with_fewer_rows_than_folds_is_named_and_scored_as_in_scikit_learn(size):
    is_small, grid = np.arange(60) < size, {"C": [0.1, 1]}
    rows, y = X + 10 * is_small[:, None], np.where(is_small, 7, Y[0] == Y)
    with pytest.warns(svmkit.SmallClassWarning, match="Class 7 has fewer than 5") as caught:
        tuned = tune(SoftMargin(), rows, y, grid)
    assert not any("least populated" in str(each.message) for each in caught)
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    with pytest.warns(UserWarning, match="least populated"):
        search = GridSearchCV(SVC(kernel="linear"), grid, cv=cv).fit(rows, y)
    assert np.allclose(tuned.frame["cv_mean"], search.cv_results_["mean_test_score"])


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_class_of_two_rows_may_dwindle_to_one_within_a_fold(scoring):
    y = np.where(np.arange(60) < 2, 7, Y[0] == Y)
    methods = [svmkit.Tuned(SoftMargin(), {"C": [1]}, cv=2, scoring="accuracy")]
    given = {"cv": 3, "scoring": scoring, "class_weight": {7: 5}}
    with pytest.warns(svmkit.SmallClassWarning, match="In 'small': Class 7"):
        study = svmkit.compare_datasets({"small": (X, y)}, methods, **given)
    assert study.failures.empty


@pytest.mark.filterwarnings("ignore::svmkit.SmallClassWarning")
@pytest.mark.parametrize(
    ("y", "given", "message"),
    [
        (np.arange(60) < 1, {}, "Class True has only one row"),
        (Y, {"groups": np.arange(60) % 3}, "5 folds need as many groups, not 3"),
        (np.where(np.arange(60) < 3, 7, Y[0] == Y), {"scoring": "roc_auc_ovo"}, "every class"),
    ],
)
def test_folds_that_cannot_work_are_refused_with_their_cause(y, given, message):
    with pytest.raises(DataError, match=message):
        tune(SoftMargin(), X, y, {"C": [1]}, **given)


def test_other_default_grids():
    few = [rows[:13] for rows in APART]
    assert 0.4 < tune(NuSoftMargin(), *few, cv=3).frame["nu"].max() < 2 * 3 / 13
    strengths = tune(Written(strength=2.0), *APART, cv=2).frame["strength"]
    assert strengths.tolist() == [2 * 4.0**k for k in range(-3, 4)]


def test_the_default_nus_are_feasible_for_one_class_against_the_rest():
    y = np.arange(40) % 4
    tuned = tune(NuSoftMargin(), np.eye(4)[y], y, cv=2, multiclass="ovr", backend="coordinate")
    assert (tuned.frame["status"] == "optimal").all()
    assert tuned.frame["nu"].max() == 0.9 * 2 / 4


def test_a_list_of_grids():
    grids = [{"C": [1, 2]}, {"kernel": ["rbf"], "gamma": [1]}]
    tuned = tune(SoftMargin(), *rings(), grids, cv=2)
    assert tuned.parameters == ("C", "kernel", "gamma")
    assert tuned.best == SoftMargin(kernel=RBF(1))
    assert tuned.plot().figure.canvas.draw() is None
    pyplot.close("all")


def test_a_heat_map_names_the_parameter_that_it_leaves_out():
    grid = {"C": [0.1, 1, 10], "epsilon": [0.1, 1], "gamma": [0.01, 0.1, 1], "intercept": [True]}
    ax = tune(EpsilonSVR(kernel="rbf"), X, X[:, 0], grid, cv=2).plot()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("C", "gamma")
    assert ax.get_title() == "Each point is the best over epsilon"
    pyplot.close("all")


def test_the_plots_show_the_scores():
    tuned = tune(SoftMargin(kernel="rbf"), X, Y, RBF_GRID, cv=2)
    means = tuned.frame.pivot(index="kernel.gamma", columns="C", values="cv_mean")
    assert np.array_equal(tuned.plot().images[0].get_array(), means)
    assert not tuned.plot().get_title()
    assert tuned.plot("C").get_title().endswith("the best over kernel.gamma")
    curve, star = tuned.plot("C").lines
    assert np.array_equal(curve.get_xydata(), np.c_[means.columns, means.max()])
    assert star.get_xydata().tolist() == [[tuned.best.C, tuned.best_score]]
    pyplot.close("all")


def test_the_progress_bar(capsys):
    tune(SoftMargin(), *APART, {"C": [1]}, cv=2)
    assert not capsys.readouterr().err
    tune(SoftMargin(), *APART, {"C": [1]}, cv=2, progress=True)
    assert "Tuning" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": {"D": [1]}}, "no parameter 'D'"),
        ({"grid": {"C": [1, -1]}}, "C must be"),
        ({"grid": {"C": 1}}, "must list the values of C"),
        ({"grid": {"C": []}}, "no value of C"),
        ({"grid": [1, 2]}, "grid must give"),
        ({"grid": {"kernel.gamma": [1]}}, "has no kernel"),
        ({"formulation": OnlyBuilds(), "grid": {"D": [1]}}, "no parameter 'D'. It has: 'C'"),
        ({"formulation": HardMargin()}, "no parameter for a default grid"),
        ({"formulation": SVC()}, "GridSearchCV"),
        ({"cv": 1}, "cv cannot split"),
        ({"cv": [([0, 59], [60])]}, "does not name some of the 60 rows"),
        ({"groups": [1, 2]}, "groups has the shape"),
        ({"groups": [np.nan] * 60}, r"groups\[0\] is missing"),
        ({"groups": np.arange(60) % 2, "cv": KFold(2)}, "one group on both sides"),
        ({"scoring": "best"}, "Unknown scoring"),
        ({"scoring": f1_score}, r"make_scorer\(f1_score\)"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(DataError, match=message):
        tune(**{"formulation": SoftMargin(), "X": X, "y": Y} | changes)


def list_default_values(kernel, X, y):
    with warnings.catch_warnings(action="ignore", category=svmkit.GridEdgeWarning):
        frame = svmkit.tune(SoftMargin(kernel=kernel), X, y, cv=2).frame
    return len(frame), {name: sorted(set(frame[name])) for name in frame if "gamma" in name}


def test_the_default_grid_has_each_gamma_in_the_units_of_its_own_columns():
    X, y = svmkit.datasets.correlated(20, 3)
    X = X * [1, 1000, 1]
    first, second = (list_default_values(RBF(), X[:, [j]], y)[1]["kernel.gamma"] for j in (0, 1))
    nested = OnColumns(OnColumns(RBF(), [0]), [1, 2])
    assert list_default_values(nested, X, y) == (72, {"kernel.base.base.gamma": second})
    views = OnColumns(RBF(), [0]) + OnColumns(RBF(), [1])
    expected = {"kernel.left.base.gamma": first, "kernel.right.base.gamma": second}
    assert list_default_values(views, X, y) == (80, expected)
    assert list_default_values(RBF(0.1) + RBF(10), X, y) == (10, {})
