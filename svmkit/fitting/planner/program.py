"""The route of a program: a conic problem that a formulation stated by itself."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array
from svmkit.conic.cost import has_expensive_cones
from svmkit.conic.problem import Problem
from svmkit.fitting.options import Options, Reduce
from svmkit.fitting.planner.kernel import MOST_LOW_RANK, factor_whole
from svmkit.fitting.planner.linear import (
    FEWEST_REDUCED_ROWS,
    FEWEST_WIDE_FEATURES,
    MOST_REDUCED_FEATURES,
    MOST_RETRIED_ENTRIES,
    ROWS_PER_FEATURE,
)
from svmkit.fitting.planner.plan import Step
from svmkit.kernels.matrix.factors import Spectrum
from svmkit.risk.program import Program
from svmkit.solvers.combinators import FirstOf
from svmkit.solvers.programs.judge import ProgramSolver
from svmkit.solvers.programs.whole import ProgramOnce, WholeProgram
from svmkit.solvers.reduction.groups import GroupReduction, Structure, find_structure
from svmkit.solvers.reduction.groups.frame import add_quadratic

MOST_REFINED_CONES = 200
"""With more, as with one for each row, refinement takes several times what the solver does."""
LARGEST_FRAME_SHARE = 0.05
"""Every step of the guess solves the frame, so it may have this share of the slacks' entries."""


class ProgramRoute(NamedTuple):
    """A solver, and its description."""

    solver: ProgramSolver
    step: Step


def choose_program_route(program: Program, options: Options) -> ProgramRoute:
    problem = program.problem
    if options.raw:
        step = Step("raw", "Call the solver once", example=lambda: problem, is_raw=True)
        return ProgramRoute(ProgramOnce(options.backend), step)
    whole = Step("", "Solve the problem whole", example=lambda: problem)
    solver, structure = _whole(problem, options), _find_structure(problem, options.reduce)
    if isinstance(structure, str):
        return ProgramRoute(solver, replace(whole, reason=structure))
    groups = structure.groups
    reduced = Step(
        "reduced",
        "Guess which pieces of the losses meet at the optimum, keep that band and merge the rest. "
        "Check each answer on all rows, and grow the band until none crosses",
        f"{len(groups.q):,} slacks or constraints depend on only {groups.d:,} variables",
        example=lambda: add_quadratic(structure.frame, np.eye(groups.d), np.zeros(groups.d)),
    )
    solvers = GroupReduction(options.backend, structure), solver
    branches = reduced, replace(whole, when="If that is not certified")
    return ProgramRoute(FirstOf(solvers), Step("", "Find the slacks", branches=branches))


def _whole(problem: Problem, options: Options) -> ProgramSolver:
    refined, plain = WholeProgram(options.backend), WholeProgram(options.backend, is_plain=True)
    if not (options.refine and problem.cone_batches):
        return refined
    if len(problem.constraints.cone_starts) > MOST_REFINED_CONES:
        return FirstOf((plain, refined))
    # Refinement moves to the edge of each cone, where a function such as xᵀS⁻¹x is unstable.
    return FirstOf((refined, plain))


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
    return structure


def factor_kernel(spectrum: Spectrum) -> Array:
    """L with K = LLᵀ: of low rank on any number of rows, and otherwise from the whole matrix."""
    # Raises if the matrix is indefinite.
    spectrum.deficit  # noqa: B018
    L = spectrum.low_rank_factor(MOST_LOW_RANK)
    return factor_whole(spectrum) if L is None else L
