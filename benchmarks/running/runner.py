"""Measuring the cases that have no row yet."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from svmkit.benchmarks.cases import ESTIMATOR_MODES, SERVING_MODES, TABLE_MODES, Case, Measurement
from svmkit.benchmarks.running import cluster, cones, estimators, files, measure, serving
from svmkit.benchmarks.running.environment import (
    hide_avx512,
    list_avx512_features,
    take_fingerprint,
)
from svmkit.benchmarks.running.isolation import run_isolated
from svmkit.benchmarks.running.store import Store
from svmkit.benchmarks.targets import Goal
from svmkit.benchmarks.tools.peers import PEERS

# How far beyond the time that decides its targets a peer may run.
_MARGIN = 1.5


def open_store(folder: Path, memory_limit: float | None) -> Store:
    """The folder's saved rows. By default a case may take half of the machine's memory."""
    folder.mkdir(parents=True, exist_ok=True)
    limit = memory_limit or psutil.virtual_memory().total / 2
    return Store(folder / "results.csv", take_fingerprint(), limit)


def run(
    cases: list[Case],
    store: Store,
    console: Console,
    *,
    goals: Sequence[Goal] = (),
    fresh: bool = False,
) -> None:
    """`goals` say when a peer has run long enough."""
    pending = [case for case in cases if fresh or case not in store]
    if store.set_aside:
        console.print(f"Rows from other code, versions or hardware moved to {store.set_aside}.")
    if saved := len(cases) - len(pending):
        console.print(f"Resuming: {saved} of {len(cases)} cases are already measured.")
    for reason in dict.fromkeys(filter(None, map(_explain_absence, cases))):
        console.print(reason, soft_wrap=True)
    label = TextColumn("{task.description}", markup=False)
    # Redrawn seldom, so that drawing takes next to no time from the child.
    with Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        label,
        console=console,
        refresh_per_second=1,
    ) as bar:
        task = bar.add_task("", total=len(cases), completed=saved)
        for _, same_data in groupby(pending, key=lambda case: case.data):
            with TemporaryDirectory(prefix="data-", dir=store.path.parent) as folder:
                path, prepared = Path(folder).resolve() / "data", None
                for case in same_data:
                    bar.update(task, description=str(case), refresh=True)
                    if missing := _explain_absence(case):
                        store[case] = Measurement("skipped", missing)
                        bar.advance(task)
                        continue
                    prepared = prepared or _prepare_data(case, path, store.memory_limit, console)
                    if prepared.status == "ok":
                        seconds = find_time_limit(case, goals, store)
                        store[case] = _measure_case(case, path, seconds, store.memory_limit)
                    else:
                        store[case] = prepared
                    bar.advance(task)
        bar.update(task, description="done", refresh=True)


def find_time_limit(case: Case, goals: Sequence[Goal], store: Store) -> float:
    """The case's own limit, or for a peer the time by which it has clearly lost, if sooner."""
    limit, needs = case.effort.time_limit, []
    if not case.tool.is_peer or case.effort.patience >= limit:
        return limit
    for goal in goals:
        for part in goal.parts:
            if case not in part.baselines or part.metric != "seconds":
                continue
            if goal.bound is None or part.subject not in store:
                return limit
            # If svmkit failed, no time of the peer's changes the verdict.
            if (own := store[part.subject]).status == "ok":
                needs.append(own.seconds * goal.bound ** (1 if goal.kind == "speed-up" else -1))
    return min(limit, max(case.effort.patience, _MARGIN * max(needs, default=0.0)))


def _prepare_data(case: Case, path: Path, memory_limit: float, console: Console) -> Measurement:
    if case.data.absent:
        return Measurement("skipped", case.data.absent)
    job = cluster.prepare if case.mode == "cluster" else measure.prepare
    result = run_isolated(partial(job, case.data, path), memory_limit)
    if result.status == "ok":
        return result
    # Skipped, because data that cannot be read is no failure of a solver.
    console.print(f"Skipping {case.data.name}. {result.message}")
    return Measurement("skipped", result.message)


def _explain_absence(case: Case) -> str | None:
    """Why the case is left out, if it needs something that is not here."""
    if case.tool.absent:
        return f"{case.tool.name} is left out: {case.tool.absent}"
    if not case.avx512 and not list_avx512_features():
        return "The cases without AVX-512 are left out: the other cases do not have it either."
    if case.tool.is_peer:
        peer = PEERS[case.tool.name]
        what, package, extra = case.tool.name, peer.module.partition(".")[0], peer.extra
    elif case.tool.name == "cvxpy:scip":
        what, package, extra = "SCIP", "pyscipopt", "scip"
    elif case.mode == "cluster":
        what, package, extra = "The cluster", "distributed", "dask"
    elif case.mode == "ONNX graph":
        what, package, extra = "The graph", "onnxruntime" if find_spec("onnx") else "onnx", "bench"
    else:
        return None
    if find_spec(package):
        return None
    return f"{what} is left out: {package} is not installed. svmkit's extra [{extra}] adds it."


def _measure_case(case: Case, path: Path, seconds: float, memory_limit: float) -> Measurement:
    job = {"cluster": cluster.measure, "solve": cones.measure}.get(case.mode, measure.measure)
    job = files.measure if case.mode in TABLE_MODES else job
    job = estimators.measure if case.mode in ESTIMATOR_MODES else job
    job = serving.measure if case.mode in SERVING_MODES else job
    cut = replace(case, effort=replace(case.effort, time_limit=seconds))
    result = run_isolated(
        partial(job, cut, path), memory_limit, None if case.avx512 else hide_avx512()
    )
    return result if cut == case else replace(result, cut_seconds=seconds)
