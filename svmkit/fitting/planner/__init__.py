"""The planner: the one place that chooses a route, with every threshold that bears on the choice.

It reads only the problem's shape and capabilities. Whatever has to be measured, such as a kernel's
rank, becomes a branch whose test runs when the fit gets there.
"""

from svmkit.fitting.planner.structured import choose_solver as choose_solver
