"""The reference lists every public name, once."""

import re
from collections import Counter
from importlib import import_module
from inspect import ismodule
from pathlib import Path
from pkgutil import resolve_name

import pytest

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
