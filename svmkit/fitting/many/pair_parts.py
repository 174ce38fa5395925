"""The parts of each binary problem of many classes, as a batch needs to know."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol

import numpy as np

from svmkit.base.types import Array
from svmkit.data.dataset import LocalDataset
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.fitting.planner.batches import Batching
from svmkit.fitting.programs.recognition import confirm, guess_parts, recognise
from svmkit.model.scheme import Split
from svmkit.model.single import Model
from svmkit.risk.formulation import Composed, Formulation, has_parts
from svmkit.risk.objective import Parts
from svmkit.risk.program import Examples, FoundParts, NotRecognised, Programmed, may_have_parts
from svmkit.solvers.step import Step


class PairParts(Protocol):
    """`formulation` has the kernel and the intercept that all the pairs share."""

    formulation: Composed
    example: Parts
    """Those of one of the pairs."""

    def expect(self, pair: Split) -> tuple[Parts | None, Array | None]:
        """Its parts, if it has any, and any other weights for its rows of positive weight."""

    def precede(self, batching: Batching, alone: Step) -> Step:
        """The plan of a pair in a batch."""

    def confirm(
        self, pairs: list[Split], models: Iterable[tuple[int, Model]], scores: Array
    ) -> Iterable[tuple[Split, Model]]:
        """From numbered models of the parts, and their w·x, the formulation's certified models."""


def find_pair_parts(formulation: Formulation, problems: BinaryProblems) -> PairParts | None:
    """None if a problem in cvxpy notation has no parts on the smallest or the largest pair."""
    if has_parts(formulation):
        return _Composed(formulation, problems)
    assert may_have_parts(formulation)
    if problems.multiclass != "ovo":
        return None
    counts = problems.totals
    by_size = sorted(range(len(counts)), key=counts.__getitem__)
    pairs = (Split(*sorted(pair)) for pair in (by_size[:2], by_size[-2:]))
    try:
        small, large = (recognise(formulation, problems.take_rows(pair)) for pair in pairs)
    except NotRecognised:
        return None
    if not all(_get_parts(each.found, small.found) for each in (small, large)):
        return None
    is_uniform = small.found.weight is None and small.found.is_like(large.found)
    return _Recognised(
        formulation, problems, small.formulation, small.found.parts, small.found, is_uniform
    )


class _Composed(PairParts):
    def __init__(self, formulation: Composed, problems: BinaryProblems) -> None:
        self.formulation, self.totals = formulation, problems.totals
        self._find_parts = cache(lambda totals: formulation.parts(np.array(totals)))
        self.example = self._find_parts(problems.splits[0].weigh(self.totals))

    def expect(self, pair: Split) -> tuple[Parts | None, Array | None]:
        return self._find_parts(pair.weigh(self.totals)), None

    def precede(self, batching: Batching, alone: Step) -> Step:
        return batching.precede(alone)

    def confirm(
        self, pairs: list[Split], models: Iterable[tuple[int, Model]], scores: Array
    ) -> Iterable[tuple[Split, Model]]:
        return [(pairs[p], model) for p, model in models]


@dataclass(eq=False)
class _Recognised:
    """To read a user's function takes longer than to solve a small pair.

    So if the parts look uniform, each pair is solved with those `found` on one, and the function
    is read only on the answer, which certifying needs anyway. A pair with others is fitted alone.
    """

    stated: Programmed
    problems: BinaryProblems
    formulation: Composed
    example: Parts
    found: FoundParts
    is_uniform: bool
    _guesses: dict[Split, FoundParts] = field(default_factory=dict)

    def expect(self, pair: Split) -> tuple[Parts | None, Array | None]:
        found = self.found
        if not self.is_uniform:
            try:
                found = guess_parts(self.stated, self._take_examples(pair))
            except NotRecognised:
                return None, None
            # The pair's own expressions would keep a copy of its rows alive.
            self._guesses[pair] = found._replace(evaluate=self.found.evaluate)
        return _get_parts(found, self.found), found.weight

    def precede(self, batching: Batching, alone: Step) -> Step:
        """It is recognised first, as it is when alone."""
        return replace(alone, branches=tuple(map(batching.precede, alone.branches)))

    def confirm(
        self, pairs: list[Split], models: Iterable[tuple[int, Model]], scores: Array
    ) -> Iterable[tuple[Split, Model]]:
        found = ((pairs[p], self._confirm(pairs[p], model, scores[p])) for p, model in models)
        return ((pair, model) for pair, model in found if model)

    def _confirm(self, pair: Split, model: Model, scores: Array) -> Model | None:
        expected, dataset = self._guesses.get(pair, self.found), self.problems.dataset
        assert isinstance(dataset, LocalDataset)
        is_present = dataset.weight[np.isin(dataset.y, pair)] > 0
        scores = scores[: len(is_present)][is_present]
        return confirm(self.stated, self._take_examples(pair), expected, model, scores)

    def _take_examples(self, pair: Split) -> Examples:
        return Examples.of(self.problems.take_rows(pair))


def _get_parts(found: FoundParts, first: FoundParts) -> Parts | None:
    """The pairs of a batch all have an intercept, or all lack one."""
    is_like = found.intercept == first.intercept and not found.constraints
    return found.parts if is_like and not found.parts.margin.reward else None
