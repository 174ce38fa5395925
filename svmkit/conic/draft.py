"""The arrays of a problem, gathered block by block and checked."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from svmkit.base.arrays import check_real
from svmkit.base.checks import as_floats, check_choice
from svmkit.base.deadline import check_deadline
from svmkit.base.errors import DataError
from svmkit.base.linalg.convexity import is_semidefinite
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block, Kind, RowBlocks, Sense
from svmkit.conic.cones import Cone
from svmkit.conic.listing import Listing
from svmkit.conic.second_order import SecondOrderCone
from svmkit.conic.symmetry import check_symmetric

Terms = Mapping[str, ArrayLike | Matrix]
"""A linear map: for each variable block, its coefficient.

A coefficient is a matrix, dense or sparse. A number or a vector stands for a diagonal matrix, or
for a column when the block holds one variable.
"""

# From so many entries, SciPy's overhead no longer shows in the time to make a matrix.
_MANY_ENTRIES = 100_000


class _Entries(NamedTuple):
    rows: Array
    columns: Array
    values: Array


class DraftRows(NamedTuple):
    kind: Kind
    entries: list[_Entries]
    side: Array
    cone: Cone | None = None

    @property
    def place(self) -> tuple[int, bool]:
        """Equalities come first, then inequalities, second-order cones and other cones."""
        order = ("equality", "inequality", "cone")
        return order.index(self.kind), not isinstance(self.cone, SecondOrderCone)


class Draft:
    """Variables, costs and linear constraints: what `Problem.qp` and `ProblemBuilder` share."""

    def __init__(self, sense: Sense = "min") -> None:
        check_choice("sense", sense, ("min", "max"))
        self._sense = sense
        self.sign = 1.0 if sense == "min" else -1.0
        """Turns a cost to be minimised into one in the problem's sense."""
        self._variables: dict[str, Block] = {}
        self._bounds: list[tuple[Array, Array]] = []
        self._cost: dict[str, Array] = {}
        self._constant = 0.0
        self._unchecked: list[Matrix] = []
        self._quadratics: list[tuple[Array, Matrix]] = []
        self._rows: dict[str, DraftRows] = {}
        self._width = 0

    def variable(
        self, name: str, size: int = 1, *, lb: ArrayLike = -np.inf, ub: ArrayLike = np.inf
    ) -> str:
        """Add a block of variables.

        Args:
            name: The block's name.
            size: How many variables it holds.
            lb: One lower bound, or one for each variable.
            ub: One upper bound, or one for each variable.

        Returns:
            The name, so that the call can stand where a name is wanted.
        """
        self._claim(name)
        lower, upper = as_vector("lb", lb, size), as_vector("ub", ub, size)
        if not ((lower < np.inf) & (upper > -np.inf)).all():
            raise DataError(f"The bounds of {name!r} hold NaN, lb = inf or ub = -inf.")
        self._variables[name] = Block(name, "variable", self._width, size)
        self._width += size
        self._bounds.append((lower, upper))
        self._cost[name] = np.zeros(size)
        return name

    def size(self, name: str) -> int:
        """The number of variables in the block with this name."""
        return self._find_block(name).size

    def linear_cost(self, name: str, cost: ArrayLike, *, constant: float = 0.0) -> None:
        """Add costᵀx + constant to the objective, x being the block `name`."""
        size, offset = self.size(name), float(as_vector("constant", constant, 1)[0])
        total = self._constant + self.sign * offset
        if not math.isfinite(total):
            raise DataError(f"The objective's constant must be finite, and would be {total}.")
        self._cost[name] += self.sign * as_vector(f"The cost of {name!r}", cost, size)
        self._constant = total

    def quadratic_cost(
        self, names: str | Sequence[str], Q: ArrayLike | Matrix, *, trusted: bool = False
    ) -> None:
        """Add ½xᵀQx to the objective.

        Args:
            names: The block that is x, or several that are x end to end.
            Q: A square matrix, or a number or vector for a diagonal one.
            trusted: Whether to skip the test of convexity, for a Q that is symmetric and convex by
                construction.
        """
        blocks = [self._find_block(name) for name in ([names] if isinstance(names, str) else names)]
        index = np.concatenate([block.start + np.arange(block.size) for block in blocks])
        matrix = as_numbers("P", Q)
        if matrix.ndim < 2:
            matrix = as_vector("A diagonal cost", matrix, len(index))
        elif matrix.shape != (len(index), len(index)):
            raise DataError(f"P has shape {matrix.shape} for {len(index)} variables.")
        matrix = np.float64(self.sign) * matrix
        self._quadratics.append((index, matrix))
        if matrix.ndim == 2 and not trusted:
            self._unchecked.append(matrix)

    def equal(self, name: str, terms: Terms, side: ArrayLike) -> None:
        """Require terms = side, with one row for each entry of `side`."""
        self._add(name, "equality", terms, side, 1.0)

    def at_most(self, name: str, terms: Terms, side: ArrayLike) -> None:
        """Require terms ≤ side, with one row for each entry of `side`."""
        self._add(name, "inequality", terms, side, 1.0)

    def at_least(self, name: str, terms: Terms, side: ArrayLike) -> None:
        """Require terms ≥ side, likewise. It is stored as -terms ≤ -side."""
        self._add(name, "inequality", terms, side, -1.0)

    def assemble(self) -> Listing:
        """Check what was added, and give the fields of a `Problem`."""
        if not self._width:
            raise DataError("A problem needs at least one variable.")
        blocks, entries, start = [], [], 0
        rows = dict(sorted(self._rows.items(), key=lambda item: item[1].place))
        for name, group in rows.items():
            blocks.append(Block(name, group.kind, start, len(group.side), group.cone))
            entries += [part._replace(rows=part.rows + start) for part in group.entries]
            start += len(group.side)
        A = _as_csr(entries, (start, self._width))
        b = np.concatenate([np.empty(0), *(group.side for group in rows.values())])
        q = np.concatenate(list(self._cost.values()))
        for what, values in (("constraints", A.data), ("right-hand sides", b), ("costs", q)):
            if not np.isfinite(values).all():
                raise DataError(f"The problem's {what} hold NaN or infinity.")
        lb, ub = (np.concatenate(side) for side in zip(*self._bounds, strict=True))
        P, variables = self._sum_quadratics(), tuple(self._variables.values())
        return Listing(
            P, q, A, b, lb, ub, variables, RowBlocks(blocks), self._constant, self._sense
        )

    def _claim(self, name: str) -> None:
        if name in self._variables or name in self._rows:
            raise DataError(f"The problem already has a block named {name!r}.")

    def _find_block(self, name: str) -> Block:
        if not (isinstance(name, str) and name in self._variables):
            check_choice("variable block", name, self._variables)
        return self._variables[name]

    def _add(self, name: str, kind: Kind, terms: Terms, side: ArrayLike, sign: float) -> None:
        self._claim(name)
        side = sign * np.atleast_1d(as_numbers(f"The side of {name!r}", side)).astype(np.float64)
        entries = self._list_entries(name, terms, len(side), sign)
        if kind == "inequality" and (vacuous := side == np.inf).any():
            # Solvers disagree on an infinite side; 0 ≤ 1 keeps the row's place among the duals.
            entries = [e._replace(values=e.values * ~vacuous[e.rows]) for e in entries]
            side[vacuous] = 1.0
        self._rows[name] = DraftRows(kind, entries, side)

    def _list_entries(self, name: str, terms: Terms, size: int, sign: float) -> list[_Entries]:
        entries = []
        for variable, given in terms.items():
            block = self._find_block(variable)
            coefficient = as_numbers(f"In {name!r} the coefficient of {variable!r}", given)
            if coefficient.ndim < 2 and block.size in (1, size):
                rows, values = np.arange(size), as_vector(name, coefficient, size)
                columns = rows % block.size
            elif coefficient.shape == (size, block.size):
                rows, columns, values = _list_nonzeros(coefficient)
            else:
                raise DataError(
                    f"In {name!r} the coefficient of {variable!r} has shape "
                    f"{coefficient.shape}, not {(size, block.size)}."
                )
            entries.append(_Entries(rows, columns + block.start, np.float64(sign) * values))
        return entries

    def _sum_quadratics(self) -> Matrix:
        n = self._width
        if not self._quadratics:
            return copy(_make_zeros(n))
        index, Q = self._quadratics[0] if len(self._quadratics) == 1 else (None, None)
        if isinstance(Q, np.ndarray) and Q.ndim == 2 and np.array_equal(index, np.arange(n)):  # type: ignore[arg-type]
            P = Q
        else:
            entries = []
            for index, Q in self._quadratics:
                rows, columns, values = (..., ..., Q) if Q.ndim == 1 else _list_nonzeros(Q)
                entries.append(_Entries(index[rows], index[columns], values))
            P = _as_csr(entries, (n, n))
        if not np.isfinite(P.data if sp.issparse(P) else P).all():
            raise DataError("P holds NaN or infinity.")
        if not self._unchecked:
            convex = bool((P.diagonal() >= 0).all())
        else:
            for Q in self._unchecked:
                check_symmetric(Q)
            P = (P + P.T) / 2
            convex = is_semidefinite(P)
        if not convex:
            raise DataError(
                "P is not positive semidefinite, so the problem is not convex. "
                "If it is a product such as X.T @ X, form it in float64."
            )
        return P


def as_numbers(name: str, value: ArrayLike | Matrix) -> Matrix:
    """An array, dense or sparse, of real numbers. Plain ones are neither copied nor scanned."""
    if type(value) in (float, int, np.ndarray, np.float64):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    matrix: Matrix = value
    if not sp.issparse(matrix):
        return as_floats(name, value, infinite=True)
    check_real(name, np.empty(0, matrix.dtype))
    return matrix


def as_vector(name: str, value: ArrayLike, size: int) -> Array:
    array = np.asarray(as_numbers(name, value), dtype=np.float64).ravel()
    if array.size not in (1, size):
        raise DataError(f"{name} has {array.size} entries, not {size}.")
    return array if array.size == size else np.full(size, array[0])


def _list_nonzeros(M: Matrix) -> _Entries:
    if sp.issparse(M):
        coo = M.tocoo()
        return _Entries(coo.row, coo.col, coo.data)
    rows, columns = np.nonzero(M)
    return _Entries(rows, columns, M[rows, columns])


@lru_cache(maxsize=4)
def _make_zeros(n: int) -> Matrix:
    """Cached, since SciPy takes as long to make an empty matrix as a small full one."""
    return sp.csr_array((n, n))


@abandonable
def _sum_large(entries: list[_Entries], shape: tuple[int, int]) -> Matrix:
    """SciPy's counting sort takes a fraction of the time and memory that NumPy's sort does."""
    M = None
    for rows, columns, values in entries:
        check_deadline()
        part = sp.csr_array((values, (rows, columns)), shape, np.float64)
        M = part if M is None else M + part
    assert M is not None
    M.eliminate_zeros()
    return M


def _as_csr(entries: list[_Entries], shape: tuple[int, int]) -> Matrix:
    """Straight to CSR: the way through SciPy's COO would be most of the cost of a small build."""
    if sum(len(part.values) for part in entries) > _MANY_ENTRIES:
        return _sum_large(entries, shape)
    nothing = _Entries(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
    rows, columns, values = (np.concatenate(part) for part in zip(nothing, *entries, strict=True))
    order = rows.argsort(kind="stable")
    starts = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
    index = np.int32 if len(values) < 2**31 else np.int64
    M = sp.csr_array(
        (values[order], columns[order].astype(index), starts.astype(index)), shape=shape
    )
    M.sum_duplicates()
    if not M.data.all():
        M.eliminate_zeros()
    return M
