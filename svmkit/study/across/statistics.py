"""Ranks and tests on a table of scores, with data sets as rows and methods as columns.

A missing score is a failure. It counts as worse than every score, since leaving its data set out
would reward the method for failing where it is weak.

The p-values are counted exactly. A data set on which the methods tie is no evidence, so even a
large study may rest on a few, and there the usual approximations give p-values far too small.
"""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from svmkit.base.types import Array

# Means of the same scores in another order differ in their last digits, and must still tie.
_DIGITS = 12
# A difference of scores has lost some of those.
_DIFFERENCE_DIGITS = 7
# Friedman's exact count gives up after so many sums of ranks, which take about half a second. By
# then the statistic has so many possible values that its χ² approximation serves.
_MOST_RANK_SUMS = 10_000_000


class Friedman(NamedTuple):
    statistic: float
    pvalue: float


def rank_methods(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's rank on each data set, from 1 for the best. Ties share their ranks."""
    rounded = scores.map(lambda score: float(f"{score:.{_DIGITS}g}"))
    return rounded.rank(axis=1, ascending=False, na_option="bottom")


def run_friedman(scores: pd.DataFrame) -> Friedman:
    """The test of whether all methods rank alike, corrected for ties."""
    ranks = rank_methods(scores).to_numpy()
    if ranks.shape[1] < 2:
        return Friedman(math.nan, math.nan)
    if not np.ptp(ranks):
        return Friedman(0.0, 1.0)
    # About their mean and doubled, shared ranks are whole numbers too.
    k = ranks.shape[1]
    centred = np.rint(2 * ranks - (k + 1)).astype(np.int64)
    observed = int((centred.sum(axis=0) ** 2).sum())
    statistic = float((k - 1) * observed / (centred**2).sum())
    if (found := _distribute_rank_sums(centred)) is None:
        return Friedman(statistic, float(stats.chi2.sf(statistic, k - 1)))
    sums, chances = found
    return Friedman(statistic, min(float(chances[(sums**2).sum(axis=1) >= observed].sum()), 1.0))


def _distribute_rank_sums(ranks: Array) -> tuple[Array, Array] | None:
    """The methods' possible sums of ranks, sorted, and their chances if each row is shuffled.

    None if there are too many to count.
    """
    # Which method has which sum does not matter, so the row with the most orders can stay as it is.
    first, *others = sorted(ranks[ranks.any(axis=1)], key=_count_orders, reverse=True)
    sums, chances, work = first[None], np.ones(1), 0
    for row in others:
        if (work := work + sums.size * _count_orders(row)) > _MOST_RANK_SUMS:
            return None
        orders = _list_orders(row)
        reached = pd.DataFrame(np.sort(sums[:, None] + orders).reshape(-1, len(row)))
        shares = pd.Series(np.repeat(chances / len(orders), len(orders)))
        merged = shares.groupby([reached[method] for method in reached], sort=False).sum()
        sums, chances = merged.index.to_frame().to_numpy(), merged.to_numpy()
    return sums, chances


def _count_orders(row: Array) -> int:
    return math.factorial(len(row)) // math.prod(map(math.factorial, Counter(row).values()))


def _list_orders(row: Array) -> Array:
    """The distinct permutations of a row, of which ties may leave very few."""
    orders = row[None, :1]
    for size in range(1, len(row)):
        longer = np.vstack([np.insert(orders, at, row[size], axis=1) for at in range(size + 1)])
        orders = pd.DataFrame(longer).drop_duplicates().to_numpy()
    return orders


def run_wilcoxon(scores: pd.DataFrame, control: str | None) -> pd.DataFrame:
    """The two-sided signed-rank test of each pair, or of the control against each other method.

    Holm's correction counts the pairs that are tested.
    """
    pairs: Iterable[tuple[str, str]] = combinations(scores.columns, 2)
    if control is not None:
        pairs = [(control, other) for other in scores.columns.drop(control)]
    rows = []
    for first, second in pairs:
        differences = _list_differences(scores[first].to_numpy(), scores[second].to_numpy())
        record = (int((np.sign(differences) == sign).sum()) for sign in (1, 0, -1))
        rows.append((first, second, *record, _test_differences(differences)))
    tests = pd.DataFrame(rows, columns=["method", "against", "wins", "ties", "losses", "p"])
    tests["p_holm"] = _correct_by_holm(tests["p"].to_numpy(dtype=float))
    return tests.set_index(["method", "against"])


def count_needed_datasets(n_methods: int, alpha: float, *, has_control: bool = False) -> int:
    """The fewest data sets on which a corrected p-value can lie below `alpha`.

    Winning on all of n gives p = 2 / 2ⁿ, and Holm multiplies the smallest p by the number of pairs.
    """
    n_pairs = n_methods - 1 if has_control else math.comb(n_methods, 2)
    return math.floor(math.log2(2 * max(n_pairs, 1) / alpha)) + 1


def _list_differences(first: Array, second: Array) -> Array:
    differences = np.array(list(map(_subtract, first, second)))
    # Only the order of the sizes counts, and a failure loses by more than any score does.
    largest = 2 * np.abs(differences).max() or 1.0
    return np.asarray(differences + largest * (np.isnan(second).astype(int) - np.isnan(first)))


def _test_differences(differences: Array) -> float:
    nonzero = differences[differences != 0]
    # Doubled, shared ranks are whole numbers too. SciPy's exact test takes no ties.
    ranks = np.rint(2 * stats.rankdata(np.abs(nonzero))).astype(np.int64)
    smaller = min(ranks[nonzero > 0].sum(), ranks[nonzero < 0].sum())
    # The chance of each sum up to that, if every rank joins it on the toss of a coin.
    chances = np.zeros(smaller + 1)
    chances[0] = 1.0
    for rank in ranks:
        chances[rank:] += chances[:-rank]
        chances /= 2
    return min(2 * float(chances.sum()), 1.0)


def _subtract(first: float, second: float) -> float:
    """Rounded on the scale of these two scores, as each data set has its own. 0 for a failure."""
    if first == second or math.isnan(first - second):
        return 0.0
    magnitude = math.ceil(math.log10(max(abs(first), abs(second))))
    difference = round(float(first - second), _DIGITS - magnitude)
    # Equal differences must tie, although larger scores leave theirs fewer digits.
    return float(f"{difference:.{_DIFFERENCE_DIGITS}g}")


def _correct_by_holm(pvalues: Array) -> Array:
    order = np.argsort(pvalues)
    corrected = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(corrected, 1.0)[np.argsort(order)])
