"""From the terms that a problem charges for its rows, to one loss and a weight for each row."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.data.given.targets import Task
from svmkit.notation.recognition.lines import SMALLEST, Lines
from svmkit.risk.losses import Loss, Separation
from svmkit.risk.parts.curves import Softplus
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.program import Examples, NotRecognised

SAME_NUMBER = 16 * EPS
"""Numbers that a few operations made from equal ones differ by at most this share of their size."""
# The loss of a classifier must fall as the margin passes from minus this to this.
_SMALL_MARGIN = 2.0**-20

_UNLIKE = "the rows' losses differ by more than a weight"


@dataclass(frozen=True)
class _RampSum(Loss):
    terms: tuple[Ramp, ...]

    def ramps(self) -> tuple[Ramp, ...]:
        return self.terms


class _RegressionRampSum(_RampSum):
    task = "regression"


class _Term(NamedTuple):
    """A function of u = sign·r - offset, for the residual r.

    It is a "line" u, a "kink" max(0, u), a "softplus" log(1 + exp(u)), or a "parabola"
    max(0, u)²/2, which goes on straight from u = `bend`.
    """

    kind: str
    sign: float = 1.0
    offset: float = 0.0
    bend: float = math.inf


class _Shape(NamedTuple):
    """Entry i is `sizes[i]` times the largest of the lines slope·r + height, on row `rows[i]`."""

    lines: list[tuple[float, float]]
    sizes: Array
    rows: Array
    weight: Array


class RowLoss:
    """Adds up terms, each with a weight for every row. `b_sign` is b's factor in the score."""

    def __init__(self, examples: Examples, task: Task) -> None:
        self.examples, self.is_regression = examples, task == "regression"
        self.b_sign: float | None = None
        self._weights: dict[_Term, Array] = defaultdict(lambda: np.zeros(len(examples.y)))
        self._constants: list[float] = []
        self._must_reach = np.zeros(len(examples.y), bool)

    def add_constant(self, value: float) -> None:
        self._constants.append(value)

    def add_margin(self, excess: Lines) -> None:
        """The constraint that each entry's largest line is at most 0."""
        size = excess.coefficients.shape[2]
        shape = self._find_shape(excess, np.ones(size))
        if self.is_regression or not shape or (shape.lines, len(shape.rows)) != ([(1, 0)], size):
            raise NotRecognised("it has a hard margin other than y f(x) ≥ 1")
        self._must_reach[shape.rows] = True

    def add_lines(self, lines: Lines, weight: Array) -> None:
        """Each entry's largest line."""
        if (shape := self._find_shape(lines, weight)) is None:
            return
        weight = shape.weight * shape.sizes
        self._add(_Term("line"), shape.rows, weight * shape.lines[0][0])
        self.add_constant(float(weight.sum()) * shape.lines[0][1])
        for before, after in pairwise(shape.lines):
            kink = _Term("kink", offset=_find_crossing(before, after))
            self._add(kink, shape.rows, weight * (after[0] - before[0]))

    def add_squares(self, magnitudes: Lines, weight: Array, limit: float = math.inf) -> None:
        """Each entry's square, which goes on straight from `limit`, as cvxpy's `huber` does."""
        if (shape := self._find_shape(magnitudes, weight)) is None:
            return
        sides = [line for line in shape.lines if line[0]]
        is_tube = len(sides) == 1 or (len(sides) == 2 and sides[0][0] * sides[1][0] < 0)
        starts = [_find_crossing((0.0, 0.0), side) for side in sides]
        if not is_tube or starts != sorted(starts) or any(h and not s for s, h in shape.lines):
            raise NotRecognised("it squares a term that has kinks above 0")
        size = _read_common(shape.sizes, shape.sizes) if limit < math.inf else 1.0
        for (slope, _), start in zip(sides, starts, strict=True):
            sign = math.copysign(1.0, slope)
            term = _Term("parabola", sign, sign * start + 0.0, limit / abs(slope * size))
            self._add(term, shape.rows, 2 * shape.weight * (shape.sizes * slope) ** 2)

    def add_softplus(self, lines: Lines, weight: Array) -> None:
        if (shape := self._find_shape(lines, weight)) is None:
            return
        is_plain = lines.bend != SMALLEST and not self.is_regression
        if not is_plain or shape.lines != [(1.0, -1.0)] or (shape.sizes != 1).any():
            raise NotRecognised("it takes the logistic function of something other than -y f(x)")
        self._add(_Term("softplus", offset=1.0), shape.rows, shape.weight)

    def finish(self, unit: float) -> tuple[Loss, Array | None, float]:
        """The loss over `unit`, the rows' weights unless they are as given, and a constant."""
        if self._must_reach.any():
            if self._weights or not self._must_reach.all():
                raise NotRecognised("it has a hard margin beside a loss, or on only some rows")
            return Separation(), None, self._sum_constants()
        bent = [weight for term, weight in self._weights.items() if term.kind != "line"]
        if not bent:
            raise NotRecognised("it has no loss on the rows")
        weight, own_weight = self.examples.weight, None
        if not _is_constant(rates := bent[0] / weight, rates):
            weight = own_weight = bent[0] / np.median(bent[0][bent[0] > 0])
        total = sum(map(np.abs, self._weights.values()))
        if np.any(total * (weight == 0)):
            raise NotRecognised(_UNLIKE)
        kept = weight > 0
        costs = {
            term: _read_common(own[kept] / weight[kept], (total / np.where(kept, weight, 1))[kept])
            / unit
            for term, own in self._weights.items()
        }
        straight = _list_straight_ramps(costs)
        # The ramps differ from the line and the kinks by a constant, which shows at r = 0.
        at_zero = [cost * max(-t.offset, 0) for t, cost in costs.items() if t.kind == "kink"]
        at_zero += [-ramp.cap * max(-ramp.offset, 0) for ramp in straight]
        self._constants += [unit * float(weight.sum()) * each for each in at_zero]
        ramps = tuple(sorted([*straight, *_list_curved_ramps(costs)], key=lambda ramp: -ramp.sign))
        self._check_sides(ramps)
        loss = (_RegressionRampSum if self.is_regression else _RampSum)(ramps)
        return loss, own_weight, self._sum_constants()

    def _sum_constants(self) -> float:
        total = math.fsum(self._constants)
        return 0.0 if abs(total) <= SAME_NUMBER * sum(map(abs, self._constants)) else total

    def _add(self, term: _Term, rows: Array, weight: Array) -> None:
        self._weights[term] += np.bincount(rows, weight, len(self.examples.y))

    def _find_shape(self, lines: Lines, weight: Array) -> _Shape | None:
        """The lines in r that all entries share, or None if no entry costs anything."""
        if lines.rows is None:
            raise NotRecognised("it charges for b, or for a slack that no row limits")
        if lines.is_on_weights:
            raise NotRecognised("it charges for w by something other than a norm")
        weight = np.broadcast_to(weight, len(lines.rows))
        is_live = (weight != 0) & lines.coefficients[:, :2].any(axis=(0, 1))
        if not is_live.any():
            return None
        if not is_live.all():
            lines, weight = lines.pick(is_live), weight[is_live]
        assert lines.rows is not None
        (p, q, c), y = lines.coefficients.transpose(1, 0, 2), self.examples.y[lines.rows]
        self._check_intercept(p, q)
        # The score is y - r for a target, and y(1 - r) for a label.
        slopes, sizes = -p if self.is_regression else -p * y, np.abs(p).max(axis=0)
        heights, noise = (c + p * y) / sizes, (np.abs(c) + np.abs(p * y)) / sizes
        # In |f - y| the two classes have the same lines, but in another order.
        order = np.argsort(slopes, axis=0, kind="stable")
        slopes, heights, noise = (np.take_along_axis(v, order, 0) for v in (slopes, heights, noise))
        found = [
            (_read_common(slope / sizes, np.ones(len(y))), _read_common(height, terms))
            for slope, height, terms in zip(slopes, heights, noise, strict=True)
        ]
        return _Shape(_keep_largest(found), sizes, lines.rows, weight)

    def _check_intercept(self, p: Array, q: Array) -> None:
        signs = (1.0, -1.0, 0.0) if self.b_sign is None else (self.b_sign,)
        self.b_sign = next((sign for sign in signs if np.array_equal(q, sign * p)), None)
        if self.b_sign is None:
            raise NotRecognised("b is not added to X @ w alike everywhere")

    def _check_sides(self, ramps: tuple[Ramp, ...]) -> None:
        """Otherwise the score may hold a constant, or be mirrored, which a program finds out."""
        if self.is_regression:
            above, below = ([r.offset for r in ramps if r.sign == sign] for sign in (1, -1))
            if not (above and below and min(above) == min(below)):
                raise NotRecognised("its tube does not lie evenly about the score")
            return
        r = 1 + np.array([_SMALL_MARGIN, -_SMALL_MARGIN])
        wrong, right = np.sum([ramp.value(r) for ramp in ramps], axis=0)
        if not wrong > right:
            raise NotRecognised("its loss does not fall as the margin rises through 0")


def _list_straight_ramps(costs: dict[_Term, float]) -> list[Ramp]:
    """The kinks to the left of the least value rise with -r, and take up the line's slope."""
    kinks = sorted((term.offset, cost) for term, cost in costs.items() if term.kind == "kink")
    fall, ramps = -costs.get(_Term("line"), 0.0), []
    noise = SAME_NUMBER * sum(cost for _, cost in kinks)
    if not -noise <= fall <= sum(cost for _, cost in kinks) + noise:
        raise NotRecognised("its loss has a straight part that never stops falling")
    for offset, cost in kinks:
        left = min(cost, fall)
        fall -= left
        for cap, sign in ((cost - left, 1.0), (left, -1.0)):
            if cap > noise:
                ramps.append(Ramp(_round_off(cap, noise), 0.0, sign, sign * offset + 0.0))
    return ramps


def _list_curved_ramps(costs: dict[_Term, float]) -> list[Ramp]:
    return [
        Ramp(cost * term.bend, 1 / cost, term.sign, term.offset)
        if term.kind == "parabola"
        else Softplus.with_cap(cost)
        for term, cost in costs.items()
        if term.kind in ("parabola", "softplus")
    ]


def _keep_largest(lines: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Those that are the largest somewhere, from left to right."""
    kept: list[tuple[float, float]] = []
    # Of lines with one slope, the dictionary keeps the highest.
    for line in dict(sorted(lines)).items():
        while len(kept) > 1 and _find_crossing(kept[-2], line) <= _find_crossing(*kept[-2:]):
            kept.pop()
        kept.append(line)
    return kept


def _find_crossing(first: tuple[float, float], second: tuple[float, float]) -> float:
    run = second[0] - first[0]
    noise = SAME_NUMBER * (abs(first[1]) + abs(second[1])) / abs(run)
    return _round_off((first[1] - second[1]) / run, noise)


def _is_constant(values: Array, sizes: Array) -> bool:
    """Whether they are equal but for the rounding of terms of these sizes."""
    best = np.argmin(sizes)
    return bool((np.abs(values - values[best]) <= SAME_NUMBER * (sizes + sizes[best])).all())


def _read_common(values: Array, sizes: Array) -> float:
    if not _is_constant(values, sizes):
        raise NotRecognised(_UNLIKE)
    best = np.argmin(sizes)
    return _round_off(float(values[best]), EPS * float(sizes[best]))


def _round_off(value: float, noise: float) -> float:
    """The shortest decimal within the noise, so that equal numbers come out equal."""
    if abs(value) <= noise:
        return 0.0
    shortened = (float(f"{value:.{digits}e}") for digits in range(17))
    return next((each for each in shortened if abs(each - value) <= noise), value)
