"""Objects from a user's Python file, named as `path/to/file.py:Name`.

The file is imported as a module below this one, `<this module>.<folder>.<file>`, with both parts
quoted. So its name can clash with no other module's, and a worker process that is sent one of its
objects finds the file from the module's name alone.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from urllib.parse import quote, unquote

from svmkit.base.errors import DataError

# Python looks for modules only below a package, and this attribute is what makes one.
__path__: list[str] = []

# The path ends at ".py", not at the first colon, which may follow a drive letter.
_REFERENCE = re.compile(r"(?P<path>.+?\.py)\s*(?::(?P<rest>.*))?", re.IGNORECASE | re.DOTALL)
_folders: set[Path] = set()


def split_reference(text: str) -> tuple[Path, str] | None:
    """The file and what follows its colon, or None if the text names no Python file."""
    match = _REFERENCE.fullmatch(text.strip())
    if match is None:
        return None
    return Path(os.path.expanduser(match["path"])), (match["rest"] or "").strip()


def load_object(path: Path, name: str) -> object:
    """What the file calls `name`. As with `import`, a file runs once in each process."""
    if not path.is_file():
        raise DataError(f"{path}: No such file.")
    file = path.resolve()
    with explain_exceptions(f"{path} cannot be loaded"):
        module = import_module(f"{__name__}.{_quote(str(file.parent))}.{_quote(file.name)}")
    if not hasattr(module, name):
        fault = f"{path} has no {name!r}" if name else f"Say what to take, as in {path}:Name"
        raise DataError(f"{fault}. It defines: {', '.join(_list_names(module)) or 'nothing'}.")
    return getattr(module, name)


@contextmanager
def explain_exceptions(context: str) -> Iterator[None]:
    """Turn whatever a user's code raises into a DataError that says where."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise DataError(f"{context}: {describe_exception(error)}") from error


def describe_exception(error: BaseException) -> str:
    place = locate_exception(error)
    return f"{type(error).__name__}: {error}" + (f" ({place})" if place else "")


def locate_exception(error: BaseException) -> str | None:
    """The last line of a user's file, or of one beside it, that the exception passed through."""
    places = [
        f"{file.name}, line {line}"
        for frame, line in walk_tb(error.__traceback__)
        if (file := Path(frame.f_code.co_filename)).parent in _folders
    ]
    return places[-1] if places else None


def _list_names(module: ModuleType) -> list[str]:
    """The file's own classes and functions, and any formulation objects."""
    return [
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__
        or (hasattr(type(value), "build") and not isinstance(value, type))
    ]


def _quote(text: str) -> str:
    return quote(text, errors="surrogateescape").replace(".", "%2E")


class _Finder:
    """Reads the folder and the file back from a module's name."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith(f"{__name__}."):
            return None
        parts = name.removeprefix(f"{__name__}.").split(".")
        place = Path(*(unquote(part, errors="surrogateescape") for part in parts))
        if len(parts) == 1 and place.is_absolute():
            folder = ModuleSpec(name, None, is_package=True)
            folder.submodule_search_locations = [str(place)]
            return folder
        if len(parts) == 2 and place.is_file() and place.suffix:
            return spec_from_file_location(name, place, loader=_Loader(name, str(place)))
        return None


class _Loader(SourceFileLoader):
    """Runs a file so that it can import its siblings, as a script can."""

    def exec_module(self, module: ModuleType) -> None:
        folder = Path(self.path).parent
        _forget_namesakes(folder)
        _folders.add(folder)
        sys.path.insert(0, str(folder))
        try:
            # Standard output may be carrying JSON.
            with redirect_stdout(sys.stderr):
                exec(self.source_to_code(self.get_data(self.path), self.path), vars(module))
        finally:
            # Last from now on: later imports still find a sibling, but none hides a library.
            sys.path.remove(str(folder))
            if str(folder) not in sys.path:
                sys.path.append(str(folder))


def _forget_namesakes(folder: Path) -> None:
    """Otherwise a file would be given another folder's `helper.py` in the place of its own."""
    for sibling in folder.glob("*.py"):
        origin = getattr(sys.modules.get(sibling.stem), "__file__", None)
        if origin and Path(origin).parent in _folders - {folder}:
            del sys.modules[sibling.stem]


sys.meta_path.insert(0, _Finder())
