"""`svmkit show`, as text and as JSON."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from svmkit import Certificate, fit
from svmkit.formulations import SVDD, L1SoftMargin, NuSVR, SoftMargin
from svmkit.formulations.crammer_singer import CrammerSinger
from svmkit.model.inputs.layout import SvmlightLayout

ROWS, CODES = make_blobs(30, centers=6 * np.eye(3) + 1, random_state=0)
X, y = pd.DataFrame(ROWS, columns=["u", "v", "w"]), np.array(["a", "b", "c"])[CODES]


@pytest.fixture
def show(run):
    def show(model, *options):
        """The text, and the JSON as a parser reads it that knows neither NaN nor Infinity."""
        model.save("m.svm")
        document = run("show", "m.svm", "--json", *options).out
        return run("show", "m.svm", *options).out, json.loads(document, parse_constant=pytest.fail)

    return show


def read_weights(function):
    return {entry["feature"]: entry["weight"] for entry in function["largest_weights"]}


def test_a_table_is_shown_by_its_names(run):
    table = X.assign(site=np.where(CODES == 1, "north", "south"), kind=np.where(y == "b", "b", "o"))
    table.to_csv("t.csv", index=False)
    run("fit", "t.csv", "--label", "kind", "--one-hot", "site", "--scale", "range", "-o", "m.svm")
    text, columns = run("show m.svm").out, json.loads(run("show m.svm --json").out)["columns"]
    assert columns["features"] == ["u", "v", "w", "site=north", "site=south"]
    assert (columns["label"], columns["categories"]) == ("kind", {"site": ["north", "south"]})
    for words in ("SoftMargin(C=1.0)", "Scaling: range", "'o' against 'b'", "'site=north'"):
        assert words in text


def test_the_weights_are_the_largest_in_size(show):
    model = fit(SoftMargin(), X, y != "b")
    text, summary = show(model, "--top", "2")
    order = np.argsort(-np.abs(model.w))[:2]
    (function,) = summary["functions"]
    assert list(read_weights(function).items()) == [(X.columns[j], model.w[j]) for j in order]
    assert (function["classes"], function["intercept"]) == ([False, True], model.b)
    assert f"{model.w[order[0]]:.6g}" in text


@pytest.mark.parametrize(
    ("formulation", "scheme", "subjects"),
    [
        (SoftMargin(), "ovo", [["a", "b"], ["a", "c"], ["b", "c"]]),
        (L1SoftMargin(), "ovr", [["a"], ["b"], ["c"]]),
        (CrammerSinger(), "ovo", [["a"], ["b"], ["c"]]),
    ],
)
def test_each_function_of_many_classes_is_shown(formulation, scheme, subjects, show):
    model = fit(formulation, X, y, multiclass=scheme)
    _, summary = show(model)
    assert [function["classes"] for function in summary["functions"]] == subjects
    weights = [[read_weights(f).get(name, 0.0) for name in X] for f in summary["functions"]]
    assert_allclose(weights, model.w)
    certificate = summary["certificate"]
    assert_allclose([certificate["objective"], certificate["bound"]], model.objective, rtol=1e-6)


def test_features_without_names_have_their_files_indices(show):
    model = fit(SoftMargin(), ROWS, y == "b")
    from_file = model.with_input(layout=SvmlightLayout(1, 3))
    assert [next(iter(read_weights(show(m)[1]["functions"][0]))) for m in (model, from_file)] == [
        "1",
        "2",
    ]


def test_a_kernel_is_shown_as_it_was_fitted(show):
    text, summary = show(fit(SoftMargin(kernel="rbf"), X, y))
    assert f"{1 / (3 * ROWS.var()):.9f}"[:-1] in summary["problem"]["kernel"]
    assert "no weights by feature" in text


def test_named_values_and_rules_are_shown(show):
    tube, ball = fit(NuSVR(), X, CODES), fit(SVDD(), X)
    assert show(tube)[1]["values"]["epsilon"] == tube.values["epsilon"]
    text, summary = show(ball)
    assert (summary["problem"]["rule"], summary["classes"]) == ("Ball", None)
    assert f"'radius': {float(ball.rule.radius):.6g}" in text


@pytest.mark.parametrize("classes", [2, 3])
def test_a_residual_is_never_shown_as_a_bound(classes, show):
    model = fit(SoftMargin(), X, CODES % classes)
    weak = Certificate(1.0, -np.inf, residual=1e-17)
    if classes == 2:
        model = replace(model, certificate=weak)
    else:
        model.models[0, 2] = replace(model.models[0, 2], certificate=weak)
    text, summary = show(model)
    wanted = {"rests_on": "residuals", "bound": None, "gap": None, "residual": 1e-17}
    assert summary["certificate"].items() >= wanted.items()
    assert "no duality bound" in text
    assert "gap" not in text


def test_a_certificate_that_failed_says_so(show):
    text, summary = show(
        replace(fit(SoftMargin(), X, y == "a"), certificate=Certificate(1, -np.inf))
    )
    assert "NOT passed" in text
    assert summary["certificate"]["passed"] is False


def test_names_and_labels_stay_text(show):
    names = ["[bold]u[/]", "v\x1b[2J\x9b", "w\nCertificate: forged"]
    text, summary = show(fit(SoftMargin(), X.set_axis(names, axis=1), np.array(names)[CODES]))
    assert summary["columns"]["features"] == summary["classes"] == names
    assert all(repr(name) in text for name in names)
    assert all(line.isprintable() for line in text.split("\n"))
    assert text.count("\nCertificate") == 1


def test_dates_as_labels(show):
    dates = np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[D]")
    assert show(fit(SoftMargin(), X, dates[CODES % 2]))[1]["classes"] == list(map(str, dates))


def test_gaps_and_probabilities(show):
    text, summary = show(fit(SoftMargin(), X, y == "a", impute="median", probability=True))
    assert (summary["columns"]["imputation"], summary["probabilities"]) == ("median", "sigmoid")
    assert "training median" in text


def test_a_model_of_strings_has_no_columns(show):
    text, summary = show(fit(SoftMargin(kernel="spectrum"), ["aaaa", "bbbb"], [0, 1]))
    assert (summary["columns"]["features"], summary["columns"]["n_features"]) == (None, 0)
    assert "list of objects" in text
