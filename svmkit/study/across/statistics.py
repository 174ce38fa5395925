"""Ranks and tests on a table of scores, with data sets as rows and methods as columns.

A missing score is a failure. It counts as worse than every score, since leaving its data set out
would reward the method for failing where it is weak.
"""

import math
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
# Up to here SciPy's `wilcoxon` tries every choice of signs. With ties it ranks anew for each, which
# takes half a second for a pair of methods; permuting the ranks gives the same p-value at once.
_MOST_PERMUTED = 13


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
    if ranks.shape[1] > 2:
        return Friedman(*map(float, stats.friedmanchisquare(*ranks.T)))
    # SciPy's takes three methods or more. For two it comes to wins against losses.
    wins, losses = (ranks == 1).sum(axis=0)
    return Friedman(*map(float, stats.chisquare([wins, losses])))


def run_wilcoxon(scores: pd.DataFrame) -> pd.DataFrame:
    """The two-sided signed-rank test's p-value for each pair, after Holm's correction."""
    values, pairs = scores.to_numpy(), list(combinations(range(scores.shape[1]), 2))
    raw = np.array([_test_pair(values[:, i], values[:, j]) for i, j in pairs])
    table = np.ones((scores.shape[1],) * 2)
    for (i, j), pvalue in zip(pairs, _correct_by_holm(raw), strict=True):
        table[i, j] = table[j, i] = pvalue
    return pd.DataFrame(table, scores.columns, scores.columns)


def count_needed_datasets(n_methods: int, alpha: float) -> int:
    """The fewest data sets on which a corrected p-value can lie below `alpha`.

    Winning on all of n gives p = 2 / 2ⁿ, and Holm multiplies the smallest p by the number of pairs.
    """
    return math.floor(math.log2(2 * max(math.comb(n_methods, 2), 1) / alpha)) + 1


def _test_pair(first: Array, second: Array) -> float:
    differences = np.array(list(map(_subtract, first, second)))
    # Only the order of the sizes counts, and a failure loses by more than any score does.
    largest = 2 * np.abs(differences).max() or 1.0
    differences += largest * (np.isnan(second).astype(int) - np.isnan(first))
    nonzero = differences[differences != 0]
    # SciPy cannot permute one difference, which is no evidence anyway.
    if len(nonzero) < 2:
        return 1.0
    if len(differences) > _MOST_PERMUTED:
        return float(stats.wilcoxon(differences).pvalue)
    ranks = np.sign(nonzero) * stats.rankdata(np.abs(nonzero))
    signs = {"permutation_type": "samples", "n_resamples": np.inf}
    return float(stats.permutation_test([ranks], np.sum, vectorized=True, **signs).pvalue)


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
