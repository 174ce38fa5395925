"""`svmkit bench`. The suite is imported only when it runs, so other commands start no slower."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from typer import Exit, Option

from svmkit.base.checks import check_choice, check_number
from svmkit.base.errors import DataError, SvmkitError
from svmkit.cli import options
from svmkit.cli.output import say

if TYPE_CHECKING:
    from svmkit.benchmarks.plan import Choices

Names = list[str] | None
_WRONG_USE, _INTERRUPTED = 2, 130
_QP_SECONDS = 10.0


@options.reads_data("groups")
def bench(
    profile: Annotated[
        str, Option(metavar="NAME", help="quick, full, or tiny to check that everything runs.")
    ] = "quick",
    suite: Annotated[
        Names,
        Option(
            metavar="NAME",
            help="solvers, peers, scaling, targets, or one group of targets, such as tune; shapes "
            "is the groups on text, kernels and tall data. An unknown name lists them all.",
        ),
    ] = None,
    data: Annotated[
        Names,
        Option(metavar="NAME", help="Part of a data set's name, or a kind: sparse, yours, ..."),
    ] = None,
    formulation: Annotated[
        Names, Option("--formulation", "-f", metavar="NAME", help=options.FORMULATION_HELP)
    ] = None,
    backend: Annotated[
        Names,
        Option(
            "--backend",
            "-b",
            metavar="NAME",
            help="A backend such as osqp or cvxpy:scs, or a peer such as SVC.",
        ),
    ] = None,
    file: Annotated[
        list[Path] | None,
        Option(
            metavar="DATA",
            exists=True,
            dir_okay=False,
            help="Add a data file of yours. With --data yours, nothing else is measured.",
        ),
    ] = None,
    scale: options.Scale = None,
    plugin: Annotated[
        Names,
        Option(metavar="CLASS", help="Add a backend of yours: my_file.py:Class or module:Class."),
    ] = None,
    earlier: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="A checkout of an earlier svmkit, for the targets that have it as their peer.",
        ),
    ] = None,
    qp: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="In the place of the SVMs, solve the general QPs in this folder's .mat files.",
        ),
    ] = None,
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="For one fit, in place of the profile's limits."),
    ] = None,
    memory_limit: Annotated[
        float | None, Option(metavar="GB", help="For one case; by default half of the memory.")
    ] = None,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FOLDER", file_okay=False, help="Where the results go."),
    ] = Path("benchmark-results"),
    fresh: Annotated[
        bool, Option("--fresh", help="Measure again the cases that have a saved row.")
    ] = False,
    *,
    reading: dict[str, object],
) -> None:
    """Benchmark backends and peers. Filters, --file and --plugin may be repeated."""
    if sys.platform == "win32":
        raise SvmkitError("The suite forks its processes, so it needs Linux, macOS or WSL.")
    from svmkit.benchmarks.plan import Choices
    from svmkit.benchmarks.profiles import PROFILES

    choices = Choices(
        suites=suite or (),
        data=data or (),
        formulations=formulation or (),
        backends=backend or (),
        files=file or (),
        plugins=plugin or (),
        time_limit=time_limit,
        reading=reading,
        earlier=earlier,
        scale=scale.value if scale else None,
    )
    with _checking_options():
        check_choice("--profile", profile, list(PROFILES))
        for name, limit in (("--time-limit", time_limit), ("--memory-limit", memory_limit)):
            if limit is not None:
                check_number(name, limit)
        if reading and not file:
            raise DataError("The options for reading DATA apply to --file, and none is given.")
        if qp and (suite or data or formulation or file or scale or earlier or memory_limit):
            raise DataError(
                "--qp runs by itself, with --backend, --plugin, --time-limit and --output. Give "
                "the other options in a run of their own."
            )
    console = Console(markup=False, highlight=False, emoji=False)
    if qp:
        _run_qps(qp, choices, output, console)
    else:
        _run_svms(profile, choices, output, memory_limit, fresh, console)


def _run_qps(folder: Path, choices: "Choices", output: Path, console: Console) -> None:
    from svmkit.benchmarks.plan import choose_qp_backends
    from svmkit.benchmarks.report.output import publish_qps
    from svmkit.benchmarks.suites.qps import run_folder

    with _checking_options():
        backends = choose_qp_backends(choices)
    output.mkdir(parents=True, exist_ok=True)
    console.print(f"Solving the QPs in {folder}.", soft_wrap=True)
    with _interruptible("Nothing was saved."):
        frame = run_folder(folder, backends, choices.time_limit or _QP_SECONDS)
    publish_qps(frame, output, console)
    if (frame["status"] == "unreadable").all():
        raise SvmkitError(f"No file in {folder} could be read; the table above says why.")


def _run_svms(
    profile: str,
    choices: "Choices",
    output: Path,
    memory_limit: float | None,
    fresh: bool,
    console: Console,
) -> None:
    from svmkit.benchmarks.plan import make_plan
    from svmkit.benchmarks.profiles import PROFILES
    from svmkit.benchmarks.report.output import publish
    from svmkit.benchmarks.running.runner import open_store, run
    from svmkit.benchmarks.scores import Results

    with _checking_options():
        plan = make_plan(PROFILES[profile](), choices)
    store = open_store(output, None if memory_limit is None else memory_limit * 1e9)
    with _interruptible(f"The rows so far are in {store.path}; a new run resumes from them."):
        run(plan.cases, store, console, goals=plan.goals, fresh=fresh)
    measurements = {case: store[case] for case in plan.cases}
    publish(plan, Results(measurements), profile, store, console)
    if all(measurement.status == "skipped" for measurement in measurements.values()):
        raise SvmkitError("Every case was skipped; the report's last tables say why.")


@contextmanager
def _checking_options() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        say(f"Error: {error.message.for_command_line()}", stderr=True, style="red")
        raise Exit(_WRONG_USE) from error


@contextmanager
def _interruptible(note: str) -> Iterator[None]:
    """Being terminated cleans up as Ctrl-C does: no child lives on, and no data stays on disk."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        say(f"Interrupted. {note}")
        raise Exit(_INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
