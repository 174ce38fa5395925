"""The conformance cases of a backend's own methods, which take SVMs and no conic problem.

`fit` would go on to another route after a miss, so each method is run by itself. The duality gap
judges its answers, and so no case needs a known optimum.
"""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice

import numpy as np
import scipy.sparse as sp

from svmkit import formulations as F
from svmkit.backends.base import Backend
from svmkit.backends.method import Method
from svmkit.base.deadline import Deadline
from svmkit.conic.solution import Status
from svmkit.data.dataset import local_dataset
from svmkit.fitting.workspace import Workspace
from svmkit.kernels import RBF, Polynomial
from svmkit.risk.answer import Answer, ScoredAnswer
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.by_method import certify_answer
from svmkit.testing.silence import recording_output

# Some answer must be within _TOL. An earlier one may claim success, but not beyond _LOOSE_GAP.
_TOL, _LOOSE_GAP = 1e-6, 1e-2
# A method that has been asked so many times is going round in circles.
_MOST_ASKED = 20
_ROWS, _FEATURES = 30, 4
_FORMULATIONS = (
    F.SoftMargin(),
    F.SoftMargin(intercept=False),
    F.HardMargin(),
    F.NuSoftMargin(0.4),
    F.GammaSoftMargin(1.0),
    F.EpsilonSVR(),
    F.NuSVR(),
    F.OneClass(0.3),
    F.SVDD(0.3),
    F.L1SoftMargin(),
    F.Regularized(F.SquaredL2Norm(), F.SquaredHinge()),
    F.Regularized(F.L1Norm(), F.SquaredHinge()),
    F.Regularized(F.ElasticNet(), F.Logistic()),
    F.SoftMargin(constraints=F.Bounds(lb=0.0)),
    F.UncertainSoftMargin(),
    F.SoftMargin(kernel=RBF(0.5)),
    F.EpsilonSVR(kernel=Polynomial(2, 0.5, 1.0)),
    F.OneClass(0.3, kernel=RBF(0.5)),
)


def find_method_faults(backend: Backend) -> Iterator[str]:
    """Each fault, after the names of its method and its case."""
    for kind in backend.methods:
        method = backend.find_method(kind.name)
        assert method is not None
        cases = [(name, problem) for name, problem in _make_cases() if not method.refuses(problem)]
        if not cases:
            yield f"{method.name}: it refuses every case"
        for name, problem in cases:
            found: list[str] = []
            with recording_output(found):
                try:
                    found += _check_case(method, problem)
                except Exception as error:
                    found.append(f"run raised {error!r}")
            yield from (f"{method.name}, {name}: {fault}" for fault in dict.fromkeys(found))


def _check_case(method: Method, problem: RiskProblem) -> list[str]:
    rows = deepcopy(problem.rows)
    faults, optimum = _check_run(method, problem, Deadline(), None)
    if optimum is not None:
        limited, _ = _check_run(method, problem, Deadline(600.0), None)
        faults += [f"with a time limit, {fault}" for fault in limited]
    if optimum is not None and method.takes_start:
        started, _ = _check_run(method, problem, Deadline(), optimum)
        faults += [f"from a start, {fault}" for fault in started]
    if any((getattr(rows, n) != getattr(problem.rows, n)).sum() for n in ("X", "y", "weight")):
        faults.append("run changed the rows")
    return faults


def _check_run(
    method: Method, problem: RiskProblem, deadline: Deadline, start: RiskIterate | None
) -> tuple[list[str], RiskIterate | None]:
    """The faults of one run, and the certified point if it reached one."""
    faults: list[str] = []
    least = np.inf
    for answer in islice(method.run(problem, _TOL, deadline, start), _MOST_ASKED):
        if fault := _describe_malformed(problem, answer):
            return [fault], None
        found = certify_answer(problem, answer, _TOL)
        if found.error <= _TOL:
            return faults, found.iterate
        if answer.status == Status.OPTIMAL and not found.error <= _LOOSE_GAP:
            faults.append(f"run claims optimal, but the gap is {found.error:.0e}")
        least = min(least, found.error)
    return [*faults, f"no answer is certified: the least gap is {least:.0e}"], None


def _describe_malformed(problem: RiskProblem, answer: Answer) -> str | None:
    if not (isinstance(answer, Answer) and isinstance(answer.status, Status)):
        return f"run must yield Answers that hold a Status, not {answer!r:.80}"
    n, d = problem.data.n, problem.data.d
    shapes = {"a": (len(problem.risk.ramps), n), "w": (d,), "scores": (n,)}
    for name, shape in shapes.items():
        if (given := getattr(answer, name, None)) is not None and np.shape(given) != shape:
            return f"{name} must have shape {shape}, not {np.shape(given)}"
    if isinstance(answer, ScoredAnswer):
        # Within their stated drift, the certificate takes these on trust.
        scores = problem.gram.product(problem.risk.alpha(answer.a) * problem.rows.sign)
        if not np.allclose(answer.scores, scores, rtol=_TOL, atol=_TOL):
            return "scores is not Kβ"
    return None


def _make_cases() -> Iterator[tuple[str, RiskProblem]]:
    """Each formulation on dense and on sparse rows, with uneven weights."""
    random = np.random.default_rng(0)
    X = random.uniform(0.2, 2.0, (_ROWS, _FEATURES)) * (random.random((_ROWS, _FEATURES)) < 0.8)
    weight, noise = random.uniform(0.5, 2.0, _ROWS), random.normal(size=_ROWS)
    plane = X @ random.normal(size=_FEATURES)
    for formulation in _FORMULATIONS:
        targets = plane if isinstance(formulation, F.HardMargin) else plane + noise
        labels = targets > np.median(targets)
        y = {"classification": labels, "regression": targets}.get(formulation.task)
        for form, rows in (("dense", X.copy()), ("sparse", sp.csr_array(X))):
            dataset = local_dataset(formulation.task, rows, y, weight, None)
            yield f"{formulation!r}, {form}", Workspace(dataset.whole()).state_problem(formulation)
