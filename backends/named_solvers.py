"""What svmkit knows of the solvers behind cvxpy and qpsolvers. Any other runs at its defaults."""

from svmkit.backends.base import Settings
from svmkit.backends.clarabel import Clarabel
from svmkit.backends.cvxopt import CVXOPT
from svmkit.backends.osqp import OSQP


def _make_ecos_rung(tolerance: float, **more: object) -> Settings:
    return {"abstol": tolerance, "reltol": tolerance, "feastol": tolerance, **more}


def _add_gap_check(rung: Settings) -> Settings:
    """Without it, ProxQP can call a point optimal that has multipliers on slack rows."""
    limits = dict.fromkeys(["eps_duality_gap_abs", "eps_duality_gap_rel"], rung["eps_abs"])
    return {**rung, "check_duality_gap": True, **limits}


# ProxQP calls many feasible LPs infeasible, and neither front end passes on the tolerance of that
# test. The shorter steps of a larger rho set it off less often.
_PROXQP: tuple[Settings, ...] = (
    {"eps_abs": 1e-8, "rho": 1e-3, "max_iter": 200},
    {"eps_abs": 1e-9, "rho": 1e-6, "max_iter": 200},
    {"eps_abs": 1e-9, "rho": 1e-1, "max_iter": 2_000},
    {"eps_abs": 1e-8, "rho": 1.0, "max_iter": 10_000},
)

# Under a solver's name where both front ends take the same settings, else under the backend's.
LADDERS: dict[str, tuple[Settings, ...]] = {
    "clarabel": Clarabel.ladder,
    "osqp": OSQP.ladder,
    # Neither front end passes cvxopt's "ldl" through, so each has its own cure for dependence.
    "cvxpy:cvxopt": (CVXOPT.ladder[0], {"kktsolver": "robust"}, CVXOPT.ladder[-1]),
    "qpsolvers:cvxopt": (CVXOPT.ladder[0], {"ridge": 1e-8}, CVXOPT.ladder[-1]),
    "daqp": (
        {},
        {"primal_tol": 1e-9, "eps_prox": 1e-3, "eta_prox": 1e-9, "iter_limit": 100_000},
    ),
    "cvxpy:ecos": ({}, _make_ecos_rung(1e-10, max_iters=500)),
    "qpsolvers:ecos": (
        {"ridge": 1e-9},
        _make_ecos_rung(1e-10, max_iters=500, ridge=1e-12),
    ),
    # HiGHS's QP method can cycle, and by default it has no iteration limit.
    "highs": (
        {"qp_iteration_limit": 20_000},
        {"qp_iteration_limit": 200_000, "small_matrix_value": 1e-12},
    ),
    "piqp": (
        {},
        {
            "eps_abs": 1e-11,
            "eps_rel": 1e-12,
            "eps_duality_gap_abs": 1e-11,
            "eps_duality_gap_rel": 1e-12,
            "reg_lower_limit": 1e-13,
            "eps_primal_inf": 1e-13,
            "eps_dual_inf": 1e-13,
            "max_iter": 1000,
        },
    ),
    # cvxpy does not pass on the check of the gap.
    "cvxpy:proxqp": _PROXQP,
    "qpsolvers:proxqp": tuple(map(_add_gap_check, _PROXQP)),
    # It starts from the unconstrained minimum, of size 1 / ridge, so it loses about EPS / ridge.
    "quadprog": ({"ridge": 1e-7}, {"ridge": 1e-10}, {"ridge": 1e-5}),
    "scs": (
        {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iters": 5_000},
        {"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_infeas": 1e-12, "max_iters": 100_000},
    ),
}
TIME_LIMITS = {
    "clarabel": "time_limit",
    "gurobi": "TimeLimit",
    "highs": "time_limit",
    "osqp": "time_limit",
    "scip": "limits/time",
    "scs": "time_limit_secs",
}
