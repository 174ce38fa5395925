import json
import time
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmkit
from svmkit import DataError, compare
from svmkit import formulations as F
from svmkit.backends import Clarabel
from svmkit.kernels import RBF
from svmkit.study.names.formulations import name_formulation, parse_formulation
from svmkit.study.path import RegularizationPath
from tests.support import run_python

X, y = svmkit.datasets.correlated(60, 3, seed=3)


@pytest.fixture(scope="module")
def table():
    return compare(X, y)


def test_the_default_is_five_on_five(table):
    frame = table.frame.set_index(["formulation", "backend"])
    assert len(frame) == 25
    assert set(frame.loc[["hard-margin", "max-t"], "status"]) == {"not separable"}
    assert (frame["status"] == "optimal").sum() == len(table.models) == 15
    model, row = svmkit.fit(F.SoftMargin(), X, y, "osqp"), frame.loc["soft-margin", "osqp"]
    assert row[["objective", "margin", "n_support", "accuracy"]].tolist() == pytest.approx(
        [model.objective, model.margin, len(model.support), model.score(X, y)]
    )
    assert table.agreement["agree"].all()
    assert table.agreement["certified"].tolist() == [0, 0, 5, 5, 5]


def test_it_prints_within_80_columns_and_as_strict_json(table):
    assert max(map(len, repr(table).splitlines())) <= 80
    assert repr(table).count(" optimal ") == 15
    rows = json.loads(json.dumps(table.records(), allow_nan=False))
    assert (rows[0]["objective"], rows[0]["n_support"]) == (None, None)
    assert isinstance(rows[-1]["n_support"], int)


def test_disagreement_is_shown(table):
    frame = table.frame.copy()
    frame.loc[24, "status"] = "not separable"
    assert "DISAGREE" in repr(type(table)(frame, table.models, table.scoring, table.tol))


def test_the_angle_between_hyperplanes():
    along = [F.SoftMargin(constraints=F.Bounds(lb=w, ub=w)) for w in ([1, 0, 0], [1, 1, 0])]
    result = compare(X, y, [*along, "soft-margin:kernel=rbf"], "clarabel")
    np.testing.assert_allclose(result.frame["angle"], [0, 45, np.nan], atol=1e-9)
    assert result.angles.iloc[1, 0] == pytest.approx(45)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1_macro"])
def test_scaling_is_fitted_inside_each_fold(scoring):
    # With an outlier, a scaling fitted on all rows gives other scores.
    wild = np.vstack([X[:-1], [300, 0, 0]])
    frame = compare(
        wild, y, F.SoftMargin(), "clarabel", scale="standard", cv=4, scoring=scoring
    ).frame
    peer = make_pipeline(StandardScaler(), SVC(kernel="linear", tol=1e-9))
    scores = cross_val_score(
        peer, wild, y, cv=StratifiedKFold(4, shuffle=True, random_state=0), scoring=scoring
    )
    assert frame.loc[0, ["cv_mean", "cv_std"]].tolist() == pytest.approx(
        [scores.mean(), scores.std()]
    )


def test_every_row_gets_the_same_folds():
    def fingerprint(model, X, y):
        return X[0, 0]

    splitter = StratifiedKFold(3, shuffle=True, random_state=np.random.RandomState(0))
    frame = compare(
        X, y, ["soft-margin", "slack-lp"], "clarabel", cv=splitter, scoring=fingerprint
    ).frame
    assert frame["cv_mean"].nunique() == 1


def test_a_precomputed_kernel_is_split_by_rows_and_columns():
    gram = compare(X @ X.T, y, "soft-margin:kernel=precomputed", "clarabel", cv=3).frame
    assert gram["cv_mean"][0] == compare(X, y, "soft-margin", "clarabel", cv=3).frame["cv_mean"][0]


def test_test_rows_are_matched_by_name_and_scaled_like_the_training_rows():
    frame = pd.DataFrame(X * [1, 50, 1] + 9, columns=["a", "b", "c"])
    result = compare(
        frame, y, "soft-margin", "clarabel", scale="range", test=(frame[["c", "a", "b"]], -y)
    )
    assert result.frame["test_score"][0] == pytest.approx(1 - result.frame["accuracy"][0])
    assert (
        result.models["soft-margin", "clarabel"].score(frame[["b", "c", "a"]], y)
        == result.frame["accuracy"][0]
    )


@pytest.mark.parametrize("width", [2, 5])
def test_sparse_test_rows_may_have_another_width(width):
    wide = np.column_stack([X, X[:, :2]])
    result = compare(
        sp.csr_array(X), y, "soft-margin", "clarabel", test=(sp.csr_array(wide[:, :width]), y)
    )
    expected = result.models["soft-margin", "clarabel"].score(X * (np.arange(3) < width), y)
    assert result.frame["test_score"][0] == expected


def test_regression_and_multiclass():
    frame = compare(X, X @ [1, 2, 3], "epsilon-svr:C=100,epsilon=0.001", "clarabel", cv=3).frame
    assert frame.loc[0, ["r2", "cv_mean"]].tolist() == pytest.approx([1, 1], abs=1e-4)
    iris = compare(*svmkit.datasets.load("iris"), ["soft-margin", "dual-soft-margin"], "clarabel")
    assert iris.frame["angle"][1] < 0.1


def test_failures_are_rows_and_names_stay_text():
    class Broken:
        def build(self, X, y):
            raise RuntimeError("<script>")

    result = compare(X, y, {"<b>mine</b>": Broken(), "plain": F.SoftMargin()}, "clarabel", cv=2)
    assert result.frame["status"].tolist() == ["failed", "optimal"]
    html = result._repr_html_()
    assert "&lt;b&gt;mine&lt;/b&gt;: RuntimeError: &lt;script&gt;" in html
    assert "<script>" not in html
    assert "<b>" not in html


def test_a_failed_fold_leaves_no_mean():
    one_class = np.flatnonzero(y > 0)
    row = compare(
        X, y, "soft-margin", "clarabel", cv=[(np.arange(40), np.arange(40, 60)), (one_class, [0])]
    ).frame.loc[0]
    assert np.isnan(row["cv_mean"])
    assert "Fold 2: y has only one class" in row["note"]


def test_zero_weights_are_one_note_and_no_warning():
    result = compare(X, y, F.GammaSoftMargin(1e-5), ["clarabel", "cvxopt"], cv=2)
    assert repr(result).count("w = 0") == 1
    assert result.records()[0]["margin"] is None


def test_a_solvers_import_is_not_on_the_clock(monkeypatch):
    class Slow(Clarabel):
        name, hours = "slow to import", 0

        def run(self, *arguments):
            Slow.hours = 1
            return super().run(*arguments)

    monkeypatch.setattr(time, "perf_counter", lambda: 3600.0 * Slow.hours)
    assert compare(X, y, "soft-margin", Slow()).frame["time"].tolist() == [0]


@pytest.mark.parametrize("pool", ["threading", "loky"])
def test_parallel_jobs_match_serial_ones(pool):
    arguments = (X, y, ["soft-margin", "hard-margin", "gamma-soft-margin:gamma=1e-5"], "clarabel")
    with joblib.parallel_config(pool):
        parallel = compare(*arguments, cv=2, n_jobs=2).frame
    serial, times = compare(*arguments, cv=2).frame, ["time", "solver_time"]
    pd.testing.assert_frame_equal(parallel.drop(columns=times), serial.drop(columns=times))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": X * np.nan}, "NaN in row 0"),
        ({"y": np.ones(60)}, "one class"),
        ({"backends": "gurobi"}, "Unknown backend"),
        ({"formulations": []}, "empty"),
        ({"formulations": ["soft-margin", "epsilon-svr"]}, "cannot share"),
        ({"cv": 50}, "the largest has .* Use fewer folds"),
        ({"cv": 2, "scoring": "acuracy"}, "Unknown scoring"),
        ({"scoring": "f1"}, "needs cv or test"),
        ({"test": (X[:, :2], y)}, "test data: X has 2 columns"),
        ({"test": (X, y.astype(str))}, "No test label"),
        ({"scale": "unit"}, "Unknown scale"),
    ],
)
def test_a_bad_argument_raises_at_once(options, message):
    with pytest.raises(DataError, match=message):
        compare(**{"X": X, "y": y, **options})


@pytest.mark.parametrize(
    ("text", "formulation"),
    [
        ("max-t", F.RobustDiscrimination()),
        ("soft-margin:C=2,kernel=rbf,kernel.gamma=0.5", F.SoftMargin(2.0, kernel=RBF(0.5))),
        ("dual-hard-margin:intercept=false", F.Dual(F.HardMargin(intercept=False))),
        ("l1-soft-margin:C=1e-06,lb=0", F.L1SoftMargin(1e-6, constraints=F.Bounds(lb=0))),
    ],
)
def test_formulations_as_text(text, formulation):
    assert (parse_formulation(text), name_formulation(formulation)) == (formulation, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("svm", "Valid: .*soft-margin"),
        ("soft-margin:c=1", "Valid: C, kernel"),
        ("soft-margin:C=0,5", "'5' is not key=value"),
        ("soft-margin:C=1,C=2", "twice"),
        ("soft-margin:C=big", "C must be a finite number"),
        ("soft-margin:kernel=rbf,gamma=1", r"kernel\.gamma"),
        ("soft-margin:kernel.gamma=1", "needs a kernel"),
        ("soft-margin:kernel=rbf,kernel.degree=2", "Valid: 'gamma'"),
        ("dual-slack-lp", "Dual takes a QP"),
    ],
)
def test_a_bad_text_is_explained(text, message):
    with pytest.raises(DataError, match=message):
        parse_formulation(text)


def test_one_class_is_scored_only_against_outlier_labels():
    X, y = svmkit.datasets.two_blobs()
    assert svmkit.compare(X, y, "one-class:kernel=rbf", "clarabel").frame["accuracy"].isna().all()
    with pytest.raises(svmkit.DataError, match="1 for inliers and -1 for outliers"):
        svmkit.compare(X, None, "one-class:kernel=rbf", "clarabel", test=(X, y))


def test_r2_on_one_row_is_explained_and_the_remedy_works():
    arguments = (X[:8], X[:8, 0], "epsilon-svr", "clarabel")
    result = compare(*arguments, cv=LeaveOneOut())
    assert np.isnan(result.frame["cv_mean"][0])
    assert "Fold 1: R² is undefined on one row" in repr(result)
    assert "scoring='neg_mean_absolute_error'" in result.frame["note"][0]
    result = compare(*arguments, cv=LeaveOneOut(), scoring="neg_mean_absolute_error")
    assert result.frame["cv_mean"][0] < 0


@pytest.mark.parametrize(
    ("formulation", "scoring", "note"),
    [
        ("epsilon-svr", None, "R² is undefined where all targets are equal"),
        ("soft-margin", "roc_auc", "roc_auc is undefined"),
        ("soft-margin", lambda *_: np.nan, "The score is undefined"),
    ],
)
def test_any_undefined_score_is_blank_with_a_note(formulation, scoring, note):
    held_out = np.flatnonzero(y == 1)[:3]
    fold = (np.setdiff1d(np.arange(len(y)), held_out), held_out)
    test = (X[held_out], y[held_out])
    row = compare(X, y, formulation, "clarabel", cv=[fold], test=test, scoring=scoring).frame.loc[0]
    assert row[["cv_mean", "test_score"]].isna().all()
    assert f"Test rows: {note}" in row["note"]
    assert f"Fold 1: {note}" in row["note"]


def test_a_fold_of_weight_zero_has_no_score():
    weight, fold = np.arange(len(y)) >= 5, (np.arange(5, len(y)), np.arange(5))
    result = compare(X, y, "soft-margin", "clarabel", cv=[fold], sample_weight=1.0 * weight)
    assert "Fold 1: Every held-out row has weight zero" in result.frame["note"][0]


def test_it_runs_under_other_joblib_backends():
    code = """
        import joblib, svmkit
        arguments = (*svmkit.datasets.correlated(60, 3), "soft-margin", ["clarabel", "osqp"])
        for backend in ("multiprocessing", "threading"):
            with joblib.parallel_config(backend=backend):
                parallel = svmkit.compare(*arguments, cv=2, n_jobs=2, progress=True)
            serial = svmkit.compare(*arguments, cv=2)
            assert parallel.frame["cv_mean"].equals(serial.frame["cv_mean"]), backend
    """
    run_python(code)


def test_unscaled_columns_stay_as_they_are_in_every_fold():
    wide = X * [1, 100, 0.01]
    options = {"formulations": "soft-margin", "backends": "clarabel", "cv": 3}
    kept = compare(wide, y, scale="standard", unscaled=[0, 1, 2], **options).frame
    columns = ["objective", "cv_mean"]
    pd.testing.assert_frame_equal(kept[columns], compare(wide, y, **options).frame[columns])
    with pytest.raises(DataError, match="from 0 to 2"):
        compare(X, y, scale="standard", unscaled=[3], **options)


def test_an_unknown_margin_and_support_are_blank(monkeypatch):
    model = svmkit.fit(F.SoftMargin(), X, y)
    unknown = replace(model, margin=None, rows=replace(model.rows, is_support=None))
    monkeypatch.setattr("svmkit.study.trials.fit", lambda *_, **__: unknown)
    result = compare(X, y, "soft-margin", "clarabel")
    for frame in (result.frame, RegularizationPath("C", (1.0,), (unknown,)).frame):
        assert frame[["margin", "n_support"]].isna().all(axis=None)
    assert "nan" not in repr(result).lower()
    assert (result.records()[0]["margin"], result.records()[0]["n_support"]) == (None, None)


def test_the_report_has_one_line_for_each_fit_and_the_route_in_its_heading(table):
    lines = repr(table).splitlines()
    assert lines.index("") == 2 + 5 + 25
    assert "gamma-soft-margin (refined; bridged on osqp, qpsolvers)" in lines


def test_the_table_of_solvers_is_written_with_names_as_text(tmp_path):
    result = compare(X, y, {"=a_b|c": F.SoftMargin()}, {"$x": "osqp"}, cv=2)
    row = result.frame.loc[0]
    cells = result.to_latex(tmp_path / "t.tex").splitlines()[4].split(" & ")
    assert cells[:4] == [r"=a\_b\textbar{}c", r"\$x", "optimal", f"{row['objective']:.7g}"]
    digit, power = f"{row['solver_gap']:.0e}".split("e")
    assert cells[6] == rf"${digit} \times 10^{{{int(power)}}}$"
    assert cells[-1] == rf"{100 * row['cv_mean']:.3f}\% \\"
    assert r"| =a\_b\|c | \$x | optimal |" in result.to_markdown()
    result.to_csv(tmp_path / "t.csv")
    read = pd.read_csv(tmp_path / "t.csv", dtype=str).loc[0]
    assert (read["formulation"], float(read["objective"])) == ("'=a_b|c", row["objective"])
