"""The spectrum kernel, against counting substrings one by one."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

import svmkit
from svmkit import DataError
from svmkit.formulations import SoftMargin
from svmkit.kernels import SpectrumKernel
from tests.kernels.test_objects import make_words


def count_shared(A, B, k):
    left, right = (
        [Counter(s[i : i + k] for i in range(len(s) - k + 1)) for s in strings]
        for strings in (A, B)
    )
    return np.array([[sum(a[u] * b[u] for u in a) for b in right] for a in left], dtype=float)


texts = st.lists(st.text("ab\0é😀", max_size=12), min_size=1, max_size=4)


@given(texts, texts, st.integers(1, 4))
def test_values_are_those_of_counting(A, B, k):
    K = count_shared(A, B, k)
    assert np.array_equal(SpectrumKernel(k, normalise=False)(A, B), K)
    sizes = np.sqrt(np.outer(count_shared(A, A, k).diagonal(), count_shared(B, B, k).diagonal()))
    assert SpectrumKernel(k)(A, B) == pytest.approx(K / np.maximum(sizes, 1))


def test_long_substrings_do_not_collide():
    A = ["a" + "bc" * 50, "c" + "bc" * 50, "d" * 120]
    assert np.array_equal(SpectrumKernel(90, normalise=False)(A, A), count_shared(A, A, 90))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_model_agrees_with_libsvm_and_survives_its_file(classes, tmp_path):
    (words, y), (new, _) = make_words(60, classes), make_words(20, classes, seed=1)
    kernel = SpectrumKernel(k=2)
    model = svmkit.fit(SoftMargin(kernel=kernel), words, y)
    peer = SVC(kernel="precomputed", tol=1e-9).fit(kernel(words, words), y)
    scores = model.decision_function(new)
    assert scores == pytest.approx(peer.decision_function(kernel(new, words)), abs=1e-4)
    model.save(tmp_path / "words.svm")
    loaded = svmkit.load(tmp_path / "words.svm")
    assert loaded.formulation == SoftMargin(kernel=kernel)
    assert np.array_equal(loaded.decision_function(new), scores)


@pytest.mark.parametrize("X", [["abc", None], ["abc", b"abd"], np.eye(2)])
def test_only_strings_are_taken(X):
    form = SoftMargin(kernel="spectrum")
    with pytest.raises(DataError, match="compares strings"):
        svmkit.fit(form, X, [0, 1])
    with pytest.raises(DataError, match="compares strings"):
        svmkit.fit(form, ["abc", "abd"], [0, 1]).predict(X)
