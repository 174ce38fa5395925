"""A user's cvxpy problem as a program: translated, and read back in the user's own variables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import TINY, Array, Matrix
from svmkit.conic.checks.proofs import FarkasRay
from svmkit.conic.checks.residuals import ROUNDING, find_bound_duals
from svmkit.conic.formats.cvxpy_checks import quote
from svmkit.conic.formats.from_cvxpy import Translation, translate
from svmkit.notation.score_constant import find_score_constant
from svmkit.risk.program import Program, Reading
from svmkit.rules import Custom, Rule

if TYPE_CHECKING:
    import cvxpy as cp

# A row's own variable is in at most this many rows, as a slack is in the two sides of a tube.
_FEW_ROWS = 2


class CvxpyDraft(NamedTuple):
    """What one call of the user's function gave, with the w and b that it was handed."""

    problem: "cp.Problem"
    w: "cp.Variable"
    b: "cp.Expression"
    rule: Rule
    has_default_rule: bool
    watched: Mapping[str, "cp.Expression"] = MappingProxyType({})
    """Expressions whose values are read with those of the named variables."""

    def uses(self, variable: "cp.Expression") -> bool:
        return any(variable is each for each in self.problem.variables())

    def read_named_values(self) -> dict[str, Array]:
        named = filter(_is_named, self.problem.variables())
        terms = {**{each.name(): each for each in named}, **self.watched}
        with np.errstate(all="ignore"):
            return {name: np.array(as_dense(each.value)) for name, each in terms.items()}

    def list_added_variables(self) -> "list[cp.Variable]":
        """Those that the function made itself."""
        return [
            each for each in self.problem.variables() if each is not self.w and each is not self.b
        ]


@dataclass(frozen=True, eq=False)
class CvxpyProgram(Program):
    draft: CvxpyDraft
    translation: Translation
    read_rule: Callable[[Array, Array], Rule] | None = None

    @staticmethod
    def of(draft: CvxpyDraft) -> "CvxpyProgram":
        check_variables(draft)
        translation = translate(draft.problem)
        return CvxpyProgram(translation.problem, draft, translation)

    @property
    def lacks_rule(self) -> bool:
        return self.draft.has_default_rule

    def with_rule(self, read_rule: Callable[[Array, Array], Rule]) -> "CvxpyProgram":
        return replace(self, read_rule=read_rule)

    def evaluate(self, x: Array) -> float:
        self._assign(x)
        with np.errstate(all="ignore"):
            value = float(np.real(self.draft.problem.objective.value))
        # Rounding can put a point just outside the domain of a function such as sqrt.
        return value if np.isfinite(value) else self.problem.objective(x)

    def read(self, x: Array, z: Array) -> Reading:
        self._assign(x)
        draft = self.draft
        values = draft.read_named_values()
        if self.read_rule:
            return Reading(self.read_rule(x, z), values)
        self._assign_multipliers(x, z)
        solved = {name: _evaluate(name, given) for name, given in list_terms(draft.rule).items()}
        return Reading(replace(draft.rule, **solved), values)  # type: ignore[type-var]

    def reassess_violation(self, x: Array, of_problem: float) -> float:
        """cvxpy's own variables have no part in the model, so their cones need not hold."""
        if of_problem <= ROUNDING:
            return of_problem
        self._assign(x)
        stated = self.draft.problem
        sides = [side for constraint in stated.constraints for side in constraint.args]
        domains = [rule for term in (stated.objective.expr, *sides) for rule in term.domain]
        with np.errstate(all="ignore"):
            misses = np.array([_measure_miss(each) for each in (*stated.constraints, *domains)])
        return float(np.fmin(of_problem, misses.max(initial=0.0)))

    def list_rivals_of_b(self) -> list[str]:
        names = {each.name() for each in self.draft.list_added_variables()}
        uses = np.bincount(self.problem.A.indices, minlength=self.problem.n_variables)
        shared = (block for block in self.problem.variables if uses[block.span].max() > _FEW_ROWS)
        return [block.name for block in shared if block.name in names]

    def find_score_constant(self, X: Matrix, targets: Array | None) -> Array:
        return find_score_constant(self.draft.problem, self.draft.w, X, targets)

    def name_conflict(self, ray: FarkasRay) -> list[str]:
        constraints, on_bounds = self.draft.problem.constraints, ray.lower + ray.upper
        positions = self.translation.find_constraints(ray.z, ray.lower, ray.upper)
        bounded = {block.name for block in self.problem.variables if on_bounds[block.span].any()}
        return [f"constraint {k}, {quote(constraints[k])}" for k in positions] + [
            f"the attributes of {each.name()!r}"
            for each in self.draft.problem.variables()
            if each.name() in bounded and each.num_attributes
        ]

    def name_moving(self, direction: Array) -> list[str]:
        own = {each.name() for each in self.draft.problem.variables()}
        return [name for name in super().name_moving(direction) if name in own]

    def _assign(self, x: Array) -> None:
        """Give the user's variables their values at x. A w or b that is not used is 0."""
        values, draft = self.translation.read_variables(x), self.draft
        for variable in (*draft.problem.variables(), draft.w, *draft.b.variables()):
            variable.save_value(values.get(variable.id, np.zeros(variable.shape)))

    def _assign_multipliers(self, x: Array, z: Array) -> None:
        """Give each of the user's constraints its `dual_value`."""
        on_bounds = find_bound_duals(self.problem, x, z)
        duals = self.translation.read_duals(z, np.maximum(-on_bounds, 0), np.maximum(on_bounds, 0))
        for constraint in self.draft.problem.constraints:
            if constraint.id in duals:
                constraint.save_dual_value(duals[constraint.id])


def list_terms(rule: Rule) -> dict[str, object]:
    """The fields of a rule that stand for numbers. One that is a function is called."""
    return {
        name: given() if callable(given) else given
        for name, given in rule.list_fields().items()
        if not (isinstance(rule, Custom) and name == "function")
    }


def check_variables(draft: CvxpyDraft) -> None:
    if draft.has_default_rule and not draft.uses(draft.w):
        raise DataError(
            "The problem never uses w, so it says nothing of the model. Use the w that the "
            "function is given, and do not make another."
        )
    for field in fields(draft.rule):  # type: ignore[arg-type]
        if getattr(draft.rule, field.name) is None and field.default is not None:
            raise DataError(
                f"The rule's {field.name} is None, as a value or a dual_value is before the solve. "
                "Give a cvxpy expression, or a function such as lambda: constraint.dual_value."
            )
    names = ["w", "b"]
    for variable in filter(_is_named, draft.list_added_variables()):
        if variable.name() in names:
            raise DataError(
                f"Two variables are named {variable.name()!r}. Use the w and b that the function "
                "is given, and give each other variable a name of its own."
            )
        names.append(variable.name())


def _measure_miss(constraint: "cp.Constraint") -> float:
    """Relative to its sides, entry by entry. To measure other cones, cvxpy would run a solver."""
    import cvxpy as cp

    if isinstance(constraint, cp.PowCone3D):
        x, y, z = (side.value for side in constraint.args)
        mean = x**constraint.alpha.value * y ** (1 - constraint.alpha.value)
        return float(np.max((np.abs(z) - mean) / (np.abs(z) + TINY)))
    kinds = cp.constraints.Equality | cp.constraints.Inequality | cp.SOC | cp.PSD
    if not isinstance(constraint, kinds):
        return np.inf
    sides = [np.abs(as_dense(side.value)) for side in constraint.args]
    if isinstance(constraint, cp.SOC | cp.PSD):
        size = sides[0].ravel() if isinstance(constraint, cp.SOC) else max_abs(sides[0])
    else:
        size = np.maximum(*sides)
    # An entry whose sides are both 0 is as uncertain as a typical one.
    return max_abs(np.asarray(constraint.violation()) / (size + np.median(size) + TINY))


def _is_named(variable: "cp.Variable") -> bool:
    """cvxpy names the others after their ids."""
    return bool(variable.name() != f"var{variable.id}")


def _evaluate(name: str, given: object) -> object:
    """A field of a rule, as numbers."""
    import cvxpy as cp

    if isinstance(given, list | tuple):
        given = [_evaluate(name, item) for item in given]
    with np.errstate(all="ignore"):
        value = given.value if isinstance(given, cp.Expression) else given
    if value is None:
        raise DataError(f"The rule's {name} holds a variable that is not in the problem.")
    numbers = np.array(as_dense(value), dtype=np.float64)
    if not np.isfinite(numbers).all():
        raise DataError(f"At the optimum, the rule's {name} holds NaN or infinity.")
    return numbers
