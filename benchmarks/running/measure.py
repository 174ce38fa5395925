"""What a child process does with a case: load, warm up and time."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp
from numba.core import event

import svmkit
from svmkit.base.solver_work import RESCUED
from svmkit.base.types import Array
from svmkit.benchmarks.cases import TOLERANCE, Case, Measurement
from svmkit.benchmarks.data import DataSet, Extras, make, read_extras
from svmkit.benchmarks.objectives import (
    FOLDS,
    PATH,
    WORKLOADS,
    Workload,
    find_formulation,
)
from svmkit.benchmarks.running.grading import grade, pass_labels, with_work
from svmkit.benchmarks.running.isolation import (
    CHORE_SECONDS,
    Allow,
    read_peak_bytes,
    read_resident_bytes,
    reset_peak,
)
from svmkit.benchmarks.tools.names import load_backend
from svmkit.benchmarks.tools.peers import PEERS

# A run that spent more of its time compiling, or reading compiled code, is another warm-up.
_COMPILING_SHARE = 0.02
_COMPILE_SECONDS = 60.0
# The warm-up takes a twentieth of the rows of each sign, within these limits.
_FEWEST_WARM_UP_ROWS, _MOST_WARM_UP_ROWS, _PEER_WARM_UP_FEATURES = 20, 500, 100

Fitter = Callable[[Any, Array, Extras], Any]


class Run(NamedTuple):
    seconds: float
    fitted: Any
    peak_bytes: float
    extra_bytes: float


def prepare(data: DataSet, path: Path, allow: Allow) -> Measurement:
    """Made once and in a process of its own, so that making it adds to no case's peak memory."""
    try:
        joblib.dump((*make(data), read_extras(data)), path)
    except svmkit.DataError as error:
        return Measurement("error", f"{type(error).__name__}: {error.message.for_command_line()}")
    return Measurement("ok")


def measure(case: Case, path: Path, allow: Allow) -> Measurement:
    X, y, extras = joblib.load(path)
    fit = _make_fitter(case)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        _warm_up(case, fit, X, y, extras, allow)
        caught.clear()
        try:
            runs = _time_runs(case, lambda: fit(X, y, extras), allow)
        except svmkit.NotSeparableError:
            if case.data.separable is None or case.formulation not in WORKLOADS:
                return Measurement("skipped", "the classes are not separable")
            raise
        except svmkit.UnsupportedProblemError as error:
            if case.mode == "raw" or case.tool.name != "auto":
                return Measurement("unsupported", str(error))
            raise
    seconds = median(run.seconds for run in runs)
    typical = min(runs, key=lambda run: abs(run.seconds - seconds)).fitted
    result = Measurement(
        "ok",
        f"{caught[0].category.__name__}: {caught[0].message}" if caught else "",
        rows=X.shape[0],
        features=X.shape[1],
        runs=len(runs),
        seconds=seconds,
        data_bytes=X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes,
        peak_bytes=runs[0].peak_bytes,
        extra_bytes=runs[0].extra_bytes,
    )
    if isinstance(typical, svmkit.NotCertifiedError):
        result = replace(with_work(result, typical), status="uncertified", message=str(typical))
        typical = typical.model
    elif isinstance(typical, svmkit.Model) and not case.reduce and RESCUED in typical.route:
        # Only where solvers are ranked. The other suites measure svmkit, whose help is its work.
        result = replace(result, status="rescued", message="svmkit had to find the optimum")
    if seconds > case.effort.time_limit:
        result = replace(result, status="timeout", message=f"over {case.effort.time_limit:g} s")
    if case.mode == "fit and predict" and result.status == "ok":
        _warm_up(case, lambda X, *_: typical.decision_function(X), X, y, extras, allow)
        predictions = _time_runs(case, lambda: typical.decision_function(X), allow, "predicting")
        result = replace(result, predict_seconds=median(run.seconds for run in predictions))
    allow("scoring", CHORE_SECONDS)
    return grade(case, result, typical, X, y, extras)


def _make_fitter(case: Case) -> Fitter:
    """Only a user's file has extras, and it is in no path and no search."""
    if case.tool.is_peer:
        peer = PEERS[case.tool.name]
        import_module(peer.module)
        settings = dict(case.tool.settings)
        is_own = case.formulation not in WORKLOADS
        return lambda X, y, extras: peer.fit(
            case.formulation,
            X,
            y,
            **settings,
            **(extras if is_own else Extras(extras.weight)).keywords,
        )
    if case.mode == "X @ w":
        return lambda X, *_: X @ np.ones(X.shape[1])
    formulation: Any = find_formulation(case.formulation)
    options: dict[str, Any] = {
        "backend": load_backend(case.tool),
        "tol": TOLERANCE,
        "time_limit": case.effort.time_limit,
        "reduce": "auto" if case.reduce else False,
        "progress": False,
        "audit": not case.reduce,
        "raw": case.mode == "raw",
        **dict(case.tool.settings),
    }
    if workload := WORKLOADS.get(case.formulation):
        options["multiclass"] = workload.scheme
        if workload.grid:
            return _make_tuner(workload, options)
    if case.mode == "path":
        path = svmkit.regularization_path
        return lambda X, y, _: path(formulation, X, y, param="C", values=PATH, **options).models
    if case.mode == "separate fits":
        return lambda X, y, _: [
            svmkit.fit(replace(formulation, C=C), X, y, **options) for C in PATH
        ]
    if case.mode == "each kernel":
        alone = [replace(formulation, kernel=kernel) for kernel in formulation.kernel.kernels]
        return lambda X, y, _: [svmkit.fit(each, X, y, **options) for each in alone]
    return lambda X, y, extras: svmkit.fit(
        formulation, X, pass_labels(case, y), **options, **extras.keywords
    )


def _make_tuner(workload: Workload, options: dict[str, Any]) -> Fitter:
    grid = {
        {"gamma": "kernel.gamma"}.get(name, name): values for name, values in workload.grid.items()
    }
    # A time limit would be each fit's, and the search as a whole is watched from outside.
    kept = {name: options[name] for name in options.keys() & {"backend", "tol", "n_jobs"}}
    return lambda X, y, _: svmkit.tune(
        workload.formulation, X, y, grid=grid, cv=FOLDS, progress=False, **kept
    )


def _extend_time_limit(case: Case) -> float:
    """Slightly over the limit, so that svmkit can stop by itself and report its attempts."""
    return 1.1 * case.effort.time_limit + 0.5


def _warm_up(case: Case, fit: Fitter, X: Any, y: Array, extras: Extras, allow: Allow) -> None:
    """On a slice with rows of both signs, so that a slow tool is not paid for twice."""
    # svmkit needs enough rows to take the route that it will take on the clock.
    reduces = case.reduce and not case.tool.is_peer
    count = min(max(len(y) if reduces else len(y) // 20, _FEWEST_WARM_UP_ROWS), _MOST_WARM_UP_ROWS)
    rows = np.concatenate([np.flatnonzero(side)[:count] for side in (y > 0, y <= 0)])
    part = X[rows][:, :_PEER_WARM_UP_FEATURES] if case.tool.is_peer else X[rows]
    # The slice is another problem, and its failure says nothing about the case.
    with _allowing(case, allow, "warming up"), suppress(Exception):
        fit(part, y[rows], extras.take(rows))


def _time_runs(
    case: Case, call: Callable[[], Any], allow: Allow, step: str = "fitting"
) -> list[Run]:
    compiling: list[float] = []
    with _allowing(case, allow, step), event.install_timer("numba:compiler_lock", compiling.append):
        runs = [_run(call)]
    # The slice can take another route than the whole data, and so leave loops to compile.
    if sum(compiling) > _COMPILING_SHARE * runs[0].seconds:
        runs.clear()
    while len(runs) < case.effort.repeats and sum(run.seconds for run in runs) < case.effort.budget:
        if runs and isinstance(runs[-1].fitted, svmkit.NotCertifiedError):
            break
        allow(step, _extend_time_limit(case))
        runs.append(_run(call))
    return runs[-1:] if isinstance(runs[-1].fitted, svmkit.NotCertifiedError) else runs


def _run(call: Callable[[], Any]) -> Run:
    reset_peak()
    before, start = read_resident_bytes(), time.perf_counter()
    try:
        fitted = call()
    except svmkit.NotCertifiedError as error:
        fitted = error
    seconds, peak = time.perf_counter() - start, read_peak_bytes()
    return Run(seconds, fitted, peak, max(peak - before, 0.0))


@contextmanager
def _allowing(case: Case, allow: Allow, step: str) -> Iterator[None]:
    """Start a step, which gets more time if it turns out to compile."""

    class Extending(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            allow(step, _extend_time_limit(case) + _COMPILE_SECONDS)

        def on_end(self, _: object) -> None:
            return

    allow(step, _extend_time_limit(case))
    with event.install_listener("numba:compile", Extending()):
        yield
