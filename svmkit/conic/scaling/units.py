"""Guesses at the magnitude of each variable, from a problem's data alone.

The coefficients fix the ratios between the units, and the sides and costs one common factor. The
data cannot always tell whether a tiny number is noise or a unit, so there may be several guesses.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import find_rows, group_max, max_abs, row_of_entries
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import ROUNDING
from svmkit.conic.cones import ConeBatch
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.power import PowerCone
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.far_limits import measure_reaches, measure_room_at_origin

# A coefficient this far below the others of its row and of its column says nothing about units.
_NEGLIGIBLE = 1e-6
# In good units, few coefficients are this far below the largest of their row.
_FAINT = 1e-3
# A length this far below another may be the rounding left by a sum of such lengths...
_NOISE = 1e-11
# ...unless it is an ordinary number in the caller's own units.
_ORDINARY = (1e-3, 1e5)
# A larger side is never replaced by 0, however large the coefficients beside it.
_LARGEST_NOISE = 1e-9
# Lengths within this factor of each other speak of the same scale.
_NEAR = 1e4
# One common unit resolves lengths up to this factor apart.
_WIDEST = 1e8
# Units that lie further apart than this come from negligible coefficients, not from a choice.
_ABSURD = 1e30
# Solvers do the same on units that are within this factor of each other.
_ALIKE = 30.0
# Balancing need only find each unit to a factor of a few.
_SWEEPS = 12
# The limit on log₂ of a unit, so that the product of two units does not overflow.
_WIDEST_LOG = 500


class _Coefficients(NamedTuple):
    """log₂ of the entries of A, with each cone as one row, and two more rows: q and √diag(P)."""

    row: Array
    column: Array
    logs: Array
    n: int

    @staticmethod
    def of(problem: Problem) -> "_Coefficients":
        A, m, n = problem.A, len(problem.b), problem.n_variables
        group = problem.constraints.leaders
        row = np.r_[group[row_of_entries(A)], np.full(n, m), np.full(n, m + 1)]
        column = np.r_[A.indices, np.arange(n), np.arange(n)]
        value = np.r_[np.abs(A.data), np.abs(problem.q), np.sqrt(np.abs(problem.curvature))]
        return _Coefficients(row[value > 0], column[value > 0], np.log2(value[value > 0]), n)

    def shares(self, units: Array) -> Array:
        """Each entry as a share of the largest in its row, in these units."""
        check_deadline()
        logs = self.logs + np.log2(units)[self.column]
        top = np.full(self.row.max(initial=0) + 1, -np.inf)
        np.maximum.at(top, self.row, logs)
        return np.asarray(np.exp2(logs - top[self.row]))

    def significant(self, units: Array) -> "_Coefficients":
        """Without the entries that are negligible in these units."""
        shares = self.shares(units)
        kept = shares >= _NEGLIGIBLE * group_max(self.column, shares, self.n)[self.column]
        return _Coefficients(self.row[kept], self.column[kept], self.logs[kept], self.n)

    def balance(self) -> Array:
        """Units that bring the geometric mean of each row and each column to 1."""
        row, column, logs, n = self
        in_row = np.maximum(np.bincount(row), 1)
        in_column = np.maximum(np.bincount(column, minlength=n), 1)
        row_sums, column_sums = np.bincount(row, logs), np.bincount(column, logs, n)
        starts = np.concatenate([[0], np.cumsum(np.bincount(row))])
        pattern = sp.csr_array((np.ones(len(row)), column, starts), shape=(len(in_row), n))
        transposed, unit_logs = pattern.T, np.zeros(n)
        for _ in range(_SWEEPS):
            row_logs = -(row_sums + pattern @ unit_logs) / in_row
            unit_logs = -(column_sums + transposed @ row_logs) / in_column
        return np.asarray(np.exp2(np.clip(unit_logs, -_WIDEST_LOG, _WIDEST_LOG)))


class _Lengths(NamedTuple):
    """What a problem says of the length of x / units. NaN stands where it says nothing."""

    demanded: Array
    """The distance to each constraint that x = 0 breaks. x is at least that long."""
    allowed: Array
    """The distance to each limit that x = 0 meets. It may be idle, and then says nothing."""
    resting: Array
    """Where each variable's own cost is least."""

    @staticmethod
    def of(problem: Problem, units: Array) -> "_Lengths":
        with np.errstate(all="ignore"):
            distance = measure_room_at_origin(problem) / measure_reaches(problem, units)
            resting = np.abs(problem.q / problem.curvature) / units
        for batch in _list_exponential(problem):
            # exp(x) ≤ z holds for any z > 0, once x is a few units below 0.
            distance[batch.starts] = np.nan
        parts = (-distance, distance, resting)
        return _Lengths(*(np.where((v > 0) & np.isfinite(v), v, np.nan) for v in parts))


def guess_typical_units(problem: Problem) -> Array:
    """Units for a problem in which every number matters."""
    ratios = _Coefficients.of(problem).balance()
    demanded, allowed, resting = _Lengths.of(problem, ratios)
    return ratios * (_find_median(demanded, allowed) or _find_median(resting) or 1.0)


def guess_plausible_units(problem: Problem) -> Iterator[Array]:
    """Guesses that differ from each other, the likeliest first."""
    tried: list[Array] = []
    least = _measure_logarithms(problem)
    pinned = _measure_powers(problem)
    for guess in _guess_units(problem):
        units = np.where(pinned > 0, pinned, np.maximum(guess, least))
        if not ((units > 0) & np.isfinite(units)).all():
            continue
        if all(max_abs(np.log(units) - np.log(other)) > np.log(_ALIKE) for other in tried):
            tried.append(units)
            yield units
    if not tried:
        # Every guess overflowed, so the caller's own units must do.
        yield np.ones(problem.n_variables)


def without_noisy_sides(problem: Problem, units: Array) -> Problem | None:
    """The problem with 0 for each side that is rounding in these units; None if none is."""
    m, reach = len(problem.b), measure_reaches(problem, units)
    sides = np.concatenate([problem.b, problem.ub, problem.lb])
    noisy = (sides != 0) & (np.abs(sides) < np.minimum(ROUNDING * reach, _LARGEST_NOISE))
    b, ub, lb = np.split(np.where(noisy, 0.0, sides), [m, m + len(units)])
    return replace(problem, b=b, lb=lb, ub=ub) if noisy.any() else None


def _list_exponential(problem: Problem) -> list[ConeBatch]:
    return [batch for batch in problem.cone_batches if isinstance(batch.cone, ExponentialCone)]


def _measure_logarithms(problem: Problem) -> Array:
    """The least units. A logarithm is of about 1, however small the number that it is taken of."""
    A, least = problem.A, np.zeros(problem.n_variables)
    for batch in _list_exponential(problem):
        rows = batch.starts[np.diff(A.indptr)[batch.starts] == 1]
        entries = A.indptr[rows]
        np.maximum.at(least, A.indices[entries], np.abs(problem.b[rows + 1] / A.data[entries]))
    return least


def _measure_powers(problem: Problem) -> Array:
    """The unit of each variable that occurs in one power cone alone: that cone's constant, or 0.

    Balancing would give a row's slack the geometric mean of the row's features, which faint ones
    pull far down. A solver starts these cones at a fixed point, and stalls if a bound is far off.
    """
    A, sides, units = problem.A, np.zeros(len(problem.b)), np.zeros(problem.n_variables)
    for batch in problem.cone_batches:
        if isinstance(batch.cone, PowerCone):
            sides[batch.rows] = np.abs(batch.take(problem.b)).max(axis=1, keepdims=True)
    if sides.any():
        own = np.flatnonzero((np.bincount(A.indices) == 1)[A.indices] & (A.data != 0))
        units[A.indices[own]] = sides[find_rows(A, own)] / np.abs(A.data[own])
    return units


def _guess_units(problem: Problem) -> Iterator[Array]:
    choices = _guess_ratios(problem)
    box = np.maximum(np.abs(problem.lb), np.abs(problem.ub))
    likely: list[Array] = []
    for ratios in choices:
        units = ratios * _guess_length(problem, ratios)
        units = np.where((box > 0) & (box < units / _NEAR), box, units)
        likely.append(_meet_demands(problem, units))
        yield likely[-1]
    # Perhaps no row holds a variable back from where its own cost is least.
    resting = -problem.q / np.where(problem.curvature > 0, problem.curvature, np.inf)
    yield np.maximum(likely[0], np.abs(np.clip(resting, problem.lb, problem.ub)))
    # Perhaps a demand that looked too far to be meant is the one that sets the length.
    yield choices[0] * np.nanmax(_Lengths.of(problem, choices[0]).demanded, initial=0.0)
    # Perhaps what looked like noise matters.
    yield guess_typical_units(problem)


def _guess_ratios(problem: Problem) -> list[Array]:
    """Units up to a common factor, first those that leave the fewest coefficients faint."""
    entries, as_given = _Coefficients.of(problem), np.ones(problem.n_variables)
    # What is negligible depends on the units: try the caller's, and those that owe them nothing.
    balances = [entries.significant(units).balance() for units in (as_given, entries.balance())]

    def doubt(units: Array) -> tuple[bool, int]:
        return units.max() / _ABSURD > units.min(), int((entries.shares(units) < _FAINT).sum())

    return sorted([*balances, as_given], key=doubt)


def _guess_length(problem: Problem, ratios: Array) -> float:
    """The median of the lengths that are neither noise nor those of far limits."""
    demanded, allowed, resting = _drop_noise(problem, ratios)
    # x must meet every demand, so the short ones say little.
    longest = max_abs(demanded[demanded / _WIDEST <= _find_median(demanded)])
    demanded = demanded[(demanded > longest / _NEAR) & (demanded <= longest)]
    anchor = _find_median(demanded) or _find_median(resting) or np.nanmin(allowed, initial=_NEAR)
    near = _find_median(
        demanded, allowed[allowed / _NEAR < anchor], resting[resting / _NEAR < anchor]
    )
    # With a nearly singular P, x goes far beyond its resting lengths, up to some limit.
    nearest = np.nanmin(allowed, initial=np.inf)
    is_ordinary = np.nanmin(_measure_as_given(problem).allowed, initial=np.inf) < _ORDINARY[1]
    least = _find_median(demanded) or (nearest if is_ordinary and nearest < np.inf else 0.0)
    return float(max(near, least) or 1.0)


def _measure_as_given(problem: Problem) -> _Lengths:
    """The lengths in the caller's own units."""
    return _Lengths.of(problem, np.ones(problem.n_variables))


def _meet_demands(problem: Problem, units: Array) -> Array:
    """Raise the units in each constraint that keeps x far from 0, and leave the others."""
    A, m = problem.A, len(problem.b)
    demanded = _Lengths.of(problem, units).demanded
    demanded = np.where(demanded > _NEAR, demanded, 1.0)
    by_rows = group_max(A.indices, demanded[row_of_entries(A)], len(units))
    return np.asarray(units * np.maximum.reduce([by_rows, *np.split(demanded[m:], 2)]))


def _drop_noise(problem: Problem, ratios: Array) -> _Lengths:
    """The lengths, less those that look like rounding."""
    lengths, as_given = _Lengths.of(problem, ratios), _measure_as_given(problem)
    # Balance equations should have the side 0, and may be all that speaks of a length.
    equalities = slice(problem.n_equalities)
    lengths.demanded[equalities][as_given.demanded[equalities] < ROUNDING] = np.nan
    ordinary = np.concatenate(lengths)[np.concatenate(as_given) < _ORDINARY[1]]
    real = np.nanmax(np.r_[lengths.demanded, _find_median(lengths.resting), ordinary])
    return _Lengths(
        *(
            np.where((length < _NOISE * real) & (given < _ORDINARY[0]), np.nan, length)
            for length, given in zip(lengths, as_given, strict=True)
        )
    )


def _find_median(*lengths: Array) -> float:
    """The lower median of the known lengths, and 0 if there are none."""
    known = np.concatenate(lengths)
    known = np.sort(known[~np.isnan(known)])
    return float(known[(len(known) - 1) // 2]) if len(known) else 0.0
