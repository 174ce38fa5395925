"""The estimators keep scikit-learn's contract and agree with its own."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmkit import DataError, SVMClassifier, SVMRegressor, ZeroWeightsWarning
from svmkit import formulations as F
from svmkit.kernels import RBF, Precomputed

X, y = make_classification(120, 5, flip_y=0.1, random_state=0)


@parametrize_with_checks(
    [
        SVMClassifier(),
        SVMRegressor(),
        SVMClassifier(F.SoftMargin(kernel=RBF())),
        SVMRegressor(F.EpsilonSVR(kernel=RBF())),
    ]
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    # Without this, scikit-learn skips its array API check.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    if check.func.__name__ == "check_class_weight_classifiers":
        # Its class weights are 1e7 apart, where the optimum truly is w = 0.
        warnings.simplefilter("ignore", ZeroWeightsWarning)
    check(estimator)


def test_attributes_match_svc():
    ours, theirs = SVMClassifier().fit(X, y), SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4, strict=True)
    assert_array_equal(ours.support_, np.sort(theirs.support_))
    assert ours.model_.certificate.passed


def test_attributes_match_svr():
    X, y = make_regression(80, 3, noise=5, random_state=0)
    ours, theirs = SVMRegressor().fit(X, y), SVR(kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_[0], atol=1e-4, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4, strict=True)
    assert_array_equal(ours.support_, theirs.support_)


def test_multiclass_has_a_row_for_each_binary_model():
    X, y = load_iris(return_X_y=True)
    ours, theirs = SVMClassifier().fit(X, y), SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(ours.coef_, -theirs.coef_, atol=1e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_kernel_model_has_no_coef():
    estimator = SVMClassifier(F.SoftMargin(kernel="rbf")).fit(X, y)
    assert not hasattr(estimator, "coef_")
    assert estimator.intercept_.shape == (1,)


def test_grid_search_in_a_pipeline_matches_svc():
    Cs = [0.01, 1.0]
    grid = {"svmclassifier__backend": ["osqp", "clarabel"], "svmclassifier__formulation__C": Cs}
    ours = GridSearchCV(make_pipeline(StandardScaler(), SVMClassifier()), grid, cv=3).fit(X, y)
    reference = make_pipeline(StandardScaler(), SVC(kernel="linear", tol=1e-9))
    theirs = GridSearchCV(reference, {"svc__C": Cs}, cv=3).fit(X, y)
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert_allclose(scores[0], np.tile(scores[1], 2))
    best = ours.best_estimator_[-1].model_
    assert (best.formulation.C, best.backend) == (theirs.best_params_["svc__C"], "osqp")


def test_calibration_matches_svc():
    ours, theirs = (
        CalibratedClassifierCV(estimator, cv=3).fit(X, y).predict_proba(X)
        for estimator in (SVMClassifier(), SVC(kernel="linear", tol=1e-9))
    )
    assert_allclose(ours, theirs, atol=1e-4)


def test_a_precomputed_kernel_is_cut_on_both_axes():
    scores = cross_val_score(SVMClassifier(F.SoftMargin(kernel=Precomputed())), X @ X.T, y, cv=3)
    assert_allclose(scores, cross_val_score(SVMClassifier(), X, y, cv=3))


def test_clone_and_pickle_keep_constraints():
    estimator = SVMClassifier(F.SoftMargin(2, constraints=F.Bounds(lb=0))).fit(X, y)
    assert clone(estimator).formulation == estimator.formulation
    assert not hasattr(clone(estimator), "coef_")
    copy = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(copy.decision_function(X), estimator.decision_function(X))


def test_none_means_the_default_in_parameters_too():
    assert SVMClassifier().get_params()["formulation__C"] == 1.0
    assert SVMRegressor().set_params(formulation__epsilon=2).formulation == F.EpsilonSVR(1, 2)
    reset = SVMClassifier(F.HardMargin()).set_params(formulation=None, formulation__C=3)
    assert reset.formulation == F.SoftMargin(3)


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        (
            F.SoftMargin(),
            {"kernel__gamma": 2, "kernel": "rbf", "C": 5},
            F.SoftMargin(5, kernel=RBF(2)),
        ),
        (
            F.SoftMargin(constraints=F.Bounds(lb=0)),
            {"kernel": RBF(), "constraints": ()},
            F.SoftMargin(kernel=RBF()),
        ),
        (
            F.Regularized(F.ElasticNet(0.5), F.Hinge(1)),
            {"loss__C": 4, "penalty__l1_ratio": 0.1},
            F.Regularized(F.ElasticNet(0.1), F.Hinge(4)),
        ),
        (
            F.Dual(F.SoftMargin(kernel=RBF(1))),
            {"primal__kernel__gamma": 3},
            F.Dual(F.SoftMargin(kernel=RBF(3))),
        ),
    ],
)
def test_nested_parameters_rebuild_the_formulation(before, changes, after):
    changes = {f"formulation__{key}": value for key, value in changes.items()}
    estimator = SVMClassifier(before).set_params(**changes)
    assert estimator.formulation == after != before
    assert set(changes) <= set(estimator.get_params())
    assert SVMClassifier().set_params(**estimator.get_params()).formulation == after


@pytest.mark.parametrize(
    ("change", "message"),
    [({"nu": 1}, "no parameter 'nu'"), ({"kernel__gamma": 1}, "no kernel"), ({"C": -1}, "C must")],
)
def test_a_bad_nested_parameter_changes_nothing(change, message):
    estimator = SVMClassifier()
    with pytest.raises(DataError, match=message):
        estimator.set_params(tol=0.1, **{f"formulation__{k}": v for k, v in change.items()})
    assert estimator.get_params() == SVMClassifier().get_params()


@pytest.mark.parametrize(
    "estimator",
    [SVMClassifier(F.EpsilonSVR()), SVMClassifier(F.OneClass()), SVMRegressor(F.SoftMargin())],
)
def test_a_formulation_for_another_task_is_refused(estimator):
    with pytest.raises(DataError, match="needs a formulation for"):
        estimator.fit(X, y)


SEEN, PRIVILEGED = X[:45, :3] + y[:45, None], X[:45, 3:]


def search_scores(estimator, grid, **data):
    search = GridSearchCV(estimator, grid, cv=2, error_score="raise").fit(SEEN, y[:45], **data)
    return search.best_estimator_.decision_function(SEEN)


def test_side_data_is_routed_with_or_without_a_request():
    grid = {"formulation__C": [0.1, 1]}
    expected = search_scores(SVMClassifier(F.SVMPlus()), grid, privileged=PRIVILEGED)
    with config_context(enable_metadata_routing=True):
        for requests, name in [
            ({}, "privileged"),
            ({"sample_weight": False}, "privileged"),
            ({"privileged": True}, "privileged"),
            ({"privileged": "hints"}, "hints"),
        ]:
            estimator = SVMClassifier(F.SVMPlus())
            estimator = estimator.set_fit_request(**requests) if requests else estimator
            assert_array_equal(search_scores(estimator, grid, **{name: PRIVILEGED}), expected)
        plain = SVMClassifier().set_fit_request(privileged=True)
        grid = {"formulation": [F.SVMPlus(0.1), F.SVMPlus(1)]}
        assert_array_equal(search_scores(plain, grid, privileged=PRIVILEGED), expected)
        with pytest.raises(TypeError, match="not routed"):
            search_scores(SVMClassifier(F.SVMPlus()), grid, privleged=PRIVILEGED)


def test_side_data_and_weights_are_routed_through_a_pipeline():
    weight, rows = np.linspace(1, 2, 45), np.arange(30)
    scaled = StandardScaler().fit(SEEN[rows]).transform(SEEN)
    direct = SVMClassifier(F.SVMPlus())
    direct.fit(scaled[rows], y[rows], weight[rows], privileged=PRIVILEGED[rows])
    with config_context(enable_metadata_routing=True):
        last = SVMClassifier(F.SVMPlus()).set_fit_request(sample_weight=True)
        first = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(first, last.set_score_request(sample_weight=True))
        data = {"privileged": PRIVILEGED, "sample_weight": weight}
        folds = [(rows, np.arange(30, 45))]
        found = cross_validate(pipeline, SEEN, y[:45], params=data, cv=folds, return_estimator=True)
        assert_allclose(
            found["estimator"][0].decision_function(SEEN), direct.decision_function(scaled)
        )
