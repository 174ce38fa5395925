"""The verdict "not separable", which needs a proof and never rests on a solver's word.

The slack LP always has an optimum. If that is positive, its multipliers weight the two classes to
the same mean, and that point lies in both convex hulls.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import DataError, Mention, Message, NotSeparableError, Remedy
from svmkit.base.linalg.matrices import distinct_rows
from svmkit.base.types import Array
from svmkit.data.given.targets import Task
from svmkit.data.rows import Point, Rows
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.losses import Hinge, Loss
from svmkit.risk.objective import Risk
from svmkit.risk.parts.constraints import Polyhedron
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.penalties import NoPenalty
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, RiskWrapper, best_of, passes

SUGGESTION = Remedy(
    "Use a soft margin, such as SoftMargin(C=1) or GammaSoftMargin(gamma=1).",
    "Use a soft margin, such as -f soft-margin or -f gamma-soft-margin.",
)
# Any positive bound is a proof, so the slack LP need only be solved to this gap.
_ANY_POSITIVE_BOUND = 0.9
# A total slack below this is rounding.
_NO_SLACK = 1e-9


@dataclass(frozen=True)
class Separating(RiskWrapper):
    """For a hard form: if `inner` misses at first, it is given the slack LP before it goes on."""

    inner: RiskSolver

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        risk = problem.risk
        candidates = self.inner.solve(problem, context, start)
        yield next(candidates, None)
        w = find_separator(problem, self.inner, context) if risk.must_separate else None
        if not (risk.is_hard_margin or risk.margin.variable):
            _raise_if_infeasible(problem, self.inner, context)
        if w is not None and not risk.margin.reward and not context.deadline.passed:
            # A separating w shows the size of the optimum, which was unknown until now.
            candidates = self.inner.solve(problem, context, RiskIterate(Point(w, 0.0, 1.0)))
        for candidate in candidates:
            if risk.margin.reward and candidate and candidate.evidence.bound.value > 0:
                # No allowed w has a positive margin.
                raise _blame_constraints(risk)
            yield candidate


def find_separator(problem: RiskProblem, solver: RiskSolver, context: Context) -> Array | None:
    """An allowed w that separates the rows, or None if undecided. Raises if there is none."""
    risk, rows = problem.risk, problem.rows

    def least_slack(constraints: Polyhedron, intercept: bool) -> RiskCandidate | None:
        slack_lp = Risk(NoPenalty(), Hinge(1.0), constraints=constraints, intercept=intercept)
        return _solve_slack_lp(problem, slack_lp, solver, context)

    if (weights := find_clash(rows)) is not None:
        raise _blame_hulls(rows, weights)
    found = least_slack(Polyhedron((), risk.n_features), intercept=True)
    if found and found.evidence.bound.value > 0:
        assert found.iterate.a is not None
        (a,) = found.iterate.a
        raise _blame_hulls(rows, a / np.where(rows.y > 0, a[rows.y > 0].sum(), a[rows.y < 0].sum()))
    if len(risk.constraints) or not risk.intercept:
        # With a free level any positive margin will do, so only the sides at 0 surely bind.
        binding = risk.constraints.homogeneous_part() if risk.margin.reward else risk.constraints
        found = least_slack(binding, risk.intercept)
        # A smaller margin may be within the constraints where that of 1 is not.
        if found and found.evidence.bound.value > _NO_SLACK and risk.least_margin >= 1:
            raise _blame_constraints(risk)
    return found.iterate.point.w if found and found.evidence.primal.objective < _NO_SLACK else None


@dataclass(frozen=True)
class _Violation(Loss):
    """How far a row is from meeting the hard ramps of another loss."""

    loss: Loss

    @property
    def task(self) -> Task:  # type: ignore[override]
        return self.loss.task

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(replace(ramp, cap=1.0) for ramp in self.loss.ramps() if ramp.is_hard)


def _raise_if_infeasible(problem: RiskProblem, solver: RiskSolver, context: Context) -> None:
    slack_lp = replace(problem.risk, penalty=NoPenalty(), loss=_Violation(problem.risk.loss))
    found = _solve_slack_lp(problem, slack_lp, solver, context)
    if found and (bound := found.evidence.bound).value > _NO_SLACK + bound.rounding_error:
        raise DataError(
            "The problem is infeasible: no allowed w and b keep every row within the loss's hard "
            f"limits. Together the rows pass them by at least {bound.value:.3g}. Widen those "
            "limits, or give the loss a finite slope beyond them."
        )


def _solve_slack_lp(
    problem: RiskProblem, slack_lp: Risk, solver: RiskSolver, context: Context
) -> RiskCandidate | None:
    if context.deadline.passed:
        return None
    rows = replace(problem.rows, weight=np.ones(problem.data.n))
    posed = replace(problem.on_rows(rows), risk=slack_lp, allowed_w=None)
    # The proof is svmkit's own, so it is refined whatever the fit asks for.
    found = best_of(solver.solve(posed, replace(context, refine=True)), _ANY_POSITIVE_BOUND)
    return found if passes(found, _ANY_POSITIVE_BOUND) else None


def find_clash(rows: Rows) -> Array | None:
    """The simplest proof, if there is one: weight 1 on two equal rows with opposite labels."""
    group = distinct_rows(rows.X)[1]
    if not len(shared := np.intersect1d(group[rows.y > 0], group[rows.y < 0])):
        return None
    pair = [np.argmax((group == shared[0]) & (rows.y == sign)) for sign in (-1, 1)]
    return np.bincount(pair, [1.0, 1.0], len(rows))


def _blame_hulls(rows: Rows, weights: Array) -> NotSeparableError:
    cause = "The classes are not separable: their convex hulls meet"
    proof = Mention(" (the proof is in this error's .weights and .point)")
    return NotSeparableError(
        Message(cause, proof, ". ", SUGGESTION),
        weights,
        weights @ rows.X / 2,
    )


def _blame_constraints(risk: Risk) -> NotSeparableError:
    causes = []
    if len(risk.constraints):
        causes.append("the constraints on w")
    if not risk.intercept:
        causes.append("intercept=False")
    margin = "" if risk.margin.reward else " with y f(x) ≥ 1"
    cause = f"Under {' and '.join(causes)}, no allowed hyperplane separates the data{margin}."
    return NotSeparableError(Message(cause, " Relax that. ", SUGGESTION))
