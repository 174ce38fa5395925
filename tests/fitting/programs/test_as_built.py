"""A formulation with only `build`: the model is the problem's own, and nothing is guessed."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.svm import NuSVR

import svmkit
from svmkit import ProblemBuilder
from svmkit import formulations as F
from tests.support import assert_near, assert_same_model, blobs, close


@dataclass
class Hinged(F.Formulation):
    """The C-SVM, with f(x) = w·x + Σ factor · variable over `intercepts`."""

    intercepts: dict
    rows: str = "margin"
    lb: float = -np.inf

    def build(self, X, y):
        builder = ProblemBuilder()
        builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
        builder.linear_cost(builder.variable("slack", len(y), lb=0), 1.0)
        terms = {"w": sp.diags_array(y) @ X, "slack": 1.0}
        for name, factor in self.intercepts.items():
            terms[builder.variable(name, np.size(factor), lb=self.lb)] = np.outer(y, factor)
        builder.at_least(self.rows, terms, np.ones(len(y)))
        return builder.build()


class NuRegression(F.Formulation):
    task = "regression"

    def __init__(self, as_cone=False):
        self.as_cone = as_cone

    def build(self, X, y):
        builder, n = ProblemBuilder(), len(y)
        builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
        builder.variable("offset")
        builder.linear_cost(builder.variable("tube", lb=0), 0.3 * n)
        if self.as_cone:
            builder.norm_at_most("fit", {"w": X, "offset": 1.0}, {"tube": 1.0}, shift=-y)
            return builder.build()
        builder.linear_cost(builder.variable("slack", n, lb=0), 1.0)
        builder.at_least("above", {"w": X, "offset": 1.0, "tube": 1.0, "slack": 1.0}, y)
        builder.at_most("below", {"w": X, "offset": 1.0, "tube": -1.0, "slack": -1.0}, y)
        return builder.build()


@pytest.mark.parametrize(
    "formulation",
    [
        Hinged({"bias": 1.0}),
        Hinged({"b": -1.0}),
        Hinged({"theta": -2.5}, rows="fit"),
        Hinged({"b": 1.0, "minus": -1.0}, lb=0.0),
        Hinged({"parts": [1.0, -1.0]}, lb=0.0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_the_intercept_is_found_under_any_name_and_sign(formulation, convert):
    X, y = blobs()
    X += 3
    model, expected = svmkit.fit(formulation, convert(X), y), svmkit.fit(F.SoftMargin(), X, y)
    assert_same_model(model, expected, X)
    assert model.support.tolist() == expected.support.tolist()
    assert model.slack == pytest.approx(expected.slack, abs=1e-6)
    assert model.margin == close(expected.margin)
    assert (model.alpha is None) == (formulation.rows != "margin")


def test_a_problem_without_an_intercept_gets_none():
    X, y = blobs()
    expected = svmkit.fit(F.SoftMargin(intercept=False), X + 3, y)
    assert_same_model(svmkit.fit(Hinged({}), X + 3, y), expected, X)


def test_the_threshold_of_a_one_class_problem_is_its_intercept():
    class Threshold(F.Formulation):
        task = "one-class"

        def build(self, X, y):
            return F.OneClass(0.23).build(X)

    X = blobs()[0] + 5
    model, expected = svmkit.fit(Threshold(), X), svmkit.fit(F.OneClass(0.23), X)
    assert_near(model.decision_function(X), expected.decision_function(X))
    assert model.support.tolist() == expected.support.tolist()


def test_a_free_level_is_read_from_the_problem():
    class Free(F.Formulation):
        def build(self, X, y):
            return F.NuSoftMargin(0.43).build(X, y)

    model, expected = svmkit.fit(Free(), *blobs()), svmkit.fit(F.NuSoftMargin(0.43), *blobs())
    assert model.support.tolist() == expected.support.tolist()
    assert model.margin == close(expected.margin)


def test_an_intercept_inside_the_objective_must_be_named():
    @dataclass
    class Ridge(F.Formulation):
        intercept: str

        def build(self, X, y):
            builder, Z = ProblemBuilder(), np.c_[X, np.ones(len(y))]
            names = [builder.variable("w", X.shape[1]), builder.variable(self.intercept)]
            builder.quadratic_cost(names, Z.T @ Z)
            builder.linear_cost("w", -y @ X)
            builder.linear_cost(self.intercept, -y.sum())
            return builder.build()

    X, y = blobs()
    with pytest.raises(svmkit.DataError, match=r"'bias' enters.*name it \"b\""):
        svmkit.fit(Ridge("bias"), X + 3, y)
    model = svmkit.fit(Ridge("b"), X + 3, y)
    assert model.b == close(np.linalg.lstsq(np.c_[X + 3, np.ones(40)], y)[0][-1])
    assert (model.alpha, model.slack, model.support, model.margin) == (None,) * 4


def test_the_rows_of_a_tube_give_the_support_but_no_alpha():
    X, y = blobs(101)
    y = X @ [1, 2, 3] + 7 + np.sin(50 * X[:, 0])
    model, peer = svmkit.fit(NuRegression(), X, y), NuSVR(nu=0.3, kernel="linear", tol=1e-9)
    assert_near(model.predict(X), peer.fit(X, y).predict(X))
    assert model.support.tolist() == peer.support_.tolist()
    assert model.alpha is None


def test_what_the_problem_does_not_reveal_is_none_and_blank():
    X, y = blobs()
    model = svmkit.fit(NuRegression(as_cone=True), X, y + 7)
    assert model.b == pytest.approx(7, abs=0.5)
    assert (model.alpha, model.slack, model.support, model.margin) == (None,) * 4
    frame = svmkit.compare(X, y, [NuRegression(as_cone=True)], ["auto"]).frame
    assert frame[["n_support", "margin"]].isna().all(axis=None)
    assert svmkit.SVMRegressor(NuRegression(as_cone=True)).fit(X, y).support_ is None
