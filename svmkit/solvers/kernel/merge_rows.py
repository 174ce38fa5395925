"""The rows in one matrix, for the solvers that need them so, and the way back to all rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import NotSeparableError
from svmkit.base.types import Array
from svmkit.data.chunks import Chunk, LocalData
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import Expansion, PerRow, RiskIterate, Stored
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, RiskWrapper


@dataclass(frozen=True)
class Gathering(RiskWrapper):
    """Leaves out the rows of weight 0.

    With a kernel it also `merges` equal rows, which would make the dual singular.
    """

    inner: RiskSolver
    merges: bool = True

    def refuses(self, problem: RiskProblem) -> str | None:
        return None if problem.data.is_local else "The rows are not in memory."

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        assert isinstance(problem.data, LocalData)
        if problem.kernel is None and problem.data.source.weight.all():
            yield from self.inner.solve(problem, context, start)
            return
        postsolve = _Postsolve(problem, problem.data, self.merges and problem.kernel is not None)
        try:
            for found in self.inner.solve(
                postsolve.gathered, context, start and postsolve.forward(start)
            ):
                yield found and replace(found, iterate=postsolve.back(found.iterate))
        except NotSeparableError as error:
            raise error.renumber(postsolve.kept, problem.data.n) from None


class _Postsolve:
    """Row `present[k]` of the problem became part of row `group[k]` of `gathered`.

    `kept` has the number of one copy of each gathered row.
    """

    def __init__(self, problem: RiskProblem, data: LocalData, merges: bool) -> None:
        self.problem, self.data = problem, data
        centre = None
        if problem.kernel is None:
            # The rows keep their type, and are centred as they are read.
            self.present, centre = np.flatnonzero(data.source.weight), data.centre
            rows = replace(data.source, X=data.X)[self.present]
        else:
            rows, self.present = data.weighted_rows()
        weight, self.kept, self.group = rows.weight, self.present, np.arange(len(rows))
        if merges:
            rows, first, self.group = rows.merge_equal()
            self.kept = self.present[first]
        self.share = weight / rows.weight[self.group]
        numbers = self.kept if problem.numbers is None else problem.numbers[self.kept]
        self.gathered = replace(problem, data=LocalData(rows, centre), numbers=numbers)

    def forward(self, start: RiskIterate) -> RiskIterate:
        alpha, expansion = start.alpha, start.expansion
        if alpha is not None:
            alpha = Stored(np.bincount(self.group, self.data.column(alpha)[self.present]))
        # A start's scores are a function of the rows' features, so they need no translation.
        return RiskIterate(start.point, alpha=alpha, expansion=expansion)

    def back(self, iterate: RiskIterate) -> RiskIterate:
        assert iterate.alpha is not None
        alpha = self._on_all_rows(iterate.alpha, self.share)
        if (expansion := iterate.expansion) is not None:
            known = Stored(self._on_all_rows(expansion.scores, 1.0))
            scores = _AllScores(self.problem, expansion, known, self.data.source.weight)
            expansion = replace(expansion, scores=scores)
        return replace(iterate, a=None, alpha=Stored(alpha), expansion=expansion)

    def _on_all_rows(self, values: PerRow, factor: Array | float) -> Array:
        gathered = self.gathered.data.column(values)
        return np.bincount(self.present, gathered[self.group] * factor, self.data.n)


@dataclass(frozen=True)
class _AllScores:
    """The `known` scores, with those of the rows of weight 0 worked out when they are asked for."""

    problem: RiskProblem
    expansion: Expansion
    known: PerRow
    weight: Array

    def __call__(self, chunk: Chunk) -> Array:
        kernel = self.problem.kernel_of(self.expansion)
        assert kernel is not None
        # Not the chunk's weights, since a caller may read the same rows under others.
        weight = Stored(self.weight)(chunk)
        scores, absent = self.known(chunk).copy(), np.flatnonzero(weight == 0)
        scores[absent] = kernel.apply(
            chunk.take(absent).X, self.expansion.landmarks, self.expansion.coefficients
        )
        return scores
