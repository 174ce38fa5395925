"""Where the ascent on the dual begins. Each way ends with the backend's first block solved."""

from contextlib import suppress
from dataclasses import replace
from math import ceil

import numpy as np

from svmkit.base.types import Array
from svmkit.data.sampling import draw_systematically
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.dual.blocks import BackendFailed, BlockAscent
from svmkit.solvers.dual.state import DualState

# From so many rows, a rough fit on this share of them saves more than it costs.
_FEWEST_SAMPLED_ROWS, _SAMPLE_SHARE = 2500, 0.25
# The violations, in units of the margin, at which that fit stops, and the first epoch on all rows.
_ROUGH, _FIRST_GOAL = 0.6, 0.3
# A rough model is trusted on the rows that lie this many margins from a kink.
_TRUSTED = 0.2
# A stronger penalty damps a sample's noise.
_SAMPLE_RIDGE = 3.0


def start_from_nothing(ascent: BlockAscent) -> None:
    state = ascent.state
    if len(state.rows) >= _FEWEST_SAMPLED_ROWS and state.form.has_plain_caps:
        _start_from_scores(ascent, _score_by_sample(ascent))
    else:
        state.fill(ascent.random.random(ascent.n), 0.0)
        ascent.solve_blocks(np.inf)


def start_from(ascent: BlockAscent, problem: RiskProblem, start: RiskIterate) -> None:
    """From the start's multipliers if it has them for these rows, and otherwise from its scores."""
    state, point = ascent.state, start.point
    state.ridge = problem.risk.penalty.ridge(float(np.linalg.norm(point.w)) or 1.0) or 1.0
    state.level = point.level if problem.risk.margin.reward else 0.0
    if start.alpha is not None:
        state.b = point.b
        state.adopt(problem.data.column(start.alpha))
        ascent.solve_blocks(np.inf)
    elif start.expansion is not None:
        _start_from_scores(ascent, problem.data.column(start.expansion.scores) + point.b)
    else:
        _start_from_scores(ascent, problem.rows.scores(point.w) + point.b)


def _start_from_scores(ascent: BlockAscent, f: Array) -> None:
    """Rows well inside the margin start at their caps, and those near it are solved for."""
    state, form = ascent.state, ascent.state.form
    excess = form.gain + state.level - form.direction * f[form.row]
    distance = np.abs(excess) if form.has_plain_caps else np.maximum(-excess, 0.0)
    reach = max(_TRUSTED * state.unit, np.quantile(distance, ascent.size / ascent.n))
    is_near = distance <= reach
    for side in (form.direction > 0, form.direction < 0):
        # The equalities need a variable of each direction.
        is_near |= side & (distance == distance[side].min(initial=np.inf))
    state.shrink(np.flatnonzero(is_near))
    state.fill(excess, float(form.cap @ (excess > 0)) if form.has_plain_caps else 0.0)
    ascent.solve_blocks(_FIRST_GOAL * state.unit)
    state.unshrink()


def _score_by_sample(ascent: BlockAscent) -> Array:
    """f on every row, under a rough fit on a sample."""
    state, rows = ascent.state, ascent.state.rows
    groups = [rows.weight * (rows.y == sign) for sign in (-1, 1)] if rows.signed else [rows.weight]
    draws = [draw_systematically(g, ceil(_SAMPLE_SHARE * np.count_nonzero(g)), 0) for g in groups]
    index, weight = (np.concatenate(part) for part in zip(*draws, strict=True))
    rough = DualState(state.risk, replace(rows[index], weight=weight), state.gram[index])
    rough.ridge = _SAMPLE_RIDGE * state.ridge
    on_sample = BlockAscent(rough, ascent.backend, ascent.context, ascent.most_whole)
    with suppress(BackendFailed):
        start_from_nothing(on_sample)
        for _ in on_sample.epochs(_ROUGH):
            pass
    state.level = rough.level
    return np.asarray(rough.gram.product(rough.beta, rows.X) / rough.ridge + rough.b)
