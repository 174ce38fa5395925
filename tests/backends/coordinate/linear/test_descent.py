"""The coordinate backend's methods for rows with no kernel."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.backends.coordinate.linear.newton_finish import newton_step
from svmkit.backends.coordinate.linear.rounds import descend
from svmkit.base.deadline import Deadline
from svmkit.conic.solution import Status
from tests.support import TOL, assert_proof, blobs, close, each, fit

pytestmark = pytest.mark.usefixtures("unbatched")
DUAL, PRIMAL = ("dual descent",), ("primal descent",)
SQUARED = F.Regularized(F.SquaredL2Norm(), F.SquaredHinge())
LASSO = F.Regularized(F.L1Norm(), F.SquaredHinge(5.0))
ON_MULTIPLIERS = [
    F.SoftMargin(),
    F.SoftMargin(1e-3),
    F.SoftMargin(1e3),
    F.SoftMargin(intercept=False),
    SQUARED,
    F.Regularized(F.SquaredL2Norm(), F.Pinball()),
    F.Regularized(F.L2Norm(), F.SquaredHinge()),
    F.GammaSoftMargin(0.3),
    F.NuSoftMargin(0.3),
    F.NuSoftMargin(0.3, intercept=False),
    F.HardMargin(),
    F.RobustDiscrimination(),
    F.EpsilonSVR(),
    F.NuSVR(),
    F.OneClass(0.2),
    F.SVDD(0.2),
]
ON_WEIGHTS = [
    LASSO,
    replace(LASSO, intercept=False),
    F.Regularized(F.L1Norm(), F.SquaredHinge(1e3)),
    F.Regularized(F.L1Norm(np.resize([0.0, *np.linspace(0.5, 2, 99)], 300)), F.SquaredHinge()),
    F.Regularized(F.L1Norm(), F.HuberHinge(3.0, 0.2)),
    F.Regularized(F.L1Norm(), F.Huber(3.0)),
    F.Regularized(F.ElasticNet(), F.SquaredHinge()),
    F.Regularized(F.L1Norm(), F.Logistic(10.0)),
]


def documents(n=60, d=300, seed=0):
    """Sparse rows of length 1 with a few frequent words, labels, and real targets."""
    random = np.random.default_rng(seed)
    X = random.random((n, d)) * (random.random((n, d)) < 0.04 + 0.7 / np.arange(1, d + 1))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    targets = X[:, :20] @ random.normal(size=20) + 0.1 * random.normal(size=n)
    return sp.csr_array(X), np.where(targets > np.quantile(targets, 0.6), 1, -1), targets


def data_for(formulation, n=60, d=300):
    X, labels, targets = documents(n, d)
    return X, {"classification": labels, "regression": targets}.get(formulation.task)


@each(ON_MULTIPLIERS + ON_WEIGHTS)
def test_descent_alone_reaches_the_optimum_of_a_conic_solver(formulation):
    (X, y), weight = data_for(formulation), np.resize([1.0, 0.0, 2.5, 0.5], 60)
    expected = fit(formulation, X, y, "clarabel", sample_weight=weight).objective
    for rows in (X, X.toarray()):
        model = fit(formulation, rows, y, "coordinate", sample_weight=weight)
        assert model.route == (DUAL if formulation in ON_MULTIPLIERS else PRIMAL)
        assert (model.objective, len(model.attempts)) == (close(expected), 1)


@each([F.SoftMargin(100.0), F.NuSoftMargin(0.5), F.EpsilonSVR(10.0), SQUARED])
def test_correlated_rows_far_from_the_origin_are_finished(formulation):
    X, y = blobs(2001, 6)
    X = X @ (np.eye(6) + 3) + 1e4
    model = fit(formulation, X, y, "coordinate")
    assert model.route == (PRIMAL if formulation == SQUARED else DUAL)
    assert model.objective == close(fit(formulation, X, y, "clarabel").objective)


@each([F.SoftMargin(), LASSO])
def test_the_storage_of_the_rows_does_not_matter(formulation):
    X, y = data_for(formulation)
    X = X.astype(np.float32)
    long, frozen = X.astype(np.float64), X.toarray().astype(np.float64)
    long.indices, long.indptr = long.indices.astype(np.int64), long.indptr.astype(np.int64)
    frozen.flags.writeable = False
    model = fit(formulation, X, y, "coordinate")
    assert np.array_equal(fit(formulation, long, y, "coordinate").w, model.w)
    for rows in (X.tocsc(), frozen, np.asfortranarray(frozen)):
        assert fit(formulation, rows, y, "coordinate").objective == close(model.objective)


@each([F.SoftMargin(), F.SoftMargin(intercept=False), SQUARED, LASSO])
def test_rows_and_columns_may_be_empty(formulation):
    X, y = data_for(formulation)
    X = sp.csr_array(X.toarray() * (np.arange(60) % 3 > 0)[:, None] * (np.arange(300) % 2))
    for rows in (X, sp.csr_array(X.shape)):
        expected = fit(formulation, rows, y, "clarabel").objective
        assert fit(formulation, rows, y, "coordinate").objective == close(expected)


@each([F.SoftMargin(), F.NuSoftMargin(0.7), F.EpsilonSVR(), F.OneClass(0.7), SQUARED, LASSO])
def test_a_fit_repeats_exactly_and_its_model_is_a_good_start(formulation):
    X, y = data_for(formulation, 200)
    model = fit(formulation, X, y)
    assert np.array_equal(fit(formulation, X, y).w, model.w)
    again = fit(formulation, X, y, start=model)
    assert again.objective == close(model.objective)
    assert again.iterations <= model.iterations / 2


@each([F.SoftMargin(), SQUARED, LASSO])
def test_a_start_from_other_rows_changes_only_the_time(formulation):
    X, y = data_for(formulation, 200)
    start = fit(formulation, 3 * X[:150], y[:150])
    model = fit(formulation, X, y, start=start)
    assert model.objective == close(fit(formulation, X, y).objective)
    assert len(model.attempts) == 1


@each([F.SoftMargin(), LASSO])
def test_a_tight_tolerance_is_met(formulation):
    model = fit(formulation, *data_for(formulation), "coordinate", tol=1e-11)
    assert model.certificate.gap <= 1e-11
    assert model.route in (DUAL, PRIMAL)


@each([F.SoftMargin(), LASSO])
def test_auto_descends_on_wide_rows_and_a_named_backend_does_not(formulation):
    X, y = data_for(formulation, 100, 600)
    model = fit(formulation, X, y)
    assert (model.backend, model.route) == ("coordinate", svmkit.plan(formulation, X, y).routes[0])
    named = fit(formulation, X, y, "clarabel")
    assert {attempt.backend for attempt in named.attempts} == {"clarabel"}
    assert fit(formulation, X, y, reduce=False).backend != "coordinate"


def test_auto_leaves_a_descent_that_crawls(monkeypatch):
    monkeypatch.setattr("svmkit.fitting.planner.descent.MOST_WIDE_PASSES", 1)
    X, y = data_for(F.SoftMargin(), 100, 600)
    model = fit(F.SoftMargin(1e3), X, y)
    assert (model.attempts[0].backend, model.attempts[0].native) == ("coordinate", "pass limit")
    assert model.route[0] == "dual"
    assert model.certificate.gap <= TOL


@pytest.mark.parametrize("backend", ["auto", "coordinate"])
def test_wide_rows_that_cannot_be_separated_get_their_proof(backend):
    X, y = data_for(F.HardMargin(), 100, 600)
    X, y = X.toarray(), y.copy()
    X[0], y[0] = X[1], -y[1]
    with pytest.raises(svmkit.NotSeparableError) as caught:
        fit(F.HardMargin(), X, y, backend)
    assert_proof(caught.value, X, y)


@each([F.SoftMargin(1e4), replace(SQUARED, loss=F.SquaredHinge(1e4))])
def test_conflicting_rows_that_swamp_the_objective_are_certified(formulation):
    X, y = data_for(formulation, 100, 600)
    X, y = sp.vstack([X, X[:10]], format="csr"), np.append(y, -y[:10])
    model = fit(formulation, X, y)
    assert model.route == DUAL
    assert 0 < model.certificate.net_gap <= TOL


@each([F.SoftMargin(), F.EpsilonSVR(), F.OneClass(0.2)])
def test_the_support_is_that_of_the_exact_optimum(formulation):
    X, y = data_for(formulation, 200)
    exact = fit(formulation, X, y, "qpsolvers")
    assert np.array_equal(fit(formulation, X, y).support, exact.support)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_classes_on_threads_give_the_same_models_each_time(multiclass):
    X, _, targets = documents(750)
    y = np.searchsorted(np.quantile(targets, [1 / 3, 2 / 3]), targets)
    model, again, in_turn = (
        fit(F.SoftMargin(), X, y, multiclass=multiclass, n_jobs=n_jobs)
        for n_jobs in (None, None, 1)
    )
    assert model.route == (multiclass, *DUAL)
    assert np.array_equal(model.w, again.w)
    assert model.objective == close(in_turn.objective)


class Stuck:
    passes = 0.0

    def measure(self):
        return 0.5

    def improve(self, target, deadline):
        self.passes += 1

    def point(self):
        return np.zeros(1), np.zeros((1, 1)), np.empty(0)


@pytest.mark.parametrize(
    ("time_limit", "most_passes", "status", "native"),
    [
        (1e-9, np.inf, Status.LIMIT, "time limit"),
        (None, 5, Status.LIMIT, "pass limit"),
        (None, np.inf, Status.INACCURATE, "stalled"),
    ],
)
def test_a_descent_that_gets_nowhere_ends_with_its_point(time_limit, most_passes, status, native):
    (answer,) = descend(Stuck(), TOL, Deadline(time_limit), most_passes)
    assert (answer.status, answer.native) == (status, native)


def test_a_newton_step_pins_a_variable_and_goes_on_with_the_others():
    H, g = np.array([[2.0, 1.0], [1.0, 2.0]], order="F"), np.array([3.0, 3.0])
    step = newton_step(H, g, np.full(2, -1.0), np.array([0.5, np.inf]))
    assert step == pytest.approx([0.5, 1.25], abs=1e-8)


@pytest.mark.parametrize("sparse", [True, False])
def test_auto_does_not_descend_on_tall_rows_that_an_unscaled_column_rules(sparse):
    X, y = data_for(F.SoftMargin(), 2100, 510)
    income = np.random.default_rng(0).lognormal(9, 1, (len(y), 1))
    X, ruled = (M if sparse else M.toarray() for M in (X, sp.hstack([X, income], format="csr")))
    assert svmkit.plan(F.SoftMargin(), X, y).routes[0] == DUAL
    assert svmkit.plan(F.SoftMargin(), ruled, y).routes[0][0] == "reduced"
    assert svmkit.plan(SQUARED, ruled, y).routes[0] == PRIMAL


@pytest.mark.parametrize(
    ("formulation", "n", "is_threaded"),
    [
        (F.SoftMargin(), 300, True),
        (F.L1SoftMargin(), 300, True),
        (F.SoftMargin(), 30, False),
        (F.Dual(F.SoftMargin()), 300, False),
    ],
)
def test_only_fits_that_descend_go_side_by_side(formulation, n, is_threaded, monkeypatch):
    calls = []

    def record(function, items):
        calls.append(items)
        return list(map(function, items))

    monkeypatch.setattr("svmkit.fitting.many.multiclass.thread_map", record)
    fit(formulation, documents(n, 600)[0], np.arange(n) % 3)
    assert bool(calls) == is_threaded


@each([F.L1SoftMargin(), F.SlackLP()])
def test_a_refusal_gives_the_reason_of_each_method(formulation):
    with pytest.raises(svmkit.UnsupportedProblemError) as caught:
        fit(formulation, *blobs(), "coordinate")
    for method in ("Pairwise: ", "Dual descent: ", "Primal descent: The loss has a kink"):
        assert method in str(caught.value)


@each([F.SoftMargin(), F.EpsilonSVR(), F.OneClass(0.05), F.GammaSoftMargin(1.0)])
def test_a_feature_that_no_support_vector_has_gets_no_weight(formulation):
    X, y = data_for(formulation, 100, 600)
    # Each row has a word of its own.
    X = sp.hstack([X, 0.1 * sp.eye_array(100)], format="csr")
    model = fit(formulation, X, y)
    assert model.route == DUAL
    assert np.array_equal(model.w[600:] != 0, model.alpha != 0)
    assert not model.alpha.all()


def test_fits_whose_copies_would_outgrow_x_go_one_at_a_time(monkeypatch):
    counts = []

    def record(function, items):
        counts.append(len(items))
        return list(map(function, items))

    monkeypatch.setattr("svmkit.fitting.many.multiclass.thread_map", record)
    monkeypatch.setattr("svmkit.fitting.planner.descent.MOST_COPIED_BYTES", 0)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    X, y = documents(300, 600)[0].toarray(), np.arange(300) % 3
    for multiclass in ("ovo", "ovr"):
        fit(F.SoftMargin(), X, y, multiclass=multiclass)
    assert counts == [1, 1, 1, 3]
