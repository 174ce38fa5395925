"""What a kernel is, its product with coefficients in bounded memory, and its arithmetic."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np

from svmkit.base.checks import check_number
from svmkit.base.deadline import check_deadline
from svmkit.base.errors import DataError
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array, Matrix
from svmkit.kernels.geometry import size_bound

TASK_ENTRIES = 2**20
"""About this many values of k are worth a thread's time."""
PART_LANDMARKS = 2048
"""A product takes this many landmarks at a time."""
LARGEST_RATIO = 1e6
"""A feature smaller than another by more than this keeps under four digits in a sum of squares."""
# With many landmarks a task still takes this many rows, so that its matrix products stay fast.
_FEWEST_TASK_ROWS = 1024
# The diagonal comes from square blocks, so all but one in this many of their entries are wasted.
_DIAGONAL_ROWS = 128
# A factor of a product may magnify its own rounding this much, as RBF's exponential does.
_LARGEST_MAGNIFICATION = 1e3


class Kernel(ABC):
    """A measure k(x, z) of likeness between two rows, which takes the place of x·z.

    `kernel(X, Z)` on arrays of shapes (m, d) and (n, d) gives the matrix of shape (m, n). The
    methods call Z the landmarks: the training rows that a model keeps in order to predict.

    Kernels can be added, multiplied, and scaled by a positive number. To write one, subclass this
    and define `__call__`, or wrap a function in `Custom`.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import RBF, Linear
        >>> kernel, X = 2 * RBF(gamma=1.0) + Linear(), np.array([[0.0], [1.0]])
        >>> kernel(X, X).round(2)
        array([[2.  , 0.74],
               [0.74, 3.  ]])
    """

    name: ClassVar[str]
    """Its name on the command line and in messages."""

    @abstractmethod
    def __call__(self, X: Matrix, landmarks: Matrix) -> Array: ...

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other)

    def __radd__(self, other: "Kernel | int") -> "Kernel":
        # Python's sum() starts from 0.
        return self if other == 0 else Sum(cast(Kernel, other), self)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product(self, other) if callable(other) else Multiple(other, self)

    def __rmul__(self, other: float) -> "Kernel":
        return self * other

    @property
    def shift_invariant(self) -> bool:
        """Whether moving all rows by one vector leaves its values as they are."""
        return False

    @property
    def rotation_invariant(self) -> bool:
        """Whether it sees rows only through their products and lengths."""
        return False

    @property
    def ignores_empty_columns(self) -> bool:
        """Whether, with its settings fixed, columns that are 0 in both rows may be left out."""
        return self.rotation_invariant

    @property
    def strictly_definite(self) -> bool:
        """Whether any distinct points can be separated."""
        return False

    @property
    def always_semidefinite(self) -> bool:
        """Whether its matrix is positive semidefinite on any rows, and so needs no check."""
        return False

    @property
    def draws_landmarks(self) -> bool:
        """Whether a fit works on features from a few landmarks, and on no kernel matrix."""
        return False

    @property
    def fixes_features(self) -> bool:
        """Whether its features are given one by one, and not only up to a rotation."""
        return False

    @property
    def takes_rows(self) -> bool:
        """Whether it can be called on two matrices of rows."""
        return True

    @property
    def takes_objects(self) -> bool:
        """Whether it can be called on two lists of objects."""
        return False

    @property
    def unknown_weights(self) -> tuple[int, float] | None:
        """If a fit learns the weights of its terms: their number, and the p of their norm."""
        return None

    def with_weights(self, weights: Array) -> "Kernel":
        """The kernel that has these values for its `unknown_weights`."""
        return self

    def resolves(self, ratio: float) -> bool:
        """Whether a feature still shows in k beside one that is `ratio` times larger."""
        return ratio <= LARGEST_RATIO

    def check_input(self, X: Matrix) -> None:
        """Refuse rows, or objects, on which k is not defined."""
        return

    def adapt_to(self, X: Matrix, weight: Array) -> "Kernel":
        """The kernel with settings such as gamma="scale" fixed, from rows with these weights."""
        return self

    def feature_map(self) -> "FeatureMap | None":
        """Its features, if they are finitely many and known. The settings must be fixed."""
        return None

    def compile(self) -> "Kernel":
        """The same kernel to rounding, with compiled loops if it has any. That imports Numba."""
        return self

    def value_cost(self, X: Matrix) -> float:
        """About how many multiplications one value takes on such rows; infinite if unknown."""
        return math.inf

    def fill(self, out: Array, X: Matrix, landmarks: Matrix) -> None:
        """Write k(X, landmarks) into `out`."""
        out[:] = self(X, landmarks)

    def landmarks(self, X: Matrix, numbers: Array) -> Matrix:
        """What stands in later calls for the training rows X, which have these row numbers."""
        return X

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        """k(x, x) for each training row."""
        parts = (slice(i, i + _DIAGONAL_ROWS) for i in range(0, X.shape[0], _DIAGONAL_ROWS))
        return np.concatenate([self(X[part], landmarks[part]).diagonal() for part in parts])

    def apply(self, X: Matrix, landmarks: Matrix, coefficients: Array) -> Array:
        """k(X, landmarks) @ coefficients, in bounded memory."""
        m, n = X.shape[0], landmarks.shape[0]
        if not (m and n):
            return _zeros(X, coefficients)
        product = self._product(landmarks, coefficients)
        return np.concatenate(thread_map(lambda span: product(X[span]), cut_tasks(m, n)))

    def _product(self, landmarks: Matrix, coefficients: Matrix) -> Callable[[Matrix], Array]:
        parts = _cut_landmarks(landmarks, coefficients)

        def product(X: Matrix) -> Array:
            total = _zeros(X, coefficients)
            for Z, weights in parts:
                check_deadline()
                total += self(X, Z) @ weights
            return total

        return product

    def sized_product(
        self, landmarks: Matrix, coefficients: Matrix
    ) -> Callable[[Matrix], tuple[Array, float]]:
        """X ↦ k(X, landmarks) @ coefficients, and a bound on what `term_sizes` counts for a k."""
        parts = _cut_landmarks(landmarks, coefficients)

        def product(X: Matrix) -> tuple[Array, float]:
            total, size = _zeros(X, coefficients), 0.0
            for Z, weights in parts:
                K = self(X, Z)
                total += K @ weights
                size = max(size, size_bound(K))
                # Freed now, its memory serves the next part.
                del K
            return total, size

        return product

    def term_sizes(self, landmarks: Matrix, sizes: Matrix) -> Callable[[Matrix], Array]:
        """X ↦ what a product's rounding is proportional to, for coefficients of these sizes."""
        parts = _cut_landmarks(landmarks, sizes)
        return lambda X: sum((np.abs(self(X, Z)) @ part for Z, part in parts), _zeros(X, sizes))

    def hidden_sizes(self, landmarks: Matrix) -> Array:
        """For each landmark z, the size of the terms within k(x, z), which a small value hides."""
        # Row numbers select given values, in which nothing is summed.
        if landmarks.ndim == 1 or not landmarks.shape[0]:
            return np.zeros(landmarks.shape[0])
        return np.asarray(np.abs(self.diagonal(landmarks, landmarks)))


@dataclass(frozen=True)
class Combination(Kernel):
    """A kernel made of the kernels in some of its fields, with what holds if it holds of all."""

    _part_names: ClassVar[tuple[str, ...]] = ("left", "right")

    @property
    def _parts(self) -> list[Kernel]:
        return [getattr(self, name) for name in self._part_names]

    def _map_parts(self, change: Callable[[Kernel], Kernel]) -> Self:
        return replace(self, **{name: change(getattr(self, name)) for name in self._part_names})

    def __post_init__(self) -> None:
        for part in self._parts:
            if not isinstance(part, Kernel):
                raise DataError(
                    f"{type(self).__name__} takes kernels such as RBF(), not {part!r:.60}. A "
                    "function of your own takes part as svmkit.kernels.Custom(function)."
                )
            if getattr(part, "name", None) == "precomputed":
                raise DataError(
                    f"A precomputed kernel cannot be part of {type(self).__name__}. Combine the "
                    "matrices, and pass the result as X."
                )
            if part.unknown_weights:
                raise DataError(
                    f"LearnedSum cannot be part of {type(self).__name__}. Put it outermost."
                )
        if not (self.takes_rows or self.takes_objects):
            raise DataError(f"No X suits {self!r}: one part takes rows, and the other objects.")

    @property
    def shift_invariant(self) -> bool:
        return all(part.shift_invariant for part in self._parts)

    @property
    def rotation_invariant(self) -> bool:
        return all(part.rotation_invariant for part in self._parts)

    @property
    def ignores_empty_columns(self) -> bool:
        return all(part.ignores_empty_columns for part in self._parts)

    @property
    def strictly_definite(self) -> bool:
        return all(part.strictly_definite for part in self._parts)

    @property
    def always_semidefinite(self) -> bool:
        return all(part.always_semidefinite for part in self._parts)

    @property
    def takes_rows(self) -> bool:
        return all(part.takes_rows for part in self._parts)

    @property
    def takes_objects(self) -> bool:
        return all(part.takes_objects for part in self._parts)

    def resolves(self, ratio: float) -> bool:
        return all(part.resolves(ratio) for part in self._parts)

    def check_input(self, X: Matrix) -> None:
        for part in self._parts:
            part.check_input(X)

    def adapt_to(self, X: Matrix, weight: Array) -> Kernel:
        return self._map_parts(lambda part: part.adapt_to(X, weight))

    def compile(self) -> Kernel:
        return self._map_parts(lambda part: part.compile())

    def value_cost(self, X: Matrix) -> float:
        return sum(part.value_cost(X) for part in self._parts)


class Wrapper(Combination):
    """A kernel that works on the rows which it hands to one other, its `base`."""

    _part_names = ("base",)
    base: Kernel
    takes_objects = False

    def __post_init__(self) -> None:
        if isinstance(self.base, Kernel) and not self.base.takes_rows:
            raise DataError(f"{type(self).__name__} takes a kernel on rows, not {self.base!r}.")
        super().__post_init__()


class _WeightedSum(Combination):
    """Each part makes its own products, in its own fast way."""

    @property
    def _terms(self) -> list[tuple[float, Kernel]]:
        return [(1.0, part) for part in self._parts]

    def _add_up(self, evaluate: Callable[[Kernel], Array]) -> Array:
        return np.asarray(sum(factor * evaluate(part) for factor, part in self._terms))

    def _add_functions(
        self, make: Callable[[Kernel], Callable[[Matrix], Array]]
    ) -> Callable[[Matrix], Array]:
        functions = [(factor, make(part)) for factor, part in self._terms]
        return lambda X: np.asarray(sum(factor * function(X) for factor, function in functions))

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return self._add_up(lambda part: part(X, landmarks))

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return self._add_up(lambda part: part.diagonal(X, landmarks))

    def hidden_sizes(self, landmarks: Matrix) -> Array:
        return self._add_up(lambda part: part.hidden_sizes(landmarks))

    def _product(self, landmarks: Matrix, coefficients: Matrix) -> Callable[[Matrix], Array]:
        return self._add_functions(lambda part: part._product(landmarks, coefficients))

    def term_sizes(self, landmarks: Matrix, sizes: Matrix) -> Callable[[Matrix], Array]:
        return self._add_functions(lambda part: part.term_sizes(landmarks, sizes))

    def sized_product(
        self, landmarks: Matrix, coefficients: Matrix
    ) -> Callable[[Matrix], tuple[Array, float]]:
        parts = [(c, part.sized_product(landmarks, coefficients)) for c, part in self._terms]

        def product(X: Matrix) -> tuple[Array, float]:
            total, size = _zeros(X, coefficients), 0.0
            for factor, part_product in parts:
                values, part_size = part_product(X)
                total += factor * values
                size += factor * part_size
            return total, size

        return product


@dataclass(frozen=True)
class Sum(_WeightedSum):
    """The sum of two kernels, which `left + right` makes.

    Args:
        left: A kernel.
        right: Another.

    Raises:
        DataError: If a part is no `Kernel` or is precomputed, or no input suits both.

    Examples:
        >>> from svmkit.kernels import RBF, Linear
        >>> RBF(gamma=1.0) + Linear()
        Sum(left=RBF(gamma=1.0), right=Linear())
    """

    left: Kernel
    right: Kernel
    name = "sum"

    @property
    def strictly_definite(self) -> bool:
        return self.always_semidefinite and any(part.strictly_definite for part in self._parts)


@dataclass(frozen=True)
class Multiple(_WeightedSum):
    """A kernel times a number, which `factor * base` makes.

    Args:
        factor: A positive number.
        base: A kernel.

    Raises:
        DataError: If the factor is not positive, or the base is no `Kernel` or is precomputed.

    Examples:
        >>> from svmkit.kernels import RBF
        >>> 0.5 * RBF(gamma=1.0)
        Multiple(factor=0.5, base=RBF(gamma=1.0))
    """

    factor: float
    base: Kernel
    name = "multiple"
    _part_names = ("base",)

    def __post_init__(self) -> None:
        check_number("A kernel's factor", self.factor)
        super().__post_init__()

    @property
    def _terms(self) -> list[tuple[float, Kernel]]:
        return [(float(self.factor), self.base)]


@dataclass(frozen=True)
class Product(Combination):
    """The product of two kernels, value by value, which `left * right` makes.

    Args:
        left: A kernel.
        right: Another.

    Raises:
        DataError: If a part is no `Kernel` or is precomputed, or no input suits both.

    Examples:
        >>> from svmkit.kernels import RBF, Linear
        >>> RBF(gamma=1.0) * Linear()
        Product(left=RBF(gamma=1.0), right=Linear())
    """

    left: Kernel
    right: Kernel
    name = "product"

    def resolves(self, ratio: float) -> bool:
        # The features of a product are products of features, so their ratios multiply.
        return super().resolves(ratio * ratio)

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return self._multiply(self.left(X, landmarks), self.right(X, landmarks))

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return self._multiply(self.left.diagonal(X, landmarks), self.right.diagonal(X, landmarks))

    def _multiply(self, left: Array, right: Array) -> Array:
        with np.errstate(over="ignore"):
            values: Array = left * right
        if not np.isfinite(values).all():
            raise DataError(f"{self} overflows on this data. Scale the features.")
        return values

    def term_sizes(self, landmarks: Matrix, sizes: Matrix) -> Callable[[Matrix], Array]:
        return super().term_sizes(landmarks, _LARGEST_MAGNIFICATION * sizes)

    def sized_product(
        self, landmarks: Matrix, coefficients: Matrix
    ) -> Callable[[Matrix], tuple[Array, float]]:
        plain = super().sized_product(landmarks, coefficients)

        def product(X: Matrix) -> tuple[Array, float]:
            values, size = plain(X)
            return values, _LARGEST_MAGNIFICATION * size

        return product


class FeatureMap(Kernel):
    """A kernel's features. A landmark names one, and a call gives their values on the rows.

    With it a `KernelFunction` holds w itself. It is no kernel to fit with.
    """

    @abstractmethod
    def count(self, d: int) -> int:
        """The number of features, for rows of d entries."""

    @abstractmethod
    def list_landmarks(self, d: int) -> Array:
        """The landmark of every feature, for rows of d entries."""

    def hidden_sizes(self, landmarks: Matrix) -> Array:
        return np.zeros(landmarks.shape[0])


def cut_tasks(m: int, n: int) -> list[slice]:
    """Equal runs of m rows against n landmarks: an even number of them, which two cores share."""
    pairs = math.ceil(m / max(2 * TASK_ENTRIES // n, 2 * _FEWEST_TASK_ROWS))
    count = 1 if m == 1 or m * n < TASK_ENTRIES / 4 else 2 * pairs
    return [slice(m * k // count, m * (k + 1) // count) for k in range(count)]


def _cut_landmarks(landmarks: Matrix, coefficients: Matrix) -> list[tuple[Matrix, Matrix]]:
    starts = range(0, landmarks.shape[0], PART_LANDMARKS)
    return [
        (landmarks[j : j + PART_LANDMARKS], coefficients[j : j + PART_LANDMARKS]) for j in starts
    ]


def _zeros(X: Matrix, coefficients: Matrix) -> Array:
    return np.zeros((X.shape[0], *coefficients.shape[1:]))
