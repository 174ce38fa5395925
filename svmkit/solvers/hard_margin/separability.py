"""The verdict "not separable", which needs a proof and never rests on a solver's word.

The slack LP always has an optimum. If that is positive, its multipliers weight the two classes to
the same mean, and that point lies in both convex hulls.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import Mention, Message, NotSeparableError, Remedy
from svmkit.base.linalg.matrices import distinct_rows
from svmkit.base.types import Array
from svmkit.data.rows import Point, Rows
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Risk
from svmkit.risk.parts.constraints import Polyhedron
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
        w = find_separator(problem, self.inner, context)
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
    risk, rows = problem.risk, replace(problem.rows, weight=np.ones(problem.data.n))

    def least_slack(constraints: Polyhedron, intercept: bool) -> RiskCandidate | None:
        if context.deadline.passed:
            return None
        slack_lp = Risk(NoPenalty(), Hinge(1.0), constraints=constraints, intercept=intercept)
        posed = replace(problem.on_rows(rows), risk=slack_lp, allowed_w=None)
        # The proof is svmkit's own, so it is refined whatever the fit asks for.
        found = best_of(solver.solve(posed, replace(context, refine=True)), _ANY_POSITIVE_BOUND)
        return found if passes(found, _ANY_POSITIVE_BOUND) else None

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
        if found and found.evidence.bound.value > _NO_SLACK:
            raise _blame_constraints(risk)
    return found.iterate.point.w if found and found.evidence.primal.objective < _NO_SLACK else None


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
