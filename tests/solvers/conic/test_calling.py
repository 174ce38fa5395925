"""`Calling` and `Retry`, on backends that answer from a script."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svmkit import Problem, Status, UnsupportedProblemError
from svmkit.backends import Backend, Clarabel, Result
from svmkit.conic.checks.residuals import Residuals
from svmkit.solvers.conic.calling import Calling
from svmkit.solvers.conic.residual_judge import ResidualJudge
from svmkit.solvers.conic.retry import Retry
from svmkit.solvers.interface import Context, best_of

QP = Problem.qp(np.eye(2), [-2, -2], G=[[1, 1]], h=[2], ub=5)


class Scripted(Backend):
    """Each rung holds its answer: a result, an exception, or None for Clarabel's."""

    name = "scripted"

    def __init__(self, *answers):
        super().__init__()
        self.ladder = tuple({"rung": i} for i in range(len(answers)))
        self.answers = answers

    def run(self, problem, settings, deadline):
        answer = self.answers[settings["rung"]]
        if isinstance(answer, BaseException):
            raise answer
        return answer or Clarabel().run(problem, {}, deadline)


def call_once(answer):
    context = Context()
    (found,) = Calling(Scripted(answer), {"rung": 0}).solve(QP, context)
    (attempt,) = context.attempts
    return found, attempt


def test_a_call_is_recorded_and_its_point_made_valid():
    found, attempt = call_once(Result(Status.LIMIT, "tired", np.array([9, 1]), np.array([-1]), 2))
    assert_array_equal(np.concatenate(found.iterate), [5, 1, 0])
    assert (found.backend, found.evidence.residuals) == ("scripted", Residuals())
    assert (attempt.status, attempt.native, attempt.solve_time) == (Status.LIMIT, "tired", 2)


@pytest.mark.parametrize(
    "answer",
    [
        Result(Status.OPTIMAL, ""),
        Result(Status.OPTIMAL, "", np.ones(3)),
        Result(Status.OPTIMAL, "", np.array([np.nan, 1])),
        Result(Status.INFEASIBLE, "", np.ones(2)),
    ],
)
def test_an_unusable_answer_is_no_candidate(answer):
    found, attempt = call_once(answer)
    assert (found, attempt.status) == (None, answer.status)


def test_an_exception_is_a_failed_attempt_but_an_interrupt_is_raised():
    found, attempt = call_once(ValueError("rank"))
    assert (found, attempt.status, attempt.native) == (None, Status.FAILED, "ValueError: rank")
    with pytest.raises(KeyboardInterrupt):
        call_once(KeyboardInterrupt())


def test_retry_climbs_the_ladder_only_as_far_as_it_is_asked():
    context, backend = Context(), Scripted(ValueError(), None, ValueError())
    found = best_of(Retry(backend, ResidualJudge(QP, {})).solve(QP, context), context.tol)
    assert_allclose(found.iterate.x, [1, 1])
    assert [attempt.settings["rung"] for attempt in context.attempts] == [0, 1]


def test_retry_answers_in_the_problems_own_units():
    problem = Problem.qp(np.diag([1e-12, 1e12]), [-1e-6, -1e6])
    found = next(Retry(Scripted(None), ResidualJudge(problem, {})).solve(problem, Context()))
    assert_allclose(found.iterate.x, [1e6, 1e-6])


def test_a_refusal_names_both_sides_and_retry_adds_who_can():
    backend = Scripted(None)
    backend.kinds = frozenset({"LP"})
    assert Calling(backend, {}).refuses(QP) == "scripted solves LP problems, and this is a QP."
    with pytest.raises(UnsupportedProblemError, match=r"this is a QP.*clarabel"):
        next(Retry(backend, ResidualJudge(QP, {})).solve(QP, Context()))
