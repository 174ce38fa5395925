"""X as a list of objects, against the same fit on the kernel's matrix."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import svmkit
from svmkit import DataError, SVMClassifier
from svmkit.formulations import Dual, EpsilonSVR, OneClass, SoftMargin


def overlap(A, B):
    assert type(A) is type(B) is list
    return np.array([[len(set(a) & set(b)) ** 2 for b in B] for a in A], dtype=float)


def make_words(n, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    letters = list("abcdefghijklmn")
    return ["".join(rng.choice(letters[2 * k : 2 * k + 9], rng.integers(3, 8))) for k in y], y


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.array,
        pd.Series,
        pd.Index,
        lambda words: [set(word) for word in words],
        lambda words: [tuple(map(ord, word)) for word in words],
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_objects_give_the_model_of_their_matrix(convert, classes):
    (words, y), (new, new_y) = make_words(45, classes), make_words(12, classes, seed=1)
    weight = np.arange(45) % 4
    model = svmkit.fit(SoftMargin(kernel=overlap), convert(words), y, sample_weight=weight)
    given = svmkit.fit(
        SoftMargin(kernel="precomputed"), overlap(words, words), y, sample_weight=weight
    )
    expected = given.decision_function(overlap(new, words))
    assert model.formulation == SoftMargin(kernel=overlap)
    assert model.decision_function(convert(new)) == pytest.approx(expected, abs=1e-5)
    assert model.score(convert(new), new_y) == given.score(overlap(new, words), new_y)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.decision_function(convert(new[:1])) == pytest.approx(expected[:1], abs=1e-5)


@pytest.mark.parametrize(
    "state", [EpsilonSVR, OneClass, lambda kernel: Dual(SoftMargin(kernel=kernel))]
)
def test_other_formulations_take_objects(state):
    words, y = make_words(30)
    model = svmkit.fit(state(kernel=overlap), words, y)
    given = svmkit.fit(state(kernel="precomputed"), overlap(words, words), y)
    assert model.objective == pytest.approx(given.objective, rel=1e-6)
    assert "overlap" in str(svmkit.plan(state(kernel=overlap), words, y))


def test_lists_of_numbers_stay_a_matrix():
    model = svmkit.fit(SoftMargin(kernel=lambda A, B: A @ B.T), [[0, 1], [2, 3]], [0, 1])
    assert model.schema.n_features == 2


def test_a_stack_of_matrices_holds_objects():
    def kernel(A, B):
        return [[np.sum(a * b) for b in B] for a in A]

    model = svmkit.fit(SoftMargin(kernel=kernel), np.array([np.eye(2), 1 - np.eye(2)]), [0, 1])
    assert model.predict([2 * np.eye(2), 2 - 2 * np.eye(2)]).tolist() == [0, 1]


def test_other_kernels_say_which_take_objects():
    with pytest.raises(DataError, match='"spectrum" for strings'):
        svmkit.fit(SoftMargin(kernel="rbf"), *make_words(10))


def test_a_start_may_have_other_objects():
    (words, y), (others, other_y) = make_words(40, 3), make_words(21, 3, seed=2)
    form = SoftMargin(kernel=overlap)
    started = svmkit.fit(form, words, y, start=svmkit.fit(form, others, other_y))
    assert started.objective == pytest.approx(svmkit.fit(form, words, y).objective, rel=1e-6)


def test_compare_and_grid_search_take_objects():
    (words, y), (new, new_y) = make_words(40), make_words(12, seed=1)
    K, form, given = overlap(words, words), SoftMargin(kernel=overlap), "precomputed"
    own = svmkit.compare(words, y, form, "auto", cv=3, test=(new, new_y)).frame
    test = overlap(new, words), new_y
    other = svmkit.compare(K, y, SoftMargin(kernel=given), "auto", cv=3, test=test).frame
    scores = ["accuracy", "cv_mean", "test_score"]
    assert own[scores].equals(other[scores])
    with pytest.raises(DataError, match="no features to scale"):
        svmkit.compare(words, y, form, scale="standard")

    grid = {"formulation__C": [0.001, 1.0]}
    search = GridSearchCV(SVMClassifier(form), grid, cv=2).fit(words, y)
    expected = GridSearchCV(SVMClassifier(SoftMargin(kernel=given)), grid, cv=2).fit(K, y)
    assert search.best_score_ == expected.best_score_
    assert (search.predict(new) == expected.predict(test[0])).all()


def test_one_string_is_not_a_list_of_letters():
    model = svmkit.fit(SoftMargin(kernel=overlap), *make_words(10))
    with pytest.raises(DataError, match=r"use \[x\]"):
        model.predict("abc")


def test_a_path_takes_objects():
    words, y = make_words(30)
    own, given = (
        svmkit.regularization_path(SoftMargin(kernel=kernel), X, y, values=[0.01, 0.1])
        for kernel, X in [(overlap, words), ("precomputed", overlap(words, words))]
    )
    objectives = [model.objective for model in given.models]
    assert [model.objective for model in own.models] == pytest.approx(objectives, rel=1e-6)


@svmkit.from_cvxpy(points="undecided")
def universum(X, y, w, b, undecided=None):
    import cvxpy as cp

    hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + hinge + cp.norm1(undecided @ w + b)))


def test_a_cvxpy_formulation_takes_objects_and_points():
    def mark_letters(words):
        return np.array([[letter in word for letter in "abcdefghijklmn"] for word in words], float)

    def kernel(A, B):
        return mark_letters(A) @ mark_letters(B).T

    (words, y), (new, _), extra = make_words(30), make_words(8, seed=1), ["cde", "fgh"]
    model = svmkit.fit(universum(undecided=extra, kernel=kernel), words, y)
    linear = svmkit.fit(universum(undecided=mark_letters(extra)), mark_letters(words), y)
    expected = linear.decision_function(mark_letters(new))
    assert model.decision_function(new) == pytest.approx(expected, abs=1e-3)


def test_the_pairs_of_a_multiclass_model_share_their_kernel_values():
    (words, y), seen = make_words(40, 4), []
    kernel = lambda A, B: seen.extend(B) or overlap(A, B)  # noqa: E731
    model = svmkit.fit(SoftMargin(kernel=kernel), words, y)
    model.predict(words[:1])
    seen.clear()
    model.predict(words[:1])
    assert len(seen) <= len(words)
