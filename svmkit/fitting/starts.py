"""A fitted model as the start of another fit.

A start is only a guess, so a poor translation costs time and never changes the certified optimum.
The steps of a series start in this way too. A saved model has no iterate, and the last fit's own
iterate does no better: its multipliers have to be scaled to the new caps all the same.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import space_evenly
from svmkit.base.types import Array, Matrix
from svmkit.data.chunks import Chunk, LocalData
from svmkit.data.dataset import Dataset
from svmkit.data.given.features import subtract_centre
from svmkit.data.given.labels import label_list
from svmkit.data.rows import Point, row_residuals
from svmkit.kernels.matrix.factors import solve_least_squares
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.model.functions import LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.multiclass import FittedModel
from svmkit.model.single import SUPPORT_TOLERANCE, Model
from svmkit.risk.certificate.primal import project_onto_ball
from svmkit.risk.embedded import Embedded
from svmkit.risk.formulation import Formulation, has_parts, task_of
from svmkit.risk.iterate import Expansion, RiskIterate, Stored
from svmkit.risk.problem import RiskProblem
from svmkit.rules import Ball

# A start is judged on so many rows. If its slacks recur on them, its rows are these rows.
_JUDGED_ROWS = 64
# A start is dropped if its error is this many times a constant's. Less may be the probe's chance.
_CLEARLY_WORSE = 1.4
# An error counts as at most this many of the targets' spreads, so that a far one decides nothing.
_LARGEST_ERROR = 3
# From a ν this many times larger or smaller, the way to the optimum is longer than from nothing.
_FAR_NU = 1.5
# A constraint that is missed by this share of the largest weight is broken.
_BROKEN = 1e-6
_NO_LEVEL = "its formulation does not show where this one's free margin lies"


@dataclass(frozen=True)
class Unusable:
    """A start that is valid, but cannot help."""

    reason: str


def check_start(start: object, formulation: Formulation, dataset: Dataset) -> None:
    """Refuse a start with another task, other features or other classes."""
    if not isinstance(start, FittedModel):
        raise DataError(f"start must be a model that fit returned, not {start!r:.80}.")
    if start.task != task_of(formulation):
        raise DataError(f"The start is a model for {start.task}, not for {task_of(formulation)}.")
    # The columns of a precomputed kernel are the training rows, which may differ.
    first = start.parts[0]
    if not (has_precomputed_kernel(first.function) and has_precomputed_kernel(formulation)):
        if start.schema.n_features != dataset.n_features:
            raise DataError(
                f"The start has {start.schema.n_features} features, but X has {dataset.n_features}."
            )
        own, given = start.schema.columns, dataset.columns
        if own and given and own != given:
            j = next(j for j, name in enumerate(own) if name != given[j])
            raise DataError(
                f"The start has other features: its column {j} is {own[j]!r}, and X's is "
                f"{given[j]!r}."
            )
    if start.classes is not None and dataset.classes is not None:
        own_labels, labels = label_list(start.classes), label_list(dataset.classes)
        if own_labels != labels:
            raise DataError(
                f"The start has the classes {own_labels!r:.200}, but y has {labels!r:.200}."
            )


def start_for(start: FittedModel | None, key: Hashable = None) -> Model | Unusable | None:
    """The start of the binary model with this key in `start.models`, or of the only one."""
    if start is None or isinstance(start, Model):
        return start
    return start.models.get(key) or Unusable("it was fitted with the other multiclass scheme")


def translate_start(
    model: Model, problem: RiskProblem, *, insists: bool = False
) -> RiskIterate | Unusable:
    """The model in the variables of `problem`, which are centred and may be on another scale.

    If the caller `insists`, a start is not dropped for being a poor one.
    """
    if problem.embedded is not None:
        if isinstance(model.function, LinearFunction) or has_precomputed_kernel(model.function):
            return Unusable("it has no kernel on these features")
        model = _project(model, problem.embedded)
    function, risk = model.function, problem.risk
    if obstacle := _find_obstacle(model, problem, insists):
        return Unusable(obstacle)
    if (scale := _find_scale(model, problem)) is None:
        return Unusable(_NO_LEVEL)

    # In one-class models the offset is minus the level, and elsewhere it is the intercept.
    is_one_class = model.task == "one-class" and not risk.margin.encloses
    scores = _Scores(model, problem.statistics.centre, scale)
    if problem.kernel is None:
        assert isinstance(function, LinearFunction)
        scaling = model.schema.scaling
        spread = scaling.on_all_columns().spread if scaling else 1.0
        w = scale * function.w / spread
        if risk.margin.encloses:
            w = _translate_sphere_centre(model, problem)
        offset = float(scores.with_offset(np.zeros((1, len(w))))[0])
    else:
        w, offset = np.array([scale * _find_length(model)]), scale * model.b
    if risk.has_firm_ball:
        w = project_onto_ball(risk, w)
    if not insists and risk.constraints.violation(w, _BROKEN * np.abs(w).max() * np.ones(len(w))):
        return Unusable("it breaks this problem's constraints")
    if is_one_class:
        point = Point(w, 0.0, -offset)
    else:
        level = scale * _find_level(model) if risk.margin.reward else risk.margin.level(w)
        if risk.margin.moves_kinks:
            if (stated := risk.margin.read_level(w, model.values)) is None:
                return Unusable(_NO_LEVEL)
            level = stated
        point = Point(w, (offset - problem.statistics.y_centre) * risk.intercept, level)
    expansion = None if problem.kernel is None else Expansion(np.empty(0), np.empty(0), scores)
    alpha = _translate_multipliers(model, problem)
    return RiskIterate(point, alpha=None if alpha is None else Stored(alpha), expansion=expansion)


def _project(model: Model, embedded: Embedded) -> Model:
    """The linear model on the kernel's features that has the start's values at the landmarks."""
    kernel, b = embedded.kernel, model.function.b
    values = _Scores(model, embedded.centre, 1.0).with_offset(kernel.rows) - b
    w = solve_least_squares(kernel.embed(kernel.rows), values)
    return replace(model, function=LinearFunction(w, b), schema=Schema(kernel.rank))


def _find_obstacle(model: Model, problem: RiskProblem, insists: bool) -> str | None:
    """Why the start would cost more than it saves."""
    function, data = model.function, problem.data
    if model.margin == np.inf and not insists:
        return "it has w = 0"
    if isinstance(function, LinearFunction) != (problem.kernel is None):
        return "only one of the two has a kernel"
    if isinstance(model.rule, Ball) != problem.risk.margin.encloses:
        return "only one of the two is a ball"
    if problem.risk.margin.encloses and model.schema.scaling:
        return "its ball is round only in its own scaled features"
    if has_precomputed_kernel(function) != has_precomputed_kernel(problem):
        return "a precomputed kernel matrix and features cannot stand for each other"
    if model.schema.n_features != data.d:
        return "its kernel matrix is for other rows"
    if insists:
        return "it decides by another rule" if model.rule is not None else None
    is_support = model.rows.is_support
    has_nu = problem.risk.margin.reward and not problem.risk.must_separate
    if has_nu and isinstance(is_support, np.ndarray) and len(is_support):
        # ν is about the share of support vectors.
        nu = problem.risk.margin.reward / (problem.risk.ramps[0].cap * problem.totals.sum())
        if not 1 / _FAR_NU < is_support.mean() / nu < _FAR_NU:
            return "its share of support vectors is far from nu"
    if isinstance(data, LocalData) and _is_worse_than_a_constant(model, problem, data):
        return "it predicts these rows worse than a constant does"
    return None


def _is_worse_than_a_constant(model: Model, problem: RiskProblem, data: LocalData) -> bool:
    if model.task == "one-class":
        return False
    probe = _pick_probe(np.flatnonzero(data.source.weight))
    f, y = _predict(model, problem, data, probe), data.source.y[probe]
    if data.signed:
        return bool((y * f < 0).mean() > _CLEARLY_WORSE / 2)
    cap = _LARGEST_ERROR * problem.statistics.y_spread
    own, constant = (np.minimum(np.abs(y - guess), cap).mean() for guess in (f, np.median(y)))
    return not own <= _CLEARLY_WORSE * constant


def _pick_probe(numbers: Array) -> Array:
    return np.asarray(numbers[space_evenly(len(numbers), _JUDGED_ROWS)])


def _predict(model: Model, problem: RiskProblem, data: LocalData, numbers: Array) -> Array:
    """The model's own values on some of the problem's rows, centred as their targets are."""
    X = subtract_centre(data.X[numbers], data.centre)
    f = _Scores(model, problem.statistics.centre, 1.0).with_offset(X)
    return np.asarray(f - problem.statistics.y_centre)


@dataclass(frozen=True)
class _Scores:
    """A model's values on rows that were centred on `centre`, times `scale`."""

    model: Model
    centre: Array | None
    scale: float

    def with_offset(self, X: Matrix) -> Array:
        scaling = self.model.schema.scaling
        X = subtract_centre(X, None if self.centre is None else -self.centre)
        return self.scale * self.model.function(scaling(X) if scaling else X)

    def __call__(self, chunk: Chunk) -> Array:
        return np.asarray(self.with_offset(chunk.X) - self.scale * self.model.function.offset)


def _is_in_ball(model: Model) -> bool:
    """Whether w was held to length 1, as in max-t."""
    formulation = model.formulation
    if not has_parts(formulation):
        return False
    parts = formulation.parts(np.ones(2))
    return parts.penalty.radius < np.inf and parts.margin.sets_unit


def _translate_sphere_centre(model: Model, problem: RiskProblem) -> Array:
    centre = problem.statistics.centre
    return model.w if centre is None else np.asarray(model.w - centre)


def _find_level(model: Model) -> float:
    """The value of y f(x) on the model's margin."""
    return model.margin if model.margin and _is_in_ball(model) else 1.0


def _find_length(model: Model) -> float:
    """‖w‖, which a kernel model shows only through its margin."""
    if isinstance(model.rule, Ball):
        return float(np.linalg.norm(model.rule.w))
    level = abs(float(model.function.offset)) if model.task == "one-class" else _find_level(model)
    return level / abs(model.margin) if model.margin else 1.0


def _find_scale(model: Model, problem: RiskProblem) -> float | None:
    """The factor from the model's f to the f of the problem's own variables, if it is known."""
    risk = problem.risk
    if not risk.margin.sets_unit or model.task == "one-class":
        return 1 / _find_level(model)
    if risk.penalty.radius < np.inf:
        # The solvers put ½‖w‖² in the place of the ball, and its optimum has the level t².
        return model.margin**2 / _find_level(model) if model.margin else None
    # The ν form is the C-SVM divided by C.
    return 1 / model.tradeoff.C if model.tradeoff else None


def _translate_multipliers(model: Model, problem: RiskProblem) -> Array | None:
    """The model's α on the problem's scale, if it was fitted on these very rows."""
    data, risk, values = problem.data, problem.risk, model.rows
    alpha, slack = values.alpha, values.slack
    if not (isinstance(data, LocalData) and isinstance(alpha, np.ndarray) and len(alpha) == data.n):
        return None
    used = np.flatnonzero(alpha)
    if slack is None or not len(used):
        return None
    probe = _pick_probe(used)
    f = _predict(model, problem, data, probe)
    level = 0.0 if model.task == "one-class" else _find_level(model)
    r = row_residuals(data.source.y[probe], f, level, data.signed)
    # The width of a regression's tube is not known here, but it is the same in every row.
    excess = np.maximum(r, 0.0) if data.signed else risk.largest_excess(r)
    edge = excess - slack[probe] / risk.scale
    tolerance = SUPPORT_TOLERANCE * max(problem.statistics.y_spread, float(np.abs(f).max()))
    if np.ptp(edge) > tolerance:
        return None

    weight, cap = data.source.weight, max(ramp.cap for ramp in risk.ramps)
    capped = used[(slack[used] > tolerance) & (weight[used] > 0)]
    if cap < np.inf and 2 * len(capped) > len(used):
        # Most multipliers follow their cap, so all are scaled with it.
        return np.asarray(alpha * np.median(cap * weight[capped] / np.abs(alpha[capped])))
    if risk.margin.reward:
        return np.asarray(alpha * risk.margin.reward / np.abs(alpha).sum())
    return np.asarray(alpha / _find_level(model) ** 2)
