import cvxpy as cp
from sklearn import linear_model, svm

import svmkit


@svmkit.from_cvxpy
def Pinball(X, y, w, b, C=1.0):
    r = 1 - cp.multiply(y, X @ w + b)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(cp.maximum(r, -0.1 * r))))


svms = {"mine": Pinball(), "C-SVM": "soft-margin", "LS-SVM": "least-squares"}
methods = {name: svmkit.Tuned(each, {"C": [0.01, 0.1, 1]}, cv=3) for name, each in svms.items()}
methods |= {"SVC": svm.SVC(), "logit": linear_model.LogisticRegression()}
data = {name: name for name in ("breast_cancer", "iris", "wine", "overlapping")}
data |= {f"{d} features": svmkit.datasets.correlated(200, d, seed=d) for d in (5, 10, 20, 40)}
options = {"cv": 5, "scale": "standard", "scoring": ["accuracy", "f1_macro"], "control": "mine"}
studies = {}
for p in (0, 0.1, 0.3):
    studies[p] = svmkit.compare_datasets(data, methods, corrupt=svmkit.label_noise(p), **options)
    for what in ("accuracy", "f1_macro", "time", "tests"):
        studies[p].to_latex(f"{what}-{p}.tex", what=what)
svmkit.plots.studies(studies, "label noise")[0].figure.savefig("paper.png")
