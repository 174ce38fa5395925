"""What a fitted model costs to ship and to serve, beside scikit-learn's SVC or SVR."""

import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib

import svmkit
from svmkit.benchmarks.cases import Case, Measurement
from svmkit.benchmarks.objectives import WORKLOADS
from svmkit.benchmarks.running.isolation import Allow
from svmkit.benchmarks.running.timing import time_calls
from svmkit.benchmarks.tools.peers import PEERS


def measure(case: Case, path: Path, allow: Allow) -> Measurement:
    """The sizes of a model without its row values, or the time in which it predicts one row."""
    allow("fitting", case.effort.time_limit)
    X, y, _ = joblib.load(path)
    result = Measurement("ok", rows=X.shape[0], features=X.shape[1])
    if case.mode == "SVC's model":
        peer = PEERS["SVC"].fit(case.formulation, X, y)
        size = len(pickle.dumps(peer))
        result = replace(result, file_bytes=size, pickle_bytes=size)
        return time_calls(case, result, partial(peer.predict, X[:1]))

    model = svmkit.fit(WORKLOADS[case.formulation].formulation, X, y, progress=False)
    if case.mode == "saved model":
        (model := model.for_prediction()).save(saved := path.with_name("m.svm"))
        return replace(
            result, file_bytes=saved.stat().st_size, pickle_bytes=len(pickle.dumps(model))
        )

    import onnxruntime

    (graph,) = model.export(path.with_name("m.onnx"))
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    return time_calls(case, result, partial(session.run, None, {"X": X[:1]}))
