"""A formulation that is solved by a series of fits needs two methods, and nothing in the driver."""

from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np
import pytest

import svmkit
from svmkit.fitting import driver
from svmkit.formulations import Formulation, Hinge, L1Norm, Regularized
from tests.support import AGREE, assert_near, close, standardised

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 6)) * np.geomspace(1, 100, 6)
Y = np.sign(X[:, 0] + X[:, 5] / 100 + 0.5 * RANDOM.normal(size=80))
STEPS = 4


@dataclass(frozen=True)
class LogPenalty(Formulation):
    """min Σ log(1 + |wⱼ|) + C Σ hinge, by weighted L1 norms that are its tangents."""

    C: float = 0.3
    models: list = field(default_factory=list, repr=False)

    def list_steps(self):
        return [Regularized(L1Norm(), Hinge(self.C))]

    def fit_steps(self, fit):
        self.models[:] = [fit(self.list_steps()[0])]
        for _ in range(STEPS - 1):
            slopes = 1 / (1 + np.abs(self.models[-1].w))
            self.models.append(fit(Regularized(L1Norm(slopes), Hinge(self.C))))
        return [replace(self.models[-1], formulation=self)]

    def build(self, X, y):
        raise svmkit.UnsupportedProblemError("It is not convex.")

    def measure(self, model):
        hinge = np.maximum(1 - Y * model.decision_function(X), 0)
        return np.log1p(np.abs(model.w)).sum() + self.C * hinge.sum()


def test_it_follows_a_plain_loop_in_cvxpy():
    formulation, w, b, slopes = LogPenalty(), cp.Variable(6), cp.Variable(), np.ones(6)
    model = svmkit.fit(formulation, X, Y, scale="standard")
    loss = formulation.C * cp.sum(cp.pos(1 - cp.multiply(Y, standardised(X) @ w + b)))
    for step in formulation.models:
        optimum = cp.Problem(cp.Minimize(slopes @ cp.abs(w) + loss)).solve(cp.CLARABEL)
        assert step.certificate.passed
        assert step.objective == close(optimum)
        slopes = 1 / (1 + np.abs(w.value))
    assert model.formulation is formulation
    assert_near(model.w, w.value)
    # Each step's model takes the caller's rows, which are not scaled.
    values = np.array([formulation.measure(step) for step in formulation.models])
    assert (np.diff(values) <= AGREE * values[0]).all()
    assert values[-1] < (1 - 1e-3) * values[0]


def test_the_steps_share_the_rows_and_each_starts_from_the_one_before(monkeypatch):
    calls, fit_binary = [], driver.fit_binary

    def record(formulation, workspace, options, start):
        calls.append((workspace, start, fit_binary(formulation, workspace, options, start)))
        return calls[-1][2]

    monkeypatch.setattr(driver, "fit_binary", record)
    svmkit.fit(LogPenalty(), X, Y)
    workspaces, starts, models = zip(*calls, strict=True)
    assert [workspace is workspaces[0] for workspace in workspaces] == [True] * STEPS
    assert starts == (None, *models[:-1])


def test_a_step_that_is_not_certified_ends_the_fit():
    with pytest.raises(svmkit.NotCertifiedError) as caught:
        svmkit.fit(LogPenalty(), X, Y, "osqp", tol=1e-15, raw=True, scale="standard")
    assert caught.value.model.score(X, Y) > 0.8


def test_it_is_planned_and_calibrated_like_any_other():
    formulation = LogPenalty()
    assert svmkit.plan(formulation, X, Y).formulation == formulation.list_steps()[0]
    model = svmkit.fit(formulation, X, Y, scale="standard", probability=True)
    assert np.mean((model.predict_proba(X)[:, 1] > 0.5) == (Y > 0)) > 0.8


def test_a_step_of_another_task_is_refused():
    class Mixed(LogPenalty):
        def fit_steps(self, fit):
            return [fit(svmkit.formulations.EpsilonSVR())]

    with pytest.raises(svmkit.DataError, match="reads y otherwise"):
        svmkit.fit(Mixed(), X, Y)
