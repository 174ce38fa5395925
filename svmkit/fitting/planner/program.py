"""The route of a program: a conic problem that a formulation stated by itself."""

import math

import numpy as np
import scipy.linalg

from svmkit.backends.method import Method
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.types import Array
from svmkit.conic.cost import has_expensive_cones
from svmkit.conic.problem import Problem
from svmkit.fitting.options import Options, Reduce
from svmkit.fitting.planner.kernel import MOST_FACTORED_ROWS, MOST_LOW_RANK, factor_whole
from svmkit.fitting.planner.linear import (
    FEWEST_REDUCED_ROWS,
    FEWEST_WIDE_FEATURES,
    MOST_REDUCED_FEATURES,
    MOST_RETRIED_ENTRIES,
    ROWS_PER_FEATURE,
)
from svmkit.fitting.planner.route import MOST_WHOLE_DUAL
from svmkit.fitting.planner.width import FEWEST_CELLS
from svmkit.kernels import Linear
from svmkit.kernels.matrix.factors import Spectrum
from svmkit.risk.program import Examples, Program, Programmed
from svmkit.risk.scores import NoDual
from svmkit.risk.traits import Trait
from svmkit.solvers.combinators import Branch, FirstOf
from svmkit.solvers.dual.of_program import dualise, require_ridge
from svmkit.solvers.dual.program_ascent import ProgramByBlocks, ProgramByMethod
from svmkit.solvers.programs.judge import ProgramSolver
from svmkit.solvers.programs.whole import WholeProgram
from svmkit.solvers.raw import ProgramOnce
from svmkit.solvers.reduction.groups import GroupReduction, Structure, find_structure
from svmkit.solvers.reduction.groups.frame import needs_backend
from svmkit.solvers.step import AFTER_A_MISS

MOST_UNLIFTED_ROWS = 150
"""On so few, a factor of the kernel matrix is about as quick as the dual, and ends at rounding."""
FEWEST_DUAL_WEIGHTS = 250
"""With fewer, the matrices of row reduction cost less than the sweeps of the dual."""
LARGEST_FRAME_SHARE = 0.05
"""Every step of the guess solves the frame, so it may have this share of the slacks' entries."""
FEWEST_CONSTRAINED_ENTRIES = 15_000
"""A frame with limits costs the guess a dozen calls of a backend. One call solves fewer entries."""
FEWEST_TRIANGULAR_COLUMNS = 200
"""A narrower factor is solved in hundredths of a second, and keeps its orthogonal columns."""
# The longest columns of a kernel's factor stay whole. A row with only a term or two would be held
# to their rounding, which is far finer than that of the sum of kernel values that it stands for.
_WHOLE_SHARE = 0.1
# For each entry of a matrix, times its shorter side.
_QR_SECONDS = 2e-10


def why_lift_kernel(spectrum: Spectrum, options: Options) -> str | None:
    """Why the dual is the route of a program with this kernel matrix, or None if it is not."""
    if not options.backend.kinds:
        return f"{options.backend.name} takes no conic problem"
    n = len(spectrum.gram)
    is_forced = options.reduce is True and n <= MOST_FACTORED_ROWS
    if options.raw or is_forced or n <= MOST_UNLIFTED_ROWS:
        return None
    if spectrum.low_rank_factor(MOST_LOW_RANK) is not None:
        return None
    return f"the kernel matrix has more than {MOST_UNLIFTED_ROWS} rows, and no low rank"


def why_lift_rows(formulation: Programmed, examples: Examples, options: Options) -> str | None:
    """Why the dual is the route without a kernel, where the problem would copy X many times."""
    if not formulation.sees_only_scores:
        return None
    count = len(examples.classes) if formulation.is_joint and examples.classes is not None else 1
    n, d = examples.X.shape
    return _why_dual(n * count, d * count, options)


def _why_dual(n_rows: int, n_weights: int, options: Options) -> str | None:
    if not options.backend.kinds:
        return f"{options.backend.name} takes no conic problem"
    if options.raw or options.reduce is True or n_rows * n_weights < FEWEST_CELLS:
        return None
    fewest = FEWEST_DUAL_WEIGHTS if _pick_method(options, False) else MOST_REDUCED_FEATURES
    return f"there are at least {fewest:,} weights" if n_weights >= fewest else None


def choose_program_solver(program: Program, options: Options) -> ProgramSolver:
    """Raises `NoDual` if nothing but the dual could solve it, and it has none."""
    problem = program.problem
    if program.scores is not None:
        return _solve_dual(program, options)
    conic = _choose_conic(problem, options)
    n_weights = problem.variable("w").size if problem.has_variable("w") else 0
    if not (reason := _why_dual(problem.n_linear, n_weights, options)):
        return conic
    try:
        if not n_weights:
            raise NoDual("it has no weights")
        require_ridge(problem)
        dual = Branch(_solve_dual(program, options), reason)
    except NoDual as error:
        return Branch(
            FirstOf((conic,), "Solve the primal"), f"svmkit cannot solve its dual: {error}"
        )
    if not options.backend.kinds:
        return dual
    return FirstOf((dual, Branch(conic, when=AFTER_A_MISS)), "Solve its dual")


def _solve_dual(program: Program, options: Options) -> ProgramSolver:
    scores = program.scores
    has_kernel = scores is not None and scores.gram.kernel != Linear()
    method = _pick_method(options, has_kernel)
    # Sweeps keep the sums of small groups only.
    posed = dualise(program.problem, scores, ties_frame=has_kernel or method is None)
    if method is None:
        return ProgramByBlocks(options.backend, posed, MOST_WHOLE_DUAL)
    return ProgramByMethod(method, posed)


def _pick_method(options: Options, has_kernel: bool) -> Method | None:
    methods = (each for each in options.backend.list_methods() if each.takes_dual)
    return next((each for each in methods if (Trait.KERNEL in each.takes) == has_kernel), None)


def _choose_conic(problem: Problem, options: Options) -> ProgramSolver:
    if options.raw:
        return ProgramOnce(options.backend)
    # Refinement moves to the edge of each cone, where a function such as xᵀS⁻¹x is unstable.
    whole = WholeProgram(options.backend, options.refine and bool(problem.cone_batches))
    if isinstance(structure := _find_structure(problem, options.reduce), str):
        return Branch(whole, structure)
    groups = structure.groups
    reason = f"{len(groups.q):,} slacks or constraints depend on only {groups.d:,} variables"
    reduced = Branch(GroupReduction(options.backend, structure), reason)
    return FirstOf((reduced, Branch(whole, when=AFTER_A_MISS)), "Find the slacks")


def _find_structure(problem: Problem, reduce: Reduce) -> Structure | str:
    """The frame and groups, or else why row reduction is not the route."""
    is_forced = reduce != "auto"
    too_few = (
        f"row reduction pays only from {FEWEST_REDUCED_ROWS} slacks or constraints, with "
        f"{ROWS_PER_FEATURE} for each variable that they depend on"
    )
    if not reduce:
        return "reduce=False turns row reduction off"
    if problem.n_linear < FEWEST_REDUCED_ROWS and not is_forced:
        return too_few
    structure = find_structure(problem)
    groups, frame = structure.groups, structure.frame
    if not (groups.n and groups.d):
        return "no loss in it is the largest of some affine functions"
    if groups.d > MOST_REDUCED_FEATURES:
        return (
            f"row reduction takes slacks that depend on at most {MOST_REDUCED_FEATURES:,} variables"
        )
    is_forced = is_forced and groups.d <= FEWEST_WIDE_FEATURES
    if has_expensive_cones(frame) and groups.A.nnz < MOST_RETRIED_ENTRIES and not is_forced:
        return (
            "with these cones, each step of row reduction costs about what the whole problem does"
        )
    if frame.A.nnz > LARGEST_FRAME_SHARE * groups.A.nnz and not is_forced:
        return "too much of it lies outside its slacks"
    if groups.n < max(FEWEST_REDUCED_ROWS, ROWS_PER_FEATURE * groups.d) and not is_forced:
        return too_few
    if needs_backend(frame) and groups.A.nnz < FEWEST_CONSTRAINED_ENTRIES and not is_forced:
        return "it is small, and each step of row reduction would need a solver for its constraints"
    return structure


def factor_kernel(spectrum: Spectrum) -> Array:
    """L with K = LLᵀ: of low rank on any number of rows, and otherwise from the whole matrix."""
    # Raises if the matrix is indefinite.
    spectrum.deficit  # noqa: B018
    L = spectrum.low_rank_factor(MOST_LOW_RANK)
    return _make_triangular(factor_whole(spectrum)) if L is None else L


def _make_triangular(L: Array) -> Array:
    """LQ for a rotation Q that clears nearly half the entries, and so most of a solver's work.

    Pivoting keeps the columns graded, so that scaling them still leaves them well conditioned.
    """
    if L.shape[1] < FEWEST_TRIANGULAR_COLUMNS:
        return L
    by_length = np.argsort(-np.linalg.norm(L, axis=0))
    whole, rest = np.split(L[:, by_length], [math.ceil(_WHOLE_SHARE * L.shape[1])], axis=1)
    seconds = _QR_SECONDS * L.size * L.shape[1]
    R, order = call_stoppably(seconds, scipy.linalg.qr, rest.T, mode="r", pivoting=True)
    return np.hstack([whole, R.T[np.argsort(order)]])
