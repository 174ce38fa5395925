"""Generated data: the three worked examples, and the standard set of the benchmarks."""

import numpy as np

from svmkit.base.checks import check_whole_number
from svmkit.base.memory import require_memory
from svmkit.base.types import Array

_DRAWN_ENTRIES = 2**18
_POSITIVE_SHARE, _LEAST_MARGIN = 0.4, 0.1


def two_blobs() -> tuple[Array, Array]:
    """Make ten points of class 0 about (-2, -2), then ten of class 1 about (2, 2).

    Returns:
        X of shape (20, 2) and y of shape (20,), the same at every call.

    Examples:
        >>> import svmkit
        >>> X, y = svmkit.datasets.two_blobs()
        >>> X[y == 1].mean(axis=0).round()
        array([2., 2.])
    """

    def blob(centre: float, *seeds: int) -> Array:
        return np.column_stack([np.random.RandomState(s).normal(centre, 0.5, 10) for s in seeds])

    return np.vstack([blob(-2, 42, 1337), blob(2, 271, 314)]), np.repeat([0, 1], 10)


def separable() -> tuple[Array, Array]:
    """Make two sheared clouds of 100 points in the plane that a line separates.

    Returns:
        X of shape (200, 2) and y of shape (200,), class 1 and then 0, the same at every call.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HardMargin
        >>> X, y = svmkit.datasets.separable()
        >>> svmkit.fit(HardMargin(), X, y).score(X, y)
        1.0
    """
    return _clouds(seed=8, reach=2.0)


def overlapping() -> tuple[Array, Array]:
    """Make two sheared clouds of 100 points in the plane that no line separates.

    Returns:
        X of shape (200, 2) and y of shape (200,), class 1 and then 0, the same at every call.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.overlapping()
        >>> svmkit.fit(SoftMargin(), X, y).score(X, y)
        0.99
    """
    return _clouds(seed=2, reach=np.inf)


def _clouds(seed: int, reach: float) -> tuple[Array, Array]:
    random = np.random.RandomState(seed)
    shears = [random.rand(2, 2) for _ in range(2)]
    blocks = [random.randn(100, 2).clip(-reach, reach) for _ in range(2)]
    X = np.vstack([[1, 1] + blocks[0] @ shears[0], [3, 1] + blocks[1] @ shears[1]])
    return X, np.repeat([1, 0], 100)


def correlated(n: int, d: int, seed: int = 0, separable: bool = False) -> tuple[Array, Array]:
    """Make two classes of any size with correlated features, as the benchmarks use.

    Each row is standard normal plus y times one random unit vector u, multiplied by a matrix with
    singular values log-spaced from 1 to 0.1.

    Args:
        n: The number of rows, 2 or more.
        d: The number of features, 1 or more.
        seed: The seed of the random numbers.
        separable: Whether rows are first mirrored along u where that is needed for y·(x·u) ≥ 0.1.

    Returns:
        X of shape (n, d), and y of shape (n,) with labels ±1 of which 40% are positive.

    Raises:
        DataError: If n or d is out of its range.
        TooLargeError: If X would not fit in memory.

    Examples:
        >>> import svmkit
        >>> X, y = svmkit.datasets.correlated(n=50, d=3)
        >>> X.shape, int((y == 1).sum())
        ((50, 3), 20)
    """
    check_whole_number("n", n, least=2)
    check_whole_number("d", d, least=1)
    require_memory(8.0 * (n + 4 * d) * d, f"A data set of {n:,} x {d:,}", "Lower n or d.")
    random = np.random.default_rng(seed)
    direction = random.standard_normal(d)
    direction /= np.linalg.norm(direction)
    left, right = (np.linalg.qr(random.standard_normal((d, d))).Q for _ in range(2))
    mixing = left * np.logspace(0, -1, d) @ right
    y = random.permutation(np.where(np.arange(n) < round(_POSITIVE_SHARE * n), 1, -1))
    X, height = np.empty((n, d)), max(_DRAWN_ENTRIES // d, 1)
    # Block by block, so that X is never held twice.
    for start in range(0, n, height):
        signs = y[start : start + height]
        block = random.standard_normal((len(signs), d)) + np.outer(signs, direction)
        if separable:
            shortfall = np.maximum(_LEAST_MARGIN - signs * (block @ direction), 0.0)
            block += np.outer(2 * shortfall * signs, direction)
        np.matmul(block, mixing, out=X[start : start + height])
    return X, y
