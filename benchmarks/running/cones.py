"""Problems with one small cone for each row of X, where svmkit's work is set against Clarabel's."""

import time
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
import scipy.sparse as sp

import svmkit
from svmkit import Problem, ProblemBuilder
from svmkit.base.types import Array
from svmkit.benchmarks.cases import TOLERANCE, Case, Measurement
from svmkit.benchmarks.running.isolation import Allow


def build_median(X: Array, y: Array) -> Problem:
    """The point with the least sum of distances to the rows."""
    (n, d), builder = X.shape, ProblemBuilder()
    builder.variable("x", d)
    builder.linear_cost(builder.variable("t", n), 1.0)
    builder.norms_at_most("far", {"x": np.tile(np.eye(d), (n, 1))}, {"t": 1.0}, count=n, shift=-X)
    return builder.build()


def build_balls(X: Array, y: Array) -> Problem:
    """A linear cost over independent unit balls, one around each row."""
    builder = ProblemBuilder()
    builder.linear_cost(builder.variable("x", X.size), X[::-1])
    builder.norms_at_most("balls", {"x": 1.0}, count=len(X), shift=-X, radius=1.0)
    return builder.build()


def build_robust_svm(X: Array, y: Array) -> Problem:
    """The hinge loss after the worst move of each row within an ellipsoid of its own."""
    (n, d), builder = X.shape, ProblemBuilder()
    builder.quadratic_cost(builder.variable("w", d), 1.0)
    builder.variable("b")
    builder.linear_cost(builder.variable("slack", n, lb=0.0), 1.0)
    spread = 0.1 * (1 + np.abs(X)).reshape(-1, 1) * np.tile(np.eye(d), (n, 1))
    margin = {"w": X * y[:, None], "b": y, "slack": 1.0}
    builder.norms_at_most("margin", {"w": spread}, margin, count=n, radius=-1.0)
    return builder.build()


def build_chain(X: Array, y: Array) -> Problem:
    """Total-variation smoothing of the rows, read as a signal."""
    (n, d), builder = X.shape, ProblemBuilder()
    builder.quadratic_cost(builder.variable("x", X.size), 1.0)
    builder.linear_cost("x", -X)
    builder.linear_cost(builder.variable("t", n - 1), 1.0)
    jumps = sp.eye_array(X.size - d, X.size, k=d) - sp.eye_array(X.size - d, X.size)
    builder.norms_at_most("jumps", {"x": jumps}, {"t": 1.0}, count=n - 1)
    return builder.build()


PROBLEMS: dict[str, Callable[[Array, Array], Problem]] = {
    "median": build_median,
    "balls": build_balls,
    "robust-svm": build_robust_svm,
    "chain": build_chain,
}


def measure(case: Case, path: Path, allow: Allow) -> Measurement:
    """The run with the median time, and within it the time of the solver's first call."""
    X, y, _ = joblib.load(path)
    runs = []
    for _ in range(1 + case.effort.repeats):
        allow("solving", case.effort.time_limit)
        problem = PROBLEMS[case.formulation](X, y)
        start = time.perf_counter()
        solution = svmkit.solve(problem, case.tool.name, tol=TOLERANCE)
        runs.append((time.perf_counter() - start, solution))
    # The first run is the warm-up.
    seconds, solution = sorted(runs[1:], key=lambda run: run[0])[case.effort.repeats // 2]
    if solution.status != svmkit.Status.OPTIMAL or solution.objective is None:
        return Measurement("uncertified", f"solve returned {solution.status}")
    return Measurement(
        "ok",
        rows=X.shape[0],
        features=X.shape[1],
        runs=case.effort.repeats,
        seconds=seconds,
        solve_seconds=solution.attempts[0].solve_time,
        objective=solution.objective,
        certified_error=solution.residuals.worst,
        route=" ".join(solution.route),
        calls=len(solution.attempts),
    )
