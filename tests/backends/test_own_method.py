"""A method from outside the package is chosen by what it declares, whatever its name."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import svmkit
from svmkit import formulations as F
from svmkit.backends import Answer, Clarabel, Coordinate, Trait
from svmkit.kernels import RBF
from svmkit.risk.traits import list_traits
from svmkit.testing import check_backend
from tests.solvers.problems import risk_problem
from tests.support import assert_same_model, blobs, each

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "frank_wolfe.py"))
FrankWolfe, PairwiseFrankWolfe = EXAMPLE["FrankWolfe"], EXAMPLE["PairwiseFrankWolfe"]


@each([F.SoftMargin(), F.SoftMargin(3, kernel=RBF(0.5)), F.SoftMargin(intercept=False)])
def test_it_gets_a_route_and_a_certificate(formulation):
    X, y = blobs()
    model = svmkit.fit(formulation, X, y, FrankWolfe())
    assert svmkit.plan(formulation, X, y, FrankWolfe()).routes == (("frank-wolfe",),)
    assert (model.route, model.backend) == (("frank-wolfe",), "frank-wolfe")
    assert_same_model(model, svmkit.fit(formulation, X, y), X)


def test_it_gets_a_row_in_compare():
    table = svmkit.compare(*blobs(), [F.SoftMargin()], [FrankWolfe(), "clarabel"])
    assert table.frame["backend"].tolist() == ["frank-wolfe", "clarabel"]
    assert table.frame["status"].tolist() == ["optimal", "optimal"]


def test_it_passes_the_conformance_cases():
    check_backend(FrankWolfe())


def test_a_refusal_names_the_trait_that_it_does_not_take():
    with pytest.raises(svmkit.UnsupportedProblemError, match=Trait.FREE_LEVEL.value):
        svmkit.fit(F.NuSoftMargin(0.8), *blobs(), FrankWolfe())
    with pytest.raises(svmkit.UnsupportedProblemError, match="cannot take a general QP"):
        svmkit.solve(svmkit.Problem.qp([[1]], [1]), FrankWolfe())


def answering(a, **fields):
    class Fixed(PairwiseFrankWolfe):
        def run(self, problem, tol, deadline, start):
            yield Answer(a(problem), 1, svmkit.Status.OPTIMAL, "done", **fields)

    return type("Wrong", (FrankWolfe,), {"methods": (Fixed,)})()


@pytest.mark.parametrize("kernel", [None, RBF(0.5)])
@pytest.mark.parametrize("seed", range(5))
def test_any_answer_is_bracketed(kernel, seed):
    random, formulation, (X, y) = np.random.default_rng(seed), F.SoftMargin(kernel=kernel), blobs()
    optimum = svmkit.fit(formulation, X, y).objective
    fields = {"w": random.normal(size=X.shape[1])} if seed % 2 else {}
    backend = answering(lambda p: random.normal(0.3, 0.2 * seed, (1, p.data.n)), **fields)
    with pytest.raises(svmkit.NotCertifiedError) as caught:
        svmkit.fit(formulation, X, y, backend)
    certificate = caught.value.model.certificate
    assert certificate.bound <= optimum <= certificate.objective


def test_the_weights_of_a_linear_fit_do_not_certify_a_kernel_fit():
    X, y = blobs()
    linear = svmkit.fit(F.SoftMargin(), X, y)
    backend = answering(lambda problem: linear.alpha[None], w=linear.w)
    with pytest.raises(svmkit.NotCertifiedError):
        svmkit.fit(F.SoftMargin(kernel=RBF(0.5)), X, y, backend)


def test_multipliers_of_another_shape_are_named():
    with pytest.raises(svmkit.DataError, match=r"shape \(3,\), not \(1, "):
        svmkit.fit(F.SoftMargin(), *blobs(), answering(lambda problem: np.zeros(3)))


def test_beside_a_conic_solver_it_leads_where_svmkits_own_method_would():
    backend = type("Both", (Clarabel,), {"methods": (PairwiseFrankWolfe,)})()
    own, dual = (
        svmkit.plan(formulation, *blobs(), backend).routes
        for formulation in (F.SoftMargin(kernel="rbf"), F.Dual(F.SoftMargin(kernel="rbf")))
    )
    assert own[0] == ("frank-wolfe",)
    assert ("frank-wolfe",) not in dual


@pytest.mark.parametrize(
    ("formulation", "d"),
    [
        (F.SoftMargin(kernel="rbf"), 3),
        (F.SoftMargin(), 300),
        (F.Regularized(F.L1Norm(), F.Logistic()), 3),
    ],
    ids=["kernel", "multipliers", "weights"],
)
def test_svmkits_own_methods_are_chosen_under_any_name(formulation, d):
    renamed = tuple(
        type("Own", (kind,), {"name": kind.name.upper()}) for kind in Coordinate.methods
    )
    backend, data = type("Renamed", (Coordinate,), {"methods": renamed})(), blobs(d=d)
    (expected,) = svmkit.fit(formulation, *data, "coordinate").route
    assert svmkit.fit(formulation, *data, backend).route == (expected.upper(),)


@pytest.mark.parametrize(
    ("formulation", "names"),
    [
        (F.SoftMargin(intercept=False), "KINK"),
        (F.HardMargin(kernel=RBF(1)), "KERNEL HARD INTERCEPT"),
        (F.GammaSoftMargin(), "KINK NORM_PENALTY COUPLED_PENALTY INTERCEPT"),
        (F.NuSVR(), "KINK SEVERAL_RAMPS TARGETS INTERCEPT FREE_LEVEL"),
        (F.Regularized(F.L1Norm(), F.Logistic()), "OTHER_PENALTY CURVE INTERCEPT"),
        (F.Regularized(F.SquaredL2Norm(), F.SquaredHinge()), "PARABOLA INTERCEPT"),
        (
            F.UncertainSoftMargin(constraints=F.Bounds(lb=0)),
            "KINK INTERCEPT MOVING_LEVEL CONSTRAINTS",
        ),
    ],
    ids=repr,
)
def test_the_traits_of_a_problem(formulation, names):
    traits = list_traits(risk_problem(formulation, *blobs()))
    assert [trait.name for trait in traits] == names.split()
