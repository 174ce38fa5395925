"""`svmkit export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from svmkit.base.errors import DataError
from svmkit.cli import options
from svmkit.cli.output import say
from svmkit.cli.output_files import check_outputs
from svmkit.model import Predictor
from svmkit.model.export.contents import read_contents
from svmkit.model.export.files import choose_format, name_range_file
from svmkit.model.export.libsvm import choose_first_index
from svmkit.model.inputs.layout import SvmlightLayout, TableLayout
from svmkit.model.loading import load


class Format(StrEnum):
    libsvm = "libsvm"
    liblinear = "liblinear"
    onnx = "onnx"


def export(
    model_file: options.ModelFile,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write.",
            callback=options.reserve_stdout,
        ),
    ],
    format: Annotated[
        Format | None,
        Option(help="What will read it. By default onnx for FILE.onnx, and otherwise libsvm."),
    ] = None,
    without_probabilities: Annotated[
        bool,
        Option("--without-probabilities", help="Leave them out, so that labels follow the scores."),
    ] = False,
    n_features: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="For the range file or the graph, if new rows have further features.",
        ),
    ] = None,
) -> None:
    """Write an ONNX graph, or a LIBSVM or LIBLINEAR model file with FILE.range for its scaling."""
    check_outputs([output], model_file)
    model, range_file = load(model_file), name_range_file(output)
    if without_probabilities:
        model = model.without_probabilities()
    format = Format(choose_format(output, format))
    if format is Format.onnx:
        _export_graph(model.widened(n_features) if n_features else model, output)
        return
    if model.schema.scaling:
        check_outputs([range_file], model_file)
    exported = model.widened(n_features) if n_features and model.schema.scaling else model
    written = exported.export(output, format.value)
    say(f"Wrote {' and '.join(map(str, written))}.")
    if model.schema.scaling:
        say(f"Scale new rows first, with svm-scale -r {range_file}.")
        if not isinstance(model.schema.layout, TableLayout) and not read_contents(model).is_linear:
            say(
                f"svm-scale sets features after the first {exported.schema.n_features:,} to 0, "
                "which changes an RBF kernel's values. If new rows have more, pass --n-features."
            )
    elif range_file.exists():
        say(f"This model does not scale its features, so {range_file} does not belong to it.")
    for note in _list_differences(model, format):
        say(note)


def _export_graph(model: Predictor, output: Path) -> None:
    try:
        (written,) = model.export(output, "onnx")
    except ModuleNotFoundError as error:
        raise DataError(str(error)) from error
    d = model.schema.n_features
    say(f"Wrote {written}. Its input X takes rows of {d:,} float64 features, unscaled.")
    for note in _describe_encoding(model):
        say(note)


def _describe_encoding(model: Predictor) -> list[str]:
    layout = model.schema.layout
    if not (isinstance(layout, TableLayout) and layout.categories):
        return []
    return [
        "The file takes categories as 0/1 features. svmkit show --json lists all features in "
        "their order."
    ]


def _list_differences(model: Predictor, format: Format) -> list[str]:
    """Where the other program's rows and labels are not those of the model's own data."""
    contents, layout, notes = read_contents(model), model.schema.layout, []
    if contents.labels and model.classes is not None:
        pairs = list(zip(contents.labels, model.classes.tolist(), strict=True))
        if any(number != label for number, label in pairs):
            meanings = ", ".join(f"{number} is {label!r}" for number, label in pairs)
            notes.append(f"The format's labels are whole numbers: {meanings}.")
    notes += _describe_encoding(model)
    if model.schema.imputation:
        notes.append("The file does not fill missing values, so new rows must be complete.")
    if model.calibration and model.labelling == "svmkit":
        notes.append("This model's labels follow its probabilities, as with svm-predict -b 1.")
    elif model.calibration:
        notes.append("This model's labels follow its scores, as with svm-predict without -b 1.")
    first_index = choose_first_index(contents) if format is Format.libsvm else 1
    if isinstance(layout, SvmlightLayout) and layout.index_base != first_index:
        reader = "svm-scale" if format is Format.libsvm else "LIBLINEAR"
        notes.append(
            f"The training file's indices start at 0, but {reader} needs them to start at 1. "
            "Add 1 to each index of new rows."
        )
    return notes
