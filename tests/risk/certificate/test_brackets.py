"""Each way of computing the two numbers brackets the optimum, from any point and any multipliers.

`test_gap.py` has the same for `certify`.
"""

from functools import cache

import numpy as np
from hypothesis import given

import svmkit
from svmkit import formulations as F
from svmkit.conic.iterate import ConicIterate
from svmkit.data.rows import Point
from svmkit.kernels import RBF
from svmkit.risk.certificate import certify
from svmkit.risk.certificate.acceptance import is_plainly_optimal, judge
from svmkit.risk.certificate.batch import measure_batch
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.certificate.kernel import certify_dual, certify_expansion
from svmkit.risk.certificate.on_matrix import MatrixProblem
from svmkit.risk.certificate.primal import project_onto_ball
from svmkit.risk.certificate.smooth_loss import certify_by_slopes
from svmkit.risk.program import BuiltProgram
from svmkit.risk.stacked_duals import classify_parts, stack_duals
from svmkit.solvers.adjusting.steep_loss import Clearance
from svmkit.solvers.interface import Context
from svmkit.solvers.programs.judge import ProgramJudge
from tests.solvers.problems import optimum, risk_problem
from tests.support import TOL, blobs, each, powers, seeds

X, Y = blobs()
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, len(Y))
KERNEL = RBF(0.5)
WITH_RIDGE = [
    F.SoftMargin(3.0, kernel=KERNEL),
    F.SoftMargin(intercept=False, kernel=KERNEL),
    F.NuSoftMargin(0.7, kernel=KERNEL),
    F.EpsilonSVR(kernel=KERNEL),
    F.NuSVR(kernel=KERNEL),
    F.LeastSquares(kernel=KERNEL),
]
SMOOTH = [F.LeastSquares(), F.Regularized(F.L1Norm(), F.Logistic()), F.DWD()]
any_draw = given(seed=seeds, size=powers(-2, 2))


@cache
def state(formulation):
    return risk_problem(formulation, X, Y, WEIGHT), optimum(formulation, X, Y, WEIGHT)


def draw_multipliers(problem, seed, size):
    return size * np.random.default_rng(seed).normal(size=(len(problem.risk.ramps), len(Y)))


def assert_brackets(objective, bound, best):
    assert bound - TOL * abs(best) <= best <= objective + TOL * abs(best)


def assert_candidate_brackets(problem, found, best):
    """Also after the rule has had its say, at a tolerance that makes it look at everything."""
    for candidate in (found, judge(problem, found, 1e-15).candidate):
        assert_brackets(candidate.evidence.primal.objective, candidate.evidence.bound.value, best)


def stated_in_min_form(formulation):
    """`optimum` solves the dual of a kernel problem, whose value is the same."""
    problem, best = state(formulation)
    return problem, best / problem.risk.stated_factor


@each(WITH_RIDGE)
@any_draw
def test_from_a_kernel_s_multipliers(formulation, seed, size):
    problem, best = stated_in_min_form(formulation)
    a = draw_multipliers(problem, seed, size)
    a = restore_dual_feasibility(problem.risk, problem.rows, a)
    beta = problem.risk.alpha(a) * problem.rows.sign
    found = certify_dual(problem, a, beta, problem.gram.product(beta), ridge=size)
    assert_candidate_brackets(problem, found, best)

    other = draw_multipliers(problem, seed + 1, size)[0]
    expanded = certify_expansion(problem, other, found.iterate, found.evidence.bound)
    assert_candidate_brackets(problem, expanded, best)


@each(WITH_RIDGE)
@any_draw
def test_on_a_stored_matrix(formulation, seed, size):
    problem, best = stated_in_min_form(formulation)
    posed = MatrixProblem(problem, problem.risk, np.inf, np.arange(0), problem.gram.product)
    tries = list(posed.measure(draw_multipliers(problem, seed, size), TOL))
    assert tries
    for measured in tries:
        assert_brackets(measured.figures.objective, measured.figures.bound, best)
        assert not is_plainly_optimal(measured.figures, TOL)


def suits_a_batch(formulation):
    parts = formulation.parts(np.ones(2))
    return classify_parts(parts, formulation.task, intercept=formulation.intercept)


@each([F.SoftMargin(3.0, kernel=KERNEL, intercept=False), *filter(suits_a_batch, WITH_RIDGE)])
@any_draw
def test_in_a_batch(formulation, seed, size):
    """The first problem has feasible multipliers, and the second has any."""
    problem, best = state(formulation)
    risk, rows, a = problem.risk, problem.rows, draw_multipliers(problem, seed, size)
    a = np.array([restore_dual_feasibility(risk, rows, a), a])
    y, weight = (np.tile(each, (2, 1)) for each in (rows.y, rows.weight))
    duals = stack_duals([risk] * 2, y, weight, signed=rows.signed, intercept=risk.intercept)
    K = problem.gram.matrix()
    scores, diagonal = (duals.direction * a).sum(axis=1) @ K, np.tile(K.diagonal(), (2, 1))
    figures = measure_batch(duals, a, scores, diagonal).figures
    assert np.isfinite(figures.bound[0])
    for objective, bound in zip(figures.objective, figures.bound, strict=True):
        assert_brackets(objective, bound, best)
    assert not is_plainly_optimal(figures, TOL).any()


@each(SMOOTH)
@any_draw
def test_from_the_slopes_of_a_smooth_loss(formulation, seed, size):
    problem, best = state(formulation)
    *w, b = size * np.random.default_rng(seed).normal(size=4)
    # Outside DWD's ball, an objective may lie below the optimum.
    point = Point(project_onto_ball(problem.risk, np.array(w)), b, 1.0)
    found = certify_by_slopes(problem, point, np.empty(0))
    assert_candidate_brackets(problem, found, best)


@each([F.SoftMargin(3.0), F.EpsilonSVR(), F.L1SoftMargin(), F.NuSVR()])
@any_draw
def test_through_the_clearing_of_kinks(formulation, seed, size):
    """From the optimum of the changed problem too, where the bound is as high as it gets."""
    problem, best = state(formulation)
    is_tube = problem.risk.margin.moves_kinks
    clearance = Clearance(share=min(size, 1.0)) if is_tube else Clearance(size / 100, size)
    posed = clearance.apply(problem)
    conic = posed.risk.build(posed.rows)
    solved = posed.risk.read(conic, ConicIterate(*svmkit.solve(conic).point()))
    drawn = np.full(3, size), draw_multipliers(problem, seed, size), np.empty(0)
    for point in (solved, drawn):
        assert_candidate_brackets(problem, clearance.undo(problem, certify(posed, *point)), best)


@each([F.SoftMargin(3.0, intercept=False), F.EpsilonSVR(intercept=False)])
@any_draw
def test_of_a_program(formulation, seed, size):
    conic, random = formulation.build(X, Y, WEIGHT), np.random.default_rng(seed)
    judge_of_program = ProgramJudge(BuiltProgram(conic, None, dict), Context())
    z = np.minimum(size * random.random(len(conic.b)), conic.q[conic.q > 0].min())
    iterate = ConicIterate(size * random.normal(size=conic.n_variables), z)
    bound = judge_of_program.find_bound(conic, iterate)
    found = judge_of_program.certify(iterate, bound)
    for candidate in (found, judge_of_program.certify_again(found, bound)):
        certificate = candidate.evidence.certificate
        assert np.isfinite(certificate.bound)
        assert_brackets(certificate.objective, certificate.bound, state(formulation)[1])
