"""cvxpy's translation keeps to the limits on memory and on time."""

import sys

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit.base import memory
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.parallel import child_process
from svmkit.conic.formats import cvxpy_size
from svmkit.conic.formats.cvxpy_size import CvxpySize
from svmkit.conic.formats.from_cvxpy import translate
from tests.support import blobs, close, run_python


@svmkit.from_cvxpy
def Hinge(X, y, w, b):
    slack = cp.Variable(len(y), nonneg=True, name="slack")
    rows = [cp.multiply(y, X @ w + b) >= 1 - slack, cp.norm1(w) <= 100]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(slack)), rows)


def measure(expression):
    return CvxpySize.of(cp.Problem(cp.Minimize(cp.sum(expression))))


def test_the_size_counts_the_copies_of_x_that_cvxpy_makes():
    X, w, W = np.ones((1000, 20)), cp.Variable(20), cp.Variable((20, 3))
    assert measure(X @ w).entries == 20_000
    assert measure(X @ W).entries == measure(W.T @ X.T).entries == 60_000
    assert measure(cp.pos(sp.eye_array(1000, 20, format="csr") @ w)).entries == close(1020, 0.01)
    scores = X @ w
    twice = measure(scores + scores[0])
    assert (twice.entries, twice.distinct_entries) == (40_000, 20_000)


def test_the_compiled_translator_gets_only_what_it_surely_has_room_for(monkeypatch):
    X, w = np.ones((10_000, 20)), cp.Variable(20)
    assert measure(X @ w).choose_canon_backend() is None
    assert measure(cp.max(X @ cp.Variable((20, 3)), axis=1)).choose_canon_backend() == "SCIPY"
    monkeypatch.setattr(memory, "_memory_limits", lambda: [(1.5e8, "a little")])
    assert measure(X @ w).choose_canon_backend() == "SCIPY"


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
def test_under_a_limit_on_memory_it_is_refused_or_translated_but_never_crashes():
    code = """
        import resource, cvxpy as cp, numpy as np, psutil, svmkit

        w, X = cp.Variable(50), np.random.default_rng(0).normal(size=(150_000, 50))
        for n, room in ((2000, 1.5e8), (150_000, 1.5e8), (40_000, 3.5e8)):
            limit = int(psutil.Process().memory_info().vms + room)
            resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
            stated = cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - X[:n] @ w))))
            try:
                print(svmkit.Problem.from_cvxpy(stated).A.nnz)
            except svmkit.TooLargeError as error:
                print(error)
    """
    few, refusal, many = run_python(code)[0].splitlines()
    assert "translation" in refusal
    assert "ulimit -v" in refusal
    assert (few, many) == ("102000", "2040000")


@pytest.fixture
def slow_translation(monkeypatch):
    """Every translation is expected to take days."""
    monkeypatch.setattr(cvxpy_size, "_SECONDS_PER_NODE", 1e4)


def test_short_of_time_a_child_translates_and_the_model_is_the_same(slow_translation, monkeypatch):
    expected = svmkit.fit(Hinge(), *blobs())
    monkeypatch.setattr(cp.Problem, "get_problem_data", None)
    model = svmkit.fit(Hinge(), *blobs(), time_limit=3600)
    assert model.objective == close(expected.objective, 1e-12)
    np.testing.assert_allclose(model.values["slack"], expected.values["slack"], atol=1e-9)


def test_a_problem_that_cannot_be_sent_is_translated_in_the_process(slow_translation):
    class Own(cp.Variable):
        pass

    with Deadline(3600).enforced():
        problem = translate(cp.Problem(cp.Minimize(cp.sum_squares(Own(3) - 1)))).problem
    assert svmkit.solve(problem).objective == pytest.approx(0, abs=1e-9)


def test_the_deadline_ends_a_translation(slow_translation, monkeypatch):
    def run_out(*_):
        raise OutOfTime

    monkeypatch.setattr(child_process, "wait", run_out)
    with pytest.raises(OutOfTime), Deadline(3600).enforced():
        translate(cp.Problem(cp.Minimize(cp.norm1(cp.Variable(3)))))
