"""Batches of second-order cones: how they are built, projected, differentiated and solved."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import svmkit
from svmkit import DataError, ProblemBuilder, Status
from svmkit.benchmarks.running.cones import PROBLEMS
from svmkit.conic.cost import estimate_seconds
from svmkit.conic.second_order import SecondOrderCone
from tests.support import assert_near, blobs, close

NATIVE = ["clarabel", "cvxopt", "cvxpy"]


def distances(points, radius=None):
    """The sum of the distances to points of any lengths, added one by one."""
    builder = ProblemBuilder()
    builder.variable("x", 3)
    for i, point in enumerate(points):
        builder.linear_cost(builder.variable(f"t{i}"), 1.0)
        terms = {"x": np.eye(3)[: len(point)]}
        builder.norm_at_most(f"cone {i}", terms, {f"t{i}": 1.0}, shift=-point)
        if radius is not None:
            builder.norm_at_most(f"ball {i}", terms, shift=-point, radius=radius)
    return builder.build()


def ragged(n):
    return [point[: 2 + i % 2] for i, point in enumerate(blobs(n)[0])]


def test_many_at_once_are_the_same_as_one_by_one():
    X, y = blobs(6)
    together, apart = PROBLEMS["median"](X, y), distances(X)
    assert_array_equal(together.A.toarray(), apart.A.toarray())
    assert_array_equal(together.b, apart.b)
    assert [cone.span for cone in together.cones] == [cone.span for cone in apart.cones]
    solution = svmkit.solve(together)
    each = [solution.dual(cone.name) for cone in together.cones]
    assert_array_equal(np.concatenate(each), solution.dual("far"))


def test_interleaved_cones_form_batches_and_keep_their_order():
    problem = distances(ragged(5))
    assert [(cone.name, cone.start, cone.size) for cone in problem.cones] == [
        (f"cone {i}", start, 3 + i % 2) for i, start in enumerate([0, 3, 7, 10, 14])
    ]
    assert [batch.starts.tolist() for batch in problem.cone_batches] == [[0, 7, 14], [3, 10]]


@pytest.mark.parametrize(
    "arguments",
    [{"count": 4}, {"count": 0}, {"count": 2.0}, {"count": 2, "shift": np.ones((3, 2))}],
)
def test_norms_that_do_not_fit_their_rows_are_refused(arguments):
    builder = ProblemBuilder()
    with pytest.raises(DataError, match="'norms'"):
        builder.norms_at_most("norms", {builder.variable("x", 6): 1.0}, **arguments)


def test_the_projection_splits_a_point_into_orthogonal_parts_in_the_cone():
    cone = SecondOrderCone(3)
    edges = [[0, 0, 0], [1, 0, 0], [-1, 0, 0], [5, 3, 4], [-5, 3, 4]]
    v = np.vstack([blobs(50)[0], edges])
    inside, opposite = cone.project_dual(v), cone.project_dual(-v)
    assert_allclose(inside - opposite, v, atol=1e-14)
    assert_allclose((inside * opposite).sum(axis=1), 0, atol=1e-14)
    assert cone.measure_room(inside).min() > -1e-14
    assert_allclose(np.vstack([cone.project_dual(row[None]) for row in v]), inside, atol=1e-14)


def test_the_jacobian_is_the_projections_derivative():
    cone, v, d = SecondOrderCone(3), blobs(50)[0], blobs(50, seed=1)[0]
    values, vectors, rest = cone.differentiate(v)
    along = (values - rest[:, None]) * np.einsum("crs,cs->cr", vectors, d)
    change = rest[:, None] * d + np.einsum("cr,crs->cs", along, vectors)
    difference = (cone.project_dual(v + 1e-6 * d) - cone.project_dual(v - 1e-6 * d)) / 2e-6
    assert_allclose(change, difference, atol=1e-7)


@pytest.mark.parametrize("backend", NATIVE)
def test_each_cone_gets_its_own_multipliers(backend):
    points = ragged(12)
    solution = svmkit.solve(distances(points, radius=1e20), backend)
    assert solution.status == Status.OPTIMAL
    for i, point in enumerate(points):
        way = point - solution["x"][: len(point)]
        assert_near(solution.dual(f"cone {i}"), [1, *way / np.linalg.norm(way)])
        assert not solution.dual(f"ball {i}").any()


@pytest.mark.parametrize("backend", NATIVE)
def test_many_cones_without_an_optimum(backend):
    assert svmkit.solve(distances(ragged(12), radius=0.1), backend).status == Status.INFEASIBLE
    builder = ProblemBuilder()
    builder.linear_cost(builder.variable("x", 8), -1.0)
    builder.linear_cost(builder.variable("t", 4), 1.0)
    builder.norms_at_most("norms", {"x": 1.0}, {"t": [0, 1, 0, 1]}, count=4, radius=1.0)
    assert svmkit.solve(builder.build(), backend).status == Status.UNBOUNDED


@pytest.mark.parametrize("name", PROBLEMS)
def test_thousands_of_cones_take_one_call(name):
    solution = svmkit.solve(PROBLEMS[name](*blobs(2000)), "clarabel")
    assert (solution.status, len(solution.attempts)) == (Status.OPTIMAL, 1)


def test_cvxopt_takes_many_cones_by_its_sparse_route():
    problem = distances(ragged(300))
    solution = svmkit.solve(problem, "cvxopt")
    assert solution.attempts[0].status == solution.status == Status.OPTIMAL
    assert solution.objective == close(svmkit.solve(problem).objective)


def test_cones_side_by_side_are_not_expected_to_fill_in():
    builder = ProblemBuilder()
    builder.variable("x", 15_000)
    blocks = sp.kron(sp.eye_array(5000), np.ones((3, 3)), format="coo")
    builder.norms_at_most("balls", {"x": blocks}, count=5000, radius=1.0)
    assert estimate_seconds(builder.build()) < 1
