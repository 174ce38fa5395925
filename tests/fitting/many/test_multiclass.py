"""More than two classes."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF, Precomputed
from tests.support import FIVE, TOL, assert_near, assert_proof, each, each_backend, reference_data

NAMES = np.array(["ant", "bee", "cat", "dog"])
schemes = pytest.mark.parametrize("multiclass", ["ovo", "ovr"])


def corners(spread):
    X, codes = make_blobs(
        80, centers=[[0, 0], [5, 0], [0, 5], [5, 5]], cluster_std=spread, random_state=0
    )
    return X, NAMES[codes]


@schemes
@each(
    [
        *FIVE,
        F.Dual(F.SoftMargin()),
        F.L1SoftMargin(),
        F.NuSoftMargin(0.2),
        F.HardMargin(kernel=RBF()),
    ]
)
def test_every_classifier_has_one_column_a_class_and_predicts_its_argmax(formulation, multiclass):
    X, y = corners(0.4)
    model = svmkit.fit(formulation, X, y, multiclass=multiclass)
    scores = model.decision_function(X)
    assert scores.shape == (80, 4)
    assert_array_equal(model.classes, NAMES)
    assert_array_equal(NAMES[scores.argmax(axis=1)], y)
    assert_array_equal(model.predict(X), y)


@each_backend
def test_the_default_is_one_model_for_each_pair(backend):
    X, y = corners(2.0)
    model = svmkit.fit(F.SoftMargin(), X, y, backend)
    assert list(model.models) == list(combinations(NAMES, 2))
    assert model.certificate.gap == max(part.certificate.gap for part in model.models.values())
    assert model.certificate.gap <= TOL
    for pair, part in model.models.items():
        rows = np.flatnonzero(np.isin(y, pair))
        alone = svmkit.fit(F.SoftMargin(), X[rows], y[rows])
        assert_near(part.decision_function(X), alone.decision_function(X))
        assert_array_equal(part.support, rows[alone.support])


def test_one_against_the_rest():
    X, y = corners(2.0)
    model = svmkit.fit(F.SoftMargin(), X, y, multiclass="ovr")
    columns = [svmkit.fit(F.SoftMargin(), X, y == name).decision_function(X) for name in NAMES]
    assert_near(model.decision_function(X), np.column_stack(columns))


def test_parallel_jobs_give_the_serial_model():
    X, y = corners(2.0)
    serial, parallel = (svmkit.fit(F.SoftMargin(), X, y, n_jobs=jobs) for jobs in (None, 2))
    assert_array_equal(parallel.decision_function(X), serial.decision_function(X))


def test_an_error_names_the_pair_and_proves_it_in_the_callers_rows():
    X, y = np.array([[9.0], [0], [1], [2], [5]]), np.array(["ant", "bee", "cat", "bee", "dog"])
    with pytest.raises(svmkit.NotSeparableError, match=r"'bee'.*'cat'") as caught:
        svmkit.fit(F.HardMargin(), X, y)
    error = caught.value
    assert not error.weights[[0, 4]].any()
    error.weights = error.weights[1:4]
    assert_proof(error, X[1:4], y[1:4])


@schemes
@pytest.mark.parametrize("absent", [["ant"], ["bee"], ["ant", "cat"]], ids=str)
@pytest.mark.parametrize("by", ["sample_weight", "class_weight"])
def test_a_class_without_weight_shifts_no_label(absent, by, multiclass):
    X, y = corners(0.4)
    kept = ~np.isin(y, absent)
    weights = kept if by == "sample_weight" else dict.fromkeys(absent, 0)
    model = svmkit.fit(F.SoftMargin(), X, y, multiclass=multiclass, **{by: weights})
    assert_array_equal(model.predict(X[kept]), y[kept])
    assert not np.isin(model.predict(X), absent).any()


@schemes
def test_a_precomputed_kernel_is_cut_to_each_binary_problem(multiclass):
    X, y = corners(2.0)
    model = svmkit.fit(F.SoftMargin(kernel=Precomputed()), rbf_kernel(X), y, multiclass=multiclass)
    direct = svmkit.fit(F.SoftMargin(kernel=RBF(0.5)), X, y, multiclass=multiclass)
    new = X[:9] + 0.5
    assert_near(model.decision_function(rbf_kernel(new, X)), direct.decision_function(new))


@pytest.mark.parametrize("y", [np.linspace(0, 1, 80), np.arange(80)], ids=["reals", "integers"])
def test_a_continuous_target_is_refused(y):
    with pytest.raises(svmkit.DataError, match=r"continuous.*EpsilonSVR"):
        svmkit.fit(F.SoftMargin(), corners(1.0)[0], y)


def agreement_with_svc(X, y, X_test):
    predicted = svmkit.fit(F.SoftMargin(kernel=RBF()), X, y).predict(X_test)
    return np.mean(predicted == SVC(break_ties=True).fit(X, y).predict(X_test))


def test_digits_agree_with_scikit_learn():
    X, y = load_digits(return_X_y=True)
    assert agreement_with_svc(X[:900], y[:900], X[900:]) >= 0.995


def test_satimage_agrees_with_scikit_learn(data_dir):
    X, y = reference_data(data_dir, "libsvm/satimage.scale.gz")
    X_test, _ = reference_data(data_dir, "libsvm/satimage.scale.t.gz")
    assert agreement_with_svc(X.toarray(), y, X_test.toarray()) >= 0.995
