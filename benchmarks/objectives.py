"""The problems, and the one objective that scores every tool's model on each.

Nothing here uses svmkit's own evaluation, so a fault in its certificate shows up as a gap. A
user's own formulation has no objective here, and is scored by the one that svmkit certified. So are
those of the gallery. Plain cvxpy then gives its own objective, to be set beside that.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, product
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import gen_batches

from svmkit import formulations as f
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array
from svmkit.benchmarks import gallery, notation
from svmkit.benchmarks.own_losses import OWN_LOSSES, OwnLoss
from svmkit.kernels import RBF, LearnedSum, Nystroem
from svmkit.risk.formulation import is_joint, task_of
from svmkit.study.names.formulations import parse_formulation

C, GAMMA, EPSILON, NU = 1.0, 0.4, 0.1, 0.5
RANK = 500
"""Of the Nystroem kernel."""
LEARNED_SUM = "learned-sum"
"""The C-SVM on ten RBF kernels. It is scored by the objective that svmkit certified."""

PATH = tuple(np.logspace(-2, 2, 20).tolist())
"""The values of C on the regularisation path."""
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
"""Both sides of a grid search get these."""
_C_POWERS, _GAMMA_POWERS = range(-5, 16, 2), range(-15, 4, 2)
_GRID = {"C": [2.0**i for i in _C_POWERS], "gamma": [2.0**j for j in _GAMMA_POWERS]}

Gamma = float | Literal["scale"] | None
Weight = Array | float
"""The positive weight of each row, or of all."""
Point = tuple[Any, Any]
"""w and b. With a kernel, w has a coefficient for each row. With more than two classes, both have
an entry for each class or for each of the problems that `split_classes` gives. With a low-rank
kernel, w is the landmarks and their coefficients."""


@dataclass(frozen=True)
class Workload:
    """A formulation, and its objective as a function of w, the decision values, y and the weights.

    `gamma` is the RBF kernel's, if there is one. A workload with a `grid` of C and perhaps gamma
    is a search of those C-SVMs.
    """

    formulation: f.Formulation
    kind: str
    objective: Callable[[Array, Array, Array, Weight], float]
    must_separate: bool = False
    C: float = C
    gamma: Gamma = None
    grid: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @property
    def scheme(self) -> Literal["ovo", "ovr"]:
        """How more than two classes are split: as LIBSVM does with a kernel, else as LIBLINEAR."""
        return "ovr" if self.gamma is None else "ovo"

    @property
    def is_low_rank(self) -> bool:
        return isinstance(getattr(self.formulation, "kernel", None), Nystroem)

    @property
    def is_regression(self) -> bool:
        return task_of(self.formulation) == "regression"


def hinge(scores: Array, y: Array, s: Weight = 1.0) -> float:
    return float((s * np.maximum(1 - y * scores, 0)).sum())


def soft_margin(w: Array, scores: Array, y: Array, s: Weight = 1.0, C: float = C) -> float:
    return float(w @ w / 2 + C * hinge(scores, y, s))


def _hard_margin(w: Array, scores: Array, y: Array, s: Weight) -> float:
    # Scaled to be feasible, so that a violated margin earns nothing.
    least = min((y * scores).min(), 1.0)
    return float(w @ w / (2 * least**2)) if least > 0 else np.inf


def _max_t(w: Array, scores: Array, y: Array, s: Weight) -> float:
    return float(-(y * scores).min() / max(_length(w), 1.0))


def _nonnegative(w: Array, scores: Array, y: Array, s: Weight) -> float:
    return soft_margin(w, scores, y, s) if w.min() >= 0 else np.inf


def _svr(w: Array, scores: Array, y: Array, s: Weight) -> float:
    return float(w @ w / 2 + C * (s * np.maximum(np.abs(y - scores) - EPSILON, 0)).sum())


def _nu_svr(w: Array, scores: Array, y: Array, s: Weight) -> float:
    errors = np.abs(y - scores)
    epsilon = _find_best_level(errors, NU, s)
    return float(w @ w / 2 + C * (s * (NU * epsilon + np.maximum(errors - epsilon, 0))).sum())


def _squared_hinge(scores: Array, y: Array, s: Weight = 1.0) -> float:
    return float((s * np.maximum(1 - y * scores, 0) ** 2).sum())


def _least_squares(w: Array, scores: Array, y: Array, s: Weight) -> float:
    return float(w @ w + C * (s * (y - scores) ** 2).sum()) / 2


def _logistic(w: Array, scores: Array, y: Array, s: Weight) -> float:
    return float(w @ w / 2 + C * (s * np.logaddexp(0, -y * scores)).sum())


def _crammer_singer(w: Array, scores: Array, y: Array, s: Weight) -> float:
    is_own = y[:, None] == np.unique(y)
    losses = (scores + ~is_own).max(axis=1) - scores[is_own]
    return float((w**2).sum() / 2 + C * (s * losses).sum())


def _group_lasso(w: Array, scores: Array, y: Array, s: Weight) -> float:
    return sum(_length(w[group]) for group in notation.list_groups(len(w))) + hinge(scores, y, s)


def _wasserstein(w: Array, scores: Array, y: Array, s: Weight) -> float:
    kept, flipped = np.maximum(1 - y * scores, 0), 1 + y * scores
    level = _find_best_level(flipped - kept, notation.RADIUS / notation.FLIP_COST, s)
    price = max(level / notation.FLIP_COST, _length(w))
    losses = np.maximum(kept, flipped - notation.FLIP_COST * price)
    return float(notation.RADIUS * price + np.average(losses, weights=s * np.ones(len(y))))


def _charge(loss: OwnLoss, w: Array, scores: Array, y: Array, s: Weight) -> float:
    return float(w @ w / 2 + (s * loss.measure(y * scores)).sum())


def _ellipsoidal(w: Array, scores: Array, y: Array, s: Weight) -> float:
    worst_move = np.linalg.norm(notation.draw_axes(len(y), len(w)) * w, axis=1)
    return float(w @ w / 2 + hinge(scores - y * worst_move, y, s))


def _find_best_level(values: Array, share: float, s: Weight) -> float:
    """The t that minimises share · t + mean(max(0, values - t)), so that no tool need report it."""
    weights = np.broadcast_to(s, values.shape)
    return float(np.quantile(values, 1 - share, method="inverted_cdf", weights=weights))


def _length(w: Array, order: int = 2) -> float:
    return float(np.linalg.norm(w, order))


def make_c_svm(C: float = C, gamma: Gamma = None) -> Workload:
    formulation = f.SoftMargin(C, kernel=None if gamma is None else RBF(gamma))
    return Workload(formulation, "QP", partial(soft_margin, C=C), C=C, gamma=gamma)


def _list_own_losses() -> Iterator[tuple[str, Workload]]:
    """Each as parts and in cvxpy notation: linear, with the RBF kernel, and on LIBSVM's grid."""
    for name, loss in OWN_LOSSES.items():
        as_parts, objective = (
            partial(f.Regularized, f.SquaredL2Norm(), loss.part),
            partial(_charge, loss),
        )
        for prefix, make in (("", as_parts), ("cvxpy-", loss.in_cvxpy)):
            curved = Workload(make(kernel=RBF("scale")), "QP", objective, gamma="scale")
            yield f"{prefix}{name}", Workload(make(), "QP", objective)
            yield f"{prefix}{name}-rbf", curved
            yield f"{prefix}{name}-rbf-grid", replace(curved, grid=_GRID)


def _list_bounded_losses() -> Iterator[tuple[str, Workload]]:
    """Those that level off, with their function of the hinge. Linear, and with the RBF kernel."""
    curves: dict[str, tuple[f.Loss, Callable[[Array], Array]]] = {
        "ramp": (f.Truncated(f.Hinge(C), at=2), lambda h: np.minimum(h, 2)),
        "rescaled": (f.Rescaled(f.Hinge(C), eta=1), lambda h: 1 - np.exp(-h)),
    }
    for name, (loss, curve) in curves.items():
        linear, objective = f.Regularized(f.SquaredL2Norm(), loss), partial(_level_off, curve)
        curved = replace(linear, kernel=RBF("scale"))
        yield name, Workload(linear, "not convex", objective)
        yield f"{name}-rbf", Workload(curved, "not convex", objective, gamma="scale")


def _level_off(
    curve: Callable[[Array], Array], w: Array, scores: Array, y: Array, s: Weight
) -> float:
    return float(w @ w / 2 + C * (s * curve(np.maximum(1 - y * scores, 0))).sum())


CELLS = {
    f"rbf C=2^{i} gamma=2^{j}": make_c_svm(2.0**i, 2.0**j)
    for i, j in product(_C_POWERS, _GAMMA_POWERS)
}
"""LIBSVM's grid."""
WORKLOADS = {
    "hard-margin": Workload(f.HardMargin(), "QP", _hard_margin, must_separate=True),
    "max-t": Workload(f.RobustDiscrimination(), "SOCP", _max_t, must_separate=True),
    "slack-lp": Workload(f.SlackLP(), "LP", lambda w, scores, y, s: hinge(scores, y, s)),
    "gamma-soft-margin": Workload(
        f.GammaSoftMargin(GAMMA),
        "SOCP",
        lambda w, scores, y, s: _length(w) + GAMMA * hinge(scores, y, s),
    ),
    "soft-margin": make_c_svm(),
    "l1-soft-margin": Workload(
        f.L1SoftMargin(C), "LP", lambda w, scores, y, s: _length(w, 1) + C * hinge(scores, y, s)
    ),
    "bounded": Workload(f.SoftMargin(C, constraints=[f.Bounds(lb=0.0)]), "QP", _nonnegative),
    "epsilon-svr": Workload(f.EpsilonSVR(C, EPSILON), "QP", _svr),
    "l1-squared-hinge": Workload(
        f.Regularized(f.L1Norm(), f.SquaredHinge(C)),
        "QP",
        lambda w, scores, y, s: _length(w, 1) + C * _squared_hinge(scores, y, s),
    ),
    "least-squares": Workload(f.LeastSquares(C), "QP", _least_squares),
    "logistic": Workload(f.Regularized(f.SquaredL2Norm(), f.Logistic(C)), "exponential", _logistic),
    "nu-svr": Workload(f.NuSVR(C, NU), "QP", _nu_svr),
    "crammer-singer": Workload(f.CrammerSinger(C), "QP", _crammer_singer),
    "crammer-singer:intercept=False": Workload(
        f.CrammerSinger(C, intercept=False), "QP", _crammer_singer
    ),
    "cvxpy-group-lasso": Workload(notation.GroupLasso(), "SOCP", _group_lasso),
    "cvxpy-wasserstein": Workload(notation.Wasserstein(), "SOCP", _wasserstein),
    "cvxpy-ellipsoidal": Workload(notation.Ellipsoidal(), "SOCP", _ellipsoidal),
    "rbf": make_c_svm(gamma="scale"),
    "rbf-svr": Workload(f.EpsilonSVR(C, EPSILON, kernel=RBF("scale")), "QP", _svr, gamma="scale"),
    "nystroem": replace(
        make_c_svm(gamma="scale"), formulation=f.SoftMargin(C, kernel=Nystroem(RBF(), RANK))
    ),
    "linear-grid": replace(make_c_svm(), grid={"C": PATH}),
    "rbf-grid": replace(make_c_svm(gamma="scale"), grid=_GRID),
    "six-cell-grid": replace(
        make_c_svm(gamma="scale"), grid={"C": [0.1, 1.0, 10.0], "gamma": [0.01, 0.1]}
    ),
    "small-rbf-grid": replace(make_c_svm(gamma="scale"), grid={"C": [1.0, 4.0], "gamma": [0.5]}),
    **dict(_list_own_losses()),
    **dict(_list_bounded_losses()),
    **CELLS,
}
STANDARD = ("hard-margin", "max-t", "slack-lp", "gamma-soft-margin", "soft-margin")


def find_formulation(name: str) -> f.Formulation:
    """One of the suite's, or else the user's own, from its text."""
    if name == LEARNED_SUM:
        return f.SoftMargin(C, kernel=LearnedSum([RBF(2.0**j) for j in range(-10, 0)]))
    if gallery.is_in_gallery(name):
        return gallery.make_formulation(name)
    return WORKLOADS[name].formulation if name in WORKLOADS else parse_formulation(name)


def score(
    workload: Workload, X: Any, y: Array, w: Any, b: Any, weight: Array | None = None
) -> float:
    """The objective of a `Point`, to be minimised. Binary problems' objectives are summed."""
    s = np.ones(len(y)) if weight is None else weight
    if is_joint(workload.formulation):
        return workload.objective(w, X @ w.T + b, y, s)
    if workload.is_low_rank:
        return _score_on_landmarks(workload, X, y, w[0], w[1], b, s)
    if workload.gamma is not None:
        X = _scale_for_kernel(X, workload.gamma)
    if workload.is_regression or len(np.unique(y)) <= 2:
        return _score_one(workload, X, y, w, b, s)
    return sum(
        _score_one(workload, X[rows], signs, own_w, own_b, s[rows])
        for (rows, signs), own_w, own_b in zip(split_classes(y, workload.scheme), w, b, strict=True)
    )


def split_classes(y: Array, scheme: str) -> Iterator[tuple[Array | slice, Array]]:
    """The rows and signs of each binary problem. Of a pair, the larger label is positive."""
    if scheme == "ovr":
        for label in np.unique(y):
            yield slice(None), np.where(y == label, 1.0, -1.0)
    else:
        for smaller, larger in combinations(np.unique(y), 2):
            rows = np.flatnonzero((y == smaller) | (y == larger))
            yield rows, np.where(y[rows] == larger, 1.0, -1.0)


def _score_one(workload: Workload, X: Any, y: Array, w: Array, b: float, s: Array) -> float:
    if workload.gamma is None:
        return workload.objective(w, X @ w + b, y, s)
    sums = _kernel_sums(X, w)
    # In the kernel's feature space only the length of the weight vector matters.
    return workload.objective(np.sqrt([w @ sums]), sums + b, y, s)


def _score_on_landmarks(
    workload: Workload, X: Any, y: Array, Z: Any, c: Array, b: float, s: Array
) -> float:
    """For two classes, and gamma="scale"."""
    gamma, blocks = find_scale_gamma(X), gen_batches(len(y), 2**20 // len(c))
    sums = np.concatenate([rbf_kernel(X[block], Z, gamma) @ c for block in blocks])
    return workload.objective(np.sqrt([c @ rbf_kernel(Z, Z, gamma) @ c]), sums + b, y, s)


def find_scale_gamma(X: Any) -> float:
    variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    return float(1 / (X.shape[1] * variance))


def score_path(X: Any, y: Array, points: list[tuple[Array, float]]) -> float:
    """Each objective is divided by its C, or the largest C would hide errors at the others."""
    return sum(
        soft_margin(w, X @ w + b, y, C=C) / C for C, (w, b) in zip(PATH, points, strict=True)
    )


def _scale_for_kernel(X: Any, gamma: float | Literal["scale"]) -> Array:
    """Dense, centred rows on which the same kernel has a gamma of 1."""
    X = X.toarray() if sp.issparse(X) else X
    factor = np.sqrt(1 / (X.shape[1] * X.var()) if gamma == "scale" else gamma)
    return np.asarray((X - X.mean(axis=0)) * factor)


def _kernel_sums(Z: Array, c: Array) -> Array:
    """Σⱼ cⱼ exp(-‖z - zⱼ‖²) for each row z."""
    squares, ones = (Z * Z).sum(axis=1, keepdims=True), np.ones((len(Z), 1))
    # With these two extra columns, one product gives the whole exponent.
    left, right = np.hstack([2 * Z, squares, ones]), np.hstack([Z, -ones, -squares])[c != 0].T
    c = c[c != 0]
    blocks = np.array_split(left, max(len(Z) * len(c) // 2**20, 1))
    return np.concatenate(thread_map(lambda block: np.exp(block @ right) @ c, blocks))
