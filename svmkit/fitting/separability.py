"""The verdict "not separable", which needs a proof and never rests on a solver's word.

The slack LP always has an optimum. If that is positive, its multipliers weight the two classes to
the same mean, and that point lies in both convex hulls.
"""

from dataclasses import replace

import numpy as np

from svmkit.core.errors import NotSeparableError
from svmkit.core.matrices import distinct_rows
from svmkit.core.types import Array
from svmkit.fitting.conditioning import Scales
from svmkit.fitting.direct import Answer, Examiner, Outcome, outcome_of
from svmkit.fitting.options import Options
from svmkit.formulations.composite import Composite
from svmkit.formulations.constraints import Polyhedron
from svmkit.formulations.penalties import SquaredL2Norm
from svmkit.formulations.robust_discrimination import RobustDiscrimination
from svmkit.formulations.rows import Rows
from svmkit.formulations.slack_lp import SlackLP

SUGGESTION = "Use a soft margin, such as SoftMargin(C=1) or GammaSoftMargin(gamma=1)."


def solved(
    composite: Composite, rows: Rows, scales: Scales, options: Options, guess: Array | None = None
) -> Outcome:
    """Search until certified. A hard form that misses at first is tested for separability."""
    examiner = Examiner(composite, rows, scales)
    if guess is not None:
        examiner.primal(guess)
    search = examiner.search(options)
    tested = not composite.must_separate
    for _ in search:
        if search.passed(options.tol) or options.deadline.passed:
            break
        if not tested:
            tested = True
            if (w := separator(composite, rows, scales, options)) is not None:
                examiner.primal(w)
                search.size = examiner.size
        if (
            composite.must_separate
            and composite.margin.reward
            and search.best
            and search.best.answer.bound.value > 0
        ):
            raise _constrained(composite)
    outcome = outcome_of(search)
    if (
        outcome.error(composite) > options.tol
        and _has_slab_form(composite)
        and not options.deadline.passed
    ):
        return outcome.or_better(_through_slab(examiner, options), composite)
    return outcome


def _has_slab_form(composite: Composite) -> bool:
    homogeneous = all(constraint.is_homogeneous for constraint in composite.allowed.constraints)
    return composite.must_separate and composite.penalty == SquaredL2Norm() and homogeneous


def _through_slab(examiner: Examiner, options: Options) -> Outcome:
    """The hard margin in the variables w/‖w‖ and t = 1/‖w‖.

    A very thin margin looks like infeasibility to a solver, while max-t is always feasible.
    """
    slab = replace(examiner.composite, **vars(RobustDiscrimination().parts(np.ones(2))))
    outcome = solved(slab, examiner.rows, examiner.scales, options)
    if (found := outcome.answer) is None or not (t := found.primal.point.level) > 0:
        return replace(outcome, answer=None)
    answer = examiner.answer(found.primal.point.w / t, found.bound.a / t**2, found.bound.mu / t**2)
    route = ("normalised", *found.route)
    return replace(outcome, answer=replace(answer, backend=found.backend, route=route))


def separator(composite: Composite, rows: Rows, scales: Scales, options: Options) -> Array | None:
    """An allowed w that separates the rows, or None if undecided. Raises if there is none."""
    rows = replace(rows, weight=np.ones(len(rows)))
    plain = SlackLP().compose(composite.n_features, np.ones(2))
    weights = clash(rows)
    answer = _least_slack(plain, rows, scales, options) if weights is None else None
    if answer is not None and answer.bound.value > 0:
        a = answer.bound.a[0]
        weights = a / np.where(rows.y > 0, a[rows.y > 0].sum(), a[rows.y < 0].sum())
    if weights is not None:
        raise NotSeparableError(
            "The classes are not separable: their convex hulls meet (the proof is in this error's "
            f".weights and .point). {SUGGESTION}",
            weights,
            weights @ rows.X / 2,
        )
    if len(composite.allowed) or not composite.intercept:
        allowed: Polyhedron = composite.allowed
        # With a free level any positive margin will do, so only the sides at 0 surely bind.
        allowed = allowed.homogeneous_part() if composite.margin.reward else allowed
        answer = _least_slack(
            replace(plain, allowed=allowed, intercept=composite.intercept), rows, scales, options
        )
        if answer is not None and answer.bound.value > 1e-9:
            raise _constrained(composite)
    return answer.primal.point.w if answer is not None and answer.primal.objective < 1e-9 else None


def clash(rows: Rows) -> Array | None:
    """The simplest proof, if there is one: weight 1 on two equal rows with opposite labels."""
    group = distinct_rows(rows.X)[1]
    if not len(shared := np.intersect1d(group[rows.y > 0], group[rows.y < 0])):
        return None
    pair = [np.argmax((group == shared[0]) & (rows.y == sign)) for sign in (-1, 1)]
    return np.bincount(pair, [1.0, 1.0], len(rows))


def _least_slack(
    composite: Composite, rows: Rows, scales: Scales, options: Options
) -> Answer | None:
    if options.deadline.passed:
        return None
    search = Examiner(composite, rows, scales).search(options)
    for _ in search:
        # Any positive bound is a proof, even where the optimum itself cannot be pinned down.
        if search.passed(0.9):
            return outcome_of(search).answer
    return None


def _constrained(composite: Composite) -> NotSeparableError:
    causes = ["the constraints on w"] * bool(len(composite.allowed)) + ["intercept=False"] * (
        not composite.intercept
    )
    margin = "" if composite.margin.reward else " with y f(x) ≥ 1"
    return NotSeparableError(
        f"Under {' and '.join(causes)}, no allowed hyperplane separates the data{margin}. Relax "
        f"that. {SUGGESTION}"
    )


def renumbered(
    error: NotSeparableError, numbers: Array, n: int, centre: Array | None = None
) -> NotSeparableError:
    """The same proof, in the numbering and the coordinates of the n rows that these came from."""
    if error.weights is not None:
        error.weights = np.bincount(numbers, error.weights, n)
    if error.point is not None and centre is not None:
        error.point = error.point + centre
    return error
