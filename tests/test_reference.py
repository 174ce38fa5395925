"""The reference lists every public name once, from a docstring that is full and true."""

import ast
import doctest
import re
import sys
from collections import Counter
from functools import cache
from importlib import import_module
from inspect import getdoc, getsource, isclass, isfunction, ismodule, signature
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from textwrap import dedent

import matplotlib
import pytest
from matplotlib import pyplot

import svmkit

PAGES = sorted((Path(__file__).parents[1] / "docs" / "reference").glob("*.md"))
# An entry is generated from a docstring, or is a heading for a name from another library.
ENTRY = re.compile(r"^(?:::: |## `)(svmkit\.[\w.]+)`?$", re.MULTILINE)
LISTED = [name for page in PAGES for name in ENTRY.findall(page.read_text(encoding="utf-8"))]
MODULES = [
    "svmkit",
    "svmkit.backends",
    "svmkit.datasets",
    "svmkit.formulations",
    "svmkit.kernels",
    "svmkit.model",
    "svmkit.plots",
    "svmkit.rules",
    "svmkit.svm",
    "svmkit.testing",
]


def find_public_names(module):
    """Those in `__all__`, or else those that the module defines or imports as `name as name`."""
    if hasattr(module, "__all__"):
        return module.__all__
    source = Path(module.__file__).read_text(encoding="utf-8")
    defined = re.findall(r"^(?:class |def )?([A-Za-z]\w*)(?:\(|:| =)", source, re.MULTILINE)
    return defined + re.findall(r"import (\w+) as \1$", source, re.MULTILINE)


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_is_listed(name):
    module = import_module(name)
    # An object with two names, such as ProblemBuilder, needs only one entry.
    listed = {id(resolve_name(each)) for each in LISTED} | {id(import_module(m)) for m in MODULES}
    public = find_public_names(module)
    assert public
    assert [each for each in public if id(getattr(module, each)) not in listed] == []


def test_every_module_that_svmkit_offers_is_checked():
    offered = [getattr(svmkit, name) for name in find_public_names(svmkit)]
    assert {each.__name__ for each in offered if ismodule(each)} <= set(MODULES)


def test_nothing_is_listed_twice():
    counts = Counter(id(resolve_name(name)) for name in LISTED)
    assert [name for name in LISTED if counts[id(resolve_name(name))] > 1] == []


def is_svmkits(item):
    return (isclass(item) or isfunction(item)) and item.__module__.partition(".")[0] == "svmkit"


@cache
def parse_module(name):
    return ast.parse(getsource(sys.modules[name]))


def find_definition(item):
    """From the source, since a dataclass makes up a `__doc__` and an attribute keeps none."""
    nodes = parse_module(item.__module__).body
    return [node for node in nodes if getattr(node, "name", None) == item.__name__][-1]


def find_bases(kind):
    """The definitions of the class and of its bases in svmkit."""
    return [find_definition(base) for base in kind.__mro__ if is_svmkits(base)]


def list_defined(statement):
    """The public names that a statement gives to a method, a property, a field or a constant."""
    if isinstance(statement, ast.FunctionDef):
        names = [statement.name]
    else:
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        names = [target.id for target in targets if isinstance(target, ast.Name)]
    return [name for name in names if not name.startswith("_")]


def list_described(node):
    """The names in a class or a module that have a docstring, or an entry in the class's."""
    doc = ast.get_docstring(node) or ""
    names = [*list_entries(doc, "Args"), *list_entries(doc, "Attributes")]
    for statement, following in pairwise([*node.body, None]):
        if isinstance(statement, ast.FunctionDef):
            has_docstring = bool(ast.get_docstring(statement))
        else:
            has_docstring = isinstance(following, ast.Expr)
        names += list_defined(statement) if has_docstring else []
    return names


def list_entries(doc, section):
    """The sorted names under a heading such as "Args:"."""
    found = re.search(rf"^{section}:\n((?: .*\n?)+)", doc, re.MULTILINE)
    lines = dedent(found[1]).splitlines() if found else []
    return sorted(line.partition(":")[0].lstrip("*") for line in lines if line[0] != " ")


def list_parameters(item):
    return sorted(signature(item).parameters.keys() - {"self"})


OWN = {name: item for name in LISTED if is_svmkits(item := resolve_name(name))}
CLASSES = [name for name, item in OWN.items() if isclass(item)]
METHODS = {
    f"{base.__name__}.{name}": getattr(base, name)
    for kind in CLASSES
    for base in filter(is_svmkits, OWN[kind].__mro__)
    for name in list_described(find_definition(base))
    if name in vars(base) and callable(getattr(base, name))
}
EXAMPLES = {name: item for name, item in (OWN | METHODS).items() if ">>>" in (item.__doc__ or "")}


@pytest.mark.parametrize("name", OWN)
def test_a_public_name_has_an_example_and_describes_its_parameters(name):
    item = OWN[name]
    doc = ast.get_docstring(find_definition(item)) or ""
    assert "\nExamples:\n    >>> " in doc
    arguments = list_entries(doc, "Args")
    # Users make no errors and no results, so those describe their attributes instead.
    is_only_received = isclass(item) and (issubclass(item, Exception) or "\nAttributes:\n" in doc)
    if arguments or not is_only_received:
        assert arguments == list_parameters(item)
    if isfunction(item) and item.__annotations__["return"] not in (None, "None"):
        assert "\nReturns:\n" in doc


@pytest.mark.parametrize("name", CLASSES)
def test_every_member_is_described_by_its_class_or_a_base(name):
    bases = find_bases(OWN[name])
    members = {each for base in bases for line in base.body for each in list_defined(line)}
    assert members - {each for base in bases for each in list_described(base)} == set()


def test_a_method_that_describes_its_parameters_names_exactly_those():
    described = {name: list_entries(getdoc(method), "Args") for name, method in METHODS.items()}
    described = {name: arguments for name, arguments in described.items() if arguments}
    assert described
    assert described == {name: list_parameters(METHODS[name]) for name in described}


def test_every_module_and_constant_has_a_docstring():
    assert [name for name in MODULES if not import_module(name).__doc__] == []
    constants = [name for name in LISTED if not isfunction(resolve_name(name))]
    constants = [name for name in constants if not isclass(resolve_name(name))]
    assert constants
    for package, _, name in (each.rpartition(".") for each in constants):
        sources = [each for each in sys.modules if each.startswith(package)]
        assert any(name in list_described(parse_module(each)) for each in sources), name


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_by_itself_and_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    doc, report = getdoc(EXAMPLES[name]), []
    example = doctest.DocTestParser().get_doctest(doc, {"__name__": "__main__"}, name, None, 0)
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    pyplot.close("all")
    assert outcome.attempted
    assert not outcome.failed, "".join(report)
