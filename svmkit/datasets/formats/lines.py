"""A file's lines as text, whatever its compression, encoding and line ends."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from svmkit.base.errors import DataError
from svmkit.datasets.option_errors import OptionError, spell_options

Line = tuple[int, str]

OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
"""Of compressed files, by suffix. The mode decides between text and bytes."""
# A file's format shows in its first lines: this many, or fewer where they are very long.
_MOST_SAMPLE_LINES, _FEWEST_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 20, 2**20


def peek(lines: Iterable[Line]) -> tuple[list[Line], Iterator[Line]]:
    """A sample of the first lines, and all the lines again."""
    rest, sample, size = iter(lines), [], 0
    for line in islice(rest, _MOST_SAMPLE_LINES):
        sample.append(line)
        size += len(line[1])
        if size > _SAMPLE_CHARACTERS and len(sample) >= _FEWEST_SAMPLE_LINES:
            break
    return sample, chain(sample, rest)


def read_lines(path: Path, encoding: str, skip: int) -> Generator[Line, None, None]:
    """The lines after the first `skip` that are not blank, each with its number in the file."""
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as stream:
            for number, line in islice(enumerate(stream, 1), skip, None):
                if "\0" in line:
                    raise UnicodeError(f"line {number} holds a NUL character")
                if (text := line.lstrip("\ufeff")).strip():
                    yield number, text
    except LookupError:
        raise OptionError(
            spell_options(encoding=encoding), " is unknown. Try cp1252 or utf-16."
        ) from None
    except UnicodeError as error:
        raise OptionError(
            f"The file is not {encoding} text ({getattr(error, 'reason', error)}). Name its "
            "encoding, such as ",
            spell_options(encoding="cp1252"),
            " or ",
            spell_options(encoding="utf-16"),
            ". A workbook must first be "
            "saved as CSV, and a compressed file's name must end in .gz, .bz2 or .xz.",
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"The file cannot be read: {reason}.") from error
