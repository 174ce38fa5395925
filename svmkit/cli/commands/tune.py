"""`svmkit tune`."""

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from svmkit.base.errors import DataError
from svmkit.cli import options
from svmkit.cli.grids import Grid, parse_grid
from svmkit.cli.output import measure_width, say, saying_warnings, show
from svmkit.cli.output_files import check_outputs, check_picture, report_saving, save_picture
from svmkit.cli.quality import describe_quality
from svmkit.cli.training import get_imputation, read_test, read_test_side, read_training
from svmkit.risk.formulation import task_of
from svmkit.study.names.formulations import (
    find_formulation_file,
    name_formulation,
    parse_formulation,
)

if TYPE_CHECKING:
    from svmkit.model import FittedModel
    from svmkit.study.rows import StudyRows
    from svmkit.study.scoring import Scorers


@options.reads_data()
def tune(
    source: options.Source,
    formulation: options.FormulationName = "soft-margin:kernel=rbf",
    grid: Grid = None,
    backend: options.BackendName = "auto",
    output: options.ModelOutput = None,
    scale: options.Scale = None,
    cv: Annotated[int, Option(metavar="K", min=2, help="The number of folds.")] = 5,
    scoring: options.Scoring = None,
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
    from svmkit.study.rows import StudyRows
    from svmkit.study.scoring import Scorers
    from svmkit.study.tables import write_csv
    from svmkit.study.tuning.api import tune as run
    from svmkit.study.tuning.choice import GridEdgeWarning

    problem, values = parse_formulation(formulation), parse_grid(grid) if grid else None
    files = map(find_formulation_file, [formulation, *(scoring or ())])
    check_outputs([output, table, plot], source, test, *files)
    if plot is not None:
        check_picture(plot)
    scorers = Scorers.of(scoring or None, task_of(problem))
    data = read_training(source, [problem], reading, scored=scorers.side_names)
    if data.y is None:
        raise DataError("tune needs labels to score against. Name their column with --label.")
    held_out = None
    if test is not None:
        X, y = read_test(test, data, [problem], reading)
        side = read_test_side(test, data, problem, reading, scorers.side_names)
        held_out = StudyRows(X, y, side=side)
    with saying_warnings():
        # The report says so.
        warnings.simplefilter("ignore", GridEdgeWarning)
        result = run(
            problem,
            data.X,
            data.targets,
            values,
            cv=cv,
            scoring=scoring or None,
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
        write_csv(result.frame, table)
    if plot is not None:
        save_picture(result.plot, plot)
    show(f"\n{result.to_text(measure_width(piped=80))}\n")
    say(f"Fitted {name_formulation(result.best)} on all rows, and certified it.")
    if held_out is not None:
        say(f"{describe_quality(result.model, held_out.X, held_out.y) or 'No score'} on {test}.")
        if scoring:
            say(_describe_scores(scorers, result.model, held_out))
    report_saving(output)


def _describe_scores(scorers: "Scorers", model: "FittedModel", rows: "StudyRows") -> str:
    from svmkit.study.trials import filter_trial_warnings

    with filter_trial_warnings():
        values, note, _ = scorers(model, rows)
    scores = ", ".join(
        f"{name} {'n/a' if math.isnan(value) else f'{value:#.4g}'}"
        for name, value in zip(scorers.names, values, strict=True)
    )
    return f"Test scores: {scores}. {note.for_command_line()}".rstrip()
