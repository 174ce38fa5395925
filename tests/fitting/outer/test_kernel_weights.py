"""`LearnedSum`, against the whole conic problem in cvxpy."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import svmkit
from svmkit.fitting.outer import kernel_weights
from svmkit.formulations import (
    SVDD,
    CrammerSinger,
    Dual,
    EpsilonSVR,
    GammaSoftMargin,
    HardMargin,
    LeastSquares,
    NuSoftMargin,
    Regularized,
    SoftMargin,
    SquaredL2Norm,
    Truncated,
)
from svmkit.kernels import RBF, LearnedSum, Linear, Nystroem, OnColumns, SpectrumKernel
from tests.support import close, noisy_plane

X, Y, WEIGHT = noisy_plane("classification", n=40, d=4, seed=6)
MIXED = (RBF(0.05), RBF(2.0), 0.2 * Linear(), OnColumns(RBF(1.0), [0, 1]))
GROUPS = tuple(OnColumns(Linear(), [j]) for j in range(4))


def solve_whole(kernels, p, cost):
    """With the best d put in, the penalty is half the squared 2p/(p + 1)-norm of the ‖wₘ‖."""
    factors = []
    for kernel in kernels:
        values, vectors = np.linalg.eigh(kernel(X, X))
        factors.append(vectors[:, values > 1e-10] * np.sqrt(values[values > 1e-10]))
    ws, lengths = [cp.Variable(L.shape[1]) for L in factors], cp.Variable(len(factors))
    loss, constraints = cost(sum(L @ w for L, w in zip(factors, ws, strict=True)) + cp.Variable())
    constraints += [cp.norm(w) <= length for w, length in zip(ws, lengths, strict=True)]
    penalty = cp.square(cp.norm(lengths, 2 if p == np.inf else 2 * p / (p + 1))) / 2
    return cp.Problem(cp.Minimize(penalty + loss), constraints).solve(cp.CLARABEL)


def hinge(f):
    return 2 * WEIGHT @ cp.pos(1 - cp.multiply(Y, f)), []


@pytest.mark.parametrize("kernels", [MIXED, GROUPS])
@pytest.mark.parametrize("p", [1, 3, np.inf])
def test_the_c_svm_agrees_with_the_conic_problem(kernels, p):
    formulation = SoftMargin(2, kernel=LearnedSum(kernels, p))
    model, optimum = (
        svmkit.fit(formulation, X, Y, sample_weight=WEIGHT),
        solve_whole(kernels, p, hinge),
    )
    assert model.objective == close(optimum)
    assert model.certificate.rests_on == "duality bound"
    assert model.certificate.bound <= optimum * (1 + 1e-7)
    d = model.values["kernel_weights"]
    assert (d.min() >= 0, np.linalg.norm(d, p)) == (True, pytest.approx(1))
    given = replace(formulation, kernel=sum(w * k for w, k in zip(d, kernels, strict=True) if w))
    assert svmkit.fit(given, X, Y, sample_weight=WEIGHT).objective == close(optimum)
    assert model.route in svmkit.plan(formulation, X, Y, sample_weight=WEIGHT).routes


@pytest.mark.parametrize(
    ("kind", "cost"),
    [
        (HardMargin, lambda f: (0, [cp.multiply(Y, f) >= 1])),
        (LeastSquares, lambda f: (cp.sum_squares(Y - f) / 2, [])),
        (EpsilonSVR, lambda f: (cp.sum(cp.pos(cp.abs(Y - f) - 0.1)), [])),
        (
            lambda kernel: Dual(SoftMargin(kernel=kernel)),
            lambda f: (cp.sum(cp.pos(1 - cp.multiply(Y, f))), []),
        ),
    ],
)
@pytest.mark.parametrize("backend", ["clarabel", "coordinate"])
def test_other_formulations_agree_too(kind, cost, backend):
    model = svmkit.fit(kind(kernel=LearnedSum(MIXED)), X, Y, backend)
    assert model.objective == close(solve_whole(MIXED, 1, cost))


def test_no_other_weights_beat_the_bound_of_a_free_margin():
    model = svmkit.fit(NuSoftMargin(0.4, kernel=LearnedSum(MIXED)), X, Y)
    best = model.values["kernel_weights"]
    for d in 0.97 * best + 0.03 * np.eye(4):
        given = svmkit.fit(NuSoftMargin(0.4, kernel=LearnedSum(MIXED).with_weights(d)), X, Y)
        assert given.objective >= model.certificate.bound


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_each_binary_model_has_weights_of_its_own(scheme, tmp_path):
    formulation, y = SoftMargin(kernel=LearnedSum(MIXED)), np.where(X[:, 2] > 0.5, 2.0, Y)
    model = svmkit.fit(formulation, X, y, "coordinate", multiclass=scheme)
    for key, part in model.models.items():
        rows = np.isin(y, key) if scheme == "ovo" else slice(None)
        alone = svmkit.fit(formulation, X[rows], y[rows] == np.max(key), "clarabel")
        assert part.objective == close(alone.objective)
    model.save(tmp_path / "model")
    loaded = svmkit.load(tmp_path / "model")
    assert loaded.formulation == formulation
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    np.testing.assert_array_equal(loaded.values["kernel_weights"], model.values["kernel_weights"])


def test_kernels_on_strings():
    texts, y = ["abab", "abba", "aabb", "baba", "cabc", "abca", "bbaa", "acac"], [1, 0, 0, 1] * 2
    kernels = [SpectrumKernel(1), SpectrumKernel(2)]
    model = svmkit.fit(SoftMargin(kernel=LearnedSum(kernels)), texts, y)
    alone = [svmkit.fit(SoftMargin(kernel=kernel), texts, y).objective for kernel in kernels[1:]]
    assert model.objective <= min(alone) * (1 + 1e-6)
    assert model.predict(["abab"]).tolist() == [1]


def test_tuning_scores_the_learned_models():
    formulation = SoftMargin(kernel=LearnedSum(MIXED))
    result = svmkit.tune(formulation, X, Y, {"C": [0.5, 2], "kernel.p": [1, 2]}, cv=2)
    assert set(result.frame["status"]) == {"optimal"}
    assert result.model.objective == close(svmkit.fit(result.best, X, Y).objective)


def test_weights_that_are_not_optimal_are_not_certified(monkeypatch):
    monkeypatch.setattr(kernel_weights, "_MOST_FITS", 1)
    with pytest.raises(svmkit.NotCertifiedError, match="has a gap of") as caught:
        svmkit.fit(SoftMargin(2, kernel=LearnedSum(MIXED)), X, Y, sample_weight=WEIGHT)
    certificate = caught.value.model.certificate
    assert certificate.bound < solve_whole(MIXED, 1, hinge) < certificate.objective


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda k: LearnedSum([]), "at least one kernel"),
        (lambda k: LearnedSum(RBF()), "a list of kernels"),
        (lambda k: LearnedSum(["rbf"]), "takes kernels such as"),
        (lambda k: LearnedSum(MIXED, p=0.5), "p, unless infinite, must be"),
        (lambda k: LearnedSum([Nystroem(RBF())]), "[Nn]ystroem"),
        (lambda k: k + RBF(), "cannot be part of Sum"),
        (lambda k: Nystroem(k), "cannot be part of Nystroem"),
        (lambda k: GammaSoftMargin(kernel=k), "no meaning"),
        (lambda k: SVDD(kernel=k), "no meaning"),
        (lambda k: CrammerSinger(kernel=k), "no meaning"),
        (lambda k: Regularized(SquaredL2Norm(), Truncated(), kernel=k), "no meaning"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(svmkit.DataError, match=message):
        make(LearnedSum(MIXED))
