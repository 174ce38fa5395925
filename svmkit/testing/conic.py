"""The conformance cases of a backend that takes conic problems.

`solve` repairs poor answers and diagnoses infeasibility by itself, so it would hide a broken
adapter. Each case therefore also looks at what `Backend.run` returns, on every rung of the ladder.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend, Result
from svmkit.base.deadline import Deadline
from svmkit.base.errors import SvmkitError, UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status
from svmkit.solvers.conic.calling import call
from svmkit.solvers.conic.solve import solve
from svmkit.testing.silence import recording_output

# The cases hold numbers near 1, so a wrong translation misses by about 1. One rung must be within
# _TIGHT_MISS; a loose rung may claim success further off, but not beyond _LOOSE_MISS.
_TIGHT_MISS, _LOOSE_MISS = 1e-3, 5e-2
_TOL = 1e-6


@dataclass(frozen=True)
class _Case:
    """A problem and its answer: one optimal x and z, where it has an optimum."""

    name: str
    problem: Problem
    status: Status = Status.OPTIMAL
    x: Sequence[float] = ()
    z: Sequence[float] = ()
    unique: bool = True
    bridged: bool = False


def find_conic_faults(backend: Backend) -> Iterator[str]:
    """Each fault, after the name of its case. Kinds that the backend does not take are left out."""
    for case in _make_cases():
        kinds = set(case.problem.kinds)
        if not (kinds <= backend.kinds or (case.bridged and "QP" in backend.kinds)):
            continue
        found: list[str] = []
        with recording_output(found):
            for acting in backend.order(case.problem):
                if kinds <= acting.kinds:
                    found += _check_run(acting, case)
            found += _check_solve(backend, case)
        yield from (f"{case.name}: {fault}" for fault in dict.fromkeys(found))


def _check_run(backend: Backend, case: _Case) -> Iterator[str]:
    # The call of `raw=True`. At its defaults a solver may miss or refuse, but it must be silent.
    with suppress(UnsupportedProblemError):
        call(backend, deepcopy(case.problem), backend.settings, Deadline())
    for deadline, limit in ((Deadline(), ""), (Deadline(600.0), "with a time limit, ")):
        misses: list[str | None] = []
        for rung in backend.rungs():
            problem, settings = deepcopy(case.problem), deepcopy(rung)
            result = call(backend, problem, settings, deadline)
            if not (isinstance(result, Result) and isinstance(result.status, Status)):
                yield f"run must return a Result that holds a Status, not {result!r}"
                return
            if not (result.iterations is None or isinstance(result.iterations, int)):
                yield f"iterations must be an int or None, not {result.iterations!r}"
            if not _is_same(problem, case.problem) or settings != rung:
                yield "run changed its arguments"
            if result.status.is_verdict and result.status != case.status:
                yield f"run claims {result.status} ({result.native}), but it is {case.status}"
            elif result.status == Status.OPTIMAL and (
                miss := _describe_miss(case, result, _LOOSE_MISS)
            ):
                yield f"run claims optimal, but {miss}"
            if result.status != Status.OPTIMAL:
                misses.append(f"run returned {result.status} ({result.native})")
            elif case.status == Status.OPTIMAL:
                misses.append(_describe_miss(case, result, _TIGHT_MISS))
        if case.status == Status.OPTIMAL and None not in misses:
            yield f"{limit}no rung of the ladder solves it: {misses[-1] if misses else 'no rungs'}"
            return


def _describe_miss(case: _Case, result: Result, tolerance: float) -> str | None:
    """What is wrong with the result's point, if anything."""
    problem = case.problem
    for name, value, size in (("x", result.x, len(problem.q)), ("z", result.z, len(problem.b))):
        shape = None if value is None else np.shape(value)
        if shape != (size,) and (size or value is not None):
            return f"{name} must have shape {(size,)}, not {shape}"
    x, z = np.asarray(result.x), np.asarray(() if result.z is None else result.z)
    if not case.unique:
        error = _measure_kkt_error(problem, x, z)
        return None if error <= tolerance else f"x and z miss optimality by {error:.2g}"
    for name, value, known in (("x", x, case.x), ("z", z, case.z)):
        if not np.allclose(value, known, rtol=0, atol=tolerance):
            flipped = name == "z" and np.allclose(abs(z), np.abs(known), rtol=0, atol=tolerance)
            hint = " (the signs belong to f(x) + zᵀ(Ax - b))" * flipped
            return f"{name} is {value.round(4).tolist()}, not {np.asarray(known).tolist()}{hint}"
    return None


def _measure_kkt_error(problem: Problem, x: Array, z: Array) -> float:
    slack, gradient = problem.b - problem.A @ x, problem.P @ x + problem.q + z @ problem.A
    primal = x - np.clip(x - gradient, problem.lb, problem.ub)
    return max_abs(np.concatenate([primal, z - problem.constraints.project_duals(z - slack)]))


def _check_solve(backend: Backend, case: _Case) -> Iterator[str]:
    try:
        solution = solve(deepcopy(case.problem), backend, tol=_TOL)
    except (SvmkitError, AttributeError, ValueError) as error:
        yield f"solve raised {error!r}"
        return
    if solution.status != case.status:
        yield f"solve returned {solution.status}, not {case.status}"
    elif solution.objective is not None:
        known = case.problem.objective(np.array(case.x, dtype=np.float64))
        if not abs(solution.objective - known) <= _TOL * abs(known):
            yield f"solve found the objective {solution.objective:.9g}, not {known:.9g}"


def _is_same(first: Problem, second: Problem) -> bool:
    pairs = ((getattr(first, n), getattr(second, n)) for n in ("P", "q", "A", "b", "lb", "ub"))
    return all((a != b).sum() == 0 for a, b in pairs)


def _make_cases() -> Iterator[_Case]:
    """Each q is -Px - Aᵀz less the bounds' multipliers, for the x and z that are given with it."""
    qp, inf = Problem.qp, np.inf
    # P has off-diagonal entries and G is square and unsymmetric, so that a triangle that is
    # dropped or doubled, or a matrix that is transposed, changes the answer.
    P = np.array([[4.0, 1, 0], [1, 3, -1], [0, -1, 2]])
    G, A, x = [[1, 2, 0], [0, -1, 1], [1, 0, -1]], [[1, 1, 1], [1, -1, 0]], [1, -1, 2]
    yield _Case("no constraints", qp(P, [-3, 4, -5], constant=42), x=x, z=[])
    yield _Case("inequalities", qp(P, [-5, 1, -6], G=G, h=[-1, 3, 1]), x=x, z=[2, 1, 0])
    yield _Case("equalities", qp(sp.csr_array(P), [-2, 1, -6], A=A, b=[2, 2]), x=x, z=[1, -2])
    yield _Case("bounds", qp(P, [-5, 5, -5], lb=[-inf, -1, 0], ub=[1, inf, 5]), x=x, z=[])
    mixed = qp(P, [-4, 1, -6], G=G, h=[-1, 5, 1], A=A[:1], b=[2], ub=[inf, inf, 2])
    yield _Case("all kinds of row", mixed, x=x, z=[-1, 2, 0, 0])
    linear = qp(None, [-3, -5], G=[[1, 1], [1, 3], [1, 0]], h=[4, 6, 5], lb=0)
    yield _Case("linear program", linear, x=[3, 1], z=[2, 1, 0])
    linear = qp(None, [1, 2, 4], A=[[1, 1, 1]], b=[3], lb=0, ub=2)
    yield _Case("linear program with an equality", linear, x=[2, 1, 0], z=[-2])
    yield _Case("fixed variable", qp(P, [-3, 4, 1], lb=[-9, -9, 2], ub=[9, 9, 2]), x=x, z=[])
    singular = qp(np.diag([1.0, 0]), [0, 2], G=[[-1, -1]], h=[-3])
    yield _Case("singular P", singular, x=[2, 1], z=[2])

    twins = qp(None, [1, 1, 0], G=[[-1, -1, 0], [1, 1, 0]], h=[-1, 3])
    yield _Case("repeated and empty columns", twins, x=[1, 0, 0], unique=False)
    twins = qp(np.eye(2), [0, 0], A=[[1, 1], [2, 2]], b=[2, 4])
    yield _Case("repeated equalities", twins, x=[1, 1], unique=False)

    apart = {"G": [[1, 1], [-1, -1]], "h": [1, -2]}
    for kind, curvature in (("LP", None), ("QP", np.diag([1.0, 0]))):
        infeasible = qp(curvature, [1, 1], lb=-5, ub=5, **apart)  # type: ignore[arg-type]
        yield _Case(f"infeasible {kind}", infeasible, Status.INFEASIBLE)
        unbounded = qp(curvature, [1, -1], G=[[1, -1]], h=[1], lb=0)
        yield _Case(f"unbounded {kind}", unbounded, Status.UNBOUNDED)
    yield from _make_cone_cases()
    yield from _make_other_cone_cases()


def _make_cone_cases() -> Iterator[_Case]:
    builder = ProblemBuilder()
    builder.variable("x", 2)
    builder.linear_cost(builder.variable("t"), 5.0)
    builder.at_least("plane", {"x": np.array([[3.0, 4.0]])}, 25.0)
    builder.norm_at_most("norm", {"x": 1.0}, {"t": 1.0})
    yield _Case(
        "norm in the objective", builder.build(), x=[3, 4, 5], z=[1, 5, -3, -4], bridged=True
    )

    builder = ProblemBuilder("max")
    builder.linear_cost(builder.variable("x", 2), [3.0, 4.0])
    builder.norm_at_most("ball", {"x": 1.0}, shift=[-1.0, 0.0], radius=5.0)
    yield _Case("norm ball", builder.build(), x=[4, 4], z=[5, -3, -4], bridged=True)
    builder.at_least("far", {"x": 1.0}, [9.0, 9.0])
    yield _Case("infeasible cone", builder.build(), Status.INFEASIBLE, bridged=True)

    builder = ProblemBuilder()
    builder.quadratic_cost(builder.variable("x", 2), 1.0)
    builder.linear_cost("x", [-1.2, -1.6])
    builder.linear_cost(builder.variable("u"), 2.0)
    builder.norm_at_most("first", {"x": 1.0}, radius=1.0)
    builder.norm_at_most("second", {"u": 1.0}, radius=3.0)
    yield _Case(
        "two cones", builder.build(), x=[0.6, 0.8, -3], z=[1, -0.6, -0.8, 2, 2], bridged=True
    )

    # Equal cones on either side of another, so that an adapter which regroups them must undo it.
    builder = ProblemBuilder("max")
    for name, cost in (("a", [3.0, 4.0]), ("b", [2.0]), ("c", [4.0, -3.0, 0.0, 1.0])):
        builder.linear_cost(builder.variable(name, len(cost)), cost)
        builder.norms_at_most(f"{name} balls", {name: 1.0}, count=1 + (name == "c"), radius=1.0)
    x, z = [0.6, 0.8, 1, 0.8, -0.6, 0, 1], [5, -3, -4, 2, -2, 5, -4, 3, 1, 0, -1]
    yield _Case("cones of mixed sizes", builder.build(), x=x, z=z, bridged=True)


def _make_other_cone_cases() -> Iterator[_Case]:
    """No two rows of a cone can be swapped, and no matrix's triangle turned, without it showing."""

    def add_exponential(builder: ProblemBuilder) -> tuple[list[float], list[float]]:
        builder.linear_cost(builder.variable("logs", 2), [1.0, 2.0])
        builder.exponential_cones("exponential", {"logs": 1.0}, [1, 2], [np.e**2, 2])
        return [2, 0], [-1, 1, np.e**-2, -2, -2, 2]

    def add_power(builder: ProblemBuilder) -> tuple[list[float], list[float]]:
        builder.linear_cost(builder.variable("means", 2), [1.0, -1.0])
        builder.power_cones("power", [8, 1], [1, 4], {"means": 1.0}, alpha=[1 / 3, 1 / 2])
        return [2, -2], [1 / 12, 4 / 3, -1, 1, 1 / 4, 1]

    def add_semidefinite(builder: ProblemBuilder) -> tuple[list[float], list[float]]:
        # The least eigenvalue is 1, with the eigenvector v, and the multiplier is vvᵀ.
        builder.linear_cost(builder.variable("least"), 1.0)
        v, root = np.array([2, 3, 6]) / 7, np.sqrt(2)
        matrix = 3 * np.eye(3) - 2 * np.outer(v, v)
        builder.semidefinite("semidefinite", {"least": -np.eye(3).ravel()}, shift=matrix)
        return [1], [entry / 49 for entry in (4, 6 * root, 9, 12 * root, 18 * root, 36)]

    def add_ball(builder: ProblemBuilder) -> tuple[list[float], list[float]]:
        builder.linear_cost(builder.variable("x", 2, lb=-9), [3.0, 4.0])
        builder.norm_at_most("ball", {"x": 1.0}, radius=1.0)
        return [0.6, 0.8], [5, -3, -4]

    for name, parts in {
        "exponential cones": [add_exponential],
        "power cones": [add_power],
        "semidefinite cone": [add_semidefinite],
        "semidefinite cone after a ball": [add_ball, add_semidefinite],
        "every kind of cone": [add_ball, add_power, add_semidefinite, add_exponential],
    }.items():
        builder = ProblemBuilder("max")
        x, z = (
            np.concatenate(v).tolist() for v in zip(*(add(builder) for add in parts), strict=True)
        )
        problem = builder.build()
        yield _Case(name, problem, x=x, z=z)
        if len(parts) == 1:
            beyond = replace(problem, lb=np.full(len(x), 3.0))
            yield _Case(f"infeasible {name}", beyond, Status.INFEASIBLE)
