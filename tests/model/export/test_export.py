"""Exported files, read by LIBSVM and LIBLINEAR themselves."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from liblinear import liblinearutil
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, make_blobs

import svmkit
from svmkit import DataError, fit, rules
from svmkit.cli import main
from svmkit.formulations import SVDD, EpsilonSVR, L1SoftMargin, NuSoftMargin, OneClass, SoftMargin
from svmkit.formulations.crammer_singer import CrammerSinger
from svmkit.formulations.weston_watkins import WestonWatkins
from svmkit.kernels import RBF, Basis, Nystroem, Polynomial
from svmkit.model import Scaling

needs_programs = pytest.mark.skipif(
    not (shutil.which("svm-scale") and shutil.which("svm-predict")),
    reason="no svm-scale and svm-predict: install libsvm-tools",
)
KERNELS = [None, RBF(0.3), Polynomial(3, 0.1, 1.0)]


def blobs(classes):
    """Overlapping classes with some zeros, and so far from the origin that a fit centres them."""
    X, y = make_blobs(60, centers=2.5 * np.eye(4, 3)[:classes], random_state=0)
    return np.where(np.abs(X) < 0.1, 0.0, X + 5), y


def predict_with(format, path, X):
    """The other program's labels and decision values."""
    rows = [{j: value for j, value in enumerate(row, 1) if value} for row in X.tolist()]
    if format == "libsvm":
        labels, _, values = svmutil.svm_predict([], rows, svmutil.svm_load_model(str(path)), "-q")
    else:
        labels, _, values = liblinearutil.predict(
            [], rows, liblinearutil.load_model(str(path)), "-q"
        )
    return np.array(labels), np.array(values).squeeze()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.model"


def assert_same(model, format, path, X):
    assert model.export(path, format=format) == (path,)
    labels, values = predict_with(format, path, X)
    scores = model.decision_function(X)
    assert_allclose(values, scores, atol=1e-9)
    clear = np.abs(scores) > 1e-9 if model.task == "one-class" else slice(None)
    assert_allclose(labels[clear], model.predict(X)[clear], atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("kind", [SoftMargin, NuSoftMargin, EpsilonSVR, OneClass])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_libsvm_gives_the_same_values_and_labels(kind, kernel, form, path):
    X, y = blobs(2)
    model = fit(kind(kernel=kernel), form(X), None if kind is OneClass else 4 * y + 3)
    assert_same(model, "libsvm", path, X)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_libsvm_gives_the_values_of_each_pair(kernel, path):
    X, y = blobs(4)
    model = fit(SoftMargin(kernel=kernel), X, 2 * y - 3)
    model.export(path)
    labels, values = predict_with("libsvm", path, X)
    pairs = np.column_stack([part.decision_function(X) for part in model.models.values()])
    assert_allclose(values, -pairs, atol=1e-9)
    votes = np.sort(np.round(model.decision_function(X)))
    untied = votes[:, -1] > votes[:, -2]
    assert untied.sum() > 50
    assert_array_equal(labels[untied], model.predict(X)[untied])


def test_a_support_vector_of_several_pairs_is_written_once(path):
    X, y = blobs(4)
    model = fit(SoftMargin(kernel=RBF(0.3)), X, y)
    model.export(path)
    assert svmutil.svm_load_model(str(path)).get_nr_sv() == len(model.support)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_precomputed_kernel_keeps_the_numbers_of_the_training_rows(classes, path):
    X, y = blobs(classes)
    K, weight = RBF(0.3)(X, X), np.arange(len(y)) % 3
    model = fit(SoftMargin(kernel="precomputed"), K, y, sample_weight=weight)
    model.export(path)
    rows = np.column_stack([np.zeros(len(K)), K]).tolist()
    labels, _, _ = svmutil.svm_predict([], rows, svmutil.svm_load_model(str(path)), "-q")
    assert_array_equal(labels, model.predict(K))


@pytest.mark.parametrize(
    "formulation", [SVDD(0.3, kernel=RBF(0.3)), CrammerSinger(), CrammerSinger(kernel=RBF(0.3))]
)
def test_libsvm_holds_a_rule_that_comes_to_one_sum(formulation, path):
    X, y = blobs(2)
    model = fit(formulation, X, None if formulation.task == "one-class" else y)
    assert_same(model, "libsvm", path, X)


@pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")
@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_a_model_without_support_vectors(kernel, path):
    X, y = blobs(2)
    assert_same(fit(EpsilonSVR(epsilon=5, kernel=kernel), X, y), "libsvm", path, X)


@pytest.mark.parametrize(
    ("formulation", "classes"),
    [
        (SoftMargin(), 2),
        (SoftMargin(intercept=False), 2),
        (L1SoftMargin(), 4),
        (CrammerSinger(), 2),
        (CrammerSinger(), 4),
        (WestonWatkins(), 3),
        (EpsilonSVR(), 4),
        (OneClass(), 2),
    ],
    ids=repr,
)
def test_liblinear_gives_the_same_values_and_labels(formulation, classes, path):
    X, y = blobs(classes)
    y = None if formulation.task == "one-class" else 2 * y - 1
    assert_same(fit(formulation, X, y, multiclass="ovr"), "liblinear", path, X)


@pytest.mark.parametrize(
    ("classes", "numbers"),
    [
        (["cat", "dog"], [0, 1]),
        ([False, True], [0, 1]),
        ([-1.0, 1.0], [-1, 1]),
        ([0.5, 1.5], [0, 1]),
        (["10", "9"], [10, 9]),
        (["01", "1"], [0, 1]),
        ([1, 2**31], [0, 1]),
    ],
)
@pytest.mark.parametrize("format", ["libsvm", "liblinear"])
def test_labels_that_are_no_whole_numbers_become_positions(classes, numbers, format, path):
    X, y = blobs(2)
    model = fit(SoftMargin(), X, np.array(classes)[y])
    model.export(path, format)
    expected = np.array(numbers)[(model.decision_function(X) > 0).astype(int)]
    assert_array_equal(predict_with(format, path, X)[0], expected)


@pytest.mark.parametrize(
    ("formulation", "scheme", "format", "message"),
    [
        (SoftMargin(kernel="rbf"), "ovr", "libsvm", 'one-vs-rest.*multiclass="ovo"'),
        (SoftMargin(kernel="rbf"), "ovr", "liblinear", 'one-vs-rest.*multiclass="ovo"'),
        (CrammerSinger(kernel="rbf"), "ovo", "libsvm", "joint multiclass"),
        (SoftMargin(), "ovr", "libsvm", 'format="liblinear"'),
        (CrammerSinger(), "ovo", "libsvm", 'format="liblinear"'),
        (SoftMargin(), "ovo", "liblinear", 'format="libsvm"'),
        (SoftMargin(kernel="rbf"), "ovo", "liblinear", "no kernels"),
        (SoftMargin(kernel=lambda A, B: A @ B.T), "ovo", "libsvm", "does not have the kernel"),
        (SVDD(), "ovo", "libsvm", "rule Ball"),
        (SoftMargin(), "ovo", "pmml", "Unknown format"),
    ],
)
def test_what_a_format_cannot_hold_leaves_the_folder_as_it_was(
    formulation, scheme, format, message, path
):
    X, y = blobs(3)
    model = fit(formulation, X, None if formulation.task == "one-class" else y, multiclass=scheme)
    path.write_text("old")
    with pytest.raises(DataError, match=message):
        model.with_input(Scaling.fitted("range", X)).export(path, format)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", [2 * Nystroem(RBF(0.3), 12), 0.5 * Basis(3 * RBF(0.3), 12)])
def test_a_multiple_of_a_low_rank_kernel(kernel, classes, path):
    X, y = blobs(classes)
    model = fit(SoftMargin(kernel=kernel), X, y)
    model.export(path)
    values = model.evaluate_functions(X).reshape(len(X), -1) * (1 if classes == 2 else -1)
    assert_allclose(np.reshape(predict_with("libsvm", path, X)[1], values.shape), values, atol=1e-9)


def test_a_rule_is_never_exported_as_its_function(path):
    X, y = blobs(2)
    model = fit(SoftMargin(), X, y)
    with pytest.raises(DataError, match="rule Quadratic"):
        replace(model, rule=rules.Quadratic(np.eye(3), model.w)).export(path)


def test_no_model_is_written_without_its_ranges(path):
    X, y = blobs(2)
    model = fit(SoftMargin(), X, y).with_input(Scaling.fitted("range", X))
    path.with_name("m.model.range").mkdir()
    with pytest.raises(DataError, match=r"m\.model\.range is not a file"):
        model.export(path)
    assert not path.exists()


def run_programs(data, path):
    """svm-predict's output, after svm-scale if the model has ranges."""
    ranges, scaled, output = (path.with_name(name) for name in ("m.model.range", "scaled", "out"))
    if ranges.exists():
        with scaled.open("w") as stream:
            subprocess.run(["svm-scale", "-r", ranges, data], stdout=stream, check=True)
        data = scaled
    subprocess.run(["svm-predict", "-q", data, path, output], check=True)
    return np.loadtxt(output)


@needs_programs
@pytest.mark.parametrize("kind", ["standard", "range", "maxabs"])
def test_svm_scale_does_what_the_scaling_does(kind, path):
    X, y = blobs(3)
    X = np.column_stack([X, np.full(len(X), 7.0), np.zeros(len(X)), y == 1])
    scaling = Scaling.fitted(kind, X, unscaled=[5])
    model = fit(EpsilonSVR(kernel="rbf"), scaling(X), y).with_input(scaling)
    assert model.export(path) == (path, path.with_name("m.model.range"))
    # Beyond the training ranges, and not constant where the training rows were.
    new, data = np.vstack([X, 1.5 * X[::-1] + 1]), path.with_name("new")
    dump_svmlight_file(new, np.zeros(len(new)), str(data), zero_based=False)
    predicted = run_programs(data, path)
    scaled, _ = load_svmlight_file(path.with_name("scaled"), n_features=6, zero_based=False)
    # svm-scale prints six digits.
    assert_allclose(scaled.toarray(), scaling(new), rtol=5e-6, atol=1e-12)
    assert_allclose(predicted, model.predict(new), atol=1e-5)


@needs_programs
def test_libsvm_predicts_svmguide1_as_svmkit_does(data_dir, path):
    train, test = (data_dir / "libsvm" / name for name in ("svmguide1", "svmguide1.t"))
    saved = str(path.with_name("m.svm"))
    problem = "soft-margin:C=2,kernel=rbf,kernel.gamma=2"
    run("fit", train, "-f", problem, "--scale", "range", "-o", saved)
    run("export", saved, "-o", path)
    X, y = load_svmlight_file(test)
    predicted = run_programs(test, path)
    assert_array_equal(predicted, svmkit.load(saved).predict(X))
    assert (predicted == y).sum() == 3875


def run(*arguments, status=0):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == status


def test_indices_from_0_are_kept_where_the_program_reads_them(path, capsys):
    X, y = blobs(2)
    data, saved = path.with_name("data.svmlight"), path.with_name("m.svm")
    dump_svmlight_file(X, y, str(data), zero_based=True)
    run("fit", data, "-f", "soft-margin:kernel=rbf", "-o", saved)
    run("export", saved, "-o", path)
    rows = svmutil.svm_read_problem(str(data))[1]
    values = svmutil.svm_predict([], rows, svmutil.svm_load_model(str(path)), "-q")[2]
    assert_allclose(np.ravel(values), svmkit.load(saved).decision_function(X), atol=1e-9)
    assert "Add 1" not in capsys.readouterr().out
    run("fit", data, "-o", saved)
    run("export", saved, "-o", path, "--format", "liblinear")
    assert "Add 1 to each index" in capsys.readouterr().out


def test_the_command_says_what_the_labels_mean_and_spares_its_input(path, capsys):
    X, y = blobs(3)
    saved = path.with_name("m.model.range")
    model = fit(SoftMargin(), X, np.array(["a", "b\x1b[2J", "c"])[y], multiclass="ovr")
    model.save(saved)
    run("export", saved, "-o", path, status=1)
    assert "exported with --format liblinear or onnx." in capsys.readouterr().err
    run("export", saved, "-o", path, "--format", "liblinear")
    assert r"0 is 'a', 1 is 'b\x1b[2J', 2 is 'c'" in capsys.readouterr().out
    model.with_input(Scaling.fitted("range", X)).save(saved)
    run("export", saved, "-o", path, "--format", "liblinear", status=1)
    assert "is an input of this command" in capsys.readouterr().err


@pytest.mark.parametrize("sizes", [[1, 1, 1], [1e-3, 1e-3, 1e-3], [1e3, 1e3, 1e3], [1, 30, 0.03]])
@pytest.mark.parametrize(("degree", "coef0"), [(1, 2.0), (2, 0.0), (3, 0.5), (4, 0.0)])
@pytest.mark.usefixtures("unbatched")
def test_a_model_of_monomials_keeps_its_values_at_any_size(degree, coef0, sizes, path):
    X, y = blobs(2)
    X = X * sizes
    model = fit(SoftMargin(kernel=Polynomial(degree, "scale", coef0)), X, y)
    assert "monomials" in model.route
    assert_same(model, "libsvm", path, X)


def test_a_multiple_of_a_kernel_goes_into_the_coefficients(path):
    X, y = blobs(2)
    assert_same(fit(SoftMargin(kernel=3 * RBF(0.3)), X, y), "libsvm", path, X)


# With more than two classes, LIBSVM stops coupling the pairs at 0.005 / k.
@pytest.mark.parametrize(("classes", "tolerance"), [(2, 1e-9), (3, 5e-3)])
def test_libsvm_gives_the_same_probabilities(classes, tolerance, path):
    X, y = blobs(classes)
    model = fit(SoftMargin(kernel=RBF(0.3)), X[10:], y[10:], probability=True)
    model.export(path)
    loaded = svmutil.svm_load_model(str(path))
    labels, _, probabilities = svmutil.svm_predict([], X, loaded, "-q -b 1")
    assert_allclose(probabilities, model.predict_proba(X)[:, loaded.get_labels()], atol=tolerance)
    assert_array_equal(labels, model.predict(X))


def test_liblinear_takes_a_model_only_without_its_probabilities(path, capsys):
    X, y = blobs(2)
    model, saved = fit(SoftMargin(), X, y, probability=True), path.with_name("m.svm")
    model.save(saved)
    run("export", saved, "-o", path, "--format", "liblinear", status=1)
    assert "add --without-probabilities" in capsys.readouterr().err
    run("export", saved, "-o", path, "--format", "liblinear", "--without-probabilities")
    assert_array_equal(predict_with("liblinear", path, X)[0], model.decision_function(X) > 0)
