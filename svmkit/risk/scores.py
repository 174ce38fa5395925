"""Weights that a program holds only through their scores on the rows, as a kernel requires.

Each column of w is Σ βᵢφ(xᵢ), and costs ½‖w‖². In its place the problem has three blocks: the
scores Kβ, which are all that its rows read; the coefficients β; and "w", with the length of each
column, which carries that cost. Such a problem is for judging points. No solver takes it whole.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.conic.bound import Bounding
from svmkit.conic.problem import Problem
from svmkit.kernels.matrix.gram import Gram


class NoDual(Exception):
    """A program has no dual that the ascent can take. The message says what stands in the way."""


def require_qp(problem: Problem) -> None:
    if problem.cone_batches:
        raise NoDual("it has cones")
    if problem.integer is not None:
        raise NoDual("it has integers")


@dataclass(frozen=True, eq=False)
class Scores:
    """The three blocks are the problem's last, from the variable `start`, column after column.

    `deficit` is how far rounding has left the kernel matrix from semidefinite.
    """

    gram: Gram
    start: int
    n_columns: int
    deficit: float = 0.0

    @property
    def span(self) -> slice:
        """Of the scores themselves."""
        return slice(self.start, self.start + self.n_columns * len(self.gram))

    def read(self, x: Array) -> tuple[Array, Array]:
        """The scores and the coefficients, each with a column for each column of w."""
        scores, beta = x[self.start : -self.n_columns].reshape(2, self.n_columns, -1)
        return scores.T, beta.T

    def place(self, x: Array, beta: Array) -> Array:
        """x with the weights of these coefficients, scored as a model would score them."""
        gram, columns = self.gram, beta.reshape(self.n_columns, -1)
        used = np.flatnonzero(columns.any(axis=0))
        scores = np.zeros(columns.shape)
        if len(used):
            given = columns[0, used] if self.n_columns == 1 else columns[:, used].T
            scores[:] = gram.kernel.apply(gram.X, gram.landmarks[used], given).T
        lengths = np.sqrt(np.maximum((columns * scores).sum(axis=1), 0.0))
        return np.concatenate([x[: self.start], scores.ravel(), beta, lengths])


class ScoredBounding(Bounding):
    """The three blocks move only together, so the Lagrangian is minimised over w itself."""

    def __init__(self, problem: Problem, scores: Scores) -> None:
        super().__init__(problem)
        self.scores = scores

    @cached_property
    def is_weight(self) -> Array:
        return np.arange(self.problem.n_variables) >= self.scores.start

    def sum_least_changes(self, x: Array, r: Array, least: Array) -> float:
        """In w the gradient is Σ δᵢφ(xᵢ) with δ = β + r, and its length is at most Σ|δᵢ|√kᵢᵢ."""
        scores, (slopes, _) = self.scores, self.scores.read(r)
        beta, sizes = scores.read(x)[1], scores.gram.sizes
        lengths = np.sqrt(sizes) @ np.abs(beta + slopes)
        rounding = (EPS + scores.deficit) * (sizes @ beta**2).sum()
        return float(least[: scores.start].sum() - (lengths @ lengths + rounding) / 2)
