"""The certificate of a kernel model.

For f = Σ βⱼ k(x, xⱼ) + b, the scores Kβ / ‖w‖ are the rows' coordinates along w in feature space.
On that one feature the linear certificate applies unchanged, whichever method found β.
"""

from dataclasses import replace

import numpy as np

from svmkit.base.candidate import Candidate
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import TINY, Array
from svmkit.data.statistics import column_statistics
from svmkit.kernels.matrix.factors import ends_sharply
from svmkit.risk.certificate.bound import Bound, restore_dual_feasibility
from svmkit.risk.certificate.certificate import is_negligible
from svmkit.risk.certificate.gap import DualityGap, RiskCandidate, certify
from svmkit.risk.certificate.primal import Primal, recover_primal
from svmkit.risk.iterate import Expansion, RiskIterate, Stored
from svmkit.risk.problem import RiskProblem

# With rounding at this share of the tolerance, no method reaches the tolerance on a free margin.
_HOPELESS = 0.05
# βᵀKβ must exceed its rounding by this factor to count as more than 0.
CLEAR_OF_ROUNDING = 100.0


def certify_multipliers(problem: RiskProblem, a: Array, ridge: float = 1.0) -> RiskCandidate:
    """For w = Σβφ(x) / ridge, with or without a kernel. Nothing about `a` is trusted."""
    risk, rows = problem.risk, problem.rows
    a = restore_dual_feasibility(risk, rows, a)
    beta = risk.alpha(a) * rows.sign
    if problem.kernel is None:
        return certify(problem, beta @ rows.X / ridge, a, np.empty(0))
    return certify_dual(problem, a, beta, problem.gram.product(beta), ridge)


def certify_dual(
    problem: RiskProblem, a: Array, beta: Array, scores: Array, ridge: float, drift: float = 0.0
) -> RiskCandidate:
    """For feasible `a` whose signed sums are β, with `scores` = Kβ and w = Σβφ(x) / ridge.

    Running scores may have a `drift`, so long as `drift_matters` says that it does not.
    """
    rounding_error = problem.gram.rounding_error(beta)
    length = max(float(beta @ scores), rounding_error, TINY) ** 0.5
    line = problem.on_features(replace(problem.rows, X=scores[:, None] / length))
    found = certify(line, np.array([length / ridge]), a, np.empty(0))
    bound = weaken_bound(problem, found.evidence.bound, length, length**2, rounding_error)
    unit = beta / length, scores / length, drift / length
    return _make_candidate(problem, found.iterate, found.evidence.primal, bound, *unit)


def drift_matters(beta: Array, scores: Array, drift: float, tol: float) -> bool:
    """Whether running scores, each off by up to `drift`, may spoil βᵀKβ, and with it the bound.

    What they do to the loss is for the rule of acceptance to say.
    """
    return not is_negligible(drift * float(np.abs(beta).sum()), float(beta @ scores), tol)


def certify_expansion(
    problem: RiskProblem, beta: Array, multipliers: RiskIterate, bound: Bound
) -> RiskCandidate:
    """For w = Σβφ(x), with multipliers and a bound that were found another way."""
    scores = problem.gram.product(beta)
    length = max(float(beta @ scores), 0.0) ** 0.5
    beta, scores = beta / (length or 1.0), scores / (length or 1.0)
    line, spread = replace(problem.rows, X=scores[:, None]), np.array([max_abs(scores) or 1.0])
    primal = recover_primal(problem.risk, line, np.array([length]), spread, None)
    return _make_candidate(problem, multipliers, primal, bound, beta, scores)


def weaken_bound(
    problem: RiskProblem, bound: Bound, assumed: float, squared: float, rounding_error: float
) -> Bound:
    """Correct a bound that took ‖Σαyφ(x)‖ to be `assumed`, where its square is `squared`."""
    risk = problem.risk

    def conjugate(length: float) -> tuple[float, float]:
        return risk.penalty.conjugate(risk.margin.shrink(np.array([length]), bound.mass))

    def value_at(squared: float) -> float:
        k, cost = conjugate(assumed)
        new_k, new_cost = conjugate(max(squared, assumed**2) ** 0.5)
        return bound.value * new_k / k - (new_cost - cost)

    value = value_at(squared + rounding_error)
    return replace(
        bound,
        value=value if risk.margin.sets_unit else max(value, 0.0),
        rounding_error=max(bound.rounding_error, abs(value_at(squared) - value)),
        loss_has_gradient=squared > CLEAR_OF_ROUNDING * rounding_error,
    )


def is_hopeless(problem: RiskProblem, candidate: RiskCandidate, tol: float) -> bool:
    """Whether a free margin is so thin that the kernel's rounding is about the tolerance."""
    is_never_zero = problem.kernel is not None and problem.kernel.strictly_definite
    if not (problem.risk.margin.sets_unit and is_never_zero):
        return False
    bound = candidate.evidence.bound
    return bound.rounding_error > _HOPELESS * tol * abs(bound.value)


def resolves_features(problem: RiskProblem) -> bool:
    """Whether the smallest feature still shows in the kernel's values beside the largest."""
    statistics = column_statistics(problem.data, problem.totals, centre=True)
    centre = 0.0 if statistics.centre is None else np.abs(statistics.centre)
    return problem.gram.kernel.resolves(
        (statistics.spread + centre).max() / statistics.spread.min()
    )


def is_complete(problem: RiskProblem, L: Array) -> bool:
    """Whether the kernel's rounding is unlikely to hide a direction of its feature space from L."""
    return ends_sharply(L) and resolves_features(problem)


def _make_candidate(
    problem: RiskProblem,
    multipliers: RiskIterate,
    primal: Primal,
    bound: Bound,
    unit_beta: Array,
    unit_scores: Array,
    unit_drift: float = 0.0,
) -> RiskCandidate:
    """The last three belong to w / ‖w‖, which the primal's one weight multiplies."""
    gram, length = problem.gram, primal.point.w[0]
    beta = length * unit_beta
    used = np.flatnonzero(beta)
    expansion = Expansion(
        gram.landmarks[used],
        beta[used],
        Stored(length * unit_scores),
        score_error=gram.score_error(beta) + abs(length) * unit_drift,
        term_size=gram.rounding_error(beta, precision=1.0),
    )
    iterate = replace(multipliers, point=primal.point, expansion=expansion)
    return Candidate(iterate, DualityGap(problem.risk, primal, bound))
