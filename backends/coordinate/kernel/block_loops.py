"""The compiled loops that solve a `DualBlock`. Importing this imports Numba.

A search for the largest of some floats does not vectorise, and one for the largest integer does. So
a value is packed with its position into a key: an integer that sorts as the value does. An index is
unsigned where the test for a negative one would keep a loop from vectorising.
"""

import numpy as np

from svmkit.base.compiled.compiling import compiled, compiled_in_any_order
from svmkit.base.types import Array

MOST_VARIABLES = 2**14
"""A key keeps so many positions in its lowest bits, which leaves the value eleven digits."""
_POSITION = MOST_VARIABLES - 1
_MAGNITUDE, _LEAST_KEY = 2**63 - 1, -(2**63)


@compiled
def _key(value: float, position: int) -> int:
    bits = np.float64(value).view(np.int64)
    return int((bits ^ ((bits >> 63) & _MAGNITUDE)) & ~_POSITION | np.int64(position))


@compiled
def _find_extremes(
    first: int, last: int, gradient: Array, no_rise: Array, no_fall: Array
) -> tuple[int, int]:
    """The maximal violating pair: one to rise, and one to fall. A barrier is 0 or infinite."""
    rising = falling = _LEAST_KEY
    for k in range(np.uint64(first), np.uint64(last)):
        rising = max(rising, _key(gradient[k] - no_rise[k], k))
        falling = max(falling, _key(-gradient[k] - no_fall[k], k))
    return rising & _POSITION, falling & _POSITION


@compiled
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
) -> tuple[int, float]:
    """Up to `most` steps, until the violation is at most `goal`. Gives their count, and that.

    Group g is the variables from ends[g] to ends[g + 1]. The first `n_tied` groups keep their sums,
    so a step there raises one variable and lowers another. In any other group it moves one.
    """
    size = len(x)
    no_rise, no_fall, diagonal = np.empty(size), np.empty(size), np.empty(size)
    for k in range(size):
        no_rise[k] = 0.0 if x[k] < high[k] else np.inf
        no_fall[k] = 0.0 if x[k] > low[k] else np.inf
        diagonal[k] = Q[k, k]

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

        if chosen < n_tied:
            partner = _find_partner(
                ends[chosen], ends[chosen + 1], i, Q, gradient, no_fall, diagonal
            )
            # Gains that underflow show no partner, and the maximal violating pair always has one.
            j = partner if gradient[i] - gradient[partner] - no_fall[partner] > 0 else j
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


@compiled
def reduce_matrix(Q: Array, index: Array, anchor: Array, damping: float) -> Array:
    """The upper triangle of Q for moves of index[k] that anchor[k] answers; -1 is no anchor."""
    size = len(index)
    H, crossed = np.empty((size, size)), np.empty(size)
    # The variables with an anchor come first.
    n_anchored = np.count_nonzero(anchor >= 0)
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


@compiled_in_any_order
def _multiply_vectors(u: Array, v: Array) -> float:
    total = 0.0
    for k in range(len(u)):
        total += u[k] * v[k]
    return total


@compiled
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


@compiled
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


@compiled
def step_and_pin(
    R: Array,
    z: Array,
    x: Array,
    low: Array,
    high: Array,
    index: Array,
    anchor: Array,
    most_pins: int,
) -> tuple[int, bool]:
    """Newton steps on x[index], pinning each variable that reaches a bound on the way.

    RᵀR is `reduce_matrix`, and z the reduced gradient; both are used up. It ends early if the
    anchor of several variables reaches a bound. Gives the number of pins, and whether it reached
    the best point of the rest.
    """
    size = len(index)
    is_pinned, step = np.zeros(size, np.bool_), np.zeros(size)
    for k in range(size):
        z[k] /= R[k, k]
        _add_multiple(z[k + 1 :], -z[k], R[k][k + 1 :])

    for pins in range(most_pins):
        length, blocking, bound, answer = 1.0, -1, 0.0, 0.0
        for k in range(size - 1, -1, -1):
            step[k] = 0.0
            if not is_pinned[k]:
                step[k] = (z[k] - _multiply_vectors(R[k][k + 1 :], step[k + 1 :])) / R[k, k]
                v = index[k]
                limit = high[v] if step[k] > 0 else low[v]
                if step[k] != 0 and (limit - x[v]) / step[k] < length:
                    length, blocking, bound = (limit - x[v]) / step[k], k, limit
            answer -= step[k]
            v = anchor[k]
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
            return pins, True
        if blocking >= size:
            v = anchor[blocking - size]
            x[v], movers = bound, np.nonzero((anchor == v) & ~is_pinned)[0]
            if len(movers) != 1:
                return pins + 1, False
            # The only variable that it answered cannot move without it.
            blocking = movers[0]
        else:
            x[index[blocking]] = bound
        _drop_variable(R, z, is_pinned, blocking)
    return most_pins, False


@compiled
def step_through_batch(
    K: Array,
    n_tied: int,
    goal: float,
    steps_per_row: int,
    members: Array,
    sizes: Array,
    y: Array,
    low: Array,
    high: Array,
    beta: Array,
    scores: Array,
    steps: Array,
) -> None:
    """`take_steps` from 0 on each problem of a `Batch`. It fills in the last three arrays."""
    ends = np.zeros(2, np.intp)
    for p in range(len(sizes)):
        size = ends[1] = sizes[p]
        rows, x, gradient = members[p][:size], beta[p][:size], y[p][:size].copy()
        Q, most = gather(K, rows, rows), steps_per_row * size
        steps[p] = take_steps(Q, x, gradient, low[p], high[p], ends, n_tied, goal, most)[0]
        for k in range(size):
            _add_multiple(scores[p][:size], x[k], Q[k])
