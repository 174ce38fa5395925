"""`certify` brackets the optimum, whatever it is given."""

from dataclasses import replace

import numpy as np
from hypothesis import given

import svmkit
from svmkit import formulations as F
from svmkit.risk.certificate import certify
from svmkit.risk.certificate.primal import find_primal_at_zero, plainly_beats_zero
from tests.solvers.problems import optimum, risk_problem
from tests.support import SOFT, TOL, blobs, close, each, powers, seeds

FORMULATIONS = [
    *SOFT,
    F.L1SoftMargin(),
    F.NuSoftMargin(0.7),
    F.EpsilonSVR(),
    F.UncertainSoftMargin(),
    F.Regularized(F.ElasticNet(), F.SquaredHinge()),
]


@each(FORMULATIONS)
@given(seed=seeds, size=powers(-2, 2))
def test_any_point_and_multipliers_bracket_the_optimum(formulation, seed, size):
    (X, y), random = blobs(), np.random.default_rng(seed)
    problem, best = risk_problem(formulation, X, y), optimum(formulation, X, y)
    w, a = size * random.normal(size=3), size * random.normal(size=(len(problem.risk.ramps), 40))
    before = w.copy(), a.copy()
    gap = certify(problem, w, a, np.empty(0)).evidence
    assert gap.bound.value - TOL * abs(best) <= best <= gap.primal.objective + TOL * abs(best)
    assert (w == before[0]).all()
    assert (a == before[1]).all()


def test_the_multipliers_are_those_that_give_the_bound():
    """On wide separable rows any multiple of the γ form's α leads to the same w."""
    X, y = blobs(60, 600)
    model = svmkit.fit(F.GammaSoftMargin(), X, y)
    assert np.linalg.norm(model.alpha * y @ X) == close(1.0)
    assert model.alpha.sum() == close(model.objective)


@each([*FORMULATIONS, F.SoftMargin(intercept=False), F.Regularized(F.L1Norm(), F.Logistic())])
@given(seed=seeds)
def test_the_floor_under_w_zero_is_never_above_the_best_such_point(formulation, seed):
    (X, y), random = blobs(), np.random.default_rng(seed)
    problem = risk_problem(formulation, X, y)
    risk, rows = problem.risk, problem.rows
    rows = replace(rows, weight=rows.weight * np.where(y > 0, random.uniform(0.9, 1.1), 1.0))
    zero = find_primal_at_zero(risk, rows, problem.statistics.spread)
    assert not plainly_beats_zero(risk, rows, zero)
    has_floor = rows.signed and not risk.margin.reward
    assert plainly_beats_zero(risk, rows, replace(zero, objective=zero.objective / 2)) == has_floor
