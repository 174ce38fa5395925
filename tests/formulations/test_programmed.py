"""The catalogue's formulations that state their own conic problem, against independent ones."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.svm import LinearSVC

import svmkit
from svmkit import DataError
from svmkit.formulations import CrammerSinger, Ordinal, SVMPlus, TwinSVM, WestonWatkins
from svmkit.kernels import Polynomial
from tests.support import assert_same_model, close, each, each_backend, noisy_plane

UNSEEN = np.random.default_rng(9).normal(size=(30, 5))


def draw(formulation, n=60):
    X, f, weight = noisy_plane("regression", n)
    y = np.digitize(f, [-1, 1.5] if formulation.is_joint else [0.5])
    # A teacher knows how far each row is from where the noiseless function would put it.
    teacher = np.maximum(1 - np.sign(f - 0.5) * (X @ np.linalg.lstsq(X, f)[0]), 0)
    Z = np.column_stack([teacher, np.random.default_rng(1).normal(size=n)])
    return X, y, {"sample_weight": weight, "side": {"privileged": Z}}


def state_joint(f, X, y, s, Z):
    W, b, own = cp.Variable((5, 3)), cp.Variable((1, 3)), np.eye(3)[y]
    scores = X @ W + b
    if isinstance(f, TwinSVM):
        loss = cp.multiply(own, cp.square(scores)) / 2 + f.C * cp.multiply(
            1 - own, cp.pos(1 + scores)
        )
        cost = f.ridge * cp.sum_squares(W) / 2 + cp.sum(s @ loss)
        return cost, [], lambda X: -np.abs(X @ W.value + b.value) / np.linalg.norm(W.value, axis=0)
    short = 1 - own + scores - cp.sum(cp.multiply(own, scores), axis=1, keepdims=True)
    loss = cp.max(short, axis=1) if isinstance(f, CrammerSinger) else cp.sum(cp.pos(short), axis=1)
    return cp.sum_squares(W) / 2 + f.C * s @ loss, [cp.sum(b) == 0], lambda X: X @ W.value + b.value


def state_ordinal(f, X, y, s, Z):
    w, theta = cp.Variable(5), cp.Variable(2)
    loss = sum(cp.pos(1 - cp.multiply(np.where(y > k, 1, -1), X @ w - theta[k])) for k in range(2))
    cost = cp.sum_squares(w) / 2 + f.C * s @ loss
    return cost, [], lambda X: np.eye(3)[np.digitize(X @ w.value, theta.value)]


def state_plus(f, X, y, s, Z):
    w, b, v, c = cp.Variable(5), cp.Variable(), cp.Variable(2), cp.Variable()
    xi = Z @ v + c
    cost = cp.sum_squares(w) / 2 + f.gamma * cp.sum_squares(v) / 2 + f.C * s @ xi
    constraints = [xi >= 0, cp.multiply(2 * y - 1, X @ w + b) >= 1 - xi]
    return cost, constraints, lambda X: np.outer(X @ w.value + b.value, [-1, 1])


STATEMENTS = {
    TwinSVM(C=0.7, ridge=0.1): state_joint,
    CrammerSinger(C=0.7): state_joint,
    WestonWatkins(C=0.7): state_joint,
    Ordinal(C=0.7): state_ordinal,
    SVMPlus(C=0.7, gamma=0.3): state_plus,
}
each_one = each(STATEMENTS)


@each_one
@each_backend
def test_it_matches_plain_cvxpy(formulation, backend):
    X, y, data = draw(formulation)
    s, Z = data["sample_weight"], data["side"]["privileged"]
    cost, constraints, score = STATEMENTS[formulation](
        formulation, X[s > 0], y[s > 0], s[s > 0], Z[s > 0]
    )
    optimum = cp.Problem(cp.Minimize(cost), constraints).solve(cp.CLARABEL)
    model = svmkit.fit(formulation, X, y, backend, **data)
    assert model.objective == close(optimum)
    assert model.certificate.rests_on == "duality bound"
    assert model.predict(UNSEEN).tolist() == score(UNSEEN).argmax(axis=1).tolist()


@each_one
def test_sparse_rows_offsets_kernels_and_files_keep_the_model(formulation, tmp_path):
    X, y, data = draw(formulation)
    model = svmkit.fit(formulation, X, y, **data)
    assert_same_model(svmkit.fit(formulation, sp.csr_array(X), y, **data), model, UNSEEN)
    far = svmkit.fit(formulation, X + 1e6, y, **data)
    assert_allclose(far.decision_function(UNSEEN + 1e6), model.decision_function(UNSEEN), atol=1e-5)
    dotted = type(formulation)(**vars(formulation) | {"kernel": Polynomial(1, 1.0)})
    for saved in (model, svmkit.fit(dotted, X, y, **data)):
        saved.save(tmp_path / "model.svm")
        loaded = svmkit.load(tmp_path / "model.svm")
        assert_same_model(loaded, model, UNSEEN)
        assert loaded.formulation == saved.formulation
        assert loaded.support.tolist() == model.support.tolist()


@each_one
def test_many_rows_are_reduced(formulation):
    X, y, data = draw(formulation, n=900)
    model = svmkit.fit(formulation, X, y, **data)
    assert "reduced" in model.route
    assert model.objective == close(svmkit.fit(formulation, X, y, reduce=False, **data).objective)


@each([TwinSVM(intercept=False), WestonWatkins(intercept=False), SVMPlus(intercept=False)])
def test_without_an_intercept_b_is_0(formulation):
    X, y, data = draw(formulation)
    assert not np.any(svmkit.fit(formulation, X, y, **data).b)


@each_one
def test_a_kernel_need_be_semidefinite_only_after_centring(formulation):
    X, y, data = draw(formulation)
    lowered = type(formulation)(**vars(formulation) | {"kernel": lambda A, B: A @ B.T - 50})
    assert_same_model(
        svmkit.fit(lowered, X, y, **data), svmkit.fit(formulation, X, y, **data), UNSEEN
    )


def test_crammer_singer_is_liblinears():
    X, y, _ = draw(CrammerSinger())
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-9)
    peer.set_params(max_iter=10**6, random_state=0).fit(X, y)
    own = svmkit.SVMClassifier(CrammerSinger(intercept=False)).fit(X, y)
    assert_allclose(own.coef_, peer.coef_, atol=1e-5)
    assert_allclose(own.decision_function(UNSEEN), peer.decision_function(UNSEEN), atol=1e-4)


class TestOrder:
    X, ranks, _ = draw(Ordinal())
    grades = np.array(["low", "mid", "high"])
    category = pd.Series(pd.Categorical(grades[ranks], ["none", *grades], ordered=True))

    @pytest.mark.parametrize(
        ("order", "y"),
        [(None, category), (list(grades), grades[ranks]), ("low < mid < high", grades[ranks])],
    )
    def test_it_comes_from_a_category_or_the_argument(self, order, y):
        expected = self.grades[svmkit.fit(Ordinal(), self.X, self.ranks).predict(UNSEEN)].tolist()
        assert svmkit.fit(Ordinal(order=order), self.X, y).predict(UNSEEN).tolist() == expected
        estimator = svmkit.SVMClassifier(Ordinal(order=order)).fit(self.X, y)
        assert estimator.predict(UNSEEN).tolist() == expected
        table = svmkit.compare(self.X, y, [Ordinal(order=order)], ["auto"], cv=2)
        assert table.frame.cv_mean[0] > 0.5

    def test_plain_text_has_none(self):
        with pytest.raises(DataError, match=r"Ordinal\(order=.*Categorical"):
            svmkit.fit(Ordinal(), self.X, self.category.cat.as_unordered())
        with pytest.raises(DataError, match="'high', which order lacks"):
            svmkit.fit(Ordinal(order=["low", "mid"]), self.X, self.category)
        with pytest.raises(DataError, match="once each"):
            Ordinal(order=["low", "low"])


def test_svm_plus_needs_sound_side_data():
    X, y, _ = draw(SVMPlus())
    with pytest.raises(DataError, match=r"SVMPlus needs the side data 'privileged'.*side="):
        svmkit.fit(SVMPlus(), X, y)
    with pytest.raises(DataError, match=r"side data 'privileged'.*row 0"):
        svmkit.fit(SVMPlus(), X, y, side={"privileged": np.full(len(y), np.nan)})
