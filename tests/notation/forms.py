"""Formulations in cvxpy notation that have a built-in twin."""

import cvxpy as cp

import svmkit


def hinge(X, y, w, b):
    return cp.pos(1 - cp.multiply(y, X @ w + b))


@svmkit.from_cvxpy
def Soft(X, y, w, b, sample_weight, C=1.0):
    """The C-SVM."""
    xi = cp.Variable(len(y), nonneg=True, name="xi")
    cost = cp.sum_squares(w) / 2 + C * sample_weight @ xi
    return cp.Problem(cp.Minimize(cost), [cp.multiply(y, X @ w + b) >= 1 - xi])


@svmkit.from_cvxpy
def Costly(X, y, w, b, cost, C=1.0):
    """The C-SVM, with weights as side data."""
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cost @ hinge(X, y, w, b)))


@svmkit.from_cvxpy
def Thickest(X, y, w, b):
    t = cp.Variable(name="t")
    return cp.Problem(cp.Maximize(t), [cp.multiply(y, X @ w + b) >= t, cp.norm(w) <= 1])


@svmkit.from_cvxpy(task="regression")
def Tube(X, y, w, b, C=1.0, epsilon=0.1):
    loss = cp.sum(cp.pos(cp.abs(y - X @ w - b) - epsilon))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss))


@svmkit.from_cvxpy(task="one-class")
def Novelty(X, y, w, b, nu=0.5):
    cost = cp.sum_squares(w) / 2 + nu * len(y) * b + cp.sum(cp.pos(-(X @ w + b)))
    return cp.Problem(cp.Minimize(cost))


@svmkit.from_cvxpy(task="multiclass")
def Joint(X, y, w, b, C=1.0):
    own = 1.0 * (y[:, None] == range(w.shape[1]))
    f = X @ w + cp.reshape(b, (1, -1), order="C")
    loss = cp.max(f + 1 - own, axis=1) - cp.sum(cp.multiply(own, f), axis=1)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(loss)), [cp.sum(b) == 0])
