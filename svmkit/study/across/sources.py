"""The data sets of a study, from whichever form each was given in."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from svmkit.base.atomic import FilePath
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.types import Features, Targets
from svmkit.data.given.side import SideLike
from svmkit.datasets.data import Data
from svmkit.datasets.loading import read
from svmkit.datasets.option_errors import OptionError

# The values of a dict are those of `Source`, which differ in type.
SourceLike: TypeAlias = FilePath | Data | tuple[Features, Targets] | Mapping[str, Any]
Sources: TypeAlias = Mapping[str, SourceLike] | Iterable[FilePath]


class Source(NamedTuple):
    X: Features
    y: Targets
    sample_weight: Targets | None = None
    groups: Targets | None = None
    side: SideLike = None
    unscaled: Sequence[int] = ()


def name_sources(datasets: Sources) -> dict[str, SourceLike]:
    if isinstance(datasets, str | os.PathLike):
        datasets = [datasets]
    named: dict[str, SourceLike]
    if isinstance(datasets, Mapping):
        named, count = {str(name): source for name, source in datasets.items()}, len(datasets)
    else:
        paths = list(datasets) if isinstance(datasets, Iterable) else [datasets]
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise DataError('datasets must list files, or name each one, as in {"heart": (X, y)}.')
        # Two paths may lead to one file.
        distinct = {os.path.realpath(path): path for path in paths}.values()
        named, count = {Path(path).name: path for path in distinct}, len(paths)
        if len(named) < len(distinct):
            named = {os.fspath(path): path for path in distinct}
    if len(named) < count:
        raise DataError("A data set is given twice, and would count twice in the tests.")
    if not named:
        raise DataError("datasets is empty; give at least one.")
    return named


def read_source(source: SourceLike, method: object, impute: str | None) -> Source:
    """A file is read for the task of `method`."""
    if isinstance(source, str | os.PathLike):
        try:
            data = read(source, formulation=method, impute=impute)
        except OptionError as error:
            advice = " Give such options to svmkit.datasets.read, and pass its result as the data."
            raise OptionError(error.message, advice if error.options else "") from None
        for note in data.notes:
            warnings.warn(f"{source}: {note}", stacklevel=4)
        source = data
    if isinstance(source, Data):
        indicators = source.layout.indicators
        return Source(
            source.X, source.targets, source.weight, source.groups, source.side, indicators
        )
    if isinstance(source, Mapping) and {"X", "y"} <= source.keys():
        for key in source:
            check_choice("key", key, Source._fields)
        return Source(**source)
    if isinstance(source, tuple | list) and len(source) == 2:
        return Source(*source)
    raise DataError(
        f"It must be a pair (X, y), a file, or a dict with X and y, not {source!r:.60}."
    )
