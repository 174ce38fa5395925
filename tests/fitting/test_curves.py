"""The routes of the losses whose dual is no QP."""

import pytest

import svmkit
from svmkit.formulations import DWD, Logistic, Regularized, SquaredL2Norm
from svmkit.risk.parameters import with_parameters
from tests.support import close, each, each_backend, fit, noisy_plane

CURVES = [Regularized(SquaredL2Norm(), Logistic()), DWD()]


@each(CURVES)
@each_backend
@pytest.mark.parametrize(
    ("d", "kernel", "step"), [(5, None, "reduced"), (501, None, "subspace"), (5, "rbf", "subspace")]
)
def test_a_curve_runs_on_every_backend_as_planned(formulation, backend, d, kernel, step):
    X, y, weight = noisy_plane("classification", n=24, d=d)
    formulation = with_parameters(formulation, {"kernel": kernel})
    model = fit(formulation, X, y, sample_weight=weight, backend=backend)
    assert model.route[0] == step
    assert model.route in svmkit.plan(formulation, X, y, backend=backend).routes
    whole = fit(formulation, X, y, sample_weight=weight, reduce=False)
    assert model.objective == close(whole.objective)


@each(CURVES)
def test_a_raw_kernel_fit_of_a_curve_is_on_the_factor(formulation):
    X, y, _ = noisy_plane("classification", n=24)
    formulation = with_parameters(formulation, {"kernel": "rbf"})
    assert fit(formulation, X, y, raw=True, backend="clarabel").route == ("factored", "raw")
