"""Max-t, the slack LP and the γ soft margin (Boyd and Vandenberghe, 8.6), beside scikit-learn.

Run it to write linear_discrimination.png to the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.svm import SVC

import svmkit
from svmkit import plots
from svmkit.datasets import overlapping, separable
from svmkit.formulations import GammaSoftMargin, RobustDiscrimination, SlackLP, SoftMargin

np.set_printoptions(precision=7, suppress=True)
figure, axes = plt.subplots(2, 3, figsize=(13, 8), layout="constrained")

# Separable classes have a thickest slab.
X, y = separable()
thickest = svmkit.fit(RobustDiscrimination(), X, y)
print(f"max-t: w = {thickest.w}, b = {thickest.b:.7f}, t = {thickest.margin:.7f}")
plots.boundary(thickest, X, y, ax=axes[0, 0])

# Overlapping classes have none, and the error carries the proof.
X, y = overlapping()
try:
    svmkit.fit(RobustDiscrimination(), X, y)
except svmkit.NotSeparableError as error:
    print(f"not separable: {error.point} is a weighted mean of either class")
    plots.not_separable(error, X, y, ax=axes[0, 1])

# So rows may fall short, at a price. A smaller γ buys a wider slab.
least_slack = svmkit.fit(SlackLP(), X, y)
narrow = svmkit.fit(GammaSoftMargin(gamma=0.4), X, y)
wide = svmkit.fit(GammaSoftMargin(gamma=0.05), X, y)
for model in (least_slack, narrow, wide):
    print(f"{model.formulation}: w = {model.w}, b = {model.b:.7f}")

# scikit-learn squares the norm. Its C for the same model is γ‖w‖, and not 1 - γ.
C = wide.equivalent(SoftMargin).C
same = SVC(kernel="linear", C=C, tol=1e-9).fit(X, y)
other = SVC(kernel="linear", C=1 - 0.05, tol=1e-9).fit(X, y)
for svc in (same, other):
    print(f"SVC(C={svc.C:.7g}): w = {svc.coef_[0]}, b = {svc.intercept_[0]:.7f}")

squared = svmkit.fit(SoftMargin(C=0.95), X, y)
plots.side_by_side([least_slack, narrow, wide, squared], X, y, ax=axes.flat[2:])
figure.savefig("linear_discrimination.png")
