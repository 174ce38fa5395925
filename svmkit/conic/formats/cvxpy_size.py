"""The size of a cvxpy problem, and from it the time and memory that its translation takes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import scipy.sparse as sp

from svmkit.base.memory import has_memory, has_ulimit, require_memory

if TYPE_CHECKING:
    import cvxpy as cp

# Measured on SVMs of 50,000 to 12 million entries.
_SECONDS_PER_ENTRY, _SECONDS_PER_NODE = 3e-7, 1e-4
# The least that was seen, so that nothing is refused that would fit.
_LEAST_BYTES_PER_ENTRY = 100.0
# Twice the most that cvxpy's compiled translator was seen to take.
_COMPILED_BYTES_PER_ENTRY = 900.0
# It also reserves this much for its own BLAS, however small the problem.
_COMPILED_RESERVE = 4e8
# That translator's time and memory grow with the square of a broadcast matrix's size, as in
# max(X @ W, axis=1). Up to this size, that does not show.
_LARGEST_COMPILED_MATRIX = 5000


@dataclass(frozen=True)
class CvxpySize:
    """The `nodes` of a problem's expressions, and about how many `entries` its matrices get.

    `distinct_entries` counts a node once, however often it is used. `largest_matrix` is the size of
    the largest expression in the variables that is no vector.
    """

    nodes: int
    entries: int
    distinct_entries: int
    largest_matrix: int

    @staticmethod
    def of(problem: "cp.Problem") -> "CvxpySize":
        import cvxpy as cp
        from cvxpy.atoms.affine.affine_atom import AffAtom
        from cvxpy.atoms.affine.binary_operators import MulExpression

        nodes, entries, largest, distinct = 0, 0, 0, dict[int, int]()
        parts = problem.objective, *problem.constraints
        left = [(side, 1) for part in parts for side in part.args]
        while left:
            (node, copies), own = left.pop(), 0
            if not isinstance(node, cp.Expression):
                continue
            if isinstance(node, cp.Constant):
                own = copies * (node.value.nnz if sp.issparse(node.value) else node.size)
            elif node.args and not isinstance(node, AffAtom):
                # It gets a variable for each of its values.
                own = node.size
            nodes, entries, distinct[id(node)] = nodes + 1, entries + own, own
            if node.ndim > 1 and node.size > max(largest, *node.shape) and not node.is_constant():
                largest = node.size
            if type(node) is MulExpression:
                left += _count_copies(*node.args)
            else:
                left += [(argument, copies) for argument in node.args]
        return CvxpySize(nodes, entries, sum(distinct.values()), largest)

    @property
    def seconds(self) -> float:
        return _SECONDS_PER_ENTRY * self.entries + _SECONDS_PER_NODE * self.nodes

    def choose_canon_backend(self) -> str | None:
        """How cvxpy is to build the matrices. None is its default, which is compiled.

        That is up to twice as fast, but crashes the process where SciPy raises `MemoryError`.
        """
        size = _COMPILED_BYTES_PER_ENTRY * self.entries + _COMPILED_RESERVE * has_ulimit()
        is_safe = self.largest_matrix <= _LARGEST_COMPILED_MATRIX and has_memory(size)
        return None if is_safe else "SCIPY"

    def require_memory(self) -> None:
        require_memory(
            _LEAST_BYTES_PER_ENTRY * self.distinct_entries,
            f"cvxpy's translation of {self.distinct_entries:,} entries",
            "Use less data, or allow more memory.",
        )


def _count_copies(
    first: "cp.Expression", second: "cp.Expression"
) -> "list[tuple[cp.Expression, int]]":
    """Each factor of a product with its number of copies. X @ W holds X for each column of W."""
    columns = second.shape[-1] if second.ndim > 1 and not second.is_constant() else 1
    rows = first.shape[-2] if first.ndim > 1 and not first.is_constant() else 1
    return [(first, columns), (second, rows)]
