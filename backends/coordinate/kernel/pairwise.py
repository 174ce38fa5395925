"""The method for kernels, as the planner sees it."""

from collections.abc import Iterator

from svmkit.backends.batch import Batch, BatchAnswer
from svmkit.backends.method import Answer, Method
from svmkit.base.deadline import Deadline
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem

CACHE_SIZE = 1000.0
"""The megabytes that one fit may spend on kernel values, unless `cache_size` says otherwise."""


class Pairwise(Method):
    """For any problem that sees w only through a penalty on ‖w‖₂. With no kernel, k is x·z."""

    name = "pairwise"
    action = "Move the rows' multipliers in pairs, and finish with Newton steps"
    takes_start = takes_batches = True

    def refuses(self, problem: RiskProblem) -> str | None:
        return problem.risk.find_dual_obstacle()

    def run(
        self, problem: RiskProblem, tol: float, deadline: Deadline, start: RiskIterate | None
    ) -> Iterator[Answer]:
        from svmkit.backends.coordinate.kernel.pairwise_run import PairwiseRun

        yield from PairwiseRun(problem, tol, deadline, self._cache_bytes).answers(start)

    def run_batch(self, batch: Batch, tol: float, deadline: Deadline) -> BatchAnswer:
        from svmkit.backends.coordinate.kernel.pairwise_batch import solve_batch

        return solve_batch(batch, tol, deadline, self._cache_bytes)

    @property
    def _cache_bytes(self) -> float:
        return 1e6 * float(self.settings.get("cache_size", CACHE_SIZE))
