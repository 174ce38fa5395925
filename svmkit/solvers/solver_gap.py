"""Measuring a solver's own point, before svmkit does anything to it."""

from dataclasses import replace

from svmkit.solvers.interface import AnyCandidate, Context, Found


def credit_solver(
    best: Found, own: AnyCandidate, residual_error: float, context: Context, *, is_bounded: bool
) -> Found:
    """`best` with the `solver_gap` of `own`, the solver's point, which the latest attempt notes.

    `is_bounded` says that `own` comes with a bound on the optimum of the very problem that the
    solver was given. Otherwise `residual_error`, which is `solver_error`'s, stands for its gap.
    """
    objective = own.evidence.stated_objective
    context.attempts[-1] = replace(context.attempts[-1], objective=objective, error=own.error)
    gap = own.evidence.gap if is_bounded else residual_error
    if not best.evidence.stated_objective:
        # Relative to an optimum of 0, the least miss would be infinite.
        gap = min(gap, residual_error)
    return replace(best, solver_gap=gap)
