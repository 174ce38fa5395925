"""What differs among cvxpy's solvers on a problem with integers: settings, bounds and progress."""

import math
from collections.abc import Callable
from typing import Any

# Most solvers stop at a gap of 1e-4, and take a value within 1e-6 or so of a whole number for one.
LADDERS: dict[str, tuple[dict[str, object], ...]] = {
    "highs": ({"mip_rel_gap": 1e-9, "mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-9},),
    # Below 1e-7, SCIP's LP solver prints a complaint at each node that gives it trouble.
    "scip": ({"numerics/feastol": 1e-7}, {"numerics/feastol": 1e-9}),
    "gurobi": ({"MIPGap": 1e-9, "MIPGapAbs": 0.0, "IntFeasTol": 1e-9, "FeasibilityTol": 1e-9},),
    "cplex": ({"cplex_params": {"mip.tolerances.mipgap": 1e-9, "mip.tolerances.absmipgap": 0.0}},),
    "mosek": ({"mosek_params": {"MSK_DPAR_MIO_TOL_REL_GAP": 1e-9}},),
}

# From the extra statistics of cvxpy's answer, for the solvers whose bound it passes on.
BOUNDS: dict[str, Callable[[Any], float]] = {
    "highs": lambda info: info.mip_dual_bound,
    "scip": lambda solution: _read_scip(solution["model"], solution["model"].getDualbound()),
    "gurobi": lambda model: model.ObjBound,
}

SCIP_LIMITS = ("timelimit", "nodelimit", "totalnodelimit", "memlimit")
"""cvxpy calls a point at these limits merely inaccurate."""


def _read_scip(model: Any, value: float) -> float:
    return math.copysign(math.inf, value) if model.isInfinity(abs(value)) else value


def call_scip(data: Any, verbose: bool, options: Any, report: Callable[[float], None]) -> Any:
    """cvxpy's own call, with a handler that reports the gap after each node."""
    from cvxpy.reductions.solvers.conic_solvers.scip_conif import SCIP
    from pyscipopt import SCIP_EVENTTYPE

    def on_node(model: Any, _: object) -> None:
        if (best := _read_scip(model, model.getPrimalbound())) and math.isfinite(best):
            report(abs(1 - _read_scip(model, model.getDualbound()) / best))

    def solve(self: Any, model: Any, *arguments: object) -> Any:
        model.attachEventHandlerCallback(on_node, [SCIP_EVENTTYPE.NODESOLVED])
        return SCIP._solve(self, model, *arguments)

    raw = type("Reporting", (SCIP,), {"_solve": solve})().solve_via_data(
        data, False, verbose, options
    )
    # SCIP catches Ctrl-C, and only says so in its status.
    if raw["scip_status"] == "userinterrupt":
        raise KeyboardInterrupt
    return raw
