"""The order in which a grid's cells are fitted, so that each can start from the one before."""

from collections.abc import Sequence
from itertools import pairwise

from svmkit.risk.formulation import Formulation
from svmkit.study.tuning.grid import Cell, is_number


def list_chains(cells: Sequence[Cell]) -> list[list[int]]:
    """Runs of cell numbers, in each of which one parameter rises and the others stay.

    That parameter is C if the grid has it, and otherwise the one with the most values. A chain has
    one kernel matrix, so it ends wherever a parameter changes the kernel.
    """
    values: dict[str, set[float]] = {}
    for cell in cells:
        for name, path in cell.paths.items():
            if is_number(value := cell.values[name]) and "kernel" not in path.split("."):
                values.setdefault(name, set()).add(value)
    varied = [name for name in values if len(values[name]) > 1]
    along = max(varied, key=lambda name: (_is_c(name), len(values[name])), default="")
    chains: dict[object, list[tuple[float, int]]] = {}
    for k, cell in enumerate(cells):
        # The cells of a grid hold the very same objects, which need not be comparable.
        others = tuple((name, id(value)) for name, value in cell.values.items() if name != along)
        if is_number(place := cell.values.get(along)):
            chains.setdefault(others, []).append((place, k))
        else:
            chains[k] = [(0.0, k)]
    runs = ([k for _, k in sorted(chain)] for chain in chains.values())
    return [part for run in runs for part in _split_at_new_matrices(run, cells)]


def _split_at_new_matrices(run: list[int], cells: Sequence[Cell]) -> list[list[int]]:
    """A user's formulation may derive its kernel from a parameter of any name."""
    parts = [run[:1]]
    for before, k in pairwise(run):
        if not _share_matrix(cells[before].formulation, cells[k].formulation):
            parts.append([])
        parts[-1].append(k)
    return parts


def _share_matrix(first: Formulation, second: Formulation) -> bool:
    """The intercept counts too, since it decides whether the rows are centred."""
    try:
        return all(
            getattr(first, name, None) == getattr(second, name, None)
            for name in ("kernel", "intercept")
        )
    except ValueError:
        # Kernels that hold different arrays cannot be compared.
        return False


def _is_c(name: str) -> bool:
    return name.replace("__", ".").rpartition(".")[2] == "C"
