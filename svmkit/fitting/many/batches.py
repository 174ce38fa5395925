"""Small pairs of classes, fitted many at a time.

Stating, planning and certifying one problem takes about a millisecond, and solving a pair of 50
rows takes a fiftieth of that. Those steps also hold the GIL, so threads cannot share them. Here
each is done once for a whole batch of pairs. A pair that is not plainly optimal is fitted alone.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, product, takewhile

import numpy as np

from svmkit.backends.together import Batch, BatchAnswer, UnstoredMatrix
from svmkit.base.compiled.compiling import NotCompiled, compile_seconds, optional_compiling
from svmkit.base.deadline import OutOfTime
from svmkit.base.linalg.matrices import count_entries, distinct_rows
from svmkit.base.types import Array, Matrix
from svmkit.conic.solution import Attempt, Status
from svmkit.data.dataset import LocalDataset
from svmkit.data.given.features import subtract_centre
from svmkit.fitting.many.pair_parts import PairParts
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.fitting.many.row_sums import prefers_rows
from svmkit.fitting.options import Options
from svmkit.fitting.planner.pairs import MOST_STORED_ROWS, Batching
from svmkit.fitting.workspace import FixedKernel
from svmkit.kernels import Linear
from svmkit.kernels.matrix.gram import Gram
from svmkit.model.functions import Function, KernelFunction, LinearFunction, RowSum
from svmkit.model.inputs.schema import Schema
from svmkit.model.scheme import Split
from svmkit.model.single import SUPPORT_TOLERANCE, Model, RowValues
from svmkit.risk.certificate import Certificate
from svmkit.risk.certificate.acceptance import is_plainly_optimal
from svmkit.risk.certificate.batch import MeasuredBatch, measure_batch
from svmkit.risk.formulation import Tradeoff

# A batch is the pairs between two groups of classes. A group's rows, and its classes, are at most
# so many, which keeps the kernel matrix and the batch's arrays to some megabytes.
_MOST_GROUP_ROWS, _MOST_GROUP_CLASSES = 600, 32
# The matrix of larger classes is not stored, and their groups may have so many rows.
_MOST_UNSTORED_GROUP_ROWS = 6000


@dataclass(frozen=True)
class _Solved:
    """A batch without its kernel matrix. `numbers` has the caller's number of each member."""

    pairs: list[Split]
    C: Array
    numbers: Array
    sizes: Array
    cap: Array
    answer: BatchAnswer
    measured: MeasuredBatch
    seconds: float
    compiling: float


class BatchFitter:
    """`fixed` is None without a kernel."""

    def __init__(
        self,
        problems: BinaryProblems,
        fixed: FixedKernel | None,
        batching: Batching,
        pairs: PairParts,
        options: Options,
    ) -> None:
        formulation, dataset, self.pairs = pairs.formulation, problems.dataset, pairs
        assert isinstance(dataset, LocalDataset)
        self.formulation, self.dataset, self.options = formulation, dataset, options
        self.batching, self.kernel = batching, fixed.kernel if fixed else Linear()
        self.centre = fixed.statistics.centre if fixed else problems.find_centre(formulation)
        self.n_pairs, self.keeps_rows = len(problems.splits), False
        self.counts = np.bincount(dataset.y[dataset.y >= 0])
        self.schema = Schema(dataset.n_features, dataset.columns)

    def fit(self) -> dict[Split, Model]:
        """The models of the pairs that are certified in time."""
        options, batches = self.options, list[_Solved]()
        with (
            suppress(OutOfTime, NotCompiled),
            options.deadline.enforced(),
            optional_compiling(self.batching.method.has_fallback),
        ):
            for pairs in self._list_batches():
                if options.deadline.passed:
                    break
                if solved := self._solve(pairs):
                    batches.append(solved)
                options.progress.update(f"Solved {len(batches)} batches of pairs of classes")
        # All the models read their support vectors from one array.
        is_used = np.zeros(len(self.dataset.y), bool)
        for solved in batches:
            is_used[solved.numbers[solved.answer.beta != 0]] = True
        pool = subtract_centre(self.dataset.X[np.flatnonzero(is_used)], self.centre)
        first, group = distinct_rows(pool)
        pool = pool if len(first) == len(group) else pool[first]
        places = np.zeros(len(is_used), np.intp)
        places[is_used] = group
        n_terms = sum(int(np.count_nonzero(solved.answer.beta)) for solved in batches)
        self.keeps_rows = prefers_rows(count_entries(pool), n_terms, self.n_pairs, pool)
        # A model that lacks some pairs is of no use, and many pairs take seconds to assemble.
        models = (item for solved in batches for item in self._assemble(solved, pool, places))
        return dict(takewhile(lambda _: not options.deadline.passed, models))

    def _list_batches(self) -> Iterator[list[Split]]:
        # Classes of like size go together, since all pairs of a batch are filled up to the largest.
        groups: list[list[int]] = [[]]
        for k in sorted(self.batching.classes, key=lambda k: (self.counts[k], k)):
            size, is_stored = len(groups[-1]) + 1, self._is_stored([k])
            most_rows = _MOST_GROUP_ROWS if is_stored else _MOST_UNSTORED_GROUP_ROWS
            is_unlike = size > 1 and is_stored != self._is_stored(groups[-1])
            if is_unlike or size * self.counts[k] > most_rows or size > _MOST_GROUP_CLASSES:
                groups.append([])
            groups[-1].append(k)
        for first, second in combinations_with_replacement(groups, 2):
            pairs = combinations(first, 2) if first is second else product(first, second)
            yield [Split(*sorted(pair)) for pair in pairs]

    def _is_stored(self, classes: Array | list[int]) -> bool:
        return bool(self.counts[classes].max() <= MOST_STORED_ROWS)

    def _solve(self, pairs: list[Split]) -> _Solved | None:
        dataset, method = self.dataset, self.batching.method
        expected = {pair: own for pair in pairs if (own := self.pairs.expect(pair))[0] > 0}
        if not (pairs := list(expected)):
            return None
        C, sides = np.array([own[0] for own in expected.values()]), np.array(pairs)
        numbers = np.flatnonzero(np.isin(dataset.y, sides))
        X, labels = subtract_centre(dataset.X[numbers], self.centre), dataset.y[numbers]
        members, sizes = _list_members(labels, sides)
        is_real = np.arange(members.shape[1]) < sizes[:, None]
        y = np.where(labels[members] == sides[:, 1:], 1.0, -1.0)
        weight = dataset.weight[numbers][members] * is_real
        for given, (_, other) in zip(weight, expected.values(), strict=True):
            if other is not None:
                given[given > 0] = other
        cap = C[:, None] * weight

        began, compiled_before = time.perf_counter(), compile_seconds()
        gram = Gram(self.kernel.compile(), X, X, self.formulation.intercept)
        K = gram.block(slice(None), slice(None)) if self._is_stored(sides) else UnstoredMatrix(gram)
        batch = Batch(K, members, sizes, y, cap, gram.is_balanced)
        answer = method.run_batch(batch, self.options.tol, self.options.deadline)
        compiling = compile_seconds() - compiled_before
        seconds = time.perf_counter() - began - compiling
        _share_among_equal_rows(batch, answer.beta, distinct_rows(X, labels)[1])
        with np.errstate(all="ignore"):
            measured = measure_batch(
                y, cap, answer.beta, answer.scores, K.diagonal()[members], intercept=batch.intercept
            )
        return _Solved(pairs, C, numbers[members], sizes, cap, answer, measured, seconds, compiling)

    def _assemble(
        self, solved: _Solved, pool: Matrix, places: Array
    ) -> Iterator[tuple[Split, Model]]:
        """What `assembly.py` gives for a C-SVM. The batch's time is divided among its pairs."""
        measured, beta, method = solved.measured, solved.answer.beta, self.batching.method
        assert self.dataset.classes is not None
        classes, count = self.dataset.classes[np.array(solved.pairs)], len(solved.pairs)
        alpha, slack = np.abs(beta), np.maximum(measured.residuals, 0.0)
        is_support = (measured.residuals >= -SUPPORT_TOLERANCE) & (solved.cap > 0)
        numbers, places, n = solved.numbers, places[solved.numbers], len(self.dataset.y)
        figures = measured.figures
        table = np.column_stack(
            [
                figures.objective,
                figures.bound,
                np.sqrt(2 * np.abs(figures.penalty)),
                measured.b_low,
                measured.b_high,
                solved.C,
                alpha.sum(axis=1) / solved.cap.sum(axis=1),
            ]
        ).tolist()
        sizes, iterations = solved.sizes.tolist(), solved.answer.iterations.tolist()
        times = solved.compiling / count, solved.seconds / count
        for p in np.flatnonzero(is_plainly_optimal(figures, self.options.tol)).tolist():
            (objective, bound, length, b_low, b_high, C, nu), own = table[p], (p, slice(sizes[p]))
            used, offset = beta[p].nonzero()[0], (b_low + b_high) / 2
            function = self._function(pool, places[p][used], beta[p][used], offset)
            shift = function.b - offset if isinstance(function, LinearFunction) else 0.0
            certificate = Certificate(objective, bound, tol=self.options.tol)
            gap = certificate.gap
            verdict = method.backend, method.settings, Status.OPTIMAL, "converged"
            model = Model(
                formulation=self.formulation,
                schema=self.schema,
                classes=classes[p],
                function=function,
                certificate=certificate,
                margin=1 / length,
                b_interval=(b_low + shift, b_high + shift),
                backend=method.backend,
                route=(method.name,),
                rows=RowValues(alpha[own], slack[own], is_support[own], numbers[own], n),
                tradeoff=Tradeoff(C, length, nu),
                attempts=(Attempt(*verdict, *times, objective, gap, None, iterations[p]),),
                measured_solver_gap=gap,
            )
            if confirmed := self.pairs.confirm(solved.pairs[p], model, solved.answer.scores[own]):
                yield solved.pairs[p], confirmed

    def _function(self, pool: Matrix, support: Array, beta: Array, offset: float) -> Function:
        if self.formulation.has_kernel:
            return KernelFunction(self.kernel, pool, beta, offset, self.centre, support)
        rows = RowSum(pool, beta, support)
        return LinearFunction(rows if self.keeps_rows else rows.add_up(), offset, self.centre)


def _list_members(labels: Array, sides: Array) -> tuple[Array, Array]:
    """The rows of each pair of labels in order, filled up with row 0, and how many they are."""
    is_member = (labels == sides[:, :1]) | (labels == sides[:, 1:])
    sizes = is_member.sum(axis=1)
    members = np.zeros((len(sides), sizes.max()), np.intp)
    members[np.arange(sizes.max()) < sizes[:, None]] = is_member.nonzero()[1]
    return members, sizes


def _share_among_equal_rows(batch: Batch, beta: Array, group: Array) -> None:
    """Equal rows have multipliers in proportion to their weights, as if they had been merged."""
    if group.max() + 1 == len(group):
        return
    key = (len(group) * np.arange(len(beta))[:, None] + group[batch.members]).ravel()
    total, cap = (np.bincount(key, each.ravel())[key] for each in (beta, batch.cap))
    rate = np.clip(total / np.where(cap > 0, cap, 1.0), -1.0, 1.0)
    beta[:] = rate.reshape(beta.shape) * batch.cap
