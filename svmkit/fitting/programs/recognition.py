"""A program that is a penalty plus a loss, as a built-in formulation, and the way back."""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.base import GLOBAL_STATE
from svmkit.base.linalg.matrices import space_evenly
from svmkit.base.types import Array, Matrix
from svmkit.data.chunks import LocalData
from svmkit.data.dataset import TrainingSet
from svmkit.data.given.side import take_side
from svmkit.data.given.targets import Task
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.model.single import Model
from svmkit.risk.formulation import Composed, Formulation
from svmkit.risk.objective import Parts
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.program import (
    Evaluation,
    Examples,
    FoundParts,
    NotRecognised,
    Programmed,
    may_have_parts,
)
from svmkit.solvers.step import Step

_STEP = "recognised"
# A problem on a kernel's features is first tried on so many rows, since it may take n² to state,
# and since the features may be as many as the rows.
_SCREENED_ROWS = 100
# The widths of narrow features that stand in for a kernel's.
_NARROWEST, _NARROW = 2, 5


@dataclass(frozen=True, repr=False)
class FromParts(Composed):
    """The formulation that has these parts on any data."""

    found: Parts

    @property
    def task(self) -> Task:
        return self.found.loss.task

    def parts(self, totals: Array) -> Parts:
        return self.found


@dataclass(frozen=True)
class Recognition:
    """`stated` on `examples` is `found.factor` times `formulation`, with the weights of `found`."""

    stated: Programmed
    examples: Examples
    found: FoundParts

    @property
    def formulation(self) -> Composed:
        return self.with_kernel_of(self.stated)

    def with_kernel_of(self, other: Programmed) -> Composed:
        found, kernel = self.found, other.kernel if other.has_kernel else None
        return FromParts(
            found.parts, kernel=kernel, intercept=found.intercept, constraints=found.constraints
        )

    def reweigh(self, workspace: Workspace) -> Workspace:
        """The rows as the loss weighs them. The kernel still adapts to the caller's weights."""
        if (weight := self.found.weight) is None:
            return workspace
        given, kernel = workspace.training_set, workspace.shared_kernel
        assert isinstance(given.data, LocalData)
        rows = given.data.source
        on_all = np.bincount(np.flatnonzero(rows.weight), weight, len(rows))
        data = LocalData(replace(rows, weight=on_all))
        if self.stated.has_kernel:
            kernel = kernel or FixedKernel.on(given, self.stated)
        return Workspace(replace(given, data=data, totals=_total(self.examples, weight)), kernel)

    def describe(self, inner: Step) -> Step:
        parts = self.found.parts
        loss = " + ".join(map(_describe_ramp, parts.loss.ramps()))
        action = f"Fit it as the penalty {parts.penalty!r} and the loss {loss}"
        action += ", within the limits on w" * bool(self.found.constraints)
        return Step(_STEP, action, branches=(inner,))

    def describe_conflict(self) -> str:
        from svmkit.fitting.programs.no_optimum import describe_infeasibility

        conditions = "; ".join(map(str, self.found.conditions))
        return describe_infeasibility(self.stated, conditions)

    def restore(self, model: Model) -> Model:
        """The model of `stated`, whose certificate has the value of the user's own expression."""
        found, function = self.found, model.function
        if self.stated.has_kernel:
            scores = function(self.examples.X) - function.b
            try:
                found = _find_along_w(self.stated, self.examples, model, scores)
            except NotRecognised:
                return _restore(self.stated, found, model, Evaluation(np.nan, 0.0, {}))
        return _restore(self.stated, self.found, model, _evaluate(self.stated, found, model))


def confirm(
    stated: Programmed, examples: Examples, expected: FoundParts, model: Model, scores: Array
) -> Model | None:
    """The certified model of `stated`, if it has the parts that `model` was fitted with.

    `scores` has w·x for each of the examples.
    """
    try:
        if stated.has_kernel:
            found = _find_along_w(stated, examples, model, scores)
        else:
            found = _find_on(stated, examples, examples.X)
    except NotRecognised:
        return None
    model = _restore(stated, found, model, _evaluate(stated, found, model))
    return model if found.is_like(expected) and model.certificate.passed else None


def _find_along_w(
    stated: Programmed, examples: Examples, model: Model, scores: Array
) -> FoundParts:
    """On one feature: each row's coordinate along a kernel model's w, or 1 if w = 0."""
    assert model.margin is not None
    line = scores * model.margin if model.margin < np.inf else np.ones(len(scores))
    return _find_on(stated, examples, line[:, None])


def _evaluate(stated: Programmed, found: FoundParts, model: Model) -> Evaluation:
    """With a kernel, `found` must be that of `_find_along_w`."""
    if stated.has_kernel:
        assert model.margin is not None
        return found.evaluate(np.array([1 / model.margin]), float(model.function.b))
    evaluation = found.evaluate(model.w, float(model.function.b))
    del evaluation.values["w"]
    return evaluation


def _restore(stated: Programmed, found: FoundParts, model: Model, own: Evaluation) -> Model:
    factor, constant, rows, before = found.factor, found.constant, model.rows, model.certificate
    certificate = replace(
        before,
        objective=own.objective,
        bound=factor * before.bound + constant,
        primal_residual=max(own.violation, before.primal_residual),
        # A large constant would hide the gap of the rest.
        net_gap=before.gap if constant else before.net_gap,
    )
    attempts = tuple(
        each if (at := each.objective) is None else replace(each, objective=factor * at + constant)
        for each in model.attempts
    )
    return replace(
        model,
        formulation=stated,
        certificate=certificate,
        route=(_STEP, *model.route),
        rows=rows if rows.alpha is None else replace(rows, alpha=abs(factor) * rows.alpha),
        multipliers=(),
        attempts=attempts,
        advice="",
        named_values=own.values,
    )


def recognise(formulation: Formulation, training_set: TrainingSet) -> Recognition:
    """Raises `NotRecognised` with the reason, which is empty if the formulation cannot be read."""
    if not (may_have_parts(formulation) and isinstance(training_set.data, LocalData)):
        raise NotRecognised("")
    examples = Examples.of(training_set)
    if formulation.has_kernel:
        found = _find_for_any_features(formulation, examples)
    else:
        found = _find_on(formulation, examples, examples.X)
    if found.weight is not None and not _total(examples, found.weight).all():
        raise NotRecognised("it charges nothing for one class")
    return Recognition(formulation, examples, found)


def guess_parts(formulation: Programmed, examples: Examples) -> FoundParts:
    """By one call of the function, so that with a kernel they still have to be confirmed."""
    X = _draw_wild(len(examples.y), _NARROW) if formulation.has_kernel else examples.X
    return _find_on(formulation, examples, X)


def _find_on(formulation: Programmed, examples: Examples, X: Matrix) -> FoundParts:
    # cvxpy numbers its objects from an unguarded global counter.
    with GLOBAL_STATE:
        return formulation.find_parts(examples._replace(X=X))


def _find_for_any_features(formulation: Programmed, examples: Examples) -> FoundParts:
    """A kernel's features are never computed, so the parts must be the same on any others."""
    n, width = len(examples.y), _SCREENED_ROWS
    if n > _SCREENED_ROWS:
        taken = np.argsort(examples.y)[space_evenly(n, _SCREENED_ROWS)]
        y, weight, side = examples.y[taken], examples.weight[taken], take_side(examples.side, taken)
        try:
            _find_on_stand_ins(formulation, examples._replace(y=y, weight=weight, side=side), width)
            width = _NARROW
        except NotRecognised as error:
            # A function that fails may only need all its rows, as for a parameter of that length.
            if error.__cause__ is None:
                raise
    return _find_on_stand_ins(formulation, examples, width)


def _find_on_stand_ins(formulation: Programmed, examples: Examples, width: int) -> FoundParts:
    """On a few small features, and on `width` wild ones."""
    n = len(examples.y)
    tame, wild = (
        1e-3 * np.random.default_rng(1).uniform(-1, 1, (n, _NARROWEST)),
        _draw_wild(n, width),
    )
    first, second = (_find_on(formulation, examples, X) for X in (tame, wild))
    if first.constraints or second.constraints:
        raise NotRecognised("it limits w, and has a kernel")
    if not first.is_like(second):
        raise NotRecognised("its costs or weights depend on the features")
    if not first.parts.penalty.ridge(1.0):
        raise NotRecognised("its penalty is not one on ‖w‖₂")
    return first


def _draw_wild(n: int, width: int) -> Array:
    """Large features, with outliers and equal rows."""
    wild = 1e3 * (1 + np.random.default_rng(0).standard_cauchy((n, width)))
    wild[-1] = wild[0]
    return wild


def _total(examples: Examples, weight: Array) -> Array:
    """The weight of each class, or of all rows."""
    if examples.classes is None:
        return np.asarray(weight.sum(keepdims=True))
    return np.bincount(examples.y > 0, weight, 2)


def _describe_ramp(ramp: Ramp) -> str:
    u = "r" if ramp.sign > 0 else "-r"
    u += f" {'-' if ramp.offset > 0 else '+'} {abs(ramp.offset):g}" if ramp.offset else ""
    if not ramp.is_quadratic:
        return f"{ramp.cap:g} log(1 + exp({u}))"
    if ramp.is_hard:
        return f"that allows only {u} ≤ 0"
    if not ramp.softness:
        return f"{ramp.cap:g} max(0, {u})"
    square = f"{1 / (2 * ramp.softness):g} max(0, {u})²"
    return square if ramp.cap == np.inf else f"{square} up to the slope {ramp.cap:g}"
