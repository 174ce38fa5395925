"""What is wrong with a cvxpy problem, said in the terms in which it was written."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.types import Matrix

if TYPE_CHECKING:
    import cvxpy as cp

# A constant with more entries is quoted by its shape, and a term is cut at this many characters.
_MOST_QUOTED_ENTRIES, _LONGEST_QUOTE = 3, 160
_LOCAL = " If it is not, svmkit.from_cvxpy(local=True) fits a stationary point of such an SVM."


def check_problem(problem: "cp.Problem") -> None:
    """Refuse anything but a problem that, apart from integers, is convex by cvxpy's rules."""
    import cvxpy as cp

    if not isinstance(problem, cp.Problem):
        raise DataError(f"This is no cvxpy.Problem, but a {type(problem).__name__}.")
    if not problem.variables():
        raise DataError("A problem needs at least one variable.")
    for parameter in problem.parameters():
        if parameter.value is None:
            raise DataError(f"The cvxpy parameter {parameter.name()!r} has no value.")
    # NaN has no sign, so the rules of convexity would blame the term that it multiplies.
    if not problem.is_dcp() and any(_holds_nan(each.value) for each in problem.constants()):
        raise DataError("The problem's constants hold NaN.")
    if not problem.objective.is_dcp():
        raise _explain_curvature("The objective", problem.objective, _LOCAL)
    for position, constraint in enumerate(problem.constraints):
        if not constraint.is_dcp():
            raise _explain_curvature(f"Constraint {position}", constraint)


def has_integers(problem: "cp.Problem") -> bool:
    """cvxpy states a finite set of values through integers too."""
    import cvxpy as cp

    has_set = any(isinstance(each, cp.constraints.FiniteSet) for each in problem.constraints)
    return has_set or bool(problem.is_mixed_integer())


def quote(term: "cp.Expression | cp.Constraint") -> str:
    """The term as cvxpy prints it, on one line, with each large constant as its shape."""
    import cvxpy as cp

    shapes = {
        id(constant): cp.Parameter(constant.shape, name=f"<{'x'.join(map(str, constant.shape))}>")
        for constant in term.constants()
        if constant.size > _MOST_QUOTED_ENTRIES
    }
    return textwrap.shorten(str(term.tree_copy(shapes)), _LONGEST_QUOTE, placeholder=" ...")


def _holds_nan(value: Matrix) -> bool:
    return bool(np.isnan(value.data if sp.issparse(value) else value).any())


def _explain_curvature(
    where: str, part: "cp.Minimize | cp.Maximize | cp.Constraint", remedy: str = ""
) -> DataError:
    if broken := [argument for argument in part.args if not argument.is_dcp()]:
        finding = f"{quote(_find_innermost(broken[0]))} is neither convex nor concave"
    else:
        sides = [f"{quote(side)} is {side.curvature.lower()}" for side in part.args]
        finding = f"{' and '.join(sides)}, which {type(part).__name__} does not allow"
    return DataError(
        f"{where} is not convex by cvxpy's rules (DCP): {finding}. If it is convex, write it "
        f"with cvxpy's atoms, such as sum_squares(w) for w @ w.{remedy}"
    )


def _find_innermost(broken: "cp.Expression") -> "cp.Expression":
    """A term of unknown curvature, all of whose arguments have a known one."""
    inner = next((argument for argument in broken.args if not argument.is_dcp()), None)
    return broken if inner is None else _find_innermost(inner)
