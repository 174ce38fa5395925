"""A plan as the user sees it: a tree of steps, with the test and the reason for each."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from svmkit.backends.base import Backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.solver_work import RESCUED
from svmkit.conic.problem import Problem
from svmkit.fitting.options import Options
from svmkit.model.scheme import SCHEMES
from svmkit.risk.formulation import Formulation
from svmkit.solvers.step import ALWAYS, Step

Path = tuple[str, ...]

_WIDTH, _INDENT = 96, "   "


@dataclass(frozen=True)
class Part:
    """The plan of one binary fit, on n rows of d features. `start` says what becomes of a start."""

    n: int
    d: int
    step: Step
    start: str = ""
    name: str = ""


@dataclass(frozen=True, repr=False)
class Plan:
    """The steps that a fit may take, in order and with the reasons. Print it to read them.

    `svmkit.plan` returns one.

    Attributes:
        formulation: The problem to be solved.
        backend: The backend that is to solve it.
        parts: The plan of each binary fit, with its `n` rows, `d` features and first `step`.
        scheme: "ovo" or "ovr" if the classes are split into binary fits, and otherwise "".
        closing: The last paragraph of the text: what svmkit does around each call of the solver.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> plan = svmkit.plan(SoftMargin(), X, y, "osqp")
        >>> svmkit.fit(SoftMargin(), X, y, "osqp").route in plan.routes
        True
    """

    formulation: Formulation
    backend: Backend
    parts: tuple[Part, ...]
    scheme: str = ""
    closing: str = ""

    @cached_property
    def routes(self) -> tuple[Path, ...]:
        """Every sequence of steps that it allows. Each binary model's `route` is one of them."""
        paths = (path for part in self.parts for path in _list_paths(part.step, self.backend))
        return tuple(dict.fromkeys(paths))

    def __repr__(self) -> str:
        alike: dict[str, list[Part]] = {}
        for part in self.parts:
            lines = [*_write_lines(part.step, self.backend), *filter(None, [_wrap(part.start)])]
            alike.setdefault("\n".join(lines), []).append(part)
        blocks = [_wrap(f"{self.formulation!r} on the backend {self.backend.name}.")]
        if self.scheme:
            each = SCHEMES[self.scheme].subject
            blocks.append(f"[{self.scheme}] One binary fit for {each}, {len(self.parts):,} in all.")
        blocks += [f"{_wrap(_write_heading(parts))}\n{steps}" for steps, parts in alike.items()]
        return "\n\n".join([*blocks, _wrap(self.closing)])


def raise_if_refused(step: Step, backend: Backend) -> None:
    """Raise if the backend refuses a problem that no measurement can spare it."""
    if step.example is not None:
        problem = step.example()
        if reason := _find_refusal(step, backend.order(problem)[0], problem):
            raise UnsupportedProblemError(reason)
    elif not step.solver:
        raise_if_refused(next(branch for branch in step.branches if branch.when.is_sure), backend)


def describe_help(options: Options) -> str:
    """What svmkit does around every call of the backend."""
    if options.raw:
        return "The solver runs with its own defaults, and svmkit only checks its point."
    set_aside = "A large loss that no model can change, such as a far outlier's, is set aside."
    if not options.backend.kinds:
        return f"svmkit checks the method's point, and does not refine it. {set_aside}"
    refinement = (
        "[refined] svmkit finishes a solver's point where that brings it nearer to the optimum, "
        "and [rescued] marks a point that was far from it."
        if options.refine
        else "The solver's point is not refined."
    )
    return (
        f"{refinement} A call that misses is repeated in other units and with other settings. "
        f"{set_aside}"
    )


def describe_start(step: Step, obstacle: str | None) -> str:
    if not step.takes_start:
        return "The start is unused: a backend is handed the problem whole, and none takes a start."
    if obstacle:
        return f"The start is unused: {obstacle}."
    names = " or ".join(dict.fromkeys(_list_start_takers(step)))
    if _is_sure_to_start(step):
        return f"The step {names} begins from the start. After a miss, it is tried without."
    return f"If the fit reaches {names}, that begins from the start. Otherwise the start is unused."


def _list_paths(step: Step, backend: Backend) -> Iterator[Path]:
    own = (step.name,) if step.name else ()
    if step.solver:
        yield own
    for branch in step.branches:
        yield from (own + rest for rest in _list_paths(branch, backend))
    for _, is_bridged in _list_calls(step, backend):
        called = (*own, "bridged") if is_bridged else own
        refined = (*called, "refined")
        yield from [called] if step.is_raw else [called, refined, (*refined, RESCUED)]


def _write_lines(step: Step, backend: Backend, depth: int = 0) -> Iterator[str]:
    head = "" if step.when == ALWAYS else f"{step.when}: "
    name = f"[{step.name}] " if step.name else ""
    reason = f" Why: {step.reason}." if step.reason else ""
    yield _write_bullet(f"{head}{name}{step.action}.{reason}", depth)
    for branch in step.branches:
        yield from _write_lines(branch, backend, depth + 1)
    if step.solver:
        yield _write_bullet(f"The backend {step.solver} does this itself.", depth + 1)
    if step.example is not None:
        yield _write_bullet(_describe_calls(step, backend, step.example().kind), depth + 1)


def _list_calls(step: Step, backend: Backend) -> list[tuple[str, bool]]:
    """The backends that can take the step's problems, and whether each needs the bridge."""
    if step.example is None:
        return []
    problem = step.example()
    tried = backend.order(problem)[: 1 if step.is_raw else None]
    able = [each for each in tried if _find_refusal(step, each, problem) is None]
    return [(each.name, not {*problem.kinds} <= each.kinds) for each in able]


def _find_refusal(step: Step, backend: Backend, problem: Problem) -> str | None:
    from svmkit.solvers.conic.calling import Calling
    from svmkit.solvers.conic.retry import refusal

    return Calling(backend, {}).refuses(problem) if step.is_raw else refusal(backend, problem)


def _describe_calls(step: Step, backend: Backend, kind: str) -> str:
    names = [
        f"{name} [bridged] as a series of QPs" if is_bridged else name
        for name, is_bridged in _list_calls(step, backend)
    ]
    if not names:
        return f"The step is left out, since {backend.name} cannot take this {kind}."
    first, *others = names
    fallbacks = f"; after a miss, to {' and then '.join(others)}" if others else ""
    return f"Each {kind} goes to {first}{fallbacks}."


def _is_sure_to_start(step: Step) -> bool:
    first = step.branches[0] if step.branches else None
    return step.uses_start or (
        first is not None and first.when == ALWAYS and _is_sure_to_start(first)
    )


def _list_start_takers(step: Step) -> Iterator[str]:
    if step.uses_start:
        yield f"[{step.name}]"
    for branch in step.branches:
        yield from _list_start_takers(branch)


def _write_heading(parts: list[Part]) -> str:
    fewest, most = min(part.n for part in parts), max(part.n for part in parts)
    rows = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    others = f", with {len(parts) - 1:,} more alike" if len(parts) > 1 else ""
    who = f"{parts[0].name}{others}, on" if parts[0].name else "On"
    return f"{who} {rows} rows of {parts[0].d:,} features:"


def _wrap(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False, break_long_words=False)


def _write_bullet(text: str, depth: int) -> str:
    margin = _INDENT * depth
    return textwrap.fill(
        text[0].upper() + text[1:],
        _WIDTH,
        initial_indent=f"{margin}- ",
        subsequent_indent=f"{margin}  ",
        break_on_hyphens=False,
    )
