"""What is measured, and what a measurement holds."""

from dataclasses import dataclass
from math import inf, nan
from typing import Literal, get_args

from svmkit.benchmarks.data import DataSet

TOLERANCE = 1e-6
"""An answer passes if its objective is this close to the best known, relatively."""
LOOSE_TOLERANCE = 1e-3
"""A second level, for tools whose defaults do not aim at the first."""

TableMode = Literal[
    "read", "pandas reads", "predict file", "pandas reads and writes", "frame row", "array row"
]
TABLE_MODES = get_args(TableMode)
"""These fit nothing on the clock, so they have no objective to be judged by."""
ServingMode = Literal["saved model", "ONNX graph", "SVC's model"]
SERVING_MODES = get_args(ServingMode)
"""Nor do these."""
EstimatorMode = Literal["estimator", "script"]
ESTIMATOR_MODES = get_args(EstimatorMode)
"""These time a class of `svmkit.svm`, which the case's formulation names, or a whole script."""
Mode = (
    TableMode
    | EstimatorMode
    | ServingMode
    | Literal[
        "fit",
        "raw",
        "fit and predict",
        "X @ w",
        "path",
        "separate fits",
        "each kernel",
        "cluster",
        "solve",
    ]
)


@dataclass(frozen=True)
class Effort:
    """A run may take `time_limit` seconds. Runs repeat until `repeats` or `budget` seconds.

    After `patience` seconds, a peer is stopped once it is well beyond what its targets need.
    """

    time_limit: float
    repeats: int
    budget: float
    patience: float = inf


@dataclass(frozen=True)
class Tool:
    """One of svmkit's backends, or a peer.

    `plugin` is the `file.py:Class` or `module:Class` of a backend that is not registered. `digest`
    stands for a backend's source, so that editing it retires its saved rows. `settings` are
    keywords for its call, and `absent` is the reason that it cannot be had.
    """

    name: str
    is_peer: bool = False
    plugin: str = ""
    digest: str = ""
    settings: tuple[tuple[str, object], ...] = ()
    absent: str = ""


@dataclass(frozen=True)
class Case:
    """One measurement. Suites that ask for equal cases share it.

    `formulation` is a key of `WORKLOADS`, or the user's text for one of their own. `digest` then
    stands for its source. The mode "raw" is one call of the solver, with no help from svmkit.
    Without `avx512`, the libraries are told not to use those instructions.
    """

    data: DataSet
    formulation: str
    tool: Tool
    effort: Effort
    reduce: bool = True
    mode: Mode = "fit"
    digest: str = ""
    avx512: bool = True

    def __str__(self) -> str:
        suffix = ", raw" * (self.mode == "raw") + ", without AVX-512" * (not self.avx512)
        return f"{self.data.name}, {self.formulation}, {self.tool.name}{suffix}"


@dataclass(frozen=True)
class Measurement:
    """What came of a case. Times are seconds and sizes are bytes; NaN is "not measured".

    `status` is ok, uncertified, error, crash, timeout, memory or skipped; in the solvers suite also
    rescued; or unsupported by a named solver. `objective` is the suite's own score of the returned
    model, always to be minimised. The `first_` fields and `refined_error` describe the backend's
    first call. `solver_gap` and `iterations` are those of the model, and cover all its calls.
    A grid search has its best `cv_score`, and the model is that of the cell `chosen`. `cut_seconds`
    is the time limit that a peer had, if that was shorter than its case's.
    """

    status: str
    message: str = ""
    rows: float = nan
    features: float = nan
    runs: float = nan
    seconds: float = nan
    build_seconds: float = nan
    translate_seconds: float = nan
    solve_seconds: float = nan
    predict_seconds: float = nan
    objective: float = nan
    certified_error: float = nan
    route: str = ""
    calls: float = nan
    solver_gap: float = nan
    iterations: float = nan
    first_status: str = ""
    first_native: str = ""
    first_objective: float = nan
    first_error: float = nan
    refined_error: float = nan
    data_bytes: float = nan
    peak_bytes: float = nan
    extra_bytes: float = nan
    model_bytes: float = nan
    file_bytes: float = nan
    pickle_bytes: float = nan
    passes: float = nan
    client_bytes: float = nan
    cv_score: float = nan
    chosen: str = ""
    cut_seconds: float = nan
