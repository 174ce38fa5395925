"""Feature selection with the L1 penalty: how few of 30 measurements does a diagnosis need?

Run it to write feature_selection.png to the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import svmkit
from svmkit.formulations import L1SoftMargin, SoftMargin

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X, X_rest, y, y_rest = train_test_split(X, y, train_size=0.5, stratify=y, random_state=0)
# The penalty compares weights, so the features need one scale. Only training rows may set it.
X, X_rest = ((part - X.mean()) / X.std() for part in (X, X_rest))
X_choose, X_test, y_choose, y_test = train_test_split(
    X_rest, y_rest, train_size=0.5, stratify=y_rest, random_state=0
)

path = svmkit.regularization_path(L1SoftMargin(), X, y, "C", values=np.geomspace(0.01, 3, 12))
table = path.frame.assign(accuracy=[model.score(X_choose, y_choose) for model in path.models])
print(table[["C", "n_nonzero", "accuracy"]].round(3).to_string(index=False))

# The fewest features within a point of the best accuracy. Unused weights are exactly 0.
good = table[table.accuracy >= table.accuracy.max() - 0.01]
chosen = path.models[good.n_nonzero.idxmin()]
selected = list(X.columns[chosen.w != 0])
accuracy = chosen.score(X_test, y_test)
accuracy_of_all = svmkit.fit(SoftMargin(), X, y).score(X_test, y_test)
print(f"C = {chosen.formulation.C:.3g} keeps {len(selected)} features: {', '.join(selected)}")
print(f"Test accuracy {accuracy:.3f}; the C-SVM on all 30 features has {accuracy_of_all:.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.2), layout="constrained")
path.plot(ax=left)
path.plot("n_nonzero", ax=right)
figure.savefig("feature_selection.png")
