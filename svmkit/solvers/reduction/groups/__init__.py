"""Row reduction for a conic problem, whose terms are found in its matrices.

A *slack* is a variable with a cost that occurs only as slack ≥ affine(rest). It costs the largest
of those affine *pieces*, which form its *group*: two for a hinge, and K for Crammer and Singer's
loss. A row with no slack is a *hard* group. All else is the frame.
"""

from svmkit.solvers.reduction.groups.detection import Structure as Structure
from svmkit.solvers.reduction.groups.detection import find_structure as find_structure
from svmkit.solvers.reduction.groups.solver import GroupReduction as GroupReduction
