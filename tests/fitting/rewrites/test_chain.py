"""A rewrite is one class and one entry of the chain. Every way of fitting then goes through it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import svmkit
from svmkit.fitting.many.sweep import Sweep
from svmkit.fitting.planner.sweep import FEWEST_FEATURES_FOR_DISTANCES
from svmkit.fitting.rewrites import chain
from svmkit.fitting.rewrites.base import Rewrite
from svmkit.formulations import HardMargin, SoftMargin
from svmkit.kernels import RBF
from svmkit.kernels.on_objects import OnObjects
from svmkit.model.functions import LinearFunction
from svmkit.model.inputs.schema import Schema
from tests.support import assert_near, assert_proof, assert_same_model, blobs, close

ROWS, Y = blobs(60)
X = np.insert(ROWS * [1, 10, 100], 1, 0.0, axis=1)


@dataclass(frozen=True)
class DroppingZeros(Rewrite):
    """A linear fit without the columns that are 0 throughout."""

    is_kept: np.ndarray

    @staticmethod
    def apply(formulations, inputs):
        whole, held_out = inputs.dataset, inputs.held_out
        is_kept = whole.X.any(axis=0)
        return DroppingZeros(is_kept), replace(
            inputs,
            encoded=replace(whole, X=whole.X[:, is_kept], n_features=int(is_kept.sum())),
            held_out=None if held_out is None else held_out[:, is_kept],
            start=None,
        )

    def restore(self, model):
        schema = Schema(len(self.is_kept))

        def widen(part):
            function = LinearFunction(self._widen(part.w), part.b)
            return replace(part, function=function, schema=schema)

        return replace(model.map_parts(widen), schema=schema)

    def restore_proof(self, error):
        error.point = self._widen(error.point)

    def _widen(self, values):
        return np.eye(len(self.is_kept))[:, self.is_kept] @ values


@pytest.fixture
def enrol(monkeypatch):
    return lambda: monkeypatch.setattr(chain, "REWRITES", (*chain.REWRITES, DroppingZeros))


@pytest.mark.parametrize("y", [Y, np.arange(60) % 3], ids=["two classes", "three"])
def test_it_is_applied_after_the_scaling_and_undone_before(enrol, y):
    expected = svmkit.fit(SoftMargin(), X, y, scale="standard")
    enrol()
    assert {part.d for part in svmkit.plan(SoftMargin(), X, y, scale="standard").parts} == {3}
    assert_same_model(svmkit.fit(SoftMargin(), X, y, scale="standard"), expected, X + 1)


def test_a_path_goes_through_it(enrol, monkeypatch):
    expected = svmkit.regularization_path(SoftMargin(), X, Y, values=[0.1, 1])
    restored, restore = [], DroppingZeros.restore
    monkeypatch.setattr(
        DroppingZeros, "restore", lambda *both: restored.append(both[1].w.shape) or restore(*both)
    )
    enrol()
    path = svmkit.regularization_path(SoftMargin(), X, Y, values=[0.1, 1])
    assert restored == [(3,), (3,)]
    for model, other in zip(path.models, expected.models, strict=True):
        assert_same_model(model, other, X)


@pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")
def test_a_sweep_goes_through_it(enrol, monkeypatch):
    def tune():
        grid = {"C": [0.001, 0.1, 1]}
        return svmkit.tune(SoftMargin(), X, Y, grid, backend="coordinate", cv=3, scale="standard")

    expected, widths, run = tune(), [], Sweep.run

    def record(sweep, chains):
        widths.append((sweep.dataset.n_features, sweep.held_out.shape[1]))
        return run(sweep, chains)

    monkeypatch.setattr(Sweep, "run", record)
    enrol()
    assert tune().fold_scores.equals(expected.fold_scores)
    assert widths == [(3, 3)] * 3


class Doubling(Rewrite):
    """Rows twice as far apart under a kernel twice as wide, which is the same problem."""

    @staticmethod
    def apply(formulations, inputs):
        if inputs.held_out is None:
            return Rewrite(), inputs
        encoded = replace(inputs.dataset, X=2 * inputs.dataset.X)
        return Doubling(), replace(inputs, encoded=encoded, held_out=2 * inputs.held_out)

    def translate(self, formulation):
        return replace(formulation, kernel=RBF(formulation.kernel.gamma / 4))


@pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")
def test_folds_share_no_distances_that_a_rewrite_changes(monkeypatch):
    def tune():
        grid, (X, y) = {"C": [0.1, 1, 10]}, blobs(60, FEWEST_FEATURES_FOR_DISTANCES)
        formulation = SoftMargin(kernel=RBF(0.05))
        return svmkit.tune(formulation, X, y, grid, backend="coordinate", cv=3, scoring="roc_auc")

    expected = tune()
    monkeypatch.setattr(chain, "REWRITES", (*chain.REWRITES, Doubling))
    assert tune().fold_scores.equals(expected.fold_scores)


def miss(formulation, rows, **options):
    """The best model of a fit whose tolerance cannot be met."""
    with pytest.raises(svmkit.NotCertifiedError) as caught:
        svmkit.fit(formulation, rows, Y, "osqp", tol=1e-15, raw=True, **options)
    return caught.value.model


def test_the_model_in_an_error_is_restored(enrol):
    expected = svmkit.fit(SoftMargin(), X, Y, scale="standard")
    enrol()
    model = miss(SoftMargin(), X, scale="standard")
    assert model.objective == close(expected.objective, 0.01)
    assert_near(model.decision_function(X), expected.decision_function(X), 0.1)


def test_the_proof_in_an_error_is_restored(enrol):
    enrol()
    with pytest.raises(svmkit.NotSeparableError) as caught:
        svmkit.fit(HardMargin(), X, Y)
    assert caught.value.point.shape == (4,)
    assert_proof(caught.value, X, Y)


def test_an_uncertified_model_of_objects_has_the_formulation_that_was_stated():
    words = ["".join("ab"[int(v > 0)] for v in row) for row in blobs(60, 8)[0]]
    formulation = SoftMargin(kernel="spectrum")
    model = miss(formulation, words)
    assert model.formulation is formulation
    assert isinstance(model.function.kernel, OnObjects)
    assert model.predict(words).shape == (60,)
