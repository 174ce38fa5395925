"""The container of a model file: a ZIP archive of one JSON document and NumPy arrays."""

import io
import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import IO, Any, TypeVar, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy

from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Matrix
from svmkit.model.storage.document import Json

T = TypeVar("T")

DOCUMENT = "model.json"
MORE_MEMORY = "Load it where there is more memory."

# Deflate spends at least two bits on a run of 258 bytes.
_LARGEST_DEFLATE_RATIO = 1032
# Names and numbers shrink some tenfold. Only long runs of the same bytes shrink by more than this.
_PLAUSIBLE_RATIO = 100
_ALWAYS_PLAUSIBLE = 2**22
# In formats 1 and 2 a binary model has at least four arrays, and a record of a few kilobytes.
_DOCUMENT_BYTES_PER_ARRAY = 2**10
# What a byte of JSON can take as Python objects.
_PARSED_BYTES = 30
# What a record, list or array takes that stands in a column, where it may need only two bytes.
_ITEM_BYTES = 250
# NumPy's header for a plain array takes 128 bytes.
_LONGEST_HEADER = 2**10
_READ_BYTES, _WRITTEN_BYTES = 2**20, 2**16


class Unpacked(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """An array to store without compression, since nothing in the file vouches for its size."""


class InColumns(list[T]):
    """Alike records, to store key by key. A member for each of their arrays would outweigh them.

    Writing empties the list, so that the records and the document's text never take memory at once.
    """


def write_archive(stream: IO[bytes], document: dict[str, object]) -> None:
    """Write a tree of JSON values, arrays, CSR matrices and floats that need not be finite."""
    with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        text = bytearray()
        # `json.dumps` would hold a string for each value.
        for piece in json.JSONEncoder(allow_nan=False).iterencode(_write_arrays(document, archive)):
            text += piece.encode()
        # Very repetitive names would make a document that `read_json` refuses.
        is_plausible = len(text) <= bound_unpacked_size(len(zlib.compress(text, 1)))
        archive.writestr(DOCUMENT, text, ZIP_DEFLATED if is_plausible else ZIP_STORED)


def _write_arrays(value: object, archive: ZipFile) -> Json:
    if isinstance(value, dict):
        return {key: _write_arrays(item, archive) for key, item in value.items()}
    if isinstance(value, InColumns):
        records, value[:] = list(value), []
        return _write_column(records, archive)
    if isinstance(value, list | tuple):
        return [_write_arrays(item, archive) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if sp.issparse(value):
        matrix = sp.csr_array(value)
        parts = [matrix.data, matrix.indices, matrix.indptr, matrix.shape]
        return {"$csr": _write_arrays(parts, archive)}
    if not hasattr(value, "__array__"):
        return cast(Json, value)
    return _write_member([np.asanyarray(value)], archive)


def _write_column(items: list[Any], archive: ZipFile) -> Json:
    """A list of alike items, in one of the forms that `read_headers` makes a list of again."""
    if len(items) < 2:
        return _write_arrays(items, archive)
    if all(isinstance(item, dict) and item and item.keys() == items[0].keys() for item in items):
        columns = {key: _write_column([item[key] for item in items], archive) for key in items[0]}
        return {"$records": columns}
    if all(isinstance(item, list | tuple) for item in items):
        joined = _write_column(list(chain.from_iterable(items)), archive)
        return {"$lists": [joined, list(map(len, items))]}
    given = [item for item in items if item is not None]
    are_vectors = all(isinstance(item, np.ndarray) and item.ndim == 1 for item in given)
    if are_vectors and len({item.dtype for item in given}) == 1:
        lengths = [None if item is None else len(item) for item in items]
        return {"$vectors": [_write_member(given, archive), lengths]}
    return _write_arrays(items, archive)


def _write_member(arrays: Sequence[Array], archive: ZipFile) -> Json:
    """One array, or vectors end to end. `np.save` would copy up to 16 MB at a time."""
    first, name = arrays[0], f"{len(archive.filelist)}.npy"
    if first.dtype.hasobject:
        raise ValueError("An array of Python objects cannot be saved.")
    header = npy.header_data_from_array_1_0(first)
    if len(arrays) > 1:
        header["shape"] = (sum(map(len, arrays)),)
    step = _WRITTEN_BYTES // max(first.itemsize, 1) + 1
    # A bare ZipInfo is stored as it is.
    entry = ZipInfo(name) if isinstance(first, Unpacked) else name
    with archive.open(entry, "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, header)
        for array in arrays:
            entries = np.asarray(array).ravel("A")
            for start in range(0, len(entries), step):
                member.write(entries[start : start + step].tobytes())
    return {"$array": name}


def bound_unpacked_size(packed_size: float) -> float:
    """The most bytes that content may unpack to, if nothing else in the model calls for more."""
    return _ALWAYS_PLAUSIBLE + _PLAUSIBLE_RATIO * packed_size


@dataclass(eq=False)
class StoredArray:
    """An array of which only the header has been read."""

    archive: ZipFile
    member: ZipInfo
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[np.generic]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def packed_size(self) -> float:
        return self.member.compress_size

    def read(self) -> Array:
        return self._content

    @cached_property
    def _content(self) -> Array:
        content = np.empty(self.nbytes, np.uint8)
        with self.archive.open(self.member) as stream:
            stream.read(self.member.file_size - self.nbytes)
            # Reading a member to its end is what verifies its checksum.
            for start in range(0, self.nbytes, _READ_BYTES):
                part = content[start : start + _READ_BYTES]
                part[:] = np.frombuffer(stream.read(len(part)), np.uint8).reshape(len(part))
        return np.ndarray(self.shape, self.dtype, content, order="F" if self.fortran_order else "C")


@dataclass(eq=False)
class _StoredRun(StoredArray):
    """The entries of the vector `whole` from `start` on."""

    whole: StoredArray
    start: int

    @property
    def packed_size(self) -> float:
        return self.whole.packed_size * self.size / max(self.whole.size, 1)

    def read(self) -> Array:
        return self.whole.read()[self.start : self.start + self.size]


@dataclass(eq=False)
class StoredMatrix:
    """A CSR matrix of which only the headers have been read."""

    data: StoredArray
    indices: StoredArray
    indptr: StoredArray
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        rows, columns = self.shape
        if not (
            self.indptr.shape == (rows + 1,)
            and self.data.shape == self.indices.shape == (self.data.size,)
            and self.data.size <= rows * columns
        ):
            raise ValueError(f"a sparse matrix of shape {self.shape} does not fit its arrays")

    def read(self) -> Matrix:
        indptr = self.indptr.read()
        if indptr[-1] != self.data.size:
            raise ValueError("a sparse matrix has other entries than its rows call for")
        matrix = sp.csr_array((self.data.read(), self.indices.read(), indptr), shape=self.shape)
        # SciPy's products trust the indices, and would read out of bounds.
        matrix.check_format(full_check=True)
        return matrix


def read_json(archive: ZipFile, archive_size: int) -> dict[str, Json]:
    """The JSON document, with its arrays still to be found by `read_headers`."""
    _check_directory(archive, archive_size)
    member = archive.getinfo(DOCUMENT)
    records = _DOCUMENT_BYTES_PER_ARRAY * len(archive.filelist)
    if member.file_size > records + bound_unpacked_size(member.compress_size):
        raise ValueError(
            f"{DOCUMENT} would unpack from {member.compress_size:,} to {member.file_size:,} bytes"
        )
    require_memory(_PARSED_BYTES * member.file_size, "This model file's document", MORE_MEMORY)
    with archive.open(member) as stream:
        # Given no size, zipfile inflates all that is there before it cuts it to the declared size.
        content: dict[str, Json] = json.loads(stream.read(member.file_size))
    return content


def _check_directory(archive: ZipFile, archive_size: int) -> None:
    for member in archive.filelist:
        # zipfile cannot limit what the other methods unpack.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError(f"{member.filename} is compressed by another method than deflate")
        if member.file_size > _LARGEST_DEFLATE_RATIO * member.compress_size:
            raise ValueError(f"{member.filename} declares more bytes than it can hold")
    if sum(member.compress_size for member in archive.filelist) > archive_size:
        raise ValueError("the members declare more bytes than the file has")


def read_headers(document: Json, archive: ZipFile) -> tuple[object, list[StoredArray]]:
    """The document with a `StoredArray` or `StoredMatrix` for each array, and all the arrays."""
    reader = _HeaderReader(archive)
    return reader.resolve(document), list(chain.from_iterable(reader.arrays.values()))


class _HeaderReader:
    def __init__(self, archive: ZipFile) -> None:
        self.archive, self.n_items = archive, 0
        self.arrays: dict[str, list[StoredArray]] = {}
        """For each member, its array or the vectors that it holds end to end."""

    def resolve(self, value: Json) -> Any:
        match value:
            case {"$float": str(text)}:
                return float(text)
            case {"$array": str(name)}:
                if name in self.arrays:
                    raise ValueError(f"the array {name} is named more than once")
                self.arrays[name] = [_read_header(self.archive, self.archive.getinfo(name))]
                return self.arrays[name][0]
            case {"$csr": parts}:
                data, indices, indptr, shape = self.resolve(parts)
                return StoredMatrix(data, indices, indptr, tuple(shape))
            case {"$records": dict(packed)}:
                columns = [self.resolve(column) for column in packed.values()]
                self._count_items(len(columns[0]))
                return [dict(zip(packed, row, strict=True)) for row in zip(*columns, strict=True)]
            case {"$lists": parts}:
                joined, lengths = self.resolve(parts)
                self._check_lengths(lengths, (len(joined),))
                items = iter(joined)
                return [list(islice(items, length)) for length in lengths]
            case {"$vectors": parts}:
                return self._split_vector(*self.resolve(parts))
            case dict():
                return {key: self.resolve(item) for key, item in value.items()}
            case list():
                return [self.resolve(item) for item in value]
        return value

    def _split_vector(self, whole: StoredArray, lengths: list[int | None]) -> list[object]:
        given = [length for length in lengths if length is not None]
        self._check_lengths(given, whole.shape)
        runs: list[StoredArray] = [
            _StoredRun(self.archive, whole.member, (length,), False, whole.dtype, whole, start)
            for length, start in zip(given, accumulate(given, initial=0), strict=False)
        ]
        self.arrays[whole.member.filename], found = runs, iter(runs)
        return [None if length is None else next(found) for length in lengths]

    def _check_lengths(self, lengths: list[int], shape: tuple[int, ...]) -> None:
        if not all(type(n) is int and n >= 0 for n in lengths) or (sum(lengths),) != shape:
            raise ValueError(f"a column of shape {shape} does not fit the lengths of its items")
        self._count_items(len(lengths))

    def _count_items(self, count: int) -> None:
        """Columns within columns could make many items of each value that the document spells."""
        self.n_items += count
        if self.n_items > self.archive.getinfo(DOCUMENT).file_size / 2:
            raise ValueError(f"its columns stand for more items than {DOCUMENT} has values")
        require_memory(_ITEM_BYTES * self.n_items, "This model file's document", MORE_MEMORY)


def _read_header(archive: ZipFile, member: ZipInfo) -> StoredArray:
    with archive.open(member) as stream:
        head = io.BytesIO(stream.read(_LONGEST_HEADER))
    is_first_version = npy.read_magic(head) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    array = StoredArray(archive, member, *read(head))
    if array.dtype.hasobject:
        raise ValueError(f"{member.filename} holds Python objects")
    if min(array.shape, default=0) < 0 or head.tell() + array.nbytes != member.file_size:
        raise ValueError(
            f"{member.filename} declares the shape {array.shape} in {member.file_size:,} bytes"
        )
    return array


def read_arrays(value: object) -> object:
    """The tree that `write_archive` was given, with lists in the place of tuples."""
    match value:
        case StoredArray() | StoredMatrix():
            return value.read()
        case dict():
            return {key: read_arrays(item) for key, item in value.items()}
        case list():
            return [read_arrays(item) for item in value]
    return value
