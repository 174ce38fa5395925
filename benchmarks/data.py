"""The data sets: descriptions that are cheap to pass round, and the recipes behind them."""

import hashlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import minmax_scale, scale

import svmkit
from svmkit.base.errors import Message
from svmkit.base.types import Array
from svmkit.data.given.targets import Task
from svmkit.datasets.data import Data, RoutineNote
from svmkit.formulations import OneClass
from svmkit.model.inputs.imputer import Imputation
from svmkit.model.inputs.scaler import Scaling

ScalingRule = Literal["", "standardised", "in [-1, 1]", "over 255"]
Classes = Literal["commonest", "halves", "all", "sextiles"]
"""Of more than two: one against the rest, the first half against the second, each by itself, or
numbers cut into six classes of about equal size."""


@dataclass(frozen=True)
class DataSet:
    """`recipe` names a generator, or is "load" for the bundled set or file in `source`.

    `separable` is None where nobody knows. `digest` stands for a file's contents, and `absent`
    is the reason that the set cannot be had. `reading` has the options of
    `svmkit.datasets.read`, and `task` says what y is for. `head` keeps only the first rows.
    `scale` is the user's, as in `fit`, and follows the recipe's own `scaling`. `flipped` is the
    share of the labels that are given the wrong sign.
    """

    name: str
    kind: str
    recipe: str
    shape: tuple[int, int] = (0, 0)
    source: str = ""
    scaling: ScalingRule = ""
    separable: bool | None = False
    digest: str = ""
    absent: str = ""
    reading: tuple[tuple[str, object], ...] = ()
    task: Task = "classification"
    classes: Classes = "commonest"
    head: int | None = None
    scale: str | None = None
    flipped: float = 0.0

    def with_flips(self, share: float) -> "DataSet":
        return replace(self, name=f"{self.name}, {share:.0%} flipped", flipped=share)

    def scaled(self, kind: str | None) -> "DataSet":
        return replace(self, name=f"{self.name}, {kind} scale", scale=kind) if kind else self


@dataclass(frozen=True)
class Extras:
    """The row weights and the side data that a user's file may have."""

    weight: Array | None = None
    side: Mapping[str, Array] = field(default_factory=dict)

    def take(self, rows: Array) -> "Extras":
        weight = None if self.weight is None else self.weight[rows]
        return Extras(weight, {name: values[rows] for name, values in self.side.items()})

    @property
    def keywords(self) -> dict[str, Any]:
        """For `fit` and `build`. Only those that are given, since a formulation may take none."""
        given: dict[str, Any] = {"side": self.side} if self.side else {}
        return given if self.weight is None else {**given, "sample_weight": self.weight}


def generated(recipe: str, n: int, d: int, *, scaling: ScalingRule = "") -> DataSet:
    kind = {"correlated": "well scaled", "stretched": "badly scaled"}.get(recipe, recipe)
    separable = recipe in ("separable", "wide", "sparse")
    task: Task = "regression" if recipe == "regression" else "classification"
    classes: Classes = "all" if recipe.startswith("clusters") else "commonest"
    name = _join_name(f"{recipe} {n:,} x {d:,}", scaling)
    return DataSet(name, kind, recipe, (n, d), "", scaling, separable, task=task, classes=classes)


def worked(name: str) -> DataSet:
    return DataSet(f"worked {name}", name, "load", source=name, separable=name == "separable")


def bundled(name: str, kind: str, *, scaling: ScalingRule = "") -> DataSet:
    return DataSet(_join_name(name, scaling), kind, "load", source=name, scaling=scaling)


def public(
    file: str,
    kind: str,
    *,
    scaling: ScalingRule = "",
    separable: bool = False,
    classes: Classes = "commonest",
    head: int | None = None,
) -> DataSet:
    """A file in the first folder that has it, of those that SVMKIT_DATA lists as PATH does."""
    name = _join_name(
        Path(file).name.split(".")[0],
        f"{head:,} rows" if head else "",
        {"halves": "two classes", "all": "all classes", "sextiles": "six classes"}.get(classes, ""),
        scaling,
    )
    recipe = "arrays" if file.endswith(".npz") else "load"
    data = DataSet(name, kind, recipe, (0, 0), "", scaling, separable, classes=classes, head=head)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    for folder in os.environ.get("SVMKIT_DATA", str(default)).split(os.pathsep):
        if (path := Path(folder, file)).is_file():
            files = filter(Path.is_file, (path, _find_labels(path)))
            return replace(data, source=str(path), digest=" ".join(map(digest_of, files)))
    return replace(data, absent=f"SVMKIT_DATA does not hold {file}")


def _join_name(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _find_labels(path: Path) -> Path:
    """SciPy's file of a sparse matrix holds nothing else, so the labels lie beside it."""
    return path.with_name(f"{path.stem}_y.npy")


def users_file(path: Path, reading: Mapping[str, object] | None = None) -> DataSet:
    # A data set is a key of dicts, so it cannot hold lists.
    options = {k: tuple(v) if isinstance(v, list) else v for k, v in (reading or {}).items()}
    return DataSet(
        str(path),
        "yours",
        "load",
        source=str(path.resolve()),
        separable=None,
        digest=digest_of(path),
        reading=tuple(options.items()),
    )


def digest_of_code(path: Path) -> str:
    """Stands for a user's file and for the modules and packages beside it, which it may import."""
    folder = path.resolve().parent
    files = [*folder.glob("*.py")]
    for marker in folder.glob("*/__init__.py"):
        files += marker.parent.rglob("*.py")
    digests = [digest_of(file) for file in sorted(files) if file.is_file()]
    return hashlib.sha256(repr((path.resolve(), digests)).encode()).hexdigest()


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make(data: DataSet) -> tuple[Any, Array]:
    """X as a float64 array or CSR matrix; y as ±1, class numbers, targets, or 1 for one class."""
    weight: Array | None = None
    unscaled: Sequence[int] = ()
    if data.recipe == "load":
        table, rows = _read_file(data)
        for note in table.notes:
            if not isinstance(note, RoutineNote):
                warnings.warn(f"{data.name}: {Message(note).for_command_line()}", stacklevel=2)
        X, y = table.X, None if table.y is None else table.y[rows]
        weight, unscaled = Extras(table.weight).take(rows).weight, table.layout.indicators
        if kind := dict(data.reading).get("impute"):
            X = Imputation.fitted(str(kind), X, table.weight)(X)
        X = X[rows]
    elif data.recipe == "arrays":
        X, y = _load_arrays(Path(data.source))
    else:
        X, y = _GENERATORS[data.recipe](*data.shape)
    if data.head and y is not None:
        X, y = X[: data.head], y[: data.head]
    if data.scaling:
        X = _SCALERS[data.scaling](X.toarray() if sp.issparse(X) else X.astype(np.float64))
    if data.scale:
        X = Scaling.fitted(data.scale, X, weight, unscaled=unscaled)(X)
    if sp.issparse(X):
        # LIBSVM and LIBLINEAR take 32-bit indices only; this constructor narrows those that fit.
        X = sp.csr_matrix(X, dtype=np.float64)
        X = sp.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
    else:
        X = np.ascontiguousarray(X, dtype=np.float64)
    if data.task == "one-class":
        return X, np.ones(X.shape[0])
    if y is None:
        raise svmkit.DataError("No labels were read. Name their column with --label.")
    if data.task == "regression":
        return X, y.astype(np.float64)
    if data.classes == "commonest":
        return X, _flip(_as_signs(np.atleast_1d(y)), data.flipped)
    if data.classes == "sextiles":
        return X, np.digitize(y, np.quantile(y, np.arange(1, 6) / 6), right=True)
    labels, codes = np.unique(y, return_inverse=True)
    return X, codes if data.classes == "all" else _as_signs(codes >= len(labels) / 2)


def read_extras(data: DataSet) -> Extras:
    """For the rows that `make` gives."""
    if not dict(data.reading).keys() & {"weight", "side"}:
        return Extras()
    table, rows = _read_file(data)
    return Extras(table.weight, table.side).take(rows)


def _read_file(data: DataSet) -> tuple[Data, Array]:
    """The file, and its rows that count. Peers differ in what they do with a weight of 0."""
    purpose = OneClass() if data.task == "one-class" else None
    table = svmkit.datasets.read(data.source, None, formulation=purpose, **dict(data.reading))
    rows = np.arange(len(table.rows)) if table.weight is None else np.flatnonzero(table.weight)
    return table, rows


def _load_arrays(path: Path) -> tuple[Any, Array]:
    with np.load(path) as arrays:
        if "X" in arrays:
            return arrays["X"], arrays["y"]
    return sp.load_npz(path), np.load(_find_labels(path))


def _as_signs(y: Array) -> Array:
    """The larger of two labels is positive; of more, the commonest, against the rest."""
    labels, counts = np.unique(y, return_counts=True)
    if len(labels) < 2 or len(labels) > max(len(y) / 2, 2):
        raise svmkit.DataError(f"The labels must be classes, and they have {len(labels)} values.")
    return np.where(y == labels[-1 if len(labels) == 2 else counts.argmax()], 1.0, -1.0)


def _correlated(n: int, d: int) -> tuple[Any, Array]:
    return svmkit.datasets.correlated(n, d)


def _separable(n: int, d: int) -> tuple[Any, Array]:
    return svmkit.datasets.correlated(n, d, separable=True)


def _stretched(n: int, d: int) -> tuple[Any, Array]:
    """Features in units from 1e-3 to 1e4, each far from the origin."""
    X, y = _correlated(n, d)
    return (X + 10.0) * np.logspace(-3, 4, d), y


def _overlapping(n: int, d: int) -> tuple[Any, Array]:
    """A quarter of the labels flipped, so that most rows end inside the margin."""
    X, y = _correlated(n, d)
    return X, _flip(_as_signs(y), 0.25)


def _flip(signs: Array, share: float) -> Array:
    return np.where(np.random.default_rng(1).random(len(signs)) < share, -signs, signs)


def _ten_relevant(n: int, d: int) -> tuple[Any, Array]:
    """Standard normal features. The label is the sign of the first ten's sum plus such noise."""
    rng = np.random.default_rng(6)
    X = rng.standard_normal((n, d))
    return X, X[:, :10].sum(axis=1) + rng.standard_normal(n) > 0


def _sparse(n: int, d: int) -> tuple[Any, Array]:
    """Like text: about 15 entries a row, labelled by a hyperplane."""
    rng = np.random.default_rng(2)
    X = sp.csr_array(
        (rng.random(15 * n), (np.arange(15 * n) // 15, rng.integers(d, size=15 * n))), (n, d)
    )
    return X, X @ rng.standard_normal(d) > 0


def _regression(n: int, d: int) -> tuple[Any, Array]:
    X, _ = _correlated(n, d)
    rng = np.random.default_rng(3)
    return X, X @ rng.standard_normal(d) / np.sqrt(d) + 0.5 * rng.standard_normal(n)


def _clusters(n: int, d: int, class_size: int = 25) -> tuple[Any, Array]:
    """Many small classes, each normal round a normal centre."""
    rng, y = np.random.default_rng(5), np.arange(n) // class_size
    return rng.standard_normal((y[-1] + 1, d))[y] + rng.standard_normal((n, d)), y


_SCALERS: dict[ScalingRule, Callable[[Array], Array]] = {
    "standardised": scale,
    "in [-1, 1]": lambda X: minmax_scale(X, feature_range=(-1, 1)),
    "over 255": lambda X: X / 255,
}
_GENERATORS: dict[str, Callable[[int, int], tuple[Any, Array]]] = {
    "correlated": _correlated,
    "separable": _separable,
    "stretched": _stretched,
    "overlapping": _overlapping,
    # With more features than rows, any labels are separable.
    "wide": _correlated,
    "sparse": _sparse,
    "ten relevant": _ten_relevant,
    "regression": _regression,
    "clusters": _clusters,
    "clusters of 5": partial(_clusters, class_size=5),
    "clusters of 10": partial(_clusters, class_size=10),
}
