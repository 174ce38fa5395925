"""Exported graphs, run by onnxruntime."""

import json
import sys
from dataclasses import replace
from decimal import Decimal

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import svmkit
from svmkit import DataError, fit, rules, svm
from svmkit import formulations as F
from svmkit import kernels as K
from svmkit.cli import main
from svmkit.model import Scaling
from svmkit.model.calibration import Calibration


def draw(k, n=48, d=3, seed=0):
    """Overlapping classes of positive features, so far from the origin that a fit centres them."""
    y, centres = np.arange(n) % k, np.random.default_rng(k).normal(size=(k, d))
    return np.abs(centres[y] + np.random.default_rng(seed).normal(size=(n, d)) + 6), y


NEW = draw(3, n=200, seed=1)[0]
KERNELS = {
    "none": None,
    "rbf": K.RBF(),
    "narrow rbf": K.RBF(3000.0),
    "polynomial": K.Polynomial(5, 0.01, 0.5),
    "laplacian": K.Laplacian(),
    "chi2": K.ChiSquared(0.7),
    "intersection": K.HistogramIntersection(),
    "sum": 0.3 * K.RBF() + K.Linear(),
    "multiple": (1 / 3) * K.Laplacian(),
    "product": K.RBF(0.2) * K.Polynomial(2, 0.02, 1.0),
    "columns": K.OnColumns(K.RBF(), [2, 0]) + K.OnColumns(K.HistogramIntersection(), [1]),
    "nystroem": K.Nystroem(rank=12),
    "basis": K.Basis(K.Laplacian(), 12),
    "low rank in a sum": 2 * K.Nystroem(rank=12) + K.ChiSquared(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


def run(path, X):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": X}), strict=True))


def call(arguments):
    with pytest.raises(SystemExit) as caught:
        main(arguments)
    return caught.value.code


def assert_agrees(model, X, path, rows=None):
    """The graph on X, against the model on `rows`, which are X unless they are given."""
    assert model.export(path, format="onnx") == (path,)
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    found, rows = run(path, X), X if rows is None else rows
    expected = {"label": model.predict(rows), "scores": model.decision_function(rows)}
    if model.calibration:
        expected["probabilities"] = model.predict_proba(rows)
    assert list(found) == list(expected)
    for name, values in expected.items():
        if name == "label" and model.classes is not None:
            assert found[name].tolist() == values.tolist()
        else:
            assert_allclose(found[name], values, rtol=1e-12, atol=1e-9, strict=True)
    assert_allclose(run(path, X[:1])["scores"], expected["scores"][:1], rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel(name, k, path):
    # With classes of one size the narrow kernel has b = 0, and far rows lie on the boundary.
    X, y = (np.delete(values, [1, 2, 5], axis=0) for values in draw(k))
    assert_agrees(fit(F.SoftMargin(kernel=KERNELS[name]), X, y), np.vstack([NEW, X + 1e-3]), path)


def test_each_pair_casts_a_vote_however_small_its_value(path):
    model = fit(F.SoftMargin(intercept=False), [[1, 0], [0, 1], [-1, -1]], [0, 1, 2])
    assert_agrees(model, np.array([[0, 1e-305], [-1e-305, -1e-305], [0, 0]]), path)


@pytest.mark.parametrize("coef0", [0.0, 1.0])
@pytest.mark.usefixtures("unbatched")
def test_the_weights_of_monomials(coef0, path):
    X, y = draw(2, n=600)
    model = fit(F.SoftMargin(kernel=K.Polynomial(3, 0.3, coef0)), X - 6, y)
    assert isinstance(model.function.kernel, K.Monomials)
    assert_agrees(model, NEW - 6, path)


def test_a_precomputed_kernel(path):
    X, y = draw(3)
    kernel = K.RBF(0.3)
    assert_agrees(fit(F.SoftMargin(kernel="precomputed"), kernel(X, X), y), kernel(NEW, X), path)


@pytest.mark.parametrize("name", [name for name in KERNELS if "narrow" not in name])
def test_a_ball_with_each_kernel(name, path):
    X = draw(3)[0]
    assert_agrees(fit(F.SVDD(0.3, kernel=KERNELS[name]), X), np.vstack([NEW, X]), path)


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (F.SoftMargin, {}),
        (F.SoftMargin, {"multiclass": "ovr"}),
        (F.CrammerSinger, {}),
        (F.TwinSVM, {}),
        (F.Ordinal, {}),
    ],
    ids=["pairs", "rest", "joint", "planes", "thresholds"],
)
@pytest.mark.filterwarnings("ignore::svmkit.FlatCalibrationWarning")
def test_each_way_to_decide_with_and_without_probabilities(kind, options, k, kernel, path):
    X, y = draw(k)
    model = fit(kind(kernel=kernel), X, y, probability=True, scale="standard", **options)
    assert_agrees(model, NEW, path)
    assert_agrees(model.without_probabilities(), NEW, path)


def test_thresholds_in_another_order_than_the_labels(path):
    assert_agrees(fit(F.Ordinal(order=[2, 0, 1]), *draw(3)), NEW, path)


def test_a_quadratic_rule(path):
    model = fit(F.SoftMargin(), *draw(2))
    Q = np.random.default_rng(0).normal(size=(3, 3)) / 100
    assert_agrees(replace(model, rule=rules.Quadratic(Q, model.w, model.b)), NEW, path)


@pytest.mark.parametrize("formulation", [F.EpsilonSVR(), F.NuSVR(kernel="rbf")], ids=repr)
def test_regression(formulation, path):
    X = draw(3)[0]
    assert_agrees(fit(formulation, X, np.sin(X).sum(axis=1) + 100), NEW, path)


@pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")
def test_a_model_without_support_vectors(path):
    X = draw(3)[0]
    model = fit(F.EpsilonSVR(epsilon=10, kernel="rbf"), X, X[:, 0])
    assert not len(model.function.coefficients)
    assert_agrees(model, NEW, path)


@pytest.mark.parametrize("kernel", [None, "rbf", "laplacian"])
def test_one_class_keeps_the_rows_on_its_boundary(kernel, path):
    X = draw(3)[0]
    model = fit(F.OneClass(0.3, kernel=kernel), X)
    assert (model.decision_function(X) == 0).any()
    assert_agrees(model, np.vstack([X, NEW]), path)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("break_ties", [False, True])
@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.filterwarnings("ignore::svmkit.FlatCalibrationWarning")
def test_the_labels_of_svc_on_discrete_rows_with_ties(k, break_ties, kernel, path):
    random = np.random.default_rng(3)
    X, y = random.integers(3, size=(60, 3)).astype(float), random.integers(k, size=60)
    # Only a refined w is so exact that the rows on a boundary lie well within rounding of it.
    options = {"backend": "qpsolvers"} if kernel == "linear" else {}
    estimator = svm.SVC(kernel=kernel, break_ties=break_ties, probability=True, **options).fit(X, y)
    grid = np.indices((5, 5, 5)).reshape(3, -1).T / 2
    estimator.model_.export(path)
    found = run(path, grid)
    assert_allclose(found["scores"], estimator.decision_function(grid), atol=1e-9)
    assert_allclose(found["probabilities"], estimator.predict_proba(grid), atol=1e-9)
    # Scores that are equal but for rounding leave the choice to that.
    top = np.sort(found["scores"].reshape(len(grid), -1))
    is_clear = top[:, -1] - top[:, -2] > 1e-9 if break_ties and k > 2 else slice(None)
    assert_array_equal(found["label"][is_clear], estimator.predict(grid)[is_clear])


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_many_classes_take_no_more_room_than_their_support_vectors(kernel, path):
    X, y = draw(30, n=90, d=200)
    model = fit(F.SoftMargin(kernel=kernel), X, y, "coordinate")
    sigmoids = Calibration("coupling", np.linspace(1, 30, 435), np.linspace(-1, 1, 435))
    assert_agrees(replace(model, calibration=sigmoids), draw(30, d=200, seed=1)[0], path)
    assert path.stat().st_size < 2 * X.nbytes


@pytest.mark.parametrize("spread", [1 / 3, 1 + 2e-8])
def test_one_feature_keeps_double_precision(spread, path):
    """onnxruntime's optimiser reads some single numbers as float32."""
    X, y = draw(2, d=1)
    scaling = Scaling("standard", np.array([6.0]), np.array([spread]))
    for kernel in (None, spread * K.RBF(spread)):
        model = fit(F.SoftMargin(10, kernel=kernel), scaling(X), y).with_input(scaling)
        assert_agrees(model, 10 * X - 54, path)


@pytest.mark.parametrize("kernel", [None, "rbf", "poly", "laplacian"])
def test_sparse_support_vectors(kernel, path):
    X, y = draw(3)
    X, new = (np.pad(M / 6, [(0, 0), (5, 400)]) for M in (X, NEW[:20]))
    new[:, 0] = 0.5
    assert_agrees(fit(F.SoftMargin(kernel=kernel), sp.csr_array(X), y), new, path)
    assert kernel == "laplacian" or path.stat().st_size < X.nbytes / 10


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_a_model_of_hashed_features_takes_dense_rows(kernel, path):
    X, y = draw(3)
    wide = [
        sp.csr_array(
            (M.ravel(), np.resize(columns, M.size), range(0, M.size + 1, 3)), (len(M), 2**17)
        )
        for M, columns in ((X, [5, 99, 70_000]), (NEW[:6], [5, 99, 70_000, 5, 6, 99]))
    ]
    assert_agrees(
        fit(F.SoftMargin(kernel=kernel), wide[0], y, scale="maxabs"),
        wide[1].toarray(),
        path,
        wide[1],
    )


@pytest.mark.parametrize(
    "labels",
    [["b", "é", "=a"], [True, False], [-0.5, 2.5], [2**40, 7, -1], np.array([3, 1], np.uint8)],
    ids=str,
)
def test_labels_keep_their_values(labels, path):
    X, y = draw(len(labels))
    model = fit(F.SoftMargin(), X, np.asarray(labels)[y])
    assert_agrees(model, NEW, path)
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    assert json.loads(metadata["classes"]) == model.classes.tolist()


def test_a_table_goes_from_the_command_line_to_a_graph(tmp_path, path, capsys):
    X, y = draw(3, n=60)
    frame = pd.DataFrame(
        {"size": X[:, 0], "mass": 1000 * X[:, 1], "site": np.where(X[:, 2] > 6, "n", "s")}
    )
    frame.loc[::7, "mass"] = np.nan
    table, saved = str(tmp_path / "t.csv"), str(tmp_path / "m.svm")
    frame.assign(kind=np.array(["a", "b", "c"])[y]).to_csv(table, index=False)
    options = ["--one-hot", "site", "--impute", "median", "--scale", "standard", "--probability"]
    assert not call(["fit", table, "-f", "soft-margin:kernel=rbf", *options, "-o", saved])
    capsys.readouterr()
    assert not call(["export", saved, "-o", str(path)])
    assert "4 float64 features" in capsys.readouterr().out
    assert sorted(file.name for file in tmp_path.iterdir()) == ["m.onnx", "m.svm", "t.csv"]

    model = svmkit.load(saved)
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    encoded = pd.get_dummies(frame, prefix_sep="=")[json.loads(metadata["features"])]
    assert_array_equal(run(path, encoded.to_numpy(float))["label"], model.predict(frame))
    assert_agrees(model, encoded.to_numpy(float), path, frame)


@pytest.mark.parametrize(("value", "impute"), [(np.nan, None), (np.inf, None), (-np.inf, "mean")])
@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_a_row_that_the_model_refuses_gets_no_label(kernel, value, impute, path):
    fit(F.SoftMargin(kernel=kernel), *draw(3), impute=impute).export(path)
    X = NEW.copy()
    X[7, 1] = value
    with pytest.raises(Exception, match="X has a missing or infinite value"):
        run(path, X)


@pytest.mark.parametrize("name", ["chi2", "intersection", "columns", "low rank in a sum"])
def test_a_negative_count_gets_no_label(name, path):
    model, X = fit(F.SoftMargin(kernel=KERNELS[name]), *draw(3)), NEW.copy()
    model.export(path)
    X[7, 1] = -1
    for predict in (model.predict, lambda X: run(path, X)):
        with pytest.raises(Exception, match="takes no negative features"):
            predict(X)


class Shifted(K.RBF):
    def __call__(self, X, landmarks):
        return super().__call__(X, landmarks) + 1


def fit_with(kernel=None, labels=(0, 1, 2)):
    X, y = draw(3)
    return fit(F.SoftMargin(kernel=kernel), X, np.array(labels)[y])


def fit_own_rule():
    model = fit(F.SoftMargin(), *draw(2))
    return replace(model, rule=rules.Custom(lambda X: X[:, 0], model.w, model.b))


def fit_too_wide():
    X, y = draw(2)
    return fit(F.SoftMargin(kernel="laplacian"), sp.csr_array(X - 6), y).widened(10**8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fit_with(lambda A, B: A @ B.T), "cannot hold the kernel"),
        (lambda: fit_with(K.Linear() + Shifted(0.5)), "cannot hold the kernel Shifted"),
        (lambda: fit(F.SoftMargin(kernel="spectrum"), ["aaaa", "cccc"], [0, 1]), "Spectrum"),
        (fit_own_rule, "rule of your own"),
        (lambda: fit_with(labels=np.arange(3).astype("datetime64[ns]")), "labels such as"),
        (lambda: fit_with(labels=[10**30 + k for k in range(3)]), "labels such as"),
        (lambda: fit_with(labels=list(map(Decimal, range(3)))), "labels such as"),
        (fit_too_wide, "at most 2 GB"),
    ],
)
def test_what_a_graph_cannot_hold_leaves_the_folder_as_it_was(make, message, path):
    path.write_text("old")
    with pytest.raises(DataError, match=message):
        make().export(path, format="onnx")
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_refusal_names_only_the_formats_that_would_do(path):
    for model, format, others in [
        (fit_with("laplacian"), "libsvm", '"onnx"'),
        (fit_with("laplacian"), "liblinear", '"onnx"'),
        (fit_with("rbf"), "liblinear", '"libsvm" or "onnx"'),
        (fit_with(labels=list(map(Decimal, range(3)))), "onnx", '"libsvm"'),
    ]:
        with pytest.raises(DataError, match=rf"\. It can be exported with format={others}\.$"):
            model.export(path, format)
    with pytest.raises(DataError, match="does not have the kernel") as caught:
        fit_with(lambda A, B: A @ B.T).export(path, "libsvm")
    assert "format=" not in str(caught.value)


def test_without_the_package_the_error_says_how_to_get_it(path, monkeypatch, capsys):
    fit_with().save(saved := path.with_suffix(".svm"))
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert call(["export", str(saved), "-o", str(path)])
    assert "pip install onnx" in capsys.readouterr().err
    assert not path.exists()


@pytest.mark.parametrize(
    ("format", "kind"),
    [("onnx", "an ONNX graph"), ("libsvm", "a LIBSVM model"), ("liblinear", "a LIBLINEAR model")],
)
def test_an_exported_file_that_is_given_to_predict_is_named(format, kind, path, capsys):
    fit(F.SoftMargin(), *draw(2)).export(path, format)
    assert call(["predict", str(path), "iris"])
    assert f"is {kind}, which" in capsys.readouterr().err
