"""What a child process does with a case: load, warm up, time, score."""

import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from math import nan
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp
from numba.core import event

import svmkit
from svmkit.base.types import Array
from svmkit.base.work import RESCUED
from svmkit.benchmarks.cases import TOLERANCE, Case, Measurement
from svmkit.benchmarks.data import DataSet, make
from svmkit.benchmarks.isolation import CHORE_SECONDS, Allow, peak_bytes, reset_peak, resident_bytes
from svmkit.benchmarks.objectives import (
    FOLDS,
    PATH,
    TASKS,
    Point,
    Task,
    find_formulation,
    make_c_svm,
    score,
    score_path,
    split_classes,
)
from svmkit.benchmarks.peers import PEERS
from svmkit.benchmarks.tools import backend_of
from svmkit.formulations import Composed, RobustDiscrimination

Fitted = svmkit.Model | svmkit.MulticlassModel
# A run that spent more of its time compiling, or reading compiled code, is another warm-up.
_COMPILING_SHARE = 0.02
_COMPILE_SECONDS = 60.0
_PEER_WARM_UP_FEATURES = 100


class Run(NamedTuple):
    seconds: float
    fitted: Any
    peak_bytes: float
    extra_bytes: float


def prepare(data: DataSet, path: Path, allow: Allow) -> Measurement:
    """Made once and in a process of its own, so that making it adds to no case's peak memory."""
    joblib.dump(make(data), path)
    return Measurement("ok")


def measure(case: Case, path: Path, allow: Allow) -> Measurement:
    X, y = joblib.load(path)
    fit = _fitter(case)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        _warm_up(case, fit, X, y, allow)
        caught.clear()
        try:
            runs = _timed(case, lambda: fit(X, y), allow)
        except svmkit.NotSeparableError:
            if case.data.separable is None or case.formulation not in TASKS:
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
        result = replace(_with_work(result, typical), status="uncertified", message=str(typical))
        typical = typical.model
    elif isinstance(typical, svmkit.Model) and not case.reduce and RESCUED in typical.route:
        # Only where solvers are ranked. The other suites measure svmkit, whose help is its work.
        result = replace(result, status="rescued", message="svmkit had to find the optimum")
    if seconds > case.effort.time_limit:
        result = replace(result, status="timeout", message=f"over {case.effort.time_limit:g} s")
    if case.mode == "fit and predict" and result.status == "ok":
        _warm_up(case, lambda X, y: typical.decision_function(X), X, y, allow)
        predictions = _timed(case, lambda: typical.decision_function(X), allow, "predicting")
        result = replace(result, predict_seconds=median(run.seconds for run in predictions))
    allow("scoring", CHORE_SECONDS)
    return _scored(case, result, typical, X, y)


def _fitter(case: Case) -> Callable[[Any, Array], Any]:
    if case.tool.is_peer:
        peer = PEERS[case.tool.name]
        import_module(peer.module)
        return lambda X, y: peer.fit(case.formulation, X, y, **dict(case.tool.settings))
    if case.mode == "X @ w":
        return lambda X, y: X @ np.ones(X.shape[1])
    formulation: Any = find_formulation(case.formulation)
    options: dict[str, Any] = {
        "backend": backend_of(case.tool),
        "tol": TOLERANCE,
        "time_limit": case.effort.time_limit,
        "reduce": "auto" if case.reduce else False,
        "progress": False,
        "audit": not case.reduce,
        "raw": case.mode == "raw",
        **dict(case.tool.settings),
    }
    if task := TASKS.get(case.formulation):
        options["multiclass"] = task.scheme
        if task.grid:
            return _tuner(task, options)
    if case.mode == "path":
        path = svmkit.regularization_path
        return lambda X, y: path(formulation, X, y, param="C", values=PATH, **options).models
    if case.mode == "separate fits":
        return lambda X, y: [svmkit.fit(replace(formulation, C=C), X, y, **options) for C in PATH]
    return lambda X, y: svmkit.fit(formulation, X, _pass_labels(case, y), **options)


def _tuner(task: Task, options: dict[str, Any]) -> Callable[[Any, Array], Any]:
    grid = {{"gamma": "kernel.gamma"}.get(name, name): values for name, values in task.grid.items()}
    # A time limit would be each fit's, and the search as a whole is watched from outside.
    kept = {name: options[name] for name in options.keys() & {"backend", "tol", "n_jobs"}}
    return lambda X, y: svmkit.tune(
        task.formulation, X, y, grid=grid, cv=FOLDS, progress=False, **kept
    )


def _pass_labels(case: Case, y: Array) -> Array | None:
    return None if case.data.task == "one-class" else y


def _allowance(case: Case) -> float:
    """Slightly over the limit, so that svmkit can stop by itself and report its attempts."""
    return 1.1 * case.effort.time_limit + 0.5


def _warm_up(case: Case, fit: Callable[[Any, Array], Any], X: Any, y: Array, allow: Allow) -> None:
    """On a slice with rows of both signs, so that a slow tool is not paid for twice."""
    # svmkit needs enough rows to take the route that it will take on the clock.
    reduces = case.reduce and not case.tool.is_peer
    count = 500 if reduces else min(max(len(y) // 20, 20), 500)
    rows = np.concatenate([np.flatnonzero(side)[:count] for side in (y > 0, y <= 0)])
    part = X[rows][:, :_PEER_WARM_UP_FEATURES] if case.tool.is_peer else X[rows]
    # The slice is another problem, and its failure says nothing about the case.
    with _allowing(case, allow, "warming up"), suppress(Exception):
        fit(part, y[rows])


def _timed(case: Case, call: Callable[[], Any], allow: Allow, step: str = "fitting") -> list[Run]:
    compiling: list[float] = []
    with _allowing(case, allow, step), event.install_timer("numba:compiler_lock", compiling.append):
        runs = [_run(call)]
    # The slice can take another route than the whole data, and so leave loops to compile.
    if sum(compiling) > _COMPILING_SHARE * runs[0].seconds:
        runs.clear()
    while len(runs) < case.effort.repeats and sum(run.seconds for run in runs) < case.effort.budget:
        if runs and isinstance(runs[-1].fitted, svmkit.NotCertifiedError):
            break
        allow(step, _allowance(case))
        runs.append(_run(call))
    return runs[-1:] if isinstance(runs[-1].fitted, svmkit.NotCertifiedError) else runs


def _run(call: Callable[[], Any]) -> Run:
    reset_peak()
    before, start = resident_bytes(), time.perf_counter()
    try:
        fitted = call()
    except svmkit.NotCertifiedError as error:
        fitted = error
    seconds, peak = time.perf_counter() - start, peak_bytes()
    return Run(seconds, fitted, peak, max(peak - before, 0.0))


@contextmanager
def _allowing(case: Case, allow: Allow, step: str) -> Iterator[None]:
    """Start a step, which gets more time if it turns out to compile."""

    class Extending(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            allow(step, _allowance(case) + _COMPILE_SECONDS)

        def on_end(self, _: object) -> None:
            return

    allow(step, _allowance(case))
    with event.install_listener("numba:compile", Extending()):
        yield


def _scored(case: Case, result: Measurement, fitted: Any, X: Any, y: Array) -> Measurement:
    if fitted is None or case.mode == "X @ w":
        return result
    if case.tool.is_peer:
        task, point = TASKS[case.formulation], PEERS[case.tool.name].point(fitted, X, y)
        if task.grid:
            task = make_c_svm(**fitted.best_params_)
            result = replace(result, cv_score=fitted.best_score_, chosen=repr(task.formulation))
        return replace(result, objective=score(task, X, y, *point))
    if case.mode in ("path", "separate fits"):
        if result.status != "ok":
            return result
        objective = score_path(X, y, [(model.w, model.b) for model in fitted])
        worst = max(model.certificate.error for model in fitted)
        return replace(result, objective=objective, certified_error=worst)
    if case.formulation in TASKS and TASKS[case.formulation].grid:
        return _scored_tuning(result, fitted, X, y)
    formulation = fitted.formulation
    if case.formulation in TASKS:
        result = _graded(TASKS[case.formulation], result, fitted, X, y)
    elif fitted.certificate.error <= TOLERANCE:
        result = replace(result, objective=_find_sign(formulation) * fitted.objective)
    if case.mode == "fit" and not case.reduce and _solves_as_built(formulation):
        builds = [_seconds(lambda: formulation.build(X, _pass_labels(case, y))) for _ in range(3)]
        result = replace(result, build_seconds=median(builds))
    return with_attempts(result, fitted)


def _scored_tuning(result: Measurement, tuning: Any, X: Any, y: Array) -> Measurement:
    if result.status != "ok":
        return result
    task = make_c_svm(tuning.best_params["C"], tuning.best_params.get("kernel.gamma"))
    gaps = tuning.frame["worst_gap"]
    if failed := int((~(gaps <= TOLERANCE)).sum()):
        return replace(result, status="uncertified", message=f"{failed} cells are not certified")
    return replace(
        _graded(task, result, tuning.model, X, y),
        cv_score=tuning.best_score,
        chosen=repr(task.formulation),
        certified_error=max(gaps.max(), tuning.model.certificate.error),
    )


def _graded(task: Task, result: Measurement, model: Fitted, X: Any, y: Array) -> Measurement:
    # Sized first, since a model may keep what it works out when it is read.
    size = _count_array_bytes(model)
    objective = score(task, X, y, *_read_point(task, model, y))
    return replace(result, objective=objective, model_bytes=size)


def _read_point(task: Task, model: Any, y: Array) -> Point:
    if task.gamma is None:
        return model.w, model.b
    if isinstance(model, svmkit.Model):
        return model.alpha if task.is_regression else model.alpha * y, model.b
    pairs = zip(model.models.values(), split_classes(y, task.scheme), strict=True)
    return [pair.alpha[rows] * signs for pair, (rows, signs) in pairs], model.b


def _count_array_bytes(model: Fitted) -> int:
    """pickle finds each array once, and hands it over without a copy."""
    buffers: list[pickle.PickleBuffer] = []
    pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    return sum(memoryview(buffer).nbytes for buffer in buffers)


def with_attempts(result: Measurement, model: Fitted) -> Measurement:
    """The result, with what the model says of its solver calls."""
    result = replace(
        result if result.status == "uncertified" else _with_work(result, model),
        certified_error=model.certificate.error,
        route=" ".join(model.route),
    )
    if isinstance(model, svmkit.MulticlassModel):
        return result
    translating = sum(attempt.translate_time for attempt in model.attempts)
    result = replace(result, calls=len(model.attempts), translate_seconds=translating)
    if not model.attempts or not _solves_as_built(model.formulation):
        return result
    first, sign = model.attempts[0], _find_sign(model.formulation)
    errors = [error for error in (first.error, first.refined_error) if error is not None]
    return replace(
        result,
        first_status=str(first.status),
        first_native=first.native,
        first_objective=nan if first.objective is None else sign * first.objective,
        first_error=nan if first.error is None else first.error,
        # svmkit keeps the solver's own point where refinement does not improve on it.
        refined_error=min(errors, default=nan),
    )


def _with_work(result: Measurement, source: Fitted | svmkit.NotCertifiedError) -> Measurement:
    return replace(
        result,
        solver_gap=nan if source.solver_gap is None else source.solver_gap,
        iterations=nan if source.iterations is None else source.iterations,
        solve_seconds=source.solver_time,
    )


def _solves_as_built(formulation: object) -> bool:
    """Kernel and dual problems reach the solver in blocks, so its first call is on no whole one."""
    if not isinstance(formulation, Composed):
        return True
    return not (formulation.has_kernel or formulation.solves_dual)


def _find_sign(formulation: object) -> float:
    """The factor that makes its objective one to minimise."""
    return -1.0 if isinstance(formulation, RobustDiscrimination) else 1.0


def _seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
