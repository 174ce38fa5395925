"""Branch and bound over the columns, with bounds that svmkit computes itself.

A node has some columns *chosen*, some barred, and the rest *free*, of which it may take `budget`
more. Any α with 0 ≤ α ≤ cap, and Σαy = 0 if there is an intercept, bounds all its models by

    Σα - ½ (the sum of vⱼ² over the chosen columns and the `budget` largest free ones),

where v = Xᵀ(αy). The best α is that of the perspective relaxation, in which a free column has a
*share* zⱼ in [0, 1], and its weight costs wⱼ²/2zⱼ. How α is found affects only the time.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from svmkit.base.deadline import OutOfTime
from svmkit.base.types import TINY, Array
from svmkit.solvers.interface import Context

T = TypeVar("T")

GAP_SHARE = 0.5
"""A node is closed when its bound is within this share of the tolerance of the best objective."""

# A node's bound is looked at after each of these numbers of passes over the rows.
_PASSES = (6, 6, 12, 12, 24, 24, 48, 48)
# The passes take the rows in so many random orders, in turn.
_ORDERS = 7
# If the passes leave a node open, it gets at most so many certified fits.
_MOST_FITS = 4


class Fitted(NamedTuple, Generic[T]):
    """The C-SVM on scaled columns: its objective, a bound on that, and its multipliers."""

    objective: float
    bound: float
    alpha: Array
    b: float
    answer: T


@dataclass
class _Node:
    share: Array
    """1 for a chosen column, and 0 for a barred one."""
    free: Array
    budget: int
    alpha: Array
    b: float
    bound: float = 0.0

    def settle(self, chosen: Array, barred: Array) -> "_Node":
        """A copy in which these of the free columns, by their places, are free no longer."""
        share, budget = self.share.copy(), self.budget - len(chosen)
        share[self.free[chosen]], share[self.free[barred]] = 1.0, 0.0
        free = np.delete(self.free, np.concatenate([chosen, barred]))
        if not 0 < budget < len(free):
            share[free], free, budget = float(budget > 0), free[:0], 0
        return _Node(share, free, budget, self.alpha.copy(), self.b, self.bound)


class SubsetSearch(Generic[T]):
    """`fit(scales)` solves the C-SVM on the columns times their scales, or gives None."""

    def __init__(
        self,
        X: Array,
        y: Array,
        cap: Array,
        intercept: bool,
        fit: Callable[[Array], Fitted[T] | None],
        context: Context,
    ) -> None:
        self.X, self.y, self.cap, self.intercept = X, y, cap, intercept
        self.fit, self.context, self.is_positive = fit, context, y > 0
        random = np.random.default_rng(0)
        self._orders = cycle([random.permutation(len(y)) for _ in range(_ORDERS)])
        self._sizes = np.einsum("ij,ij->j", X, X) / len(y)
        self.best: Fitted[T] | None = None
        self.n_nodes, self._closed, self._open = 0, math.inf, list[_Node]()
        self._leaves: dict[bytes, float] = {}

    @property
    def bound(self) -> float:
        """No model on any k columns has a lower objective."""
        return min([self._closed, *(node.bound for node in self._open)])

    @property
    def _goal(self) -> float:
        """The bound at which a node is closed."""
        return (
            math.inf
            if self.best is None
            else self.best.objective * (1 - GAP_SHARE * self.context.tol)
        )

    def run(self, k: int) -> None:
        """Until `best` is proved, or the time runs out."""
        (n, d), none = self.X.shape, np.empty(0, np.intp)
        root = _Node(np.full(d, k / d), np.arange(d), k, np.zeros(n), 0.0).settle(none, none)
        self._open.append(root)
        with suppress(OutOfTime):
            # A first answer at once: the columns in which the classes differ most.
            v = (self._repair(self.cap) * self.y) @ self.X
            self._fit_leaf(1.0 * np.isin(np.arange(d), np.argsort(-np.abs(v))[:k]))
            while self._open:
                self.context.deadline.check()
                self._report()
                # A node stays in the list, and so in the bound, until its children take its place.
                self._open[-1:] = self._visit(self._open[-1])

    def _report(self) -> None:
        self.n_nodes += 1
        if self.best is not None:
            gap = 1 - self.bound / (self.best.objective + TINY)
            self.context.progress.update(f"Searched {self.n_nodes:,} nodes: gap {gap:.2%}")

    def _visit(self, node: _Node) -> list[_Node]:
        """Its children, with the one to visit first at the end."""
        bound, v = self._raise_bound(node)
        if node.bound < self._goal and not len(node.free):
            node.bound = max(node.bound, self._fit_leaf(node.share))
        if node.bound >= self._goal or not len(node.free):
            self._closed = min(self._closed, node.bound)
            return []
        # Choosing a small column, or barring a large one, raises this same α's bound.
        halves = v[node.free] ** 2 / 2
        ranked = np.sort(halves)
        if_chosen = bound + ranked[-node.budget] - halves
        if_barred = bound + halves - ranked[-node.budget - 1]
        (barred,), (chosen,) = (np.nonzero(each >= self._goal) for each in (if_chosen, if_barred))
        if len(barred) or len(chosen):
            self._closed = min(self._closed, *if_chosen[barred], *if_barred[chosen])
            if len((node := node.settle(chosen, barred)).free) == 0 or len(chosen):
                return [node]
        largest, none = np.abs(node.share * v)[node.free].argmax(keepdims=True), chosen[:0]
        return [node.settle(none, largest), node.settle(largest, none)]

    def _raise_bound(self, node: _Node) -> tuple[float, Array]:
        """Until the node is closed or cannot be. Gives the latest α's own bound, and its v."""
        from svmkit.solvers.subsets.loops import move_rows, share_out

        if self.best is not None:
            # This closes a node that merely ties with the best, which no approximate α would.
            bound, v = self._measure(node, self.best.alpha)
            if node.bound >= self._goal:
                return bound, v
        X, y, share = self.X, self.y, node.share
        running = (node.alpha * y) @ X
        for count in _PASSES:
            self.context.deadline.check()
            # The intercept moves as a typical column does.
            stiffness = self.intercept * float(share @ self._sizes / share.sum())
            for order in islice(self._orders, count):
                node.b = move_rows(
                    X, y, self.cap, node.alpha, share, running, node.b, stiffness, order
                )
                if len(node.free):
                    share_out(share, share * running, node.free, node.budget)
            bound, v = self._measure(node, node.alpha)
            if node.bound >= self._goal:
                return bound, v
            w = share * running
            hinge = np.maximum(1 - y * (X @ w + node.b), 0.0)
            if (relaxed := w @ running / 2 + self.cap @ hinge) < self._goal:
                return bound, v
        # On columns of very different sizes, or with a large C, the passes converge too slowly.
        is_stalled = relaxed - (node.alpha.sum() - w @ running / 2) > self._goal - node.bound
        for _ in range(_MOST_FITS * bool(is_stalled and len(node.free))):
            if (fitted := self.fit(np.sqrt(share))) is None:
                break
            node.alpha, node.b = fitted.alpha.copy(), fitted.b
            bound, v = self._measure(node, node.alpha)
            share_out(share, share * v, node.free, node.budget)
            if node.bound >= self._goal or fitted.objective < self._goal:
                break
        return bound, v

    def _measure(self, node: _Node, alpha: Array) -> tuple[float, Array]:
        """The bound that these multipliers prove, which the node keeps if it is its best, and v."""
        alpha = self._repair(alpha)
        v = (alpha * self.y) @ self.X
        squares = v * v
        largest = np.sort(squares[node.free])[len(node.free) - node.budget :].sum()
        squares[node.free] = 0.0
        bound = float(alpha.sum() - (squares @ node.share + largest) / 2)
        node.bound = max(node.bound, bound)
        return bound, v

    def _repair(self, alpha: Array) -> Array:
        """Feasible multipliers near these."""
        alpha = np.minimum(np.maximum(alpha, 0.0), self.cap)
        if not self.intercept:
            return alpha
        totals = np.bincount(self.is_positive, alpha, 2)
        return np.asarray(alpha * (totals.min() / (totals + TINY)).take(self.is_positive))

    def _fit_leaf(self, share: Array) -> float:
        """A bound for the model on these columns, which becomes the best if it is."""
        if (key := np.flatnonzero(share).tobytes()) not in self._leaves:
            fitted = self.fit(share)
            self._leaves[key] = 0.0 if fitted is None else fitted.bound
            if fitted and (self.best is None or fitted.objective < self.best.objective):
                self.best = fitted
        return self._leaves[key]
