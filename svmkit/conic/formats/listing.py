"""The labels and entries that the writers of MPS and CBF files list."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

import scipy.sparse as sp

from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block

# With an index, this fits the readers of MPS (Clp's names end at 160 characters) and a line of CBF.
_LONGEST_LABEL = 128
# A Python number takes four times the memory of an array's, so only so many exist at a time.
_CHUNK = 2**14


def label_blocks(blocks: Sequence[Block]) -> list[str]:
    """A distinct word of ASCII for each block: its name, percent-encoded as in a URL.

    A label that is too long, or taken, is cut and ends in @ and the block's position. No other
    label can equal it, since an @ in a name is encoded.
    """
    labels: dict[str, None] = {}
    for position, block in enumerate(blocks):
        label = quote(str(block.name), safe="", errors="surrogatepass")
        if len(label) > _LONGEST_LABEL or label in labels:
            label = f"{label[:_LONGEST_LABEL]}@{position}"
        labels[label] = None
    return list(labels)


def list_nonzeros(M: Matrix) -> tuple[Array, Array, Array]:
    """(rows, columns, values), row by row. No place comes twice, which both formats forbid."""
    M = sp.csr_array(M, copy=True)
    M.sum_duplicates()
    M.eliminate_zeros()
    entries = M.tocoo(copy=False)
    return entries.row, entries.col, entries.data


def zip_numbers(*arrays: Array) -> Iterator[tuple[Any, ...]]:
    """`zip`, giving Python's numbers, which print as the shortest text that reads back exactly."""
    for start in range(0, len(arrays[0]), _CHUNK):
        yield from zip(*(array[start : start + _CHUNK].tolist() for array in arrays), strict=True)
