"""Data, strategies and assertions that several test files share."""

import os
import subprocess
import sys
import textwrap
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_svmlight_file

import svmkit
from svmkit.backends import Clarabel, QPSolvers, builtin_names
from svmkit.formulations import (
    GammaSoftMargin,
    HardMargin,
    RobustDiscrimination,
    SlackLP,
    SoftMargin,
)

TOL = 1e-6
"""The default `tol` of `fit` and `solve`."""
AGREE = 2 * TOL
"""Two objectives, each within TOL of the optimum."""
POINT = 2 * np.sqrt(2 * TOL)
"""Two points: a quadratic objective that is within TOL holds each to the root of that."""

BACKENDS = builtin_names()
HARD = [HardMargin(), RobustDiscrimination()]
SOFT = [SlackLP(), GammaSoftMargin(gamma=1.0), SoftMargin(C=1.0)]
FIVE = HARD + SOFT

each_backend = pytest.mark.parametrize("backend", BACKENDS)
seeds = st.integers(0, 2**32 - 1)


def each(formulations):
    return pytest.mark.parametrize("formulation", formulations, ids=repr)


def slow(*values, unless=False, **options):
    """A case that only `make test-long` runs, since a case that stays makes the same check."""
    return pytest.param(*values, marks=() if unless else pytest.mark.slow, **options)


def powers(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


def blobs(n=40, d=3, seed=0, separable=False):
    """Rows of size about 1 with labels ±1, which either leave a gap or surely overlap."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n, d)), np.resize([1.0, -1.0], n)
    direction = random.normal(size=d)
    direction /= np.linalg.norm(direction)
    along = X @ direction
    if separable:
        return X + np.outer(y * (np.abs(along) + 0.3) - along, direction), y
    X += 0.8 * np.outer(y, direction)
    X[0] = X[y < 0].mean(axis=0)
    return X, y


def blobs_for(formulation, n=40, d=3, seed=0):
    return blobs(n, d, seed, separable=formulation in HARD)


def datasets(separable=False):
    # Each class has more rows than features. In a flat hull, rounding would decide the overlap.
    sizes = st.integers(1, 5).flatmap(lambda d: st.tuples(st.integers(2 * d + 4, 40), st.just(d)))
    return st.builds(lambda size, seed: blobs(*size, seed, separable), sizes, seeds)


def noisy_plane(task, n=60, d=5, seed=0):
    """Rows, the targets or labels of a noisy linear function, and uneven weights with one 0."""
    random = np.random.default_rng(seed)
    X, weight = random.normal(size=(n, d)), random.uniform(0.5, 2, n) * (np.arange(n) != 3)
    f = X @ random.normal(size=d) + 1.5 * random.normal(size=n) + 0.5
    return X, np.sign(f) if task == "classification" else f, weight


def rings(n=60, seed=0):
    """Two classes that only a curved boundary separates."""
    random = np.random.default_rng(seed)
    y, angle = np.resize([1.0, -1.0], n), random.uniform(0, 2 * np.pi, n)
    radius = np.where(y > 0, 1.0, 2.0) + random.uniform(-0.25, 0.25, n)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y


def standardised(X):
    spread = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1.0)


def fit(*arguments, **options):
    """`svmkit.fit`, for drawn data on which w = 0 is a fair answer."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", svmkit.ZeroWeightsWarning)
        return svmkit.fit(*arguments, **options)


def close(value, tolerance=AGREE):
    """Relative only: pytest's default absolute tolerance would pass any tiny objective."""
    return pytest.approx(value, rel=tolerance, abs=0)


def assert_near(actual, expected, tolerance=POINT, floor=0.0):
    """The distance is within `tolerance` of the expected length, or of `floor` if that is more."""
    assert np.shape(actual) == np.shape(expected)
    distance = np.linalg.norm(np.subtract(actual, expected))
    assert distance <= tolerance * max(np.linalg.norm(expected), floor), (actual, expected)


def assert_same_model(model, other, X):
    """Compares what is unique: the slack LP has only its objective."""
    assert model.objective == close(other.objective)
    if not isinstance(model.formulation, SlackLP):
        assert_near(model.decision_function(X), other.decision_function(X), floor=1.0)


def stated_objective(formulation, model, X, y, weight=1.0):
    """The objective of one of the five formulations, worked out from the model's predictions."""
    margins, length = y * model.decision_function(X), np.linalg.norm(model.w)
    hinge = np.sum(weight * np.maximum(1 - margins, 0))
    match formulation:
        case HardMargin():
            assert margins.min() >= 1 - TOL
            return length**2 / 2
        case RobustDiscrimination():
            assert length <= 1 + TOL
            return margins.min()
        case SlackLP():
            return hinge
        case GammaSoftMargin():
            return length + formulation.gamma * hinge
    return length**2 / 2 + formulation.C * hinge


def assert_certified(formulation, model, X, y, weight=1.0):
    assert model.certificate.gap <= TOL
    assert model.objective == close(stated_objective(formulation, model, X, y, weight), TOL)


def assert_proof(error, X, y):
    """The error's weights put its point in both convex hulls, to rounding."""
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    assert error.weights.shape == y.shape
    assert (error.weights >= 0).all()
    allowed = 1e-9 * np.ptp(X, axis=0) + 16 * np.spacing(np.abs(X).max(axis=0))
    for label in np.unique(y):
        weights = error.weights[y == label]
        assert weights.sum() == close(1.0, 1e-12)
        assert (np.abs(weights @ (X[y == label] - error.point)) <= allowed).all()


class Tampered(Clarabel):
    """Clarabel, with each of its results passed through `change`."""

    name = "tampered"

    def __init__(self, change):
        super().__init__()
        self.change = change

    def run(self, problem, settings, deadline):
        return self.change(super().run(problem, settings, deadline))


class Recording(QPSolvers):
    """qpsolvers, keeping every problem that it is handed."""

    def __init__(self):
        super().__init__()
        self.problems = []

    def run(self, problem, settings, deadline):
        self.problems.append(problem)
        return super().run(problem, settings, deadline)


@cache
def reference_data(folder, name, n_features=None):
    """A public data set, read without svmkit's own readers."""
    if name == "breast_cancer":
        return load_breast_cancer(return_X_y=True)
    if name.startswith("libsvm/"):
        return load_svmlight_file(str(folder / name), n_features=n_features, zero_based=False)
    separator = ";" if "wine" in name else "\t" if "tsv" in name or "Skin" in name else ","
    table = pd.read_csv(folder / name, sep=separator, header=None, nrows=1)
    has_header = all(isinstance(cell, str) for cell in table.iloc[0])
    table = pd.read_csv(folder / name, sep=separator, header=0 if has_header else None)
    X = pd.get_dummies(table.iloc[:, :-1]).to_numpy(dtype=float)
    y = table.iloc[:, -1].to_numpy()
    return X, y == 1 if "shuttle" in name else y


def python_path(folder):
    """The PYTHONPATH of a child that also imports from `folder`."""
    return os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])


def run_python(code, *arguments, cwd=None, path=None):
    """Run code in a fresh interpreter, and return what it printed to each stream."""
    environment = {**os.environ, "MPLBACKEND": "Agg"}
    if path:
        environment["PYTHONPATH"] = python_path(path)
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, done.stderr


def convex_classes():
    """The named formulations without integers, which every solver takes."""
    classes = svmkit.formulations.formulation_classes().items()
    return {name: kind for name, kind in classes if name not in ("best-subset", "zero-one")}
