"""Solving until the rule of acceptance is met, with whatever stands in its way set aside."""

from svmkit.solvers.adjusting.loop import solve_until_accepted as solve_until_accepted
from svmkit.solvers.adjusting.program import AdjustedProgram as AdjustedProgram
from svmkit.solvers.adjusting.structured import AdjustedRisk as AdjustedRisk
