"""What is read from a fitted model once the clock has stopped: its objective and its work."""

import io
import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan
from statistics import median
from typing import Any

import svmkit
from svmkit.base.types import Array
from svmkit.benchmarks.cases import TOLERANCE, Case, Measurement
from svmkit.benchmarks.data import Extras
from svmkit.benchmarks.objectives import (
    WORKLOADS,
    Point,
    Workload,
    find_formulation,
    make_c_svm,
    score,
    score_path,
    split_classes,
)
from svmkit.benchmarks.tools.peers import PEERS
from svmkit.data.given.features import subtract_centre
from svmkit.formulations import Composed, RobustDiscrimination
from svmkit.model import FittedModel, Predictor
from svmkit.risk.formulation import has_parts, seeks_stationary
from svmkit.risk.program import list_side_names


def pass_labels(case: Case, y: Array) -> Array | None:
    return None if case.data.task == "one-class" else y


def grade(
    case: Case, result: Measurement, fitted: Any, X: Any, y: Array, extras: Extras
) -> Measurement:
    if fitted is None or case.mode == "X @ w":
        return result
    if case.tool.is_peer and case.formulation not in WORKLOADS:
        return replace(result, objective=_find_sign(find_formulation(case.formulation)) * fitted)
    if case.tool.is_peer:
        workload, point = WORKLOADS[case.formulation], PEERS[case.tool.name].point(fitted, X, y)
        if workload.grid:
            workload = make_c_svm(**fitted.best_params_)
            result = replace(result, cv_score=fitted.best_score_, chosen=repr(workload.formulation))
        return replace(result, objective=score(workload, X, y, *point, extras.weight))
    if case.mode in ("path", "separate fits", "each kernel"):
        if result.status != "ok":
            return result
        if case.mode == "each kernel":
            objective = sum(model.objective for model in fitted)
        else:
            objective = score_path(X, y, [(model.w, model.b) for model in fitted])
        worst = max(model.certificate.error for model in fitted)
        return replace(result, objective=objective, certified_error=worst)
    if case.formulation in WORKLOADS and WORKLOADS[case.formulation].grid:
        return _grade_tuning(result, fitted, X, y)
    formulation = fitted.formulation
    if case.formulation in WORKLOADS:
        result = _grade_model(WORKLOADS[case.formulation], result, fitted, X, y, extras.weight)
    elif fitted.certificate.error <= TOLERANCE:
        result = replace(result, objective=_find_sign(formulation) * fitted.objective)
    if case.mode == "fit" and not case.reduce and _solves_as_built(formulation):
        names = () if has_parts(formulation) else list_side_names(formulation)
        taken = replace(extras, side={k: v for k, v in extras.side.items() if k in names})
        build = partial(formulation.build, X, pass_labels(case, y), **taken.keywords)
        builds = [_time_call(build) for _ in range(3)]
        result = replace(result, build_seconds=median(builds))
    return with_attempts(result, fitted)


def _grade_tuning(result: Measurement, tuning: Any, X: Any, y: Array) -> Measurement:
    if result.status != "ok":
        return result
    workload = make_c_svm(tuning.best_params["C"], tuning.best_params.get("kernel.gamma"))
    gaps = tuning.frame["worst_gap"]
    if failed := int((~(gaps <= TOLERANCE)).sum()):
        return replace(result, status="uncertified", message=f"{failed} cells are not certified")
    return replace(
        _grade_model(workload, result, tuning.model, X, y),
        cv_score=tuning.best_score,
        chosen=repr(workload.formulation),
        certified_error=max(gaps.max(), tuning.model.certificate.error),
    )


def _grade_model(
    workload: Workload,
    result: Measurement,
    model: FittedModel,
    X: Any,
    y: Array,
    weight: Array | None = None,
) -> Measurement:
    # Sized first, since a model may keep what it works out when it is read.
    size = _count_array_bytes(model)
    objective = score(workload, X, y, *_read_point(workload, model, y), weight)
    return replace(result, objective=objective, model_bytes=size)


def _read_point(workload: Workload, model: Any, y: Array) -> Point:
    if workload.gamma is None:
        return model.w, model.b
    if workload.is_low_rank:
        function = model.function
        shift = None if function.centre is None else -function.centre
        return (subtract_centre(function.landmarks, shift), function.coefficients), model.b
    if isinstance(model, svmkit.Model):
        return model.alpha if workload.is_regression else model.alpha * y, model.b
    pairs = zip(model.parts, split_classes(y, workload.scheme), strict=True)
    return [pair.alpha[rows] * signs for pair, (rows, signs) in pairs], model.b


class _AsInMemory(pickle.Pickler):
    """A model's own pickle packs its arrays."""

    def reducer_override(self, value: object) -> Any:
        return (dict, (vars(value),)) if isinstance(value, Predictor) else NotImplemented


def _count_array_bytes(model: FittedModel) -> int:
    """pickle finds each array once, and hands it over without a copy."""
    buffers: list[pickle.PickleBuffer] = []
    _AsInMemory(io.BytesIO(), protocol=5, buffer_callback=buffers.append).dump(model)
    return sum(memoryview(buffer).nbytes for buffer in buffers)


def with_attempts(result: Measurement, model: FittedModel) -> Measurement:
    """The result, with what the model says of its solver calls."""
    result = replace(
        result if result.status == "uncertified" else with_work(result, model),
        certified_error=model.certificate.error,
        route=" ".join(model.route),
    )
    if not isinstance(model, svmkit.Model):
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


def with_work(result: Measurement, source: FittedModel | svmkit.NotCertifiedError) -> Measurement:
    return replace(
        result,
        solver_gap=nan if source.solver_gap is None else source.solver_gap,
        iterations=nan if source.iterations is None else source.iterations,
        solve_seconds=source.solver_time,
    )


def _solves_as_built(formulation: object) -> bool:
    """Kernel and dual problems reach the solver in blocks, so its first call is on no whole one."""
    if seeks_stationary(formulation):
        return False
    if not isinstance(formulation, Composed):
        return True
    return not (formulation.has_kernel or formulation.solves_dual)


def _find_sign(formulation: object) -> float:
    """The factor that makes its objective one to minimise."""
    return -1.0 if isinstance(formulation, RobustDiscrimination) else 1.0


def _time_call(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
