"""Families of small, well-scaled problems that have an optimum. Each maps a seed to a `Case`."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit import Problem
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.power import PowerCone
from svmkit.conic.semidefinite import SemidefiniteCone
from svmkit.formulations import (
    Bounds,
    Dual,
    ElasticNet,
    EpsilonSVR,
    HardMargin,
    ProblemBuilder,
    Regularized,
    SoftMargin,
    SquaredHinge,
    UncertainSoftMargin,
)
from svmkit.risk.formulation import has_parts
from svmkit.risk.losses import Separation
from svmkit.risk.program import list_side_names
from tests.support import blobs, convex_classes


class Case(NamedTuple):
    problem: Problem
    optimum: tuple[np.ndarray, np.ndarray] | None = None
    """(x, z), where they are known."""


def emit_problem(formulation, seed):
    """What the formulation builds from drawn rows and weights."""
    random = np.random.default_rng(seed)
    d = random.integers(1, 6)
    n = random.integers(2 * d + 4, 31)
    is_hard = has_parts(formulation) and isinstance(formulation.parts(np.ones(2)).loss, Separation)
    X, y = blobs(n, d, seed, separable=is_hard or random.random() < 0.3)
    if formulation.task == "regression":
        y = X @ random.normal(size=d) + 0.5 * random.normal(size=n)
    elif formulation.task == "one-class":
        # Rows around the origin would give w = 0.
        X, y = X + 2, None
    elif formulation.is_joint:
        y[::3] = 2.0
    # A factor on all weights does what C or γ does, whatever the formulation calls it.
    weight = 10 ** random.uniform(-1, 1) * random.uniform(0.8, 1.25, n)
    side = {name: random.normal(size=(n, 2)) for name in list_side_names(formulation)}
    return Case(formulation.build(X, y, weight, **({"side": side} if side else {})))


def plant_exponential(random):
    """A cone, a point on its boundary, and the multiplier that is orthogonal to that."""
    rho = random.uniform(-1, 1)
    return ExponentialCone(3), np.r_[rho, 1, np.exp(rho)], np.r_[-1, rho - 1, np.exp(-rho)]


def plant_power(random):
    alpha, (x, y), sign = (
        random.uniform(0.1, 0.9),
        random.uniform(0.5, 2, 2),
        random.choice([-1, 1]),
    )
    mean = x**alpha * y ** (1 - alpha)
    dual = np.r_[alpha * mean / x, (1 - alpha) * mean / y, -sign]
    return PowerCone(3, alpha), np.r_[x, y, sign * mean], dual


def plant_semidefinite(random):
    k = random.integers(2, 5)
    cone, Q = SemidefiniteCone(k * (k + 1) // 2), np.linalg.qr(random.normal(size=(k, k)))[0]
    slack = (Q[:, 1:] * random.uniform(0.5, 2, k - 1)) @ Q[:, 1:].T
    return cone, cone.pack(slack), cone.pack(np.outer(Q[:, 0], Q[:, 0]))


PLANTERS = {"EXP": plant_exponential, "POW": plant_power, "SDP": plant_semidefinite}


def plant_problem(kind, seed):
    """A problem of this kind, made to fit a drawn optimum: q is whatever makes that stationary.

    A lower bound, an upper bound, an equality, an inequality and the first cone always bind,
    with multipliers well above 0, so leaving any of them out moves the optimum.
    """
    random = np.random.default_rng(seed)
    draw_positive = partial(random.uniform, 0.5, 2.0)
    n_at_lower, n_at_upper, n_equalities, n_tight = random.integers(1, 3, size=4)
    cone_sizes = random.integers(2, 5, size=random.integers(1, 5) if kind == "SOCP" else 0)
    cone_binds = [i == 0 or random.random() < 0.5 for i in range(len(cone_sizes))]
    is_curved = kind == "QP" or (kind != "LP" and random.random() < 0.5)
    planted = (
        [PLANTERS[kind](random) for _ in range(random.integers(1, 4))] if kind in PLANTERS else []
    )
    # The binding constraints leave some directions free, and P curves those: the optimum is unique.
    n_free = random.integers(1, 4) if is_curved else 0
    n = n_at_lower + n_at_upper + n_equalities + n_tight + sum(cone_binds) + n_free
    n += len(planted)
    x = random.normal(size=n)

    lb = np.where(random.random(n) < 0.5, x - draw_positive(n), -np.inf)
    ub = np.where(random.random(n) < 0.5, x + draw_positive(n), np.inf)
    at_lower, at_upper, _ = np.split(random.permutation(n), np.cumsum([n_at_lower, n_at_upper]))
    lb[at_lower], ub[at_upper] = x[at_lower], x[at_upper]
    find_bound_duals = np.zeros(n)
    find_bound_duals[at_lower] = -draw_positive(n_at_lower)
    find_bound_duals[at_upper] = draw_positive(n_at_upper)
    builder = ProblemBuilder()
    builder.variable("x", n, lb=lb, ub=ub)

    A = random.normal(size=(n_equalities, n))
    builder.equal("equalities", {"x": A}, A @ x)
    duals = [random.choice([-1, 1], n_equalities) * draw_positive(n_equalities)]

    is_tight = random.permutation(n_tight + random.integers(0, 4)) < n_tight
    G = random.normal(size=(len(is_tight), n))
    builder.at_most("inequalities", {"x": G}, G @ x + ~is_tight * draw_positive(len(G)))
    duals.append(is_tight * draw_positive(len(G)))

    for i, (size, binds) in enumerate(zip(cone_sizes, cone_binds, strict=True)):
        limit, terms = random.normal(size=(1, n)), random.normal(size=(size - 1, n))
        direction, length = random.normal(size=size - 1), draw_positive()
        direction /= np.linalg.norm(direction)
        builder.norm_at_most(
            f"cone {i}",
            {"x": terms},
            {"x": limit},
            shift=length * direction - terms @ x,
            radius=length + (0 if binds else draw_positive()) - limit[0] @ x,
        )
        duals.append(binds * draw_positive() * np.r_[1, -direction])

    for i, (cone, slack, dual) in enumerate(planted):
        terms = random.normal(size=(cone.size, n))
        builder.in_cones(f"cone {i}", cone, {"x": terms}, shift=slack - terms @ x)
        duals.append(draw_positive() * dual)

    if is_curved:
        factor = random.normal(size=(n, random.integers(n_free, n + 1)))
        P = factor @ factor.T / factor.shape[1]
        builder.quadratic_cost("x", sp.csr_array(P) if random.random() < 0.5 else P)
    problem, z = builder.build(), np.concatenate(duals)
    return Case(replace(problem, q=-(problem.P @ x + problem.A.T @ z + find_bound_duals)), (x, z))


# These state problems of other shapes than any named formulation does at its defaults.
VARIANTS = {
    "dual-hard-margin": Dual(HardMargin()),
    "dual-rbf-soft-margin": Dual(SoftMargin(kernel="rbf")),
    "dual-epsilon-svr": Dual(EpsilonSVR()),
    "uncertain-box": UncertainSoftMargin(shape="box"),
    "bounded-elastic-net": Regularized(ElasticNet(), SquaredHinge(), Bounds(-0.2, 0.3)),
}
FORMULATIONS = {name: kind() for name, kind in convex_classes().items()} | VARIANTS
FAMILIES = {
    **{name: partial(emit_problem, formulation) for name, formulation in FORMULATIONS.items()},
    **{f"random-{kind}": partial(plant_problem, kind) for kind in ("LP", "QP", "SOCP", *PLANTERS)},
}
