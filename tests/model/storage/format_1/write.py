"""Writes this folder's models, and what each one held, with the svmkit of commit f47a116.

PYTHONPATH=CHECKOUT_OF_THAT_COMMIT python write.py
"""

import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.model import Scaling

ATTRIBUTES = ("w", "b", "objective", "margin", "alpha", "slack", "support", "classes", "route")
ATTRIBUTES += ("backend", "b_interval", "multipliers")
FIGURES = ("objective", "bound", "gap", "primal_residual", "dual_residual", "tol", "passed")

random = np.random.default_rng(0)
X = random.normal(size=(24, 3)).round(3)
f = X @ [1.0, -2.0, 0.5] + random.normal(size=24).round(3)
y, three = f > 0, np.array(["a", "b", "c"])[np.digitize(f, [-1, 1])]


class Built(F.Formulation):
    def build(self, X, y):
        return F.SoftMargin(0.5).build(X, y)

    def __repr__(self):
        return "Built()"


def describe(model, rows):
    """Everything that the released manual says a model has."""
    found = {name: getattr(model, name, None) for name in ATTRIBUTES}
    found |= {f"certificate.{name}": getattr(model.certificate, name) for name in FIGURES}
    found |= {"formulation": repr(model.formulation), "scores": model.decision_function(rows)}
    found |= {"predictions": model.predict(rows), "attempts": len(getattr(model, "attempts", ()))}
    return json.loads(json.dumps(found, default=lambda array: array.tolist()))


def rows_for(name):
    return X @ X.T if name == "precomputed" else X


def fit_all():
    scaling = Scaling.fitted("range", X)
    bounded = F.Regularized(F.ElasticNet(0.3), F.SquaredHinge(2), [F.Bounds(lb=-1)])
    return {
        "constrained": svmkit.fit(bounded, X + 50, y, "clarabel"),
        "pairs": svmkit.fit(F.NuSoftMargin(0.3, kernel="rbf"), sp.csr_array(X), three),
        "rest": svmkit.fit(F.GammaSoftMargin(), X, three, multiclass="ovr"),
        "regression": svmkit.fit(F.EpsilonSVR(kernel="poly"), scaling(X), f).with_input(scaling),
        "one-class": svmkit.fit(F.OneClass(0.3, kernel="rbf"), X + 0.1),
        "precomputed": svmkit.fit(F.SoftMargin(kernel="precomputed"), X @ X.T, y),
        "as-built": svmkit.fit(Built(), X, y),
    }


if __name__ == "__main__":
    folder, models = Path(__file__).parent, fit_all()
    for name, model in models.items():
        model.save(folder / f"{name}.svm")
    held = {name: describe(model, rows_for(name)) for name, model in models.items()}
    (folder / "held.json").write_text(json.dumps(held) + "\n")
