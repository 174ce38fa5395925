"""scikit-learn's SVM classes, with certified answers: `from svmkit.svm import SVC`.

They have its parameters, defaults, signs and fitted attributes, and add `backend` and `model_`.
"""

# The linear classes solve scikit-learn's problems, so its bound on C holds for them.
from sklearn.svm import l1_min_c

from svmkit.svm.classifiers import SVC, NuSVC
from svmkit.svm.linear import LinearSVC, LinearSVR
from svmkit.svm.one_class import OneClassSVM
from svmkit.svm.regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]
