"""The compiled loops that solve a `DualBlock`. Importing this imports Numba.

A search for the largest of some floats does not vectorise, and one for the largest integer does. So
a value is packed with its position into a key: an integer that sorts as the value does. An index is
unsigned where the test for a negative one would keep a loop from vectorising.
"""

from functools import partial

import numpy as np

from svmkit.base.compiled.compiling import compiled, compiled_inner
from svmkit.base.compiled.lapack import factor_in_place
from svmkit.base.types import EPS, Array

MOST_VARIABLES = 2**14
"""A key keeps so many positions in its lowest bits, which leaves the value eleven digits."""
_POSITION = MOST_VARIABLES - 1
_MAGNITUDE, _LEAST_KEY = 2**63 - 1, -(2**63)
# Costs, in the time that a pairwise step takes for one variable: of a step besides its variables,
# and of a Newton step besides its size, and for each square and cube of that.
_STEP_COST, _NEWTON_COST, _SQUARE_COST, _CUBE_COST = 60.0, 1000.0, 3.0, 0.015
LEAST_SHIFT = 16 * EPS
"""The share of the diagonal that is added to it. It grows while Cholesky's method fails."""
_MOST_SHIFT, _SHIFT_GROWTH = 1e-3, 30.0
# Pinning may cost so much in one Newton step, which is about a second.
_MOST_PINNING_COST = 1e9


@compiled
def estimate_step_cost(size: int) -> float:
    return size + _STEP_COST


@compiled
def estimate_newton_cost(free: int, size: int) -> float:
    return _NEWTON_COST + free * (size / 2 + free * (_SQUARE_COST + _CUBE_COST * free))


@compiled_inner
def _key(value: float, position: int) -> int:
    bits = np.float64(value).view(np.int64)
    return int((bits ^ ((bits >> 63) & _MAGNITUDE)) & ~_POSITION | np.int64(position))


@compiled_inner
def _find_extremes(
    first: int, last: int, gradient: Array, no_rise: Array, no_fall: Array
) -> tuple[int, int]:
    """The maximal violating pair: one to rise, and one to fall. A barrier is 0 or infinite."""
    rising = falling = _LEAST_KEY
    for k in range(np.uint64(first), np.uint64(last)):
        rising = max(rising, _key(gradient[k] - no_rise[k], k))
        falling = max(falling, _key(-gradient[k] - no_fall[k], k))
    return rising & _POSITION, falling & _POSITION


@compiled_inner
def _find_partner(
    first: int, last: int, i: int, Q: Array, gradient: Array, no_fall: Array, diagonal: Array
) -> int:
    """The variable whose fall, beside the rise of variable i, gains most."""
    best, own_gradient, own_diagonal = first, gradient[i], diagonal[i]
    for k in range(np.uint64(first), np.uint64(last)):
        slope = own_gradient - gradient[k] - no_fall[k]
        slope = slope if slope > 0 else 0.0
        gain = slope * slope / abs(own_diagonal + diagonal[k] - 2 * Q[np.uint64(i), k])
        best = max(best, _key(gain if slope > 0 else 0.0, k))
    return best & _POSITION


@compiled_inner
def fill_row(Q: Array, i: int, K: Array, rows: Array, diagonal: Array, is_filled: Array) -> None:
    """See to it that Q has its row i, from K on these `rows` and its own `diagonal`."""
    if not is_filled[i]:
        source, target = K[rows[i]], Q[i]
        for k in range(len(target)):
            target[k] = source[np.uint64(rows[k])]
        target[i], is_filled[i] = diagonal[i], 1


@compiled
def take_steps(
    Q: Array,
    x: Array,
    gradient: Array,
    low: Array,
    high: Array,
    ends: Array,
    n_tied: int,
    goal: float,
    most: int,
    K: Array,
    rows: Array,
    diagonal: Array,
    is_filled: Array,
) -> tuple[int, float]:
    """Up to `most` steps, until the violation is at most `goal`. Gives their count, and that.

    Group g is the variables from ends[g] to ends[g + 1]. The first `n_tied` groups keep their sums,
    so a step there raises one variable and lowers another. In any other group it moves one.
    The last four arguments are those of `fill_row`.
    """
    size = len(x)
    no_rise, no_fall = np.empty(size), np.empty(size)
    for k in range(size):
        no_rise[k] = 0.0 if x[k] < high[k] else np.inf
        no_fall[k] = 0.0 if x[k] > low[k] else np.inf

    count = 0
    while True:
        violation, i, j, chosen = 0.0, 0, 0, 0
        for group in range(len(ends) - 1):
            up, down = _find_extremes(ends[group], ends[group + 1], gradient, no_rise, no_fall)
            rise, fall = gradient[up] - no_rise[up], -gradient[down] - no_fall[down]
            own = rise + fall if group < n_tied else max(rise, fall)
            if own > violation:
                violation, chosen = own, group
                i, j = (up if group < n_tied or rise >= fall else down), down
        if violation <= goal or count == most:
            return count, violation
        count += 1

        fill_row(Q, i, K, rows, diagonal, is_filled)
        if chosen < n_tied:
            partner = _find_partner(
                ends[chosen], ends[chosen + 1], i, Q, gradient, no_fall, diagonal
            )
            # Gains that underflow show no partner, and the maximal violating pair always has one.
            j = partner if gradient[i] - gradient[partner] - no_fall[partner] > 0 else j
            fill_row(Q, j, K, rows, diagonal, is_filled)
            curvature = abs(diagonal[i] + diagonal[j] - 2 * Q[i, j])
            room_i, room_j = high[i] - x[i], x[j] - low[j]
            step = other = min((gradient[i] - gradient[j]) / curvature, room_i, room_j)
            new_i = high[i] if step == room_i else min(x[i] + step, high[i])
            new_j = low[j] if step == room_j else max(x[j] - step, low[j])
        else:
            j, other = i, 0.0
            new_i = new_j = min(max(x[i] + gradient[i] / abs(diagonal[i]), low[i]), high[i])
            step = new_i - x[i]

        x[i], x[j] = new_i, new_j
        for k in (i, j):
            no_rise[k] = 0.0 if x[k] < high[k] else np.inf
            no_fall[k] = 0.0 if x[k] > low[k] else np.inf
        for k in range(size):
            gradient[k] -= step * Q[i, k] - other * Q[j, k]


@compiled
def choose_anchors(
    x: Array, low: Array, high: Array, ends: Array, n_tied: int
) -> tuple[Array, Array]:
    """The free variables, each with the one that answers its moves; -1 if it is not tied.

    That anchor is the variable of its group with most room, and is not listed itself.
    """
    index, anchor, count = np.empty(len(x), np.intp), np.empty(len(x), np.intp), 0
    for group in range(len(ends) - 1):
        own, most_room = -1, 0.0
        for k in range(ends[group], ends[group + 1] if group < n_tied else 0):
            room = min(x[k] - low[k], high[k] - x[k])
            if room > most_room:
                own, most_room = k, room
        for k in range(ends[group], ends[group + 1]):
            if low[k] < x[k] < high[k] and k != own:
                index[count], anchor[count], count = k, own, count + 1
    return index[:count], anchor[:count]


@compiled_inner
def _reduce_matrix(Q: Array, index: Array, anchor: Array, damping: float) -> Array:
    """The upper triangle of Q for moves of index[k] that anchor[k] answers; -1 is no anchor."""
    size = len(index)
    H, crossed = np.empty((size, size)), np.empty(size)
    # The variables with an anchor come first.
    n_anchored = 0
    while n_anchored < size and anchor[n_anchored] >= 0:
        n_anchored += 1
    for k in range(size):
        row, own = Q[index[k]], anchor[k]
        if own < 0:
            for m in range(k, size):
                H[k, m] = row[index[m]]
            H[k, k] += damping * abs(row[index[k]])
            continue
        if k == 0 or own != anchor[k - 1]:
            for m in range(k, n_anchored):
                crossed[m] = Q[own, index[m]] - Q[own, anchor[m]]
        for m in range(k, n_anchored):
            H[k, m] = row[index[m]] - row[anchor[m]] - crossed[m]
        for m in range(n_anchored, size):
            H[k, m] = row[index[m]] - Q[own, index[m]]
        H[k, k] += damping * (abs(row[index[k]]) + abs(Q[own, own]) + abs(row[own]))
    return H


@partial(compiled_inner, in_any_order=True)
def _multiply_vectors(u: Array, v: Array) -> float:
    total = 0.0
    for k in range(len(u)):
        total += u[k] * v[k]
    return total


@compiled_inner
def _add_multiple(total: Array, factor: float, row: Array) -> None:
    for k in range(len(total)):
        total[k] += factor * row[k]


@compiled
def add_matrix_rows(total: Array, M: Array, rows: Array, factors: Array) -> None:
    """total += factors @ M[rows], without the copy."""
    for k in range(len(rows)):
        _add_multiple(total, factors[k], M[rows[k]])


@compiled
def gather(M: Array, rows: Array, columns: Array) -> Array:
    """M[np.ix_(rows, columns)], several times faster."""
    part = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        source, target = M[rows[i]], part[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]
    return part


@compiled_inner
def _drop_variable(R: Array, z: Array, is_pinned: Array, k: int) -> None:
    """Make R the factor without variable k, by rotating its row into those below."""
    is_pinned[k] = True
    for i in range(k + 1, len(z)):
        if is_pinned[i] or R[k, i] == 0:
            continue
        length = np.sqrt(R[i, i] ** 2 + R[k, i] ** 2)
        cosine, sine = R[i, i] / length, R[k, i] / length
        kept, dropped = R[i][i:], R[k][i:]
        for m in range(len(kept)):
            u, v = kept[m], dropped[m]
            kept[m], dropped[m] = cosine * u + sine * v, cosine * v - sine * u
        z[i], z[k] = cosine * z[i] + sine * z[k], cosine * z[k] - sine * z[i]


@compiled_inner
def _step_and_pin(
    R: Array,
    z: Array,
    x: Array,
    low: Array,
    high: Array,
    index: Array,
    anchor: Array,
    most_pins: int,
) -> bool:
    """Newton steps on x[index], pinning each variable that reaches a bound on the way.

    RᵀR is `_reduce_matrix`, and z the reduced gradient; both are used up. It ends early if the
    anchor of several variables reaches a bound. Says whether it reached the best point of the rest.
    """
    size = len(index)
    is_pinned, step = np.empty(size, np.intp), np.empty(size)
    for k in range(size):
        is_pinned[k] = False
        z[k] /= R[k, k]
        _add_multiple(z[k + 1 :], -z[k], R[k][k + 1 :])

    for _ in range(most_pins):
        length, blocking, bound, answer = 1.0, -1, 0.0, 0.0
        for k in range(size - 1, -1, -1):
            step[k] = 0.0
            if not is_pinned[k]:
                step[k] = (z[k] - _multiply_vectors(R[k][k + 1 :], step[k + 1 :])) / R[k, k]
                v = index[k]
                limit = high[v] if step[k] > 0 else low[v]
                if step[k] != 0 and (limit - x[v]) / step[k] < length:
                    length, blocking, bound = (limit - x[v]) / step[k], k, limit
            v = anchor[k]
            answer -= step[k] * (v >= 0)
            if v >= 0 and (k == 0 or v != anchor[k - 1]):
                limit = high[v] if answer > 0 else low[v]
                if answer != 0 and (limit - x[v]) / answer < length:
                    length, blocking, bound = (limit - x[v]) / answer, size + k, limit
                answer = 0.0

        answer = 0.0
        for k in range(size):
            v = index[k]
            x[v] = min(max(x[v] + length * step[k], low[v]), high[v])
            z[k] *= 1 - length
            answer -= step[k]
            v = anchor[k]
            if v >= 0 and (k == size - 1 or v != anchor[k + 1]):
                x[v] = min(max(x[v] + length * answer, low[v]), high[v])
                answer = 0.0
        if blocking < 0:
            return True
        if blocking >= size:
            v = anchor[blocking - size]
            x[v], n_movers = bound, 0
            for k in range(size):
                if anchor[k] == v and not is_pinned[k]:
                    # If this is the only variable that it answered, that cannot move without it.
                    blocking, n_movers = k, n_movers + 1
            if n_movers != 1:
                return False
        else:
            x[index[blocking]] = bound
        _drop_variable(R, z, is_pinned, blocking)
    return False


@compiled
def take_newton_step(
    Q: Array,
    x: Array,
    gradient: Array,
    low: Array,
    high: Array,
    index: Array,
    anchor: Array,
    damping: float,
) -> tuple[bool, float]:
    """Towards the best point over the variables of `choose_anchors`. It moves x and the gradient.

    Says whether there is no more to do, and gives the damping that the matrix needed. If there is
    more, some variables have been pinned.
    """
    size = len(index)
    while size and damping <= _MOST_SHIFT:
        R = _reduce_matrix(Q, index, anchor, damping)
        if factor_in_place(R):
            break
        damping *= _SHIFT_GROWTH
    else:
        return True, damping
    z, moved, slopes = np.empty(size), np.empty(len(x)), np.empty(len(x))
    for k in range(size):
        z[k] = gradient[index[k]] - (0.0 if anchor[k] < 0 else gradient[anchor[k]])
    for k in range(len(x)):
        moved[k], slopes[k] = x[k], gradient[k]
    # Pinned variables still take up room in the factor, so it is made anew when they are many.
    most_pins = int(min(size / 2 + 30, _MOST_PINNING_COST / (size * size)))
    is_done = _step_and_pin(R, z, moved, low, high, index, anchor, most_pins)
    for k in range(len(x)):
        if moved[k] != x[k]:
            _add_multiple(slopes, x[k] - moved[k], Q[k])
    gain = 0.0
    for k in range(len(x)):
        gain += (moved[k] - x[k]) * (gradient[k] + slopes[k])
    if not gain >= 0:
        # Rounding has spoilt the step: the objective would fall.
        return True, damping
    for k in range(len(x)):
        x[k], gradient[k] = moved[k], slopes[k]
    return is_done, damping
