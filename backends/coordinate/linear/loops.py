"""The compiled loops of the linear methods. They call each other, and so share this file.

`dual_descent.py` states the problem of the sweeps over rows, and `primal_descent.py` that of the
sweeps over features. Work is counted in entries of X read.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from svmkit.backends.coordinate.linear.packed import Packed
from svmkit.base.compiled.compiling import compiled_without_allocating
from svmkit.base.types import Array

VISIT = 16
"""A visit to a variable costs as much as this many entries, apart from its own."""
# Rows come in random order, so the processor must be told to fetch the one this many visits ahead.
# It follows by itself after the first few cache lines.
_AHEAD, _FETCHED_ENTRIES, _ENTRIES_PER_LINE = 3, 64, 8
# A variable at a bound is set aside if it is held there by this many times the typical gradient.
_HELD = 2.0
# Those set aside are looked at again after this many times the work that doing so takes.
_REVIEW_INTERVAL = 8
# A variable is unsettled while its step gains this many times the mean of the last sweep.
_UNSETTLED = 2.0
# An equality's penalty is too weak while a sweep leaves more than this share of its excess.
_STUCK = 0.5
# The weight of an equality's penalty is kept within this factor of where it began.
_MOST_STIFFENING = 1e12
# In a box, a step is taken back if it met this many times the curvature assumed. At 2 it gains 0.
_OVERSHOT = 1.8
# The curvature that is assumed falls at most to this share in one step.
_FLATTENING = 0.5

_loop = compiled_without_allocating
_inner = partial(_loop, is_inner=True)
_inlined = partial(_inner, inline=True)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for `array[index]` to be brought into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        # For reading, into every level of the cache, as data.
        builder.call(function, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(array, index), generate


@_inlined
def _fetch_entries(X: Packed, first: int) -> None:
    """These may run past the row or the array, since a prefetch reads nothing and cannot fail."""
    for p in range(0, _FETCHED_ENTRIES, _ENTRIES_PER_LINE):
        _prefetch(X.values, first + p)
    if len(X.columns):
        for p in range(0, _FETCHED_ENTRIES, 2 * _ENTRIES_PER_LINE):
            _prefetch(X.columns, first + p)


@_inlined
def _fetch(X: Packed, i: int) -> None:
    """In one or two runs of fixed length. The end of a loop over the row would be mispredicted."""
    first, last = int(np.int64(X.starts[i])), int(np.int64(X.starts[i + 1]))
    _fetch_entries(X, first)
    if last - first > _FETCHED_ENTRIES:
        _fetch_entries(X, first + _FETCHED_ENTRIES)


@_inlined
def _cost(X: Packed, i: int) -> int:
    return int(X.starts[i + 1] - X.starts[i]) + VISIT


@_inlined
def _read_in_place(X: Packed, i: int, j: int) -> float:
    place = np.uint64(i) * X.row_step + np.uint64(j) * X.column_step
    return float(X.values[place] - X.centre[j])


@_inner
def _dot_in_place(X: Packed, i: int, v: Array) -> float:
    total = 0.0
    for j in range(len(X.centre)):
        total += _read_in_place(X, i, j) * v[j]
    return total


@_inner
def _add_in_place(X: Packed, i: int, factor: float, v: Array) -> None:
    for j in range(len(X.centre)):
        v[j] += factor * _read_in_place(X, i, j)


@_inlined
def _dot_sparse(X: Packed, first: np.uint64, last: np.uint64, v: Array) -> float:
    """In two sums, and as a `while` loop, which the compiler leaves without vector instructions.

    Those would gather v, which on rows of tens of entries is slower than reading it one by one.
    """
    p, one, even, odd = first, np.uint64(1), 0.0, 0.0
    while p + one < last:
        even += X.values[p] * v[X.columns[p]]
        odd += X.values[p + one] * v[X.columns[p + one]]
        p += one + one
    if p < last:
        even += X.values[p] * v[X.columns[p]]
    return even + odd


@_inlined
def _dot(X: Packed, i: int, v: Array) -> float:
    first, last, total = X.starts[i], X.starts[i + 1], 0.0
    if len(X.columns):
        total = _dot_sparse(X, first, last, v)
    elif len(X.centre):
        total = _dot_in_place(X, i, v)
    else:
        for j in range(last - first):
            total += X.values[first + j] * v[j]
    return total


@_inlined
def _add(X: Packed, i: int, factor: float, v: Array) -> None:
    first, last = X.starts[i], X.starts[i + 1]
    if len(X.columns):
        for p in range(first, last):
            v[X.columns[p]] += factor * X.values[p]
    elif len(X.centre):
        _add_in_place(X, i, factor, v)
    else:
        for j in range(last - first):
            v[j] += factor * X.values[first + j]


@_inner
def _shuffle(items: Array, seed: Array) -> None:
    """By a linear congruential generator, whose state `seed[0]` belongs to one fit alone."""
    state = seed[0]
    for last in range(len(items) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        items[last], items[other] = items[other], items[last]
    seed[0] = state


@_loop
def multiply_rows(X: Packed, rows: Array, v: Array, out: Array) -> None:
    """out = X[rows] v."""
    for place in range(len(rows)):
        out[place] = _dot(X, rows[place], v)


@_loop
def add_rows(X: Packed, rows: Array, factors: Array, v: Array) -> None:
    """v += X[rows]ᵀ factors."""
    for place in range(len(rows)):
        if factors[place]:
            _add(X, rows[place], factors[place], v)


@_loop
def measure_rows(X: Packed, v: Array, products: Array, squares: Array) -> None:
    """Each row's product with v and with itself, in one pass."""
    for i in range(len(products)):
        total = 0.0
        if len(X.centre):
            for j in range(len(X.centre)):
                total += _read_in_place(X, i, j) ** 2
        else:
            for p in range(X.starts[i], X.starts[i + 1]):
                total += X.values[p] * X.values[p]
        products[i], squares[i] = _dot(X, i, v), total


@_loop
def count_in_columns(X: Packed, rows: Array, place: Array, counts: Array) -> None:
    """Count the entries of these sparse rows in each column j, at `place[j]` unless that is -1."""
    for i in rows:
        for p in range(X.starts[i], X.starts[i + 1]):
            if place[X.columns[p]] >= 0:
                counts[place[X.columns[p]]] += 1


@_loop
def copy_to_columns(
    X: Packed, rows: Array, place: Array, factors: Array, ends: Array, indices: Array, values: Array
) -> None:
    """Append the counted entries, times their rows' factors, to the columns that end at `ends`."""
    for position, i in enumerate(rows):
        for p in range(X.starts[i], X.starts[i + 1]):
            j = place[X.columns[p]]
            if j >= 0:
                indices[ends[j]], values[ends[j]] = position, factors[position] * X.values[p]
                ends[j] += 1


class Box(NamedTuple):
    """w is v clipped to `lower` and `upper`. Without bounds those are empty, and w is v itself."""

    v: Array
    """Σ direction · a · x."""
    w: Array
    lower: Array
    upper: Array


@_inlined
def _add_entry(box: Box, j: int, step: float) -> float:
    v, old = box.v[j] + step, box.w[j]
    w = min(max(v, box.lower[j]), box.upper[j])
    box.v[j], box.w[j] = v, w
    return float((w - old) * ((v - w) + (v - old)))


@_inner
def _add_in_box(X: Packed, i: int, factor: float, box: Box) -> float:
    """As `_add`. Returns the curvature that the step met, which is ‖x‖² if nothing is clipped."""
    first, last, total = X.starts[i], X.starts[i + 1], 0.0
    if len(X.columns):
        for p in range(first, last):
            total += _add_entry(box, X.columns[p], factor * X.values[p])
    elif len(X.centre):
        for j in range(len(X.centre)):
            total += _add_entry(box, j, factor * _read_in_place(X, i, j))
    else:
        for j in range(last - first):
            total += _add_entry(box, j, factor * X.values[first + j])
    return total / factor / factor


class Dual(NamedTuple):
    """The arrays of a dual descent. The first nine have an entry for each multiplier.

    The multipliers of the rows of X come first, and then those of the rows of A.
    """

    row: Array
    direction: Array
    gain: Array
    cap: Array
    softness: Array
    centre_product: Array
    """μ·(x - μ), for the centre μ."""
    curvature: Array
    """‖x - μ‖² + softness. In a box only unclipped features count, as the last step met them."""
    least_curvature: Array
    a: Array
    first_constraint: int
    """The first multiplier of a row of A."""
    A: Packed
    """The constraints' matrix, which is sparse."""
    box: Box
    centre: Array
    """Two numbers: μ·μ and μ·v."""
    excess: Array
    """By how much the balance and the mass exceed their totals."""
    price: Array
    """The multipliers of those two equalities."""
    stiffness: Array
    """The weights of their penalties, which are 0 for one that is absent."""
    least_stiffness: Array
    last_excess: Array
    seed: Array


@_inlined
def _gradient(X: Packed, dual: Dual, k: int) -> float:
    """Of the augmented dual objective, which is maximised."""
    i, w = dual.row[k], dual.box.w
    if k >= dual.first_constraint:
        score = _dot_sparse(dual.A, dual.A.starts[i], dual.A.starts[i + 1], w)
        return float(dual.gain[k] - dual.direction[k] * score)
    excess, price, stiffness = dual.excess, dual.price, dual.stiffness
    score = _dot(X, i, w) - dual.centre[1] - excess[0] * dual.centre_product[k]
    cost = dual.direction[k] * (score + price[0] + stiffness[0] * excess[0])
    cost += price[1] + stiffness[1] * excess[1] + dual.softness[k] * dual.a[k]
    return float(dual.gain[k] - cost)


@_inlined
def _move(X: Packed, dual: Dual, k: int, value: float) -> float:
    """In a box, it returns the curvature of ½‖w‖²'s conjugate that the step met."""
    step, direction, met = value - dual.a[k], dual.direction[k], 0.0
    signed = direction * step
    dual.a[k] = value
    if k >= dual.first_constraint:
        return float(direction * direction * _add_in_box(dual.A, dual.row[k], signed, dual.box))
    if len(dual.box.lower):
        met = _add_in_box(X, dual.row[k], signed, dual.box)
    else:
        _add(X, dual.row[k], signed, dual.box.v)
    dual.centre[1] += signed * (dual.centre_product[k] + dual.centre[0])
    dual.excess[0] += signed
    dual.excess[1] += step
    return met


@_inlined
def _step_in_box(X: Packed, dual: Dual, k: int, value: float, stiffness: float) -> None:
    """Move there, unless that is too far, and keep the curvature for the next step."""
    a, assumed = dual.a[k], dual.curvature[k]
    met = _move(X, dual, k, value) + dual.softness[k]
    if met + stiffness > _OVERSHOT * (assumed + stiffness):
        _move(X, dual, k, a)
    dual.curvature[k] = max(dual.least_curvature[k] + dual.softness[k], _FLATTENING * assumed, met)


@_loop
def compute_gradients(X: Packed, dual: Dual, index: Array, out: Array) -> None:
    for place in range(len(index)):
        out[place] = _gradient(X, dual, index[place])


@_loop
def move_multipliers(X: Packed, dual: Dual, index: Array, values: Array) -> None:
    for place in range(len(index)):
        if values[place] != dual.a[index[place]]:
            _move(X, dual, index[place], values[place])


@_inner
def _sweep(
    X: Packed, dual: Dual, order: Array, gains: Array, held: float, reach: float
) -> tuple[int, float, float, int]:
    """One step in each multiplier of `order`, which is exact unless there is a box.

    Those that a gradient beyond `held` keeps at a bound go to the end of `order`, and `gains` gets
    what the step of each other one gained. Returns the count of those others, the sum of the
    shares of the duality gap as each was met, the typical gradient, and the work.
    """
    row_stiffness = dual.stiffness[0] + dual.stiffness[1]
    kept, gap, squares, moved, work = 0, 0.0, 0.0, 0, 0
    for place in range(len(order)):
        if place + _AHEAD < len(order) and order[place + _AHEAD] < dual.first_constraint:
            _fetch(X, dual.row[order[place + _AHEAD]])
        k = order[place]
        a, cap, softness, g = dual.a[k], dual.cap[k], dual.softness[k], _gradient(X, dual, k)
        if k < dual.first_constraint:
            cost, stiffness, furthest = _cost(X, dual.row[k]), row_stiffness, reach
        else:
            cost, stiffness, furthest = _cost(dual.A, dual.row[k]), 0.0, a + g / dual.curvature[k]
        work, gain = work + cost, 0.0
        if (g > 0 and a < cap) or (g < 0 and a > 0):
            # The row's share of the gap is what it could gain if w stayed as it is.
            far = min(max(g / softness, -a), min(cap - a, furthest))
            gap += far * (g - softness * far / 2)
            value = min(max(a + g / (dual.curvature[k] + stiffness), 0.0), cap)
            if not len(dual.box.lower):
                _move(X, dual, k, value)
            elif value != a:
                _step_in_box(X, dual, k, value, stiffness)
            gain = g * (value - a)
            squares, moved, work = squares + g * g, moved + 1, work + cost
        elif abs(g) > held:
            continue
        order[place], order[kept], gains[kept] = order[kept], k, gain
        kept += 1
    return kept, gap, np.sqrt(squares / max(moved, 1)), work // 2


@_inner
def _sweep_unsettled(X: Packed, dual: Dual, order: Array, gains: Array, budget: int) -> int:
    """Sweep the few unsettled multipliers, such as those of nearly equal rows, while others rest.

    The order stays fixed. One that was visited twice running would seem to have come to rest.
    """
    total, moved = 0.0, 0
    for gain in gains[: len(order)]:
        total, moved = total + gain, moved + (gain > 0)
    least, count, work = _UNSETTLED * total / max(moved, 1), len(order), 0
    while count and work < budget:
        unsettled = 0
        for place in range(count):
            if gains[place] > least:
                order[place], order[unsettled] = order[unsettled], order[place]
                unsettled += 1
        count, _, _, spent = _sweep(X, dual, order[:unsettled], gains, np.inf, 0.0)
        work += spent
    return work


@_loop
def update_prices(dual: Dual) -> None:
    """The step of the method of multipliers.

    A penalty stiffens while its excess hardly falls, and softens when the excess changes sign.
    """
    for e in range(2):
        excess, least = dual.excess[e], dual.least_stiffness[e]
        dual.price[e] += dual.stiffness[e] * excess
        ratio = excess / dual.last_excess[e]
        stiffness = dual.stiffness[e] * (2.0 if ratio > _STUCK else 1.0 if ratio > 0 else 0.25)
        dual.stiffness[e] = min(max(stiffness, least), _MOST_STIFFENING * least)
        dual.last_excess[e] = excess


@_loop
def sweep_rows(
    X: Packed,
    dual: Dual,
    order: Array,
    gains: Array,
    typical: float,
    reach: float,
    goal: float,
    most_excess: float,
    budget: int,
    shuffles: bool,
) -> tuple[int, float, float, int]:
    """Sweep a shrinking front of `order`, at least once and until `budget` is spent.

    It ends sooner if the gap is within `goal` and the equalities within `most_excess`. `reach`
    limits how far a multiplier is taken to be from its best value. Returns what the last `_sweep`
    does, with the work of all.
    """
    count, work, next_review = len(order), 0, 0
    while True:
        is_review = work >= next_review
        if is_review:
            count = len(order)
        if shuffles:
            _shuffle(order[:count], dual.seed)
        count, gap, typical, spent = _sweep(X, dual, order[:count], gains, _HELD * typical, reach)
        if is_review:
            next_review = work + _REVIEW_INTERVAL * spent
        update_prices(dual)
        work += spent
        is_feasible = True
        for e in range(2):
            is_feasible &= not (dual.stiffness[e] and abs(dual.excess[e]) > most_excess)
        if is_feasible and not gap > goal:
            break
        work += VISIT + _sweep_unsettled(X, dual, order[:count], gains, spent // 2)
        if work >= budget or not count:
            break
    return count, gap, typical, work


class Quadratic(NamedTuple):
    """min ½‖Z̃p‖² - gain·p + Σ l1 |w + p| + ½ridge ‖w + p‖², with w + p in a box.

    Z̃ is Z without its part along one unit vector, and `projection` is that part of each column.
    """

    gain: Array
    """Minus the gradient of the loss."""
    l1: Array
    ridge: float
    lower: Array
    upper: Array
    projection: Array
    curvature: Array
    target: Array
    """w + p."""
    moves: Array
    """Zp, with an entry for each row."""
    step_projection: Array
    """One number: projection·p."""
    seed: Array


@_loop
def sweep_features(
    columns: Packed, model: Quadratic, order: Array, goal: float, budget: int
) -> tuple[float, int]:
    """Exact steps in each weight, until the violations' norm is within `goal` or `budget` is spent.

    `columns` has a row for each column of Z. Returns that norm in the last sweep, and the work.
    """
    count, work, typical = len(order), 0, np.inf
    while True:
        _shuffle(order[:count], model.seed)
        kept, squares = 0, 0.0
        for place in range(count):
            j = order[place]
            w, l1, curvature = model.target[j], model.l1[j], model.curvature[j]
            g = model.gain[j] - model.ridge * w - _dot(columns, j, model.moves)
            g += model.projection[j] * model.step_projection[0]
            work += _cost(columns, j)
            low, high, held = model.lower[j], model.upper[j], _HELD * typical
            rise, fall = g - (l1 if w >= 0 else -l1), -g - (l1 if w <= 0 else -l1)
            if (w == high or rise < -held) and (w == low or fall < -held):
                continue
            aim = w * curvature + g
            value = min(max(np.sign(aim) * max(abs(aim) - l1, 0.0) / curvature, low), high)
            if value != w:
                model.target[j] = value
                _add(columns, j, value - w, model.moves)
                model.step_projection[0] += model.projection[j] * (value - w)
                squares += ((value - w) * curvature) ** 2
            order[place], order[kept] = order[kept], j
            kept += 1
        count, typical = kept, np.sqrt(squares / max(kept, 1))
        if not np.sqrt(squares) > goal or work >= budget:
            return np.sqrt(squares), work
