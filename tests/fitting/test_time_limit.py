"""Each stage of a fit gives way to the time limit. The clock is moved, and the work is counted."""

import threading
import time

import numpy as np
import pytest

import svmkit
from svmkit.base import deadline
from svmkit.base.deadline import Deadline, OutOfTime, check_deadline
from svmkit.base.parallel.threads import abandonable
from svmkit.conic.builder import ProblemBuilder
from svmkit.fitting.calibration import likelihood
from svmkit.fitting.many import batches, sweep
from svmkit.formulations import (
    CrammerSinger,
    Ordinal,
    SoftMargin,
    SVMPlus,
    TwinSVM,
    WestonWatkins,
)
from svmkit.kernels import RBF, ChiSquared, Laplacian, feature_sums
from svmkit.model.inputs.scaler import Scaling
from svmkit.solvers.conic import residual_judge
from svmkit.solvers.programs.judge import ProgramJudge
from svmkit.solvers.reduction.groups import detection, presolve
from svmkit.study.tuning import fold

# Only a test that fails waits so long.
FOREVER = 20
HOUR = 3600


def make_classes(n=60, k=3):
    X = np.random.default_rng(0).normal(size=(n, 4))
    return X, np.arange(n) % k


@pytest.fixture
def runs_out_in(monkeypatch):
    """Makes the time run out during the first call of a function, and gives the list of calls."""
    calls, now = [], time.time
    monkeypatch.setattr(time, "time", lambda: now() + 2 * HOUR * bool(calls))
    monkeypatch.setattr(deadline, "_GRACE", 0.0)

    def watch(owner, name):
        function = getattr(owner, name)

        def counted(*arguments, **keywords):
            calls.append(name)
            return function(*arguments, **keywords)

        monkeypatch.setattr(owner, name, counted)
        return calls

    return watch


@pytest.fixture
def stalls_in(monkeypatch):
    """Makes a function last until the test is over, as if the time ran out while it did."""
    is_over, is_reached = threading.Event(), threading.Event()

    def wait(futures, timeout):
        while not (is_reached.is_set() or futures[0].done()):
            time.sleep(0.001)
        return svmkit.base.parallel.child_process.wait(futures, 0)

    def stall(*_, **__):
        is_reached.set()
        assert is_over.wait(FOREVER), "The fit waited."
        raise OutOfTime

    monkeypatch.setattr("svmkit.base.parallel.threads.wait", wait)
    monkeypatch.setattr(Deadline, "passed", property(lambda _: is_reached.is_set()))
    yield lambda owner, name: monkeypatch.setattr(owner, name, stall)
    is_over.set()


def fit_out_of_time(*arguments, **keywords):
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit of 3600 s ran out") as caught:
        svmkit.fit(*arguments, time_limit=HOUR, **keywords)
    return caught.value


def test_without_a_limit_an_abandonable_function_is_simply_called():
    assert abandonable(threading.get_ident)() == threading.get_ident()
    with Deadline(HOUR).enforced(), pytest.raises(ZeroDivisionError):
        abandonable(divmod)(1, 0)


def test_an_abandoned_function_ends_at_its_next_look(monkeypatch):
    has_ended = threading.Event()

    @abandonable
    def loop():
        try:
            while True:
                check_deadline()
        finally:
            has_ended.set()

    monkeypatch.setattr("svmkit.base.parallel.threads.check_deadline", lambda: 0.0)
    with pytest.raises(OutOfTime):
        loop()
    assert has_ended.wait(FOREVER)


@pytest.mark.parametrize("kind", [CrammerSinger, Ordinal, SVMPlus, TwinSVM, WestonWatkins])
def test_a_fit_does_not_wait_for_its_problem_to_be_stated(kind, stalls_in):
    stalls_in(ProblemBuilder, "build")
    X, y = make_classes(k=2)
    assert fit_out_of_time(kind(), X, y, side={"privileged": X}).model is None


@pytest.mark.parametrize(
    ("owner", "name", "formulation", "keywords"),
    [
        (detection, "_take_apart", CrammerSinger(), {"reduce": True}),
        (RBF, "__call__", CrammerSinger(kernel="rbf"), {}),
        (Scaling, "fitted", SoftMargin(), {"scale": "standard"}),
        (RBF, "compile", svmkit.Tuned(SoftMargin(kernel="rbf")), {"backend": "coordinate"}),
    ],
)
def test_a_fit_does_not_wait_for_a_long_step(
    owner, name, formulation, keywords, stalls_in, monkeypatch
):
    # Otherwise the kernel's first values are those of single columns.
    monkeypatch.setattr("svmkit.kernels.matrix.factors._pivoted_cholesky", lambda *_: None)
    stalls_in(owner, name)
    assert fit_out_of_time(formulation, *make_classes(), **keywords).model is None


@pytest.mark.parametrize("backend", ["coordinate", "clarabel"])
def test_a_search_begins_no_further_fold(backend, runs_out_in):
    calls = runs_out_in(fold, "_PreparedFold")
    fit_out_of_time(svmkit.Tuned(SoftMargin(kernel="rbf")), *make_classes(), backend)
    assert len(calls) == 1


@pytest.mark.parametrize(("k", "name"), [(2, "_compute_matrices"), (3, "compute_for_batches")])
def test_a_sweep_computes_no_further_matrix(k, name, runs_out_in):
    calls = runs_out_in(sweep._SharedRows, name)
    fit_out_of_time(svmkit.Tuned(SoftMargin(kernel="rbf")), *make_classes(k=k), "coordinate")
    assert len(calls) == 1


def test_no_further_batch_of_pairs_is_assembled(runs_out_in, monkeypatch):
    monkeypatch.setattr(batches, "_MOST_GROUP_CLASSES", 2)
    calls = runs_out_in(batches.BatchFitter, "_assemble")
    fit_out_of_time(SoftMargin(kernel="rbf"), *make_classes(k=6), "coordinate")
    assert len(calls) == 1


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_calibration_takes_no_further_step_and_hands_back_the_model(scheme, runs_out_in):
    calls = runs_out_in(likelihood, "check_deadline")
    options = {"probability": True, "multiclass": scheme}
    error = fit_out_of_time(SoftMargin(kernel="rbf"), *make_classes(), **options)
    assert len(calls) == 1
    assert error.model.certificate.passed


def test_the_best_point_of_a_program_is_judged_only_once(runs_out_in):
    calls = runs_out_in(residual_judge, "certify_residuals")
    runs_out_in(ProgramJudge, "certify_solution")
    error = fit_out_of_time(CrammerSinger(), *make_classes(), tol=1e-15, refine=False)
    assert calls.count("certify_solution") == 1
    assert error.model is not None


@pytest.mark.parametrize("kernel", [Laplacian(1.0), ChiSquared(1.0)])
def test_a_kernel_sums_its_features_some_rows_at_a_time(kernel, runs_out_in, monkeypatch):
    X = np.abs(make_classes()[0])
    whole = kernel(X, X)
    monkeypatch.setattr(feature_sums, "_TERMS_IN_ONE_CALL", 7 * X.size)
    monkeypatch.setattr(feature_sums, "_TERMS_AT_A_TIME", 7 * len(X))
    np.testing.assert_allclose(kernel(X, X), whole)
    with Deadline(HOUR).enforced():
        calls = runs_out_in(feature_sums, "check_deadline")
        with pytest.raises(OutOfTime):
            kernel(X, X)
    assert len(calls) == 1


def test_a_cost_that_is_transformed_some_rows_at_a_time_is_the_same(monkeypatch):
    whole = svmkit.fit(TwinSVM(), *make_classes(), reduce=False)
    monkeypatch.setattr(presolve, "_PAIRS_AT_A_TIME", 100)
    in_runs = svmkit.fit(TwinSVM(), *make_classes(), reduce=True)
    assert in_runs.route[0] == "reduced"
    assert in_runs.objective == pytest.approx(whole.objective, rel=1e-6)


def test_a_solve_that_runs_out_before_its_first_call_says_so(runs_out_in):
    runs_out_in(svmkit.solvers.conic.solve, "prove_by_crossed_bounds")
    solution = svmkit.solve(svmkit.Problem.qp([[2]], [-6], ub=1), time_limit=HOUR)
    assert (solution.status, solution.attempts) == (svmkit.Status.LIMIT, ())
