"""How often a tall fit reads X, and that its short cuts change nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import svmkit
from svmkit import formulations as F
from svmkit.data import chunks
from svmkit.data.dataset import local_dataset
from svmkit.data.given import features
from svmkit.data.rows import Point, Rows
from svmkit.data.sampling import draw_numbers, draw_sample, draw_systematically
from svmkit.fitting.workspace import Workspace
from svmkit.risk.formulation import task_of
from svmkit.solvers.reduction.row_terms import RowTerms
from tests.support import assert_certified, blobs, blobs_for, each


@pytest.fixture
def many_chunks(monkeypatch):
    monkeypatch.setattr(features, "_BLOCK_ROWS", 2500)


def test_a_tall_fit_multiplies_all_rows_by_three_points(monkeypatch):
    X, y = svmkit.datasets.correlated(300_000, 20)
    scores, multiplied = chunks.Chunk.scores, []

    def count(chunk, w):
        if np.shares_memory(chunk.raw, X) and not any(known is w for known, _ in chunk.memo):
            multiplied.append(len(chunk.y))
        return scores(chunk, w)

    monkeypatch.setattr(chunks.Chunk, "scores", count)
    model = svmkit.fit(F.SoftMargin(), X, y)
    assert sum(multiplied) == 3 * len(X)
    assert_certified(F.SoftMargin(), model, X, y)


@each([F.SoftMargin(), F.NuSoftMargin(0.5), F.EpsilonSVR(), F.NuSVR()])
def test_a_band_has_the_derivatives_of_all_rows_where_it_is_cut(formulation):
    X, y = blobs_for(formulation, 2000)
    training_set = local_dataset(task_of(formulation), X, y, None, None).whole()
    problem = Workspace(training_set).state_problem(formulation)
    terms, point = RowTerms(problem, problem.data), Point(np.array([0.5, -0.3, 0.2]), 0.1, 0.7)
    whole = terms.differentiate(point, 0.2, 2000)
    on_band = terms.cut_band(point, 0.2).terms.differentiate(point, 0.2, 2000)
    assert whole.count > 0
    for name, expected in vars(whole).items():
        assert_allclose(getattr(on_band, name), expected, rtol=1e-10, atol=1e-9)


def test_joined_chunks_give_each_row_its_own_values(many_chunks):
    X, y = blobs(n=130_000)
    model = svmkit.fit(F.SoftMargin(), X, y)
    signs = np.where(y == model.classes[1], 1, -1)
    assert_allclose(model.slack, np.maximum(1 - signs * model.decision_function(X), 0), atol=1e-12)
    assert_allclose((model.alpha * signs) @ X, model.w, atol=1e-7)


def test_the_first_row_that_is_not_finite_is_named_among_many_chunks(many_chunks):
    X, y = blobs(n=130_000)
    X[[77_777, 80_500, 129_000], 1] = np.nan
    with pytest.raises(svmkit.DataError, match=r"row 77,?777"):
        svmkit.fit(F.SoftMargin(), X, y)


@pytest.mark.parametrize("size", [10, 100, 3000])
def test_rows_of_equal_weight_are_sampled_like_any_others(size):
    X, weight = np.arange(1000.0)[:, None], np.full(1000, 2.0)
    data, totals = chunks.LocalData(Rows(X, X[:, 0], weight, signed=False)), np.array([2000.0])
    numbers, stands_for = draw_systematically(weight, size, 0)
    assert_array_equal(draw_numbers(data, totals, size), numbers)
    assert_allclose(draw_sample(data, totals, size).weight, stands_for)
