"""A problem for the solvers that need all the rows at once, but no copy of them."""

from dataclasses import replace

from svmkit.data.chunks import LocalData
from svmkit.risk.problem import RiskProblem


def leave_in_place(problem: RiskProblem) -> RiskProblem:
    """The same problem, whose `rows.X` is a `CentredView` where it would be a large copy."""
    if problem.kernel is not None or not isinstance(problem.data, LocalData):
        return problem
    data = problem.data.in_place()
    return problem if data is problem.data else replace(problem, data=data)
