"""`BestSubset`, against enumeration and against SCIP."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit.base.progress import Progress
from svmkit.formulations import BestSubset, SoftMargin
from svmkit.solvers.subsets import search
from svmkit.study.names.formulations import parse_formulation
from tests.support import close, fit, noisy_plane, reference_data, standardised

X, Y, WEIGHT = noisy_plane("classification", n=70, d=7, seed=4)
MIXED = X @ (np.eye(7) + np.random.default_rng(0).normal(size=(7, 7)))
ROWS = {
    "plain": X,
    "correlated": MIXED,
    "unscaled": MIXED * np.geomspace(1e-2, 1e3, 7) + 1e4,
    "twins and a constant": np.column_stack([X[:, :3], X[:, :3], np.ones(70)]),
    "sparse": sp.csr_array(X * (np.abs(X) > 0.8)),
}


def enumerate_subsets(X, y, k, C, weight=None, intercept=True):
    each = SoftMargin(C, intercept=intercept)
    subsets = map(list, combinations(range(X.shape[1]), k))
    return min(fit(each, X[:, j], y, sample_weight=weight).objective for j in subsets)


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize(
    ("k", "C", "intercept"), [(2, 0.05, True), (3, 30.0, True), (2, 1.0, False)]
)
def test_it_agrees_with_enumeration(name, k, C, intercept):
    rows = ROWS[name] - 1e4 if name == "unscaled" and not intercept else ROWS[name]
    model = fit(BestSubset(k, C, intercept=intercept), rows, Y, sample_weight=WEIGHT)
    optimum = enumerate_subsets(rows, Y, k, C, WEIGHT, intercept)
    assert model.objective == close(optimum)
    assert model.certificate.rests_on == "duality bound"
    assert model.certificate.bound <= optimum * (1 + 1e-9)
    assert np.count_nonzero(model.w) <= k
    hinge = np.maximum(1 - Y * model.decision_function(rows), 0)
    assert model.objective == close(model.w @ model.w / 2 + C * WEIGHT @ hinge, 1e-8)


@pytest.mark.parametrize("passes", [(1,), (200,)])
def test_the_answer_does_not_rest_on_how_well_the_bounds_converge(passes, monkeypatch):
    monkeypatch.setattr(search, "_PASSES", passes)
    model = svmkit.fit(BestSubset(3), MIXED, Y)
    assert model.objective == close(enumerate_subsets(MIXED, Y, 3, 1.0))


def test_all_features_give_the_c_svm_on_any_backend():
    model = svmkit.fit(BestSubset(7), X, Y, "osqp")
    assert model.objective == close(svmkit.fit(SoftMargin(), X, Y).objective)
    assert model.backend == "osqp"
    assert model.route in svmkit.plan(BestSubset(7), X, Y, "osqp").routes


def test_each_pair_of_classes_has_its_own_subset(tmp_path):
    y = np.where(X[:, 2] > 0.7, 2.0, Y)
    fit(BestSubset(1), X, y).save(tmp_path / "model")
    model = svmkit.load(tmp_path / "model")
    assert model.formulation == BestSubset(1)
    for pair, part in model.models.items():
        rows = np.isin(y, pair)
        assert part.objective == close(enumerate_subsets(X[rows], y[rows], 1, 1.0))


def test_scip_agrees_on_the_problem_with_integers():
    pytest.importorskip("pyscipopt")
    model = svmkit.fit(BestSubset(2), X, Y, raw=True)
    assert (model.backend, np.count_nonzero(model.w)) == ("cvxpy:scip", 2)
    assert model.objective == close(svmkit.fit(BestSubset(2), X, Y).objective)


@pytest.mark.parametrize(
    ("name", "optimum", "columns"),
    [
        ("libsvm/heart_scale", 11.2338970, [2, 8, 11, 12]),
        ("breast_cancer", 7.9679434, [20, 21, 27]),
        ("csv/ionosphere.csv", 12.0302013, [0, 2, 4]),
    ],
)
def test_it_reaches_the_optima_that_scip_found(data_dir, name, optimum, columns):
    X, y = reference_data(data_dir, name)
    X = standardised(X.toarray() if sp.issparse(X) else X)
    model = svmkit.fit(BestSubset(len(columns), C=0.1), X, y)
    assert model.objective == close(optimum)
    assert np.flatnonzero(model.w).tolist() == columns


def test_at_the_time_limit_the_error_has_the_best_model_and_a_true_bound(monkeypatch):
    optimum, visit = svmkit.fit(BestSubset(3), MIXED, Y).objective, search.SubsetSearch._visit

    def run_out(self, node):
        if self.n_nodes == 3:
            monkeypatch.setattr(self.context.deadline, "_end", 0.0)
        return visit(self, node)

    monkeypatch.setattr(search.SubsetSearch, "_visit", run_out)
    with pytest.raises(svmkit.NotCertifiedError, match=r"has a gap of.*time_limit") as caught:
        svmkit.fit(BestSubset(3), MIXED, Y, time_limit=1000)
    model = caught.value.model
    assert 0 < model.certificate.bound < optimum <= model.objective * (1 + 1e-9)


def test_it_shows_its_gap_and_stops_at_ctrl_c(monkeypatch):
    def interrupt(self, text):
        if "2 nodes: gap" in text:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "update", interrupt)
    with pytest.raises(KeyboardInterrupt):
        svmkit.fit(BestSubset(3), MIXED, Y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BestSubset(0), "k must be a whole number of at least 1"),
        (lambda: BestSubset(2.5), "k must be a whole number"),
        (lambda: svmkit.fit(BestSubset(8), X, Y), "from 1 to the number of features, 7, not 8"),
        (lambda: BestSubset(2, kernel="rbf"), "takes no kernel"),
        (lambda: parse_formulation("best-subset"), "needs k, as in best-subset:k=3"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(svmkit.DataError, match=message):
        make()
