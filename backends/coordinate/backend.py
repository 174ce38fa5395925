"""The backend that offers svmkit's own methods."""

from collections.abc import Collection

from svmkit.backends.coordinate.kernel.pairwise import Pairwise
from svmkit.backends.coordinate.linear.methods import OnMultipliers, OnWeights
from svmkit.backends.method_backend import MethodBackend
from svmkit.base.checks import check_number


class Coordinate(MethodBackend):
    """svmkit's own solver, which moves one or two variables at a time. Its name is "coordinate".

    It works on the rows of an SVM themselves, so `fit` takes it and `solve` does not. Its loops are
    compiled on first use.

    Args:
        **settings: Only `cache_size`, the megabytes that a fit may spend on kernel values.

    Raises:
        DataError: For another setting, or a `cache_size` below 1.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> backend = svmkit.backends.Coordinate(cache_size=100)
        >>> X, y = svmkit.datasets.two_blobs()
        >>> svmkit.plan(SoftMargin(kernel="rbf"), X, y, backend).routes[0]
        ('pairwise',)
    """

    name = "coordinate"
    package = "svmkit"
    methods = (Pairwise, OnMultipliers, OnWeights)

    def __init__(self, **settings: float) -> None:
        super().__init__(**settings)
        if "cache_size" in settings:
            check_number("cache_size", settings["cache_size"], low=1.0, closed=True)

    def options(self) -> Collection[str]:
        return ("cache_size",)
