"""Majorisation of a penalty plus a loss, either of which is not convex."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.together import sharing_work
from svmkit.base.types import TINY, Array
from svmkit.data.chunks import Chunk, LocalData
from svmkit.fitting.convex_fits import ConvexFits
from svmkit.fitting.options import Options
from svmkit.fitting.outer.leaps import MEMORY, Footprint, Leaps
from svmkit.fitting.outer.majorisation import (
    STEP_SHARE,
    Majorants,
    Stepped,
    descend,
    describe_majorisation,
    majorise,
    refuse_start,
)
from svmkit.fitting.outer.smoothed_leap import SmoothedLeap
from svmkit.fitting.outer.tangents import NoMajorantError, Sums, Tangent
from svmkit.fitting.programs.recognition import FromParts
from svmkit.fitting.starts import Unusable, translate_start
from svmkit.fitting.workspace import Workspace
from svmkit.model.single import Model
from svmkit.risk.certificate.acceptance import Verdict
from svmkit.risk.formulation import Composed
from svmkit.risk.iterate import PerRow, RiskIterate, Stored
from svmkit.risk.nonconvex_losses import NonConvexLoss, OfConvexLoss
from svmkit.risk.objective import Parts
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step

# A leap may reach another stationary point than plain steps do. So with fewer rows than this, where
# steps are cheap, it waits for so many of those.
_FEWEST_LEAPING_ROWS, _PLAIN_STEPS = 2000, 30
# A row that lies so many margins inside the loss's flat part seldom leaves it again. Leaving such
# rows out costs two more steps on all, so it waits until at most this share of the rows is left.
_CLEAR, _NEAR_SHARE = 0.25, 0.6
# With fewer rows, scoring them is too small a part of a step for that to pay.
_FEWEST_NARROWED_ROWS = 10_000
# A multiplier within this share of its cap is at its cap.
_AT_CAP = 1e-12


@dataclass(frozen=True)
class MajorisedParts:
    formulation: Composed
    workspace: Workspace
    options: Options
    start: Model | Unusable | None

    def describe(self) -> tuple[Step, str | None]:
        fits = self._prepare(self._parts)
        problem = fits.state()
        first = Tangent(self._parts, np.zeros(problem.risk.n_features), None).apply(problem)
        self._translate_start(problem)
        return describe_majorisation(fits.describe(first)), None

    def fit(self, context: Context) -> Model | None:
        parts = self._parts
        if isinstance(loss := parts.loss, NonConvexLoss):
            loss.check()
            if (tighter := loss.tighten()) is not loss:
                with suppress(NoMajorantError):
                    return self._fit(replace(parts, loss=tighter), context)
        return self._fit(parts, context)

    @property
    def _parts(self) -> Parts:
        return self.formulation.parts(self.workspace.training_set.totals)

    def _fit(self, parts: Parts, context: Context) -> Model | None:
        with context.deadline.enforced(), sharing_work():
            fits = self._prepare(parts)
            problem = fits.state()
            majorants = _OfParts(parts, fits, problem, context, self._translate_start(problem))
            model = majorise(majorants, context)
        return model and replace(model, formulation=self.formulation)

    def _prepare(self, parts: Parts) -> ConvexFits:
        stated = self.formulation
        convex = FromParts(
            parts.make_convex(),
            kernel=stated.kernel,
            intercept=stated.intercept,
            constraints=stated.constraints,
        )
        return ConvexFits(convex, self.workspace, self.options)

    def _translate_start(self, problem: RiskProblem) -> RiskIterate | None:
        start = self.start
        found = translate_start(start, problem, insists=True) if isinstance(start, Model) else start
        if isinstance(found, Unusable):
            raise refuse_start(found.reason)
        return found


@dataclass(frozen=True)
class _Visited:
    """The answer to the `problem` of a `tangent`."""

    tangent: Tangent
    problem: RiskProblem
    verdict: Verdict
    residuals: PerRow
    sums: Sums
    objective: float
    expected: float
    """An estimate of how far it is from stationary."""

    @property
    def iterate(self) -> RiskIterate:
        return self.verdict.candidate.iterate

    def list_values(self) -> tuple[Array, Array]:
        """The residual and the multiplier of each row."""
        assert self.iterate.alpha is not None
        data = self.problem.data
        return data.column(self.residuals), data.column(self.iterate.alpha)


class _OfParts(Majorants[_Visited]):
    def __init__(
        self,
        parts: Parts,
        fits: ConvexFits,
        problem: RiskProblem,
        context: Context,
        start: RiskIterate | None,
    ) -> None:
        self.parts, self.fits, self.problem = parts, fits, problem
        self.context, self.start, self.count = context, start, 0
        self.trail: deque[Footprint] = deque(maxlen=MEMORY)
        loss = parts.loss if isinstance(parts.loss, NonConvexLoss) else None
        self.moves_targets = loss is not None and loss.moves_targets
        leaps = loss and Leaps(problem, parts.penalty, loss)
        self.leaps = leaps if leaps and leaps.are_possible else None
        self.is_large = problem.data.n >= _FEWEST_LEAPING_ROWS
        self.may_narrow = problem.kernel is not None and problem.data.n >= _FEWEST_NARROWED_ROWS

    @property
    def sign(self) -> float:
        return self.problem.risk.stated_factor

    def begin(self) -> _Visited | None:
        if self.start is not None:
            return self._solve(self._touch(self.start), None, self.start)
        origin = np.zeros(self.problem.risk.n_features)
        residuals = _at_origin if self.moves_targets else None
        return self._solve(Tangent(self.parts, origin, residuals), None, None)

    def step(self, point: _Visited) -> Stepped[_Visited] | None:
        tangent = Tangent(self.parts, point.iterate.point.w, point.residuals)
        tol = self.context.tol
        if self._repeats(tangent, point) and point.verdict.error <= tol:
            return Stepped(point, point.verdict.error, is_certified=True)
        penalty = self.parts.penalty
        convex = penalty.majorise(tangent.w).value(tangent.w)
        at_point = convex + self._add_up(tangent, point.residuals).convex_loss
        # Weights at which a penalty has levelled off may remove all the loss. No relative gap
        # certifies such a step's optimum of 0, but 0 bounds it, and the true penalty gives a scale.
        negligible = 0.0 if self.moves_targets else tol * penalty.value(tangent.w)
        if point.verdict.error > tol and at_point < negligible:
            return Stepped(point, tol * at_point / negligible, is_certified=True)
        if (found := self._solve(tangent, point, point.iterate)) is None:
            return None
        # The step's error also covers any constant that it had to set aside.
        reached = found.verdict.candidate.evidence.primal.objective
        residual = max(at_point - reached, 0.0) / (at_point + TINY) + found.verdict.error
        if self.moves_targets:
            residual = max(residual, found.expected)
        return Stepped(found, residual, found.verdict.error <= tol or reached < negligible)

    def leap(self, point: _Visited) -> _Visited | None:
        if self.leaps is None:
            return None
        self.count += 1
        self.trail.append(self._trace(point))
        if point.expected <= self.context.tol:
            return None
        if self.may_narrow and (near := self._list_near_rows(point)) is not None:
            found = self._descend_on(near, point)
        elif self.is_large and self.count == 1 and (long := self._find_long_leap()):
            start = RiskIterate(long.run(point.iterate.point))
            found = self._solve(self._touch(start), point, start)
        elif self.count > (1 if self.is_large else _PLAIN_STEPS):
            w, r = self.leaps.extend(self.trail)
            w = w if self.problem.kernel is None else np.array([np.linalg.norm(w)])
            found = self._solve(Tangent(self.parts, w, Stored(r)), point, point.iterate)
        else:
            return None
        return found if found and found.verdict.error <= self.context.tol else None

    def _find_long_leap(self) -> SmoothedLeap | None:
        loss = self.parts.loss
        leap = SmoothedLeap(self.problem, loss) if isinstance(loss, OfConvexLoss) else None
        return leap if leap and leap.suits else None

    def _list_near_rows(self, point: _Visited) -> Array | None:
        """With a kernel, a step's time goes into scoring the rows, though most may have no loss."""
        problem = self.problem
        r, distance = problem.data.column(point.residuals), _CLEAR * problem.statistics.y_spread
        near = np.flatnonzero(~problem.risk.mark_flat(r, distance))
        return near if 0 < len(near) <= _NEAR_SHARE * len(r) else None

    def _descend_on(self, near: Array, point: _Visited) -> _Visited | None:
        """Go to a stationary point of these rows alone, and repeat its last step on all."""
        inner = _OfParts(self.parts, self.fits, self.problem.take(near), self.context, None)
        inner.is_large = True
        # Once is enough: further leaps on all rows take in any that have gained a loss.
        inner.may_narrow = self.may_narrow = False
        r, alpha = point.list_values()
        first = inner._solve(
            Tangent(self.parts, point.iterate.point.w, Stored(r[near])),
            replace(point, problem=point.problem.take(near)),
            RiskIterate(point.iterate.point, alpha=Stored(alpha[near])),
        )
        if first is None:
            return None
        last = descend(inner, first, self.context)[0]
        assert last.tangent.residuals is not None
        r[near] = inner.problem.data.column(last.tangent.residuals)
        alpha[near] = last.list_values()[1]
        start = RiskIterate(last.iterate.point, alpha=Stored(alpha))
        return self._solve(replace(last.tangent, residuals=Stored(r)), None, start)

    def assemble(self, point: _Visited) -> Model:
        problem, verdict = point.problem, point.verdict
        if self.moves_targets:
            # The rows are classes again, and their multipliers have the signs of classes.
            assert point.iterate.alpha is not None
            alpha = _Signed(point.iterate.alpha, point.tangent.aim)
            found = replace(verdict.candidate, iterate=replace(point.iterate, alpha=alpha))
            problem = replace(self.problem, risk=problem.risk)
            verdict = replace(verdict, candidate=found)
        elif problem.risk.loss is not self.problem.risk.loss:
            # A class had no weight.
            problem = self.problem
        return self.fits.assemble(problem, verdict, self.context)

    def _solve(
        self, tangent: Tangent, last: _Visited | None, start: RiskIterate | None
    ) -> _Visited | None:
        problem, tol = tangent.apply(self.problem), STEP_SHARE * self.context.tol
        if last and start and start.alpha and problem.kernel and not self.moves_targets:
            start = replace(
                start, alpha=Stored(_follow_weights(start.alpha, last.problem, problem))
            )
        if (verdict := self.fits.solve(problem, self.context, tol, start)) is None:
            return None
        iterate, residuals = verdict.candidate.iterate, self._hold(verdict.candidate.iterate)
        sums, w = self._add_up(tangent, residuals), iterate.point.w
        penalty, convex = self.parts.penalty, problem.risk.penalty
        rise = convex.value(w) - convex.value(tangent.w)
        slack = sums.slack + rise - (penalty.value(w) - penalty.value(tangent.w))
        objective = penalty.value(w) + sums.loss
        gain = math.inf if last is None else last.objective - objective
        expected = min(slack, gain) / (convex.value(w) + sums.convex_loss + TINY)
        if self.moves_targets:
            expected = math.sqrt(sums.moved / (sums.gradient + TINY))
        return _Visited(tangent, problem, verdict, residuals, sums, objective, expected)

    def _repeats(self, tangent: Tangent, point: _Visited) -> bool:
        """Whether the tangent is the one that gave the point, whose certificate then serves."""
        if self.moves_targets or not all(self.problem.data.map(_agree, tangent, point.tangent)):
            return False
        return self.parts.penalty.majorise(tangent.w) == point.problem.risk.penalty

    def _add_up(self, tangent: Tangent, residuals: PerRow) -> Sums:
        return Sums(*np.sum(self.problem.data.map(_add_up, tangent, residuals), axis=0).tolist())

    def _touch(self, iterate: RiskIterate) -> Tangent:
        return Tangent(self.parts, iterate.point.w, self._hold(iterate))

    def _hold(self, iterate: RiskIterate) -> PerRow:
        """Its residuals. Rows that are not in memory get a function that holds only w and b."""
        data = self.problem.data
        if data.is_local:
            return Stored(data.column(iterate.residuals))
        return RiskIterate(iterate.point).residuals

    def _trace(self, point: _Visited) -> Footprint:
        data, stepped = self.problem.data, point.problem.data
        assert isinstance(data, LocalData)
        assert isinstance(stepped, LocalData)
        (w, b, _), (r, alpha), y = point.iterate.point, point.list_values(), data.source.y
        if self.problem.kernel is not None:
            w = alpha * stepped.source.sign / (self.parts.penalty.ridge(w[0]) or 1.0)
        return Footprint(y * (1 - r) if data.signed else y - r, w, b)


@dataclass(frozen=True)
class _Signed:
    """The multipliers of a fit to these `targets`, with the signs that classes give them."""

    alpha: PerRow
    targets: PerRow

    def __call__(self, chunk: Chunk) -> Array:
        return np.asarray(chunk.y * self.alpha(replace(chunk, y=self.targets(chunk), signed=False)))


def _at_origin(chunk: Chunk) -> Array:
    return np.ones(len(chunk.y))


def _agree(chunk: Chunk, first: Tangent, second: Tangent) -> bool:
    return np.array_equal(first.weigh(chunk), second.weigh(chunk))


def _add_up(chunk: Chunk, tangent: Tangent, residuals: PerRow) -> Sums:
    return tangent.add_up(chunk, residuals)


def _follow_weights(alpha: PerRow, before: RiskProblem, after: RiskProblem) -> Array:
    """Multipliers that keep their share of each row's cap.

    The free ones restore the balance. A solver would scale all, and so take each off its cap.
    """
    assert isinstance(before.data, LocalData)
    assert isinstance(after.data, LocalData)
    rows, risk, weight = after.data.source, after.risk, before.data.source.weight
    moved = before.data.column(alpha) * rows.weight / np.where(weight > 0, weight, 1.0)
    a, cap = risk.split_alpha(moved), risk.caps(rows)
    direction, is_free = risk.directions(rows), (a > 0) & (a < (1 - _AT_CAP) * cap)
    excess = float((a * direction).sum()) * risk.intercept
    room = np.where(is_free, np.where(direction * excess > 0, a, np.minimum(cap - a, a.max())), 0.0)
    if room.sum() > abs(excess):
        a -= direction * excess * room / room.sum()
    return risk.alpha(a)
