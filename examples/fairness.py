"""A fairness constraint: bound the covariance between the score and a protected attribute.

That covariance is linear in w, so it is one `LinearConstraint`. The data is simulated. Run it to
write fairness.png to the current folder.
"""

import numpy as np
import pandas as pd

import svmkit
from svmkit import plots
from svmkit.formulations import LinearConstraint, SoftMargin

# The group is not a feature, but the postcode gives it away, and past decisions favoured it.
random = np.random.default_rng(0)
n = 600
group = random.random(n) < 0.5
X = pd.DataFrame({"skill": random.normal(size=n), "postcode": random.normal(2 * group - 1, 0.6)})
y = np.where(X.skill + 1.4 * (group - 0.5) + random.normal(0, 0.4, n) > 0, "accept", "reject")

# cov(group, f(x)) = covariance · w
covariance = (group - group.mean()) @ X.to_numpy() / n
models = {"no constraint": svmkit.fit(SoftMargin(), X, y)}
for limit in (0.2, 0.0):
    fair = SoftMargin(constraints=LinearConstraint(covariance, -limit, limit))
    models[f"|covariance| ≤ {limit}"] = svmkit.fit(fair, X, y)


def figures(model):
    accepted = model.predict(X) == "accept"
    return {
        "covariance": covariance @ model.w,
        "gap in acceptance": accepted[group].mean() - accepted[~group].mean(),
        "accuracy": model.score(X, y),
        "objective": model.objective,
        # What the objective would gain for each unit by which the limit were relaxed.
        "price": abs(model.multipliers[0][0]) if model.multipliers else 0.0,
    }


table = pd.DataFrame({name: figures(model) for name, model in models.items()}).T
print(table.round(3).to_string())
plots.side_by_side(models, X, y)[0].figure.savefig("fairness.png")
