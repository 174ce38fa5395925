"""The growing subspace, against the same problem solved on explicit features."""

import pytest

from svmkit.backends import Clarabel
from svmkit.data.dataset import local_dataset
from svmkit.fitting.workspace import Workspace
from svmkit.formulations import DWD, L1Norm, L2Norm, Logistic, Regularized, SoftMargin
from svmkit.risk.parameters import with_parameters
from svmkit.solvers.interface import Context
from svmkit.solvers.reduction import ProximalNewton
from svmkit.solvers.subspace import GrowingSubspace
from tests.support import TOL, close, each, fit, noisy_plane

SOLVER = GrowingSubspace(ProximalNewton(Clarabel()))


def state(formulation, X, y):
    training_set = local_dataset("classification", X, y, None, None).whole()
    return Workspace(training_set).state_problem(formulation)


@each([DWD(C=5), DWD(intercept=False), Regularized(L2Norm(), Logistic())])
@pytest.mark.parametrize("kernel", [None, "precomputed"])
def test_it_reaches_the_optimum_in_fewer_rounds_than_there_are_rows(formulation, kernel):
    X, y, _ = noisy_plane("classification", n=40, d=50)
    problem = state(with_parameters(formulation, {"kernel": kernel}), X @ X.T if kernel else X, y)
    (found,) = SOLVER.solve(problem, context := Context())
    assert found.error <= TOL
    assert found.evidence.primal.objective == close(fit(formulation, X, y, reduce=False).objective)
    assert len(context.attempts) < 40


@each([SoftMargin(), Regularized(L1Norm(), Logistic())])
def test_it_refuses_kinks_and_other_penalties(formulation):
    X, y, _ = noisy_plane("classification")
    assert SOLVER.refuses(state(formulation, X, y))
