"""Row reduction: the backend sees only the rows near the margin, or sums over all of them.

The method is written once, against `interface.py`: `smoothed_newton.py` takes a step,
`continuation.py` makes the first guess from such steps, and `rounds.py` solves and grows the band.
Two kinds of problem supply its terms. The other modules here do so for a structured problem, by
passes over chunks of rows, and `groups/` for a conic problem, from one sparse matrix.
"""

from svmkit.solvers.reduction.on_bands import BandReduction as BandReduction
from svmkit.solvers.reduction.proximal_newton import ProximalNewton as ProximalNewton
from svmkit.solvers.reduction.row_continuation import BandCache as BandCache
