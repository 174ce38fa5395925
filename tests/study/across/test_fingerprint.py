"""A fingerprint changes with all that could change a fit, and with nothing else."""

import copy
import functools
import io
import pickle
import sys
import textwrap
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.stats import loguniform
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import svmkit
from svmkit.formulations import Bounds, L1Norm, Regularized, SoftMargin, SquaredHinge
from svmkit.study.across.fingerprint import fingerprint
from tests.support import blobs, run_python

HELPERS = """
SHIFT = 0.25
def shift(): return SHIFT
def inner(): return 31
def unused(): return 41
def add(): return 37
"""
MODULES = {"helpers_of_mine": HELPERS, "settings_of_mine": "EARLY, LATE = 1, 29"}
SOURCE = """
import functools, re
from dataclasses import dataclass
import cvxpy as cp
import numpy as np
import svmkit
from svmkit.formulations import Composed, Hinge, Parts, SoftMargin, SquaredL2Norm
import helpers_of_mine, settings_of_mine

MARGIN, NAMES, TABLE = 1.5, {"a", "b", "c"}, np.full(2000, 7.0)
CALLS, COUNTS, total, PATTERN = [], {"fits": 0}, 0, re.compile("x+")

class Settings:
    power = 2

@functools.cache
def weigh(depth=3):
    return weigh(depth - 1) if depth else sum(TABLE[k] for k in range(2)) * len(NAMES)

def make(factor):
    return lambda: factor
closed, partial = make(11), functools.partial(make, factor=13)
functools.update_wrapper(partial, make, ["__name__"])

def read(settings): return settings.LATE
def extra(): return helpers_of_mine.add() + settings_of_mine.EARLY + read(settings_of_mine)

@svmkit.from_cvxpy
def Written(X, y, w, b, C=1.0, costs=np.ones(2000)):
    global total
    from helpers_of_mine import inner
    CALLS.append(C)
    COUNTS["fits"] += 1
    total += 1
    loss = cp.pos(MARGIN + helpers_of_mine.shift() - cp.multiply(y, X @ w + b))
    size = extra() * weigh()
    size += closed() + partial()() + inner() + Settings.power + len(PATTERN.pattern)
    return cp.Problem(cp.Minimize(size * cp.sum_squares(w) + C * cp.sum(loss)))

@dataclass(frozen=True)
class OfParts(Composed):
    C: float = 1.0
    @property
    def cost(self): return self.C * 17
    def parts(self, totals): return Parts(SquaredL2Norm(), Hinge(self.cost))

class Base:
    def cost(self): return 19 * self.C

class OnlyBuilds(Base):
    def __init__(self, C=1.0): self.C = C
    def build(self, X, y): return SoftMargin(self.cost()).build(X, y)

def kernel(X, Z): return (X @ Z.T + 23) ** 2

methods = [Written(), OfParts(), OnlyBuilds(), SoftMargin(kernel=kernel)]
"""


@pytest.fixture
def define(monkeypatch):
    def define(old="", new=""):
        for name, text in (*MODULES.items(), ("mine", SOURCE)):
            monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
            exec(text.replace(old, new) if old else text, vars(module))
        return module.methods

    return define


def digest_each(methods):
    return [fingerprint(method) for method in methods]


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("cp.sum(loss)", "cp.max(loss)", 0),
        ("b, C=1.0", "b, C=2.0", 0),
        ("1.5,", "1.25,", 0),
        ('"c"}', '"d"}', 0),
        ("7.0)", "7.0); TABLE[1000] = 8", 0),
        ("np.ones(2000)", "1.0 * (np.arange(2000) != 1000)", 0),
        ("depth=3", "depth=4", 0),
        ("range(2)", "range(3)", 0),
        ("make(11)", "make(12)", 0),
        ("factor=13", "factor=14", 0),
        ("power = 2", "power = 3", 0),
        ("x+", "x*", 0),
        ("SHIFT = 0.25", "SHIFT = 0.5", 0),
        ("return 31", "return 32", 0),
        ("from_cvxpy", "from_cvxpy(task='regression')", 0),
        ("return 37", "return 38", 0),
        ("1, 29", "1, 30", 0),
        ("* 17", "* 18", 1),
        ("return 19", "return 20", 2),
        ("self, C=1.0", "self, C=3.0", 2),
        ("+ 23", "+ 24", 3),
    ],
)
def test_a_change_shows_in_the_formulation_that_depends_on_it_alone(define, old, new, changed):
    before = digest_each(define())
    after = digest_each(define(old, new))
    assert [k for k in range(4) if before[k] != after[k]] == [changed]


@pytest.mark.parametrize(
    ("old", "new"), [("import svmkit\n", "import svmkit\n\n# Moved.\nOTHER = 1\n"), ("41", "42")]
)
def test_comments_and_unrelated_code_do_not_count(define, old, new):
    assert digest_each(define()) == digest_each(define(old, new))


HIDING_PLACES = {
    "a registered function": """
        @functools.singledispatch
        def method(x): return 0
        method.register(int, lambda x: 101)
    """,
    "a ufunc": "method = np.frompyfunc(lambda x: x + 101, 1, 1)",
    "a text in memory": "method = io.StringIO('101')",
    "an attribute kept from pickle": """
        class Shy:
            def __getstate__(self): return {}
        method = Shy()
        method.cost = 101
    """,
    "a metaclass": """
        class Meta(type): cost = 101
        class method(metaclass=Meta): pass
    """,
    "a setter": """
        class method:
            cost = property(lambda self: self.c, lambda self, c: setattr(self, "c", 101 * c))
    """,
    "a module beside the imported one": """
        def method():
            import own.first
            return own.second.COST
    """,
    "a module imported by a call": "def method(): return import_module('own.second').COST",
    "a query": """
        CUT = 101
        def method(frame): return frame.query("x < @CUT")
    """,
    "a query that is a parameter": """
        CUT = 101
        def select(frame, text): return frame.query(text)
        method = functools.partial(select, text="x < @CUT")
    """,
    "a query that is put together": """
        CUT2 = 101
        def method(frame, k=2): return frame.query(f"x < @CUT{k}")
    """,
    "an expression for a library to evaluate": """
        numexpr, CUT = type(io)("numexpr"), 101
        def method(x): return numexpr.evaluate("x < CUT")
    """,
    "the function's own module": """
        import sys
        CUT = 101
        def method(): return sys.modules[__name__].CUT
    """,
    "a helper in an installed package": "from installed.first import method",
}
PACKAGE = {
    "__init__": "from . import second",
    "first": "from .second import COST\ndef method(): return COST",
    "second": "COST = 101",
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_change_shows_wherever_it_lies(place, tmp_path, monkeypatch):
    def digest(folder, number):
        for package in (folder / "own", folder / "site-packages" / "installed"):
            package.mkdir(parents=True)
            monkeypatch.syspath_prepend(package.parent)
            for name, text in PACKAGE.items():
                (package / f"{name}.py").write_text(text.replace("101", number))
        scope = {"functools": functools, "io": io, "np": np, "import_module": import_module}
        scope["__name__"] = "__main__"
        try:
            exec(textwrap.dedent(HIDING_PLACES[place]).replace("101", number), scope)
            return fingerprint(scope["method"])
        finally:
            for name in [
                name for name in sys.modules if name.split(".")[0] in ("own", "installed")
            ]:
                del sys.modules[name]

    first = digest(tmp_path / "first", "101")
    assert first == digest(tmp_path / "same", "101") != digest(tmp_path / "changed", "102")


def test_a_query_depends_only_on_the_globals_that_it_names():
    def digest(started):
        scope = {"__name__": "__main__", "CUT": 1, "started": started}
        exec("def method(frame): return frame.query('x < @CUT')", scope)
        return fingerprint(scope["method"])

    assert digest(1.0) == digest(2.0)


def test_fitting_copying_and_logging_change_nothing(define):
    methods = define()
    before = digest_each(methods)
    for method in methods:
        svmkit.fit(copy.deepcopy(method), *blobs())
    assert sys.modules["mine"].CALLS
    assert digest_each(methods) == before == digest_each(pickle.loads(pickle.dumps(methods)))


def test_it_is_the_same_in_another_process(define, tmp_path):
    for name, text in MODULES.items():
        (tmp_path / f"{name}.py").write_text(text)
    ending = """
        from sklearn.svm import SVC
        from svmkit.study.across.fingerprint import fingerprint
        open("digest", "w").write(fingerprint([methods, SVC()]))
    """
    run_python(SOURCE + textwrap.dedent(ending), cwd=tmp_path, path=Path(__file__).parents[3])
    assert (tmp_path / "digest").read_text() == fingerprint([define(), SVC()])


def test_values_that_print_alike_differ():
    long, other = np.ones(5000), np.ones(5000)
    other[2500] += 1e-15
    values = [
        *(Regularized(L1Norm(weights), SquaredHinge()) for weights in (long, other)),
        *(SoftMargin(constraints=Bounds(ub=weights)) for weights in (long, other)),
        *(sp.csr_array(weights[None]) for weights in (long, other)),
        *(pd.Series(weights) for weights in (long, other)),
        *(make_pipeline(FunctionTransformer(f), SVC()) for f in (np.sin, np.cos, lambda X: X)),
        *(pd.Series(pd.Categorical(["a", "b"], order, True)) for order in (["a", "b"], ["b", "a"])),
        *(np.random.RandomState(seed) for seed in (0, 1)),
        *(long.reshape(50, 100), long.astype(np.float32), np.array(["1"]), np.array([1], object)),
        *(1, 1.0, True, "1", (1,), [1], SVC(), SVC(C=2)),
    ]
    assert len(set(digest_each(values))) == len(values)


def test_the_layout_of_an_array_does_not_count():
    X = blobs()[0]
    assert fingerprint(X) == fingerprint(np.asfortranarray(X))
    assert fingerprint(sp.csr_array(X)) == fingerprint(sp.csr_array(sp.coo_array(X)))


def test_a_distribution_counts_by_its_parameters_and_any_generator_of_its_own():
    before, seeded = fingerprint(loguniform(1, 2)), loguniform(1, 2)
    loguniform(1, 2).rvs()
    seeded.random_state = 0
    assert before == fingerprint(loguniform(1, 2))
    assert before not in (fingerprint(loguniform(1, 3)), fingerprint(seeded))


def test_a_state_that_cannot_be_read_matches_nothing():
    numbers = (k for k in range(3))
    assert fingerprint(numbers) != fingerprint(numbers)
