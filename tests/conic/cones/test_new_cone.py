"""A kind of cone that is defined here alone, and a backend that takes it."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import svmkit
from svmkit import ProblemBuilder, Status
from svmkit.backends import Clarabel
from svmkit.conic.blocks import RowBlocks
from svmkit.conic.checks.residuals import measure_residuals
from svmkit.conic.cones import Cone
from svmkit.conic.scaling.equilibration import scale
from svmkit.conic.second_order import SecondOrderCone
from tests.support import TOL, assert_near, close, each_backend


def rotation(size):
    """Takes the rotated cone to the second-order one, and back."""
    R = np.eye(size)
    R[:2, :2] = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    return R


class Rotated(Cone):
    """(s, t, u) with ‖u‖² ≤ 2st and s, t ≥ 0."""

    kind = "rotated SOCP"

    @property
    def axis(self):
        return rotation(self.size)[0]

    def measure_room(self, slack):
        return SecondOrderCone(self.size).measure_room(slack @ rotation(self.size))

    def project_dual(self, v):
        R = rotation(self.size)
        return SecondOrderCone(self.size).project_dual(v @ R) @ R


class Refinable(Rotated):
    def differentiate(self, v):
        R = rotation(self.size)
        spectrum = SecondOrderCone(self.size).differentiate(v @ R)
        return spectrum._replace(vectors=spectrum.vectors @ R)


class Rotating(Clarabel):
    name = "rotating"
    kinds = Clarabel.kinds | {Rotated.kind}

    def run(self, problem, settings, deadline):
        R, blocks = np.eye(len(problem.b)), []
        for block in problem.constraints:
            if isinstance(cone := block.cone, Rotated):
                count = block.size // cone.size
                R[block.span, block.span] = np.kron(np.eye(count), rotation(cone.size))
                block = replace(block, cone=SecondOrderCone(cone.size))
            blocks.append(block)
        A = sp.csr_array(R) @ problem.A
        plain = replace(problem, A=A, b=R @ problem.b, constraints=RowBlocks(blocks))
        result = super().run(plain, settings, deadline)
        return replace(result, z=R @ result.z)


def reciprocals(kind=Rotated, count=2, cost=1.0, ub=np.inf):
    """min Σ cost · s + 4t with st ≥ 1. At a cost of 1, s = 2 and t = ½."""
    builder = ProblemBuilder()
    builder.linear_cost(builder.variable("x", 2 * count, ub=ub), [cost, 4.0] * count)
    terms = {"x": np.kron(np.eye(count), np.eye(3, 2))}
    builder.in_cones("products", kind(3), terms, shift=[0, 0, np.sqrt(2)] * count)
    return builder


def test_its_rows_follow_the_second_order_cones_and_are_not_among_them():
    builder = reciprocals()
    builder.norm_at_most("ball", {"x": 1.0}, radius=9.0)
    problem = builder.build()
    assert [block.name for block in problem.constraints] == ["ball", "products"]
    assert [cone.name for cone in problem.cones] == ["ball"]
    assert problem.kinds == ("SOCP", "rotated SOCP")
    assert svmkit.solve(problem, Rotating()).objective == close(8.0)


def test_residuals_tell_its_optimum_from_a_point_outside():
    problem, z = reciprocals(count=1).build(), np.array([1, 4, -np.sqrt(8)])
    assert measure_residuals(problem, np.array([2, 0.5]), z).worst < 1e-12
    assert measure_residuals(problem, np.array([2, 0.4]), z).primal > 1e-2


def test_equilibration_scales_each_cone_as_a_whole():
    scaled = scale(reciprocals().build(), {"x": np.array([1e6, 1, 1, 1])}, None)
    assert_array_equal(scaled.rows, np.repeat(scaled.rows[[0, 3]], 3))
    assert scaled.rows[0] < scaled.rows[3]


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("kind", [Rotated, Refinable])
def test_it_is_solved_and_to_rounding_if_it_has_a_jacobian(kind, count):
    solution = svmkit.solve(reciprocals(kind, count).build(), Rotating())
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(4.0 * count, 1e-12 if kind is Refinable else TOL)
    assert_near(solution.dual("products"), [1, 4, -np.sqrt(8)] * count)


def test_verdicts_without_an_optimum_are_proved():
    assert svmkit.solve(reciprocals(Refinable, ub=0.5).build(), Rotating()).status == "infeasible"
    assert svmkit.solve(reciprocals(Refinable, cost=-1).build(), Rotating()).status == "unbounded"


@each_backend
def test_other_backends_refuse_it_by_name(backend):
    with pytest.raises(svmkit.UnsupportedProblemError, match=f"{backend} .* rotated SOCP"):
        svmkit.solve(reciprocals(count=1).build(), backend)
