"""Jobs on a table, which svmkit and pandas each do in a process of their own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import svmkit
from svmkit.base.types import Array
from svmkit.benchmarks.cases import Case, Measurement, Mode
from svmkit.benchmarks.running.isolation import Allow
from svmkit.benchmarks.running.timing import run_python, time_calls
from svmkit.formulations import LeastSquares

NUMBERS, WITH_TEXT = "numbers", "with text"
"""The kinds of table. In the second, the labels and some of the features are words."""
_TEXT_COLUMNS, _WORDS = 4, ("north", "east", "south", "west")
_DECIMALS = 6
# The model only has to take the table's columns.
_TRAINING_ROWS = 100
# It writes only as much as `predict` does: a number, a label and a score in full for each row.
_PANDAS_SCRIPT = """
import sys
import pandas as pd

frame = pd.read_csv(sys.argv[1])
columns = {"label": frame["y"], "score": frame.iloc[:, -2] / 3}
pd.DataFrame(columns).to_csv(sys.argv[2], index_label="row")
"""


def measure(case: Case, path: Path, allow: Allow) -> Measurement:
    """The median time after a warm-up."""
    allow("starting", case.effort.time_limit)
    X, y, _ = joblib.load(path)
    job = _make_job(case.mode, _make_table(X, y, case.formulation), path, case.formulation)
    allow("running", 2 * case.effort.time_limit + case.effort.budget)
    return time_calls(case, Measurement("ok", rows=len(X), features=X.shape[1]), job)


def _make_table(X: Array, y: Array, kind: str) -> pd.DataFrame:
    frame = pd.DataFrame(X.round(_DECIMALS)).add_prefix("x")
    if kind == NUMBERS:
        return frame.assign(y=y.astype(int))
    for name in frame.columns[:_TEXT_COLUMNS]:
        frame[name] = pd.qcut(frame[name], len(_WORDS), labels=_WORDS).astype(str)
    return frame.assign(y=np.where(y > 0, "yes", "no"))


def _make_job(mode: Mode, frame: pd.DataFrame, path: Path, kind: str) -> Callable[[], object]:
    """The files lie beside `path`, where the next case on this data finds the table."""
    table, saved, output = (str(path.with_name(name)) for name in (f"{kind}.csv", "m.svm", "o.csv"))
    if not Path(table).exists():
        frame.to_csv(table, index=False)
    if mode == "read":
        return partial(svmkit.datasets.read, table, one_hot="text" if kind == WITH_TEXT else ())
    if mode == "pandas reads":
        return partial(_encode_with_pandas if kind == WITH_TEXT else pd.read_csv, table)
    if mode == "pandas reads and writes":
        return partial(run_python, path, "-c", _PANDAS_SCRIPT, table, output)
    data = svmkit.datasets.read(frame[:_TRAINING_ROWS], one_hot="text")
    model = svmkit.fit(LeastSquares(), data.X, data.y, layout=data.layout)
    if mode == "predict file":
        model.save(saved)
        return partial(run_python, path, "-m", "svmkit", "predict", saved, table, "-o", output)
    return partial(model.predict, data.X[:1] if mode == "array row" else frame.iloc[:1, :-1])


def _encode_with_pandas(table: str) -> tuple[Array, Array]:
    frame = pd.read_csv(table)
    y = frame.pop("y").to_numpy()
    return pd.get_dummies(frame).to_numpy(dtype=np.float64), y
