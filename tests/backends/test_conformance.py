"""`check_backend` passes the built-in backends and rejects broken adapters."""

import os
import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import Status
from svmkit.backends import Clarabel, Result
from svmkit.backends.coordinate import Coordinate
from svmkit.backends.coordinate.kernel.pairwise import Pairwise
from svmkit.backends.coordinate.linear.methods import OnMultipliers
from svmkit.testing import check_backend
from svmkit.testing.conic import find_conic_faults
from tests.backends.names import ALL_NAMED, FURTHER_SOLVERS
from tests.support import BACKENDS, Tampered, slow

# The others put a solver that conforms behind a front end that does.
NAMED = [slow(name, unless=name in FURTHER_SOLVERS) for name in ALL_NAMED]


@pytest.mark.parametrize("backend", [*BACKENDS, "auto", "coordinate", *NAMED])
def test_built_in_backends_conform(backend):
    check_backend(backend)


def claims(true, false):
    return lambda result: replace(result, status=false) if result.status == true else result


def does(action):
    return lambda result: (action(), result)[1]


BAD_RESULTS = {
    "negated duals": (lambda r: replace(r, z=-r.z), "signs"),
    "reversed duals": (lambda r: replace(r, z=r.z[::-1]), "z is"),
    "doubled duals": (lambda r: replace(r, z=2 * r.z), "z is"),
    "no duals": (lambda r: replace(r, z=None), "z must have shape"),
    "extra duals": (lambda r: replace(r, z=np.r_[r.z, 0.0]), "z must have shape"),
    "a column for x": (lambda r: replace(r, x=r.x[:, None]), "x must have shape"),
    "a rough point": (lambda r: replace(r, x=r.x + 0.01), "no rung"),
    "NaN": (lambda r: replace(r, x=r.x * np.nan), "x is"),
    "never says optimal": (claims(Status.OPTIMAL, Status.FAILED), "run returned failed"),
    "false infeasible": (claims(Status.OPTIMAL, Status.INFEASIBLE), "claims infeasible"),
    "false optimal": (claims(Status.INFEASIBLE, Status.OPTIMAL), "claims optimal"),
    "mixed-up verdicts": (claims(Status.UNBOUNDED, Status.INFEASIBLE), "it is unbounded"),
    "a float for a count": (lambda r: replace(r, iterations=1.5), "iterations must be"),
    "not a result": (lambda r: r.x, "must return a Result"),
    "raises": (lambda r: 1 / 0, "ZeroDivisionError"),
    "prints": (does(lambda: print("iteration 1")), "printed 'iteration 1"),
    "prints from C": (does(lambda: os.write(2, b"notice")), "printed 'notice"),
    "warns": (does(lambda: warnings.warn("old option", stacklevel=1)), "warned: old option"),
}


@pytest.mark.parametrize(("change", "message"), BAD_RESULTS.values(), ids=BAD_RESULTS)
def test_a_bad_result_is_rejected(change, message):
    # `check_backend` lists these faults. It would go on through every case after this one is found.
    assert any(re.search(message, fault) for fault in find_conic_faults(Tampered(change)))


BAD_TRANSLATIONS = {
    "wrong triangle": lambda p: replace(p, P=sp.csr_array(sp.triu(sp.coo_array(p.P)))),
    "transposed A": lambda p: replace(p, A=p.A.T.tocsr()) if len(p.b) == len(p.q) else p,
    "no upper bounds": lambda p: replace(p, ub=np.full(len(p.q), np.inf)),
    "no lower bounds": lambda p: replace(p, lb=np.full(len(p.q), -np.inf)),
    "sense applied twice": lambda p: replace(p, q=-p.q) if p.sense == "max" else p,
}


@pytest.mark.parametrize("change", BAD_TRANSLATIONS.values(), ids=BAD_TRANSLATIONS)
def test_a_bad_translation_is_rejected(change):
    class Mistranslating(Clarabel):
        def run(self, problem, settings, deadline):
            return super().run(change(problem), settings, deadline)

    with pytest.raises(AssertionError, match="run claims"):
        check_backend(Mistranslating())


def test_a_fault_that_solve_repairs_is_still_found():
    rough = Tampered(lambda result: replace(result, x=result.x + 0.01))
    assert svmkit.solve(svmkit.Problem.qp([[1.0]], [-1.0]), rough).status == Status.OPTIMAL
    with pytest.raises(AssertionError, match="no constraints: no rung"):
        check_backend(rough)


def test_printing_at_the_solvers_defaults_is_found():
    class Chatty(Clarabel):
        ladder = ({"verbose": False},)

        def run(self, problem, settings, deadline):
            if "verbose" not in settings:
                print("iteration 1")
            return super().run(problem, settings, deadline)

    with pytest.raises(AssertionError, match="printed"):
        check_backend(Chatty())


def test_a_time_limit_that_breaks_the_call_is_found():
    class Impatient(Clarabel):
        def run(self, problem, settings, deadline):
            if deadline.remaining:
                return Result(Status.FAILED, "unknown option")
            return super().run(problem, settings, deadline)

    with pytest.raises(AssertionError, match="with a time limit"):
        check_backend(Impatient())


@pytest.mark.parametrize("kinds", [{"LP"}, {"LP", "QP"}])
def test_a_backend_is_handed_only_the_kinds_it_declares(kinds):
    seen = set()

    class Narrow(Clarabel):
        def run(self, problem, settings, deadline):
            seen.add(problem.kind)
            return super().run(problem, settings, deadline)

    Narrow.kinds = frozenset(kinds)
    check_backend(Narrow())
    assert seen == kinds


@pytest.mark.parametrize(
    ("kind", "change", "fault"),
    [
        (OnMultipliers, lambda answer: replace(answer, w=-answer.w), "claims optimal"),
        (OnMultipliers, lambda answer: replace(answer, a=answer.a.T), "a must have shape"),
        (OnMultipliers, lambda answer: answer.missing, "run raised AttributeError"),
        (Pairwise, lambda answer: replace(answer, scores=2 * answer.scores), "scores is not"),
    ],
)
def test_a_broken_method_is_rejected(kind, change, fault):
    class Broken(kind):
        def run(self, *arguments):
            yield change(next(super().run(*arguments)))

    class Own(Coordinate):
        methods = (Broken,)

    with pytest.raises(AssertionError, match=fault):
        check_backend(Own())


def test_a_backend_needs_kinds_or_methods():
    class Idle(Coordinate):
        methods = ()

    with pytest.raises(AssertionError, match="without methods, kinds must hold"):
        check_backend(Idle())
