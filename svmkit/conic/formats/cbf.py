"""A problem in the Conic Benchmark Format (CBF), which states

    minimise or maximise  cᵀx + constant   subject to   Gx + h ∈ K.

The problem's variables and rows come first and keep their numbers, with G = -A and h = b. All
variables are free, and the bounds follow as rows. CBF has no quadratic cost, so ½xᵀPx becomes a
last variable t in a last cone: with P = FᵀF, the rotated cone (t, 1, Fx) says 2t ≥ ‖Fx‖².

Semidefinite cones are no rows in CBF, but matrix inequalities, given by their lower triangles.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block
from svmkit.conic.formats.listing import label_blocks, list_nonzeros, zip_numbers
from svmkit.conic.formats.square_root import find_square_root
from svmkit.conic.problem import Problem
from svmkit.conic.semidefinite import SemidefiniteCone


class Domain(NamedTuple):
    """A cone as CBF knows it."""

    name: str
    version: int = 1
    """The first version of CBF that has it."""
    order: tuple[int, ...] | None = None
    """For each of its rows in CBF, that row's place in svmkit's cone, if the two differ."""
    parameters: tuple[float, ...] = ()
    """The exponents of a power cone."""


CONES: dict[str, Callable[[Any], list[Domain]]] = {
    # Not every reader takes a norm of nothing.
    "SOCP": lambda cone: [Domain("Q" if cone.size > 1 else "L+")],
    "EXP": lambda cone: [Domain("EXP", version=2, order=(2, 1, 0))],
    "POW": lambda cone: [
        Domain("POW", version=3, parameters=(alpha, 1 - alpha))
        for alpha in cone.exponents.ravel().tolist()
    ],
}
"""By the cone's `kind`, one domain for all the cones of a block, or one for each."""

_ZERO, _NONNEGATIVE, _ROTATED = Domain("L="), Domain("L+"), Domain("QR")


class _Run(NamedTuple):
    """Copies of one cone of `size` rows, end to end."""

    title: str
    domain: Domain
    size: int
    copies: int = 1


class _Rows(NamedTuple):
    """Gx + h lies in the cones of `runs`."""

    G: Matrix
    h: Array
    runs: list[_Run]


class _Matrices(NamedTuple):
    """Gx + h holds the lower triangles of matrices that are positive semidefinite."""

    G: Matrix
    h: Array
    places: Array
    """(3, rows). For each row, the number of its matrix, and its row and column in that."""
    orders: list[int]
    titles: list[tuple[str, int]]
    """The blocks, each with its number of matrices."""


def format_cbf(problem: Problem) -> Iterator[str]:
    parts = [_state_constraints(problem), *_state_bounds(problem)]
    labelled = zip(label_blocks(problem.variables), problem.variables, strict=True)
    variables = [(f'"{label}"', block.size) for label, block in labelled]
    cost = problem.q
    if problem.P.diagonal().any():
        parts.append(_state_quadratic_cost(problem.P))
        variables.append(("the quadratic cost", 1))
        cost = np.append(cost, 1.0)
    rows = _stack_rows(parts, len(cost))
    return _format_items(problem, variables, cost, rows, _state_matrices(problem))


def _state_constraints(problem: Problem) -> _Rows:
    orders, runs = [np.empty(0, np.intp)], []
    for label, block in zip(label_blocks(problem.constraints), problem.constraints, strict=True):
        if block.size and not isinstance(block.cone, SemidefiniteCone):
            domains, size = _find_domains(block), block.cone.size if block.cone else block.size
            copies = block.size // size // len(domains)
            runs += [_Run(f'"{label}"', domain, size, copies) for domain in domains]
            rows = block.start + np.arange(block.size).reshape(-1, size)
            orders.append(rows[:, domains[0].order or slice(None)].ravel())
    order = np.concatenate(orders)
    return _Rows(-problem.A[order], problem.b[order], runs)


def _find_domains(block: Block) -> list[Domain]:
    if block.cone is None:
        return [_ZERO if block.kind == "equality" else _NONNEGATIVE]
    if block.cone.kind not in CONES:
        raise UnsupportedProblemError(
            f"The block {block.name!r} is a cone ({block.cone.kind}) that svmkit cannot write as "
            f"CBF. State it with cones of these kinds: {', '.join(CONES)}, SDP."
        )
    return CONES[block.cone.kind](block.cone)


def _state_matrices(problem: Problem) -> _Matrices:
    orders: list[int] = []
    titles, places = [], [np.empty((5, 0))]
    for label, block in zip(label_blocks(problem.constraints), problem.constraints, strict=True):
        if isinstance(cone := block.cone, SemidefiniteCone):
            titles.append((f'"{label}"', block.size // cone.size))
            number, within = np.divmod(np.arange(block.size), cone.size)
            own = (block.start + np.arange(block.size), len(orders) + number)
            places.append(np.array([*own, *(part[within] for part in cone.triangle)]))
            orders += [cone.order] * (block.size // cone.size)
    table = np.concatenate(places, axis=1)
    rows, factor = table[0].astype(np.intp), table[4]
    G = sp.diags_array(-1 / factor) @ problem.A[rows]
    return _Matrices(G, problem.b[rows] / factor, table[1:4].astype(np.intp), orders, titles)


def _state_bounds(problem: Problem) -> Iterator[_Rows]:
    """A fixed variable is an equality, as two inequalities would leave a solver no interior."""
    lb, ub = problem.lb, problem.ub
    identity = sp.eye_array(len(lb), format="csr")
    for title, domain, chosen, sign, bound in (
        ("the fixed variables", _ZERO, lb == ub, 1.0, lb),
        ("the lower bounds", _NONNEGATIVE, (lb != ub) & (lb > -np.inf), 1.0, lb),
        ("the upper bounds", _NONNEGATIVE, (lb != ub) & (ub < np.inf), -1.0, ub),
    ):
        if len(j := np.flatnonzero(chosen)):
            yield _Rows(sign * identity[j], -sign * bound[j], [_Run(title, domain, len(j))])


def _state_quadratic_cost(P: Matrix) -> _Rows:
    F = find_square_root(P)
    G = sp.block_array([[None, sp.csr_array([[1.0], [0.0]])], [F, None]], format="csr")
    h = np.concatenate([[0.0, 1.0], np.zeros(F.shape[0])])
    return _Rows(G, h, [_Run("the quadratic cost", _ROTATED, len(h))])


def _stack_rows(parts: list[_Rows], width: int) -> _Rows:
    """Parts that do not mention the last variable are widened."""
    blocks = [
        sp.csr_array((G.data, G.indices, G.indptr), shape=(len(h), width)) for G, h, _ in parts
    ]
    runs = [run for part in parts for run in part.runs]
    return _Rows(sp.vstack(blocks, format="csr"), np.concatenate([part.h for part in parts]), runs)


def _format_items(
    problem: Problem,
    variables: list[tuple[str, int]],
    cost: Array,
    rows: _Rows,
    matrices: _Matrices,
) -> Iterator[str]:
    yield from _format_comments("variables", variables)
    blocks = groupby(rows.runs, key=lambda run: run.title)
    heights = ((title, sum(run.size * run.copies for run in runs)) for title, runs in blocks)
    yield from _format_comments("rows", heights)
    yield from _format_comments("matrix inequalities", matrices.titles)
    yield from _format_item("VER", max((run.domain.version for run in rows.runs), default=1))
    tables = _number_parameters(rows.runs)
    for name, table in tables.items():
        lines = (number for parameters in table for number in (len(parameters), *parameters))
        yield from _format_item(f"{name}CONES", f"{len(table)} {sum(map(len, table))}", lines)
    yield from _format_item("OBJSENSE", problem.sense.upper())
    yield from _format_item("VAR", f"{len(cost)} 1", [f"F {len(cost)}"])
    if problem.integer is not None:
        yield from _format_item("INT", problem.n_integers, problem.integer.nonzero()[0].tolist())
    if matrices.orders:
        yield from _format_item("PSDCON", len(matrices.orders), matrices.orders)
    if rows.runs:
        header = f"{len(rows.h)} {sum(run.copies for run in rows.runs)}"
        yield from _format_item("CON", header, _format_cones(rows.runs, tables))
    yield from _format_vector("OBJACOORD", problem.sign * cost)
    if problem.constant:
        yield from _format_item("OBJBCOORD", problem.sign * problem.constant)
    if len((entries := list_nonzeros(rows.G))[0]):
        triples = (f"{i} {j} {value}" for i, j, value in zip_numbers(*entries))
        yield from _format_item("ACOORD", len(entries[0]), triples)
    yield from _format_vector("BCOORD", rows.h)
    yield from _format_matrices(matrices)


def _format_matrices(matrices: _Matrices) -> Iterator[str]:
    row, variable, value = list_nonzeros(matrices.G)
    number, i, j = matrices.places[:, row]
    (given,) = matrices.h.nonzero()
    for keyword, columns in (
        ("HCOORD", (number, variable, i, j, value)),
        ("DCOORD", (*matrices.places[:, given], matrices.h[given])),
    ):
        if len(columns[0]):
            lines = (" ".join(map(str, entry)) for entry in zip_numbers(*columns))
            yield from _format_item(keyword, len(columns[0]), lines)


def _format_comments(what: str, blocks: Iterable[tuple[str, int]]) -> Iterator[str]:
    start = 0
    for title, size in blocks:
        if size:
            yield f"# {what} {start} to {start + size - 1}: {title}"
        start += size


def _format_item(keyword: str, header: object, body: Iterable[object] = ()) -> Iterator[str]:
    yield from (keyword, str(header))
    yield from map(str, body)
    yield ""


def _format_vector(keyword: str, vector: Array) -> Iterator[str]:
    if len(places := np.flatnonzero(vector)):
        pairs = (f"{i} {value}" for i, value in zip_numbers(places, vector[places]))
        yield from _format_item(keyword, len(places), pairs)


_Tables = dict[str, dict[tuple[float, ...], int]]


def _number_parameters(runs: Sequence[_Run]) -> _Tables:
    """CBF lists the parameters of each kind of cone once, and a cone gives their number."""
    tables: _Tables = {}
    for run in runs:
        if run.domain.parameters:
            table = tables.setdefault(run.domain.name, {})
            table.setdefault(run.domain.parameters, len(table))
    return tables


def _format_cones(runs: Sequence[_Run], tables: _Tables) -> Iterator[str]:
    for _, domain, size, copies in runs:
        prefix = f"@{tables[domain.name][domain.parameters]}:" if domain.parameters else ""
        yield from [f"{prefix}{domain.name} {size}"] * copies
