"""A rough estimate of the time and memory that a problem's linear algebra takes."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from svmkit.base.linalg.matrices import group_max, max_abs, row_of_entries
from svmkit.base.types import Array
from svmkit.conic.problem import Problem

# Seconds, as fitted to PIQP and Clarabel on tall, wide and sparse SVMs. They are right to a factor
# of about three.
_PER_ENTRY, _PER_OPERATION, _PER_PAIR_IN_A_ROW = 1.5e-6, 3e-9, 1e-9
# So small a problem takes a fraction of a second whatever its shape, which is not worth a look.
_FEW_ENTRIES, _FEW_VARIABLES = 5000, 500
# Up to this rank, even a full factor takes no time to speak of.
_LOW_RANK = 100
# A shorter estimate, in seconds, decides nothing, and is not worth improving.
_WORTH_A_LOOK = 0.5
# With more entries, a solve is long whatever their pattern.
_MOST_ENTRIES = 1 / _PER_ENTRY
# A row or a column with more entries ties distant parts of the problem together.
_MOST_NEIGHBOURS = 200
MOST_LOCAL_ROWS = 16
"""A variable in more rows is shared among the rows of the data, and is no part of one's loss."""
# Nested dissection of a grid takes about this many operations for each entry of its band.
_PER_BAND_ENTRY = 10
# Seconds for the dense block of a semidefinite cone, which Clarabel factors much faster.
_PER_BLOCK_ENTRY, _PER_BLOCK_OPERATION = 3e-7, 6e-10
# Clarabel holds a block, its place in the system, a permuted copy and the factor, with indices.
_BYTES_PER_BLOCK_ENTRY = 80.0


def estimate_seconds(problem: Problem) -> float:
    """The time of an interior-point solve: its passes over A, its ordering and its factors."""
    A, P, n = problem.A, problem.P, problem.n_variables
    in_blocks = _PER_BLOCK_OPERATION * sum_dense_blocks(problem, 3) / 3
    in_blocks += _PER_BLOCK_ENTRY * sum_dense_blocks(problem, 2)
    if A.nnz <= _FEW_ENTRIES and n <= _FEW_VARIABLES:
        return float(_PER_ENTRY * A.nnz + in_blocks)
    in_row = np.diff(A.indptr).astype(np.float64)
    # Slacks, and rows such as |w| ≤ t, are eliminated without fill.
    is_shared = np.bincount(A.indices, minlength=n) > 1
    rank = float(min(np.count_nonzero(is_shared), np.count_nonzero(in_row > 2)))
    coupled = float(np.count_nonzero(np.diff(P.indptr) > 1) if sp.issparse(P) else n)
    operations = A.nnz * rank + rank**3 / 3
    if rank > _LOW_RANK and problem.cone_batches:
        # Many cones often lie side by side or in a chain, and the factor is then a band.
        width = _measure_bandwidth(problem, is_shared)
        operations = min(operations, A.nnz * width + n * width**2)
        operations = min(operations, _count_arrow_operations(problem, _MOST_NEIGHBOURS))
    if _PER_OPERATION * operations > _WORTH_A_LOOK:
        operations = min(operations, _count_arrow_operations(problem, MOST_LOCAL_ROWS))
    operations += coupled**3 / 3
    if _PER_OPERATION * operations > _WORTH_A_LOOK and not problem.cone_batches:
        operations = min(operations, _count_local_operations(problem))
    passes = _PER_ENTRY * A.nnz + _PER_PAIR_IN_A_ROW * in_row @ in_row
    return float(passes + _PER_OPERATION * operations + in_blocks)


def estimate_block_bytes(problem: Problem) -> float:
    """What an interior-point solver needs for the semidefinite cones, whatever their entries."""
    return _BYTES_PER_BLOCK_ENTRY * sum_dense_blocks(problem, 2)


def has_expensive_cones(problem: Problem) -> bool:
    """Whether refinement would cost far more than the solver does."""
    return not all(batch.cone.is_cheap for batch in problem.cone_batches)


def sum_dense_blocks(problem: Problem, power: int) -> float:
    """The sum of size^power over the cones that fill a square of the solver's linear system."""
    return sum(
        batch.count * float(batch.cone.size) ** power
        for batch in problem.cone_batches
        if batch.cone.is_dense
    )


def label_parts(problem: Problem, is_local: Array) -> Array:
    """A number for each row and then each variable, shared by those that local variables join.

    Of a cone's rows, only the first is joined to anything.
    """
    A, m = problem.A, len(problem.b)
    kept, size = is_local[A.indices], m + problem.n_variables
    links = problem.constraints.leaders[row_of_entries(A)[kept]], m + A.indices[kept]
    graph = sp.coo_array((np.ones(len(links[0])), links), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1])


def _count_local_operations(problem: Problem) -> float:
    """The operations to factor a problem whose variables have few neighbours, as on a grid.

    The width of its band is the size of the cuts that part it, and only those fill in. For any
    other problem the count is infinite.
    """
    A, P = problem.A, problem.P
    if not sp.issparse(P) or A.nnz + P.nnz > _MOST_ENTRIES:
        return np.inf
    lengths = np.diff(A.indptr), np.diff(P.indptr), np.bincount(A.indices)
    if max(map(max_abs, lengths)) > _MOST_NEIGHBOURS:
        return np.inf
    K = sp.block_array([[P, A.T], [A, None]], format="csr")
    place = np.argsort(reverse_cuthill_mckee(K, symmetric_mode=True)).astype(np.float64)
    row = row_of_entries(K)
    widths = group_max(row, np.maximum(place[row] - place[K.indices], 0.0), len(place))
    return float(_PER_BAND_ENTRY * widths.sum() + widths.max() ** 3 / 3)


def _count_arrow_operations(problem: Problem, most_rows: int) -> float:
    """The operations to factor a problem of small parts, joined by a few long columns such as w.

    A column is long if it is in more than `most_rows`. A loss that is stated with cones, or with
    several variables, gives each row of the data such a part.
    """
    A, m = problem.A, len(problem.b)
    is_long = np.bincount(A.indices, minlength=problem.n_variables) > most_rows
    parts = np.bincount(label_parts(problem, ~is_long)[m:]).astype(np.float64)
    width = float(is_long.sum())
    return float(A.nnz * width + width**3 / 3 + parts @ (parts + width) ** 2 / 3)


def _measure_bandwidth(problem: Problem, is_shared: Array) -> float:
    """How far apart the shared columns of one row or cone lie, at most."""
    A = problem.A
    kept = is_shared[A.indices]
    group = problem.constraints.leaders[row_of_entries(A)[kept]]
    place = np.cumsum(is_shared, dtype=np.float64)[A.indices[kept]]
    return float((group_max(group, place, len(problem.b))[group] - place).max()) + 1
