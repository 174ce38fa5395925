"""Kernels with a few explicit features, which come from landmarks among the training rows."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, TypeGuard

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpstrf

from svmkit.base.checks import check_whole_number, use_python_numbers
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import hash_rows, max_abs, pick_distinct
from svmkit.base.memory import require_memory
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import EPS, Array, Matrix
from svmkit.kernels.base import Kernel, Wrapper, cut_tasks
from svmkit.kernels.geometry import squared_lengths
from svmkit.kernels.rbf import RBF

# A landmark is dropped if the others explain all but this share of its k(z, z). The coefficients
# of a function grow as one over the root of it, and would lose more than five digits.
_DEPENDENT = 1e-10
# A dropped part with a larger squared length than this could move a score by much of a margin...
_VISIBLE = 1e-3
# ...unless it is below this share of k(z, z), and so is the rounding of a true dependence.
_ROUNDED_AWAY = 1e-13
# What the kept landmarks leave of a semidefinite matrix is rounding, even float32's is below this.
_INDEFINITE = 1e-3
# Symmetry is tested on so many landmarks, and allows for float32's rounding.
_PROBED_ROWS, _ASYMMETRIC = 200, 1e-5
# The landmarks' matrix is held as it is, normalised, factored and inverted.
_BYTES_PER_ENTRY = 32.0


@dataclass(frozen=True, eq=False, repr=False)
class Embedding(Kernel):
    """The kernel φ(x)·φ(z), where φ(x) = base(x, rows) @ transform. None stands for the identity.

    It is what a `LowRank` kernel becomes once its landmarks `rows` are chosen.
    """

    base: Kernel
    rows: Matrix
    transform: Array | None = None
    name = "embedding"
    always_semidefinite = True

    def __post_init__(self) -> None:
        if self.transform is not None and self.transform.shape != (self.rank, self.rank):
            raise DataError("The transform must have a row and a column for each landmark.")

    def __repr__(self) -> str:
        kind, count = ("Basis", "n_centres") if self.transform is None else ("Nystroem", "rank")
        return f"{kind}({self.base!r}, {count}={self.rank})"

    @property
    def rank(self) -> int:
        """The number of features."""
        return int(self.rows.shape[0])

    def embed(self, X: Matrix) -> Array:
        """φ(x) for each row."""
        features = np.empty((X.shape[0], self.rank))

        def fill(span: slice) -> None:
            values = self.base(X[span], self.rows)
            features[span] = values if self.transform is None else values @ self.transform

        thread_map(fill, cut_tasks(X.shape[0], self.rank) if X.shape[0] else [])
        return features

    def expand(self, w: Array) -> Array:
        """The coefficients β for which w·φ(x) = Σ βⱼ base(x, rowsⱼ)."""
        return w if self.transform is None else self.transform @ w

    def score(self, X: Matrix, w: Array) -> Array:
        """w·φ(x) for each row, as a model computes it, and in bounded memory."""
        return self.base.apply(X, self.rows, self.expand(w))

    def sum_features(self, X: Matrix, weight: Array) -> Array:
        """Σ weightᵢ φ(xᵢ), in bounded memory."""
        used = np.flatnonzero(weight)
        total = self.base.apply(self.rows, X[used], weight[used])
        return total if self.transform is None else total @ self.transform

    def estimate_score_error(self, w: Array) -> float:
        """The rounding in `score`, on rows that are like the landmarks."""
        largest = max_abs(self.base.diagonal(self.rows, self.rows))
        return EPS * largest * float(np.abs(self.expand(w)).sum())

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return np.asarray(self.embed(X) @ self.embed(landmarks).T)

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        spans = cut_tasks(X.shape[0], self.rank)
        return np.concatenate([np.empty(0), *(squared_lengths(self.embed(X[s])) for s in spans)])

    def check_input(self, X: Matrix) -> None:
        self.base.check_input(X)


@dataclass(frozen=True, eq=False, repr=False)
class WithLengths(Kernel):
    """What a ball is scored by: the base kernel against landmarks, and ‖φ(x)‖² as its diagonal.

    It is no kernel to fit with.
    """

    embedding: Embedding
    name = "embedding"

    def __repr__(self) -> str:
        return repr(self.embedding)

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return self.embedding.base(X, landmarks)

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return self.embedding.diagonal(X, landmarks)


class LowRank(Wrapper):
    """A kernel whose features come from `base` and from landmarks that each fit chooses."""

    _count_name: ClassVar[str]
    seed: int

    always_semidefinite = draws_landmarks = True
    shift_invariant = rotation_invariant = ignores_empty_columns = strictly_definite = False

    def __post_init__(self) -> None:
        super().__post_init__()
        use_python_numbers(self)
        check_whole_number(self._count_name, getattr(self, self._count_name), 1)
        check_whole_number("seed", self.seed, 0)

    @property
    def n_landmarks(self) -> int:
        """The most landmarks that it takes."""
        return int(getattr(self, self._count_name))

    @abstractmethod
    def on_landmarks(self, base: Kernel, rows: Matrix) -> Embedding:
        """Its features for these landmarks. `base` is its own, with the settings fixed."""

    def adapt_to(self, X: Matrix, weight: Array) -> Embedding:
        present = np.flatnonzero(weight)
        chosen = pick_distinct(hash_rows(X, self.seed)[present], self.n_landmarks)
        rows = X[present[chosen]].astype(np.float64)
        return self.on_landmarks(self.base.adapt_to(X, weight), rows)

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        raise DataError(
            f"{type(self).__name__} depends on the training rows. To call it yourself, use the "
            "kernel that its adapt_to(X, weights) returns."
        )


def draws_landmarks(kernel: object) -> TypeGuard[LowRank]:
    """Whether a formulation's `kernel`, which may be None, says that it does."""
    return bool(getattr(kernel, "draws_landmarks", False))


def fixes_features(kernel: object) -> bool:
    """Likewise. Any penalty or constraint then has a meaning."""
    return bool(getattr(kernel, "fixes_features", False))


@dataclass(frozen=True)
class Nystroem(LowRank):
    """A kernel's projection on landmarks Z: k(x, Z) k(Z, Z)⁻¹ k(Z, z), for fits on many rows.

    It is a kernel of low rank, and the model is certified for that kernel, not for `base`. A fit
    costs about as much as a linear one on `rank` features.

    Args:
        base: The kernel to approximate. It must be positive semidefinite.
        rank: How many landmarks are drawn from the distinct training rows of positive weight.
            Those that add nothing to the others are then dropped.
        seed: Decides which rows are drawn.

    Raises:
        DataError: If a parameter is out of its range, or `base` is precomputed or takes no rows.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> from svmkit.kernels import RBF, Nystroem
        >>> X, y = svmkit.datasets.overlapping()
        >>> model = svmkit.fit(SoftMargin(kernel=Nystroem(RBF(0.5), rank=20)), X, y)
        >>> model.route[0], len(model.function.landmarks)
        ('nystroem', 20)
    """

    base: Kernel = field(default_factory=RBF)
    rank: int = 500
    seed: int = 0
    name = "nystroem"
    _count_name = "rank"

    def on_landmarks(self, base: Kernel, rows: Matrix) -> Embedding:
        count = rows.shape[0]
        require_memory(_BYTES_PER_ENTRY * count**2, f"A rank of {count:,}", "Lower the rank.")
        K = base(rows, rows)
        # With a unit diagonal, a far landmark does not make all the others look negligible.
        lengths = np.sqrt(np.abs(K.diagonal()))
        lengths[lengths == 0] = 1.0
        K = K / np.outer(lengths, lengths)
        factor, pivots, rank, _ = dpstrf(K, tol=_DEPENDENT, lower=1)
        order, L = pivots - 1, np.tril(factor)[:, :rank]
        if not base.always_semidefinite and max_abs(K[order][:, order] - L @ L.T) > _INDEFINITE:
            raise DataError(
                f"Nystroem needs a positive semidefinite kernel, and {base!r:.80} is not one on "
                "these rows. Basis takes any symmetric kernel."
            )
        if _drops_features(K, 1 - (L**2).sum(axis=1), lengths[order] ** 2):
            raise DataError.with_remedy(
                f"The values of {base!r:.80} are so large beside their differences that Nystroem "
                "would lose features. Centre and scale the features, or ",
                'pass scale="standard".',
                "pass --scale standard.",
            )
        if not rank:
            # Every landmark is the origin of the feature space, so the projection is 0.
            return Embedding(base, rows[:1], np.zeros((1, 1)))
        inverse = scipy.linalg.solve_triangular(L[:rank], np.eye(rank), lower=True)
        kept = order[:rank]
        return Embedding(base, rows[kept], inverse.T / lengths[kept, None])


def _drops_features(K: Array, unexplained: Array, sizes: Array) -> bool:
    """K has a unit diagonal. Of a landmark's k(z, z) in `sizes`, a share is `unexplained`."""
    # If all landmarks point one way, even what looks like rounding may be all that parts them.
    is_real = (unexplained > _ROUNDED_AWAY) | (len(K) > 1 and 1 - K.min() < _DEPENDENT)
    return bool((is_real & (np.maximum(unexplained, EPS) * sizes > _VISIBLE)).any())


@dataclass(frozen=True)
class Basis(LowRank):
    """The features k(x, zⱼ) for centres zⱼ, so that f(x) = Σ wⱼ k(x, zⱼ) + b.

    The penalty and any constraints act on these wⱼ, so each has a meaning. With `L1SoftMargin` this
    is the 1-norm kernel SVM, whose model keeps few centres.

    Args:
        base: Any symmetric kernel, even an indefinite one.
        n_centres: How many centres are drawn from the distinct training rows of positive weight.
        seed: Decides which rows are drawn.

    Raises:
        DataError: If a parameter is out of its range, or `base` is precomputed or takes no rows.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import L1SoftMargin
        >>> from svmkit.kernels import RBF, Basis
        >>> X, y = svmkit.datasets.overlapping()
        >>> model = svmkit.fit(L1SoftMargin(kernel=Basis(RBF(0.5), n_centres=50)), X, y)
        >>> len(model.function.landmarks) < 15
        True
    """

    base: Kernel = field(default_factory=RBF)
    n_centres: int = 200
    seed: int = 0
    name = "basis"
    _count_name = "n_centres"
    fixes_features = True

    def on_landmarks(self, base: Kernel, rows: Matrix) -> Embedding:
        if not base.always_semidefinite:
            # A sum over the rows is taken with the arguments swapped.
            K = base(rows[:_PROBED_ROWS], rows[:_PROBED_ROWS])
            if max_abs(K - K.T) > _ASYMMETRIC * max_abs(K):
                raise DataError(f"Basis needs k(x, z) = k(z, x), which {base!r:.80} does not meet.")
        return Embedding(base, rows)
