"""A file's lines as text, whatever its compression, encoding and line ends."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.datasets.option_errors import OptionError, spell_options

Line = tuple[int, str]

OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
"""Of compressed files, by suffix. The mode decides between text and bytes."""
# A file's format shows in its first lines: this many, or fewer where they are very long.
_MOST_SAMPLE_LINES, _FEWEST_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 20, 2**16
# A block stays in the processor's cache, unless it then has too few lines to repay the work that
# is done for each of a table's columns.
_SHORTEST_BLOCK, _BLOCK_LINES, _LONGEST_BLOCK = 2**21, 1000, 2**24


class Block(NamedTuple):
    """Whole lines in UTF-8, each ending in a line feed. The first has the number `line`."""

    line: int
    n_lines: int
    text: bytes


def split_lines(blocks: Iterable[Block]) -> Iterator[Line]:
    """The lines that are not blank, each with its number in the file."""
    for block in blocks:
        for number, line in enumerate(io.BytesIO(block.text), block.line):
            if not (text := line.decode()).isspace():
                yield number, text


def peek(
    blocks: Iterator[Block], is_wanted: Callable[[Line], bool] = bool
) -> tuple[list[Line], Iterator[Block]]:
    """A sample of the first lines that are wanted, and all the blocks again."""
    seen: list[Block] = []

    def remember(block: Block) -> Block:
        seen.append(block)
        return block

    sample, size = [], 0
    for line in islice(filter(is_wanted, split_lines(map(remember, blocks))), _MOST_SAMPLE_LINES):
        sample.append(line)
        size += len(line[1])
        if size > _SAMPLE_CHARACTERS and len(sample) >= _FEWEST_SAMPLE_LINES:
            break
    return sample, chain(seen, blocks)


def read_blocks(path: Path | None, encoding: str, skip: int) -> Generator[Block, None, None]:
    """The lines after the first `skip`, from standard input if there is no path."""
    try:
        with _open_text(path, encoding) as stream:
            yield from _cut_blocks(stream, skip)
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
            ". A workbook's name must end in .xlsx, and a compressed file's in .gz, .bz2 or .xz."
            if path
            else ". Standard input takes only text that is not compressed.",
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"The file cannot be read: {reason}.") from error


@contextmanager
def _open_text(path: Path | None, encoding: str) -> Iterator[IO[str]]:
    if path is not None:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as stream:
            yield stream
        return
    wrapper = io.TextIOWrapper(sys.stdin.buffer, encoding)
    try:
        yield wrapper
    finally:
        wrapper.detach()


def _cut_blocks(stream: IO[str], skip: int) -> Iterator[Block]:
    line = 1 + sum(1 for _ in islice(stream, skip))
    while first := stream.readline():
        size = min(max(_BLOCK_LINES * len(first), _SHORTEST_BLOCK), _LONGEST_BLOCK)
        text = "".join([first, stream.read(size), stream.readline()])
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise UnicodeError(f"line {line} holds a NUL character")
        # Files that were joined have a byte-order mark further down.
        if "\ufeff" in text:
            text = re.sub("(?m)^\ufeff+", "", text)
        encoded = (text if text.endswith("\n") else text + "\n").encode()
        # Ten times as fast as `bytes.count`.
        n_lines = int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n")))
        yield Block(line, n_lines, encoded)
        line += n_lines
