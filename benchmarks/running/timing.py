"""Timing jobs that have no objective to be judged by."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

from svmkit.benchmarks.cases import Case, Measurement


def time_calls(case: Case, result: Measurement, call: Callable[[], object]) -> Measurement:
    """The result with the median time after a warm-up."""
    call()
    runs: list[float] = []
    while len(runs) < case.effort.repeats and sum(runs) < case.effort.budget:
        start = time.perf_counter()
        call()
        runs.append(time.perf_counter() - start)
    return replace(result, runs=len(runs), seconds=median(runs))


def run_python(path: Path, *arguments: str) -> None:
    """A command's time includes its start, from cached bytecode as an installed package has."""
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(path.with_name("bytecode"))}
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | cache)
