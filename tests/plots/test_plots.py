"""What is drawn lies where the mathematics says."""

import subprocess
import sys
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.contour import ContourSet
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import svmkit
from svmkit import DataError, NotSeparableError, Problem, ProblemBuilder, fit, plots
from svmkit import formulations as F
from svmkit.datasets import correlated, overlapping, separable
from svmkit.kernels import RBF
from svmkit.model.single import RowValues
from svmkit.study.path import RegularizationPath

X, y = overlapping()


@pytest.fixture(autouse=True)
def _figures():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def contours(ax, filled=False):
    """The vertices of each drawn level."""
    sets = [c for c in ax.collections if isinstance(c, ContourSet) and c.filled == filled]
    return [path.vertices for c in sets for path in c.get_paths()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def star(ax):
    return next(line for line in ax.lines if line.get_marker() == "*").get_xydata()[0]


@pytest.mark.parametrize(
    ("formulation", "level"),
    [
        (F.HardMargin(), 1.0),
        (F.RobustDiscrimination(), 0.2793548),
        (F.NuSoftMargin(0.2), 1.0),
        (F.SoftMargin(kernel=RBF(0.5)), 1.0),
    ],
)
def test_boundary_slab_and_rings(formulation, level):
    X, y = separable()
    model, given = fit(formulation, X, y), plt.subplots()[1]
    ax = plots.boundary(model, sp.csr_array(X), y, ax=given)
    assert ax is given
    for vertices, value in zip(contours(ax), [0, -level, level], strict=True):
        assert_allclose(model.decision_function(vertices), value, atol=1e-3)
    assert_array_equal(ax.collections[-1].get_offsets(), X[model.support])
    assert contours(ax, filled=True)


def test_a_vertical_boundary_with_a_constant_column():
    X, y = [[0, 5], [2, 5]], [0, 1]
    boundary = contours(plots.boundary(fit(F.HardMargin(), X, y), X, y))[0]
    assert_allclose(boundary[:, 0], 1.0)
    assert np.ptp(boundary[:, 1]) > 1


def test_zero_weights_draw_no_boundary():
    with pytest.warns(svmkit.ZeroWeightsWarning):
        model = fit(F.GammaSoftMargin(0.001), X, y)
    assert not contours(plots.boundary(model, X, y))
    assert "edge of the slab" not in legend(plots.margins(model, X, y))


def test_regions_one_class_and_regression():
    labels = y + 2 * (X[:, 1] > 1.6)
    regions = plots.boundary(model := fit(F.SoftMargin(), X, labels), X, labels)
    centres = [vertices.mean(axis=0) for vertices in contours(regions, filled=True)]
    assert model.predict(centres).tolist() == [0, 1, 2, 3]
    (edge,) = contours(plots.boundary(model := fit(F.OneClass(0.1, kernel=RBF(0.3)), X), X))
    assert_allclose(model.decision_function(edge), 0, atol=1e-2)
    model = fit(F.EpsilonSVR(epsilon=0.3), X[:, :1], X[:, 1])
    for line, shift in zip(
        plots.boundary(model, X[:, :1], X[:, 1]).lines, [-0.3, 0.3, 0], strict=True
    ):
        assert_allclose(line.get_ydata(), model.predict(line.get_xdata()[:, None]) + shift)


@pytest.mark.parametrize("classes", [2, 3])
def test_margins_are_negative_for_the_mistakes(classes):
    X, y = correlated(300, 5)
    y = y + (classes - 2) * (y > 0) * (X[:, 0] > 0)
    model = fit(F.SoftMargin(), X, y)
    ax = plots.margins(model, X, y, bins=200)
    for label, patch in zip(model.classes, ax.patches, strict=True):
        counts, cuts, _ = patch.get_data()
        assert counts.sum() == (y == label).sum()
        mistakes = (model.predict(X[y == label]) != label).sum()
        assert counts[cuts[1:] < 0].sum() <= mistakes <= counts[cuts[:-1] < 0].sum() < counts.sum()


def test_margins_of_a_regression_show_the_tube():
    ax = plots.margins(fit(F.EpsilonSVR(epsilon=0.2), X, y), X, y)
    assert [line.get_xdata()[0] for line in ax.lines] == [0, -0.2, 0.2]


def test_side_by_side():
    models = [fit(F.SoftMargin(C), X, y) for C in (0.01, 0.1, 1, 10)]
    for ax, model in zip(plots.side_by_side(models, X, y), models, strict=True):
        assert ax.get_title() == repr(model.formulation)
        assert_allclose(model.decision_function(contours(ax)[0]), 0, atol=1e-9)
    with pytest.raises(DataError, match="4 axes"):
        plots.side_by_side(models, X, y, ax=plt.subplots(1, 2)[1])


def test_wrong_data_is_refused():
    model = fit(F.SoftMargin(), X, y)
    with pytest.raises(DataError, match="support=False"):
        plots.boundary(model, X[:50], y[:50])
    assert "support vectors" not in legend(plots.boundary(model, X[:50], y[:50], support=False))
    with pytest.raises(DataError, match="y holds 2"):
        plots.margins(model, X, y + 1)
    with pytest.raises(DataError, match=r"plots\.margins"):
        plots.boundary(fit(F.SoftMargin(), np.c_[X, X], y), np.c_[X, X], y)
    with pytest.raises(DataError, match="has 203"):
        plots.problem(F.SoftMargin().build(X, y))


def test_a_qp_shows_its_region_and_optimum():
    ax = plots.problem(Problem.qp(np.diag([1, 2]), [-4, -1.5], G=[[1, -1]], h=[-0.5], constant=42))
    assert_allclose(star(ax), [1.5, 2])
    assert "38.125" in ax.get_title()
    assert (contours(ax, filled=True)[0] @ [-1, 1]).min() == pytest.approx(0.5)
    assert ax.get_xlim()[1] > 4


def test_a_cone_an_equality_and_no_optimum():
    builder = ProblemBuilder("max")
    builder.linear_cost(builder.variable("x", 2), [3.0, 4.0])
    builder.norm_at_most("disc", {"x": 1.0}, radius=1.0)
    ax = plots.problem(builder.build(), limits=[(-2, 2), (-2, 2)])
    assert_allclose(star(ax), [0.6, 0.8], atol=1e-5)
    assert_allclose(np.linalg.norm(contours(ax, filled=True)[0], axis=1), 1, atol=2e-2)
    ax = plots.problem(Problem.qp(np.eye(2), [0, 0], A=[[1, 1]], b=[2]))
    assert "equality" in legend(ax)
    ax = plots.problem(Problem.qp(None, [1, 1], G=[[1, 0]], h=[-1], lb=0))
    assert ax.get_title() == "LP: infeasible"
    assert not ax.lines
    assert "feasible" not in legend(ax)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_the_common_point_is_the_mean_of_each_class_as_drawn(d):
    X, y = correlated(200, d)
    with pytest.raises(NotSeparableError) as caught:
        fit(F.HardMargin(), X, y)
    ax = plots.not_separable(caught.value, X, y)
    for label, drawn in zip((-1, 1), ax.collections, strict=False):
        mean = caught.value.weights[y == label] @ drawn.get_offsets().data
        assert_allclose(mean, star(ax), atol=1e-6)
    with pytest.raises(DataError, match="no point to draw"):
        plots.not_separable(NotSeparableError("constraints"), X, y)


def test_a_path_draws_weights_or_a_column():
    path = svmkit.regularization_path(F.SoftMargin(), X, y, values=[10, 0.1, 1])
    ax = path.plot()
    assert ax.get_xscale() == "log"
    assert_array_equal(ax.lines[0].get_ydata(), [path.models[k].w[0] for k in (1, 2, 0)])
    assert_array_equal(path.plot("margin").lines[0].get_ydata(), path.frame.margin[[1, 2, 0]])
    kernels = svmkit.regularization_path(F.SoftMargin(), X, y, "kernel", values=["rbf", "linear"])
    assert kernels.plot().get_ylabel() == "n_support"
    with pytest.raises(DataError, match="Unknown column"):
        path.plot("speed")


def test_a_comparison_shows_scores_and_failures():
    formulations = [F.HardMargin(), F.SoftMargin()]
    frame = svmkit.compare(X, y, formulations=formulations, backends=["clarabel"], cv=3).frame
    ax = plots.comparison(frame)
    for marks, column in zip(ax.containers, ["accuracy", "cv_mean"], strict=True):
        assert_array_equal(marks[0].get_xdata(), frame[column].astype(float))
    assert ax.texts[0].get_text() == "not separable"
    times, gaps = ([line.get_xdata()[1] for line in panel.lines] for panel in ax.figure.axes[1:])
    assert times == frame.loc[1, ["time", "solver_time"]].tolist()
    assert_allclose(gaps, frame.loc[1, ["gap", "solver_gap"]].tolist(), rtol=0, atol=1e-15)
    assert not plots.comparison(frame[:1]).containers
    assert len(plots.comparison(frame, plt.figure().add_axes((0, 0, 1, 1))).figure.axes) == 3


def test_a_comparisons_legend_tells_its_scores_apart():
    result = svmkit.compare(X, y, "soft-margin", "clarabel", test=(X, y), scoring="f1")
    texts = [text.get_text() for text in result.plot().get_legend().get_texts()]
    assert texts == ["training accuracy", "test f1"]


def test_labels_stay_text():
    odd = [r"$\nosuchcommand$", "_hidden"]
    table, labels = pd.DataFrame(X, columns=odd), np.array(odd)[y]
    path = svmkit.regularization_path(F.SoftMargin(), table, labels, values=[1, 2])
    with pytest.raises(NotSeparableError) as caught:
        fit(F.HardMargin(), table, labels)
    figure, axes = plt.subplots(1, 5)
    plots.side_by_side({odd[0]: path.models[0]}, table, labels, ax=axes[0])
    plots.margins(path.models[0], table, labels, ax=axes[1])
    plots.not_separable(caught.value, table, labels, ax=axes[2])
    path.plot(ax=axes[3])
    plots.comparison(pd.DataFrame({"formulation": odd, "backend": "b", "status": odd}), axes[4])
    figure.canvas.draw()
    for ax in axes:
        assert set(odd) <= {text.get_text() for text in ax.findobj(Text)}


def test_without_matplotlib_the_error_names_a_command_that_installs_it():
    code = (
        "import pydoc, sys; sys.modules['matplotlib'] = None; import svmkit;"
        "print(pydoc.render_doc(svmkit)); svmkit.plots.problem(svmkit.Problem.qp(None, [0, 0]))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "State an SVM once" in result.stdout
    assert "pip install matplotlib" in result.stderr.splitlines()[-1]


def test_a_model_with_a_scaling_is_drawn_in_the_original_units():
    (model,) = svmkit.compare(X, y, "soft-margin", "clarabel", scale="standard").models.values()
    ax = plots.boundary(model, X, y)
    assert_array_equal(ax.collections[0].get_offsets(), X[y == model.classes[0]])
    assert_allclose(model.decision_function(contours(ax)[0]), 0, atol=1e-9)


@pytest.mark.parametrize(
    "formulation", [F.SoftMargin(), F.GammaSoftMargin(), F.RobustDiscrimination()]
)
def test_an_unknown_slab_and_support_are_left_out(formulation):
    X, y = separable()
    model = fit(formulation, X, y)
    unknown = replace(model, margin=None, rows=RowValues(None, None, None))
    assert legend(plots.boundary(unknown, X, y))[2:] == ["boundary"]
    assert legend(plots.margins(unknown, X, y))[2:] == ["boundary"]
    assert legend(plots.side_by_side([unknown], X, y)[0])[2:] == ["boundary"]
    for column in ("margin", "n_support"):
        ax = RegularizationPath("C", (1.0, 100.0), (unknown, unknown)).plot(column)
        ax.figure.canvas.draw()
        assert np.isnan(ax.lines[0].get_ydata()).all()


def test_support_is_ringed_without_a_known_slack():
    model = fit(F.SoftMargin(), X, y)
    ax = plots.boundary(replace(model, rows=replace(model.rows, slack=None)), X, y)
    assert_allclose(ax.collections[-1].get_offsets(), X[model.support])


def test_one_pair_of_unknown_support_leaves_the_rings_out():
    labels = np.digitize(X[:, 0], np.quantile(X[:, 0], [1 / 3, 2 / 3]))
    model = fit(F.SoftMargin(), X, labels)
    unknown = replace(model.models[1, 2], margin=None, rows=RowValues(None, None, None))
    model = replace(model, models=model.models | {(1, 2): unknown})
    assert legend(plots.boundary(model, X, labels))[3:] == ["boundary"]
