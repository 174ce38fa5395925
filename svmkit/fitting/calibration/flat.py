"""What to say when calibration loses what a model's scores tell apart."""

import math

import numpy as np

from svmkit.base.types import Matrix
from svmkit.base.wording import quote_all
from svmkit.data.given.labels import label_list
from svmkit.model import FittedModel

_WAY_BACK = "A fit without probabilities keeps the labels that follow the scores."


class FlatCalibrationWarning(UserWarning):
    """The probabilities do not tell classes apart, although the model's scores vary.

    That happens when the scores of held-out rows say little about their class.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> import warnings
        >>> X, y = [[k] for k in range(12)], [0, 1] * 6
        >>> formulation = SoftMargin(kernel=svmkit.kernels.RBF(gamma=1.0))
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     model = svmkit.fit(formulation, X, y, probability=True)
        >>> caught[0].category.__name__, model.predict_proba([[0]]).round(2)
        ('FlatCalibrationWarning', array([[0.5, 0.5]]))
    """


def describe_flat_slopes(model: FittedModel) -> str:
    """Empty if no slope is 0. A function with w = 0 has a warning of its own."""
    assert model.calibration is not None
    parts, slopes = model.keyed_parts, model.calibration.slopes
    # The functions under a softmax share one slope.
    pairs = zip(parts.items(), slopes[: len(parts)], strict=True)
    flat = [key for (key, part), slope in pairs if not slope and part.margin != math.inf]
    if not flat:
        return ""
    effect = "every row gets the same probabilities"
    if slopes.any():
        effect = f"every row gets the same odds within the pairs {quote_all(flat)}"
    return (
        f"The calibration has a slope of 0, so {effect}: the scores of held-out rows did not rise "
        f"with their class. Try more rows, or other parameters. {_WAY_BACK}"
    )


def describe_lost_classes(model: FittedModel, X: Matrix) -> str:
    """Empty unless only the calibration gives all the training rows X one label."""
    labels = np.asarray(model.predict(X))
    if (labels != labels[0]).any():
        return ""
    by_scores = np.asarray(model.without_probabilities().predict(X))
    if (by_scores == by_scores[0]).all():
        return ""
    return (
        f"With probabilities, {label_list(labels[:1])[0]!r} is the likeliest class in every "
        f"training row, although the scores favour others in some. {_WAY_BACK}"
    )
