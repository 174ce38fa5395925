"""`svmkit predict`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
import scipy.sparse as sp
from typer import Context, Option

from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.spreadsheets import Apostrophes
from svmkit.base.types import Array
from svmkit.base.wording import count_noun
from svmkit.cli import options
from svmkit.cli.census import Census
from svmkit.cli.output import measure_width, say, show
from svmkit.cli.output_files import check_outputs
from svmkit.cli.quality import start_tally
from svmkit.cli.writers import Run, open_writer
from svmkit.datasets.data import Data
from svmkit.datasets.loading import stream
from svmkit.model.functions import pad_columns
from svmkit.model.loading import load
from svmkit.model.predictor import Predictor
from svmkit.study.display import as_text


def _choose_output(context: Context, path: Path | None) -> Path | None:
    return None if path == Path("-") else options.reserve_stdout(context, path)


@options.reads_data(*options.TRAINING_ONLY)
def predict(
    model_file: options.ModelFile,
    source: options.Source,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write here instead of to stdout: Parquet if it ends in .parquet, or else CSV, "
            "which .gz, .bz2 or .xz compresses.",
            callback=_choose_output,
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Columns to copy to the output, such as ids."),
    ] = None,
    *,
    reading: dict[str, object],
) -> None:
    """Write labels, scores and probabilities, and report their quality if DATA has labels."""
    check_outputs([output], source, model_file)
    model, to_stderr = load(model_file), output is None
    census, tally = Census(classes=model.task == "classification"), start_tally(model)
    runs = stream(source, model, keep=keep or (), **reading)
    apostrophes = Apostrophes()
    # After each call BLAS's own threads would spin, on the cores that read the next rows.
    with single_blas_thread(), closing(runs), open_writer(output, apostrophes) as write:
        for data in runs:
            X = data.X
            if sp.issparse(X):
                model = model.widened(X.shape[1])
                X = pad_columns(X, model.schema.n_features)
            predicted, columns = _predict_columns(model, X)
            write(_join_columns(data, columns))
            census.add(data)
            if data.y is not None:
                tally.add(predicted if data.labelled is None else predicted[data.labelled], data.y)
    say(census.describe(source), stderr=to_stderr)
    if output is not None:
        say(f"Wrote {count_noun(census.n, 'prediction')} to {output}.")
    if apostrophes.count:
        remedy = "Parquet keeps text exactly: pass -o FILE.parquet."
        say(f"{apostrophes.describe()} {remedy}", stderr=to_stderr)
    if summary := tally.summarise():
        say(f"{summary}.", stderr=to_stderr)
        if table := tally.tabulate():
            show("\n" + as_text([table], measure_width(to_stderr)), stderr=to_stderr, plain=True)


def _predict_columns(model: Predictor, X: Array) -> tuple[Array, dict[str, Array]]:
    """The predictions, and the columns of the output that hold them and their scores."""
    scores = np.asarray(model.decision_function(X))
    if model.classes is None:
        return scores, {"prediction": scores}
    labels = model.classes.tolist()
    names = ["score"] if scores.ndim == 1 else [f"score_{label}" for label in labels]
    columns = dict(zip(names, scores.reshape(len(scores), -1).T, strict=True))
    if model.calibration is not None:
        scores = np.asarray(model.predict_proba(X))
        columns |= {f"proba_{label}": scores[:, k] for k, label in enumerate(labels)}
    # The votes of scikit-learn's SVC cannot be read from its scores.
    is_own = model.labelling == "svmkit"
    predicted = model.labels_of(scores) if is_own else np.asarray(model.predict(X))
    return predicted, {"label": predicted, **columns}


def _join_columns(data: Data, predictions: dict[str, Array]) -> Run:
    """The row's number, the kept columns and the predictions. A kept name that is taken yields."""
    own, kept = {"row", *predictions}, {}
    for given, column in data.kept.items():
        name = given
        while name in own or (name != given and name in data.kept):
            name = f"input_{name}"
        kept[name] = column
    return {"row": data.rows, **kept, **predictions}
