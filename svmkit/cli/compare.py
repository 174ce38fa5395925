"""`svmkit compare`."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from svmkit.backends.registry import get_backend
from svmkit.base.atomic import open_atomically
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError, SvmkitError
from svmkit.base.work import RESCUED
from svmkit.cli import options
from svmkit.cli.checks import check_output
from svmkit.cli.output import measure_width, saying_warnings, show, write_stdout
from svmkit.cli.training import get_imputation, read_test, read_training
from svmkit.study.names import parse_formulation

if TYPE_CHECKING:
    from svmkit.study.results import Comparison

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@options.reads_data()
def compare(
    source: options.Source,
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
    scoring: Annotated[
        str | None,
        Option(metavar="NAME", help="A scikit-learn scorer for --cv and --test, such as roc_auc."),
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
    from svmkit.study.comparison import compare as run
    from svmkit.study.trials import NOT_SEPARABLE, OPTIMAL

    formulations = [parse_formulation(text) for text in formulation or ()]
    backends = [get_backend(name) for name in backend or ()]
    if plot is not None:
        check_output(plot, source, test)
        check_choice("--plot file type", plot.suffix.lower(), _PICTURES)
        if find_spec("matplotlib") is None:
            raise DataError("--plot needs matplotlib: pip install matplotlib")
    data, held_out = read_training(source, formulations, reading, stderr=as_json), None
    if cv is not None and data.y is None:
        raise DataError("--cv needs labels to score against. Name their column with --label.")
    if test is not None:
        held_out = read_test(test, data, formulations, reading, stderr=as_json)
    with saying_warnings():
        result = run(
            data.X,
            data.targets,
            formulations or None,
            backends or None,
            scale=scale.value if scale else None,
            unscaled=data.layout.indicators,
            impute=get_imputation(reading),
            probability=probability,
            cv=cv,
            scoring=scoring,
            test=held_out,
            n_jobs=jobs,
            tol=tol,
            time_limit=time_limit,
            sample_weight=data.weight,
            class_weight="balanced" if balanced else None,
            side=data.side,
            multiclass=multiclass.value,
            refine=not no_refine,
            raw=raw,
        )
    result.frame["note"] = [note.for_command_line() for note in result.notes]
    if as_json:
        write_stdout(json.dumps(result.records(), indent=2, allow_nan=False).encode() + b"\n")
    else:
        show("\n" + result.to_text(measure_width(piped=80)))
    if plot is not None:
        _draw(result, plot)
    frame = result.frame
    # Raw, a solver's miss is one of the findings that were asked for.
    has_run = frame["objective"].notna() | frame["iterations"].notna()
    if not (frame["status"].isin([OPTIMAL, RESCUED, NOT_SEPARABLE]) | (raw & has_run)).any():
        raise SvmkitError("No fit succeeded; each row's note says why.")


def _draw(result: "Comparison", path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    result.plot()
    with open_atomically(path) as stream:
        pyplot.gcf().savefig(stream, format=path.suffix[1:].lower(), dpi=150, bbox_inches="tight")
    pyplot.close()
