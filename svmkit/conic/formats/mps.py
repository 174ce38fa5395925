"""An LP or a QP in free MPS format.

Three common extensions appear, each only where it is needed: OBJSENSE for a maximum, the negated
constant as the objective's right-hand side, and QUADOBJ for one triangle of the P in ½xᵀPx.
Integers stand between markers.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.types import Array
from svmkit.conic.blocks import Block
from svmkit.conic.formats.listing import label_blocks, list_nonzeros, zip_numbers
from svmkit.conic.problem import Problem

_OBJECTIVE = "objective"


def format_mps(problem: Problem) -> Iterator[str]:
    for block in problem.constraints:
        if block.cone:
            raise UnsupportedProblemError(
                f"MPS holds only LPs and QPs, and the block {block.name!r} is a cone "
                f"({block.cone.kind}). Write a .cbf file instead."
            )
    return _format_sections(problem)


def _format_sections(problem: Problem) -> Iterator[str]:
    rows, columns = _name_members(problem.constraints), _name_members(problem.variables)
    yield "NAME          svmkit"
    if problem.sense == "max":
        yield from ("OBJSENSE", "    MAX")
    yield from _format_rows(problem, rows)
    yield from _format_columns(problem, rows, columns)
    yield from _format_sides(problem, rows)
    yield from _format_bounds(problem, columns)
    yield from _format_quadratic(problem, columns)
    yield "ENDATA"


def _name_members(blocks: Sequence[Block]) -> list[str]:
    """Even a block of one has an index, so that no name can be read as a keyword or a number."""
    labelled = zip(label_blocks(blocks), blocks, strict=True)
    return [f"{label}[{i}]" for label, block in labelled for i in range(block.size)]


def _format_card(first: str, second: str, value: float | str = "", code: str = "") -> str:
    """Short names keep the columns of fixed MPS, for readers that guess which kind they have."""
    return f" {code:2} {first:8}  {second:8}  {value}".rstrip()


def _format_rows(problem: Problem, rows: list[str]) -> Iterator[str]:
    yield "ROWS"
    yield f" N  {_OBJECTIVE}"
    for i, row in enumerate(rows):
        code = "E" if i < problem.constraints.n_equalities else "L"
        yield f" {code}  {row}"


def _format_columns(problem: Problem, rows: list[str], columns: list[str]) -> Iterator[str]:
    yield "COLUMNS"
    of_column, of_row, values = list_nonzeros(problem.A.T)
    entries, counts = zip_numbers(of_row, values), np.bincount(of_column, minlength=len(columns))
    # Adding 0 turns -0.0 into 0.0.
    costs = problem.sign * problem.q + 0.0
    figures = zip_numbers(costs, counts, _mark_integers(problem))
    for column, (cost, count, is_whole) in zip(columns, figures, strict=True):
        yield from [_format_marker("INTORG")] * is_whole
        # Even a cost of 0 is written, since a column exists only if it has a line here.
        yield _format_card(column, _OBJECTIVE, cost)
        for i, value in islice(entries, count):
            yield _format_card(column, rows[i], value)
        yield from [_format_marker("INTEND")] * is_whole


def _mark_integers(problem: Problem) -> Array:
    return np.zeros(problem.n_variables, bool) if problem.integer is None else problem.integer


def _format_marker(word: str) -> str:
    return _format_card("MARKER", "'MARKER'", f"{'':15}'{word}'")


def _format_sides(problem: Problem, rows: list[str]) -> Iterator[str]:
    yield "RHS"
    if problem.constant:
        yield _format_card("rhs", _OBJECTIVE, -problem.sign * problem.constant)
    for i, side in zip_numbers(np.flatnonzero(problem.b), problem.b[problem.b != 0]):
        yield _format_card("rhs", rows[i], side)


def _format_bounds(problem: Problem, columns: list[str]) -> Iterator[str]:
    yield "BOUNDS"
    figures = zip_numbers(problem.lb, problem.ub, _mark_integers(problem))
    for column, (lower, upper, is_whole) in zip(columns, figures, strict=True):
        for code, value in _list_bounds(lower, upper):
            yield _format_card("bound", column, value, code)
        # Some readers take an integer without an upper bound to be 0 or 1.
        if is_whole and lower > -np.inf and upper == np.inf:
            yield _format_card("bound", column, "", "PL")


def _list_bounds(lower: float, upper: float) -> Iterator[tuple[str, float | str]]:
    """The changes to the default, which is 0 ≤ x < ∞.

    The order matters: in some readers MI also sets the upper bound to 0, and a negative UP also
    removes a lower bound of 0.
    """
    if lower == upper:
        yield "FX", lower
        return
    if lower == -np.inf:
        yield "FR" if upper == np.inf else "MI", ""
    if upper < np.inf:
        yield "UP", upper
    if lower > -np.inf and (lower != 0 or upper < 0):
        yield "LO", lower


def _format_quadratic(problem: Problem, columns: list[str]) -> Iterator[str]:
    first, second, values = list_nonzeros(sp.triu(sp.coo_array(problem.P)))
    if len(values):
        yield "QUADOBJ"
    for i, j, value in zip_numbers(first, second, problem.sign * values):
        yield _format_card(columns[i], columns[j], value)
