"""The Newton step: the penalty and constraints as they are, with a quadratic model of the loss."""

import numpy as np
from scipy.linalg.lapack import dposv

from svmkit.backends.search import Search
from svmkit.backends.solving import by_residuals
from svmkit.core.roots import rising_root
from svmkit.core.solution import Solution
from svmkit.core.types import Array
from svmkit.fitting.conditioning import Scales
from svmkit.fitting.options import Options
from svmkit.formulations.composite import Composite
from svmkit.formulations.rows import Point


def is_ridge(composite: Composite) -> bool:
    """Whether the step is a linear system, with no need of a backend."""
    return (
        composite.penalty.ridge(1.0) is not None
        and not len(composite.allowed)
        and not composite.margin.depends_on_w
    )


def ridge_step(composite: Composite, point: Point, hessian: Array, gradient: Array) -> Point:
    """The step with λ‖w‖²/2 for the penalty, at the λ that suits the length of the new w."""
    d, penalty = len(point.w), composite.penalty
    H, g = hessian.copy(), gradient.copy()
    g[-1] -= composite.margin.reward
    for fixed, j in ((not composite.intercept, d), (not composite.margin.reward, d + 1)):
        if fixed:
            H[j] = H[:, j] = g[j] = 0.0
            H[j, j] = 1.0

    def solved(ridge: float) -> Point:
        M, rhs = H.copy(), -g
        M.flat[: d * (d + 3) : d + 3] += ridge
        rhs[:d] -= ridge * point.w
        _, step, info = dposv(M.T, rhs, overwrite_a=True)
        step = np.zeros(d + 2) if info else step
        return Point(step[:d], step[d], step[d + 1])

    if penalty.ridge(1.0) == penalty.ridge(2.0):
        return solved(penalty.ridge(1.0) or 0.0)
    steps: dict[float, Point] = {}

    def mismatch(log_ridge: float) -> float:
        step = steps[log_ridge] = steps.get(log_ridge) or solved(np.exp(log_ridge))
        found = log_ridge - float(
            np.log(penalty.ridge(float(np.linalg.norm(point.w + step.w))) or 1.0)
        )
        return found if abs(found) > 0.01 else 0.0

    # Beyond this λ the loss's curvature is lost in it, and w is 0 to rounding.
    highest = float(np.log(H.diagonal()[:d].max() + 1e-300)) + 25
    first = np.log(penalty.ridge(float(np.linalg.norm(point.w))) or 1.0)
    root = rising_root(mismatch, min(float(first), highest), highest - 150, highest, xtol=0.01)
    mismatch(root)
    return steps[root]._replace(w=-point.w) if root == highest else steps[root]


def step_search(
    composite: Composite,
    point: Point,
    hessian: Array,
    gradient: Array,
    scales: Scales,
    size: float,
    options: Options,
) -> Search[Solution]:
    """The step as a small `Problem` in the new point, for the backend."""
    margin, builder = composite.margin, composite.frame()
    names = ["w", "b", margin.variable] if margin.variable else ["w", "b"]
    here = np.r_[point.w, point.b, point.level - margin.base][: len(point.w) + len(names) - 1]
    H = hessian[: len(here), : len(here)]
    builder.quadratic_cost(names, builder.sign * H, trusted=True)
    cost = builder.sign * (gradient[: len(here)] - H @ here)
    for name, part in zip(names, np.split(cost, [len(point.w), len(point.w) + 1]), strict=False):
        builder.linear_cost(name, part)
    # The model's curvature sets the units of f, whatever the objective's size.
    unit = scales.unit(composite, size)
    units = {"w": unit / (scales.spread + margin.blur), **dict.fromkeys(names[1:], unit)}
    return Search(builder.build(), options.backend, options.deadline, by_residuals, lambda _: units)


def point_of(composite: Composite, solution: Solution) -> Point:
    margin, w = composite.margin, solution["w"]
    level = (
        float(solution[margin.variable][0])
        if margin.variable and margin.reward
        else margin.level(w)
    )
    return Point(w, float(solution["b"][0]), level)
