"""Majorisation of a formulation that states its own majorants, as one in cvxpy notation does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from svmkit.backends.base import GLOBAL_STATE
from svmkit.base.errors import DataError
from svmkit.base.types import TINY, Array, Matrix
from svmkit.data.chunks import LocalData
from svmkit.fitting.outer.majorisation import (
    STEP_SHARE,
    Majorants,
    Stepped,
    describe_majorisation,
    majorise,
    refuse_start,
)
from svmkit.fitting.starts import Unusable
from svmkit.fitting.way import Way
from svmkit.fitting.workspace import Workspace
from svmkit.model.functions import LinearFunction
from svmkit.model.single import Model
from svmkit.notation.local import TRUE_OBJECTIVE, WATCHED
from svmkit.risk.formulation import Formulation
from svmkit.risk.program import Examples, Programmed
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step


@runtime_checkable
class StatesMajorants(Protocol):
    """A point is told by those values of a majorant's model whose names begin with `WATCHED`."""

    def majorise(self, point: Mapping[str, Array] | None) -> Formulation:
        """The convex formulation that touches at the point, or where every variable is 0."""

    def locate(self, examples: Examples, variables: Mapping[str, Array]) -> Mapping[str, Array]:
        """The point at which the variables have these values, by name."""


@dataclass(frozen=True)
class MajorisedNotation:
    """`choose_way` gives the way to fit a majorant, from a start."""

    formulation: Programmed
    workspace: Workspace
    start: Model | Unusable | None
    choose_way: Callable[[Formulation, Model | None], Way]

    def describe(self) -> tuple[Step, str | None]:
        return describe_majorisation(self.touch(self.locate_start(), None).describe()[0]), None

    def fit(self, context: Context) -> Model | None:
        majorants = _OfNotation(self, context)
        # A problem that is convex as it stands has an optimum, and is its own first majorant.
        if (first := majorants.first) and TRUE_OBJECTIVE not in first.model.named_values:
            certificate = replace(first.model.certificate, tol=context.tol)
            return replace(first.model, formulation=self.formulation, certificate=certificate)
        model = majorise(majorants, context)
        return model and replace(model, formulation=self.formulation)

    def touch(self, point: Mapping[str, Array] | None, last: Model | None) -> Way:
        assert isinstance(self.formulation, StatesMajorants)
        return self.choose_way(self.formulation.majorise(point), last)

    def locate_start(self) -> Mapping[str, Array] | None:
        start, stated, training_set = self.start, self.formulation, self.workspace.training_set
        if isinstance(start, Unusable):
            raise refuse_start(start.reason)
        if start is None or not isinstance(training_set.data, LocalData):
            return None
        examples, function, scaling = (
            Examples.of(training_set),
            start.function,
            start.schema.scaling,
        )
        if isinstance(function, LinearFunction) == stated.has_kernel:
            raise refuse_start("only one of the two has a kernel")

        def score(X: Matrix) -> Array:
            return function(scaling(X) if scaling else X)

        if isinstance(function, LinearFunction):
            spread = scaling.on_all_columns().spread if scaling else 1.0
            w, b = (function.w.T / spread).T, score(np.zeros((1, examples.X.shape[1])))[0]
        else:
            # A kernel's features matter only through their coordinates along w.
            b = np.asarray(function.b)
            length = 1 / start.margin if start.margin and start.margin < np.inf else 1.0
            w = length * (np.eye(b.size) if b.ndim else np.ones(1))
            rows = {"": examples.X, **stated.list_points(examples.side)}
            along = {key: (score(X) - b).reshape(-1, b.size) / length for key, X in rows.items()}
            X = along.pop("")
            stated, side = stated.with_points(along, examples.side)
            examples = examples._replace(X=X, side=side)
        assert isinstance(stated, StatesMajorants)
        with GLOBAL_STATE:
            return stated.locate(examples, {**start.named_values, "w": w, "b": b})


class _Visited(NamedTuple):
    model: Model
    objective: float


class _OfNotation(Majorants[_Visited]):
    def __init__(self, way: MajorisedNotation, context: Context) -> None:
        self.way, self.context = way, context
        self.first = self._solve(way.locate_start(), None)

    @property
    def sign(self) -> float:
        assert self.first is not None
        return float(self.first.model.named_values[TRUE_OBJECTIVE][0])

    def begin(self) -> _Visited | None:
        return self.first

    def step(self, point: _Visited) -> Stepped[_Visited] | None:
        if (found := self._solve(point.model.named_values, point.model)) is None:
            return None
        # A majorant has its constants, so it equals the true objective where it touches.
        certificate = found.model.certificate
        gain = max(point.objective - self.sign * certificate.objective, 0.0)
        residual = gain / (abs(point.objective) + TINY) + certificate.error
        return Stepped(found, residual, certificate.error <= self.context.tol)

    def assemble(self, point: _Visited) -> Model:
        values = point.model.named_values
        own = {name: value for name, value in values.items() if not name.startswith(WATCHED)}
        return replace(point.model, named_values=own)

    def _solve(self, point: Mapping[str, Array] | None, last: Model | None) -> _Visited | None:
        context = replace(self.context, tol=STEP_SHARE * self.context.tol)
        model = self.way.touch(point, last).fit(context)
        if model is None or np.isnan(model.objective):
            return None
        sign, value = model.named_values.get(TRUE_OBJECTIVE, (1.0, model.objective))
        if not np.isfinite(value):
            raise DataError(
                f"A step of {type(self.way.formulation).__name__} left the domain of its "
                "objective, which a tangent does not keep. State that domain as a constraint."
            )
        return _Visited(model, float(sign * value))
