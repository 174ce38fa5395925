"""Lifting a product out of a cvxpy problem changes nothing in its translation."""

import re
from dataclasses import replace
from unittest.mock import patch

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit.conic.formats import cvxpy_lifting
from svmkit.conic.formats.cvxpy_size import CvxpySize
from svmkit.conic.formats.from_cvxpy import translate

N, D, K = 7, 3, 2


def translate_lifting(problem, least):
    """With `least` as the size from which a product is lifted."""
    with patch.object(cvxpy_lifting, "_LEAST_LIFTED_ENTRIES", least):
        return translate(problem)


def number_alike(blocks):
    """cvxpy names its own variables by their ids."""
    return [replace(each, name=re.sub(r"var\d+", "var", each.name)) for each in blocks]


def assert_same_translation(problem):
    lifted, plain = (translate_lifting(problem, least) for least in (-np.inf, np.inf))
    first, second = lifted.problem, plain.problem
    assert lifted.shape[1] > plain.shape[1]
    assert number_alike(first.variables) == number_alike(second.variables)
    assert (first.constraints, first.sense) == (second.constraints, second.sense)
    assert first.A.has_canonical_format
    assert first.A.data.all()
    for name in ("P", "A", "q", "b", "lb", "ub", "constant"):
        own, other = (getattr(each, name) for each in (first, second))
        own, other = (each.toarray() if sp.issparse(each) else each for each in (own, other))
        np.testing.assert_allclose(own, other, atol=1e-12, err_msg=name)
    random = np.random.default_rng(0)
    x, lower, upper = random.random((3, first.n_variables))
    z = random.random(len(first.b))
    for read in (lambda t: t.read_variables(x), lambda t: t.read_duals(z, lower, upper)):
        own, other = read(lifted), read(plain)
        for key in (each.id for each in (*problem.variables(), *problem.constraints)):
            assert (key in own) == (key in other)
            np.testing.assert_allclose(own.get(key, 0), other.get(key, 0), atol=1e-12)


FACTORS = {
    "plain": lambda: cp.Variable(D),
    "nonneg": lambda: cp.Variable(D, nonneg=True),
    "bounded": lambda: cp.Variable(D, bounds=[-1, 2]),
    "part": lambda: cp.Variable(D + 2)[1:-1],
    "difference": lambda: cp.Variable(D, nonneg=True) - cp.Variable(D, nonneg=True),
    "shifted": lambda: 2 * cp.Variable(D) + np.arange(D) - cp.Variable(),
    "column": lambda: cp.reshape(cp.Variable(D), (D, 1), order="F"),
    "classes": lambda: cp.Variable((D, K)),
    "shifted classes": lambda: cp.Variable((K, D)).T + np.arange(D * K).reshape(D, K),
    "symmetric": lambda: cp.Variable((D, D), symmetric=True),
}
MATRICES = {
    "dense": lambda X: X,
    "by columns": np.asfortranarray,
    "with zeros": lambda X: X * (X > 0),
    "integers": lambda X: np.rint(3 * X).astype(int),
    "sparse": lambda X: sp.csr_array(X * (X < 0.5)),
    "expression": lambda X: 2 * cp.Constant(X.T).T,
    "parameter": lambda X: cp.Parameter(X.shape, value=X),
}
PRODUCTS = {
    "left": lambda M, u: M @ u,
    "right": lambda M, u: (u.T @ M.T).T,
    "twice": lambda M, u: M @ u + 2 * (M @ u),
    "nested": lambda M, u: np.tri(N) @ (M @ u + 1),
}
COSTS = {
    "linear": lambda f: cp.sum(f),
    "hinge": lambda f: cp.sum(cp.pos(1 - f - cp.Variable())),
    "squares": lambda f: cp.sum_squares(f),
    "square": lambda f: cp.sum(cp.square(f)),
    "form": lambda f: cp.quad_form(f if f.ndim == 1 else f[:, 0], np.eye(N) + 1),
    "huber": lambda f: cp.sum(cp.huber(f)),
    "norm": lambda f: cp.norm(cp.vec(f, order="C")),
    "logistic": lambda f: cp.sum(cp.logistic(f[::2])),
    "largest": lambda f: cp.sum(cp.max(f, axis=0)),
}
CONSTRAINTS = {
    "inequality": lambda f: f >= 1,
    "equality": lambda f: f[:2] == 1,
    "tube": lambda f: cp.abs(f - 3) <= cp.Variable(nonneg=True),
    "cone": lambda f: cp.SOC(cp.Variable(), cp.vec(f, order="F")),
    "power": lambda f: cp.PowCone3D(f, f + 1, np.ones(f.shape), 0.3),
    "bound": lambda f: f.variables()[0] <= 5,
}


def draw_name(table):
    return st.sampled_from(sorted(table))


SCORES = st.tuples(draw_name(PRODUCTS), draw_name(MATRICES), draw_name(FACTORS))


def state(scores, costs, constraints, maximise=False):
    random = np.random.default_rng(1)
    fs = [
        PRODUCTS[product](MATRICES[matrix](random.normal(size=(N, D))), FACTORS[factor]())
        for product, matrix, factor in scores
    ]
    cost = sum(COSTS[name](fs[k % len(fs)]) for k, name in enumerate(costs))
    rows = [CONSTRAINTS[name](fs[-k % len(fs)]) for k, name in enumerate(constraints)]
    return cp.Problem(cp.Maximize(-cost) if maximise else cp.Minimize(cost), rows)


@given(
    st.lists(SCORES, min_size=1, max_size=2),
    st.lists(draw_name(COSTS), min_size=1, max_size=3),
    st.lists(draw_name(CONSTRAINTS), max_size=3),
    st.booleans(),
    st.sampled_from([None, "SCIPY"]),
)
def test_the_translation_is_the_same(scores, costs, constraints, maximise, canon_backend):
    with patch.object(CvxpySize, "choose_canon_backend", return_value=canon_backend):
        assert_same_translation(state(scores, costs, constraints, maximise))


@pytest.mark.parametrize("product", PRODUCTS)
@pytest.mark.parametrize("factor", FACTORS)
def test_each_factor_is_put_back_in_each_product(factor, product):
    assert_same_translation(state([(product, "dense", factor)], COSTS, CONSTRAINTS))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_product_keeps_the_sign_that_makes_a_term_convex(sign):
    u, v = cp.Variable(D, nonneg=True), cp.Variable(N)
    inner = sign * np.ones((N, D)) @ u + sign * cp.pos(v)
    assert_same_translation(cp.Problem(cp.Minimize(cp.sum_squares(inner))))


def test_equal_terms_are_still_shared_and_others_are_not():
    X, w = np.random.default_rng(2).integers(9, size=(40, D)).astype(float), cp.Variable(D)
    cost = cp.sum(cp.abs(X @ w) + cp.abs(X[::-1] @ w))
    assert_same_translation(cp.Problem(cp.Minimize(cost), [cp.abs(X @ w) <= 1]))


def test_convex_and_complex_factors_are_left_to_cvxpy():
    X, w, z = np.ones((N, D)), cp.Variable(D), cp.Variable(D, complex=True)
    cost = cp.sum(X @ cp.abs(w)) + cp.norm(X @ z - 1j) + cp.norm(X @ w - 1)
    assert_same_translation(cp.Problem(cp.Minimize(cost)))


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_refused(value):
    X = np.ones((N, D))
    X[2, 1] = value
    with pytest.raises(svmkit.DataError, match="NaN"):
        translate_lifting(cp.Problem(cp.Minimize(0), [X @ cp.Variable(D) <= 1]), -np.inf)


@pytest.mark.parametrize(("shape", "count"), [((200, 20), 0), ((20_000, 3), 0), ((5000, 50), 1)])
def test_only_a_matrix_that_is_far_larger_than_its_product_is_lifted(shape, count):
    w = cp.Variable(shape[1])
    problem = cp.Problem(cp.Minimize(cp.sum(cp.pos(np.ones(shape) @ w))))
    lifted, products = cvxpy_lifting.lift_products(problem)
    assert len(products) == count
    assert CvxpySize.of(lifted).entries < 100_000
