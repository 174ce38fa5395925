"""The regularised risk: a penalty, a loss, a margin and constraints, apart from any rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs, scale_matrix
from svmkit.base.types import TINY, Array
from svmkit.conic.blocks import Sense
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.data.given.targets import Task
from svmkit.data.rows import Point, Rows
from svmkit.risk.losses import Loss
from svmkit.risk.parts.constraints import Polyhedron
from svmkit.risk.parts.margins import UnitMargin
from svmkit.risk.parts.ramps import Ramp, name_block
from svmkit.risk.penalties import L1Norm, Penalty, SquaredL2Norm


@dataclass(frozen=True)
class _OfRamps(Loss):
    source: Loss

    @property
    def task(self) -> Task:  # type: ignore[override]
        return self.source.task

    def ramps(self) -> tuple[Ramp, ...]:
        return self.source.ramps()


@dataclass(frozen=True)
class Parts:
    """The terms of an objective, as `Composed.parts` returns them.

    They stand for

        min penalty(w) + Σ sᵢ loss(rᵢ) - reward · level.

    The level is the value that y f(x) should reach. It is usually fixed at 1, and has no reward.

    Args:
        penalty: What keeps w small.
        loss: What each row's error costs.
        margin: How the level is set. By default it is 1; the ν forms make it a rewarded variable.
        sense: "min", or "max" to state the problem as maximising the negative.
        scale: The formulation reports this multiple of the objective.

    Raises:
        DataError: If the loss has an unknown task, or its `ramps` are not valid.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import SoftMargin
        >>> parts = SoftMargin(C=2).parts(np.ones(2))
        >>> parts.penalty, parts.loss
        (SquaredL2Norm(), Hinge(C=2))
    """

    penalty: Penalty
    loss: Loss
    margin: UnitMargin = field(default_factory=UnitMargin)
    sense: Sense = "min"
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_choice("task", self.loss.task, get_args(Task))
        ramps, name = self.loss.ramps(), type(self.loss).__name__
        are_ramps = isinstance(ramps, Sequence) and all(isinstance(each, Ramp) for each in ramps)
        if not (are_ramps and any(ramp.cap for ramp in ramps)):
            raise DataError(
                f"{name}.ramps() must return a tuple of Ramp objects, at least one with a positive "
                f"cap, not {ramps!r}."
            )
        if not self.is_convex and self.margin != UnitMargin():
            raise DataError("A penalty or a loss that is not convex needs the margin fixed at 1.")

    @property
    def is_convex(self) -> bool:
        """Whether the penalty and the loss both are."""
        return self.penalty.is_convex and self.loss.is_convex

    def make_convex(self) -> "Parts":
        """Convex parts of the kind that each step of a fit has: the loss is then its ramps."""
        penalty = self.penalty if self.penalty.is_convex else L1Norm()
        return replace(self, penalty=penalty, loss=_OfRamps(self.loss))

    @cached_property
    def ramps(self) -> tuple[Ramp, ...]:
        """Those of the loss that can cost anything."""
        return tuple(ramp for ramp in self.loss.ramps() if ramp.cap)

    @property
    def has_plain_dual(self) -> bool:
        """Whether the penalty is ½‖w‖² itself and, but for constraints on w, the dual is one QP."""
        is_plain = self.penalty == SquaredL2Norm() and not self.margin.depends_on_w
        return is_plain and self.is_convex and all(ramp.is_quadratic for ramp in self.ramps)


@dataclass(frozen=True, kw_only=True)
class Risk(Parts):
    """Parts with their constraints, for a known number of features. Values are in "min" form."""

    constraints: Polyhedron
    intercept: bool
    lift: float = 0.0
    """What `at` has added to the u of every ramp."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.penalty.check_features(self.n_features)

    def at(self, level: float) -> "Risk":
        """The risk whose ramps act on residuals at this level. Signed rows have it in r already."""
        return replace(self, lift=level) if self.margin.moves_kinks else self

    @cached_property
    def ramps(self) -> tuple[Ramp, ...]:
        ramps = tuple(ramp for ramp in self.loss.ramps() if ramp.cap)
        return tuple(ramp.lifted(self.lift) for ramp in ramps) if self.lift else ramps

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether the loss needs no cones, so that `DualForm` can state its dual."""
        return all(ramp.is_quadratic for ramp in self.ramps)

    @property
    def has_ridge(self) -> bool:
        """Whether w enters only through the scores and a penalty that rises with ‖w‖₂."""
        return bool(self.penalty.ridge(1.0)) and not self.is_coupled

    @property
    def is_coupled(self) -> bool:
        """Whether w enters other than through the scores and the penalty."""
        return self.margin.depends_on_w or bool(len(self.constraints))

    @property
    def has_firm_ball(self) -> bool:
        """Whether w lies in a ball whose size matters. A separating w can be rescaled to fit."""
        return self.penalty.radius < np.inf and not self.is_hard_margin

    @property
    def fills_ball(self) -> bool:
        """Whether w lies in a ball and must separate, so that the best w is as long as allowed."""
        return self.penalty.radius < np.inf and self.is_hard_margin

    @cached_property
    def has_hard_ramp(self) -> bool:
        return any(ramp.is_hard for ramp in self.ramps)

    @cached_property
    def least_margin(self) -> float:
        """The least y f(x) that the hard ramps allow at the level 1."""
        floors = (1 - ramp.offset for ramp in self.ramps if ramp.is_hard and ramp.sign > 0)
        return -np.inf if self.loss.task == "regression" else max(floors, default=-np.inf)

    @cached_property
    def must_separate(self) -> bool:
        return self.least_margin > 0

    @cached_property
    def is_hard_margin(self) -> bool:
        """Whether the loss is only the constraint that y f(x) reaches the level."""
        return self.least_margin == 1 and len(self.ramps) == 1

    @cached_property
    def is_smooth(self) -> bool:
        return all(ramp.softness for ramp in self.ramps)

    @cached_property
    def is_parabola(self) -> bool:
        """Whether the loss has the same curvature everywhere, as the squared error has."""
        half = Ramp(np.inf, self.ramps[0].softness)
        return self.is_smooth and self.ramps == (half, replace(half, sign=-1.0))

    @cached_property
    def narrowest_bend(self) -> float:
        """The width below which smoothing leaves the loss as it is. With a kink that is 0."""
        return min(ramp.bend for ramp in self.ramps) if self.is_smooth else 0.0

    @property
    def n_features(self) -> int:
        return int(self.constraints.A.shape[1])

    @property
    def stated_factor(self) -> float:
        """Turns a value in "min" form into one as the formulation states it."""
        return self.scale if self.sense == "min" else -self.scale

    def as_stated(self, problem: Problem) -> Problem:
        """A problem of this risk, or of its dual, with the objective on the formulation's scale."""
        if self.scale == 1:
            return problem
        return replace(problem, P=self.scale * problem.P, q=self.scale * problem.q)

    def with_features(self, d: int) -> "Risk":
        """The same risk on d other features. It must have no constraints."""
        return replace(self, constraints=Polyhedron((), d))

    def frame(self) -> ProblemBuilder:
        """Everything but the rows."""
        builder = ProblemBuilder(self.sense)
        builder.variable("w", self.n_features)
        free = np.inf if self.intercept else 0.0
        builder.variable("b", lb=-free, ub=free)
        self.margin.add_to(builder)
        self.penalty.add_to(builder)
        self.constraints.add_to(builder)
        return builder

    def build(self, rows: Rows, builder: ProblemBuilder | None = None) -> Problem:
        """Each ramp asks that its u be at most a slack, which it then charges for."""
        builder = builder or self.frame()
        for k, (ramp, direction) in enumerate(zip(self.ramps, self.directions(rows), strict=True)):
            terms = {"w": scale_matrix(rows.X, direction), "b": direction * self.intercept}
            if self.margin.variable:
                terms[self.margin.variable] = -1.0 if self.margin.moves_kinks else -ramp.sign
            terms |= dict.fromkeys(ramp.add_slacks(builder, k, rows.weight), 1.0)
            side = self.gain(ramp, rows)
            if not rows.weight.all():
                side = np.where(rows.weight > 0, side, -np.inf)
            builder.at_least(name_block("margin", k), terms, side)
        return builder.build()

    def build_example(self) -> Problem:
        """On one row of zeros, which gives the same kind of problem as any rows do."""
        return self.build(Rows(sp.csr_array((1, self.n_features)), np.ones(1), np.ones(1)))

    def frame_with_fixed_multipliers(self, rows: Rows, a: Array) -> ProblemBuilder:
        """`frame` plus the cost, up to a constant, of rows whose multipliers are fixed at `a`."""
        builder, alpha = self.frame(), self.alpha(a)
        beta = alpha * rows.sign
        builder.linear_cost("w", -(beta @ rows.X))
        builder.linear_cost("b", -beta.sum() * self.intercept)
        if self.margin.variable:
            builder.linear_cost(
                self.margin.variable, (a if self.margin.moves_kinks else alpha).sum()
            )
        return builder

    def gain(self, ramp: Ramp, rows: Rows) -> Array:
        """u at w = 0 and b = 0: what a unit of each row's multiplier adds to the dual objective."""
        return ramp.excess(rows.residual_of(0.0, 0.0, self.margin.base))

    def directions(self, rows: Rows) -> Array:
        """For each ramp and row, the ±1 with which its multiplier adds to f."""
        signs = rows.y if rows.signed else np.ones(len(rows))
        return np.array([ramp.sign * signs for ramp in self.ramps])

    def caps(self, rows: Rows) -> Array:
        """The largest multiplier of each ramp and row."""
        unlimited = np.where(rows.weight > 0, np.inf, 0.0)
        return np.array(
            [unlimited if ramp.cap == np.inf else ramp.cap * rows.weight for ramp in self.ramps]
        )

    def read(self, problem: Problem, iterate: ConicIterate) -> tuple[Array, Array, Array]:
        """w, a and μ, from an iterate of `build`'s problem."""
        x, z = iterate
        blocks = (problem.constraint(name_block("margin", k)) for k in range(len(self.ramps)))
        a = np.array([z[block.span] for block in blocks])
        return x[problem.variable("w").span], a, self.constraints.multipliers(problem, z)

    def embed(self, problem: Problem, rows: Rows, point: Point, a: Array) -> ConicIterate:
        """The iterate of `build`'s problem at a point. The penalty must add no variables."""
        x, z, r = np.zeros(problem.n_variables), np.zeros(len(problem.b)), rows.residual(point)
        values: dict[str | None, Array | float] = {
            "w": point.w,
            "b": point.b,
            self.margin.variable: point.level,
        }
        for k, ramp in enumerate(self.ramps):
            soft = ramp.softness * a[k] / rows.weight
            values[name_block("soft slack", k)] = soft
            values[name_block("slack", k)] = np.maximum(ramp.excess(r) - soft, 0.0)
            z[problem.constraint(name_block("margin", k)).span] = a[k]
        for block in problem.variables:
            x[block.span] = values[block.name]
        return ConicIterate(x, z)

    def alpha(self, a: Array) -> Array:
        """Each row's net multiplier."""
        return np.asarray(np.array([ramp.sign for ramp in self.ramps]) @ a)

    def split_alpha(self, alpha: Array) -> Array:
        """The reverse of `alpha`: each net multiplier goes to the ramps of its sign."""
        return np.array([np.maximum(ramp.sign * alpha, 0.0) for ramp in self.ramps])

    def slopes(self, r: Array) -> Array:
        """Under a smooth loss: the multiplier of each ramp and row, for a unit of weight."""
        return np.array([ramp.slope(ramp.excess(r)) for ramp in self.ramps])

    def dual_value(self, rows: Rows, a: Array) -> float:
        """The dual objective of multipliers `a`, but for the conjugate of the penalty."""
        gain = sum(own @ self.gain(ramp, rows) for ramp, own in zip(self.ramps, a, strict=True))
        return float(gain) - self.price(a, rows.weight)

    def price(self, a: Array, weight: Array) -> float:
        """What the loss's conjugate takes off the dual objective, for multipliers `a`."""
        pairs = zip(self.ramps, a / np.maximum(weight, TINY), strict=True)
        return sum(float(weight @ ramp.price(rate)) for ramp, rate in pairs if ramp.softness)

    def regulariser(self, point: Point) -> float:
        """The part of the objective that involves no row."""
        return self.penalty.value(point.w) - self.margin.reward * point.level

    def largest_excess(self, r: Array) -> Array:
        """How far each row is beyond the nearest kink; negative where the loss is flat."""
        first, *others = (ramp.excess(r) for ramp in self.ramps)
        return np.asarray(np.max([first, *others], axis=0)) if others else first

    def mark_flat(self, r: Array, distance: Array | float) -> Array:
        """Whether each row lies over this far inside the loss's flat part. A curve has none."""
        return np.asarray((self.largest_excess(r) < -distance) & self.is_quadratic)

    def slack(self, r: Array, signed: bool) -> Array:
        """How far each row falls short of the margin, or lies outside the tube."""
        return np.asarray(np.maximum(r if signed else self.largest_excess(r), 0.0))

    def row_losses(self, r: Array) -> Array:
        """The loss of each row, before its weight."""
        return np.asarray(sum(ramp.value(r) for ramp in self.ramps))

    def cost(self, r: Array, weight: Array) -> tuple[float, float]:
        """The loss on rows with residuals r, and the largest violation of a hard ramp."""
        hard = [
            max_abs(np.maximum(ramp.excess(r), 0) * (weight > 0))
            for ramp in self.ramps
            if ramp.is_hard
        ]
        return sum(ramp.total(r, weight) for ramp in self.ramps), max(hard, default=0.0)
