"""General QPs: `svmkit.solve` beside the solvers that it wraps, on a folder of problems.

Each file is a MAT file in the form of the Maros-Meszaros set:

    minimise ½xᵀPx + qᵀx + r   subject to   l ≤ Ax ≤ u.

The measures are qpbenchmark's. The residuals that decide them are computed here, apart from
svmkit's own check, and in the same way for every tool.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp

import svmkit
from svmkit.backends.base import Backend
from svmkit.backends.registry import get_backend
from svmkit.base.checks import check_number
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.types import Array
from svmkit.benchmarks.means import shifted_mean
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status

TOL = 1e-6
"""A point solves its problem if its three relative residuals are within this."""

# Published optima have eight digits, and some of them fewer that are right.
_OPTIMUM_TOL = 1e-5
# The files write infinity as 1e20, which some of them have rounded down.
_INFINITE = 1e19
# A tool that has not stopped by itself this many seconds after the time limit is killed.
_OVERTIME = 1.0
_OPTIMA_FILE = "optimal_values.csv"
_UNREADABLE = "unreadable"


@dataclass(frozen=True)
class _Outcome:
    """What one tool did on one problem. `status` is the tool's own claim."""

    status: str
    seconds: float = math.nan
    objective: float = math.nan
    primal: float = math.nan
    dual: float = math.nan
    gap: float = math.nan
    note: str = ""


def run_folder(
    folder: str | Path,
    backends: Sequence[str | Backend] = ("auto", "clarabel", "qpsolvers", "osqp", "cvxopt"),
    time_limit: float = 10.0,
) -> pd.DataFrame:
    """One row for each `.mat` file and tool.

    Each backend gives two tools: "svmkit NAME" is `svmkit.solve`, and "plain NAME" is one call of
    the solver on the problem as given. `auto` is no solver, and gives only the first. If the folder
    has an `optimal_values.csv` (name, optimal_objective), a solution must also reach that value.
    A file that cannot be read gets rows with the status "unreadable", and the reason in `note`.
    """
    check_number("time_limit", time_limit)
    paths = sorted(path for path in Path(folder).glob("*") if path.suffix.lower() == ".mat")
    if not paths:
        raise DataError(f"There is no .mat file in {folder}. Name a folder of QPs in MAT form.")
    tools = _list_tools(backends)
    optima = _read_optima(Path(folder) / _OPTIMA_FILE)
    rows = [
        {"problem": path.stem, "tool": name, **asdict(outcome)}
        for path in paths
        for name, outcome in zip(tools, _run_file(path, tools, time_limit), strict=True)
    ]
    frame = pd.DataFrame(rows).assign(time_limit=float(time_limit))
    return _judge(frame.assign(optimum=frame["problem"].map(optima).astype(float)))


def summarise(frame: pd.DataFrame) -> pd.DataFrame:
    """One row for each tool, over the problems that could be read.

    `solved` and `verdict_true` are counts. `seconds` is the shifted geometric mean, in which a
    problem that was not solved costs the time limit, and `relative_time` its ratio to the least.
    """
    by_tool = frame[frame["status"] != _UNREADABLE].groupby("tool", sort=False)
    summary = by_tool.agg(
        problems=("problem", "size"), solved=("solved", "sum"), verdict_true=("verdict_true", "sum")
    )
    seconds = pd.Series({tool: shifted_mean(own, "solved") for tool, own in by_tool}, dtype=float)
    return summary.assign(seconds=seconds, relative_time=seconds / seconds.min()).reset_index()


def read_qp(path: str | Path) -> Problem:
    """The problem in a MAT file. If A ends in an identity matrix, those rows become bounds."""
    data = scipy.io.loadmat(path, spmatrix=False)
    if missing := [key for key in "PqAlu" if key not in data]:
        raise DataError(f"{path} lacks {', '.join(missing)}. A QP needs P, q, A, l and u.")
    P, A = (sp.csr_array(data[key], dtype=np.float64) for key in "PA")
    q, lower, upper = (np.asarray(data[key], dtype=np.float64).ravel() for key in "qlu")
    if np.isnan(lower).any() or np.isnan(upper).any():
        raise DataError(f"In {path}, l or u holds NaN.")
    lower[lower <= -_INFINITE], upper[upper >= _INFINITE] = -np.inf, np.inf
    lb, ub, m = None, None, A.shape[0] - len(q)
    if m >= 0 and not (A[m:] != sp.eye_array(len(q))).nnz:
        A, (lower, lb), (upper, ub) = A[:m], np.split(lower, [m]), np.split(upper, [m])
    is_equality = lower == upper
    above, below = ~is_equality & (upper < np.inf), ~is_equality & (lower > -np.inf)
    return Problem.qp(
        P,
        q,
        G=sp.vstack([A[above], -A[below]]),
        h=np.concatenate([upper[above], -lower[below]]),
        A=A[is_equality],
        b=upper[is_equality],
        lb=lb,
        ub=ub,
        constant=float(np.asarray(data.get("r", 0.0)).item()),
    )


def measure_residuals(problem: Problem, x: Array, z: Array) -> tuple[float, float, float]:
    """The primal residual, dual residual and duality gap, each over 1 + its largest term."""
    A, b, lb, ub, k = problem.A, problem.b, problem.lb, problem.ub, problem.n_equalities
    z = np.concatenate([z[:k], np.maximum(z[k:], 0.0)])
    excess = A @ x - b
    excess[k:] = np.maximum(excess[k:], 0.0)
    inside = np.clip(x, lb, ub)
    violation = max_abs(np.concatenate([excess, x - inside]))
    primal = violation / (1 + max(max_abs(A @ x), max_abs(x)))

    # Backends report no multipliers for bounds. Each bound takes what stationarity leaves, unless
    # it is so far away that this would cost more in the gap than it saves in the residual.
    curvature, pushed = problem.P @ x, A.T @ z
    gradient = curvature + problem.q + pushed
    dual_size = 1 + max(max_abs(curvature), max_abs(problem.q), max_abs(pushed))
    gap_size = 1 + max(abs(x @ curvature), abs(x @ problem.q), abs(b @ z))
    distance = np.where(gradient > 0, inside - lb, ub - inside)
    is_held = distance / gap_size < 1 / dual_size
    dual = max_abs(gradient[~is_held]) / dual_size
    bound = np.where(gradient > 0, lb, ub)[is_held]
    gap = abs(x @ (curvature + problem.q) + b @ z - gradient[is_held] @ bound) / gap_size
    return primal, dual, float(gap)


def _list_tools(backends: Sequence[str | Backend]) -> dict[str, tuple[Backend, bool]]:
    """By name, each tool's backend and whether it is called plainly."""
    if not backends:
        raise DataError("backends is empty. Name at least one, such as 'auto'.")
    tools = {}
    for given in [backends] if isinstance(backends, str) else backends:
        backend = get_backend(given)
        name = repr(backend) if backend.settings else backend.name
        tools[f"svmkit {name}"] = backend, False
        if backend.name != "auto":
            tools[f"plain {name}"] = backend, True
    return tools


def _read_optima(path: Path) -> dict[str, float]:
    if not path.exists():
        return {}
    try:
        table = pd.read_csv(path, dtype={"name": str, "optimal_objective": float})
        return dict(zip(table["name"], table["optimal_objective"], strict=True))
    except (KeyError, ValueError) as error:
        raise DataError(f"{path} needs the columns name and optimal_objective: {error}") from error


def _run_file(
    path: Path, tools: dict[str, tuple[Backend, bool]], time_limit: float
) -> list[_Outcome]:
    try:
        # In the child process too, since a damaged file can crash SciPy's compiled code.
        problem = call_stoppably(math.inf, read_qp, path)
    except Exception as error:
        return [_Outcome(_UNREADABLE, note=f"{type(error).__name__}: {error}")] * len(tools)
    return [_run_apart(problem, *tool, time_limit) for tool in tools.values()]


def _run_apart(problem: Problem, backend: Backend, is_plain: bool, time_limit: float) -> _Outcome:
    """In a child process, because some solvers take no time limit and any may crash."""
    try:
        call_stoppably(math.inf, _warm_up, backend)
        with Deadline(time_limit + _OVERTIME).enforced():
            return call_stoppably(math.inf, _run_tool, problem, backend, is_plain, time_limit)
    except OutOfTime:
        return _Outcome(Status.LIMIT.value, time_limit, note="killed after the time limit")
    except Exception as error:
        return _Outcome(Status.FAILED.value, note=f"{type(error).__name__}: {error}")


@cache
def _warm_up(backend: Backend) -> None:
    """Imports the solver off the clock."""
    svmkit.solve(Problem.qp(np.eye(2), [1, 1], G=[[-1, -1]], h=[-1]), backend)


def _run_tool(problem: Problem, backend: Backend, is_plain: bool, time_limit: float) -> _Outcome:
    start = time.perf_counter()
    answer = (
        backend.run(problem, backend.rungs()[0], Deadline(time_limit))
        if is_plain
        else svmkit.solve(problem, backend, tol=TOL, time_limit=time_limit)
    )
    outcome = _Outcome(answer.status.value, time.perf_counter() - start)
    if answer.x is None or answer.z is None:
        return outcome
    with np.errstate(all="ignore"):
        primal, dual, gap = measure_residuals(problem, answer.x, answer.z)
        objective = problem.objective(answer.x)
    return replace(outcome, objective=objective, primal=primal, dual=dual, gap=gap)


def _judge(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `solved` and `verdict_true`. A tool that gives up has made no false claim.

    A claim that there is no optimum is false if one is published, or if any tool has found one.
    """
    optimum, claims_optimum = frame["optimum"], frame["status"] == Status.OPTIMAL
    misses = (frame["objective"] - optimum).abs() > _OPTIMUM_TOL * (1 + optimum.abs())
    is_right = (frame[["primal", "dual", "gap"]] <= TOL).all(axis=1) & ~misses
    has_optimum = optimum.notna() | is_right.groupby(frame["problem"]).transform("any")
    denies_optimum = frame["status"].isin([Status.INFEASIBLE, Status.UNBOUNDED])
    return frame.assign(
        solved=claims_optimum & is_right & (frame["seconds"] <= frame["time_limit"]),
        verdict_true=~(claims_optimum & ~is_right) & ~(denies_optimum & has_optimum),
    )
