"""Which C-SVM each pair of classes is, as a batch needs to know."""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol

import numpy as np

from svmkit.base.types import Array
from svmkit.data.dataset import LocalDataset
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.fitting.planner.pairs import Batching, find_hinge_weight
from svmkit.fitting.programs.recognition import confirm, guess_parts, recognise
from svmkit.model.scheme import Split
from svmkit.model.single import Model
from svmkit.risk.formulation import Composed, Formulation, has_parts
from svmkit.risk.program import Examples, FoundParts, NotRecognised, Programmed, may_have_parts
from svmkit.solvers.step import Step


class PairParts(Protocol):
    """`formulation` has the kernel and the intercept that all the pairs share."""

    formulation: Composed

    def expect(self, pair: Split) -> tuple[float, Array | None]:
        """Its C, or NaN if it is no C-SVM, and any other weights for its rows that have weight."""

    def precede(self, batching: Batching, alone: Step) -> Step:
        """The plan of a pair in a batch."""

    def confirm(self, pair: Split, model: Model, scores: Array) -> Model | None:
        """From the C-SVM's model and its w·x, the formulation's, unless that is not certified."""


def find_pair_parts(
    formulation: Formulation, problems: BinaryProblems, batching: Batching
) -> PairParts | None:
    """None if a formulation in cvxpy notation is no C-SVM on the smallest or the largest pair."""
    if has_parts(formulation):
        return _Composed(formulation, problems.totals)
    assert may_have_parts(formulation)
    by_size = sorted(batching.classes, key=lambda k: (problems.totals[k], k))
    pairs = (Split(*sorted(pair)) for pair in (by_size[:2], by_size[-2:]))
    try:
        small, large = (recognise(formulation, problems.take_rows(pair)) for pair in pairs)
    except NotRecognised:
        return None
    if not all(_find_C(each.found, small.found) > 0 for each in (small, large)):
        return None
    is_uniform = small.found.weight is None and small.found.is_like(large.found)
    return _Recognised(formulation, problems, small.formulation, small.found, is_uniform)


class _Composed(PairParts):
    def __init__(self, formulation: Composed, totals: list[float]) -> None:
        self.formulation, self.totals = formulation, totals
        self._find_C = cache(lambda *totals: find_hinge_weight(formulation.parts(np.array(totals))))

    def expect(self, pair: Split) -> tuple[float, Array | None]:
        return self._find_C(*pair.weigh(self.totals)), None

    def precede(self, batching: Batching, alone: Step) -> Step:
        return batching.precede(alone)

    def confirm(self, pair: Split, model: Model, scores: Array) -> Model | None:
        return model


@dataclass(eq=False)
class _Recognised:
    """To read a user's function takes longer than to solve a small pair.

    So if the parts look uniform, each pair is solved with those `found` on one, and the function
    is read only on the answer, which certifying needs anyway. A pair with others is fitted alone.
    """

    stated: Programmed
    problems: BinaryProblems
    formulation: Composed
    found: FoundParts
    is_uniform: bool
    _guesses: dict[Split, FoundParts] = field(default_factory=dict)

    def expect(self, pair: Split) -> tuple[float, Array | None]:
        found = self.found
        if not self.is_uniform:
            try:
                found = guess_parts(self.stated, self._take_examples(pair))
            except NotRecognised:
                return math.nan, None
            # The pair's own expressions would keep a copy of its rows alive.
            self._guesses[pair] = found._replace(evaluate=self.found.evaluate)
        return _find_C(found, self.found), found.weight

    def precede(self, batching: Batching, alone: Step) -> Step:
        """It is recognised first, as it is when alone."""
        return replace(alone, branches=tuple(map(batching.precede, alone.branches)))

    def confirm(self, pair: Split, model: Model, scores: Array) -> Model | None:
        expected, dataset = self._guesses.get(pair, self.found), self.problems.dataset
        assert isinstance(dataset, LocalDataset)
        scores = scores[dataset.weight[np.isin(dataset.y, pair)] > 0]
        return confirm(self.stated, self._take_examples(pair), expected, model, scores)

    def _take_examples(self, pair: Split) -> Examples:
        return Examples.of(self.problems.take_rows(pair))


def _find_C(found: FoundParts, first: FoundParts) -> float:
    """The pairs of a batch all have an intercept, or all lack one."""
    is_like = found.intercept == first.intercept and not found.constraints
    return find_hinge_weight(found.parts) if is_like else math.nan
