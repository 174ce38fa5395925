"""From a profile and the user's choices to the cases of a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from svmkit import DataError
from svmkit.backends import Backend, backend_names
from svmkit.base.checks import check_choice
from svmkit.benchmarks.cases import Case, Effort, Tool
from svmkit.benchmarks.data import DataSet, digest_of_code, generated, users_file
from svmkit.benchmarks.gallery import is_in_gallery
from svmkit.benchmarks.objectives import STANDARD, WORKLOADS, find_formulation
from svmkit.benchmarks.profiles import Profile
from svmkit.benchmarks.suites.groups import GROUPS, SHAPES
from svmkit.benchmarks.targets import Goal, Target
from svmkit.benchmarks.tools.names import (
    DEFAULT,
    find_tool,
    load_backend,
    load_plugin,
    make_earlier_tool,
)
from svmkit.benchmarks.tools.peers import C_SVM_PEERS, EARLIER, PEERS, PLAIN_CVXPY
from svmkit.data.given.targets import Task
from svmkit.risk.formulation import task_of
from svmkit.study.names.formulations import find_formulation_file

SUITES = ("solvers", "peers", "scaling", "targets")
# Raw times decide no ranking, so they are repeated for this share of the usual time.
_RAW_SHARE = 0.25


@dataclass(frozen=True)
class Choices:
    """Filters, where empty means everything, and the user's own files and backends.

    A formulation that the suite does not have is added to the solvers suite, and is set against
    plain cvxpy in the peers suite. `scale` applies to all data of those two. `reading` has the
    options for reading the files. `earlier` is a checkout of svmkit, to be a peer.
    """

    suites: Sequence[str] = ()
    data: Sequence[str] = ()
    formulations: Sequence[str] = ()
    backends: Sequence[str] = ()
    files: Sequence[Path] = ()
    plugins: Sequence[str] = ()
    time_limit: float | None = None
    reading: Mapping[str, object] = field(default_factory=dict)
    earlier: Path | None = None
    scale: str | None = None

    def keeps(self, case: Case) -> bool:
        data = case.data
        return (
            (not self.data or any(part in data.name or part == data.kind for part in self.data))
            and (not self.formulations or case.formulation in self.formulations)
            and (not self.backends or case.tool.name in self.backends or bool(case.tool.plugin))
        )

    def limited(self, case: Case) -> Case:
        if self.time_limit is None:
            return case
        return replace(case, effort=replace(case.effort, time_limit=self.time_limit))


@dataclass(frozen=True)
class Plan:
    """`suites` has the cases of "solvers", "peers", and scaling in "rows" and "features".

    "yours" has the user's own formulations, each beside plain cvxpy.
    """

    suites: dict[str, list[Case]]
    targets: dict[str, list[Goal]]

    @property
    def goals(self) -> list[Goal]:
        return [goal for group in self.targets.values() for goal in group]

    @property
    def cases(self) -> list[Case]:
        """Each case once, ordered by data set, so that a ratio's halves run close together."""
        cases = [case for suite in self.suites.values() for case in suite]
        cases += [case for goal in self.goals for case in goal.cases]
        order = list(dict.fromkeys(case.data for case in cases))
        return sorted(dict.fromkeys(cases), key=lambda case: order.index(case.data))


def make_plan(profile: Profile, choices: Choices) -> Plan:
    for suite in choices.suites:
        check_choice("--suite", suite, [*SUITES, "shapes", *GROUPS])
    wanted = set(choices.suites or SUITES)
    if "targets" in wanted:
        wanted.update(profile.target_groups)
    if "shapes" in wanted:
        wanted.update(SHAPES)
    earlier = make_earlier_tool(choices.earlier)
    backends = _choose_backends(choices)
    files = [users_file(path, choices.reading) for path in choices.files]
    tasks = {
        text: task_of(find_formulation(text))
        for text in choices.formulations
        if text not in STANDARD and not _is_for_targets(text)
    }

    suites: dict[str, list[Case]] = {}

    def find_data(task: Task, sets: Sequence[DataSet]) -> list[DataSet]:
        return [data.scaled(choices.scale) for data in _find_data(task, sets, files)]

    if "solvers" in wanted:
        sets = find_data("classification", profile.solver_data)
        cases = list(_list_solver_cases(profile, sets, backends))
        for text, task in tasks.items():
            sets = find_data(task, profile.solver_data)
            cases += _list_own_cases(text, sets, backends, profile.solver_effort, reduce=False)
        suites["solvers"] = list(_add_raw(cases))
    if "peers" in wanted:
        suites["peers"] = [
            Case(data, "soft-margin", tool, profile.peer_effort)
            for data in find_data("classification", profile.peer_data)
            for tool in (DEFAULT, *map(find_tool, C_SVM_PEERS))
        ]
        tools, effort = [DEFAULT, find_tool(PLAIN_CVXPY)], profile.peer_effort
        suites["yours"] = [
            case
            for text, task in tasks.items()
            if text not in WORKLOADS and not is_in_gallery(text)
            for case in _list_own_cases(text, find_data(task, profile.peer_data), tools, effort)
        ]
    if "scaling" in wanted:
        suites["rows"] = _list_scaling_cases(
            profile, [(n, profile.features_held) for n in profile.row_steps], backends
        )
        suites["features"] = _list_scaling_cases(
            profile, [(profile.rows_held, d) for d in profile.feature_steps], backends
        )
    groups = {name: _filter_goals(name, choices, earlier) for name in GROUPS if name in wanted}

    plan = Plan(
        {name: kept for name, cases in suites.items() if (kept := _filter_cases(cases, choices))},
        {name: goals for name, goals in groups.items() if goals},
    )
    if not plan.cases:
        names = sorted({case.data.name for cases in suites.values() for case in cases})
        known = f" The data here: {'; '.join(names)}." if names else ""
        raise DataError(f"No case passes these filters.{known}")
    return plan


def choose_qp_backends(choices: Choices) -> list[Backend]:
    """For general QPs: the backends that are named, or else all, and the plug-ins."""
    for name in choices.backends:
        if name in PEERS:
            raise DataError(f"{name} fits SVMs and takes no general QP. Name a backend.")
    return [
        load_backend(tool)
        for tool in _choose_backends(choices)
        if not choices.backends or tool.name in choices.backends or tool.plugin
    ]


def _is_for_targets(text: str) -> bool:
    """A search is no single solve, and the suite's objective makes rows dense for a kernel."""
    return text in WORKLOADS and (bool(WORKLOADS[text].grid) or WORKLOADS[text].gamma is not None)


def _choose_backends(choices: Choices) -> list[Tool]:
    """Those registered, those that a filter names (such as cvxpy:scs), and the plug-ins."""
    plugins = [load_plugin(reference) for reference in dict.fromkeys(choices.plugins)]
    own = [tool.name for tool in plugins]
    for name in own:
        if [*backend_names(), *PEERS, *own].count(name) > 1:
            raise DataError(f"The name {name!r} is taken: give the plug-in a `name` of its own.")
    names = dict.fromkeys([*backend_names(), *choices.backends])
    return [*(find_tool(name) for name in names if name not in own and name not in PEERS), *plugins]


def _list_solver_cases(
    profile: Profile, sets: list[DataSet], backends: list[Tool]
) -> Iterator[Case]:
    for data in sets:
        for name in STANDARD:
            if data.separable is not False or not WORKLOADS[name].must_separate:
                yield from (
                    Case(data, name, tool, profile.solver_effort, reduce=False) for tool in backends
                )


def _add_raw(cases: list[Case]) -> Iterator[Case]:
    """Each case, and after it the same with the solver alone. `auto` is no solver."""
    for case in cases:
        yield case
        if case.tool != DEFAULT:
            effort = replace(case.effort, budget=_RAW_SHARE * case.effort.budget)
            yield replace(case, mode="raw", effort=effort)


def _list_own_cases(
    text: str, sets: list[DataSet], tools: list[Tool], effort: Effort, *, reduce: bool = True
) -> list[Case]:
    file = find_formulation_file(text)
    digest = digest_of_code(file) if file else ""
    return [
        Case(data, text, tool, effort, reduce=reduce, digest=digest)
        for data in sets
        for tool in tools
    ]


def _find_data(task: Task, sets: Sequence[DataSet], files: list[DataSet]) -> list[DataSet]:
    """A profile's data for this task, and the user's files."""
    if task == "regression":
        shapes = dict.fromkeys(data.shape for data in sets if data.recipe != "load")
        sets = [generated("regression", *shape) for shape in shapes]
    if task == "one-class":
        # Read for one class, a table of the profile's would have its labels as a feature.
        sets = [data for data in sets if data.recipe != "load"]
    return [replace(data, task=task) for data in (*sets, *files)]


def _list_scaling_cases(
    profile: Profile, shapes: list[tuple[int, int]], backends: list[Tool]
) -> list[Case]:
    return [
        Case(generated("correlated", *shape), "soft-margin", tool, profile.scaling_effort)
        for shape in shapes
        for tool in (*backends, find_tool("LinearSVC"), find_tool("ReHLine"))
    ]


def _filter_cases(cases: list[Case], choices: Choices) -> list[Case]:
    """A peer keeps svmkit's default beside it, without which its gap would be unknown."""
    kept = {case for case in cases if choices.keeps(case)}
    kept |= {replace(case, tool=DEFAULT) for case in kept if case.tool.is_peer}
    return [choices.limited(case) for case in cases if case in kept]


def _filter_goals(group: str, choices: Choices, earlier: Tool) -> list[Goal]:
    """A summary is kept only with all its parts, since on fewer it is another target."""

    def is_chosen(target: Target) -> bool:
        return any(choices.keeps(c) for c in target.cases if c is target.subject or c.tool.is_peer)

    def complete(case: Case) -> Case:
        return choices.limited(replace(case, tool=earlier) if case.tool.name == EARLIER else case)

    goals = GROUPS[group].list_goals()
    return [goal.map_cases(complete) for goal in goals if all(map(is_chosen, goal.parts))]
