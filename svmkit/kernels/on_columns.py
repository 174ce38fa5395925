"""A kernel on some of the columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Kernel, Wrapper


@dataclass(frozen=True)
class OnColumns(Wrapper):
    """A kernel that sees only some columns. Sums and products of these join several views of a row.

    Args:
        base: A kernel. Its gamma="scale" or "auto" refers to these columns alone.
        columns: Their positions in X, from 0.

    Raises:
        DataError: If the positions are not distinct whole numbers, or `base` is precomputed or
            takes no rows. When it is used, if X lacks one of the columns.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import RBF, Linear, OnColumns
        >>> kernel = OnColumns(RBF(1.0), [0]) + OnColumns(Linear(), [1, 2])
        >>> X = np.array([[0.0, 1.0, 0.0], [1.0, 2.0, 2.0]])
        >>> kernel(X, X).round(2)
        array([[2.  , 2.37],
               [2.37, 9.  ]])
    """

    base: Kernel
    columns: Sequence[int]
    name = "columns"
    # Rows that differ only in other columns are alike to it, and it names columns by position.
    rotation_invariant = ignores_empty_columns = strictly_definite = False

    def __post_init__(self) -> None:
        super().__post_init__()
        given = np.array(self.columns, dtype=object)
        positions = given.tolist() if given.ndim == 1 else []
        are_whole = all(type(each) is int or isinstance(each, np.integer) for each in positions)
        if not (positions and are_whole and min(positions) >= 0):
            raise DataError(
                f"columns must list positions from 0, such as [0, 1, 2], not {self.columns!r:.80}."
            )
        if len(set(positions)) < len(positions):
            raise DataError(f"columns names a column twice: {self.columns!r:.80}.")
        object.__setattr__(self, "columns", tuple(map(int, positions)))

    def _select(self, X: Matrix) -> Matrix:
        if (last := max(self.columns)) >= X.shape[1]:
            raise DataError(
                f"OnColumns names column {last}, counted from 0, but X has {X.shape[1]} columns."
            )
        return X[:, list(self.columns)]

    def check_input(self, X: Matrix) -> None:
        self.base.check_input(self._select(X))

    def adapt_to(self, X: Matrix, weight: Array) -> Self:
        return replace(self, base=self.base.adapt_to(self._select(X), weight))

    def value_cost(self, X: Matrix) -> float:
        return self.base.value_cost(self._select(X))

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return self.base(self._select(X), self._select(landmarks))

    def fill(self, out: Array, X: Matrix, landmarks: Matrix) -> None:
        self.base.fill(out, self._select(X), self._select(landmarks))

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return self.base.diagonal(self._select(X), self._select(landmarks))

    def hidden_sizes(self, landmarks: Matrix) -> Array:
        return self.base.hidden_sizes(self._select(landmarks))

    def _product(self, landmarks: Matrix, coefficients: Matrix) -> Callable[[Matrix], Array]:
        product = self.base._product(self._select(landmarks), coefficients)
        return lambda X: product(self._select(X))

    def sized_product(
        self, landmarks: Matrix, coefficients: Matrix
    ) -> Callable[[Matrix], tuple[Array, float]]:
        product = self.base.sized_product(self._select(landmarks), coefficients)
        return lambda X: product(self._select(X))

    def term_sizes(self, landmarks: Matrix, sizes: Matrix) -> Callable[[Matrix], Array]:
        measure = self.base.term_sizes(self._select(landmarks), sizes)
        return lambda X: measure(self._select(X))
