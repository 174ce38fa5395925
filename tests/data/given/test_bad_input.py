"""Bad input gets a `DataError` that names the row, column or argument."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import DataError
from svmkit import formulations as F
from svmkit.kernels import RBF, Polynomial
from tests.support import blobs

X, Y = blobs(n=10, d=3)
NAMES = ["age", "height", "mass"]


def changed(array, position, value, dtype=None):
    array = np.array(array, dtype=dtype)
    array[position] = value
    return array


BAD_FITS = {
    "NaN": ({"X": changed(X, (7, 2), np.nan)}, "row 7.*column 2"),
    "infinity": ({"X": changed(X, (7, 2), -np.inf)}, "row 7.*column 2"),
    "sparse NaN": ({"X": sp.csc_array(changed(X, (7, 2), np.nan))}, "row 7.*column 2"),
    "named NaN": ({"X": pd.DataFrame(changed(X, (7, 2), np.nan), columns=NAMES)}, "row 7.*mass"),
    "masked": ({"X": np.ma.masked_equal(X, X[7, 2])}, "row 7"),
    "text column": ({"X": pd.DataFrame(X, columns=NAMES).assign(height="tall")}, "height"),
    "complex": ({"X": X * 1j}, "X"),
    "ragged": ({"X": [[1, 2], [3]], "y": [0, 1]}, "X"),
    "one dimension": ({"X": X[:, 0]}, "X"),
    "no rows": ({"X": X[:0], "y": Y[:0]}, "rows"),
    "no columns": ({"X": X[:, :0]}, "column|feature"),
    "no y": ({"y": None}, "y is missing"),
    "NaN label": ({"y": changed(Y, 4, np.nan)}, "row 4"),
    "None label": ({"y": changed(Y.astype(str), 4, None, object)}, "row 4"),
    "NaN among strings": ({"y": ["a", "b"] * 2 + [np.nan] + ["a"] * 5}, "row 4"),
    "one class": ({"y": np.ones(10)}, "one class"),
    "one weighted class": ({"sample_weight": Y > 0}, "one class"),
    "short y": ({"y": Y[:9]}, "10 rows.*y has 9"),
    "continuous y": ({"y": X[:, 0]}, "continuous"),
    "short weights": ({"sample_weight": np.ones(9)}, "sample_weight"),
    "negative weight": ({"sample_weight": changed(np.ones(10), 6, -1)}, "sample_weight.*6"),
    "NaN weight": ({"sample_weight": changed(np.ones(10), 6, np.nan)}, "sample_weight.*6"),
    "no weight": ({"sample_weight": np.zeros(10)}, "weight"),
    "class weight word": ({"class_weight": "equal"}, "balanced"),
    "class weight label": ({"class_weight": {"spam": 2}}, "spam"),
    "class weight sign": ({"class_weight": {1: -2}}, "class_weight"),
    "tol": ({"tol": 0}, "tol"),
    "time_limit": ({"time_limit": -1}, "time_limit"),
    "reduce": ({"reduce": "yes"}, "reduce.*auto"),
    "multiclass": ({"multiclass": "all"}, "multiclass.*ovo"),
    "n_jobs": ({"n_jobs": 0}, "n_jobs"),
    "a class": ({"formulation": F.SoftMargin}, "formulation"),
    "bounds' length": ({"formulation": F.SoftMargin(constraints=[F.Bounds([0, 0])])}, "lb"),
}


@pytest.mark.parametrize(("arguments", "message"), BAD_FITS.values(), ids=BAD_FITS)
def test_fit_names_the_fault(arguments, message):
    with pytest.raises(DataError, match=message):
        svmkit.fit(**{"formulation": F.SoftMargin(), "X": X, "y": Y, **arguments})


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1", None])
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (F.SoftMargin, "C"),
        (F.GammaSoftMargin, "gamma"),
        (F.L1SoftMargin, "C"),
        (F.NuSoftMargin, "nu"),
        (F.OneClass, "nu"),
        (F.EpsilonSVR, "epsilon"),
        (F.UncertainSoftMargin, "radius"),
        (F.UncertainSoftMargin, "shape"),
        (F.ElasticNet, "l1_ratio"),
        (F.Pinball, "tau"),
        (RBF, "gamma"),
        (Polynomial, "degree"),
    ],
)
def test_a_parameter_out_of_range_is_named(kind, name, value):
    with pytest.raises(DataError, match=name):
        kind(**{name: value})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X[:, :2], "2 columns.*3"),
        (changed(X, (7, 2), np.nan), "row 7"),
        (pd.DataFrame(X, columns=["age", "height", "weight"]), "mass.*weight"),
    ],
    ids=["width", "NaN", "names"],
)
def test_predict_names_the_fault(rows, message):
    model = svmkit.fit(F.SoftMargin(), pd.DataFrame(X, columns=NAMES), Y)
    with pytest.raises(DataError, match=message):
        model.predict(rows)


def test_errors_share_one_base():
    kinds = ("DataError", "NotSeparableError", "UnsupportedProblemError", "NotCertifiedError")
    assert all(issubclass(getattr(svmkit, kind), svmkit.SvmkitError) for kind in kinds)
    assert issubclass(DataError, ValueError)
