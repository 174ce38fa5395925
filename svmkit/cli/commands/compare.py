"""`svmkit compare`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from svmkit.backends.registry import get_backend
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError, SvmkitError
from svmkit.base.solver_work import RESCUED
from svmkit.cli import options
from svmkit.cli.commands.study import (
    TableFile,
    list_corruptions,
    list_tables,
    report_studies,
    run_studies,
    write_table,
)
from svmkit.cli.grids import Grid, tune_each
from svmkit.cli.output import measure_width, saying_warnings, show, write_json
from svmkit.cli.output_files import check_outputs, check_picture, save_picture
from svmkit.cli.training import get_imputation, read_test, read_test_side, read_training
from svmkit.datasets.bundled import BUNDLED
from svmkit.formulations import standard_formulations
from svmkit.risk.formulation import task_of
from svmkit.study.names.formulations import (
    find_formulation_file,
    name_formulation,
    parse_formulation,
)

if TYPE_CHECKING:
    from svmkit.study.results import Comparison
    from svmkit.study.rows import TestData

_SEVERAL = "A study: with several files, or any of these options"
_STUDY_FOLDS = 10


@options.reads_data()
def compare(
    sources: Annotated[
        list[str],
        Argument(
            metavar="DATA...",
            help=f"An svmlight file, a table, or one of {', '.join(BUNDLED)}. With several, the "
            "formulations are cross-validated on each, ranked and tested.",
        ),
    ],
    formulation: Annotated[
        list[str] | None,
        Option(
            "--formulation",
            "-f",
            metavar="NAME",
            help=f"Repeatable; by default the standard five. {options.FORMULATION_HELP}",
        ),
    ] = None,
    backend: Annotated[
        list[str] | None,
        Option(
            "--backend",
            "-b",
            metavar="NAME",
            help=f"Repeatable; by default all five. {options.BACKEND_HELP}",
        ),
    ] = None,
    scale: options.Scale = None,
    cv: Annotated[int | None, Option(metavar="K", min=2, help="Cross-validate on K folds.")] = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Score each model on this file.")
    ] = None,
    scoring: options.Scoring = None,
    seed: options.Seed = 0,
    tune: Annotated[
        bool, Option("--tune", help="Tune each formulation within each fit, on its default grid.")
    ] = False,
    grid: Grid = None,
    store: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep scores here, and resume.", rich_help_panel=_SEVERAL),
    ] = None,
    control: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Test only this -f against each other one.",
            rich_help_panel=_SEVERAL,
        ),
    ] = None,
    label_noise: Annotated[
        list[float] | None,
        Option(
            metavar="RATE",
            help="Make this share of each fold's training labels wrong. Repeat it for a study at "
            "each rate.",
            rich_help_panel=_SEVERAL,
        ),
    ] = None,
    corrupt: Annotated[
        str | None,
        Option(
            metavar="FUNCTION",
            help="my_file.py:name, a function of (X, y, rng) that changes the training rows.",
            rich_help_panel=_SEVERAL,
        ),
    ] = None,
    what: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What each --table holds: a score, time, fit_time, search_time, n_support, chosen "
            "or tests.",
            rich_help_panel=_SEVERAL,
        ),
    ] = None,
    table: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write the table: .tex, .md or .csv. Repeatable."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the comparison: .png, .svg or .pdf.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list of rows.")] = False,
    raw: Annotated[
        bool,
        Option("--raw", help="Call each solver once, on the problem as stated, with its defaults."),
    ] = False,
    no_refine: Annotated[
        bool, Option("--no-refine", help="Accept only a solver's own point, unrefined.")
    ] = False,
    tol: options.Tolerance = 1e-6,
    time_limit: options.TimeLimit = None,
    balanced: options.Balanced = False,
    probability: options.Probability = False,
    multiclass: options.Multiclass = options.SchemeChoice.ovo,
    jobs: options.Jobs = None,
    *,
    reading: dict[str, object],
) -> None:
    """Fit formulations on backends, and show how the results compare."""
    from svmkit.study.across.api import compare_datasets
    from svmkit.study.across.sources import name_sources
    from svmkit.study.compare.api import compare as run
    from svmkit.study.methods import name_methods
    from svmkit.study.scoring import Scorers

    formulations = list(map(parse_formulation, formulation or ())) or standard_formulations()
    methods = tune_each(formulations, grid or [], seed) if tune or grid else formulations
    backends = [get_backend(name) for name in backend or ()]
    is_study = bool(sources[1:] or store or control or label_noise or corrupt or what)
    scorers = Scorers.of(scoring or None, task_of(formulations[0]))
    corruptions = list_corruptions(label_noise or (), corrupt)
    tables = list_tables(table or (), what or (), scorers.names, list(corruptions))
    references = filter(None, [*(formulation or ()), *(scoring or ()), corrupt])
    outputs = [*(each.path for each in tables), plot]
    check_outputs(outputs, *sources, test, *map(find_formulation_file, references))
    if plot is not None:
        check_picture(plot, is_diagram=is_study and len(corruptions) == 1)
    read = partial(
        read_training,
        formulations=formulations,
        reading=reading,
        scored=scorers.side_names,
        stderr=as_json,
    )
    # The keywords that both functions take, which differ in type.
    shared: dict[str, Any] = {
        "scale": scale.value if scale else None,
        "impute": get_imputation(reading),
        "scoring": scoring or None,
        "seed": seed,
        "n_jobs": jobs,
        "tol": tol,
        "time_limit": time_limit,
        "class_weight": "balanced" if balanced else None,
        "multiclass": multiclass.value,
    }
    if is_study:
        flags = {
            "--test": test,
            "--raw": raw,
            "--no-refine": no_refine,
            "--probability": probability,
        }
        _refuse_in_study([flag for flag in flags if flags[flag]], len(backends))
        datasets = {name: read(str(source)) for name, source in name_sources(sources).items()}
        named = name_methods("-f", methods, seed)
        # A tuned formulation is named otherwise than the user typed it.
        typed = dict(zip(formulation or map(name_formulation, formulations), named, strict=True))
        study = partial(
            compare_datasets,
            datasets,
            named,
            cv=cv or _STUDY_FOLDS,
            control=control if control is None or control in named else _find(control, typed),
            store=store,
            backend=backends[0] if backends else "auto",
            **shared,
        )
        studies = run_studies(study, corruptions, as_json=as_json)
        report_studies(studies, tables, plot, as_json=as_json)
        return
    data = read(sources[0])
    held_out: TestData | None = None
    if (cv is not None or tune or grid) and data.y is None:
        raise DataError("--cv needs labels to score against. Name their column with --label.")
    if test is not None:
        X, y = read_test(test, data, formulations, reading, stderr=as_json)
        held_out = X, y, read_test_side(test, data, formulations[0], reading, scorers.side_names)
    with saying_warnings():
        result = run(
            data.X,
            data.targets,
            methods,
            backends or None,
            unscaled=data.layout.indicators,
            probability=probability,
            cv=cv,
            test=held_out,
            sample_weight=data.weight,
            side=data.side,
            groups=data.groups,
            refine=not no_refine,
            raw=raw,
            **shared,
        )
    _report(result, tables, plot, as_json=as_json)


def _find(control: str, typed: dict[str, str]) -> str:
    check_choice("--control", control, typed)
    return typed[control]


def _refuse_in_study(flags: list[str], n_backends: int) -> None:
    if flags:
        raise DataError(f"{flags[0]} applies to one file, without the options of a study.")
    if n_backends > 1:
        raise DataError(
            "Every backend gives the same certified optimum, so a study across files takes one -b. "
            "To compare backends, give one file."
        )


def _report(
    result: "Comparison", tables: list[TableFile], plot: Path | None, *, as_json: bool
) -> None:
    from svmkit.study.trials import NOT_SEPARABLE, OPTIMAL, STATIONARY

    result.frame["note"] = [note.for_command_line() for note in result.notes]
    for table in tables:
        write_table(result, table)
    if as_json:
        write_json(result.records())
    else:
        show("\n" + result.to_text(measure_width(piped=80)))
    if plot is not None:
        save_picture(result.plot, plot)
    frame = result.frame
    # Raw, a solver's miss is one of the findings that were asked for.
    has_run = frame["objective"].notna() | frame["iterations"].notna()
    has_answer = frame["status"].isin([OPTIMAL, STATIONARY, RESCUED, NOT_SEPARABLE])
    if not (has_answer | (result.raw & has_run)).any():
        raise SvmkitError("No fit succeeded; each row's note says why.")
