"""A class of `svmkit.svm` or of scikit-learn at its defaults, by itself or in a whole script."""

import warnings
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np

from svmkit.benchmarks.cases import Case, Measurement
from svmkit.benchmarks.running.isolation import Allow
from svmkit.benchmarks.running.timing import run_python, time_calls

_READ = "import sys, numpy as np; rows = np.load(sys.argv[1]); X, y = rows[:, :-1], rows[:, -1]\n"
_BY_CLASS = "from {} import SVC; SVC().fit(X, y).predict(X)"
_BY_FIT = """import svmkit
svmkit.fit(svmkit.formulations.SoftMargin(kernel="rbf"), X, y).predict(X)"""


def measure(case: Case, path: Path, allow: Allow) -> Measurement:
    """svmkit's classes warn of a model that is not certified, and such a case does not count."""
    allow("fitting", case.effort.time_limit + case.effort.budget)
    X, y, _ = joblib.load(path)
    result = Measurement("ok", rows=X.shape[0], features=X.shape[1])
    module = "sklearn.svm" if case.tool.is_peer else "svmkit.svm"
    if case.mode == "script":
        np.save(rows := path.with_name("rows.npy"), np.column_stack([X, y]))
        by_fit = case.formulation == "rbf" and not case.tool.is_peer
        script = _READ + (_BY_FIT if by_fit else _BY_CLASS.format(module))
        return time_calls(case, result, partial(run_python, path, "-c", script, str(rows)))
    name, *switches = case.formulation.split(":")
    estimator = getattr(import_module(module), name)(**dict.fromkeys(switches, True))
    with warnings.catch_warnings(action="ignore"):
        result = time_calls(case, result, partial(estimator.fit, X, y))
    is_certified = case.tool.is_peer or estimator.model_.certificate.passed
    return result if is_certified else replace(result, status="uncertified")
