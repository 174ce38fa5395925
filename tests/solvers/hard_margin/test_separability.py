"""The verdict "not separable" comes with a proof, and is never given for a thin margin."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit.formulations import HardMargin, RobustDiscrimination
from tests.support import (
    BACKENDS,
    HARD,
    TOL,
    assert_proof,
    blobs,
    close,
    datasets,
    each,
    each_backend,
    powers,
)


def verdict(*arguments, **options):
    with pytest.raises(svmkit.NotSeparableError, match="soft margin") as caught:
        svmkit.fit(*arguments, **options)
    return caught.value


@each(HARD)
@given(data=datasets(), units=st.lists(powers(-8, 8), min_size=5, max_size=5), offset=powers(0, 6))
def test_every_backend_proves_it_in_any_units(formulation, data, units, offset):
    X, y = data
    X = (X + offset) * units[: X.shape[1]]
    # An exact clash: the row at the other class's mean may be rounded out of a flat hull.
    X, y = np.r_[X, X[1:2]], np.r_[y, -y[1]]
    for backend in BACKENDS:
        assert_proof(verdict(formulation, X, y, backend), X, y)


TABLES = {
    "overlap": blobs(),
    "xor": ([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]),
    "touching": ([[0, 0], [0, 2], [-1, 1], [0, 1], [1, 1]], [0, 0, 0, 1, 1]),
    "one point": ([[3, 3], [3, 3]], ["a", "b"]),
    "barely": ([[0], [1 + 1e-7], [1], [2]], [0, 0, 1, 1]),
}


@each_backend
@each(HARD)
@pytest.mark.parametrize(("X", "y"), TABLES.values(), ids=TABLES)
def test_the_proof(formulation, X, y, backend):
    assert_proof(verdict(formulation, X, y, backend), X, y)


@each_backend
@pytest.mark.parametrize("gap", [1e-4, 1e-8])
def test_a_thin_margin_is_solved(gap, backend):
    X, y = [[-1, 0], [0, 1], [0, -1], [gap, 0], [1, 1]], [0, 0, 0, 1, 1]
    for formulation in (HardMargin(), RobustDiscrimination()):
        assert svmkit.fit(formulation, X, y, backend).margin == close(gap / 2, TOL)


@each(HARD)
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_the_proof_after_row_reduction_is_in_the_callers_numbering(formulation, convert):
    X, y = blobs(n=3000, d=5)
    weight = np.arange(3000) % 3
    error = verdict(formulation, convert(X + 50), y, sample_weight=weight, reduce=True)
    assert_proof(error, X + 50, y)
    assert not error.weights[weight == 0].any()


@each(HARD)
def test_a_row_without_weight_does_not_prevent_separation(formulation):
    model = svmkit.fit(formulation, [[0], [2], [3]], [0, 1, 0], sample_weight=[1, 1, 0])
    assert model.margin == close(1.0, TOL)


def test_the_proof_survives_a_trip_to_another_process():
    X, y = blobs()
    assert_proof(pickle.loads(pickle.dumps(verdict(HardMargin(), X, y))), X, y)
