"""Every estimator survives skops, in which MLflow stores scikit-learn's models."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import skops.io
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris

import svmkit
from svmkit import SVMClassifier, SVMRegressor, Tuned, svm
from svmkit import formulations as F
from svmkit.backends import Clarabel
from svmkit.kernels import RBF, Nystroem, OnColumns

X, y = (values[::3] for values in load_iris(return_X_y=True))
NAMES = np.array(["setosa", "versicolor", "virginica"])
ESTIMATORS = [
    svm.SVC(probability=True),
    svm.SVC(kernel="linear", class_weight={1: 2.0}),
    svm.NuSVC(),
    svm.LinearSVC(),
    svm.LinearSVC(multi_class="crammer_singer"),
    svm.SVR(),
    svm.NuSVR(),
    svm.LinearSVR(),
    svm.OneClassSVM(),
    SVMRegressor(F.EpsilonSVR(constraints=[F.Bounds(lb=0.0)]), Clarabel(max_iter=90)),
    SVMClassifier(probability=True, multiclass="ovr"),
    SVMClassifier(F.Ordinal()),
    SVMClassifier(F.SoftMargin(kernel=Nystroem(rank=8) + OnColumns(RBF(), [0]))),
    SVMClassifier(Tuned(F.SoftMargin(kernel="rbf"), {"C": [1, 10]})),
]


def copy_by_skops(estimator):
    content = skops.io.dumps(estimator)
    unknown = skops.io.get_untrusted_types(data=content)
    assert all(name.startswith(("svmkit.", "scipy.sparse.")) for name in unknown)
    return skops.io.loads(content, trusted=unknown)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: f"{each!r:.50}")
@pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")
def test_the_copy_predicts_saves_and_fits_again(estimator, tmp_path):
    fitted = clone(estimator).fit(X, y)
    copy = copy_by_skops(fitted)
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(fitted, method):
            assert_array_equal(getattr(copy, method)(X), getattr(fitted, method)(X), strict=True)
    assert copy.model_.certificate == fitted.model_.certificate
    copy.model_.save(tmp_path / "m.svm")
    assert_array_equal(svmkit.load(tmp_path / "m.svm").predict(X), fitted.predict(X))
    assert_array_equal(clone(copy).fit(X, y).predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    "rows",
    [pd.DataFrame(X, columns=list("abcd")), sp.csr_matrix(np.tile(X, 100))],
    ids=["frame", "sparse"],
)
@pytest.mark.parametrize("labels", [NAMES[y], NAMES[y].astype(object), y > 0], ids=["U", "O", "b"])
def test_frames_sparse_rows_and_other_labels(rows, labels):
    fitted = svm.SVC(kernel="linear").fit(rows, labels)
    copy = copy_by_skops(fitted)
    assert_array_equal(copy.predict(rows), fitted.predict(rows), strict=True)
    assert not (copy.support_vectors_ != fitted.support_vectors_).sum()
