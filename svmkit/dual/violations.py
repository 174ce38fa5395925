"""How far some variables of a dual are from optimal, and which of them to solve for next."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.types import Array
from svmkit.dual.problem import DualProblem

SAFE = 0.5
"""A variable is safe if it is pushed against its bound by this share of the worst violation."""


@dataclass(eq=False)
class Violations:
    """The Lagrangian's slope as each of the variables `index` rises and falls; -∞ at a bound."""

    worst: float
    index: Array
    rise: Array
    fall: Array
    is_free: Array
    """Between its bounds and, if it is tied, not the only such variable of its group."""

    @property
    def steepest(self) -> Array:
        return np.asarray(np.maximum(self.rise, self.fall))


def measure_violations(
    dual: DualProblem, index: Array, rise: Array, fall: Array, levels: Array
) -> Violations:
    """From the objective's own slopes, which it overwrites. It renews the `levels` too.

    A tied group's level estimates the multiplier of its equality. It is the mean gradient of the
    free variables or, without any, lies midway between those of the maximal violating pair.
    """
    is_free = rise + fall > -np.inf
    if dual.is_one_group:
        top, bottom = rise.max(initial=-np.inf), -fall.max(initial=-np.inf)
        if not dual.n_tied:
            return Violations(max(top, -bottom, 0.0), index, rise, fall, is_free)
        free = rise[is_free]
        level = levels[0] = free.mean() if len(free) else _find_middle(top, bottom, levels[0])
        worst = max(top - bottom, 0.0)
    else:
        group, count = dual.group[index], len(levels)
        top, bottom = _find_largest(group, rise, count), -_find_largest(group, fall, count)
        n_free = np.bincount(group[is_free], minlength=count)
        mean = np.bincount(group[is_free], rise[is_free], count) / np.maximum(n_free, 1)
        levels[:-1] = np.where(n_free, mean, _find_middle(top, bottom, levels))[:-1]
        worst = max((top - bottom)[:-1].max(initial=0.0), top[-1], -bottom[-1])
        n_free[-1], level = len(index) + 1, levels[group]
        is_free &= n_free[group] > 1
    rise -= level
    fall += level
    return Violations(float(worst), index, rise, fall, is_free)


def _find_largest(group: Array, values: Array, count: int) -> Array:
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, group, values)
    return largest


def _find_middle(top: Array, bottom: Array, default: Array) -> Array:
    """Either end may be infinite."""
    known_top = np.where(top > -np.inf, top, np.where(bottom < np.inf, bottom, default))
    return np.asarray((known_top + np.where(bottom < np.inf, bottom, known_top)) / 2)


def shrink(dual: DualProblem, violations: Violations) -> Array:
    """The variables that are not safely at a bound, and that have a partner if they are tied."""
    active = violations.index[violations.steepest >= -SAFE * violations.worst]
    if dual.n_tied <= 1:
        return active
    group = dual.group[active]
    return np.asarray(active[(np.bincount(group)[group] > 1) | (group == dual.n_tied)])


def choose_block(
    dual: DualProblem,
    violations: Violations,
    n_kept: int,
    n_new: int,
    random: np.random.Generator,
    is_far: bool,
) -> Array:
    """Up to `n_kept` of the free variables, and `n_new` of the worst violators among the others.

    If the optimum `is_far`, those are neighbours, and mending one mends all. Any violators do then.
    """
    index, is_free = violations.index, violations.is_free
    rise, fall = violations.rise, violations.fall
    free, is_chosen = np.flatnonzero(is_free), np.zeros(len(index), bool)
    is_chosen[free if len(free) <= n_kept else random.choice(free, n_kept, False)] = True
    is_open = is_free | (rise + fall == -np.inf)
    for slope in (rise, fall):
        own = np.flatnonzero((slope > -np.inf) & is_open & ~is_chosen)
        ranks = (
            np.where(slope[own] > 0, random.random(len(own)), slope[own]) if is_far else slope[own]
        )
        is_chosen[own[pick_smallest(-ranks, n_new // 2)]] = True
    if not dual.is_one_group:
        is_chosen[_find_partners(dual, violations, is_chosen)] = True
    return np.asarray(index[is_chosen])


def _find_partners(dual: DualProblem, violations: Violations, is_chosen: Array) -> Array:
    """A tied variable cannot move alone, so its group's maximal violating pair comes with it."""
    group, count = dual.group[violations.index], dual.n_tied + 1
    members = np.flatnonzero(np.bincount(group[is_chosen], minlength=count)[group])
    group, partners = group[members], []
    for slope in (violations.rise[members], violations.fall[members]):
        steepest = np.flatnonzero(slope == _find_largest(group, slope, count)[group])
        partners.append(members[steepest[np.unique(group[steepest], return_index=True)[1]]])
    return np.concatenate(partners)
