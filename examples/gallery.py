"""Published SVMs in cvxpy notation. Each is a formulation like any other.

    svmkit fit sonar.csv -f examples/gallery.py:Wasserstein:radius=0.05 -o model.svm

Run this file to compare those that need nothing but rows and labels, and to tune the ranking SVM.
"""

import cvxpy as cp
import numpy as np
from scipy.sparse.csgraph import laplacian
from sklearn.neighbors import kneighbors_graph

import svmkit
from svmkit import rules


def hinge(X, y, w, b):
    return cp.pos(1 - cp.multiply(y, X @ w + b))


def list_groups(group):
    """The numbers of the rows in each group."""
    return [np.flatnonzero(group == each) for each in np.unique(group)]


def list_pairs(y, query):
    """The better and the worse row of each pair within a query."""
    return np.hstack([rows[np.argwhere(y[rows, None] > y[rows]).T] for rows in list_groups(query)])


@svmkit.from_cvxpy
def GroupLasso(X, y, w, b, sample_weight, C=1.0, groups=None):
    """Whole groups of features are dropped together; by default, each five neighbours.

    Yuan and Lin, "Model selection and estimation in regression with grouped variables", JRSS B 68,
    2006; with the hinge, Yang and Zou, Statistics and Computing 25, 2015.
    """
    if groups is None:
        groups = [slice(j, j + 5) for j in range(0, X.shape[1], 5)]
    penalty = sum(cp.norm(w[group]) for group in groups)
    return cp.Problem(cp.Minimize(penalty + C * sample_weight @ hinge(X, y, w, b)))


@svmkit.from_cvxpy
def FusedLasso(X, y, w, b, C=1.0, fusion=1.0):
    """Neighbouring features get equal weights.

    Tibshirani, Saunders, Rosset, Zhu and Knight, "Sparsity and smoothness via the fused lasso",
    JRSS B 67, 2005.
    """
    penalty = cp.norm1(w) + fusion * cp.norm1(cp.diff(w))
    return cp.Problem(cp.Minimize(penalty + C * cp.sum(hinge(X, y, w, b))))


@svmkit.from_cvxpy
def Fair(X, y, w, b, protected, C=1.0, limit=0.01):
    """The scores may covary only a little with `side["protected"]`, which is 0 or 1.

    Zafar, Valera, Gomez Rodriguez and Gummadi, "Fairness constraints: mechanisms for fair
    classification", AISTATS 2017.
    """
    covariance = (protected - protected.mean()) @ X @ w / len(y)
    cost = cp.sum_squares(w) / 2 + C * cp.sum(hinge(X, y, w, b))
    return cp.Problem(cp.Minimize(cost), [cp.abs(covariance) <= limit])


@svmkit.from_cvxpy
def Wasserstein(X, y, w, b, radius=0.01, flip_cost=1.0):
    """The mean hinge under the worst distribution within a Wasserstein ball. Labels may flip too.

    Shafieezadeh-Abadeh, Kuhn and Mohajerin Esfahani, "Regularization via mass transportation",
    JMLR 20, 2019.
    """
    price, loss = cp.Variable(name="price"), cp.Variable(len(y), nonneg=True, name="loss")
    margin = cp.multiply(y, X @ w + b)
    constraints = [1 - margin <= loss, 1 + margin - flip_cost * price <= loss, cp.norm(w) <= price]
    return cp.Problem(cp.Minimize(radius * price + cp.sum(loss) / len(y)), constraints)


@svmkit.from_cvxpy
def Pinball(X, y, w, b, C=1.0, tau=0.5):
    """Rows beyond the margin cost a little too, which makes the model insensitive to noise.

    Huang, Shi and Suykens, "Support vector machine classifier with pinball loss", IEEE TPAMI 36,
    2014.
    """
    r = 1 - cp.multiply(y, X @ w + b)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(cp.maximum(r, -tau * r))))


@svmkit.from_cvxpy
def Ellipsoidal(X, y, w, b, axes, C=1.0):
    """Each row may lie anywhere in an ellipsoid, whose half-axes are its row of `side["axes"]`.

    Shivaswamy, Bhattacharyya and Smola, "Second order cone programming approaches for handling
    missing and uncertain data", JMLR 7, 2006.
    """
    slack = cp.Variable(len(y), nonneg=True, name="slack")
    worst_move = cp.norm(axes @ cp.diag(w), axis=1)
    margins = cp.multiply(y, X @ w + b) >= 1 - slack + worst_move
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(slack)), [margins])


@svmkit.from_cvxpy
def MinimaxProbability(X, y, w, b, ridge=1e-3):
    """The least chance of an error over all distributions with the classes' means and covariances.

    Lanckriet, El Ghaoui, Bhattacharyya and Jordan, "A robust minimax approach to classification",
    JMLR 3, 2002.
    """
    means, spreads = [], []
    for rows in (X[y < 0], X[y > 0]):
        means.append(rows.mean(axis=0))
        deviations = (rows - means[-1]) @ w / np.sqrt(len(rows))
        spreads.append(cp.norm(cp.hstack([deviations, np.sqrt(ridge) * w])))
    problem = cp.Problem(cp.Minimize(sum(spreads)), [(means[1] - means[0]) @ w == 1])
    return problem, rules.Linear(w, -means[0] @ w - spreads[0] / sum(spreads))


@svmkit.from_cvxpy
def SupportMatrix(X, y, w, b, C=1.0, tau=1.0, height=2):
    """Each row is a picture of this height, and the weights are a matrix of low rank.

    Luo, Xie, Zhang and Li, "Support matrix machines", ICML 2015.
    """
    W = cp.reshape(w, (height, X.shape[1] // height), order="C")
    penalty = cp.sum_squares(w) / 2 + tau * cp.normNuc(W)
    return cp.Problem(cp.Minimize(penalty + C * cp.sum(hinge(X, y, w, b))))


@svmkit.from_cvxpy(points="universum")
def Universum(X, y, w, b, universum=None, C=1.0, C_universum=0.5, epsilon=0.1):
    """Points that belong to neither class should score near 0.

    Weston, Collobert, Sinz, Bottou and Vapnik, "Inference with the Universum", ICML 2006.
    """
    contradiction = cp.sum(cp.pos(cp.abs(universum @ w + b) - epsilon))
    loss = C * cp.sum(hinge(X, y, w, b)) + C_universum * contradiction
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss))


@svmkit.from_cvxpy(points="unlabelled")
def Laplacian(X, y, w, b, unlabelled=None, C=1.0, smoothness=0.01, gamma=1.0, neighbours=6):
    """Near rows, labelled or not, should get near scores.

    Belkin, Niyogi and Sindhwani, "Manifold regularization: a geometric framework for learning from
    labeled and unlabeled examples", JMLR 7, 2006.
    """
    rows = X if unlabelled is None else np.vstack([X, unlabelled])
    graph = kneighbors_graph(rows, min(neighbours, len(rows) - 1), mode="distance")
    graph.data = np.exp(-gamma * graph.data**2)
    form = rows.T @ (laplacian((graph + graph.T) / 2) @ rows)
    roughness = cp.quad_form(w, (form + form.T) / 2, assume_PSD=True)
    cost = cp.sum_squares(w) / 2 + smoothness * roughness + C * cp.sum(hinge(X, y, w, b))
    return cp.Problem(cp.Minimize(cost))


@svmkit.from_cvxpy(task="regression")
def Ranking(X, y, w, b, query, C=1.0):
    """Within each `side["query"]`, a row with a larger target should score higher by 1.

    Joachims, "Optimizing search engines using clickthrough data", KDD 2002.
    """
    better, worse = list_pairs(y, query)
    loss = cp.sum(cp.pos(1 - (X[better] - X[worse]) @ w))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss))


def concordance(model, X, y, query):
    """A scorer for `Ranking`: the share of the pairs within a query that are in the right order.

    svmkit gives it the held-out rows of `side["query"]`. A tie counts half.
    """
    better, worse = list_pairs(y, query)
    scores = model.predict(X)
    return np.mean(np.sign(scores[better] - scores[worse]) + 1) / 2 if len(better) else np.nan


@svmkit.from_cvxpy
def MultiTask(X, y, w, b, tasks=2, C=1.0, coupling=1.0):
    """The last columns of X mark each row's task, whose weights are shared ones plus its own.

    Evgeniou and Pontil, "Regularized multi-task learning", KDD 2004.
    """
    d = X.shape[1] - tasks
    own = cp.Variable((d, tasks), name="own")
    f = X @ w + b + cp.sum(cp.multiply(X[:, :d] @ own, X[:, d:]), axis=1)
    penalty = cp.sum_squares(w) / 2 + coupling * cp.sum_squares(own) / 2
    problem = cp.Problem(cp.Minimize(penalty + C * cp.sum(cp.pos(1 - cp.multiply(y, f)))))
    # A task's own part is a product of two columns of X, so the rule is quadratic.
    identity = np.eye(X.shape[1])
    return problem, rules.Quadratic(identity[:, :d] @ own @ identity[d:], w, b)


@svmkit.from_cvxpy
def KnowledgeBased(X, y, w, b, knowledge=(), C=1.0, trust=10.0):
    """For each (B, h, label) in `knowledge`, all x with Bx ≤ h should lie on that label's side.

    Fung, Mangasarian and Shavlik, "Knowledge-based support vector machine classifiers", NIPS 2002.
    """
    cost = cp.norm1(w) + C * cp.sum(hinge(X, y, w, b))
    for B, h, label in knowledge:
        # By Farkas' lemma the claim holds if some u ≥ 0 makes both of these terms 0.
        u = cp.Variable(len(h), nonneg=True)
        cost += trust * (cp.norm1(B.T @ u + label * w) + cp.pos(h @ u - label * b + 1))
    return cp.Problem(cp.Minimize(cost))


@svmkit.from_cvxpy
def PowerDWD(X, y, w, b, C=1.0, q=1.5):
    """Distance-weighted discrimination with the power q of the distances, in power cones.

    Wang and Zou, "Another look at distance-weighted discrimination", JRSS B 80, 2018.
    """
    slack, cost = cp.Variable(len(y), nonneg=True, name="slack"), cp.Variable(len(y), name="cost")
    distance = cp.multiply(y, X @ w + b) + slack
    is_at_least_power = cp.PowCone3D(cost, distance, np.ones(len(y)), 1 / (1 + q))
    return cp.Problem(cp.Minimize(cp.sum(cost + C * slack)), [is_at_least_power, cp.norm(w) <= 1])


@svmkit.from_cvxpy(task="multiclass")
def Multinomial(X, y, w, b, C=1.0):
    """Sparse multinomial logistic regression, in exponential cones.

    Krishnapuram, Carin, Figueiredo and Hartemink, "Sparse multinomial logistic regression: fast
    algorithms and generalization bounds", IEEE TPAMI 27, 2005.
    """
    f = X @ w + cp.outer(np.ones(len(y)), b)
    loss = cp.sum(cp.log_sum_exp(f, axis=1) - f[np.arange(len(y)), y])
    return cp.Problem(cp.Minimize(cp.sum(cp.abs(w)) + C * loss), [cp.sum(b) == 0])


@svmkit.from_cvxpy(task="one-class")
def DataDescription(X, y, w, b, nu=0.2):
    """The smallest ball, with centre w, that leaves out at most a share nu of the rows.

    Tax and Duin, "Support vector data description", Machine Learning 54, 2004.
    """
    # With level = R² - ‖w‖², the distances are linear in the variables.
    level = cp.Variable(name="level")
    outside = cp.pos((X**2).sum(axis=1) - 2 * X @ w - level)
    squared_radius = level + cp.sum_squares(w)
    problem = cp.Problem(cp.Minimize(squared_radius + cp.sum(outside) / (nu * len(y))))
    return problem, rules.Ball(w, cp.sqrt(squared_radius))


@svmkit.from_cvxpy(local=True)
def RampLoss(X, y, w, b, C=1.0, cap=2.0):
    """The hinge levels off, so that a wrong label costs little. It is not convex.

    Collobert, Sinz, Weston and Bottou, "Trading convexity for scalability", ICML 2006.
    """
    loss = cp.sum(cp.minimum(hinge(X, y, w, b), cap))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss))


@svmkit.from_cvxpy(points="unlabelled", local=True)
def Transductive(X, y, w, b, unlabelled=None, C=1.0, C_unlabelled=0.5):
    """Unlabelled rows should lie outside the margin, on either side. It is not convex.

    Their mean score is held to the mean label, or they might all go to one side. Collobert, Sinz,
    Weston and Bottou, "Large scale transductive SVMs", JMLR 7, 2006.
    """
    f = unlabelled @ w + b
    loss = C * cp.sum(hinge(X, y, w, b)) + C_unlabelled * cp.sum(cp.pos(1 - cp.abs(f)))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [cp.mean(f) == y.mean()])


@svmkit.from_cvxpy(local=True)
def MultipleInstance(X, y, w, b, bag, C=1.0):
    """Rows have the label of their `side["bag"]`, which is positive if any of its rows is.

    A bag scores as its best row does, which is not convex. Andrews, Tsochantaridis and Hofmann,
    "Support vector machines for multiple-instance learning", NIPS 2002.
    """
    bags = list_groups(bag)
    # Repeating a row changes no maximum, and cvxpy is far quicker with one table than many lists.
    longest = max(map(len, bags))
    table = np.array([np.resize(rows, longest) for rows in bags])
    f, labels = X @ w + b, y[table[:, 0]]
    margins = cp.hstack([sign * cp.max(f[table[labels == sign]], axis=1) for sign in (-1, 1)])
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(cp.pos(1 - margins))))


if __name__ == "__main__":
    X, y = svmkit.datasets.load("breast_cancer")
    plain = [GroupLasso(), FusedLasso(), Wasserstein(), Pinball(), MinimaxProbability(), PowerDWD()]
    print(svmkit.compare(X, y, plain, backends=["auto"], scale="standard", cv=5))

    # Each run of ten patients is a query, and stays within one fold.
    X, y = svmkit.datasets.load("diabetes")
    query = np.arange(len(y)) // 10
    options = {"side": {"query": query}, "groups": query, "scoring": concordance}
    print(f"\n{svmkit.tune(Ranking(), X, y, {'C': [0.01, 1, 100, 10_000]}, **options)}")
