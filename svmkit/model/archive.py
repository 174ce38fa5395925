"""The container of a model file: a ZIP archive of one JSON document and NumPy arrays."""

import io
import json
import math
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import scipy.sparse as sp

DOCUMENT = "model.json"


def write_archive(stream: IO[bytes], document: dict[str, Any]) -> None:
    """Write a tree of JSON values, arrays, CSR matrices and floats that need not be finite."""
    with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        text = json.dumps(_packed(document, archive), indent=1, allow_nan=False)
        archive.writestr(DOCUMENT, text)


def _packed(value: Any, archive: ZipFile) -> Any:
    if isinstance(value, dict):
        return {key: _packed(item, archive) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_packed(item, archive) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if sp.issparse(value):
        matrix = sp.csr_array(value)
        parts = [matrix.data, matrix.indices, matrix.indptr, matrix.shape]
        return {"$csr": _packed(parts, archive)}
    if not hasattr(value, "__array__"):
        return value
    name = f"{len(archive.filelist)}.npy"
    with archive.open(name, "w", force_zip64=True) as member:
        np.save(member, np.asarray(value), allow_pickle=False)
    return {"$array": name}


def read_document(archive: ZipFile) -> Any:
    """The JSON document, with its arrays still to be read by `unpacked`."""
    return json.loads(archive.read(DOCUMENT))


def unpacked(value: Any, archive: ZipFile) -> Any:
    """The tree that `write_archive` was given, with lists in the place of tuples."""
    match value:
        case {"$float": text}:
            return float(text)
        case {"$array": name}:
            # Reading a member whole is what verifies its checksum.
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"$csr": parts}:
            *arrays, shape = unpacked(parts, archive)
            matrix = sp.csr_array(tuple(arrays), shape=tuple(shape))
            # SciPy's products trust the indices, and would read out of bounds.
            matrix.check_format(full_check=True)
            return matrix
        case dict():
            return {key: unpacked(item, archive) for key, item in value.items()}
        case list():
            return [unpacked(item, archive) for item in value]
    return value
