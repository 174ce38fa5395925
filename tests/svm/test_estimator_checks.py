"""scikit-learn's checks of its estimator contract."""

import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmkit import svm


@parametrize_with_checks([getattr(svm, name)() for name in svm.__all__ if name[0].isupper()])
def test_contract(estimator, check, monkeypatch):
    # Without this, scikit-learn skips its array API check.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    name, is_nu_svc = check.func.__name__, isinstance(estimator, svm.NuSVC)
    # scikit-learn's own classes fail the checks that are singled out here, for the same reasons.
    if name.startswith("check_sample_weight_equivalence") and hasattr(estimator, "gamma"):
        # "scale" ignores the weights, and these weights allow no ν as large as the default.
        estimator = clone(estimator).set_params(gamma="auto", **({"nu": 0.1} if is_nu_svc else {}))
    if name == "check_class_weight_classifiers" and is_nu_svc:
        with pytest.raises(UserWarning, match="class_weight has no effect"):
            check(estimator)
    else:
        check(estimator)
