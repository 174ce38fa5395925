"""Each published variant gives what plain cvxpy gives, on every backend that takes its cones."""

import runpy
from dataclasses import dataclass, field, fields
from functools import cache
from inspect import signature
from pathlib import Path
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kendalltau

import svmkit
from svmkit.backends import Clarabel, get_backend
from svmkit.backends.base import Result
from svmkit.kernels import Polynomial

gallery = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples/gallery.py")))

random = np.random.default_rng(3)
N, D = 70, 6
ROWS = random.normal(size=(N + 40, D))
NOISY = ROWS @ [1.5, 1.5, -1, 0, 0, 0.5] + 0.3 + random.normal(size=len(ROWS))
SIGNS = np.sign(NOISY)
WITH_TASKS = np.hstack([ROWS, np.eye(2)[random.integers(2, size=len(ROWS))]])
POINTS = random.normal(size=(15, D))


def score_linearly(X, values):
    return X @ values["w"] + values["b"]


def score_minimax(X, values):
    f, labels = ROWS[:N] @ values["w"], SIGNS[:N]
    ridge = 1e-3 * values["w"] @ values["w"]
    below, above = (np.sqrt(f[labels == sign].var() + ridge) for sign in (-1, 1))
    return X @ values["w"] - f[labels < 0].mean() - below / (below + above)


def score_by_task(X, values):
    return score_linearly(X, values) + (X[:, :D] @ values["own"] * X[:, D:]).sum(axis=1)


def score_ball(X, values):
    w = values["w"]
    return values["level"] + w @ w - ((X - w) ** 2).sum(axis=1)


@dataclass(frozen=True)
class Variant:
    formulation: object
    X: np.ndarray = field(default_factory=lambda: ROWS)
    y: np.ndarray = field(default_factory=lambda: SIGNS)
    side: dict = field(default_factory=dict)
    score: object = score_linearly

    def fit(self, backend="auto", formulation=None):
        formulation = formulation or self.formulation
        return svmkit.fit(formulation, self.X[:N], self.y[:N], backend, side=self.side)


VARIANTS = {
    type(variant.formulation).__name__: variant
    for variant in [
        Variant(gallery.GroupLasso(C=0.3, groups=[[0, 1], [2, 5], [3, 4]])),
        Variant(gallery.FusedLasso(C=0.7)),
        Variant(gallery.Fair(), side={"protected": 1.0 * (ROWS[:N, 0] > 0)}),
        Variant(gallery.Wasserstein(radius=0.05)),
        Variant(gallery.Pinball(tau=0.3)),
        Variant(gallery.Ellipsoidal(), side={"axes": 0.2 * random.random((N, D))}),
        Variant(gallery.MinimaxProbability(), score=score_minimax),
        Variant(gallery.SupportMatrix(tau=3.0)),
        Variant(gallery.Universum(POINTS)),
        Variant(gallery.Laplacian(POINTS, gamma=0.2)),
        Variant(gallery.Ranking(C=0.1), y=NOISY.round(), side={"query": np.arange(N) % 7}),
        Variant(gallery.MultiTask(), X=WITH_TASKS, score=score_by_task),
        Variant(gallery.KnowledgeBased([(-np.eye(D), np.full(D, -0.5), 1)], C=0.7)),
        Variant(gallery.PowerDWD()),
        Variant(gallery.Multinomial(), y=np.digitize(NOISY, [-1, 1])),
        Variant(gallery.DataDescription(nu=0.21), y=np.ones(N), score=score_ball),
    ]
}
BACKENDS = ["auto", "clarabel", "cvxopt", "cvxpy", "osqp", "qpsolvers"]


@cache
def solve_plainly(name):
    """The function called by hand, and solved by cvxpy."""
    variant = VARIANTS[name]
    formulation, function = variant.formulation, type(variant.formulation).function
    columns = (3,) if formulation.is_joint else ()
    w, b = cp.Variable((variant.X.shape[1], *columns), name="w"), cp.Variable(columns, name="b")
    given = {each.name: getattr(formulation, each.name) for each in fields(formulation)}
    given |= {"sample_weight": np.ones(N), **variant.side}
    taken = {key: given[key] for key in list(signature(function).parameters)[4:]}
    result = function(variant.X[:N], variant.y[:N], w, b, **taken)
    problem = result[0] if isinstance(result, tuple) else result
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9)
    return problem.value, {"b": 0.0} | {each.name(): each.value for each in problem.variables()}


def test_the_gallery_is_all_tested():
    kinds = {name: item for name, item in vars(gallery).items() if hasattr(item, "build")}
    # Those that are not convex are tested with the loop that fits them.
    assert {name for name, kind in kinds.items() if not kind.seeks_stationary} == {*VARIANTS}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_matches_cvxpy_after_saving(name, backend, tmp_path):
    variant, (objective, values) = VARIANTS[name], solve_plainly(name)
    try:
        model = variant.fit(backend)
    except svmkit.UnsupportedProblemError:
        problem = variant.formulation.build(variant.X[:N], variant.y[:N], side=variant.side)
        assert not {*problem.kinds} <= get_backend(backend).kinds
        return
    assert model.objective == pytest.approx(objective, rel=1e-7)
    assert model.certificate.rests_on == "duality bound"
    assert model.certificate.bound <= objective * (1 + 1e-8)
    model.save(tmp_path / "model.svm")
    loaded, unseen = svmkit.load(tmp_path / "model.svm"), variant.X[N:]
    scores = loaded.decision_function(unseen)
    assert_allclose(scores, variant.score(unseen, values), atol=2e-3)
    assert (scores == model.decision_function(unseen)).all()
    assert loaded.values.keys() == model.values.keys()
    assert all((loaded.values[key] == value).all() for key, value in model.values.items())


WITH_KERNEL = ["Fair", "Wasserstein", "Pinball", "MinimaxProbability", "Universum", "Laplacian"]
WITH_KERNEL += ["Ranking", "PowerDWD", "DataDescription"]


@pytest.mark.parametrize("name", VARIANTS)
def test_a_kernel_that_is_the_dot_product_changes_nothing_or_is_refused(name):
    variant = VARIANTS[name]
    dotted = type(variant.formulation)(
        **vars(variant.formulation) | {"kernel": Polynomial(degree=1, gamma=1.0)}
    )
    if name not in WITH_KERNEL:
        with pytest.raises(svmkit.UnsupportedProblemError, match="kernel"):
            variant.fit(formulation=dotted)
        return
    model, plain = variant.fit(formulation=dotted), variant.fit()
    assert model.objective == pytest.approx(plain.objective, rel=1e-8)
    unseen = variant.X[N:]
    assert_allclose(model.decision_function(unseen), plain.decision_function(unseen), atol=1e-5)


def test_a_rule_is_not_blamed_for_a_point_that_is_no_optimum():
    class Zeros(Clarabel):
        def run(self, problem, settings, deadline):
            x, z = np.zeros(problem.n_variables), np.zeros(len(problem.b))
            return Result(svmkit.Status.OPTIMAL, "solved", x, z, 0.0, 1)

    with pytest.raises(svmkit.NotCertifiedError):
        svmkit.fit(gallery.MinimaxProbability(), ROWS, SIGNS, Zeros(), refine=False)


def test_the_ranking_svm_is_tuned_by_the_order_within_held_out_queries():
    X, y, query = ROWS[:N], NOISY[:N], np.arange(N) % 7
    train, held_out = query > 0, query == 0
    options = {"side": {"query": query}, "scoring": gallery.concordance, "cv": [(train, held_out)]}
    tuned = svmkit.tune(gallery.Ranking(), X, y, {"C": [0.1]}, **options)
    model = svmkit.fit(gallery.Ranking(C=0.1), X[train], y[train], side={"query": query[train]})
    tau = kendalltau(model.predict(X[held_out]), y[held_out]).statistic
    assert tuned.best_score == pytest.approx((1 + tau) / 2)
