"""A model from one problem: two classes, one class, regression, or all classes jointly."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, SvmkitError
from svmkit.base.solver_work import SolverWork, join_work
from svmkit.base.types import Array, Matrix
from svmkit.conic.solution import Attempt
from svmkit.kernels import Monomials, Polynomial
from svmkit.model.decisions import (
    Decider,
    decide_by_boundary,
    decide_by_largest,
    decide_by_sign,
    pick_labels,
)
from svmkit.model.evaluation import Evaluator, RuledEvaluator, make_evaluator
from svmkit.model.functions import Function, KernelFunction, LinearFunction, Pad, RowSum
from svmkit.model.inputs.schema import Schema
from svmkit.model.predictor import Predictor
from svmkit.model.sharing import share_functions
from svmkit.model.storage.document import BinaryRecord, FunctionRecord
from svmkit.model.storage.pickling import Column, pack, unpack
from svmkit.model.storage.records import (
    record_attempt,
    record_certificate,
    record_rule,
    record_values,
)
from svmkit.risk.certificate.certificate import Certificate
from svmkit.risk.formulation import Composed, Tradeoff
from svmkit.rules import Custom, Linear, NearestPlane, Quadratic, Rule, Thresholds

F = TypeVar("F", bound=Composed)

SUPPORT_TOLERANCE = 1e-6
"""A row is on the margin if it misses it by no more than this share of the margin's level."""


class NoWeightsError(SvmkitError, AttributeError):
    """A kernel model was asked for w."""


@dataclass(frozen=True, eq=False)
class RowValues:
    """Values for the training rows; with an `index`, for only those of the caller's `n` rows.

    A value is None where svmkit cannot know it, as for some formulations that have only `build`.
    """

    alpha: Array | None
    slack: Array | None
    is_support: Array | None
    index: Array | None = None
    n: int = 0

    def spread(self, values: Array | None) -> Array | None:
        """The values for all the caller's rows, with 0 for those outside `index`."""
        if values is None or self.index is None:
            return values
        everywhere = np.zeros(self.n, dtype=values.dtype)
        everywhere[self.index] = values
        return everywhere


_RULES_OF_PRODUCTS = (Linear, NearestPlane, Thresholds, Quadratic)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Predictor):
    """A fitted model, as `fit` returns it. `Predictor` has the methods that apply it to new rows.

    It comes from one problem: two classes, one class, regression, or all classes at once. Of two
    classes, the larger label `classes[1]` is the positive one. Below, the training data has n rows,
    d features and K classes. `margin`, `b_interval`, `alpha`, `slack` and `support` are None where
    the formulation does not reveal them.

    Attributes:
        function: The fitted f, as weights or as a sum over training rows.
        certificate: The evidence that the model is optimal.
        margin: The distance from the boundary to the edge of the margin, which is usually 1/‖w‖.
        b_interval: The lowest and highest intercept that is optimal. `b` is their midpoint.
        backend: The name of the backend that solved the problem.
        route: The names of the steps by which the fit reached its answer. `svmkit.plan` explains
            each.
        rows: What `alpha`, `slack` and `support` are read from.
        multipliers: For each constraint on w, the Lagrange multipliers of its rows: positive where
            ub binds, and negative where lb does.
        tradeoff: What `equivalent` converts by, or None if the model has no equivalent.
        attempts: Each call of the solver, with its settings, verdict and time.
        advice: If w = 0: why, and what can change that. Otherwise "".
        measured_solver_gap: What `solver_gap` shows.
        rule: How f becomes scores, as one of `svmkit.rules`; None if f is the score.
        named_values: What `values` shows, besides the function's own w and b.
        history: If the problem is not convex, its objective after each step. Otherwise empty.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> model = svmkit.fit(SoftMargin(), [[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> model.w.round(3), round(model.b, 3), round(model.margin, 3)
        (array([1.]), -2.0, 1.0)
        >>> model.support, model.alpha[model.support].round(3)
        (array([1, 2]), array([0.5, 0.5]))
        >>> model.decision_function([[0], [5]]).round(3)
        array([-2.,  3.])
    """

    function: Function
    certificate: Certificate
    margin: float | None
    b_interval: tuple[float, float] | None
    backend: str
    route: tuple[str, ...]
    rows: RowValues
    multipliers: tuple[Array, ...] = ()
    tradeoff: Tradeoff | None = None
    attempts: tuple[Attempt, ...] = ()
    advice: str = ""
    measured_solver_gap: float | None = None
    rule: Rule | None = None
    named_values: Mapping[str, Array] = field(default_factory=dict)
    history: tuple[float, ...] = ()

    @property
    def parts(self) -> tuple["Model", ...]:
        return (self,)

    @property
    def keyed_parts(self) -> Mapping[Hashable, "Model"]:
        return {None: self}

    def map_parts(self, change: Callable[[Self], Self]) -> Self:
        return change(self)

    @property
    def values(self) -> dict[str, Array]:
        """Every named variable at the optimum, in the shape that the formulation gives it."""
        own = {} if isinstance(self.function, KernelFunction) else {"w": self.w.T}
        return {**own, "b": np.asarray(self.function.b), **self.named_values}

    @property
    def solver_work(self) -> SolverWork:
        return replace(
            join_work(attempt.work for attempt in self.attempts), gap=self.measured_solver_gap
        )

    @property
    def w(self) -> Array:
        """The weights, of shape (d,), or (K, d) if each class has a function of its own.

        After a fit with `scale`, they refer to the scaled features. A kernel model has none, and
        raises an `SvmkitError` that is also an `AttributeError`.
        """
        return np.asarray(self.schema.widen(self._get_own_weights().T))

    @property
    def sparse_w(self) -> Matrix:
        """`w` as a CSR array with a row for each function, which is small for hashed features."""
        return self.schema.widen(sp.csr_array(np.atleast_2d(self._get_own_weights().T)))

    def _get_own_weights(self) -> Array:
        if isinstance(self.function, KernelFunction):
            raise NoWeightsError(
                f"A model with the kernel {self.function.kernel} has no w: it lives in the "
                "kernel's feature space. Use decision_function, or alpha and support."
            )
        return self.function.w

    @property
    def b(self) -> Matrix:
        """The intercept: a number, or of shape (K,) if each class has a function of its own."""
        return self.function.b

    @property
    def objective(self) -> float:
        """The formulation's objective at this model, recomputed on the training rows."""
        return self.certificate.objective

    @property
    def alpha(self) -> Array | None:
        """Each training row's Lagrange multiplier, of shape (n,).

        For regression it is positive where the target lies above f, and negative where below.
        """
        return self.rows.spread(self.rows.alpha)

    @property
    def slack(self) -> Array | None:
        """How far each row falls short of the margin, or its error exceeds ε. Shape (n,)."""
        return self.rows.spread(self.rows.slack)

    @property
    def support(self) -> Array | None:
        """The sorted numbers of the rows of positive weight on or inside the margin."""
        if self.rows.is_support is None:
            return None
        if self.rows.index is None:
            return np.flatnonzero(self.rows.is_support)
        return np.sort(self.rows.index[np.flatnonzero(self.rows.is_support)])

    def equivalent(self, kind: type[F]) -> F:
        """Find the parameter at which another form of the soft margin gives this same boundary.

        Args:
            kind: The class `SoftMargin`, `GammaSoftMargin` or `NuSoftMargin`.

        Returns:
            A formulation of that class, with this model's kernel, constraints and intercept.

        Raises:
            DataError: For another class, if w = 0, or if the model is not from a hinge loss with a
                penalty on ‖w‖₂.

        Examples:
            >>> import svmkit
            >>> from svmkit.formulations import GammaSoftMargin, SoftMargin
            >>> model = svmkit.fit(SoftMargin(C=0.25), [[0], [2]], [0, 1])
            >>> round(model.equivalent(GammaSoftMargin).gamma, 3)
            0.5
        """
        if not (isinstance(kind, type) and issubclass(kind, Composed)):
            raise DataError(
                f"equivalent takes a formulation class, such as GammaSoftMargin, not {kind!r}."
            )
        if self.margin == np.inf:
            raise DataError("This model has w = 0, and no single parameter corresponds to that.")
        if self.tradeoff is None or not isinstance(self.formulation, Composed):
            raise DataError(
                f"This model of {self.formulation!r} has no equivalent: either it is not a hinge "
                "loss with a penalty on ‖w‖₂, or it is a part of a model from for_prediction."
            )
        own = self.formulation
        return kind.matching(
            self.tradeoff, kernel=own.kernel, constraints=own.constraints, intercept=own.intercept
        )

    def check_rule(self) -> None:
        """Raise unless the rule fits the features and the classes, which one row shows."""
        if self.rule is not None and not isinstance(self.rule, Custom):
            row = sp.csr_array((1, self.schema.width))
            self._evaluator.estimate(row)

    def for_prediction(self) -> Self:
        nothing = np.empty(0)
        return replace(
            self, rows=RowValues(nothing, nothing, nothing), attempts=(), named_values={}
        )

    @property
    def _sees_only_products(self) -> bool:
        """Whether it sees a row only through products with its own vectors, unlike a distance."""
        kernel = self.function.kernel if isinstance(self.function, KernelFunction) else None
        by_products = kernel is None or type(kernel) in (Polynomial, Monomials)
        return by_products and (self.rule is None or type(self.rule) in _RULES_OF_PRODUCTS)

    def _with_padding(self, schema: Schema, pad: Pad) -> Self:
        if (d := schema.width) == self.schema.width:
            return replace(self, schema=schema)
        function, rule = self.function.widen(pad), self.rule
        if rule is not None and not isinstance(self.function, KernelFunction):
            rule = rule.widen(d)
        return replace(self, schema=schema, function=function, rule=rule)

    def _record(self, function: FunctionRecord) -> BinaryRecord:
        return {
            "function": function,
            "certificate": record_certificate(self.certificate),
            "rows": {
                "alpha": self.rows.alpha,
                "slack": self.rows.slack,
                "is_support": self.rows.is_support,
                "index": self.rows.index,
                "n": self.rows.n,
            },
            "tradeoff": None if self.tradeoff is None else self.tradeoff._asdict(),
            "attempts": [record_attempt(attempt) for attempt in self.attempts],
            "margin": self.margin,
            "b_interval": self.b_interval,
            "backend": self.backend,
            "route": self.route,
            "multipliers": self.multipliers,
            "advice": self.advice,
            "solver_gap": self.measured_solver_gap,
            "rule": None if self.rule is None else record_rule(self.rule),
            "values": record_values(self.named_values),
            "basis": self.certificate.basis,
            "history": self.history,
        }

    def _decide(
        self, decider: Decider, X: Matrix, keep: Callable[[Array], Array] = np.ascontiguousarray
    ) -> Array:
        if self.classes is None:
            return self.function(X) if self.rule is None else self._evaluator.estimate(X).values
        return super()._decide(decider, X, keep)

    @property
    def _decider(self) -> Decider:
        if self._n_functions > 1:
            return decide_by_largest
        return decide_by_boundary if self._is_zero_positive else decide_by_sign

    @property
    def _is_zero_positive(self) -> bool:
        """Whether a row on the boundary, or within rounding of it, has the larger label."""
        return self.task == "one-class" or self.labelling != "svmkit"

    @property
    def _n_functions(self) -> int:
        return len(self.classes) if self.classes is not None and len(self.classes) > 2 else 1

    @property
    def _evaluator(self) -> Evaluator:
        if self.rule is None:
            return make_evaluator(self.function)
        n_classes = 0 if self.classes is None else len(self.classes)
        return RuledEvaluator(self.function, self.rule, n_classes)

    def labels_of(self, scores: Array) -> Array:
        """The predictions that belong to these decision values. For one class, 0 is an inlier."""
        return pick_labels(self.classes, scores, is_zero_positive=self._is_zero_positive)

    def __getstate__(self) -> Column:
        return pack_models([self])

    def __setstate__(self, state: Column) -> None:
        vars(self).update(vars(*unpack(state, 1)))

    def __repr__(self) -> str:
        return (
            f"Model({self.formulation!r}, backend={self.backend!r}, "
            f"objective={self.objective:.10g}, gap={self.certificate.gap:.1e}, route={self.route})"
        )


_MADE_OF_FIELDS = (
    *(Model, RowValues, Schema, Certificate, Attempt),
    *(LinearFunction, RowSum, KernelFunction),
)


def pack_models(models: Sequence[Model]) -> Column:
    """The models as a pickle holds them, with each support vector once."""
    functions = share_functions([model.function for model in models])
    shared = [
        model if function is model.function else replace(model, function=function)
        for model, function in zip(models, functions, strict=True)
    ]
    return pack(shared, _MADE_OF_FIELDS)
