"""The container of a model file: a ZIP archive of one JSON document and NumPy arrays."""

import io
import json
import math
import zlib
from dataclasses import dataclass
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import scipy.sparse as sp
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Matrix
from svmkit.model.storage.document import Json

DOCUMENT = "model.json"
MORE_MEMORY = "Load it where there is more memory."

# Deflate spends at least two bits on a run of 258 bytes.
_LARGEST_DEFLATE_RATIO = 1032
# Names and numbers shrink some tenfold. Only long runs of the same bytes shrink by more than this.
_PLAUSIBLE_RATIO = 100
_ALWAYS_PLAUSIBLE = 2**22
# A binary model has at least four arrays, and a record of a few kilobytes.
_DOCUMENT_BYTES_PER_ARRAY = 2**10
# What a byte of JSON can take as Python objects.
_PARSED_BYTES = 30
# NumPy's header for a plain array takes 128 bytes.
_LONGEST_HEADER = 2**10
_READ_BYTES = 2**20


class Unpacked(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """An array to store without compression, since nothing in the file vouches for its size."""


def write_archive(stream: IO[bytes], document: dict[str, object]) -> None:
    """Write a tree of JSON values, arrays, CSR matrices and floats that need not be finite."""
    with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        text = json.dumps(_write_arrays(document, archive), indent=1, allow_nan=False)
        # Very repetitive names would make a document that `read_json` refuses.
        is_plausible = len(text) <= bound_unpacked_size(len(zlib.compress(text.encode(), 1)))
        archive.writestr(DOCUMENT, text, ZIP_DEFLATED if is_plausible else ZIP_STORED)


def _write_arrays(value: object, archive: ZipFile) -> Json:
    if isinstance(value, dict):
        return {key: _write_arrays(item, archive) for key, item in value.items()}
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
    name = f"{len(archive.filelist)}.npy"
    # A bare ZipInfo is stored as it is.
    entry = ZipInfo(name) if isinstance(value, Unpacked) else name
    with archive.open(entry, "w", force_zip64=True) as member:
        np.save(member, np.asarray(value), allow_pickle=False)
    return {"$array": str(name)}


def bound_unpacked_size(packed_size: int) -> int:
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

    def read(self) -> Array:
        content = np.empty(self.nbytes, np.uint8)
        with self.archive.open(self.member) as stream:
            stream.read(self.member.file_size - self.nbytes)
            # Reading a member to its end is what verifies its checksum.
            for start in range(0, self.nbytes, _READ_BYTES):
                part = content[start : start + _READ_BYTES]
                part[:] = np.frombuffer(stream.read(len(part)), np.uint8).reshape(len(part))
        return np.ndarray(self.shape, self.dtype, content, order="F" if self.fortran_order else "C")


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
    arrays: dict[str, StoredArray] = {}

    def resolve(value: Json) -> object:
        match value:
            case {"$float": str(text)}:
                return float(text)
            case {"$array": str(name)}:
                if name in arrays:
                    raise ValueError(f"the array {name} is named more than once")
                arrays[name] = _read_header(archive, archive.getinfo(name))
                return arrays[name]
            case {"$csr": parts}:
                *members, shape = cast(list[object], resolve(parts))
                data, indices, indptr = cast(list[StoredArray], members)
                return StoredMatrix(data, indices, indptr, tuple(cast(list[int], shape)))
            case dict():
                return {key: resolve(item) for key, item in value.items()}
            case list():
                return [resolve(item) for item in value]
        return value

    return resolve(document), list(arrays.values())


def _read_header(archive: ZipFile, member: ZipInfo) -> StoredArray:
    with archive.open(member) as stream:
        head = io.BytesIO(stream.read(_LONGEST_HEADER))
    read = read_array_header_1_0 if read_magic(head) == (1, 0) else read_array_header_2_0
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
