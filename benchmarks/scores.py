"""Judging measurements against each other: gaps, means, exponents and targets."""

from collections.abc import Mapping
from dataclasses import asdict
from math import inf, nan
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from svmkit.base.types import Array
from svmkit.benchmarks.cases import (
    ESTIMATOR_MODES,
    LOOSE_TOLERANCE,
    SERVING_MODES,
    TABLE_MODES,
    TOLERANCE,
    Case,
    Measurement,
)
from svmkit.benchmarks.objectives import WORKLOADS
from svmkit.benchmarks.running.store import describe
from svmkit.benchmarks.targets import Goal, Summary, Target

# A relative gap to an optimum of 0, as in the slack LP on separable data, needs a floor.
_SMALLEST_OBJECTIVE = 1e-6
# A linear fit may work in as much memory as X takes, or in this much if that is more.
_LEAST_WORKING_BYTES = 100e6


class Results:
    """Measurements with their gaps.

    A gap is the distance to the best objective of any tool on that problem. It is known only once
    svmkit has certified an answer there; until then the best may be far from the optimum.
    """

    def __init__(self, measurements: Mapping[Case, Measurement]) -> None:
        best: dict[Any, float] = {}
        certified = set()
        for case, m in measurements.items():
            # A peer's own objective may be too low, at a point that breaks the constraints.
            is_checked = case.formulation in WORKLOADS or not case.tool.is_peer
            if np.isfinite(m.objective) and is_checked:
                best[_identify_problem(case, m)] = min(
                    best.get(_identify_problem(case, m), inf), m.objective
                )
                if m.certified_error <= TOLERANCE:
                    certified.add(_identify_problem(case, m))
        self.rows = {
            case: _build_row(
                case,
                m,
                best[_identify_problem(case, m)]
                if _identify_problem(case, m) in certified
                else nan,
            )
            for case, m in measurements.items()
        }

    def frame(self, cases: list[Case]) -> pd.DataFrame:
        return pd.DataFrame([self.rows[case] for case in cases])


def _identify_problem(case: Case, m: Measurement) -> Any:
    return (
        case.data,
        case.formulation,
        case.mode in ("path", "separate fits", "each kernel"),
        m.chosen,
    )


def _build_row(case: Case, m: Measurement, best: float) -> dict[str, Any]:
    scale = max(abs(best), _SMALLEST_OBJECTIVE)
    gap, first_gap = abs(m.objective - best) / scale, abs(m.first_objective - best) / scale
    finished = m.status == "ok"
    # Every problem here has an optimum, so "infeasible" and "unbounded" are always false.
    verdict_true = m.first_status not in ("infeasible", "unbounded") and (
        (m.first_status == "optimal") == (first_gap <= TOLERANCE)
    )
    working = np.maximum(m.extra_bytes - m.model_bytes, 0.0)
    return {
        **describe(case),
        **asdict(m),
        "time_limit": float(np.fmin(case.effort.time_limit, m.cut_seconds)),
        "gap": gap,
        "passed": finished
        and (
            gap <= TOLERANCE
            or case.mode in ("X @ w", *TABLE_MODES, *SERVING_MODES, *ESTIMATOR_MODES)
        ),
        "passed_loosely": finished and gap <= LOOSE_TOLERANCE,
        "first_gap": first_gap,
        "verdict_true": float(verdict_true) if m.first_status and np.isfinite(best) else nan,
        "said_optimal": float(m.first_status == "optimal") if m.first_status else nan,
        "over_solver": m.seconds / m.solve_seconds if m.solve_seconds else nan,
        "extra_share": m.extra_bytes / m.data_bytes if m.data_bytes else nan,
        "working_bytes": working,
        "working_share": working / max(m.data_bytes, _LEAST_WORKING_BYTES),
    }


def tabulate_time_ratios(frame: pd.DataFrame, passed: str = "passed") -> pd.DataFrame:
    """Problems by tools: each time over the best on its problem, and infinity for a failure."""
    counted = frame.assign(seconds=frame["seconds"].where(frame[passed], inf))
    times = counted.pivot(index=["data", "formulation"], columns="tool", values="seconds")
    return times.div(times.min(axis=1), axis=0).fillna(inf)


def fit_exponent(sizes: Array, values: Array) -> float:
    """p in the least-squares fit of value ∝ sizeᵖ; NaN with fewer than two points."""
    sizes, values = np.asarray(sizes, dtype=float), np.asarray(values, dtype=float)
    usable = values > 0
    if usable.sum() < 2:
        return nan
    return float(np.polyfit(np.log(sizes[usable]), np.log(values[usable]), 1)[0])


class Outcome(NamedTuple):
    """With `is_bound`, the baseline was stopped, and the true value is better for svmkit.

    `baseline` is the one that counted.
    """

    value: float
    verdict: str
    is_bound: bool = False
    baseline: Case | None = None


def judge_goal(goal: Goal, results: Results) -> Outcome:
    """svmkit's side counts only if it passed. A peer's counts at whatever gap it reached."""
    if isinstance(goal, Summary):
        return _summarise(goal, [judge_goal(part, results) for part in goal.parts])
    subject = results.rows[goal.subject]
    if not subject["passed"]:
        return Outcome(nan, "not measured" if subject["status"] == "skipped" else "missed")
    own = max(subject[goal.metric] - goal.grace, 0.0) / goal.size
    if not goal.baselines:
        return _judge_value(goal, own, False)
    if (quickest := find_quickest_baseline(goal, results)) is None:
        return Outcome(nan, "not measured")
    best, other = quickest
    is_bound = results.rows[best]["status"] == "timeout"
    if goal.kind == "difference":
        value = abs(own - other)
    else:
        value = other / own if goal.kind == "speed-up" else own / other
    return _judge_value(goal, value, is_bound)._replace(baseline=best)


def find_quickest_baseline(target: Target, results: Results) -> tuple[Case, float] | None:
    """Of the baselines that count, the one with the least value, and that value."""
    values = [(case, _read_baseline(target, results.rows[case])) for case in target.baselines]
    usable = [(case, value) for case, value in values if np.isfinite(value)]
    return min(usable, key=lambda pair: pair[1], default=None)


def _read_baseline(target: Target, row: Mapping[str, Any]) -> float:
    """Its value, what it had reached when it was stopped, or NaN if it does not count."""
    if row["status"] == "timeout" and row["is_peer"]:
        # The limit says nothing about the fit if another step used it up.
        if row["message"].endswith(("predicting", "scoring", "starting")):
            return nan
        reached = {"seconds": row["time_limit"], "peak_bytes": row["peak_bytes"] or nan}
        return float(reached.get(target.metric, nan))
    must_pass = target.same_accuracy or not row["is_peer"]
    counts = row["passed"] if must_pass else row["status"] == "ok"
    return float(row[target.metric]) if counts else nan


def _summarise(summary: Summary, parts: list[Outcome]) -> Outcome:
    """A part that svmkit failed misses the summary, and one without a value leaves it open."""
    unknown = [part.verdict for part in parts if np.isnan(part.value)]
    if summary.statistic == "worst":
        unknown += ["missed" for part in parts if unknown and part.verdict == "missed"]
    if unknown:
        return Outcome(nan, "missed" if "missed" in unknown else "not measured")
    if summary.statistic == "geometric mean":
        mean = geometric_mean(part.value for part in parts)
        return _judge_value(summary, mean, any(part.is_bound for part in parts))
    sign = -1 if summary.kind == "speed-up" else 1
    worst = max(parts, key=lambda part: (part.verdict == "missed", sign * part.value))
    return _judge_value(summary, worst.value, worst.is_bound)


def _judge_value(goal: Goal, value: float, is_bound: bool) -> Outcome:
    if goal.bound is None:
        return Outcome(value, "reported", is_bound)
    met = value >= goal.bound if goal.kind == "speed-up" else value <= goal.bound
    return Outcome(value, "met" if met else "undecided" if is_bound else "missed", is_bound)
