"""The tools that a user would otherwise pick, at their defaults unless a case has settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array
from svmkit.benchmarks.objectives import (
    EPSILON,
    FOLDS,
    GAMMA,
    RANK,
    WORKLOADS,
    C,
    Point,
    Workload,
    find_formulation,
    find_scale_gamma,
    split_classes,
)
from svmkit.benchmarks.tools.earlier import importing_from
from svmkit.benchmarks.tools.plain_cvxpy import solve_plainly
from svmkit.data.chunks import LocalData
from svmkit.data.given.side import Side
from svmkit.data.rows import Rows
from svmkit.data.sampling import draw_distinct_rows
from svmkit.notation.formulation import CvxpyFormulation

EARLIER, PLAIN_CVXPY = "earlier-svmkit", "plain-cvxpy"
C_SVM_PEERS = ("SVC", "LinearSVC", "ReHLine", "intelex", PLAIN_CVXPY, "plain-cvxopt")
"""Those that fit the linear C-SVM, and make up the peers suite."""


@dataclass(frozen=True)
class Peer:
    """`fit(formulation, X, y, **settings)` is timed; `point(fitted, X, y)` is read afterwards.

    For those in `C_SVM_PEERS`, which get a user's file, `fit` also takes `sample_weight`.
    """

    module: str
    fit: Callable[..., Any]
    point: Callable[[Any, Any, Array], Point]
    note: str
    extra: str = "bench"


def _make_libsvm(module: str, workload: Workload) -> Any:
    svm = import_module(module)
    kernel = (
        {"kernel": "linear"}
        if workload.gamma is None
        else {"kernel": "rbf", "gamma": workload.gamma}
    )
    if workload.is_regression:
        return svm.SVR(C=workload.C, epsilon=EPSILON, **kernel)
    return svm.SVC(C=workload.C, **kernel)


def _fit_libsvm(
    module: str, formulation: str, X: Any, y: Array, sample_weight: Array | None = None
) -> Any:
    return _make_libsvm(module, WORKLOADS[formulation]).fit(X, y, sample_weight)


def _make_liblinear(formulation: str) -> Any:
    from sklearn.svm import LinearSVC

    problems: dict[str, dict[str, object]] = {
        "soft-margin": {"loss": "hinge"},
        "squared-hinge": {},
        "l1-squared-hinge": {"penalty": "l1"},
        "crammer-singer": {"multi_class": "crammer_singer"},
        "crammer-singer:intercept=False": {"multi_class": "crammer_singer", "fit_intercept": False},
    }
    return LinearSVC(C=C, random_state=0, **problems[formulation])


def _fit_liblinear(formulation: str, X: Any, y: Array, sample_weight: Array | None = None) -> Any:
    return _make_liblinear(formulation).fit(X, y, sample_weight)


def _fit_nystroem(formulation: str, X: Any, y: Array) -> Any:
    from sklearn.kernel_approximation import Nystroem

    # On svmkit's landmarks, so that both solve one problem.
    landmarks = draw_distinct_rows(LocalData(Rows(X, y, np.ones(len(y)))), RANK, seed=0)
    features = Nystroem(gamma=find_scale_gamma(X), n_components=landmarks.shape[0]).fit(landmarks)
    return features, _make_liblinear("soft-margin").fit(features.transform(X), y)


def _fit_rehline(formulation: str, X: Any, y: Array, sample_weight: Array | None = None) -> Any:
    from rehline import plq_Ridge_Classifier

    loss = {"name": {"soft-margin": "svm", "squared-hinge": "squared SVM"}[formulation]}
    return plq_Ridge_Classifier(loss=loss, C=C).fit(X, y, sample_weight)


def _fit_ridge(formulation: str, X: Any, y: Array) -> Any:
    from sklearn.linear_model import Ridge

    return Ridge(alpha=1 / C).fit(X, y)


def _fit_logistic(formulation: str, X: Any, y: Array, **settings: object) -> Any:
    from sklearn.linear_model import LogisticRegression

    # C is a weight on every row, since scikit-learn 1.10 replaces that parameter.
    return LogisticRegression(max_iter=10_000, **settings).fit(X, y, sample_weight=C)


def _fit_grid_search(formulation: str, X: Any, y: Array, **settings: object) -> Any:
    from sklearn.model_selection import GridSearchCV

    workload = WORKLOADS[formulation]
    is_linear = workload.gamma is None
    estimator = (
        _make_liblinear("soft-margin") if is_linear else _make_libsvm("sklearn.svm", workload)
    )
    return GridSearchCV(estimator, dict(workload.grid), cv=FOLDS, **settings).fit(X, y)


def _fit_earlier_svmkit(formulation: str, X: Any, y: Array, checkout: str) -> Point:
    """For a formulation that the checkout has under the same name, with the same defaults."""
    with importing_from(checkout) as earlier:
        kind = getattr(earlier.formulations, type(WORKLOADS[formulation].formulation).__name__)
        model = earlier.fit(kind(), X, y, progress=False)
        return model.w, model.b


def _fit_cvxpy(
    formulation: str, X: Any, y: Array, sample_weight: Array | None = None, side: Side | None = None
) -> Point | float:
    """The point; or its objective, for a formulation that the suite cannot score."""
    import cvxpy as cp

    if formulation not in WORKLOADS:
        return solve_plainly(find_formulation(formulation), X, y, sample_weight, side or {})
    w, b, own = cp.Variable(X.shape[1]), cp.Variable(), WORKLOADS[formulation].formulation
    if isinstance(own, CvxpyFormulation):
        problem: Any = type(own).function(X, y, w, b)
    else:
        problem = _state_standard(formulation, X, y, w, b, sample_weight)
    problem.solve(solver=cp.CLARABEL)
    if w.value is None:
        raise RuntimeError(f"cvxpy says {problem.status}")
    return w.value, float(b.value)


def _state_standard(
    formulation: str, X: Any, y: Array, w: Any, b: Any, weight: Array | None
) -> Any:
    import cvxpy as cp

    margin = cp.multiply(y, X @ w + b)
    if formulation == "hard-margin":
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [margin >= 1])
    if formulation == "max-t":
        t = cp.Variable()
        return cp.Problem(cp.Maximize(t), [margin >= t, cp.norm(w) <= 1])
    loss = cp.sum(cp.pos(1 - margin)) if weight is None else weight @ cp.pos(1 - margin)
    if formulation == "gamma-soft-margin":
        loss = cp.norm(w) + GAMMA * loss
    elif formulation == "soft-margin":
        loss = cp.sum_squares(w) / 2 + C * loss
    return cp.Problem(cp.Minimize(loss))


def _fit_cvxopt(formulation: str, X: Any, y: Array, sample_weight: Array | None = None) -> Point:
    """The primal QP in (w, b, slack), with sparse matrices."""
    import cvxopt

    def matrix(A: Any) -> Any:
        A = A.tocoo()
        return cvxopt.spmatrix(A.data, A.row.tolist(), A.col.tolist(), A.shape)

    n, d = X.shape
    P = sp.diags_array(np.r_[np.ones(d), np.zeros(1 + n)])
    q = np.r_[np.zeros(d + 1), np.full(n, C) * (1.0 if sample_weight is None else sample_weight)]
    signed = sp.diags_array(y) @ sp.hstack([sp.csr_array(X), np.ones((n, 1))])
    G = -sp.block_array([[signed, sp.eye_array(n)], [None, sp.eye_array(n)]])
    h = np.r_[-np.ones(n), np.zeros(n)]
    answer = cvxopt.solvers.qp(
        matrix(P), cvxopt.matrix(q), matrix(G), cvxopt.matrix(h), options={"show_progress": False}
    )
    x = np.ravel(answer["x"])
    return x[:d], float(x[d])


def _read_point(estimator: Any, X: Any, y: Array) -> Point:
    b = np.squeeze(estimator.intercept_)
    if not hasattr(estimator, "kernel"):
        return np.squeeze(estimator.coef_), b
    # Not coef_: on sparse data intelex's lacks the last columns if no support vector uses them.
    dual = estimator.dual_coef_
    c = np.zeros((dual.shape[0], len(y)))
    c[:, estimator.support_] = dual.toarray() if sp.issparse(dual) else dual
    if len(c) > 1:
        # In LIBSVM's pairs the smaller label is the positive one.
        return _unpack_pairs(-c, y), -b
    return c[0] if estimator.kernel == "rbf" else c[0] @ X, b


def _read_nystroem_point(fitted: Any, X: Any, y: Array) -> Point:
    features, (w, b) = fitted[0], _read_point(fitted[1], X, y)
    return (features.components_, features.normalization_.T @ w), b


def _unpack_pairs(c: Array, y: Array) -> list[Array]:
    """LIBSVM gives each row a coefficient against each class but its own, in their order."""
    pairs = combinations(range(len(c) + 1), 2)
    return [
        np.where(signs > 0, c[smaller, rows], c[larger - 1, rows])
        for (smaller, larger), (rows, signs) in zip(pairs, split_classes(y, "ovo"), strict=True)
    ]


def _read_best_point(search: Any, X: Any, y: Array) -> Point:
    return _read_point(search.best_estimator_, X, y)


def _as_returned(point: Point, X: Any, y: Array) -> Point:
    return point


_PENALISED = "It penalises the intercept, so it solves a slightly different problem."
PEERS = {
    "SVC": Peer(
        "sklearn.svm",
        partial(_fit_libsvm, "sklearn.svm"),
        _read_point,
        "scikit-learn's SVC or SVR (LIBSVM).",
    ),
    "LinearSVC": Peer(
        "sklearn.svm", _fit_liblinear, _read_point, f"LIBLINEAR with the same loss. {_PENALISED}"
    ),
    "Nystroem+LinearSVC": Peer(
        "sklearn.svm",
        _fit_nystroem,
        _read_nystroem_point,
        f"scikit-learn's Nystroem on svmkit's landmarks, then LIBLINEAR's hinge. {_PENALISED}",
    ),
    "ReHLine": Peer(
        "rehline",
        _fit_rehline,
        _read_point,
        f"plq_Ridge_Classifier with the same loss. {_PENALISED}",
    ),
    "intelex": Peer(
        "sklearnex.svm",
        partial(_fit_libsvm, "sklearnex.svm"),
        _read_point,
        "scikit-learn-intelex's SVC or SVR (oneDAL).",
        "intel",
    ),
    PLAIN_CVXPY: Peer(
        "cvxpy", _fit_cvxpy, _as_returned, "The problem as stated, in cvxpy, solved by Clarabel."
    ),
    "plain-cvxopt": Peer(
        "cvxopt",
        _fit_cvxopt,
        _as_returned,
        "The primal QP with sparse matrices, in cvxopt.solvers.qp.",
    ),
    "Ridge": Peer("sklearn.linear_model", _fit_ridge, _read_point, "Ridge, on the labels ±1."),
    "LogisticRegression": Peer(
        "sklearn.linear_model", _fit_logistic, _read_point, "scikit-learn's LogisticRegression."
    ),
    "GridSearchCV": Peer(
        "sklearn.svm",
        _fit_grid_search,
        _read_best_point,
        "GridSearchCV of SVC or LinearSVC, with a refit.",
    ),
    EARLIER: Peer(
        "svmkit", _fit_earlier_svmkit, _as_returned, "The default fit of another checkout."
    ),
}
