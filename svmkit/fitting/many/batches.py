"""The small binary problems of many classes, in batches: their models, or the scores of folds."""

from collections.abc import Iterable, Iterator
from itertools import chain, compress, takewhile
from typing import NamedTuple

import numpy as np

from svmkit.base.linalg.matrices import count_entries, max_abs
from svmkit.base.types import Array
from svmkit.data.dataset import LocalDataset
from svmkit.fitting.batch.assembly import Assembler, Pool, read_decisions
from svmkit.fitting.batch.solving import BatchSolver, Problems, Solved
from svmkit.fitting.many.pair_parts import PairParts, find_pair_parts
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.fitting.many.row_sums import prefers_rows
from svmkit.fitting.options import Options
from svmkit.fitting.planner.batches import Batching, choose_batching, pick_batch_method
from svmkit.model.inputs.schema import Schema
from svmkit.model.scheme import REST, Split
from svmkit.model.single import Model
from svmkit.risk.formulation import Formulation, has_parts
from svmkit.risk.objective import Parts
from svmkit.risk.program import may_have_parts
from svmkit.risk.stacked_duals import classify_parts

# A batch is the pairs between two groups of classes. A group's rows, and its classes, are at most
# so many, which keeps the kernel matrix and the batch's arrays to some megabytes.
_MOST_GROUP_ROWS, _MOST_GROUP_CLASSES = 600, 32
# A group may have so many rows if it needs no matrix of its own.
_MOST_UNSTORED_GROUP_ROWS = 6000


class _Listed(NamedTuple):
    """A batch's problems, with their numbers among all the splits."""

    numbers: Array
    problems: Problems
    is_stored: bool


class BatchFitter:
    def __init__(
        self, problems: BinaryProblems, batching: Batching, pairs: PairParts, options: Options
    ) -> None:
        assert isinstance(problems.dataset, LocalDataset)
        self.problems, self.dataset, self.options = problems, problems.dataset, options
        self.batching, self.pairs = batching, pairs
        self.counts = np.bincount(self.dataset.y + 1)[1:]
        self._fitting: dict[int, tuple[Parts | None, bool]] = {}

    @staticmethod
    def of(
        formulation: Formulation, problems: BinaryProblems, options: Options
    ) -> "BatchFitter | None":
        """None if the planner puts none of these problems in a batch."""
        dataset = problems.dataset
        if not (has_parts(formulation) or may_have_parts(formulation)):
            return None
        if not isinstance(dataset, LocalDataset):
            return None
        method = pick_batch_method(formulation, dataset.X, options)
        if not (method and (pairs := find_pair_parts(formulation, problems))):
            return None
        batching = choose_batching(method, pairs.formulation, pairs.example, dataset, options)
        return BatchFitter(problems, batching, pairs, options) if batching else None

    def takes(self, split: Split) -> bool:
        is_small = self.counts[list(split)].max() <= self.batching.most_rows
        return bool(is_small and self._is_of_its_kind(self.pairs.expect(split)[0]))

    @property
    def takes_all(self) -> bool:
        """Whether no class is too large."""
        return bool(self.counts.max() <= self.batching.most_rows)

    @property
    def stores_all(self) -> bool:
        """Whether every problem is solved on one stored matrix."""
        return self.batching.stores_all and bool(self.counts.max() <= self.batching.most_stored)

    def fit(self) -> dict[Split, Model]:
        """The models of the splits that are certified in time."""
        options, solver, batches = self.options, self.make_solver(), list[tuple[Array, Solved]]()
        with solver.until_stopped():
            for numbers, problems, is_stored in self._list_batches():
                batches.append((numbers, solver.solve(problems, is_stored)))
                options.progress.update(f"Solved {len(batches)} batches of binary problems")
        pool = Pool.of(solver, [solved for _, solved in batches])
        n_terms = sum(int(np.count_nonzero(solved.measured.beta)) for _, solved in batches)
        keeps_rows = self.problems.multiclass == "ovo" and prefers_rows(
            count_entries(pool.rows), n_terms, len(self.problems.splits), pool.rows
        )
        schema = Schema(self.dataset.n_features, self.dataset.columns)
        assembler = Assembler(solver, schema, pool, keeps_rows)
        # A model that lacks some pairs is of no use, and many pairs take seconds to assemble.
        in_time = takewhile(lambda _: not options.deadline.passed, batches)
        return dict(chain.from_iterable(self._assemble(assembler, *batch) for batch in in_time))

    def score_folds(
        self, parts: tuple[Model, ...], weights: Array, held_in: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        """For each batch: rows, splits, and the value of each row under its fold of that split.

        Each fold is fitted with its row of `weights`, which keeps the total of every class, and
        begins from `parts`. `held_in` has each row's fold. A fit that is not certified is left out.
        """
        solver, n_folds = self.make_solver(), len(weights)
        for numbers, whole, is_stored in self._list_batches():
            is_real = np.arange(whole.y.shape[1]) < whole.sizes[:, None]
            alpha = np.zeros(whole.y.shape)
            alpha[is_real] = np.concatenate([parts[k].rows.alpha for k in numbers.tolist()])
            weight = weights[:, whole.numbers].swapaxes(0, 1) * is_real[:, None]
            # A multiplier at its cap stays there.
            start = weight * (alpha / np.where(whole.weight > 0, whole.weight, 1.0))[:, None]
            folds = Problems(
                [each for each in whole.parts for _ in weights],
                whole.numbers.repeat(n_folds, axis=0),
                whole.sizes.repeat(n_folds),
                whole.y.repeat(n_folds, axis=0),
                weight.reshape(-1, weight.shape[2]),
            )
            solved = None
            with solver.until_stopped():
                solved = solver.solve(folds, is_stored, start.reshape(folds.y.shape))
            if solved is None:
                return
            factor, offset, _ = read_decisions(solved)
            split, place = (is_real & (held_in[whole.numbers] >= 0)).nonzero()
            rows = whole.numbers[split, place]
            fit = n_folds * split + held_in[rows]
            values = factor[fit] * solved.answer.scores[fit, place] + offset[fit]
            is_kept = solved.is_certified[fit]
            yield rows[is_kept], numbers[split[is_kept]], values[is_kept]

    def score_rows(
        self, solver: BatchSolver, K: Array, starts: dict[bytes, Array]
    ) -> tuple[Array, float, float] | None:
        """The value of each split on other rows, the worst gap and the largest ‖w‖.

        K is `solver.compare_with` those rows. Each batch begins from its entry in `starts`, and
        leaves its own there. Gives None unless every problem is certified.
        """
        values, gap, length, count = np.empty((len(K), len(self.problems.splits))), 0.0, 0.0, 0
        with solver.until_stopped():
            for numbers, problems, is_stored in self._list_batches():
                solved = solver.solve(problems, is_stored, starts.get(key := numbers.tobytes()))
                if not solved.is_certified.all():
                    return None
                (factor, offset, _), (beta, *_, figures) = read_decisions(solved), solved.measured
                coefficients, is_used = np.zeros((K.shape[1], len(numbers))), beta != 0
                coefficients[problems.numbers[is_used], is_used.nonzero()[0]] = beta[is_used]
                values[:, numbers] = factor * (K @ coefficients) + offset
                starts[key] = problems.y * beta
                gap = max(gap, max_abs(1 - np.divide(figures.bound, figures.objective)))
                length = max(length, max_abs(factor * np.sqrt(2 * figures.penalty)))
                count += len(numbers)
        return (values, gap, length) if count == values.shape[1] else None

    def make_solver(self) -> BatchSolver:
        formulation = self.pairs.formulation
        kernel, centre = self.problems.fix_matrix(formulation)
        return BatchSolver(formulation, self.dataset.X, kernel, centre, self.batching, self.options)

    def _is_of_its_kind(self, parts: Parts | None) -> bool:
        # The parts are kept too, or others could come to have their id.
        if id(parts) not in self._fitting:
            own = self.pairs.formulation
            kind = parts and classify_parts(parts, own.task, intercept=own.intercept)
            self._fitting[id(parts)] = parts, kind == self.batching.kind
        return self._fitting[id(parts)][1]

    def _list_batches(self) -> Iterator[_Listed]:
        splits, sides = self.problems.splits, self.problems.sides
        for numbers in self._group_splits():
            if self.options.deadline.passed:
                return
            expected = [self.pairs.expect(splits[k]) for k in numbers.tolist()]
            if not all(fits := [self._is_of_its_kind(parts) for parts, _ in expected]):
                numbers, expected = numbers[fits], list(compress(expected, fits))
            if expected:
                is_stored = self.counts[sides[numbers]].max() <= self.batching.most_stored
                yield _Listed(numbers, self._state(sides[numbers], expected), bool(is_stored))

    def _group_splits(self) -> Iterator[Array]:
        """Classes of like size go together, since all pairs of a batch are filled up alike."""
        sides, counts, batching = self.problems.sides, self.counts.tolist(), self.batching
        if sides[0, 0] == REST or len(sides) == 1:
            yield from np.array_split(np.arange(len(sides)), 1 + len(sides) // _MOST_GROUP_CLASSES)
            return
        if self.stores_all and len(counts) <= _MOST_GROUP_CLASSES:
            yield np.arange(len(sides))
            return
        group_of, group, size, was_stored = np.full(len(counts), -1), 0, 0, True
        for k in sorted(range(len(counts)), key=counts.__getitem__):
            if counts[k] > batching.most_rows:
                break
            is_stored, size = counts[k] <= batching.most_stored, size + 1
            needs_matrix = is_stored and not batching.stores_all
            most_rows = _MOST_GROUP_ROWS if needs_matrix else _MOST_UNSTORED_GROUP_ROWS
            if (
                is_stored != was_stored
                or size * counts[k] > most_rows
                or size > _MOST_GROUP_CLASSES
            ):
                group, size = group + 1, 1
            group_of[k], was_stored = group, is_stored
        first, second = np.sort(group_of[sides], axis=1).T
        numbers = (first >= 0).nonzero()[0]
        keys = (first * (group + 1) + second)[numbers]
        order = keys.argsort(kind="stable")
        yield from np.split(numbers[order], 1 + np.diff(keys[order]).nonzero()[0])

    def _state(self, sides: Array, expected: list[tuple[Parts | None, Array | None]]) -> Problems:
        """The rows of each split are in order, and filled up with one that the batch has."""
        dataset = self.dataset
        if sides[0, 0] == REST or len(self.problems.splits) == 1:
            numbers = np.tile(np.arange(len(dataset.y)), (len(sides), 1))
            sizes, is_real = np.full(len(sides), len(dataset.y)), dataset.y >= 0
        else:
            is_used = np.zeros(len(self.counts) + 1, bool)
            is_used[sides] = True
            used = is_used[dataset.y].nonzero()[0]
            labels, sizes = dataset.y[used], self.counts[sides].sum(axis=1)
            is_real = np.arange(sizes.max()) < sizes[:, None]
            numbers = np.full(is_real.shape, used[0])
            numbers[is_real] = used[
                ((labels == sides[:, :1]) | (labels == sides[:, 1:])).nonzero()[1]
            ]
        y = np.where(dataset.y[numbers] == sides[:, 1:], 1.0, -1.0) * is_real
        weight = dataset.weight[numbers] * is_real
        for given, (_, other) in zip(weight, expected, strict=True):
            if other is not None:
                given[given > 0] = other
        return Problems([parts for parts, _ in expected if parts], numbers, sizes, y, weight)

    def _assemble(
        self, assembler: Assembler, numbers: Array, solved: Solved
    ) -> Iterable[tuple[Split, Model]]:
        splits, classes, sides = self.problems.splits, self.dataset.classes, self.problems.sides
        assert classes is not None
        if sides[0, 0] == REST:
            own, index, n = [splits[0].take_classes(classes)] * len(numbers), None, 0
        else:
            own = list(classes[sides[numbers]])
            index, n = solved.problems.numbers, len(self.dataset.y)
        listed = [splits[k] for k in numbers.tolist()]
        models = assembler.assemble(solved, own, index, n)
        return self.pairs.confirm(listed, models, solved.answer.scores)
