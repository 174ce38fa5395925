"""Row reduction for a loss without kinks, such as the squared hinge.

No row has to be kept: the rows are summed into the loss's exact quadratic model, the backend
solves that, and each row's multiplier is the slope of its loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmkit.core.solution import Attempt
from svmkit.core.types import Array
from svmkit.fitting.conditioning import Scales
from svmkit.fitting.data import Chunk, Data
from svmkit.fitting.direct import Answer, Outcome
from svmkit.fitting.newton import Newton
from svmkit.fitting.options import Options
from svmkit.fitting.steps import point_of, step_search
from svmkit.formulations.composite import Composite
from svmkit.formulations.duality import bounded
from svmkit.formulations.primal import Primal, cleaned, violation_of
from svmkit.formulations.rows import Point, Rows

_MOST_ROUNDS = 6


@dataclass(frozen=True)
class _Slopes:
    composite: Composite
    point: Point

    def __call__(self, chunk: Chunk) -> Array:
        r = chunk.residual(self.point)
        a = np.array([ramp.slope(ramp.excess(r)) for ramp in self.composite.ramps])
        return np.asarray(self.composite.alpha(a) * chunk.weight)


def finished_smooth(
    composite: Composite, data: Data, scales: Scales, options: Options, point: Point
) -> tuple[Outcome, Rows, Callable[[Array], _Slopes]]:
    attempts: list[Attempt] = []
    best, best_rows = Outcome(None, ()), Rows(None, np.empty(0), np.empty(0))
    for _ in range(_MOST_ROUNDS):
        model = Newton(composite, data, scales, options, point, 1.0)
        search = step_search(
            composite, point, model.hessian, model.state.gradient, scales, model.size, options
        )
        for _attempt in search:
            if search.passed(1e-6):
                break
        attempts += search.attempts
        if search.best is None:
            break
        solution = search.best.answer
        point = point_of(composite, solution)
        point = point._replace(w=cleaned(composite, point.w, scales.spread))
        losses, sums = zip(*data.map(_tangents, composite, point), strict=True)
        rows, a = _as_rows(np.sum(sums, axis=0), data.signed)
        violation = violation_of(composite, point.w, scales.spread)
        primal = Primal(
            point, ((point.b, point.level),), composite.regulariser(point) + sum(losses), violation
        )
        bound = bounded(
            composite, rows, a, composite.allowed.multipliers(solution), point.w, scales.spread
        )
        answer = Answer(primal, bound, solution.backend, ("reduced", *solution.route))
        if best.answer is None or answer.error(composite) < best.error(composite):
            best, best_rows = Outcome(answer, ()), rows
        if best.error(composite) <= min(options.tol, 1e-10) or options.deadline.passed:
            break
    final = point if best.answer is None else best.answer.primal.point
    return replace(best, attempts=tuple(attempts)), best_rows, lambda a: _Slopes(composite, final)


def _tangents(chunk: Chunk, composite: Composite, point: Point) -> tuple[float, Array]:
    """The loss, and for each ramp and class the sums of a·x, a·y, a²/s and a."""
    r, sums = chunk.residual(point), []
    for ramp in composite.ramps:
        rate = ramp.slope(ramp.excess(r))
        pulls = [group * rate for group in chunk.groups()]
        sums.append([np.r_[chunk.weighted_sum(a), a @ chunk.y, a @ rate, a.sum()] for a in pulls])
    return composite.cost(r, chunk.weight)[0], np.array(sums)


def _as_rows(sums: Array, signed: bool) -> tuple[Rows, Array]:
    """One row for each ramp and class, which adds to the dual bound just what its rows add."""
    ramp, group = np.nonzero(sums[..., -1] > 0)
    used = sums[ramp, group]
    total, mean = used[:, -1], used / used[:, -1:]
    a = np.zeros((len(sums), len(total)))
    a[ramp, np.arange(len(total))] = total
    return Rows(
        mean[:, :-3], np.sign(mean[:, -3]) if signed else mean[:, -3], total / mean[:, -2], signed
    ), a
