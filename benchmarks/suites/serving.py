"""The targets on the size of a stored model, and on one row through its ONNX graph."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from svmkit.benchmarks.cases import Case, Effort
from svmkit.benchmarks.data import DataSet, generated, public
from svmkit.benchmarks.suites.small import list_small_sets
from svmkit.benchmarks.targets import Goal, Summary, Target, default_fit

_EFFORT = Effort(time_limit=60, repeats=500, budget=0.5)
_SIZE_RATIO, _SPARE_BYTES = 1.5, 20e3
_FORMS = {"file": "file_bytes", "pickle": "pickle_bytes"}


def size() -> Iterator[Goal]:
    documents = public("reuters_r52.npz", "sparse", classes="all", head=817)
    many_classes = [(generated("clusters of 10", 400, 1024), "rbf"), (documents, "soft-margin")]
    for form, metric in _FORMS.items():
        label = f"{form} less 20 kB, over SVC's pickle"
        compare = [
            Target(label, "cost", _SIZE_RATIO, own, (_by_svc(own),), metric, grace=_SPARE_BYTES)
            for job in (*many_classes, *_list_small_jobs())
            for own in [default_fit(*job, _EFFORT, "saved model")]
        ]
        yield from compare[: len(many_classes)]
        yield Summary(label, "worst", _SIZE_RATIO, tuple(compare[len(many_classes) :]))


def onnx() -> Iterator[Goal]:
    letter = public("npz/letter.npz", "real", scaling="standardised", classes="all")
    label = "one row: the graph's time over SVC's predict"
    jobs = [(letter, "rbf"), (generated("correlated", 20_000, 20), "rbf"), *_list_small_jobs()]
    cases = [default_fit(*job, _EFFORT, "ONNX graph") for job in jobs]
    large, other, *small = (Target(label, "cost", 1, case, (_by_svc(case),)) for case in cases)
    yield from (large, other, Summary(label, "worst", 1, tuple(small)))


def _by_svc(case: Case) -> Case:
    return replace(case, mode="SVC's model")


def _list_small_jobs() -> list[tuple[DataSet, str]]:
    *sets, diabetes = list_small_sets().values()
    return [*product(sets, ("rbf", "soft-margin")), (diabetes, "rbf-svr")]
