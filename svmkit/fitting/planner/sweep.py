"""When the fits of a grid are made on a kernel matrix that they share."""

from svmkit.backends.method import Method
from svmkit.base.types import Matrix
from svmkit.fitting.options import Options
from svmkit.kernels import Kernel
from svmkit.kernels.geometry import is_very_sparse
from svmkit.risk.penalties import SquaredL2Norm
from svmkit.risk.problem import RiskProblem
from svmkit.risk.traits import OF_A_QP_DUAL, Trait, find_refusal

MOST_SWEPT_VARIABLES = 5000
"""Each step reads every variable. With more, a fit that sets most of them aside is quicker."""
MOST_SWEPT_LINEAR_VARIABLES = 1500
"""Without a kernel and with more, a fit on the features is as quick."""
FEWEST_FEATURES_FOR_DISTANCES = 32
"""With fewer, computing a distance takes no longer than reading a stored one."""
BYTES_PER_PAIR = 16.0
"""A kernel value, and the distance that it came from."""


def choose_sweep_method(options: Options) -> Method | None:
    if options.raw or options.reduce is True:
        return None
    return next((each for each in options.backend.list_methods() if each.takes_matrix), None)


def suits_sweep(problem: RiskProblem, n_held_out: int, method: Method) -> bool:
    """Whether its dual is a QP with a finite optimum, on a semidefinite matrix that fits."""
    risk, kernel, n = problem.risk, problem.kernel, problem.data.n
    if risk.penalty != SquaredL2Norm() or risk.margin.encloses:
        return False
    if find_refusal(problem, (OF_A_QP_DUAL & method.takes) - {Trait.HARD}):
        return False
    if kernel is not None and not kernel.always_semidefinite:
        return False
    size = n * len(risk.ramps)
    # Unless each row has one variable, in one group, their matrix is a copy.
    copy = size**2 if size > n or risk.margin.reward or risk.ramps[0].sign < 0 else 0
    fits = BYTES_PER_PAIR * n * (n + n_held_out) + 8.0 * copy <= method.cache_bytes
    most = MOST_SWEPT_LINEAR_VARIABLES if kernel is None else MOST_SWEPT_VARIABLES
    return fits and size <= most


def pays_to_keep_distances(kernel: Kernel | None, X: Matrix) -> bool:
    is_wide = X.shape[1] >= FEWEST_FEATURES_FOR_DISTANCES or is_very_sparse(X)
    return is_wide and kernel is not None and kernel.name == "rbf"


def pays_to_share_distances(kernels: list[Kernel | None], X: Matrix, options: Options) -> bool:
    """Whether those between all rows are of use, and fit beside the matrices of a fold."""
    n, method = X.shape[0], choose_sweep_method(options)
    if method is None or n > MOST_SWEPT_VARIABLES:
        return False
    fits = (8 + BYTES_PER_PAIR) * n**2 <= method.cache_bytes
    return fits and any(pays_to_keep_distances(kernel, X) for kernel in kernels)
