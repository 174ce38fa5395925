"""The neutral problem, where formulations and backends meet.

    minimise    ½xᵀPx + qᵀx + constant
    subject to  b - Ax ∈ K,   lb ≤ x ≤ ub

The rows of A come in a fixed order: equalities (Ax = b), inequalities (Ax ≤ b), then second-order
cones, each with its scalar first: b - Ax = (t, u) and ‖u‖₂ ≤ t. Exponential, power and
semidefinite cones come last; the module of each gives the order of its rows.

The multipliers z belong to the Lagrangian f(x) + zᵀ(Ax - b): free on equalities, non-negative on
inequalities, and in the dual cone on cones. A bound's multiplier is positive at ub and negative at
lb. A problem of sense "max" stores its negated objective, and its multipliers are that one's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from svmkit.base.atomic import FilePath
from svmkit.base.checks import as_floats
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block, RowBlocks, Sense
from svmkit.conic.cones import ConeBatch
from svmkit.conic.entries import as_matrix

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A convex problem as matrices, which is what `solve` takes and what a solver sees.

    Make one with `Problem.qp`, `Problem.from_cvxpy` or a `ProblemBuilder`, which check it. With n
    variables and m rows, it stands for

        minimise    ½xᵀPx + qᵀx + constant
        subject to  b - Ax ∈ K,   lb ≤ x ≤ ub.

    K makes the first rows equalities Ax = b, the next inequalities Ax ≤ b, and the rest cones, such
    as ‖u‖₂ ≤ t. Multipliers z add zᵀ(Ax - b) to the objective, so an inequality's is 0 or more.

    Attributes:
        P: Of shape (n, n), symmetric with both triangles. It is dense where it was given dense.
        q: Of shape (n,).
        A: A CSR array of shape (m, n).
        b: Of shape (m,).
        lb: The lower bounds, of shape (n,), with -inf for none.
        ub: The upper bounds, of shape (n,), with inf for none.
        variables: The named blocks of variables, each with its `name`, `size` and `span`.
        constraints: The named blocks of rows, likewise.
        constant: The constant of the objective.
        sense: "min", or "max" if P, q and the constant hold the negative of an objective that is to
            be maximised.
        integer: Of shape (n,), True for each variable that must be a whole number; or None if no
            variable must.

    Examples:
        >>> import svmkit
        >>> svmkit.Problem.qp(P=[[2, 0], [0, 2]], q=[0, 0], A=[[1, 1]], b=[1], lb=0)
        QP: minimise over 2 variables, 1 rows
          variable   x [2] bounded
          equality   equalities [1]
    """

    P: Matrix
    q: Array
    A: Matrix
    b: Array
    lb: Array
    ub: Array
    variables: tuple[Block, ...]
    constraints: RowBlocks
    constant: float = 0.0
    sense: Sense = "min"
    integer: Array | None = None

    def __post_init__(self) -> None:
        for M in (self.P, self.q, self.A, self.b, self.lb, self.ub):
            np.asarray(M.data if sp.issparse(M) else M).flags.writeable = False

    @staticmethod
    def qp(
        P: Matrix | None,
        q: ArrayLike,
        *,
        G: Matrix | None = None,
        h: ArrayLike | None = None,
        A: Matrix | None = None,
        b: ArrayLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        constant: float = 0.0,
        integer: ArrayLike = False,
    ) -> "Problem":
        """State min ½xᵀPx + qᵀx + constant s.t. Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

        Args:
            P: A symmetric positive semidefinite matrix of shape (n, n), or None for an LP.
            q: Of shape (n,).
            G: Of shape (k, n), or None for no inequalities. Any matrix may be sparse.
            h: Of shape (k,).
            A: Of shape (p, n), or None for no equalities.
            b: Of shape (p,).
            lb: One lower bound, one for each variable, or None.
            ub: One upper bound, one for each variable, or None.
            constant: What is added to the objective.
            integer: Whether the variables must be whole numbers: one flag, or one for each.

        Returns:
            The problem, whose blocks are named "x", "inequalities" and "equalities".

        Raises:
            DataError: If the shapes disagree, a value is NaN, or P is not symmetric and convex.
        """
        from svmkit.conic.builder import ProblemBuilder

        cost = as_floats("q", q).ravel()
        n, builder = len(cost), ProblemBuilder()
        lb = as_floats("lb", -np.inf if lb is None else lb, infinite=True)
        ub = as_floats("ub", np.inf if ub is None else ub, infinite=True)
        builder.variable("x", n, lb=lb, ub=ub, integer=integer)
        builder.linear_cost("x", cost, constant=float(as_floats("constant", constant)))
        if P is not None:
            builder.quadratic_cost("x", as_matrix("P", P, n, n))
        for add, block, names, M, side in (
            (builder.at_most, "inequalities", "Gh", G, h),
            (builder.equal, "equalities", "Ab", A, b),
        ):
            if (M is None) != (side is None):
                raise DataError(f"{names[0]} and {names[1]} must be given together.")
            if M is not None:
                side = as_floats(names[1], side, infinite=names == "Gh").ravel()
                add(block, {"x": as_matrix(names[0], M, len(side), n)}, side)
        return builder.build()

    @staticmethod
    def from_cvxpy(cvxpy_problem: "cp.Problem") -> "Problem":
        """Translate a cvxpy problem, with its sense and constant. Nothing is solved.

        Args:
            cvxpy_problem: The problem.

        Returns:
            The problem as matrices. Each variable's block has its name, with a matrix in column
                order, and cvxpy adds others.

        Raises:
            DataError: If the problem is not convex.

        Examples:
            >>> import svmkit
            >>> import cvxpy as cp
            >>> x = cp.Variable(name="x")
            >>> problem = svmkit.Problem.from_cvxpy(cp.Problem(cp.Maximize(x), [x <= 3]))
            >>> svmkit.solve(problem)["x"].round(3)
            array([3.])
        """
        from svmkit.conic.formats.from_cvxpy import translate

        return translate(cvxpy_problem).problem

    def to_cvxpy(self) -> "cp.Problem":
        """The same problem, with a vector of the same name for each block of variables."""
        from svmkit.conic.formats.to_cvxpy import as_cvxpy_problem

        return as_cvxpy_problem(self)

    @property
    def sign(self) -> float:
        """Turns the stored objective, which is minimised, into the one in the problem's sense."""
        return 1.0 if self.sense == "min" else -1.0

    @property
    def n_variables(self) -> int:
        """The number of variables."""
        return len(self.q)

    @property
    def n_integers(self) -> int:
        """The number of variables that must be whole numbers."""
        return 0 if self.integer is None else int(self.integer.sum())

    @cached_property
    def curvature(self) -> Array:
        """The diagonal of P."""
        return np.asarray(self.P.diagonal()) if self.P.size else np.zeros(self.n_variables)

    @property
    def n_equalities(self) -> int:
        """The number of rows that are equalities. They come first."""
        return self.constraints.n_equalities

    @property
    def n_linear(self) -> int:
        """The number of rows before the first cone."""
        return self.constraints.n_linear

    @property
    def cones(self) -> tuple[Block, ...]:
        """One block for each second-order cone, in the order of the rows."""
        return self.constraints.second_order_cones

    @property
    def cone_batches(self) -> tuple[ConeBatch, ...]:
        """The cones of every kind, with equal ones together."""
        return self.constraints.batches

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """What a backend must take: the kind of each cone or, with no cone, "LP" or "QP"."""
        of_cones = tuple(dict.fromkeys(batch.cone.kind for batch in self.cone_batches))
        return of_cones or ("QP" if self.curvature.any() else "LP",)

    @property
    def kind(self) -> str:
        """The last of `kinds`: "LP", "QP", "SOCP", "EXP", "POW" or "SDP"."""
        return self.kinds[-1]

    def equalities(self) -> tuple[Matrix, Array]:
        """(A, b) with Ax = b."""
        return self._rows(0, self.n_equalities)

    def inequalities(self) -> tuple[Matrix, Array]:
        """(G, h) with Gx ≤ h."""
        return self._rows(self.n_equalities, self.n_linear)

    def bound_rows(self) -> tuple[Matrix, Array]:
        """(G, h) with Gx ≤ h for the finite bounds."""
        A, b = self.with_bounds()
        return A[len(self.b) :], b[len(self.b) :]

    def with_bounds(self) -> tuple[Matrix, Array]:
        """(A, b) followed by the finite bounds as inequalities, for solvers that take no bounds."""
        A, (columns, signs, sides) = self.A, self.finite_bounds()
        if not len(sides):
            return A, self.b
        starts = np.concatenate([A.indptr, A.nnz + 1 + np.arange(len(sides), dtype=A.indptr.dtype)])
        entries = (
            np.concatenate([A.data, signs]),
            np.concatenate([A.indices, columns], dtype=A.indices.dtype),
            starts,
        )
        return sp.csr_array(entries, shape=(len(starts) - 1, A.shape[1])), np.concatenate(
            [self.b, sides]
        )

    def finite_bounds(self) -> tuple[Array, Array, Array]:
        """(j, sign, side) with sign · x[j] ≤ side."""
        (upper,), (lower,) = (self.ub < np.inf).nonzero(), (self.lb > -np.inf).nonzero()
        signs = np.concatenate([np.ones(len(upper)), -np.ones(len(lower))])
        return (
            np.concatenate([upper, lower]),
            signs,
            np.concatenate([self.ub[upper], -self.lb[lower]]),
        )

    def _rows(self, start: int, stop: int) -> tuple[Matrix, Array]:
        return (
            (self.A, self.b)
            if stop - start == len(self.b)
            else (self.A[start:stop], self.b[start:stop])
        )

    def variable(self, name: str) -> Block:
        """The block of variables with this name, or `DataError` if there is none."""
        return _find("variable", name, self.variables, self._by_name)

    def constraint(self, name: str) -> Block:
        """The block of rows, or the one of `cones`, with this name; otherwise `DataError`."""
        known = self._by_name if name in self._by_name else self._cones_by_name
        return _find("constraint", name, self.constraints, known)

    def has_variable(self, name: str) -> bool:
        """Whether a block of variables has this name."""
        return name in self._by_name and self._by_name[name].kind == "variable"

    @cached_property
    def _by_name(self) -> dict[str, Block]:
        return {block.name: block for block in self.variables + self.constraints}

    @cached_property
    def _cones_by_name(self) -> dict[str, Block]:
        return {cone.name: cone for cone in self.cones}

    def objective(self, x: Array) -> float:
        """The objective at x, of shape (n,), in the problem's own sense."""
        return self.sign * float(x @ (0.5 * (self.P @ x) + self.q) + self.constant)

    def write(self, path: FilePath) -> None:
        """Write a file for other solvers. If that fails, an existing file stays as it was.

        Args:
            path: A name that ends in ".mps", for an LP or a QP, or in ".cbf", which takes cones.

        Raises:
            DataError: If the name has another ending, or the format cannot hold the problem.
            OSError: If the file cannot be written.
        """
        from svmkit.conic.formats.writing import write_problem

        write_problem(self, path)

    def __repr__(self) -> str:
        verb = "minimise" if self.sense == "min" else "maximise"
        lines = [f"{self.kind}: {verb} over {self.n_variables} variables, {len(self.b)} rows"]
        for block in self.variables + self.constraints:
            bounded = block.kind == "variable" and (
                np.isfinite(self.lb[block.span]).any() or np.isfinite(self.ub[block.span]).any()
            )
            is_whole = block.kind == "variable" and self.integer is not None
            marks = " bounded" * bool(bounded)
            marks += " integer" * bool(is_whole and np.asarray(self.integer)[block.span].any())
            lines.append(f"  {block.kind:<10} {block.name} [{block.size}]{marks}")
        return "\n".join(lines)


def _find(what: str, name: str, blocks: tuple[Block, ...], known: dict[str, Block]) -> Block:
    if name in known and (known[name].kind == "variable") == (what == "variable"):
        return known[name]
    names = ", ".join(repr(block.name) for block in blocks) or "none"
    raise DataError(f"The problem has no {what} block {name!r}. It has: {names}.")
