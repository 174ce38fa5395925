"""The name under which `groups/solver.py` imports `Continuation`."""

from svmkit.solvers.reduction.continuation import Continuation

Descent = Continuation
