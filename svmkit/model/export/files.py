"""Writing a model in another program's format, with a range file where that has no scaling."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from svmkit.base.atomic import FilePath, is_stream, open_atomically
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError, Message, Remedy
from svmkit.model.export.contents import Exportable, join_numbers, read_contents
from svmkit.model.export.liblinear import format_liblinear
from svmkit.model.export.libsvm import format_libsvm
from svmkit.model.export.onnx.graph import Graph
from svmkit.model.export.onnx.model import build_graph
from svmkit.model.inputs.scaler import Scaling

_TEXT_FORMATS = {"libsvm": format_libsvm, "liblinear": format_liblinear}
FORMATS = (*_TEXT_FORMATS, "onnx")


def choose_format(path: FilePath, format: str | None) -> str:
    """The one that is given, or else ONNX for a name that ends in .onnx, and LIBSVM for others."""
    if format is None:
        return "onnx" if Path(path).suffix.lower() == ".onnx" else "libsvm"
    check_choice("format", format, FORMATS)
    return format


def export_model(model: Exportable, path: FilePath, format: str | None) -> tuple[Path, ...]:
    """Write the model, and return the files written. A failure leaves them as they were."""
    format = choose_format(path, format)
    try:
        content = _translate(model, format)
    except DataError as error:
        if not (others := [name for name in FORMATS if name != format and _suits(model, name)]):
            raise
        keywords, flags = (" or ".join(map(form.format, others)) for form in ('"{}"', "{}"))
        remedy = Remedy(f"format={keywords}.", f"--format {flags}.")
        raise DataError(Message(error.message, " It can be exported with ", remedy)) from None
    if not isinstance(content, Graph):
        return _write_with_ranges(model, path, content)
    serialised = content.serialise()
    with open_atomically(path) as stream:
        stream.write(serialised)
    return (Path(path).expanduser(),)


def _translate(model: Exportable, format: str) -> Graph | Iterator[str]:
    return build_graph(model) if format == "onnx" else _TEXT_FORMATS[format](read_contents(model))


def _suits(model: Exportable, format: str) -> bool:
    try:
        _translate(model, format)
    except DataError:
        return False
    return True


def _write_with_ranges(model: Exportable, path: FilePath, lines: Iterable[str]) -> tuple[Path, ...]:
    model_file, range_file = Path(path).expanduser(), name_range_file(path)
    if (scaling := model.schema.scaling) is None:
        with open_atomically(path) as stream:
            _write_lines(stream, lines)
        return (model_file,)
    for file in (model_file, range_file):
        if is_stream(file):
            raise DataError(
                f"{file} is not a file. This model scales its features, so it is exported as two "
                f"files, {model_file} and {range_file}. Give another name."
            )
    # The model is of no use without its ranges, so it takes its place last.
    with open_atomically(path) as stream:
        _write_lines(stream, lines)
        with open_atomically(range_file) as ranges:
            _write_lines(ranges, _format_ranges(scaling))
    return model_file, range_file


def name_range_file(path: FilePath) -> Path:
    return Path(f"{Path(path).expanduser()}.range")


def _format_ranges(scaling: Scaling) -> Iterator[str]:
    """svm-scale maps each range onto [-1, 1] and does not clip, so it can do any scaling.

    Every feature has a line, since svm-scale sets one without a line to 0.
    """
    yield from ("x", "-1 1")
    ends = np.column_stack([scaling.shift - scaling.spread, scaling.shift + scaling.spread])
    ranges: Iterable[str] = map(join_numbers, ends)
    if scaling.used is not None:
        ranges = scaling.used.fill_in(list(ranges), scaling.n_features)
    for index, text in enumerate(ranges, 1):
        yield f"{index} {text}"


def _write_lines(stream: IO[bytes], lines: Iterable[str]) -> None:
    stream.writelines(f"{line}\n".encode("ascii") for line in lines)
    # A full disk shows now, before either file is replaced.
    stream.flush()
