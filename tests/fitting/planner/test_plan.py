"""`svmkit.plan` says what `fit` then does, and solves nothing."""

import dask.array as da
import numpy as np
import pytest

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF, Custom, Polynomial
from tests.formulations.test_user_defined import HandBuilt
from tests.support import Tampered, blobs, fit

QUADRATIC = Polynomial(2, 1.0, 1.0)
LOW_RANK = Custom(QUADRATIC)
SMOOTH = F.Regularized(F.L1Norm(), F.SquaredHinge())
SQUARED = F.Regularized(F.SquaredL2Norm(), F.SquaredHinge())
# The formulation, the shape of X, the keywords, and the route without "refined".
CASES = [
    (F.SoftMargin(), (600, 3), {}, ("pairwise",)),
    (F.SoftMargin(), (601, 3), {}, ("reduced",)),
    (F.SoftMargin(), (601, 151), {}, ()),
    (F.SoftMargin(), (399, 3), {"backend": "clarabel"}, ()),
    (F.SoftMargin(), (400, 3), {"backend": "clarabel"}, ("reduced",)),
    (SQUARED, (199, 3), {}, ("pairwise",)),
    (SQUARED, (200, 3), {}, ("primal descent",)),
    (SQUARED, (20_001, 3), {}, ("reduced",)),
    (F.SoftMargin(), (400, 3), {"reduce": False}, ()),
    (F.SoftMargin(), (60, 3), {"reduce": True}, ("reduced",)),
    (F.SoftMargin(), (40, 501), {"backend": "qpsolvers"}, ("dual",)),
    (F.L1SoftMargin(), (40, 501), {}, ("generated",)),
    (F.SoftMargin(), (300, 501), {}, ("pairwise",)),
    (F.SoftMargin(), (301, 501), {}, ("dual descent",)),
    (SMOOTH, (2000, 500), {}, ("primal descent",)),
    (F.HardMargin(), (500, 3), {}, ("reduced",)),
    (SMOOTH, (500, 3), {}, ("reduced",)),
    (F.EpsilonSVR(), (700, 3), {}, ("reduced",)),
    (F.GammaSoftMargin(), (60, 3), {"backend": "osqp"}, ("bridged",)),
    (F.GammaSoftMargin(), (500, 3), {"backend": "osqp"}, ("reduced", "bridged")),
    (F.GammaSoftMargin(), (60, 3), {"backend": "clarabel"}, ()),
    (F.Dual(F.SoftMargin()), (60, 3), {}, ("dual",)),
    (F.Dual(F.SoftMargin()), (700, 3), {}, ("dual", "decomposed")),
    (F.SoftMargin(kernel=RBF()), (60, 3), {}, ("pairwise",)),
    (F.SoftMargin(kernel=RBF()), (60, 3), {"backend": "qpsolvers"}, ("dual",)),
    (F.HardMargin(kernel=RBF()), (60, 3), {}, ("pairwise",)),
    (F.SoftMargin(kernel=RBF()), (700, 3), {"backend": "qpsolvers"}, ("dual", "decomposed")),
    (F.SoftMargin(kernel=RBF()), (700, 3), {}, ("pairwise",)),
    (F.SoftMargin(), (60, 3), {"backend": "coordinate"}, ("pairwise",)),
    (F.SoftMargin(kernel=QUADRATIC), (60, 3), {}, ("pairwise",)),
    (
        F.SoftMargin(kernel=QUADRATIC),
        (700, 3),
        {"backend": "coordinate"},
        ("monomials", "pairwise"),
    ),
    (F.SoftMargin(kernel=LOW_RANK), (60, 3), {}, ("factored",)),
    (F.SoftMargin(kernel=LOW_RANK), (500, 3), {}, ("factored", "reduced")),
    (F.SoftMargin(kernel=QUADRATIC), (700, 3), {}, ("monomials", "reduced")),
    (F.UncertainSoftMargin(kernel=RBF()), (60, 3), {}, ("factored",)),
    (HandBuilt(), (60, 3), {}, ("as built",)),
]


@pytest.mark.parametrize(("formulation", "shape", "keywords", "steps"), CASES, ids=str)
def test_the_route_is_a_path_through_the_plan(formulation, shape, keywords, steps):
    X, y = blobs(*shape, separable=formulation == F.HardMargin())
    plan, model = svmkit.plan(formulation, X, y, **keywords), fit(formulation, X, y, **keywords)
    assert tuple(step for step in model.route if step != "refined") == steps
    assert model.route in plan.routes
    assert all(f"[{step}]" in str(plan) for step in model.route)
    if not getattr(formulation, "kernel", None):
        # With nothing to measure, the first path is the one taken.
        assert plan.routes[0] == steps


@pytest.mark.parametrize(("formulation", "shape", "keywords", "steps"), CASES, ids=str)
def test_planning_solves_nothing(formulation, shape, keywords, steps):
    calls = []
    text = str(
        svmkit.plan(formulation, *blobs(*shape), **{**keywords, "backend": Tampered(calls.append)})
    )
    assert "tampered" in text
    assert not calls


def text_of(*arguments, **keywords):
    return " ".join(str(svmkit.plan(*arguments, **keywords)).split())


def test_it_gives_the_backends_the_fallback_and_the_reason():
    text = text_of(F.SoftMargin(), *blobs(500))
    assert "Why: there are at least 400 rows" in text
    assert "goes to qpsolvers; after a miss, to clarabel and then cvxopt" in text
    assert "If that is not certified: Solve the problem on all rows" in text
    assert "reduce=False" in text_of(F.SoftMargin(), *blobs(500), reduce=False)


def test_a_measured_value_is_a_branch_and_the_kernel_is_not_evaluated():
    def kernel(A, B):
        raise AssertionError

    text = text_of(F.SoftMargin(kernel=kernel), *blobs())
    assert "If the kernel matrix has a low rank" in text


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_each_binary_model_has_its_part(multiclass):
    X, y = blobs(900)[0], np.minimum(np.arange(900) % 9, 3)
    plan = svmkit.plan(F.SoftMargin(), X, y, multiclass=multiclass)
    model = fit(F.SoftMargin(), X, y, multiclass=multiclass)
    assert f"[{multiclass}]" in str(plan)
    assert len(plan.parts) == len(model.models)
    assert all(part.route in plan.routes for part in model.models.values())


def test_distributed_rows_have_no_fallback():
    X, y = blobs(100)
    text = text_of(F.SoftMargin(), da.from_array(X, (50, 3)), y)
    assert "distributed" in text
    assert "not certified" not in text


@pytest.mark.parametrize(
    ("formulation", "keywords", "error"),
    [
        (F.UncertainSoftMargin(), {"backend": "coordinate"}, svmkit.UnsupportedProblemError),
        (
            F.UncertainSoftMargin(kernel=RBF()),
            {"backend": "coordinate"},
            svmkit.UnsupportedProblemError,
        ),
        (F.SoftMargin(), {"backend": "nothing"}, svmkit.DataError),
        (F.SoftMargin(), {"reduce": "maybe"}, svmkit.DataError),
        (F.SoftMargin, {}, svmkit.DataError),
    ],
)
def test_it_refuses_what_fit_refuses(formulation, keywords, error):
    for function in (svmkit.plan, svmkit.fit):
        with pytest.raises(error):
            function(formulation, *blobs(400), **keywords)
