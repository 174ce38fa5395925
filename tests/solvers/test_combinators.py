"""How candidates are consumed, and the solvers that choose among others."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from svmkit import TooLargeError
from svmkit.base.candidate import Candidate
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.solvers.combinators import Branch, FirstOf, Restarting
from svmkit.solvers.interface import Context, Solver, best_of
from svmkit.solvers.step import When


@dataclass
class Error:
    error: float


@dataclass
class Scripted(Solver):
    """Gives a candidate for each number, and raises each exception."""

    script: tuple
    reason: str | None = None
    starts: list = field(default_factory=list)

    def refuses(self, problem):
        return self.reason

    def solve(self, problem, context, start=None):
        self.starts.append(start)
        for item in self.script:
            if isinstance(item, Exception):
                raise item
            yield None if item is None else Candidate(None, Error(item))


def best_error(solver, start=None, **context):
    found = best_of(solver.solve("problem", Context(**context), start), 1e-6)
    return found and found.error


def test_nothing_is_asked_after_a_candidate_passes():
    assert best_error(Scripted((1.0, None, 1e-7, AssertionError()))) == 1e-7


def test_the_best_miss_is_kept_when_the_tries_or_the_time_run_out():
    assert best_error(Scripted((np.nan, 0.5, 0.1, 0.3, None))) == 0.1
    assert best_error(Scripted((0.5, OutOfTime(), 0.0))) == 0.5
    assert best_error(Scripted((None,))) is None


def test_a_fallback_runs_only_after_a_miss():
    unused, refusing = Scripted((0.0,)), Scripted((0.0,), "no")
    assert best_error(FirstOf((refusing, Scripted((0.5,)), Scripted((1e-9,)), unused))) == 1e-9
    assert unused.starts == refusing.starts == []


def test_no_fallback_starts_after_the_deadline():
    solver = FirstOf((Scripted((0.5,)), Scripted((0.0,))))
    assert best_error(solver, deadline=Deadline(1e-9)) == 0.5


def test_only_the_first_solver_may_be_too_large():
    too_large = Scripted((TooLargeError("large"),))
    assert best_error(FirstOf((Scripted((0.5,)), too_large, Scripted((0.1,))))) == 0.1
    with pytest.raises(TooLargeError):
        best_error(FirstOf((too_large, Scripted((0.0,)))))


def test_a_branch_refuses_with_its_test():
    branch = Branch(Scripted((0.0,)), "", When("it is short"), lambda problem: len(problem) < 3)
    assert branch.refuses("ab") is None
    assert FirstOf((branch,)).refuses("abc") == "Only if it is short."


@pytest.mark.parametrize(
    ("error", "start", "starts"), [(0.5, "x", ["x", None]), (0.0, "x", ["x"]), (0.5, None, [None])]
)
def test_a_start_that_misses_is_dropped(error, start, starts):
    inner = Scripted((error,))
    best_error(Restarting(inner), start)
    assert inner.starts == starts
