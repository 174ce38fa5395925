"""What a speed or memory target is: a measurement, a ratio of two, or a summary of such ratios."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

from svmkit.benchmarks.cases import Case, Effort, Mode, Tool
from svmkit.benchmarks.data import DataSet
from svmkit.benchmarks.tools.names import DEFAULT

EFFORT = Effort(time_limit=100, repeats=7, budget=2.0)
"""Long enough for the slowest peer, which then runs once."""
ONCE = Effort(time_limit=300, repeats=1, budget=1.0)


@dataclass(frozen=True)
class Target:
    """A bound on `metric`, a column of the results; with no `bound` the value is only reported.

    "speed-up" is baseline / subject and must reach the bound. "cost" is subject / baseline,
    "difference" the distance between them, and "amount" the subject's own value in units of `size`;
    those must stay within it. `grace` is taken off the subject's value first.

    Of several baselines the quickest counts. With `same_accuracy`, a peer counts only if it passed.
    """

    label: str
    kind: Literal["speed-up", "cost", "difference", "amount"]
    bound: float | None
    subject: Case
    baselines: tuple[Case, ...] = ()
    metric: str = "seconds"
    unit: str = "x"
    size: float = 1.0
    grace: float = 0.0
    same_accuracy: bool = False

    @property
    def cases(self) -> list[Case]:
        return [self.subject, *self.baselines]

    @property
    def parts(self) -> tuple[Self]:
        return (self,)

    def map_cases(self, change: Callable[[Case], Case]) -> Self:
        baselines = tuple(map(change, self.baselines))
        return replace(self, subject=change(self.subject), baselines=baselines)


@dataclass(frozen=True)
class Summary:
    """A bound on the geometric mean, or on the worst, of ratios of one kind."""

    label: str
    statistic: Literal["geometric mean", "worst"]
    bound: float
    parts: tuple[Target, ...]

    @property
    def kind(self) -> str:
        return self.parts[0].kind

    @property
    def unit(self) -> str:
        return self.parts[0].unit

    @property
    def cases(self) -> list[Case]:
        return [case for part in self.parts for case in part.cases]

    def map_cases(self, change: Callable[[Case], Case]) -> Self:
        return replace(self, parts=tuple(part.map_cases(change) for part in self.parts))


Goal = Target | Summary


def default_fit(
    data: DataSet, formulation: str = "soft-margin", effort: Effort = EFFORT, mode: Mode = "fit"
) -> Case:
    return Case(data, formulation, DEFAULT, effort, mode=mode)


def by_peer(subject: Case, peer: str, **settings: object) -> Case:
    return replace(subject, tool=Tool(peer, is_peer=True, settings=tuple(settings.items())))


def speed_up(subject: Case, bound: float | None, *peers: str) -> Target:
    baselines = tuple(by_peer(subject, peer) for peer in peers)
    return Target(f"speed-up over {' or '.join(peers)}", "speed-up", bound, subject, baselines)


def cost(subject: Case, bound: float, peer: str) -> Target:
    return Target(f"time over {peer}'s", "cost", bound, subject, (by_peer(subject, peer),))


def amount(label: str, case: Case, metric: str, bound: float | None, unit: str) -> Target:
    size = {" GB": 1e9, " MB": 1e6}.get(unit, 1.0)
    return Target(label, "amount", bound, case, metric=metric, unit=unit, size=size)


def geometric_mean(bound: float, parts: Iterable[Target]) -> Summary:
    parts = tuple(parts)
    return Summary(parts[0].label, "geometric mean", bound, parts)
