"""The gallery's SVMs and three others, as functions of nothing but X, y, w and b.

svmkit and plain cvxpy are both given these same functions. The gallery is no part of the package,
so its SVMs are there only in a clone of the repository.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from svmkit import from_cvxpy, rules
from svmkit.base.types import Array
from svmkit.benchmarks.notation import draw_axes
from svmkit.formulations import Formulation
from svmkit.kernels import RBF
from svmkit.study.names.user_files import load_object

FILE = Path(__file__).resolve().parents[1] / "examples" / "gallery.py"
GAMMA = 0.1
_PREFIX, _WITH_KERNEL = "gallery ", " rbf"
_TWIN_EPSILON, _ROWS_PER_QUERY, _GROUPS = 0.1, 5, 8
# That makes 30,000 pairs on magic04.
_PAIRS_PER_ROW = 30_000 / 19_020


class Entry(NamedTuple):
    """`further(X, y)` gives the arguments that the gallery's function has no defaults for."""

    takes_kernel: bool
    further: Callable[[Array, Array], dict[str, object]] = lambda X, y: {}
    task: Any = "classification"


ENTRIES = {
    "GroupLasso": Entry(False, lambda X, y: {"sample_weight": np.ones(len(y))}),
    "FusedLasso": Entry(False),
    "Fair": Entry(True, lambda X, y: {"protected": 1.0 * (y > 0) * (np.arange(len(y)) % 2)}),
    "Wasserstein": Entry(True),
    "Pinball": Entry(True),
    "Ellipsoidal": Entry(False, lambda X, y: {"axes": draw_axes(*X.shape)}),
    "MinimaxProbability": Entry(True),
    "SupportMatrix": Entry(False),
    "Universum": Entry(True, lambda X, y: {"universum": (X[:-1:10] + X[1::10]) / 2}),
    "Laplacian": Entry(True),
    "Ranking": Entry(
        True, lambda X, y: {"query": np.arange(len(y)) // _ROWS_PER_QUERY}, "regression"
    ),
    "MultiTask": Entry(False),
    "KnowledgeBased": Entry(
        False, lambda X, y: {"knowledge": [(-np.eye(2, X.shape[1]), np.full(2, -2.0), 1)]}
    ),
    "PowerDWD": Entry(True),
    "Multinomial": Entry(False, task="multiclass"),
    "DataDescription": Entry(True, task="one-class"),
    "TwinSVR": Entry(True, task="regression"),
    "RankedPairs": Entry(True),
    "GroupIntercepts": Entry(True),
}


def list_names() -> list[tuple[str, Entry]]:
    """The formulations as cases name them, linear and then with the RBF kernel."""
    there = {name: each for name, each in ENTRIES.items() if FILE.is_file() or name in _OTHERS}
    return [(_PREFIX + name, each) for name, each in there.items()] + [
        (_PREFIX + name + _WITH_KERNEL, each) for name, each in there.items() if each.takes_kernel
    ]


def is_in_gallery(name: str) -> bool:
    return name in dict(list_names())


def make_formulation(name: str) -> Formulation:
    state, entry = _find_function(name)
    kind = from_cvxpy(task=entry.task)(state)
    return kind(kernel=RBF(GAMMA) if name.endswith(_WITH_KERNEL) else None)


def _find_function(name: str) -> tuple[Callable[..., Any], Entry]:
    short = name.removeprefix(_PREFIX).removesuffix(_WITH_KERNEL)
    entry = ENTRIES[short]
    if short in _OTHERS:
        return _OTHERS[short], entry
    kind: Any = load_object(FILE, short)

    def state(X: Array, y: Array, w: cp.Variable, b: cp.Variable) -> Any:
        return kind.function(X, y, w, b, **entry.further(X, y))

    return state, entry


def _state_twin_svr(X: Array, y: Array, w: Any, b: Any) -> tuple[cp.Problem, rules.Rule]:
    """Two functions bound the targets from below and from above, and their mean predicts."""
    other_w, other_b = cp.Variable(X.shape[1]), cp.Variable()
    r, t = y - _TWIN_EPSILON - (X @ w + b), y + _TWIN_EPSILON - (X @ other_w + other_b)
    squares = sum(cp.sum_squares(each) for each in (w, other_w, r, t))
    cost = squares / 2 + cp.sum(cp.pos(-r) + cp.pos(t))
    return cp.Problem(cp.Minimize(cost)), rules.Linear((w + other_w) / 2, (b + other_b) / 2)


def _state_ranked_pairs(X: Array, y: Array, w: Any, b: Any) -> tuple[cp.Problem, rules.Rule]:
    """Of each random pair, the positive row should score higher by 1."""
    random, count = np.random.default_rng(0), round(_PAIRS_PER_ROW * len(y))
    better, worse = (random.choice(np.flatnonzero(y == sign), count) for sign in (1, -1))
    cost = cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - (X[better] - X[worse]) @ w))
    return cp.Problem(cp.Minimize(cost)), rules.Linear(w)


def _state_group_intercepts(X: Array, y: Array, w: Any, b: Any) -> cp.Problem:
    """Each group of rows has a shift of its own, and the shifts sum to 0."""
    shifts, group = cp.Variable(_GROUPS), np.random.default_rng(0).integers(_GROUPS, size=len(y))
    loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b + shifts[group])))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [cp.sum(shifts) == 0])


_OTHERS: dict[str, Callable[..., Any]] = {
    "TwinSVR": _state_twin_svr,
    "RankedPairs": _state_ranked_pairs,
    "GroupIntercepts": _state_group_intercepts,
}
