"""A scheme splits the classes, and `parts` serves a model of either kind."""

from dataclasses import replace

import numpy as np
import pytest

import svmkit
from svmkit.formulations import SoftMargin
from svmkit.model.evaluation import Estimate
from svmkit.model.scheme import REST, SCHEMES, OneVsOne, OneVsRest

X, LABELS = [[0, 0], [4, 0], [0, 4], [4, 4]], ["a", "b", "c", "d"]


def test_pairs_come_in_the_order_of_libsvm():
    splits = OneVsOne(4).list_splits()
    assert splits == [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    assert splits[4].get_key(LABELS) == ("b", "d")
    assert splits[4].describe(LABELS) == "Classes 'b' and 'd'"


def test_each_class_faces_the_rest():
    splits = OneVsRest(3).list_splits()
    assert splits == [(REST, 0), (REST, 1), (REST, 2)]
    assert splits[1].get_key(LABELS) == "b"
    assert splits[1].describe(LABELS) == "Class 'b' against the rest"


@pytest.mark.parametrize(("name", "sides"), [("ovo", (1, 9)), ("ovr", (14, 1))])
def test_the_most_uneven_split(name, sides):
    totals = [5, 1, 9]
    assert SCHEMES[name](3).find_most_uneven(totals).weigh(totals) == sides


def test_confidence_breaks_a_tie_of_votes_but_not_for_libsvm():
    # 1 beats 0, 0 beats 2, and 2 beats 1 by the most.
    cycle = Estimate(np.array([[1.0, -1.0, 3.0]]), np.zeros(3))
    assert OneVsOne(3).decide(cycle).scores[0] == pytest.approx([1, 1 - 2 / 9, 1 + 2 / 9])
    assert OneVsOne(3).decide_as_libsvm(cycle).scores.tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("name", SCHEMES)
def test_the_parts_follow_the_scheme(name):
    model = svmkit.fit(SoftMargin(), X, LABELS, multiclass=name)
    splits = model.scheme.list_splits()
    assert len(model.parts) == model.scheme.n_splits
    assert list(model.keyed_parts) == [split.get_key(LABELS) for split in splits]
    for split, part in zip(splits, model.parts, strict=True):
        assert part.classes.tolist() == split.take_classes(model.classes).tolist()
    changed = model.map_parts(lambda part: replace(part, backend="other"))
    assert (changed.backend, list(changed.models)) == ("other", list(model.models))


def test_a_plain_model_is_its_own_part():
    model = svmkit.fit(SoftMargin(), X[:2], LABELS[:2])
    assert (model.scheme, model.parts, model.keyed_parts) == (None, (model,), {None: model})
    assert model.map_parts(lambda part: replace(part, backend="other")).backend == "other"
