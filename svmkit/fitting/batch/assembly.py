"""From solved batches to the models that `fitting/assembly.py` would give for their problems."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.records import vary
from svmkit.base.types import Array, Matrix
from svmkit.conic.solution import Attempt, Status
from svmkit.data.rows import Point
from svmkit.fitting.assembly import is_c_svm
from svmkit.fitting.batch.solving import BatchSolver, Solved
from svmkit.model.functions import Function, KernelFunction, LinearFunction, RowSum
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import SUPPORT_TOLERANCE, Model, RowValues
from svmkit.risk.certificate import Certificate
from svmkit.risk.formulation import Tradeoff

# To make a sparse matrix of the coefficients takes as long as so many sums of rows do.
_MOST_SINGLE_SUMS = 8
_NO_W = np.empty(0)


class Pool(NamedTuple):
    """The support vectors of all the models, each once, and the place of every row among them."""

    rows: Matrix
    places: Array

    @staticmethod
    def of(solver: BatchSolver, batches: Sequence[Solved]) -> "Pool":
        is_used, twins = np.zeros(solver.X.shape[0], bool), solver.twins
        for solved in batches:
            used = solved.problems.numbers[solved.measured.beta != 0]
            is_used[used if twins is None else twins[used]] = True
        places = is_used.cumsum() - 1
        return Pool(
            solver.take_rows(is_used.nonzero()[0]), places if twins is None else places[twins]
        )


class Decisions(NamedTuple):
    """A model's decision value is factor · (Kβ + b) + shift. `spans` has the ends of its offset."""

    factor: Array
    offset: Array
    spans: Array


def read_decisions(solved: Solved) -> Decisions:
    """As each problem's margin asks."""
    b, parts = (solved.b[0] + solved.b[1]) / 2, solved.problems.parts
    if not parts[0].margin.reward:
        return Decisions(np.ones(len(b)), b + solved.problems.y_centre, solved.b - b)

    def decide(levels: Array) -> Array:
        pairs = zip(parts, levels.tolist(), strict=True)
        return np.array([each.margin.decision(Point(_NO_W, 0.0, at)) for each, at in pairs]).T

    factor, shift = decide((solved.level[0] + solved.level[1]) / 2)
    shifts = np.array([decide(end)[1] for end in solved.level]) if shift.any() else shift
    spans = np.sort(factor * (solved.b - b) + shifts - shift, axis=0)
    return Decisions(factor, factor * b + shift + solved.problems.y_centre, spans)


@dataclass(frozen=True)
class Assembler:
    """`keeps_rows` holds a linear function as a sum of rows. `y_spread` is the unit of targets."""

    solver: BatchSolver
    schema: Schema
    pool: Pool
    keeps_rows: bool = False
    y_spread: float = 1.0

    def assemble(
        self, solved: Solved, classes: Sequence[Array | None], index: Array | None, n: int
    ) -> Iterator[tuple[int, Model]]:
        """Each certified problem's number and model. The batch's time is divided among them.

        `index` has the caller's numbers of each problem's rows, unless those are all n of theirs.
        """
        method, tol, parts = self.solver.method, self.solver.options.tol, solved.problems.parts
        figures, count = solved.measured.figures, len(parts)
        factor, offset, spans = read_decisions(solved)
        levels = (solved.level[0] + solved.level[1]) / 2
        lengths = np.sqrt(2 * np.abs(figures.penalty))
        alpha, slack, is_support = self._list_row_values(solved, factor, levels)
        functions = self._list_functions(solved, factor, offset)
        nus = solved.answer.a.sum(axis=(1, 2)) / solved.duals.cap.sum(axis=(1, 2))
        columns = figures.objective, figures.bound, lengths, levels, *spans, nus
        table, sizes = np.array(columns).T.tolist(), solved.problems.sizes.tolist()
        iterations, has_level = solved.answer.iterations.tolist(), parts[0].margin.reward > 0
        caps = {
            key: each.ramps[0].cap if is_c_svm(each) else 0.0
            for key, each in {id(each): each for each in parts}.items()
        }

        offsets = offset.tolist()
        is_offset_b = self.solver.formulation.has_kernel or self.solver.centre is None
        verdict = method.backend, method.settings, Status.OPTIMAL, "converged"
        attempt = Attempt(*verdict, solved.compiling / count, solved.seconds / count)
        certificate, rows = Certificate(0.0, 0.0, tol=tol), RowValues(None, None, None, None, n)
        model = Model(
            self.solver.formulation, self.schema, None, functions[0], certificate, None, None,
            method.backend, (method.name,), rows,
        )  # fmt: skip
        for p in solved.is_certified.nonzero()[0].tolist():
            objective, bound, length, level, below, above, nu = table[p]
            function, own, cap = functions[p], (p, slice(sizes[p])), caps[id(parts[p])]
            b = offsets[p] if is_offset_b else function.b
            gap, margin, named = abs((objective - bound) / objective), 1 / length, {}
            if has_level:
                point = Point(lengths[p : p + 1], 0.0, level)
                margin = parts[p].margin.width(point)
                named = {k: np.asarray(v) for k, v in parts[p].margin.name_values(point).items()}
            yield p, vary(
                model,
                classes=classes[p],
                function=function,
                certificate=vary(certificate, objective=objective, bound=bound),
                margin=margin,
                b_interval=(b + below, b + above),
                rows=vary(
                    rows,
                    alpha=alpha[own],
                    slack=slack[own],
                    is_support=is_support[own],
                    index=None if index is None else index[own],
                ),
                tradeoff=Tradeoff(cap / level, length / level, nu) if cap else None,
                attempts=(vary(attempt, objective=objective, error=gap, iterations=iterations[p]),),
                measured_solver_gap=gap,
                named_values=named,
            )  # fmt: skip

    def _list_row_values(
        self, solved: Solved, factor: Array, level: Array
    ) -> tuple[Array, Array, Array]:
        """α, slack and membership of the support, on the models' scales."""
        problems, beta, excess = solved.problems, solved.measured.beta, solved.measured.excess
        largest = excess[:, 0] if excess.shape[1] == 1 else excess.max(axis=1)
        reach: Array | float
        if self.solver.formulation.task == "regression":
            alpha, slack, reach = beta, largest, SUPPORT_TOLERANCE * self.y_spread
        else:
            b = (solved.b[0] + solved.b[1]) / 2
            y, reach = problems.y, SUPPORT_TOLERANCE * np.abs(level[:, None])
            # A row of a class that the fit leaves out has y = 0. Adding 0 turns -0 into 0.
            alpha = y * beta + 0.0
            slack = y * (y * level[:, None] - solved.answer.scores - b[:, None])
        is_support = ((largest >= -reach) | (beta != 0)) & (problems.weight > 0)
        return factor[:, None] * alpha, factor[:, None] * np.maximum(slack, 0.0), is_support

    def _list_functions(self, solved: Solved, factor: Array, offset: Array) -> list[Function]:
        solver, (pool, places), offsets = self.solver, self.pool, offset.tolist()
        is_used = solved.measured.beta != 0
        coefficients = (factor[:, None] * solved.measured.beta)[is_used]
        places, centre = places[solved.problems.numbers[is_used]], solver.centre
        ends = [0, *is_used.sum(axis=1).cumsum().tolist()]
        spans = list(map(slice, ends, ends[1:]))
        if solver.formulation.has_kernel:
            first = KernelFunction(solver.kernel, pool, coefficients, 0.0, centre)
            return [
                vary(first, coefficients=coefficients[span], offset=b, places=places[span])
                for span, b in zip(spans, offsets, strict=True)
            ]
        weights: Sequence[Array | RowSum]
        if self.keeps_rows:
            weights = [RowSum(pool, coefficients[span], places[span]) for span in spans]
        elif len(spans) <= _MOST_SINGLE_SUMS:
            weights = [RowSum(pool, coefficients[span], places[span]).add_up() for span in spans]
        else:
            sums = sp.csr_array((coefficients, places, ends), (len(spans), pool.shape[0]))
            weights = list(as_dense(sums @ pool) + 0.0)
        return [LinearFunction(w, b, centre) for w, b in zip(weights, offsets, strict=True)]
