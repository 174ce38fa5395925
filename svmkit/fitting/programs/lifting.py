"""From a problem that was stated on the rows of an identity matrix, to one on its scores.

On such rows each weight is the score of one row, so the problem shows which scores each of its
constraints reads. That is all there is to it only if any other features give the same problem, with
their own products in those places. `Parted.check_against` tests that.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmkit.base.linalg.matrices import magnitudes, max_abs
from svmkit.base.types import TINY, Array, Matrix
from svmkit.conic.blocks import Block, RowBlocks, pack_blocks
from svmkit.conic.problem import Problem
from svmkit.risk.scores import NoDual, Scores, require_qp

# Two statements of one problem differ by the rounding of their products.
_SAME = 1e-9
# Stands in for the length 0, and can be squared and divided by.
_SHORTEST = TINY**0.25


class Identity(NamedTuple):
    """Rows with these `lengths`, each along an axis of its own.

    All have the `shared` part of their length along one more axis. A constraint on one score then
    still has two weights in it, and is not translated as a bound.
    """

    lengths: Array
    shared: float = 0.0

    @staticmethod
    def like(squares: Array, shared: float = 0.0) -> "Identity":
        return Identity(np.maximum(np.sqrt(np.abs(squares)), _SHORTEST), shared)

    @property
    def diagonal(self) -> Array:
        return np.asarray(self.lengths * np.sqrt(1 - self.shared**2))

    @property
    def rows(self) -> Matrix:
        last = sp.csr_array(self.shared * self.lengths[:, None])
        return sp.hstack([sp.diags_array(self.diagonal), last], format="csr")


class Layout(NamedTuple):
    """Which blocks of variables, and of rows, have entries for each feature."""

    variables: list[bool]
    rows: list[bool]

    @staticmethod
    def by_name(problem: Problem) -> "Layout":
        is_w = [block.name == "w" for block in problem.variables]
        return Layout(is_w, [False] * len(problem.constraints))

    @staticmethod
    def by_size(problem: Problem, other: Problem) -> "Layout":
        """`other` is the problem on another number of features."""
        pairs = (problem.variables, other.variables), (problem.constraints, other.constraints)
        if any([a.kind for a in own] != [b.kind for b in others] for own, others in pairs):
            raise NoDual("its variables or constraints depend on the number of features")
        return Layout(*([a.size != b.size for a, b in zip(*pair, strict=True)] for pair in pairs))


@dataclass(frozen=True, eq=False)
class Parted:
    """A problem on d features, as the `rest`, and what it says of its C columns of weights.

    The weights add `S` @ w to the rows of the rest and `q` · w to its cost. They also cost
    ½ Σ `ridge`[c, e] w_c·w_e, and meet `links` @ (w_1, ..., w_C) = 0.
    """

    rest: Problem
    S: Matrix
    q: Array
    ridge: Array
    links: Array
    d: int

    @staticmethod
    def of(problem: Problem, layout: Layout, d: int) -> "Parted":
        require_qp(problem)
        variables, others, weights = _part_blocks(problem.variables, layout.variables, d)
        constraints, rows, links = _part_blocks(problem.constraints, layout.rows, d)
        A, P = problem.A, sp.csr_array(problem.P)[:, weights]
        on_links, A = A[links], A[rows] if len(links) else A
        is_limited = (
            np.isfinite(problem.lb[weights]).any() or np.isfinite(problem.ub[weights]).any()
        )
        if is_limited or max_abs(problem.b[links]) or (links >= problem.n_equalities).any():
            raise NoDual("it limits or charges for each weight by itself, or shifts w")
        if on_links[:, others].nnz or P[others].nnz:
            raise NoDual("it joins the weights to other variables, and not only through scores")
        rest = replace(
            problem,
            P=sp.csr_array(problem.P)[others][:, others],
            q=problem.q[others],
            A=A[:, others],
            b=problem.b[rows],
            lb=problem.lb[others],
            ub=problem.ub[others],
            variables=variables,
            constraints=RowBlocks(constraints),
        )
        by_column = _read_by_column(P[weights], d), _read_by_column(on_links[:, weights], d)
        return Parted(rest, A[:, weights], problem.q[weights], *by_column, d)

    def check_against(self, other: "Parted", identity: Identity, X: Array) -> None:
        """Raise unless `other`, on the rows X, is this problem with X @ w for its scores."""
        own, rest = self.rest, other.rest
        pairs = [(getattr(own, name), getattr(rest, name)) for name in ("q", "b", "lb", "ub")]
        pairs += [(self.ridge, other.ridge), (self.links, other.links)]
        pairs += [(np.array(own.constant), np.array(rest.constant))]
        random = np.random.default_rng(0)
        u = random.random(own.n_variables)
        if not all(_agree(*pair) for pair in pairs) or not (
            _agree(own.A @ u, rest.A @ u) and _agree(own.P @ u, rest.P @ u)
        ):
            raise NoDual("its costs or constants depend on the distances between rows")
        w = random.standard_normal((len(self.ridge), other.d))
        on_axes = np.pad(w @ X.T / identity.diagonal, [(0, 0), (0, 1)]).ravel()
        for M, seen in ((self.S, other.S @ w.ravel()), (self.q[None], other.q @ w.ravel())):
            if (np.abs(M @ on_axes - seen) > _SAME * (magnitudes(M) @ np.abs(on_axes))).any():
                raise NoDual("it reads w otherwise than by its products with the rows")

    def whiten(self) -> Array:
        """M such that any w = M @ v meets the links, and costs ½‖v‖². It has few entries."""
        count = len(self.ridge)
        basis = np.eye(count)
        if len(self.links):
            R, order = scipy.linalg.qr(self.links, mode="r", pivoting=True)
            rank = int((np.abs(R.diagonal()) > _SAME * max_abs(R)).sum())
            solved = -scipy.linalg.solve_triangular(R[:rank, :rank], R[:rank, rank:])
            basis = np.vstack([solved, np.eye(count - rank)])[np.argsort(order)]
        ridge = basis.T @ self.ridge @ basis
        sizes = np.sqrt(ridge.diagonal())
        if (
            not (len(ridge) and sizes.all())
            or min(np.linalg.eigvalsh(ridge / np.outer(sizes, sizes))) <= _SAME
        ):
            raise NoDual("it has no cost in ‖w‖²")
        M = scipy.linalg.solve_triangular(np.linalg.cholesky(ridge), basis.T, lower=True).T
        return np.where(np.abs(M) > _SAME * np.abs(M).max(axis=0), M, 0.0)

    def lift(self, identity: Identity, M: Array, scores: Scores) -> Problem:
        """The problem on the scores of v, for w = M @ v."""
        rest, count = self.rest, scores.n_columns
        T = sp.kron(M, sp.diags_array(1 / identity.diagonal, shape=(self.d, self.d - 1)), "csr")
        T.eliminate_zeros()
        size, S = T.shape[1], self.S @ T
        added = [("<scores>", size), ("<coefficients>", size), ("w", count)]
        blocks = (*rest.variables, *(Block(name, "variable", 0, n) for name, n in added))
        unused, free = sp.csr_array((len(rest.b), size + count)), np.full(2 * size + count, np.inf)
        cost = sp.block_diag([rest.P, sp.csr_array((2 * size, 2 * size)), sp.eye_array(count)])
        return replace(
            rest,
            P=sp.csr_array(cost),
            q=np.concatenate([rest.q, self.q @ T, np.zeros(size + count)]),
            A=sp.hstack([rest.A, S, unused], format="csr"),
            lb=np.append(rest.lb, -free),
            ub=np.append(rest.ub, free),
            variables=pack_blocks(blocks)[0],
        )


def _part_blocks(
    blocks: tuple[Block, ...], has_features: list[bool], d: int
) -> tuple[tuple[Block, ...], Array, Array]:
    """The other blocks, end to end; where their entries were; and where the features' were."""
    pairs = list(zip(blocks, has_features, strict=True))
    if any(has and block.size % d for block, has in pairs):
        raise NoDual("it treats some features otherwise than others")
    kept, others = pack_blocks(block for block, has in pairs if not has)
    return kept, others, pack_blocks(block for block, has in pairs if has)[1]


def _read_by_column(M: Matrix, d: int) -> Array:
    """The small matrix G for which M = G ⊗ I."""
    G = M[::d][:, ::d].toarray()
    if G.size and max_abs((M - sp.kron(G, sp.eye_array(d), "csr")).data) > _SAME * max_abs(G):
        raise NoDual("its cost in w is not a multiple of ‖w‖²")
    return np.asarray(G)


def _agree(own: Array, other: Array) -> bool:
    """Entry by entry, but for what is rounding beside a typical one."""
    sizes = np.abs(own[np.isfinite(own) & (own != 0)])
    floor = _SAME * (np.median(sizes) if len(sizes) else _SHORTEST)
    return own.shape == other.shape and np.allclose(other, own, rtol=_SAME, atol=floor)
