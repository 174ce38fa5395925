"""From a table with gaps, text, ids and weights to its predictions."""

import csv
import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import svmkit
from svmkit.datasets import loading
from svmkit.datasets.formats import lines
from svmkit.formulations import SoftMargin

GALLERY = Path(__file__).parents[2] / "examples" / "gallery.py"
FIT = "--label kind --drop id --one-hot text --impute median --scale standard -o m.svm"


def make_table(n=60):
    rng, kind = np.random.default_rng(0), np.arange(n) % 3
    table = pd.DataFrame(
        {
            "id": [f"{i:05}" for i in range(n)],
            "mass": kind + rng.normal(size=n) / 2,
            "site": rng.choice(["north", "south"], n),
            "kind": np.array(["a", "b", "c"])[kind],
        }
    )
    table.loc[::7, "mass"] = table.loc[::11, "site"] = None
    return table


@pytest.fixture
def table(run):
    table = make_table()
    table.to_csv("t.csv", index=False)
    return table


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_penguins_go_from_parquet_to_probabilities(run, data_dir):
    penguins = pd.read_csv(data_dir / "csv" / "penguins.csv")
    penguins.assign(id=[f"N{i}" for i in range(344)]).to_parquet("p.parquet")
    run("fit p.parquet --probability", FIT.replace("kind", "species"))
    run("predict m.svm p.parquet --keep id -o out.parquet")
    out = pd.read_parquet("out.parquet")
    assert out["id"].tolist() == [f"N{i}" for i in range(344)]
    found = out[["proba_Adelie", "proba_Chinstrap", "proba_Gentoo"]]
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert ("proba_" + out["label"] == found.idxmax(axis=1)).all()
    assert (out["label"] == penguins["species"]).mean() > 0.98
    np.testing.assert_allclose(svmkit.load("m.svm").predict_proba(penguins), found)


def test_the_report_has_the_confusion_matrix(run, table):
    run("fit t.csv", FIT)
    done = run("predict m.svm t.csv")
    predicted = pd.read_csv(io.StringIO(done.out))["label"]
    precision, recall, _, total = metrics.precision_recall_fscore_support(
        table["kind"], predicted, average=None
    )
    matrix = metrics.confusion_matrix(table["kind"], predicted)
    assert [line.split() for line in done.err.splitlines()[-4:]] == [
        ["label", "a", "b", "c", "total", "precision", "recall"],
        *(
            [label, *map(str, matrix[k]), str(total[k]), f"{precision[k]:.3f}", f"{recall[k]:.3f}"]
            for k, label in enumerate("abc")
        ),
    ]


def test_a_regression_reports_its_errors(run, table):
    run("fit t.csv -f epsilon-svr --drop-missing", FIT.replace("kind", "mass"))
    done = run("predict m.svm t.csv")
    miss = (pd.read_csv(io.StringIO(done.out))["prediction"] - table["mass"]).dropna()
    assert f"RMSE {np.sqrt((miss**2).mean()):.6g}, MAE {miss.abs().mean():.6g}." in done.err


def test_a_new_category_is_scored_as_none_of_the_known(run, table):
    run("fit t.csv", FIT)
    Path("new.csv").write_text("mass,site\n1,east\n1,north\n1,west\n")
    assert "pass --unknown ignore" in run("predict m.svm new.csv", status=1).err
    done = run("predict m.svm new.csv --unknown ignore")
    assert "unknown category in 2 rows, such as 'east' in 'site': 1, 3." in done.err
    model = svmkit.load("m.svm")
    expected = model.decision_function([[1, 0, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]])
    np.testing.assert_allclose(pd.read_csv(io.StringIO(done.out)).filter(like="score"), expected)
    frame = pd.read_csv("new.csv")
    np.testing.assert_allclose(model.decision_function(frame, unknown="ignore"), expected)


def test_kept_columns_are_unchanged_and_no_formulas(run, table):
    run("fit t.csv", FIT)
    ids = ["007", "1e3", "NA", "", " a,b ", "e\u0301", "12345678901234567890", "=1+1", "@a", "-2+3"]
    new = pd.DataFrame({"mass": 1.0, "site": "north", "=id": ids, "label": "x"})
    new.to_csv("new.csv", index=False, quoting=csv.QUOTE_ALL)
    header, *rows = read_csv(run("predict m.svm new.csv --keep =id,label").out)
    assert header[:4] == ["row", "'=id", "input_label", "label"]
    assert [row[1] for row in rows] == [*ids[:7], "'=1+1", "'@a", "'-2+3"]
    run("predict m.svm new.csv --keep =id -o out.parquet")
    assert pd.read_parquet("out.parquet")["=id"].tolist() == ids


def test_kept_parquet_columns_keep_their_types(run, table):
    run("fit t.csv", FIT)
    kept = {"n": pd.array([2**60 + 1, None], "Int64"), "note": ["a\r=1", None]}
    pd.DataFrame({"mass": 1.0, "site": "north", **kept}).to_parquet("new.parquet")
    rows = read_csv(run("predict m.svm new.parquet --keep n,note").out)
    assert [row[1:3] for row in rows[1:]] == [[str(2**60 + 1), "a\r=1"], ["", ""]]
    run("predict m.svm new.parquet --keep n -o out.parquet")
    out = pd.read_parquet("out.parquet", dtype_backend="numpy_nullable")
    assert out["n"].array.equals(kept["n"])


def test_a_weight_is_as_many_copies(run, table):
    counts = np.arange(len(table)) % 4
    table.assign(n=counts).to_csv("weighted.csv", index=False)
    table.loc[table.index.repeat(counts)].to_csv("copies.csv", index=False)
    run("fit weighted.csv --weight n", FIT)
    weighted = svmkit.load("m.svm")
    run("fit copies.csv", FIT)
    copied = svmkit.load("m.svm")
    assert weighted.schema.imputation.values == pytest.approx(copied.schema.imputation.values)
    assert weighted.objective == pytest.approx(copied.objective, rel=1e-6)
    options = FIT.removesuffix("-o m.svm")
    (row,) = json.loads(
        run("compare weighted.csv --weight n -f soft-margin -b auto --json", options).out
    )
    assert row["objective"] == pytest.approx(copied.objective, rel=1e-6)


def test_compare_imputes_inside_each_fold():
    table = make_table()
    X, y = table[["mass"]].to_numpy(), table["kind"].to_numpy() == "a"
    train, held = np.arange(20), np.arange(20, 60)
    seen = []

    def score(model, X, y):
        seen.extend(model.schema.imputation.values)
        return model.score(X, y)

    svmkit.compare(X, y, SoftMargin(), "auto", impute="mean", cv=[(train, held)], scoring=score)
    assert seen == pytest.approx([np.nanmean(X[train])])


def test_side_data_is_no_feature_and_is_not_needed_to_predict(run, table):
    table.assign(kind=table["kind"] == "a", age=np.arange(60) % 5).to_csv("s.csv", index=False)
    fair = f"{GALLERY}:Fair"
    run("fit s.csv --side protected=age", FIT, "-f", Path(fair))
    assert svmkit.load("m.svm").schema.layout.inputs == ("mass", "site")
    table[["mass", "site"]].to_csv("new.csv", index=False, na_rep="NA")
    assert len(read_csv(run("predict m.svm new.csv").out)) == 61
    options = FIT.replace("-o m.svm", "--side protected=age --cv 2 -b auto --json")
    (row,) = json.loads(run("compare s.csv", options, "-f", Path(fair)).out)
    assert row["cv_mean"] > 0.7
    assert "No formulation takes the side data 'z'" in run("fit s.csv --side z=age", FIT).out


def test_residuals_are_never_called_a_gap(run, monkeypatch):
    monkeypatch.setattr(svmkit.Certificate, "rests_on", "residuals")
    certified = run("fit two_blobs").out.splitlines()[3]
    assert "worst residual" in certified
    assert "gap" not in certified
    out = run("compare two_blobs -f soft-margin -b clarabel").out
    assert [line.split()[3][-1] for line in out.splitlines() if " optimal " in line] == ["*"]
    assert "* The worst residual, and not a duality gap." in out


def test_a_joint_model_is_compared_by_the_planes_between_its_classes(run):
    command = "compare overlapping -f soft-margin -b clarabel --json -f"
    rows = json.loads(run(command, Path(f"{GALLERY}:Multinomial")).out)
    assert rows[1]["angle"] < 5


@pytest.mark.parametrize("name", ["long.csv", "long.parquet", "long.txt"])
def test_runs_of_rows_give_what_the_whole_file_does(run, table, monkeypatch, name):
    long, options = make_table(900), "--unknown ignore --drop-missing --keep id"
    long.loc[200:650, "mass"] = long.loc[800:, "mass"] = None
    long.loc[[5, 705], "site"], long.loc[:199, "kind"] = "east", None
    long.to_csv("long.csv", index=False)
    long.astype({"id": "category"}).to_parquet("long.parquet")
    run("fit t.csv --probability", FIT)
    if name == "long.txt":
        rows = [f"{i % 2} {1 + i % 2 + (i == 500) * 5}:{1 + i % 3}\n" for i in range(900)]
        Path("t.txt").write_text("".join(rows[:20]))
        Path(name).write_text("".join(rows) + "# the end\n")
        options = ""
        run("fit t.txt -f soft-margin:kernel=rbf -o m.svm")
    whole = run("predict m.svm", name, options)
    monkeypatch.setattr(loading, "_MOST_RUN_ROWS", 200)
    assert run("predict m.svm", name, options).err == whole.err
    run("predict m.svm", name, options, "-o out.parquet")
    expected = pd.read_csv(io.StringIO(whole.out), dtype={"id": str})
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, check_dtype=False)


def test_a_late_fault_names_its_row_and_leaves_no_file(run, table, monkeypatch):
    run("fit t.csv", FIT)
    monkeypatch.setattr(loading, "_MOST_RUN_ROWS", 200)
    Path("new.csv").write_text("mass,site\n" + "1,north\n" * 450 + "heavy,north\n")
    assert "row 451 (line 452)" in run("predict m.svm new.csv -o out.parquet", status=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["m.svm", "new.csv", "t.csv"]


def test_memory_does_not_grow_with_the_rows(run, table, monkeypatch):
    run("fit t.csv", FIT)
    monkeypatch.setattr(loading, "_MOST_RUN_ROWS", 500)
    monkeypatch.setattr(lines, "_SHORTEST_BLOCK", 2_000)
    monkeypatch.setattr(lines, "_LONGEST_BLOCK", 2_000)
    peaks = []
    for n in (2_000, 12_000):
        Path("new.csv").write_text("mass,site,kind\n" + "1,north,a\n" * n)
        tracemalloc.start()
        run("predict m.svm new.csv -o out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_an_ordered_category_in_parquet_orders_the_classes(run):
    grades = ["low", "mid", "high"]
    grade = pd.Categorical(np.repeat(grades, 2), grades, ordered=True)
    pd.DataFrame({"x": [0, 1, 5, 6, 10, 11], "grade": grade}).to_parquet("t.parquet")
    assert "Accuracy 100.000%" in run("fit t.parquet -f ordinal").out
