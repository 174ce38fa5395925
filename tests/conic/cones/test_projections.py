"""The projection, its Jacobian and the room, for the exponential, power and semidefinite cones."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmkit import DataError
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.power import PowerCone
from svmkit.conic.semidefinite import SemidefiniteCone

COUNT = 3000
CONES = {
    "exponential": ExponentialCone(3),
    **{f"power {alpha}": PowerCone(3, alpha) for alpha in (0.001, 0.3, 0.5, 0.99)},
    "powers": PowerCone(3, np.linspace(0.01, 0.99, COUNT)),
    **{f"semidefinite {size}": SemidefiniteCone(size) for size in (1, 3, 10)},
}
each_cone = pytest.mark.parametrize("cone", CONES.values(), ids=CONES)


def draw(cone, decades, seed=0):
    """Points whose largest entry is 1, and whose others are up to `decades` smaller, or 0."""
    random = np.random.default_rng(seed)
    shape = COUNT, cone.size
    v = random.normal(size=shape) * 10 ** random.uniform(-decades, 0, shape)
    v /= np.abs(v).max(axis=1, keepdims=True)
    if decades and cone.size == 3:
        v[:27] = list(product([-1, 0, 1], repeat=3))
    return v


@each_cone
@pytest.mark.parametrize("decades", [0, 3, 20, 300])
def test_the_projection_leaves_an_orthogonal_part_in_the_cone(cone, decades):
    v = draw(cone, decades)
    z = cone.project_dual(v)
    assert cone.measure_room(z - v).min() > -1e-14
    assert_allclose((z * (z - v)).sum(axis=1), 0, atol=2e-14)
    # The dual cone holds what makes no obtuse angle with any point of the cone.
    assert (z[:300] @ (z - v).T).min() > -2e-14 or cone.count
    assert_allclose(cone.project_dual(z), z, atol=1e-14)
    assert_allclose(cone.project_dual(2.0**600 * v) / 2.0**600, z, atol=1e-14)


@each_cone
def test_the_jacobian_is_the_projections_derivative(cone):
    v, d = draw(cone, 0), draw(cone, 0, seed=1)
    values, vectors, rest = cone.differentiate(v)
    change = np.einsum("cr,crs->cs", values * np.einsum("crs,cs->cr", vectors, d), vectors)
    difference = (cone.project_dual(v + 1e-7 * d) - cone.project_dual(v - 1e-7 * d)) / 2e-7
    assert not rest.any()
    assert_allclose(change, difference, atol=1e-6)


@each_cone
@pytest.mark.parametrize("decades", [3, 300])
def test_the_jacobian_stays_between_0_and_1_at_the_edges(cone, decades):
    values, vectors, _ = cone.differentiate(draw(cone, decades))
    assert 0 <= values.min() <= values.max() <= 1
    assert np.abs(vectors @ vectors.mT - np.eye(values.shape[1])).max() < 1e-13


@each_cone
def test_the_room_leads_to_the_boundary(cone):
    slack = draw(cone, 3)
    edge = slack - cone.measure_room(slack)[:, None] * cone.axis
    assert np.abs(cone.project_dual(-edge)).max() < 1e-13
    assert np.abs(cone.project_dual(1e-9 * cone.axis - edge)).max(axis=1).min() > 1e-10


@pytest.mark.parametrize(
    "make",
    [
        lambda: ExponentialCone(4),
        lambda: PowerCone(2, 0.5),
        lambda: PowerCone(3, 1.0),
        lambda: PowerCone(3, [0.5, np.nan]),
        lambda: PowerCone(3, "half"),
        lambda: SemidefiniteCone(4),
        lambda: SemidefiniteCone(0),
    ],
)
def test_a_cone_that_cannot_be_is_refused(make):
    with pytest.raises(DataError, match=r"rows|alpha"):
        make()
