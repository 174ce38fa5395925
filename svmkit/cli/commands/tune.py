"""`svmkit tune`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from svmkit.base.atomic import open_atomically
from svmkit.base.errors import DataError
from svmkit.base.spreadsheets import as_cell
from svmkit.cli import options
from svmkit.cli.grids import Grid, parse_grid
from svmkit.cli.output import measure_width, say, saying_warnings, show
from svmkit.cli.output_files import check_output, check_picture, report_saving, save_picture
from svmkit.cli.quality import describe_quality
from svmkit.cli.training import get_imputation, read_test, read_training
from svmkit.study.names.formulations import (
    find_formulation_file,
    name_formulation,
    parse_formulation,
)

if TYPE_CHECKING:
    from svmkit.study.tuning.result import Tuning


@options.reads_data()
def tune(
    source: options.Source,
    formulation: options.FormulationName = "soft-margin:kernel=rbf",
    grid: Grid = None,
    backend: options.BackendName = "auto",
    output: options.ModelOutput = None,
    scale: options.Scale = None,
    cv: Annotated[int, Option(metavar="K", min=2, help="The number of folds.")] = 5,
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="A scikit-learn scorer, such as roc_auc.")
    ] = None,
    seed: options.Seed = 0,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Score the final model on this file.")
    ] = None,
    table: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write every cell's score as CSV.", callback=options.reserve_stdout
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the scores: .png, .svg or .pdf.")
    ] = None,
    tol: options.Tolerance = 1e-6,
    time_limit: options.TimeLimit = None,
    balanced: options.Balanced = False,
    probability: options.Probability = False,
    multiclass: options.Multiclass = options.SchemeChoice.ovo,
    jobs: options.Jobs = None,
    *,
    reading: dict[str, object],
) -> None:
    """Cross-validate a grid of parameters, and fit the best. Without --grid, one is chosen."""
    from svmkit.study.tuning.api import tune as run
    from svmkit.study.tuning.choice import GridEdgeWarning

    problem, values = parse_formulation(formulation), parse_grid(grid) if grid else None
    _check_outputs(output, table, plot, inputs=(source, test, find_formulation_file(formulation)))
    data = read_training(source, [problem], reading)
    if data.y is None:
        raise DataError("tune needs labels to score against. Name their column with --label.")
    held_out = None if test is None else read_test(test, data, [problem], reading)
    with saying_warnings():
        # The report says so.
        warnings.simplefilter("ignore", GridEdgeWarning)
        result = run(
            problem,
            data.X,
            data.targets,
            values,
            cv=cv,
            scoring=scoring,
            seed=seed,
            scale=scale.value if scale else None,
            impute=get_imputation(reading),
            layout=data.layout,
            backend=backend,
            tol=tol,
            time_limit=time_limit,
            sample_weight=data.weight,
            class_weight="balanced" if balanced else None,
            side=data.side,
            groups=data.groups,
            probability=probability,
            multiclass=multiclass.value,
            n_jobs=jobs,
        )
    # Saved first, so that a reader who closes the pipe early does not cost the model.
    if output is not None:
        result.model.save(output)
    if table is not None:
        _write_table(result, table)
    if plot is not None:
        save_picture(result.plot, plot)
    show(f"\n{result.to_text(measure_width(piped=80))}\n")
    say(f"Fitted {name_formulation(result.best)} on all rows, and certified it.")
    if held_out is not None:
        say(f"{describe_quality(result.model, *held_out) or 'No score'} on {test}.")
    report_saving(output)


def _check_outputs(
    model: Path | None, table: Path | None, plot: Path | None, inputs: tuple[str | Path | None, ...]
) -> None:
    paths = [path for path in (model, table, plot) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise DataError("-o, --table and --plot must name different files.")
    for path in paths:
        check_output(path, *inputs)
    if plot is not None:
        check_picture(plot)


def _write_table(result: "Tuning", path: Path) -> None:
    frame = result.frame.map(as_cell).rename(columns=as_cell)
    with open_atomically(path) as stream:
        stream.write(frame.to_csv(index=False).encode())
