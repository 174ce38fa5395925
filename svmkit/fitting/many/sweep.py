"""Many fits on the rows of one fold, of which only the values on the held-out rows are wanted.

The fits of a chain differ in one parameter. They share a kernel matrix, and each begins at the
solution before it. The chains share the distances between the rows. No model is assembled, which on
small data would take longer than solving does. A fit that is not plainly optimal is left to `fit`.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmkit.backends.method import Method
from svmkit.base.compiled.compiling import NotCompiled, optional_compiling
from svmkit.base.deadline import Deadline, check_deadline
from svmkit.base.errors import SvmkitError
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.data.chunks import LocalData
from svmkit.data.dataset import LocalDataset, TrainingSet
from svmkit.data.given.features import subtract_centre
from svmkit.fitting.batch.solving import BatchSolver
from svmkit.fitting.many.batches import BatchFitter
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.fitting.options import Options
from svmkit.fitting.planner.sweep import choose_sweep_method, pays_to_keep_distances, suits_sweep
from svmkit.fitting.programs.recognition import Recognition, recognise
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.kernels import RBF, Kernel
from svmkit.kernels.matrix.distances import Distances
from svmkit.risk.certificate import Certificate
from svmkit.risk.certificate.acceptance import is_plainly_optimal, mark_suspects
from svmkit.risk.certificate.on_matrix import MatrixProblem, Measured
from svmkit.risk.certificate.primal import find_primal_at_zero
from svmkit.risk.dual import DualForm
from svmkit.risk.formulation import Composed, Formulation, has_parts
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem
from svmkit.risk.program import NotRecognised, may_have_parts

# Chains are taken in batches with about this many held-out values, which bounds their memory.
_MOST_VALUES = 2**23
# The shares of the tolerance that are aimed at in turn. The second try costs less than a whole fit.
_AIMS = 1.0, 1e-4


@dataclass
class Swept:
    """One formulation's certified fits, of which there is one for each binary problem.

    `values` has a row for each held-out row, and a column for each fit. `gap` is the worst, and
    `length` the largest ‖w‖.
    """

    values: Array
    gap: float = 0.0
    length: float = 0.0


class SharedDistances(NamedTuple):
    """The distances between all rows, and the numbers of this fold's rows among them."""

    table: Distances
    train: Array
    held_out: Array


@dataclass(frozen=True, eq=False)
class Sweep:
    """`make_deadline` gives that of each binary fit."""

    dataset: LocalDataset
    held_out: Matrix
    options: Options
    make_deadline: Callable[[], Deadline] = Deadline
    shared: SharedDistances | None = None

    @cached_property
    def method(self) -> Method:
        method = choose_sweep_method(self.options)
        assert method is not None
        return method

    def run(self, chains: Sequence[Sequence[Formulation]]) -> Iterator[list[Swept | None]]:
        """The results of each chain, whose formulations must agree in kernel and intercept.

        None stands for a formulation that is left to `fit`.
        """
        problems = BinaryProblems(self.dataset, self.options.multiclass)
        shape = self.held_out.shape[0], len(problems.splits)
        everything = _SharedRows(self, problems.all_rows)
        count = max(_MOST_VALUES // (math.prod(shape) * max(map(len, chains), default=1)), 1)
        for first in range(0, len(chains), count):
            batch = chains[first : first + count]
            results: list[list[Swept | None]] = [
                [Swept(np.empty(shape)) for _ in chain] for chain in batch
            ]
            with single_blas_thread(), np.errstate(all="ignore"):
                ready = [self._sweep_in_batches(chain, problems, everything) for chain in batch]
                left = [k for k, own in enumerate(ready) if own is None]
                self._fill_results([batch[k] for k in left], [results[k] for k in left], problems)
            yield from (own or other for own, other in zip(ready, results, strict=True))

    def _sweep_in_batches(
        self, chain: Sequence[Formulation], problems: BinaryProblems, rows: "_SharedRows"
    ) -> list[Swept | None] | None:
        """The small problems of many classes are solved together. None if they are not all."""
        if len(problems.splits) == 1 or not all(map(has_parts, chain)):
            return None
        results: list[Swept | None] = []
        solver, starts = None, dict[bytes, Array]()
        for formulation in chain:
            check_deadline()
            options = replace(self.options, deadline=self.make_deadline())
            try:
                problems.check_limits(formulation)
            except SvmkitError:
                results.append(None)
                continue
            batches = BatchFitter.of(formulation, problems, options)
            if not (batches and batches.stores_all):
                return None
            if solver is None:
                solver = batches.make_solver()
                solver.whole, held_out_K = rows.compute_for_batches(solver)
            # It keeps its matrix.
            solver.options = options
            if (found := batches.score_rows(solver, held_out_K, starts)) is None:
                return None
            results.append(Swept(*found))
        return results

    def _fill_results(
        self,
        chains: Sequence[Sequence[Formulation]],
        results: list[list[Swept | None]],
        problems: BinaryProblems,
    ) -> None:
        if not chains:
            return
        kernels = [problems.fix_kernel(chain[0]) for chain in chains]
        for column, split in enumerate(problems.splits):
            shared = _SharedRows(self, problems.take_rows(split))
            for chain, kernel, own in zip(chains, kernels, results, strict=True):
                check_deadline()
                wanted = [k for k, swept in enumerate(own) if swept is not None]
                found: list[Swept | None] = [None] * len(wanted)
                # Under a short limit on each fit, what is not compiled yet is left to `fit`.
                limit = self.make_deadline().time_limit
                with suppress(NotCompiled), optional_compiling(self.method.has_fallback, limit):
                    found = shared.solve([chain[k] for k in wanted], kernel)
                for k, part in zip(wanted, found, strict=True):
                    own[k] = _join(own[k], column, part)


def _join(swept: Swept | None, column: int, part: Swept | None) -> Swept | None:
    """With one more binary fit. If any is missing, the whole formulation is left to `fit`."""
    if swept is None or part is None:
        return None
    swept.values[:, column] = part.values
    return Swept(swept.values, max(swept.gap, part.gap), max(swept.length, part.length))


def _predict(found: Measured, risk: Risk, held_out_K: Array, y_centre: float) -> Swept:
    (beta, point, figures), (factor, shift) = found, risk.margin.decision(found.point)
    values = factor * (held_out_K @ beta + point.b) + shift + y_centre
    gap = Certificate(float(figures.objective), float(figures.bound)).gap
    return Swept(values, gap, abs(factor * float(point.w[0])))


def _list_parameters_but_kernel(formulation: Formulation) -> Hashable:
    """The cells of a grid hold the very same objects, which need not be comparable."""
    values = (value for name, value in vars(formulation).items() if name != "kernel")
    return tuple(repr(value) if np.isscalar(value) else id(value) for value in values)


def _is_hashable(value: object) -> bool:
    """A user's parts may hold arrays."""
    try:
        hash(value)
    except TypeError:
        return False
    return True


class _Stated(NamedTuple):
    """A risk on a split's rows, its dual, and its least objective with w = 0."""

    risk: Risk
    dual: DualForm
    at_zero: float


@dataclass(eq=False)
class _SharedRows:
    """One binary problem's rows, and the matrices on them."""

    sweep: Sweep
    training_set: TrainingSet
    _duals: dict[Hashable, _Stated | None] = field(default_factory=dict)
    _recognised: dict[Hashable, Recognition | None] = field(default_factory=dict)
    _suspects: dict[Hashable, Array] = field(default_factory=dict)

    def solve(self, chain: Sequence[Formulation], kernel: FixedKernel | None) -> list[Swept | None]:
        sweep, tol = self.sweep, self.sweep.options.tol
        results: list[Swept | None] = [None] * len(chain)
        composed = {k: own for k, each in enumerate(chain) if (own := self._compose(each))}
        if (problem := self._state_rows(composed.values(), kernel)) is None:
            return results
        duals = {k: both for k, each in composed.items() if (both := self._state(each, problem))}
        if not duals:
            return results
        K, held_out_K = self._compute_matrices(problem)
        solver, suspects = sweep.method.open_matrix(K), self._list_suspects(problem)
        for k, (risk, dual, at_zero) in duals.items():
            if (deadline := sweep.make_deadline()).passed:
                break
            posed = MatrixProblem(problem, risk, at_zero, suspects, solver.multiply)
            answers = (solver.solve(dual, share * tol, deadline) for share in _AIMS)
            tries = (measured for a in answers for measured in posed.measure(a, tol))
            if found := next((t for t in tries if is_plainly_optimal(t.figures, tol)), None):
                results[k] = _predict(found, risk, held_out_K, problem.statistics.y_centre)
        return results

    def _compose(self, formulation: Formulation) -> Composed | None:
        """By its own parts, or by those that it has on these rows with their weights as given."""
        if has_parts(formulation):
            return formulation
        assert may_have_parts(formulation)
        # What is recognised for one gamma holds for every other.
        key = formulation.has_kernel, _list_parameters_but_kernel(formulation)
        if key not in self._recognised:
            self._recognised[key] = None
            with suppress(NotRecognised):
                self._recognised[key] = recognise(formulation, self.training_set)
        found = self._recognised[key]
        return found.with_kernel_of(formulation) if found and found.found.weight is None else None

    def _list_suspects(self, problem: RiskProblem) -> Array:
        """Those of one chain serve every other whose rows are centred alike."""
        key = problem.statistics.centre is None, problem.statistics.y_centre
        if key not in self._suspects:
            self._suspects[key] = np.flatnonzero(mark_suspects(problem))
        return self._suspects[key]

    def _state_rows(
        self, chain: Iterable[Composed], kernel: FixedKernel | None
    ) -> RiskProblem | None:
        """The problem of the first formulation that has one, for the rows that all share."""
        for formulation in chain:
            # `fit` reports the error, such as that of a ν that is infeasible.
            with suppress(SvmkitError):
                problem = Workspace(self.training_set, kernel).state_problem(formulation)
                data = problem.data
                assert isinstance(data, LocalData)
                if data.source.weight.all():
                    return problem
                return problem.on_rows(data.weighted_rows()[0])
        return None

    def _state(self, formulation: Composed, problem: RiskProblem) -> _Stated | None:
        """None unless it suits a sweep. The statement of one C serves every gamma."""
        try:
            risk = formulation.compose(problem.risk.n_features, problem.totals)
        except SvmkitError:
            return None
        # Whether the rows are centred was settled by the chain's first formulation.
        if len(risk.constraints) or risk.intercept != problem.risk.intercept:
            return None
        kind = problem.kernel and (type(problem.kernel), problem.kernel.always_semidefinite)
        # The loss counts by its ramps, since a user's losses may differ and still compare equal.
        parts = risk.penalty, risk.ramps, risk.margin, risk.scale, risk.intercept
        key = parts, problem.statistics.y_centre, kind
        if not _is_hashable(key):
            return self._state_anew(replace(problem, risk=risk))
        if key not in self._duals:
            self._duals[key] = self._state_anew(replace(problem, risk=risk))
        return self._duals[key]

    def _state_anew(self, problem: RiskProblem) -> _Stated | None:
        if not suits_sweep(problem, self.sweep.held_out.shape[0], self.sweep.method):
            return None
        risk, rows = problem.risk, problem.rows
        zero = find_primal_at_zero(risk, rows, np.ones(risk.n_features))
        assert zero is not None
        return _Stated(risk, DualForm(risk, rows), zero.objective)

    @abandonable
    def _compute_matrices(self, problem: RiskProblem) -> list[Array]:
        """The kernel's values among the rows, and from the held-out rows to them."""
        gram = problem.gram
        if both := self._fill_from_distances(gram.kernel):
            return both
        sides = gram.X, subtract_centre(self.sweep.held_out, problem.statistics.centre)
        for out, X in zip(self._memory, sides, strict=True):
            gram.kernel.compile().fill(out, X, gram.landmarks)
        return self._memory

    @abandonable
    def compute_for_batches(self, solver: BatchSolver) -> list[Array]:
        """Those two matrices on all the rows, also on any of weight 0."""
        if self.sweep.dataset.weight.all() and (both := self._fill_from_distances(solver.kernel)):
            return both
        return [solver.whole, solver.compare_with(self.sweep.held_out)]

    def _fill_from_distances(self, kernel: Kernel) -> list[Array] | None:
        """Those two matrices, if the kernel is one for which the distances are kept."""
        is_kept = pays_to_keep_distances(kernel, self.sweep.dataset.X)
        if not (is_kept and all(each.serves(kernel) for each in self._distances)):
            return None
        assert isinstance(kernel, RBF)
        for out, distances in zip(self._memory, self._distances, strict=True):
            distances.fill(out, kernel)
        return self._memory

    @cached_property
    def _memory(self) -> list[Array]:
        """The chains reuse these arrays, since allocating them takes longer than filling them."""
        data = self.training_set.data
        assert isinstance(data, LocalData)
        n = np.count_nonzero(data.source.weight)
        return [np.empty((m, n)) for m in (n, self.sweep.held_out.shape[0])]

    @cached_property
    def _distances(self) -> tuple[Distances, Distances]:
        data, numbers = self.training_set.data, self.training_set.numbers
        assert isinstance(data, LocalData)
        rows, present = data.weighted_rows()
        if (shared := self.sweep.shared) is None:
            return Distances.between(rows.X, rows.X), Distances.between(self.sweep.held_out, rows.X)
        own = shared.train[present if numbers is None else numbers[present]]
        return shared.table.take(own, own), shared.table.take(shared.held_out, own)
