"""A formulation that states its own conic problem, and how a model is read from its optimum."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from typing import ClassVar, NamedTuple, Self, TypeGuard

import numpy as np

from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.conic.bound import Bounding
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.checks.proofs import FarkasRay
from svmkit.conic.problem import Problem
from svmkit.data.chunks import LocalData
from svmkit.data.dataset import TrainingSet, local_dataset
from svmkit.data.given.side import Side, SideLike, take_side
from svmkit.risk.formulation import Configured, Formulation
from svmkit.risk.objective import Parts
from svmkit.risk.parameters import with_parameters
from svmkit.risk.parts.constraints import Constraint
from svmkit.risk.scores import ScoredBounding, Scores
from svmkit.rules import Rule


class Examples(NamedTuple):
    """The rows of positive weight. y is ±1, a real target or, in a joint problem, 0 to K - 1."""

    X: Matrix
    y: Array
    weight: Array
    side: Side
    classes: Array | None

    @staticmethod
    def of(training_set: TrainingSet) -> "Examples":
        """The rows must be in memory."""
        assert isinstance(training_set.data, LocalData)
        rows, numbers = training_set.data.weighted_rows()
        side = take_side(training_set.side, numbers)
        return Examples(rows.X, rows.y, rows.weight, side, training_set.classes)

    def require_side(self, name: str, owner: str) -> Matrix:
        if name not in self.side:
            given = f" It got: {', '.join(map(repr, self.side))}." if self.side else ""
            raise DataError.with_remedy(
                f"{owner} needs the side data {name!r}, with an entry for each row.{given} ",
                f"Pass side={{{name!r}: ...}}.",
                f"Pass --side {name}=COLUMNS.",
            )
        return self.side[name]


class Reading(NamedTuple):
    """What a point of a program says. All but the rule is optional.

    `shortfall` is how far each row is inside its margin, negative if outside, and `alpha` its
    multiplier. `level` is the value that y f(x) should reach.
    """

    rule: Rule
    values: Mapping[str, Array]
    shortfall: Array | None = None
    alpha: Array | None = None
    level: float | None = None


class NotRecognised(Exception):
    """A problem is not a penalty plus a loss. The message says what stands in the way."""


class Evaluation(NamedTuple):
    """A problem's own objective, relative violation of its hard margins, and named variables."""

    objective: float
    violation: float
    values: dict[str, Array]


class FoundParts(NamedTuple):
    """A problem is `constant` plus `factor` times these parts, under these constraints on w.

    Its rows have this `weight`, or else the given one. `evaluate(w, b)` is for the score w·x + b.
    `conditions` print as those of its own constraints that a model can fail to meet.
    """

    parts: Parts
    constraints: tuple[Constraint, ...]
    intercept: bool
    weight: Array | None
    factor: float
    constant: float
    evaluate: Callable[[Array, float], Evaluation]
    conditions: Sequence[object]

    def is_like(self, other: "FoundParts") -> bool:
        own, others = (
            (each.parts, each.constraints, each.intercept, each.factor, each.constant)
            for each in (self, other)
        )
        return own == others and np.array_equal(np.asarray(self.weight), np.asarray(other.weight))


@dataclass(frozen=True, eq=False)
class Program(ABC):
    """A conic problem, with the meaning of its variables."""

    problem: Problem
    scores: Scores | None = field(default=None, kw_only=True)
    """Where the problem has its weights, if it holds them only through their scores."""

    @cached_property
    def bounding(self) -> Bounding:
        return ScoredBounding(self.problem, self.scores) if self.scores else Bounding(self.problem)

    @abstractmethod
    def read(self, x: Array, z: Array) -> Reading: ...

    def read_on(self, X: Matrix, values: dict[str, Array]) -> Reading:
        """From its blocks' values on other features, if its formulation `sees_only_scores`."""
        raise NotImplementedError

    def evaluate(self, x: Array) -> float:
        """The objective at x, as the formulation states it."""
        return self.problem.objective(x)

    def reassess_violation(self, x: Array, of_problem: float) -> float:
        """The relative violation of the formulation's constraints, given that of the problem's."""
        return of_problem

    @property
    def lacks_rule(self) -> bool:
        """Whether its rule has to be worked out from the problem, and given to `with_rule`."""
        return False

    def with_rule(self, read_rule: Callable[[Array, Array], Rule]) -> "Program":
        """The program whose rule at x and z is `read_rule(x, z)`."""
        raise NotImplementedError

    def list_rivals_of_b(self) -> list[str]:
        """The variables that might act as an intercept in the place of b."""
        return []

    def find_score_constant(self, X: Matrix, targets: Array | None) -> Array | float:
        """The number that it adds to X @ w in its score. `targets` are in the units of X @ w."""
        return 0.0

    def name_conflict(self, ray: FarkasRay) -> list[str]:
        """The constraints that the proof of infeasibility adds up."""
        problem, on_bounds = self.problem, ray.lower + ray.upper
        rows = [repr(block.name) for block in problem.constraints if ray.z[block.span].any()]
        bounded = [block.name for block in problem.variables if on_bounds[block.span].any()]
        return rows + [f"the bounds of {name!r}" for name in bounded]

    def name_moving(self, direction: Array) -> list[str]:
        """The variables that change along a direction."""
        return [block.name for block in self.problem.variables if direction[block.span].any()]


@dataclass(frozen=True, eq=False)
class BuiltProgram(Program):
    """A program from a `ProblemBuilder`. `reader` is given X, and the blocks' values by name."""

    X: Matrix
    reader: Callable[[Matrix, dict[str, Array]], Reading]

    def read(self, x: Array, z: Array) -> Reading:
        blocks = self.problem.variables
        return self.reader(self.X, {block.name: x[block.span].copy() for block in blocks})

    def read_on(self, X: Matrix, values: dict[str, Array]) -> Reading:
        return self.reader(X, values)


@dataclass(frozen=True, kw_only=True, repr=False)
class Programmed(Configured):
    """A formulation that states a `Program`. With a kernel, its features are a factor of K."""

    absorbs_shift: ClassVar[bool] = False
    """Whether a shift of the features changes only the intercepts, so that X may be centred."""

    sees_only_scores: ClassVar[bool] = False
    """Whether X is sure to enter only by its products with the block "w", column after column."""

    side_names: ClassVar[tuple[str, ...]] = ()
    """The names of the side data that it takes."""

    point_names: ClassVar[tuple[str, ...]] = ()
    """The parameters or side data that are rows of features, and go through whatever X does."""

    raw_points: ClassVar[bool | None] = None
    """Whether the points are in the units of X before scaling; None if the caller has not said."""

    def __init_subclass__(cls, **options: object) -> None:
        """What a class claims of its problem may not hold for a subclass that restates it."""
        super().__init_subclass__(**options)
        if "state" in vars(cls):
            for claim in {"absorbs_shift", "sees_only_scores"} - vars(cls).keys():
                setattr(cls, claim, False)

    @abstractmethod
    def state(self, examples: Examples) -> Program:
        """State the problem on these rows, with the way to read a model from its solution."""

    @property
    def finds_parts(self) -> bool:
        """Whether it defines `find_parts`."""
        return False

    def find_parts(self, examples: Examples) -> FoundParts:
        """Its problem on these features as a penalty plus a loss, or else `NotRecognised`."""
        raise NotImplementedError

    def check_kernel(self, examples: Examples) -> None:
        """Raise unless a kernel has a meaning. The features of `examples` are the kernel's."""

    def list_points(self, side: Side) -> dict[str, Matrix]:
        """Those of `point_names` that are given, in this side data or as parameters."""
        return {name: side[name] for name in self.point_names if name in side}

    def with_points(self, points: Mapping[str, Matrix], side: Side) -> tuple[Self, Side]:
        """The formulation and the side data, with these in the place of `list_points(side)`."""
        own = {name: rows for name, rows in points.items() if name not in side}
        return with_parameters(self, own), {name: points.get(name, side[name]) for name in side}

    def build(
        self, X: Features, y: Targets = None, sample_weight: Targets = None, side: SideLike = None
    ) -> Problem:
        if self.has_kernel:
            raise UnsupportedProblemError("With a kernel the problem has no w. Call fit.")
        formulation = self.for_labels(y)
        dataset = local_dataset(self.task, X, y, sample_weight, None, side)
        if (count := len(dataset.totals)) > 2 and not self.is_joint:
            raise DataError(f"y has {count} classes, and one problem takes two; fit takes any.")
        training_set = dataset.joint() if self.is_joint else dataset.whole()
        return formulation.state(Examples.of(training_set)).problem


def may_have_parts(formulation: object) -> TypeGuard[Programmed]:
    """Whether `find_parts` is worth asking."""
    return isinstance(formulation, Programmed) and formulation.finds_parts


def list_side_names(formulation: Formulation) -> Sequence[str]:
    """The side data that it takes. If it has only `build`, that is the arguments after X and y."""
    if hasattr(formulation, "side_names"):
        return tuple(formulation.side_names)
    return [name for name in signature(formulation.build).parameters if name != "sample_weight"][2:]


def add_intercepts(builder: ProblemBuilder, count: int, *, are_free: bool) -> None:
    """Add the block "b". Intercepts that are not free are 0."""
    limit = np.inf if are_free else 0.0
    builder.variable("b", count, lb=-limit, ub=limit)
