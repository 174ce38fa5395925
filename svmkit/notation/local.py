"""What `from_cvxpy(local=True)` adds: the convex formulations that touch the user's at a point."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.notation.formulation import CvxpyFormulation
from svmkit.notation.program import CvxpyDraft
from svmkit.risk.program import Examples

if TYPE_CHECKING:
    import cvxpy as cp

WATCHED = "watched "
"""Begins the names of the values of a majorant's model that say where the next one touches."""

TRUE_OBJECTIVE = f"{WATCHED}objective"
"""The sign that makes it one to minimise, and its value. A convex problem's model lacks it."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LocalFormulation(CvxpyFormulation):
    """A formulation whose objective may break cvxpy's rules of convexity."""

    seeks_stationary = True

    @property
    def finds_parts(self) -> bool:
        return not self.seeks_stationary and super().finds_parts

    def majorise(self, point: Mapping[str, Array] | None) -> CvxpyFormulation:
        """The point belongs to the class, and so to each copy with other points or parameters."""
        kind = type(type(self).__name__, (_Majorant, type(self)), {"_point": point})
        made: CvxpyFormulation = kind(
            **{each.name: getattr(self, each.name) for each in fields(self)}
        )
        return made

    def locate(self, examples: Examples, variables: Mapping[str, Array]) -> Mapping[str, Array]:
        draft = self._draft(examples)
        _assign(draft, variables)
        return draft._replace(watched=_watch(draft.problem)).read_named_values()


class _Majorant(LocalFormulation):
    seeks_stationary = False
    _point: ClassVar[Mapping[str, Array] | None] = None

    def _draft(self, examples: Examples) -> CvxpyDraft:
        from svmkit.notation.tangents import majorise

        draft = super()._draft(examples)
        if draft.problem.objective.is_dcp():
            return draft
        if not all(np.isfinite(each.value.sum()) for each in draft.problem.objective.constants()):
            raise DataError("The problem's constants hold NaN or infinity.")
        # A variable that a flat tangent leaves out keeps this value.
        _assign(draft, {})
        draft = draft._replace(watched=_watch(draft.problem))
        point = draft.read_named_values() if self._point is None else self._point
        arguments = {name.removeprefix(WATCHED): value for name, value in point.items()}
        return draft._replace(problem=majorise(draft.problem, arguments))


def _watch(problem: "cp.Problem") -> dict[str, "cp.Expression"]:
    import cvxpy as cp

    from svmkit.notation.tangents import list_arguments

    objective, sign = (
        problem.objective.expr,
        1 if isinstance(problem.objective, cp.Minimize) else -1,
    )
    arguments = {WATCHED + name: each for name, each in list_arguments(objective).items()}
    return {TRUE_OBJECTIVE: cp.hstack([sign, cp.sum(objective)]), **arguments}


def _assign(draft: CvxpyDraft, values: Mapping[str, Array]) -> None:
    """Any other variable is 0, unless the function gave it a value."""
    for variable in draft.problem.variables():
        if (given := values.get(variable.name())) is not None and np.shape(given) == variable.shape:
            variable.save_value(np.asarray(given))
        elif variable.value is None:
            variable.save_value(np.zeros(variable.shape))
