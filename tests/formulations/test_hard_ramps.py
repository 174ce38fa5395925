"""Losses with hard ramps that are not the hard margin, against the same problem in cvxpy."""

import cvxpy as cp
import numpy as np
import pytest

import svmkit
from svmkit.formulations import Bounds, HardMargin, Loss, Ramp, Regularized, SquaredL2Norm
from svmkit.kernels import RBF

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
SCORES = X @ [1, -2, 0.5]
APART, MIXED = np.sign(SCORES), np.sign(SCORES + 2 * RNG.normal(size=40))
TARGETS = SCORES + 3 + RNG.uniform(-0.25, 0.25, 40)


def hard(offset, sign=1):
    return Ramp(np.inf, sign=sign, offset=offset)


def fit(y, ramps, backend="auto", **keywords):
    class Own(Loss):
        task = "regression" if y is TARGETS else "classification"

        def ramps(self):
            return ramps

    return svmkit.fit(Regularized(SquaredL2Norm(), Own(), **keywords), X, y, backend)


def solve_in_cvxpy(features, y, ramps):
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    r = y - features @ w - b if y is TARGETS else 1 - cp.multiply(y, features @ w + b)
    excess = {ramp: ramp.sign * r - ramp.offset for ramp in ramps}
    loss = sum(ramp.cap * cp.sum(cp.pos(u)) for ramp, u in excess.items() if not ramp.is_hard)
    limits = [u <= 0 for ramp, u in excess.items() if ramp.is_hard]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), limits).solve(cp.CLARABEL)


CASES = {
    "half a margin": (APART, (hard(0.5),)),
    "half a margin and a hinge": (APART, (Ramp(0.1), hard(0.5))),
    "a hinge with a floor": (MIXED, (Ramp(1.0), hard(1.5))),
    "a floor that does not bind": (APART, (hard(1.5), Ramp(1.0))),
    "a hinge with a ceiling": (MIXED, (Ramp(1.0), hard(0.5, -1))),
    "an upper envelope": (TARGETS, (Ramp(1.0, sign=-1), hard(0))),
}


@pytest.mark.parametrize("backend", ["auto", "coordinate"])
@pytest.mark.parametrize("kernel", [None, RBF(0.5)], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_the_optimum_is_cvxpys(case, kernel, backend):
    features = X if kernel is None else np.linalg.cholesky(kernel(X, X))
    model = fit(*CASES[case], backend, kernel=kernel)
    assert model.objective == pytest.approx(solve_in_cvxpy(features, *CASES[case]), rel=2e-6)


@pytest.mark.parametrize("kernel", [None, RBF(0.5)], ids=str)
def test_a_floor_of_zero_needs_no_separation(kernel):
    with pytest.warns(svmkit.ZeroWeightsWarning):
        assert fit(MIXED, (hard(1),), kernel=kernel).objective == 0


def test_bounds_may_allow_a_small_margin_and_no_larger_one():
    w = fit(APART, (hard(0.9),)).w
    bounds = [Bounds(-2 * np.abs(w), 2 * np.abs(w))]
    np.testing.assert_allclose(fit(APART, (hard(0.9),), constraints=bounds).w, w, rtol=1e-4)
    with pytest.raises(svmkit.DataError, match="infeasible"):
        fit(APART, (hard(0.5),), constraints=bounds)


def test_limits_that_no_function_meets_are_named():
    with pytest.raises(svmkit.DataError, match="infeasible"):
        fit(TARGETS, (hard(0.05), hard(0.05, -1)))
    with pytest.raises(svmkit.NotSeparableError):
        fit(MIXED, (hard(0.5),))


@pytest.mark.parametrize("offset", [0.5, -1])
def test_row_reduction_takes_a_margin_of_any_size(offset):
    class Margin(Loss):
        def ramps(self):
            return (hard(offset),)

    rows = np.random.default_rng(1).normal(size=(3000, 3))
    y = np.sign(rows @ [1, -2, 0.5])
    model = svmkit.fit(Regularized(SquaredL2Norm(), Margin()), rows, y, "clarabel", reduce=True)
    assert "reduced" in model.route
    unit = svmkit.fit(HardMargin(), rows, y)
    assert model.objective == pytest.approx((1 - offset) ** 2 * unit.objective, rel=2e-6)
