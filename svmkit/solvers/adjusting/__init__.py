"""Solving until the rule of acceptance is met, with whatever stands in its way set aside."""

from svmkit.solvers.adjusting.loop import solve_until_accepted as solve_until_accepted
