"""An X that is no matrix is refused as what it is, with a remedy that works."""

import re

import pandas as pd
import pytest

import svmkit
from svmkit import DataError, svm
from svmkit.estimators import SVMClassifier
from svmkit.formulations import SoftMargin

FRAME, LABELS = pd.DataFrame({"a": [0, 1, 5, 6.0], "b": [1, 0, 4, 7.0]}), [0, 0, 1, 1]
FITS = {
    "fit": lambda X: svmkit.fit(SoftMargin(), X, LABELS),
    "SVMClassifier": lambda X: SVMClassifier().fit(X, LABELS),
    "SVC": lambda X: svm.SVC().fit(X, LABELS),
    "LinearSVC": lambda X: svm.LinearSVC().fit(X, LABELS),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_dict_is_called_a_dict(fit):
    with pytest.raises(DataError, match=re.escape("is a dict, and not a table. Pass pandas.Data")):
        fit(FRAME.to_dict("list"))
    with pytest.raises(DataError, match="rows of X are dicts"):
        fit(FRAME.to_dict("records"))


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ("new.csv", "datasets.load"),
        (iter([[6, 6]]), "is a list_iterator"),
        ({"a": 6, "b": 6}.values(), "is a dict_values"),
        (FRAME.iloc[3], r"to_frame\(\).T for one row"),
    ],
    ids=["file", "iterator", "view", "series"],
)
def test_other_containers_are_named(X, cause):
    with pytest.raises(DataError, match=cause):
        FITS["fit"](FRAME).predict(X)
