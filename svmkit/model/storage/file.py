"""Writing and reading the document of a model file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import cast
from zipfile import ZipFile

from svmkit.base.atomic import FilePath, open_atomically
from svmkit.base.errors import DataError, TooLargeError
from svmkit.model.storage.archive import read_arrays, read_headers, read_json, write_archive
from svmkit.model.storage.document import Document, Json
from svmkit.model.storage.migration import migrate
from svmkit.model.storage.sizes import check_sizes

FORMAT = 3


class _NewerFormatError(DataError):
    """A sound file that this release cannot read."""


def write_document(path: FilePath, document: Document) -> None:
    """If writing fails, an existing file stays as it was."""
    with open_atomically(path) as stream:
        write_archive(stream, {"format": FORMAT, "svmkit": version("svmkit"), **document})


@contextmanager
def open_document(path: FilePath) -> Iterator[Document]:
    """The file's document. Only its sizes are checked, so any failure in its use means damage."""
    with Path(path).expanduser().open("rb") as stream:
        _refuse_foreign_model(path, stream.peek(len(b"solver_type")))
        try:
            with ZipFile(stream) as archive:
                content = read_json(archive, os.fstat(stream.fileno()).st_size)
                _check_format(path, content)
                declared, arrays = read_headers(content, archive)
                migrate(cast(Document, declared), cast(int, content["format"]))
                check_sizes(cast(Document, declared), arrays)
                yield cast(Document, read_arrays(declared))
        except (_NewerFormatError, TooLargeError, MemoryError):
            raise
        # zipfile, zlib, json and NumPy each report damage by exceptions of their own.
        except Exception as error:
            raise DataError(
                f"{path} is not an svmkit model file, or it is damaged "
                f"({type(error).__name__}: {error!s:.200})."
            ) from error


def _refuse_foreign_model(path: FilePath, start: bytes) -> None:
    for pattern, kind, program in (
        (b"svm_type", "a LIBSVM model", "LIBSVM's svm-predict"),
        (b"solver_type", "a LIBLINEAR model", "LIBLINEAR's predict"),
        # Its version and the name of its producer are the first fields of a Protocol Buffer.
        (b"\x08.\x12\x06svmkit", "an ONNX graph", "an ONNX runtime"),
    ):
        if re.match(pattern, start, re.DOTALL):
            raise DataError(
                f"{path} is {kind}, which svmkit can write but not read. Predict with {program}, "
                "or give a model that svmkit has fitted and saved."
            )


def _check_format(path: FilePath, content: dict[str, Json]) -> None:
    found = content["format"]
    if isinstance(found, int | float) and found > FORMAT:
        raise _NewerFormatError(
            f"{path} has model format {found}, which is newer than the format {FORMAT} that this "
            f"svmkit reads. It was written by svmkit {content.get('svmkit')}: upgrade to load it."
        )
    if found not in range(1, FORMAT + 1):
        raise ValueError(f"unknown format {found!r}")
