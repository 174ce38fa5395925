"""What a model reports is what its own `decision_function` gives on the caller's data."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from svmkit import formulations as F
from svmkit.kernels import RBF, Polynomial
from tests.support import blobs, close, fit, powers, seeds


def gaussian(A, B):
    return np.exp(-cdist(A, B, "sqeuclidean") / 2)


# For each route: the rows, the features, the kernel, and how X becomes a precomputed matrix.
ROUTES = {
    "whole": (40, 3, None, None),
    "reduced": (450, 3, None, None),
    "wide": (30, 510, None, None),
    "dual": (60, 3, RBF(0.5), None),
    "decomposed": (620, 3, RBF(0.5), None),
    "factored": (80, 2, lambda A, B: (A @ B.T + 1) ** 2, None),
    "monomials": (80, 2, Polynomial(2, 1.0, 1.0), None),
    "callable": (60, 3, gaussian, None),
    "centred": (60, 3, lambda A, B: -cdist(A, B), None),
    "precomputed": (60, 3, "precomputed", gaussian),
    "float32": (120, 2, "precomputed", lambda A, B: gaussian(A, B).astype(np.float32)),
}


def squared_length(model, X):
    """‖w‖², with a kernel from the model's values at its own landmarks."""
    function = model.function
    if not hasattr(function, "landmarks"):
        return model.w @ model.w
    if "monomials" in model.route:
        return function.coefficients @ function.coefficients
    landmarks = function.landmarks
    at = X[landmarks] if landmarks.ndim == 1 else landmarks
    at = at if function.centre is None else at + function.centre
    return function.coefficients @ (model.decision_function(at) - model.b) if len(at) else 0.0


@pytest.mark.parametrize("route", ROUTES)
@given(
    kind=st.sampled_from([F.SoftMargin, F.GammaSoftMargin, F.EpsilonSVR]),
    C=powers(-1, 1),
    seed=seeds,
    is_weighted=st.booleans(),
)
def test_objective_slack_and_support_follow_from_the_scores(route, kind, C, seed, is_weighted):
    n, d, kernel, precompute = ROUTES[route]
    X, y = blobs(n, d, seed)
    weight = np.random.default_rng(seed).integers(0, 4, n) if is_weighted else np.ones(n)
    if kind is F.EpsilonSVR:
        y = y + X[:, 0]
    X = precompute(X, X) if precompute else X
    model = fit(replace(kind(C), kernel=kernel), X, y, sample_weight=weight)

    f, squared = model.decision_function(X), squared_length(model, X)
    shortfall = np.abs(y - f) - 0.1 if kind is F.EpsilonSVR else 1 - y * f
    penalty = np.sqrt(squared) if kind is F.GammaSoftMargin else squared / 2
    assert model.slack == pytest.approx(np.maximum(shortfall, 0), abs=1e-9)
    assert model.objective == close(penalty + C * weight @ np.maximum(shortfall, 0), 1e-9)
    # The margin's tolerance is 1e-6 of its level, or of the spread of y.
    support = np.isin(np.arange(n), model.support)
    assert support[(shortfall > -1e-7) & (weight > 0)].all()
    assert not support[(shortfall < -1e-5) | (weight == 0)].any()
