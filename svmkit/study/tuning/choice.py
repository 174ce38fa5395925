"""Which cell of a grid is the best, and whether the grid was wide enough to tell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.formulations import formulation_classes
from svmkit.risk.formulation import Formulation
from svmkit.study.display import format_value
from svmkit.study.tuning.grid import Cell, is_number, read_parameters

# Means of the same scores in another order differ by about this share, and must still tie. It is
# no larger, since one far target can leave all that tells cells apart in a mean's last digits.
_TIED_MEANS = 16 * EPS
# Whether a model grows more complex (1) or simpler (-1) with a parameter, in order of precedence.
_COMPLEXITY = {"C": 1, "nu": -1, "epsilon": -1, "radius": -1, "ridge": -1, "degree": 1, "gamma": 1}
# The exceptions: a wider tube holds fewer rows outside it, and SVM+ penalises by its gamma.
_REVERSED = {("nu-svr", "nu"), ("svm-plus", "gamma")}
# With fewer values each one lies on the edge, and to say so would tell nothing.
_FEWEST_FOR_EDGE = 3


class GridEdgeWarning(UserWarning):
    """The best value of a parameter is the smallest or largest of three or more in the grid.

    A wider grid may score higher.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> import warnings
        >>> X, y = svmkit.datasets.two_blobs()
        >>> with warnings.catch_warnings(action="ignore", category=svmkit.GridEdgeWarning):
        ...     result = svmkit.tune(SoftMargin(), X, y, grid={"C": [1, 10, 100]}, cv=2)
        >>> print(result.edges[0])
        C = 1 is its smallest value
    """


class Edge(NamedTuple):
    """The best cell has the "smallest" or the "largest" value of a parameter in the grid."""

    name: str
    end: str
    value: float

    def __str__(self) -> str:
        return f"{self.name} = {format_value(self.value)} is its {self.end} value"


def choose_best(cells: Sequence[Cell], means: Array, lengths: Array) -> int:
    """The highest mean and, among equals, the simplest model. `lengths` is each cell's mean ‖w‖.

    Where a parameter's name does not say which way is simpler, the shorter w does.
    """
    top = np.nanmax(means)
    tied = np.flatnonzero(means >= top - _TIED_MEANS * abs(top)).tolist()
    return int(min(tied, key=lambda k: (*measure_complexity(cells[k].formulation), lengths[k], k)))


def measure_complexity(formulation: Formulation) -> tuple[float, ...]:
    """Smaller for a simpler model, as far as the names of its parameters tell."""
    amounts = dict.fromkeys(_COMPLEXITY, 0.0)
    primal = getattr(formulation, "primal", formulation)
    is_own = type(primal) in formulation_classes().values()
    for path, value in read_parameters(formulation).items():
        last = path.rpartition(".")[2]
        # In a user's formulation only C has a settled meaning.
        if last in amounts and is_number(value) and (is_own or last == "C" or last != path):
            is_reversed = (getattr(primal, "name", ""), path.removeprefix("primal.")) in _REVERSED
            amounts[last] += _COMPLEXITY[last] * (-value if is_reversed else value)
    return float(getattr(formulation, "has_kernel", False)), *amounts.values()


def find_edges(cells: Sequence[Cell], best: Cell) -> tuple[Edge, ...]:
    """Among the cells of the best one's kind: a wide range for another kernel says nothing."""
    alike = [cell for cell in cells if _describe_kind(cell) == _describe_kind(best)]
    edges = []
    for name, value in best.values.items():
        tried = {v for cell in alike if is_number(v := cell.values[name])}
        # No grid can go below 0.
        if is_number(value) and value and len(tried) >= _FEWEST_FOR_EDGE:
            ends = {min(tried): "smallest", max(tried): "largest"}
            edges += [Edge(name, ends[value], value)] if value in ends else []
    return tuple(edges)


def _describe_kind(cell: Cell) -> dict[str, str]:
    """Its parameters, with the values of those that are not numbers."""
    return {name: "" if is_number(v) else format_value(v) for name, v in cell.values.items()}


def describe_edges(edges: Sequence[Edge]) -> str:
    if not edges:
        return ""
    return (
        f"The best cell lies on the edge of the grid: {', and '.join(map(str, edges))}. "
        "A wider grid may score higher."
    )
