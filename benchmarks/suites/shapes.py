"""The targets on each shape of data: wide, sparse, pixels, kernels, many classes and tall."""

from collections.abc import Iterator
from dataclasses import replace

from svmkit.benchmarks.cases import Case, Effort
from svmkit.benchmarks.data import Classes, DataSet, generated, public
from svmkit.benchmarks.objectives import CELLS
from svmkit.benchmarks.targets import (
    ONCE,
    Goal,
    Summary,
    Target,
    amount,
    cost,
    default_fit,
    geometric_mean,
    speed_up,
)
from svmkit.benchmarks.tools.peers import EARLIER

KERNEL_CACHE_GB = 1.0
"""The size of the cache of kernel values that the manual states."""
_EFFORT = Effort(time_limit=100, repeats=5, budget=1.0, patience=10)
# There are 330 cells, so only the quickest are repeated.
_CELL_EFFORT = Effort(time_limit=20, repeats=3, budget=0.1, patience=1)
_CELL_GRACE_SECONDS = 0.05


def text() -> Iterator[Goal]:
    texts = [*_list_texts(), *(large_text(name, "all") for name in ("news20", "reuters_r52"))]
    on_text = []
    for data in (*texts, public("libsvm/w8a.gz", "sparse")):
        for loss in ("soft-margin", "squared-hinge"):
            subject = default_fit(data, loss, _EFFORT)
            yield (over_liblinear := speed_up(subject, 1, "LinearSVC"))
            yield speed_up(subject, 1, "ReHLine")
            yield _linear_memory(subject)
            if data in texts:
                on_text.append(over_liblinear)
    yield replace(geometric_mean(2, on_text), label="speed-up over LinearSVC on text")


def l1() -> Iterator[Goal]:
    genes = public("npz/prostate_ge.npz", "wide", scaling="standardised")
    for data in (genes, *_list_texts()):
        subject = default_fit(data, "l1-squared-hinge", _EFFORT)
        yield cost(subject, 3, "LinearSVC")
        yield _linear_memory(subject)
    for data in (genes, public("libsvm/reuters_acq.gz", "sparse")):
        subject = default_fit(data, "l1-soft-margin", _EFFORT)
        yield speed_up(subject, 30, EARLIER)
        yield _linear_memory(subject)


def bounds() -> Iterator[Goal]:
    genes = public("npz/prostate_ge.npz", "wide", scaling="standardised")
    for data in (genes, *_list_texts()):
        subject, free = (default_fit(data, name, _EFFORT) for name in ("bounded", "soft-margin"))
        yield Target("time over the fit without bounds", "cost", 5, subject, (free,))


def pixels() -> Iterator[Goal]:
    data = public("fashion_mnist.npz", "real", scaling="over 255", classes="halves", head=60_000)
    subject = default_fit(data, "soft-margin", _EFFORT)
    yield speed_up(subject, 1, "LinearSVC")
    yield _linear_memory(subject)


def rbf() -> Iterator[Goal]:
    fits = _list_rbf_fits()
    yield from _beat_kernel_peers(fits)
    yield from map(_kernel_memory, fits)


def rbf_without_avx512() -> Iterator[Goal]:
    return _beat_kernel_peers([replace(fit, avx512=False) for fit in _list_rbf_fits()])


def grid() -> Iterator[Goal]:
    label = "time less 50 ms, over SVC's"
    for file in ("libsvm/svmguide1", "libsvm/german.numer", "csv/spambase.data.gz"):
        data = public(file, "real", scaling="in [-1, 1]")
        costs = (cost(default_fit(data, cell, _CELL_EFFORT), 3, "SVC") for cell in CELLS)
        cells = tuple(replace(each, label=label, grace=_CELL_GRACE_SECONDS) for each in costs)
        yield Summary(label, "worst", 3, cells)
        yield from cells


def classes() -> Iterator[Goal]:
    subject = default_fit(generated("clusters", 2_500, 20), "rbf", _EFFORT)
    yield cost(subject, 2, "SVC")
    yield _kernel_memory(subject)


def tall() -> Iterator[Goal]:
    subject = default_fit(generated("correlated", 1_000_000, 50))
    yield Target("time over one X @ w", "cost", 12, subject, (replace(subject, mode="X @ w"),))
    yield amount("extra memory over the size of X", subject, "extra_share", 0.5, "x")


def low_rank() -> Iterator[Goal]:
    subject = default_fit(generated("correlated", 1_000_000, 20), "nystroem", ONCE)
    yield amount("working memory", subject, "working_bytes", 2, " GB")
    yield speed_up(subject, 3, "Nystroem+LinearSVC")


def _list_texts() -> list[DataSet]:
    """Each with two classes, of about equal size."""
    return [
        large_text("news20", "halves"),
        large_text("reuters_r52", "commonest"),
        public("libsvm/reuters_acq.gz", "sparse"),
    ]


def large_text(name: str, classes: Classes) -> DataSet:
    return public(f"{name}.npz", "sparse", classes=classes)


def _list_rbf_fits() -> list[Case]:
    sets = [
        generated("correlated", 20_000, 20),
        public("npz/letter.npz", "real", scaling="standardised", classes="all"),
        public("csv/magic04.data.gz", "real", scaling="standardised"),
        public("libsvm/a9a.gz", "sparse"),
        public("fashion_mnist.npz", "real", scaling="over 255", classes="all", head=10_000),
    ]
    houses = replace(
        public("npz/california.npz", "real", scaling="standardised"), task="regression"
    )
    return [
        *(default_fit(data, "rbf", _EFFORT) for data in sets),
        default_fit(houses, "rbf-svr", _EFFORT),
    ]


def _beat_kernel_peers(fits: list[Case]) -> Iterator[Goal]:
    parts = [speed_up(fit, 1, "SVC", "intelex") for fit in fits]
    yield from parts
    yield geometric_mean(2, parts)


def _linear_memory(case: Case) -> Target:
    return amount("working memory over X's size or 100 MB", case, "working_share", 1, "x")


def _kernel_memory(case: Case) -> Target:
    return amount("working memory", case, "working_bytes", KERNEL_CACHE_GB, " GB")
