"""The route of a program: a conic problem that a formulation stated by itself."""

from typing import NamedTuple

from svmkit.base.errors import TooLargeError
from svmkit.base.types import Array
from svmkit.fitting.options import Options
from svmkit.fitting.plan import Step
from svmkit.fitting.planner.kernel import MOST_FACTORED_ROWS, MOST_LOW_RANK
from svmkit.kernels.factors import Spectrum
from svmkit.risk.program import Program
from svmkit.solvers.program_judge import ProgramSolver
from svmkit.solvers.programs import ProgramOnce, WholeProgram


class ProgramRoute(NamedTuple):
    """A solver, and its description."""

    solver: ProgramSolver
    step: Step


def choose_program_route(program: Program, options: Options) -> ProgramRoute:
    problem = program.problem
    if options.raw:
        step = Step("raw", "Call the solver once", example=lambda: problem, is_raw=True)
        return ProgramRoute(ProgramOnce(options.backend), step)
    step = Step("", "Solve the problem whole", example=lambda: problem)
    return ProgramRoute(WholeProgram(options.backend), step)


def factor_kernel(spectrum: Spectrum) -> Array:
    """L with K = LLᵀ: of low rank on any number of rows, and otherwise from the whole matrix."""
    # Raises if the matrix is indefinite.
    spectrum.deficit  # noqa: B018
    if (L := spectrum.low_rank_factor(MOST_LOW_RANK)) is not None:
        return L
    if (n := len(spectrum.gram)) > MOST_FACTORED_ROWS:
        raise TooLargeError(
            "This formulation takes a kernel through a factor of the whole matrix, on at most "
            f"{MOST_FACTORED_ROWS:,} rows; X has {n:,}. Use a sample."
        )
    return spectrum.full_factor.L
