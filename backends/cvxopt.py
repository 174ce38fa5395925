"""CVXOPT: interior-point methods for cone programs."""

import time
from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend, Result, Settings
from svmkit.backends.cvxopt_kkt import make_sparse_kkt
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.types import Matrix
from svmkit.conic.problem import Problem
from svmkit.conic.semidefinite import SemidefiniteCone
from svmkit.conic.solution import Status

STATUSES = {
    "optimal": Status.OPTIMAL,
    "primal infeasible": Status.INFEASIBLE,
    "dual infeasible": Status.UNBOUNDED,
    "unknown": Status.INACCURATE,
}
# Beyond this many rows and variables, CVXOPT's dense factorisations take seconds.
_LARGEST_DENSE = 1200
# A semidefinite cone with more rows than this share of the variables fills a sparse system anyway.
_LARGEST_BLOCK_SHARE = 0.25
# For each entry of a cone's dense block, with the copies that scaling and factoring make.
_BYTES_PER_CONE_ENTRY = 100.0
# To scale a sparse G, each of its some 20 iterations passes over a column for each entry in it.
_PER_PAIR_IN_A_COLUMN = 8e-9
# With this share of entries, a tall G takes about as much memory dense, and is spared that cost.
_DENSE_COLUMN_SHARE = 0.25


class CVXOPT(Backend):
    """CVXOPT, an interior-point solver. Its name is "cvxopt".

    It takes LPs, QPs, and second-order and semidefinite cones.

    Args:
        **settings: CVXOPT's own, such as `maxiters` or `reltol`.

    Raises:
        DataError: If a setting is unknown.

    Examples:
        >>> import svmkit
        >>> backend = svmkit.backends.CVXOPT(maxiters=50)
        >>> svmkit.solve(svmkit.Problem.qp([[2]], [-6], ub=1), backend).x.round(3)
        array([1.])
    """

    name = package = "cvxopt"
    kinds = frozenset({"LP", "QP", "SOCP", "SDP"})
    ladder = (
        {"abstol": 1e-8, "reltol": 1e-8, "feastol": 1e-8},
        # Dependent rows or columns need both of these; neither works alone.
        {"kktsolver": "ldl", "kktreg": 1e-9, "refinement": 2},
        # Near the limit of precision an iterate can leave the cone, and then no point comes back.
        {"abstol": 1e-5, "reltol": 1e-5, "feastol": 1e-5, "maxiters": 30},
    )

    def import_library(self) -> None:
        import_module("cvxopt.solvers")

    def options(self) -> Collection[str]:
        return [
            "abstol",
            "feastol",
            "kktreg",
            "kktsolver",
            "maxiters",
            "refinement",
            "reltol",
            "show_progress",
        ]

    def memory(self, problem: Problem) -> float:
        entries = sum(batch.count * batch.cone.size**2 for batch in problem.cone_batches)
        if cones := _list_semidefinite(problem):
            # Its dense solver scales every column of the full matrices.
            height = len(problem.b) + sum(cone.size for cone in cones)
            entries += 0 if _suits_sparse_kkt(problem) else height * problem.n_variables // 4
        return super().memory(problem) + _BYTES_PER_CONE_ENTRY * entries

    def seconds(self, problem: Problem) -> float:
        is_spared = problem.cone_batches or _is_tall_and_filled(problem)
        in_column = np.bincount(problem.A.indices).astype(np.float64)
        pairs = 0.0 if is_spared else float(in_column @ in_column)
        return super().seconds(problem) + _PER_PAIR_IN_A_COLUMN * pairs

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        import cvxopt.misc
        import cvxopt.solvers

        equalities = problem.n_equalities
        bounds, limits = problem.bound_rows()
        # The first row, 0 ≤ 1, spares coneqp its separate path for no inequalities, which
        # reports "optimal" unchecked.
        G = sp.vstack([sp.csr_array((1, problem.n_variables)), bounds, problem.A[equalities:]])
        h = np.concatenate([[1.0], limits, problem.b[equalities:]])
        A, b = problem.equalities()
        semidefinite = _list_semidefinite(problem)
        dims = {
            "l": 1 + len(limits) + problem.n_linear - equalities,
            "q": [cone.size for cone in problem.cones],
            "s": [cone.order for cone in semidefinite],
        }
        if semidefinite:
            # CVXOPT takes all the entries of each matrix.
            others = sp.eye_array(len(h) - sum(cone.size for cone in semidefinite))
            unpacking = sp.block_diag([others, *(c.unpacking for c in semidefinite)], format="csr")
            G, h = unpacking @ G, unpacking @ h
        rows = _convert(G.toarray() if _is_tall_and_filled(problem) else G)
        data = [cvxopt.matrix(problem.q), rows, cvxopt.matrix(h), dims]
        data += [equations := _convert(A), cvxopt.matrix(b)]
        P = _convert(problem.P) if problem.curvature.any() else None
        options = {"show_progress": False, **settings}
        kktsolver = options.pop("kktsolver", None)
        if "kktsolver" not in self.settings and _suits_sparse_kkt(problem):
            if kktsolver == "ldl" or problem.cone_batches:
                kktsolver = _watch(deadline, make_sparse_kkt(problem.P, A, G))
                options = {"refinement": 2, **options}
            elif kktsolver is None:
                default = cvxopt.misc.kkt_chol2(rows, dims, equations)
                kktsolver = _watch(deadline, partial(default, H=P))

        solve = cvxopt.solvers.conelp if P is None else partial(cvxopt.solvers.coneqp, P)
        start = time.perf_counter()
        try:
            answer = solve(*data, kktsolver=kktsolver, options=options)
        except OutOfTime:
            native = "stopped by svmkit at the time limit"
            return Result(Status.LIMIT, native, solve_time=time.perf_counter() - start)
        seconds, native = time.perf_counter() - start, answer["status"]
        status, iterations = STATUSES.get(native, Status.FAILED), answer["iterations"]
        if answer["x"] is None or answer["z"] is None:
            return Result(status, native, solve_time=seconds, iterations=iterations)
        x, y, z = (np.array(answer[key]).ravel() for key in "xyz")
        if semidefinite:
            z = z @ unpacking
        z = np.concatenate([y, z[1 + len(limits) :]])
        return Result(status, native, x, z, seconds, iterations)


def _watch(deadline: Deadline, factor: Callable[[object], object]) -> Callable[[object], object]:
    """CVXOPT has no time limit, but it calls its linear solver in each iteration."""

    def factor_in_time(scaling: object) -> object:
        deadline.check()
        return factor(scaling)

    return factor_in_time


def _is_tall_and_filled(problem: Problem) -> bool:
    (m, n), entries = problem.A.shape, problem.A.nnz
    is_tall = m - problem.n_equalities > max(n, _LARGEST_DENSE)
    return is_tall and not problem.cone_batches and entries > _DENSE_COLUMN_SHARE * m * n


def _list_semidefinite(problem: Problem) -> list[SemidefiniteCone]:
    """One for each cone, in the order of the rows."""
    return [
        block.cone
        for block in problem.constraints
        if isinstance(block.cone, SemidefiniteCone)
        for _ in range(block.size // block.cone.size)
    ]


def _suits_sparse_kkt(problem: Problem) -> bool:
    n, largest = problem.n_variables, max((c.size for c in _list_semidefinite(problem)), default=0)
    height = 1 + len(problem.b) - problem.n_equalities + len(problem.finite_bounds()[0])
    return height + n > _LARGEST_DENSE and largest <= _LARGEST_BLOCK_SHARE * n


def _convert(M: Matrix) -> object:
    import cvxopt

    if not sp.issparse(M):
        return cvxopt.matrix(M)
    M = sp.coo_array(M.tocsc())
    return cvxopt.spmatrix(M.data.tolist(), M.row.tolist(), M.col.tolist(), M.shape)
