"""The dual, solved block by block, with no n x n matrix."""

from svmkit.solvers.dual.decomposing import Decomposing as Decomposing
from svmkit.solvers.dual.primal_refining import PrimalRefining as PrimalRefining
