"""How classes are split into binary fits, and how the values of those fits become scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import EPS, Array
from svmkit.data.dataset import Dataset, TrainingSet
from svmkit.model.decisions import Decision, decide_by_largest, is_close_race, take_values
from svmkit.model.evaluation import Estimate

SchemeName = Literal["ovo", "ovr"]

REST = -1
"""In place of a class's position: all the classes but the positive one."""


class Split(NamedTuple):
    """The two sides of one binary fit, as positions among the classes."""

    negative: int
    positive: int

    def get_key(self, labels: Sequence[Hashable]) -> Hashable:
        """Its key in `MulticlassModel.models`: both labels, or the one that faces the rest."""
        if self.negative == REST:
            return labels[self.positive]
        return labels[self.negative], labels[self.positive]

    def describe(self, labels: Sequence[Hashable]) -> str:
        """Its name in plans and errors."""
        if self.negative == REST:
            return f"Class {labels[self.positive]!r} against the rest"
        return f"Classes {labels[self.negative]!r} and {labels[self.positive]!r}"

    def weigh(self, totals: Sequence[float]) -> tuple[float, float]:
        """The weight of each side, from that of each class."""
        own = totals[self.positive]
        return sum(totals) - own if self.negative == REST else totals[self.negative], own

    def take_classes(self, classes: Array) -> Array:
        """The `classes` of its binary model."""
        return np.array([False, True]) if self.negative == REST else classes[list(self)]

    def take_rows(self, dataset: Dataset) -> TrainingSet:
        if self.negative == REST:
            return dataset.one_against_rest(self.positive)
        return dataset.pair(self.negative, self.positive)


@dataclass(frozen=True)
class Scheme(ABC):
    """One way to split the classes. `subject` says in words what gets a binary fit.

    The order of `list_splits` is that of a model's parts, of the columns of their values, of their
    calibration and of the records in a model file.
    """

    n_classes: int

    name: ClassVar[SchemeName]
    subject: ClassVar[str]

    @property
    @abstractmethod
    def n_splits(self) -> int:
        """Counted without listing them, since a damaged file may claim any number of classes."""

    @abstractmethod
    def list_splits(self) -> list[Split]: ...

    @abstractmethod
    def decide(self, estimate: Estimate) -> Decision:
        """A `Decider`, from a value for each split to a score for each class."""

    def find_most_uneven(self, totals: Sequence[float]) -> Split:
        """The split whose lighter side has the least share. It sets any limit on ν."""

        def measure_share(split: Split) -> float:
            sides = split.weigh(totals)
            return min(sides) / sum(sides)

        return min(self.list_splits(), key=measure_share)


class OneVsRest(Scheme):
    """Each class against the rest. Its value is its score."""

    name = "ovr"
    subject = "each class against the rest"

    @property
    def n_splits(self) -> int:
        return self.n_classes

    def list_splits(self) -> list[Split]:
        return [Split(REST, k) for k in range(self.n_classes)]

    def decide(self, estimate: Estimate) -> Decision:
        return decide_by_largest(estimate)


class OneVsOne(Scheme):
    """Each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ... Each casts a vote."""

    name = "ovo"
    subject = "each pair of classes"

    @property
    def n_splits(self) -> int:
        return math.comb(self.n_classes, 2)

    @cached_property
    def sides(self) -> Array:
        """The first class of every pair in one row, and the second in another."""
        classes = np.arange(self.n_classes)
        return np.array((classes[:, None] < classes).nonzero())

    def list_splits(self) -> list[Split]:
        return list(map(Split._make, combinations(range(self.n_classes), 2)))

    def number_pairs(self) -> Array:
        """A table of the number of the pair of any two classes, with -1 for a class and itself."""
        (first, second), table = self.sides, np.full((self.n_classes, self.n_classes), -1)
        table[first, second] = table[second, first] = np.arange(self.n_splits)
        return table

    def find_most_uneven(self, totals: Sequence[float]) -> Split:
        lightest, heaviest = totals.index(min(totals)), totals.index(max(totals))
        return Split(*sorted((lightest, heaviest))) if lightest != heaviest else Split(0, 1)

    def decide(self, estimate: Estimate) -> Decision:
        values, error = estimate.transpose()
        confidence = self._signs @ values
        # Squeezed into (-1/3, 1/3), confidence breaks ties and never outweighs a vote.
        scores = self._count_votes(values > 0) + confidence / (3 * (np.abs(confidence) + 1))

        k, distance, worst = len(scores), np.abs(values), error.max(axis=0, keepdims=True)
        # A confidence sums k - 1 values, and that sum rounds too unless they are exact.
        confidence_error = k * (worst + (worst > 0) * k * EPS * distance.max(axis=0))
        in_doubt = (distance < error).any(axis=0) | is_close_race(scores, confidence_error)
        return Decision(scores.T, in_doubt)

    def decide_as_libsvm(self, estimate: Estimate) -> Decision:
        """The votes alone, with a value of 0 for the second class. It needs `round_ties`."""
        votes = self._count_votes(estimate.transpose()[0] >= 0)
        return take_values(Estimate(votes.T, np.zeros(1)))

    def _count_votes(self, second_wins: Array) -> Array:
        times_first = np.arange(self.n_classes)[::-1, None]
        return np.asarray(self._signs @ second_wins + times_first)

    @cached_property
    def _signs(self) -> sp.csr_array:
        """A row for each class. A pair's value counts for its second and against its first."""
        pairs = np.arange(self.n_splits)
        signs = np.repeat([-1.0, 1.0], len(pairs))
        return sp.csr_array((signs, (self.sides.ravel(), np.tile(pairs, 2))))


SCHEMES: dict[str, type[Scheme]] = {kind.name: kind for kind in (OneVsOne, OneVsRest)}
"""By the value of `multiclass`."""
