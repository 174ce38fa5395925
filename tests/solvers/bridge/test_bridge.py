"""Norms on solvers that take only QPs, against the solvers that take cones."""

import cvxpy as cp
import numpy as np
import pytest

import svmkit
from svmkit import Problem, ProblemBuilder, Status
from svmkit.backends import QPSolvers
from svmkit.conic import squares
from svmkit.conic.checks.residuals import solver_error
from svmkit.conic.second_order import SecondOrderCone
from svmkit.formulations import GammaSoftMargin, RobustDiscrimination
from svmkit.solvers.bridge import Bridge
from svmkit.solvers.conic.calling import Calling
from svmkit.solvers.interface import Context
from tests.support import TOL, Tampered, assert_near, blobs, blobs_for, close, each, each_backend

pytestmark = pytest.mark.usefixtures("as_program")

QP_ONLY = ["osqp", "qpsolvers"]


def with_norm(cost, **bounds):
    """min cost·x + ‖x‖."""
    builder = ProblemBuilder()
    builder.linear_cost(builder.variable("x", 2, **bounds), cost, constant=1.0)
    builder.linear_cost(builder.variable("t"), 1.0)
    builder.norm_at_most("cone", {"x": 1.0}, {"t": 1.0})
    return builder


def in_ball(radius, **bounds):
    """max 3x₁ + 4x₂ over ‖x‖ ≤ radius."""
    builder = ProblemBuilder("max")
    builder.linear_cost(builder.variable("x", 2, **bounds), [3, 4], constant=1.0)
    builder.norm_at_most("cone", {"x": 1.0}, radius=radius)
    return builder


SHAPES = {
    "norm": (with_norm([0, 0], lb=[3, 4]), [3, 4], [1, -0.6, -0.8]),
    "norm at its kink": (with_norm([0.3, 0.4]), [0, 0], [1, 0.3, 0.4]),
    "active ball": (in_ball(10), [6, 8], [5, -3, -4]),
    "ball and a bound": (in_ball(5, ub=[np.inf, 3]), [4, 3], [3.75, -3, -2.25]),
    "inactive ball": (in_ball(10, ub=1), [1, 1], [0, 0, 0]),
}


@each_backend
@pytest.mark.parametrize(("builder", "x", "dual"), SHAPES.values(), ids=SHAPES)
def test_the_point_and_the_cones_dual(builder, x, dual, backend):
    solution = svmkit.solve(builder.build(), backend)
    assert solution.status == Status.OPTIMAL
    assert ("bridged" in solution.route) == (backend in QP_ONLY)
    assert_near(solution["x"], x, floor=1.0)
    assert_near(solution.dual("cone"), dual, floor=1.0)


@each_backend
def test_cone_problems_without_an_optimum(backend):
    assert svmkit.solve(with_norm([3, 4]).build(), backend).status == Status.UNBOUNDED
    assert svmkit.solve(in_ball(1, lb=1).build(), backend).status == Status.INFEASIBLE


@pytest.mark.parametrize("backend", QP_ONLY)
@each([RobustDiscrimination(), GammaSoftMargin(0.4)])
def test_the_cone_formulations_are_bridged_on_the_named_backend(formulation, backend):
    X, y = blobs_for(formulation)
    model = svmkit.fit(formulation, X, y, backend)
    assert "bridged" in model.route
    assert {attempt.backend for attempt in model.attempts} == {backend}
    assert model.objective == close(svmkit.fit(formulation, X, y, "clarabel").objective)


@pytest.mark.parametrize("backend", QP_ONLY)
def test_noise_is_not_blown_up_to_a_unit_vector(backend):
    solution = svmkit.solve(RobustDiscrimination().build(*blobs()), backend)
    assert solution.status == Status.OPTIMAL
    assert abs(solution.objective) <= TOL
    assert_near(solution["w"], np.zeros(3), floor=1.0)


@pytest.mark.parametrize("backend", QP_ONLY)
def test_other_cones_are_refused_naming_the_backends_that_can(backend):
    builder = in_ball(1)
    builder.exponential_cones("other", {"x": 1.0}, 1.0, 2.0)
    words = r"exponential cones.*only second-order.*Use one of: .*clarabel, cvxpy\."
    with pytest.raises(svmkit.UnsupportedProblemError, match=words):
        svmkit.solve(builder.build(), backend)


@pytest.mark.parametrize(("builder", "x", "dual"), SHAPES.values(), ids=SHAPES)
def test_the_bridge_alone_records_its_calls_as_one_attempt(builder, x, dual):
    context = Context()
    (found,) = Bridge(Calling(QPSolvers(), {})).solve(builder.build(), context)
    assert_near(found.iterate.x[:2], x, floor=1.0)
    assert_near(found.iterate.z, dual, floor=1.0)
    assert (found.route, len(context.attempts)) == (("bridged",), 1)


def state_svm(penalise, scale=1.0):
    """`penalise(w, margins)` gives the objective and any constraints."""
    X, y = blobs(40, 4)
    w, b = cp.Variable(4, name="w"), cp.Variable(name="b")
    cost, *constraints = penalise(w, cp.multiply(y, scale * X @ w + b))
    return Problem.from_cvxpy(cp.Problem(cp.Minimize(cost), constraints))


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def wasserstein(w, margins):
    price = cp.Variable()
    return price + cp.sum(cp.maximum(0, 1 - margins, 1 + margins - price)), cp.norm(w) <= price


def as_cone(u):
    """‖u‖² as cvxpy states it for a solver that takes no quadratic cost."""
    t = cp.Variable()
    return t, cp.SOC(1 + t, cp.hstack([1 - t, 2 * u]))


def squares_as_cones(w, margins):
    slack = cp.Variable(40)
    (ridge, first), (loss, second) = as_cone(w - 1), as_cone(slack)
    return ridge + 3 * loss, first, second, slack >= 1 - margins


def squared_norm_as_cones(w, margins):
    length = cp.Variable(1)
    square, cone = as_cone(length)
    return square + hinge(margins), cone, cp.SOC(length[0], w)


ONE_QP = {
    "squared norm": lambda w, m: [2 * (t := cp.Variable()) ** 2 + hinge(m), cp.SOC(t, w - 1)],
    "squares as cones": squares_as_cones,
    "squared norm as cones": squared_norm_as_cones,
}
NOTATIONS = ONE_QP | {
    "affine norm": lambda w, m: [3 * cp.norm(np.tri(4) @ w - 1) + hinge(m)],
    "Frobenius": lambda w, m: [cp.norm(cp.reshape(w, (2, 2), order="C"), "fro") + hinge(m)],
    "ball": lambda w, m: [hinge(m), cp.norm(w) <= 0.5],
    "idle ball": lambda w, m: [hinge(m), cp.norm(w) <= 500],
    "sum of squares": lambda w, m: [hinge(m), cp.sum_squares(w) <= 0.3],
    "quadratic form": lambda w, m: [hinge(m), cp.quad_form(w, np.eye(4) + 1) <= 1],
    "two balls": lambda w, m: [hinge(m), cp.norm(w) <= 1, cp.sum_squares(w + 1) <= 3],
    "two norms": lambda w, m: [cp.norm(w) + cp.norm(np.tri(4) @ w), cp.sum(m) == 40],
    "groups": lambda w, m: [9 * cp.norm(w[:2]) + 30 * cp.norm(w[2:]) + hinge(m)],
    "norm and its square": lambda w, m: [cp.norm(w) + cp.norm(w) ** 2 + hinge(m)],
    "Wasserstein": wasserstein,
    "a cone for each row": lambda w, m: [cp.sum(cp.inv_pos(m + 3)), cp.norm(w) <= 1],
}


@pytest.mark.parametrize("backend", QP_ONLY)
@pytest.mark.parametrize("name", NOTATIONS)
def test_norms_as_cvxpy_writes_them(name, backend):
    problem = state_svm(NOTATIONS[name])
    solution, native = svmkit.solve(problem, backend), svmkit.solve(problem, "clarabel")
    assert solution.status == Status.OPTIMAL
    assert solution.route[0] == "bridged"
    assert solution.objective == close(native.objective)


@pytest.mark.parametrize("fill", [0, 50], ids=["squares apart", "squares in P"])
@pytest.mark.parametrize("name", NOTATIONS)
def test_the_bridge_needs_no_refinement_to_get_there(name, fill, monkeypatch):
    monkeypatch.setattr(squares, "_MOST_FILL", fill)
    problem, results = state_svm(NOTATIONS[name]), []
    backend = Tampered(lambda result: (results.append(result), result)[1])
    (found,) = Bridge(Calling(backend, {})).solve(problem, Context(refine=False))
    assert solver_error(problem, *found.iterate) < TOL
    assert len(results) <= (1 if name in ONE_QP else 30)


@pytest.mark.parametrize("backend", [*QP_ONLY, "clarabel"])
@pytest.mark.parametrize("scale", [0.01, 100.0])
def test_a_limit_on_a_sum_of_squares_may_be_far_from_1(scale, backend):
    def state(scale):
        return state_svm(lambda w, m: [hinge(m), cp.sum_squares(w) <= 0.3 / scale**2], scale)

    solution = svmkit.solve(state(scale), backend)
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(svmkit.solve(state(1.0)).objective)


@pytest.mark.parametrize("backend", QP_ONLY)
def test_several_norms_without_an_optimum(backend):
    apart = state_svm(lambda w, m: [hinge(m), cp.norm(w) <= 1, cp.norm(w - 3) <= 1])
    assert svmkit.solve(apart, backend).status == Status.INFEASIBLE
    falling = state_svm(lambda w, m: [cp.norm(w[:2]) + cp.norm(w[2:]) - cp.sum(w)])
    assert svmkit.solve(falling, backend).status == Status.UNBOUNDED


@pytest.mark.parametrize("backend", QP_ONLY)
def test_cones_of_one_row_and_cones_of_constants(backend):
    builder = ProblemBuilder()
    builder.linear_cost(builder.variable("x", 2), [1.0, 2.0])
    builder.in_cones("signs", SecondOrderCone(1), {"x": 1.0}, shift=[-1, -3])
    assert svmkit.solve(builder.build(), backend).objective == close(7.0)
    builder.norm_at_most("constant", {"x": 0.0}, shift=[3, 4], radius=6.0)
    assert svmkit.solve(builder.build(), backend).objective == close(7.0)
