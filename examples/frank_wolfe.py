"""A method of your own for the C-SVM: Frank-Wolfe on the dual, with away steps.

It says which problems it takes, and moves the multipliers. svmkit gives it a route, certifies its
answers and compares it with other solvers. Each step goes towards the best vertex, and away from
the worst vertex of the face that the point lies on.
"""

import numpy as np

import svmkit
from svmkit.backends import Answer, Method, MethodBackend, Trait
from svmkit.formulations import SoftMargin

MOST_STEPS = 200_000


def find_best_vertex(gradient, low, high, is_balanced):
    """The x from `low` to `high` with the largest gradient·x. If `is_balanced`, it sums to 0."""
    if not is_balanced:
        return np.where(gradient > 0, high, low)
    order = np.argsort(-gradient)
    x, room = low.copy(), (high - low)[order]
    x[order] += np.clip(-low.sum() - (room.cumsum() - room), 0.0, room)
    return x


class PairwiseFrankWolfe(Method):
    """max gain·β - ½βᵀKβ, where each β is a row's multiplier with the sign of its label."""

    name = "frank-wolfe"
    action = "Move weight from the worst vertex of the dual's face to the best vertex of the dual"
    takes = frozenset({Trait.KERNEL, Trait.KINK, Trait.INTERCEPT})

    def run(self, problem, tol, deadline, start):
        risk, rows, K = problem.risk, problem.rows, problem.gram.matrix()
        (sign,), (cap,), (ramp,) = risk.directions(rows), risk.caps(rows), risk.ramps
        gain = sign * risk.gain(ramp, rows)
        low, high = np.minimum(sign * cap, 0.0), np.maximum(sign * cap, 0.0)
        beta = np.zeros(len(rows))
        for step in range(MOST_STEPS):
            gradient = gain - K @ beta
            best = find_best_vertex(gradient, low, high, risk.intercept)
            if gradient @ (best - beta) <= tol / 2 * (gain + gradient) @ beta / 2:
                yield Answer(np.abs(beta)[None], step, svmkit.Status.OPTIMAL, "small gap")
            if deadline.passed:
                break
            face = np.where(beta < high, low, high), np.where(beta > low, high, low)
            direction = best - find_best_vertex(-gradient, *face, risk.intercept)
            if not (slope := gradient @ direction) > 0:
                break
            moving, bound = direction != 0, np.where(direction > 0, high, low)
            room = np.divide(bound - beta, direction, out=np.full(len(beta), np.inf), where=moving)
            length = min(room.min(), slope / max(direction @ K @ direction, 1e-300))
            beta = np.where(room <= length, bound, beta + length * direction)
        yield Answer(np.abs(beta)[None], step, svmkit.Status.LIMIT, "stopped")


class FrankWolfe(MethodBackend):
    name = "frank-wolfe"
    package = "numpy"
    methods = (PairwiseFrankWolfe,)


if __name__ == "__main__":
    X, y = svmkit.datasets.overlapping()
    formulations = [SoftMargin(), SoftMargin(kernel="rbf")]
    print(svmkit.plan(formulations[1], X, y, FrankWolfe()))
    print(svmkit.compare(X, y, formulations, backends=[FrankWolfe(), "clarabel"]))
