"""An error names the cause that was found, and following its advice works."""

import re

import numpy as np
import pytest

import svmkit
from svmkit import Status
from svmkit import formulations as F
from svmkit.backends import Result
from tests.support import Tampered, blobs, each


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"cap": -1}, "cap"),
        ({"cap": np.nan}, "cap"),
        ({"cap": 1, "sign": 2}, "sign"),
        ({"cap": 1, "softness": -1}, "softness"),
        ({"cap": 1, "offset": np.inf}, "offset"),
    ],
)
def test_a_bad_ramp_names_its_argument(arguments, cause):
    with pytest.raises(svmkit.DataError, match=cause):
        F.Ramp(**arguments)


def loss_of(ramps, task="classification"):
    return type("Mine", (F.Loss,), {"task": task, "ramps": lambda self: ramps})()


@pytest.mark.parametrize("ramps", [(), F.Ramp(1), [1.0], (F.Ramp(0),)])
def test_a_loss_must_give_ramps(ramps):
    with pytest.raises(svmkit.DataError, match=r"Mine.ramps\(\)"):
        F.Regularized(F.SquaredL2Norm(), loss_of(ramps))


def test_a_ramp_with_no_slope_changes_nothing():
    X, y = blobs(500)
    model = svmkit.fit(F.Regularized(F.SquaredL2Norm(), loss_of((F.Ramp(1), F.Ramp(0)))), X, y)
    assert model.objective == svmkit.fit(F.SoftMargin(), X, y).objective


def test_an_unknown_task_is_named():
    class Mine(F.Formulation):
        task = "nonsense"

        def build(self, X, y):
            return F.SoftMargin().build(X, y)

    with pytest.raises(svmkit.DataError, match="task 'nonsense'"):
        F.Regularized(F.SquaredL2Norm(), loss_of((F.Ramp(1),), "nonsense"))
    with pytest.raises(svmkit.DataError, match="task 'nonsense'"):
        svmkit.fit(Mine(), *blobs())


def crash(result):
    raise ValueError("matrix P is not positive definite")


@each([F.SoftMargin(), F.HardMargin(), F.NuSoftMargin(), F.SoftMargin(kernel="rbf")])
@pytest.mark.parametrize("n", [40, 400])
@pytest.mark.parametrize("change", [crash, lambda result: Result(Status.FAILED, "not positive")])
def test_a_solver_that_fails_is_quoted_and_float64_is_not_blamed(formulation, n, change):
    with pytest.raises(svmkit.NotCertifiedError, match=r"solver said.*not positive") as caught:
        svmkit.fit(formulation, *blobs(n, separable=True), Tampered(change))
    assert "float64" not in str(caught.value)
    assert "tandardise" not in str(caught.value)


def test_a_tolerance_below_rounding_is_blamed_on_float64():
    with pytest.raises(svmkit.NotCertifiedError, match="float64's rounding"):
        svmkit.fit(F.HardMargin(), *blobs(200, d=8, separable=True), tol=1e-18)


@pytest.mark.parametrize("make", [F.SoftMargin, F.GammaSoftMargin, F.L1SoftMargin, F.Hinge])
def test_an_infinite_c_points_to_the_hard_margin(make):
    with pytest.raises(svmkit.DataError, match="HardMargin"):
        make(np.inf)


def test_the_sigmoid_kernel_is_called_indefinite():
    with pytest.raises(svmkit.DataError, match="indefinite"):
        F.SoftMargin(kernel="sigmoid")


def zero_warning(formulation, X, y):
    with pytest.warns(svmkit.ZeroWeightsWarning) as caught:
        svmkit.fit(formulation, X, y)
    return str(caught[0].message)


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize("n", [40, 700])
def test_a_tube_that_holds_every_row_is_blamed_on_epsilon(n, kernel):
    X, y = blobs(n)
    message = zero_warning(F.EpsilonSVR(epsilon=2, kernel=kernel), X, y)
    assert "Lower epsilon" in message
    assert "Raise C" not in message
    assert svmkit.fit(F.EpsilonSVR(epsilon=0.99, kernel=kernel), X, y).margin < np.inf


@each([F.SoftMargin(), F.SlackLP()])
def test_c_is_not_advised_where_the_loss_alone_is_least_at_zero(formulation):
    message = zero_warning(formulation, np.c_[-2:3], [0, 0, 1, 0, 0])
    assert "Raise" not in message
    assert "kernel" in message


@pytest.mark.parametrize(
    ("formulation", "name"),
    [
        (F.L1SoftMargin(1e-4), "C"),
        (F.GammaSoftMargin(1e-4), "gamma"),
        (F.Regularized(F.L1Norm(), F.Hinge(1e-4)), "loss.C"),
    ],
)
def test_the_advice_names_the_formulations_own_parameter(formulation, name):
    assert f"Raise {name}," in zero_warning(formulation, *blobs())


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("sizes", [(2, 1), (20, 4, 1), (1, 4, 20), (7, 4), (3, 1), (30, 29, 11, 9)])
def test_the_limit_on_nu_is_allowed_as_printed(sizes, multiclass):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 10 * np.eye(len(sizes))[y] + np.random.default_rng(0).random((len(y), len(sizes)))
    with pytest.raises(svmkit.DataError, match="infeasible") as caught:
        svmkit.fit(F.NuSoftMargin(0.9), X, y, multiclass=multiclass)
    limit = float(re.search(r"\(0, (\S+)\]", str(caught.value))[1])
    assert svmkit.fit(F.NuSoftMargin(limit), X, y, multiclass=multiclass).certificate.passed
    with pytest.raises(svmkit.DataError, match="infeasible"):
        svmkit.fit(F.NuSoftMargin(limit * 1.0001), X, y, multiclass=multiclass)
