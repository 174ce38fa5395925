"""When the fits of a grid are made on a kernel matrix that they share."""

from svmkit.backends.coordinate import Coordinate
from svmkit.backends.coordinate.kernel.pairwise import CACHE_SIZE
from svmkit.base.types import Matrix
from svmkit.fitting.options import Options
from svmkit.fitting.planner.kernel import MOST_SHARED_MULTIPLIERS
from svmkit.kernels import Kernel
from svmkit.kernels.geometry import is_very_sparse
from svmkit.risk.penalties import SquaredL2Norm
from svmkit.risk.problem import RiskProblem

MOST_SWEPT_VARIABLES = 5000
"""Each step reads every variable. With more, a fit that sets most of them aside is quicker."""
MOST_SWEPT_LINEAR_VARIABLES = 1500
"""Without a kernel and with more, a fit on the features is as quick."""
FEWEST_FEATURES_FOR_DISTANCES = 32
"""With fewer, computing a distance takes no longer than reading a stored one."""
BYTES_PER_PAIR = 16.0
"""A kernel value, and the distance that it came from."""


def offers_sweep(options: Options, n_multipliers: int) -> bool:
    """Whether the backend is `coordinate` or may choose it, for so many multipliers in all."""
    method = options.backend.find_method("pairwise")
    if method is None or method.backend != Coordinate.name or options.raw or options.reduce is True:
        return False
    return n_multipliers > MOST_SHARED_MULTIPLIERS or not options.backend.kinds


def count_sweep_bytes(options: Options) -> float:
    """What the matrices of one fold may take: the same as one fit may spend on kernel values."""
    return 1e6 * float(options.backend.settings.get("cache_size", CACHE_SIZE))


def suits_sweep(problem: RiskProblem, n_held_out: int, options: Options) -> bool:
    """Whether its dual is a QP with a finite optimum, on a semidefinite matrix that fits."""
    risk, kernel, n = problem.risk, problem.kernel, problem.data.n
    if risk.penalty != SquaredL2Norm() or not risk.is_quadratic or len(risk.constraints):
        return False
    if risk.must_separate or risk.margin.depends_on_w or risk.margin.encloses:
        return False
    if kernel is not None and not kernel.always_semidefinite:
        return False
    size = n * len(risk.ramps)
    # Unless each row has one variable, in one group, their matrix is a copy.
    copy = size**2 if size > n or risk.margin.reward or risk.ramps[0].sign < 0 else 0
    fits = BYTES_PER_PAIR * n * (n + n_held_out) + 8.0 * copy <= count_sweep_bytes(options)
    most = MOST_SWEPT_LINEAR_VARIABLES if kernel is None else MOST_SWEPT_VARIABLES
    return fits and size <= most


def pays_to_keep_distances(kernel: Kernel | None, X: Matrix) -> bool:
    is_wide = X.shape[1] >= FEWEST_FEATURES_FOR_DISTANCES or is_very_sparse(X)
    return is_wide and kernel is not None and kernel.name == "rbf"


def pays_to_share_distances(kernels: list[Kernel | None], X: Matrix, options: Options) -> bool:
    """Whether those between all rows are of use, and fit beside the matrices of a fold."""
    n = X.shape[0]
    fits = (8 + BYTES_PER_PAIR) * n**2 <= count_sweep_bytes(options) and n <= MOST_SWEPT_VARIABLES
    return fits and any(pays_to_keep_distances(kernel, X) for kernel in kernels)
