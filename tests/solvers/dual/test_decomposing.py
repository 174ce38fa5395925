"""The solver of the dual, without `fit`."""

from dataclasses import replace

import pytest

from svmkit import NotSeparableError
from svmkit import formulations as F
from svmkit.backends import Clarabel
from svmkit.kernels import RBF
from svmkit.solvers.dual import Decomposing
from svmkit.solvers.whole import Whole
from tests.solvers.problems import optimum, risk_problem, run
from tests.support import TOL, Recording, assert_proof, blobs, close, each

KERNEL = RBF(0.5)
WITH_KERNEL = [
    F.SoftMargin(kernel=KERNEL),
    F.NuSoftMargin(0.7, kernel=KERNEL),
    F.EpsilonSVR(kernel=KERNEL),
    F.Regularized(F.SquaredL2Norm(), F.SquaredHinge(), kernel=KERNEL),
]


def decomposing(most_whole, backend=None):
    return Decomposing(backend or Clarabel(), Whole(Clarabel()), most_whole)


@each([*WITH_KERNEL, F.SoftMargin(), F.GammaSoftMargin()])
@pytest.mark.parametrize("most_whole", [50, 1000])
def test_blocks_and_the_whole_dual_reach_the_optimum(formulation, most_whole):
    (X, y), backend = blobs(200), Recording()
    found, _ = run(decomposing(most_whole, backend), risk_problem(formulation, X, y))
    assert found.evidence.stated_objective == close(optimum(formulation, X, y))
    assert ("decomposed" in found.route) == (most_whole == 50)
    assert (backend.problems[0].n_variables < 200) == (most_whole == 50)


@each([F.L1SoftMargin(), F.SoftMargin(constraints=F.Bounds(0)), F.UncertainSoftMargin()])
def test_a_problem_without_such_a_dual_is_refused(formulation):
    assert decomposing(50).refuses(risk_problem(formulation, *blobs()))


def test_an_unbounded_dual_ends_in_a_proof():
    X, y = blobs(200)
    with pytest.raises(NotSeparableError) as caught:
        run(decomposing(50), risk_problem(F.HardMargin(), X, y))
    assert_proof(caught.value, X, y)


@each(WITH_KERNEL)
def test_starting_from_the_optimum_takes_fewer_calls(formulation):
    problem = risk_problem(formulation, *blobs(300))
    cold, cold_calls = run(decomposing(50), problem)
    warm, warm_calls = run(decomposing(50), problem, cold.iterate)
    assert warm.error <= TOL
    assert len(warm_calls) == 1 < len(cold_calls)


@each(WITH_KERNEL)
def test_a_start_needs_only_its_scores(formulation):
    problem = risk_problem(formulation, *blobs(300))
    cold, _ = run(decomposing(50), problem)
    warm, _ = run(decomposing(50), problem, replace(cold.iterate, alpha=None))
    assert warm.evidence.stated_objective == close(cold.evidence.stated_objective)
