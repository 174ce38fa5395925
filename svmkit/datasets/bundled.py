"""The data sets that have a name: the worked examples and scikit-learn's bundled real ones."""

import numpy as np

from svmkit.datasets.data import Data
from svmkit.datasets.synthetic import overlapping, separable, two_blobs
from svmkit.model.inputs.layout import TableLayout

_WORKED = {"overlapping": overlapping, "separable": separable, "two_blobs": two_blobs}
BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine", *_WORKED)
"""The names of the data sets that `load` gives with no file and no download."""


def read_bundled(name: str) -> Data:
    inputs: tuple[str, ...]
    if name in _WORKED:
        (X, y), inputs, label = _WORKED[name](), ("x1", "x2"), "label"
    else:
        import sklearn.datasets

        bunch = getattr(sklearn.datasets, f"load_{name}")()
        X, y = bunch.data, bunch.target
        inputs, label = tuple(map(str, bunch.feature_names)), "target"
    return Data(X, y, TableLayout((*inputs, label), inputs, label), np.arange(1, len(y) + 1))
