"""The method for kernels, as the planner sees it."""

from collections.abc import Iterator
from functools import partial

from svmkit.backends.method import Method
from svmkit.backends.together import Batch, BatchAnswer, MatrixSolver, reuse
from svmkit.base.deadline import Deadline
from svmkit.base.types import Array, Matrix
from svmkit.dual.ascent import Ascent
from svmkit.dual.problem import DualProblem
from svmkit.dual.risk_run import RiskRun
from svmkit.dual.rows import add_sums
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.answer import Answer
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.traits import OF_A_QP_DUAL


class Pairwise(Method):
    """For any problem that sees w only through a penalty on ‖w‖₂. With no kernel, k is x·z."""

    name = "pairwise"
    action = "Move the rows' multipliers in pairs, and finish with Newton steps"
    takes = OF_A_QP_DUAL
    takes_start = takes_batches = takes_matrix = takes_dual = True

    def run(
        self, problem: RiskProblem, tol: float, deadline: Deadline, start: RiskIterate | None
    ) -> Iterator[Answer]:
        from svmkit.backends.coordinate.kernel.kernel_rows import open_rows
        from svmkit.backends.coordinate.kernel.pairwise_blocks import BLOCK_SHARE, PairwiseBlocks

        make = partial(open_rows, problem.gram, (1 - BLOCK_SHARE) * self.cache_bytes)
        if problem.kernel is None or problem.numbers is None:
            K = make()
        else:
            # Fits of each class against the rest have the same rows, and so the same matrix.
            K = reuse(problem.numbers.tobytes(), make, lambda rows: not rows.is_full)
        solver = PairwiseBlocks(problem.data.n, self.cache_bytes, deadline)
        yield from RiskRun(problem, K, solver, deadline).answers(tol, start)

    def run_batch(self, batch: Batch, tol: float, deadline: Deadline) -> BatchAnswer:
        from svmkit.backends.coordinate.kernel.pairwise_batch import solve_batch

        return solve_batch(batch, tol, deadline, self.cache_bytes)

    def open_matrix(self, K: Array) -> MatrixSolver:
        from svmkit.backends.coordinate.kernel.on_matrix import OnMatrix

        return OnMatrix(K)

    def open_dual(self, dual: DualProblem, gram: Gram, sums: Matrix, deadline: Deadline) -> Ascent:
        from svmkit.backends.coordinate.kernel.kernel_rows import open_rows
        from svmkit.backends.coordinate.kernel.pairwise_blocks import BLOCK_SHARE, PairwiseBlocks

        K = add_sums(open_rows(gram, (1 - BLOCK_SHARE) * self.cache_bytes), sums)
        return Ascent(dual, K, PairwiseBlocks(len(gram), self.cache_bytes, deadline), deadline)
