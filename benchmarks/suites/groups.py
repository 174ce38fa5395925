"""The targets, in the groups that `--suite` names. Those by shape of data are in `shapes`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from joblib import cpu_count

from svmkit.backends import builtin_names
from svmkit.benchmarks import gallery
from svmkit.benchmarks.cases import Case, Effort, Tool
from svmkit.benchmarks.data import DataSet, bundled, generated, public, worked
from svmkit.benchmarks.objectives import STANDARD, WORKLOADS
from svmkit.benchmarks.own_losses import OWN_LOSSES
from svmkit.benchmarks.running.cones import PROBLEMS
from svmkit.benchmarks.suites import files, nonconvex, serving, shapes, small
from svmkit.benchmarks.targets import (
    ONCE,
    Goal,
    Target,
    amount,
    by_peer,
    cost,
    default_fit,
    geometric_mean,
    speed_up,
)
from svmkit.benchmarks.tools.names import DEFAULT, find_tool

# Many times the default fit, so a case that runs out has missed its target anyway.
_SHORT = Effort(time_limit=15, repeats=5, budget=1.0)
# Plain cvxpy can take minutes, and is stopped once its target is decided.
_NOTATION_EFFORT = Effort(time_limit=200, repeats=3, budget=2.0, patience=30)
# What reading a problem in cvxpy notation may add to its fit.
_RECOGNITION_SECONDS = 0.3
_JOINT_EFFORT = Effort(time_limit=60, repeats=3, budget=2.0, patience=20)


def _worked() -> Iterator[Goal]:
    for name in STANDARD:
        data = worked("separable" if WORKLOADS[name].must_separate else "overlapping")
        yield speed_up(default_fit(data, name, Effort(10, 25, 1.0)), 1, "plain-cvxpy")


def _large() -> Iterator[Goal]:
    files = ("magic04.data.gz", "shuttle.tsv.gz", "Skin_NonSkin.txt.gz")
    dense = [public(f"csv/{file}", "real", scaling="standardised") for file in files]
    table: list[tuple[DataSet, dict[str, float]]] = [
        (generated("correlated", 10_000, 50), {"SVC": 50, "plain-cvxpy": 50}),
        (generated("correlated", 100_000, 50), {"LinearSVC": 15, "ReHLine": 6}),
        (generated("correlated", 1_000_000, 50), {"LinearSVC": 50, "ReHLine": 20}),
        (generated("correlated", 100_000, 200), {"LinearSVC": 8}),
        *((data, {"LinearSVC": 4.0}) for data in dense),
        (public("libsvm/a9a.gz", "sparse"), {"LinearSVC": 1}),
        (public("libsvm/reuters_acq.gz", "sparse"), {"SVC": 1}),
    ]
    for data, bounds in table:
        for peer, bound in bounds.items():
            yield speed_up(default_fit(data), bound, peer)


def _backends() -> Iterator[Goal]:
    default = default_fit(generated("correlated", 100_000, 50))
    for name in STANDARD:
        data = (
            generated("separable", 100_000, 50) if WORKLOADS[name].must_separate else default.data
        )
        for backend in builtin_names():
            subject = Case(data, name, find_tool(backend), _SHORT)
            yield Target(f"{backend}: time over the default fit", "cost", 20, subject, (default,))


def _kernel() -> Iterator[Goal]:
    magic = public("csv/magic04.data.gz", "real", scaling="standardised")
    for data in (generated("correlated", 20_000, 20), magic):
        subject = default_fit(data, "rbf", mode="fit and predict")
        yield (over_svc := speed_up(subject, 3, "SVC"))
        yield speed_up(subject, 1, "intelex")
        yield replace(
            over_svc, label="prediction: speed-up over SVC", bound=5, metric="predict_seconds"
        )
    large = default_fit(generated("correlated", 100_000, 20), "rbf", ONCE)
    yield amount("peak memory", large, "peak_bytes", 1, " GB")


def _composed() -> Iterator[Goal]:
    default = default_fit(generated("correlated", 100_000, 50))
    for name in ("l1-soft-margin", "bounded", "epsilon-svr"):
        data = generated("regression", 100_000, 50) if name == "epsilon-svr" else default.data
        subject = default_fit(data, name, _SHORT)
        yield Target("time over the default fit", "cost", 10, subject, (default,))


def _path() -> Iterator[Goal]:
    path = default_fit(generated("correlated", 100_000, 50), effort=Effort(60, 3, 8.0), mode="path")
    separate = replace(path, mode="separate fits")
    yield Target("path of 20: time over separate fits", "cost", 0.5, path, (separate,))


def _cones() -> Iterator[Goal]:
    for name in PROBLEMS:
        for tool in (find_tool("clarabel"), DEFAULT):
            case = Case(generated("correlated", 5_000, 3), name, tool, _SHORT, mode="solve")
            yield amount(f"{tool.name}: time over Clarabel's own", case, "over_solver", 3, "x")


def _cluster() -> Iterator[Goal]:
    data = replace(generated("correlated", 20_000_000, 50), recipe="chunks")
    case = default_fit(data, effort=ONCE, mode="cluster")
    yield amount("time on two workers", case, "seconds", None, " s")
    yield amount("passes over X", case, "passes", 30, "")
    yield amount("sent to the client", case, "client_bytes", None, " MB")
    yield amount("client's peak memory", case, "peak_bytes", 1, " GB")


def _notation() -> Iterator[Goal]:
    for name in ("cvxpy-group-lasso", "cvxpy-wasserstein", "cvxpy-pinball"):
        subject = default_fit(generated("correlated", 100_000, 50), name, _NOTATION_EFFORT)
        yield speed_up(subject, 10, "plain-cvxpy")
        memory = cost(subject, 1, "plain-cvxpy")
        yield replace(memory, label="peak memory over plain-cvxpy's", metric="peak_bytes")
    cone_for_each_row = default_fit(generated("correlated", 5_000, 10), "cvxpy-ellipsoidal")
    yield cost(cone_for_each_row, 2, "plain-cvxpy")


def _recognised() -> Iterator[Goal]:
    magic = public("csv/magic04.data.gz", "real", scaling="standardised")
    german = public("libsvm/german.numer", "real", scaling="in [-1, 1]")
    jobs = [
        (generated("correlated", 100_000, 50), "", 2, _RECOGNITION_SECONDS),
        (shapes.large_text("reuters_r52", "commonest"), "", 2, _RECOGNITION_SECONDS),
        (magic, "-rbf", 2, _RECOGNITION_SECONDS),
        (german, "-rbf-grid", 3, 0.0),
    ]
    for (data, kind, bound, grace), name in product(jobs, OWN_LOSSES):
        time = f"time less {grace} s," if grace else "time"
        label = f"{time} over the same SVM as parts"
        own, as_parts = (default_fit(data, f"{p}{name}{kind}", _SHORT) for p in ("cvxpy-", ""))
        yield Target(label, "cost", bound, own, (as_parts,), grace=grace)


def _gallery() -> Iterator[Goal]:
    for name, entry in gallery.list_names():
        data = generated("regression" if entry.task == "regression" else "correlated", 500, 10)
        if entry.task == "one-class":
            data = replace(data, task="one-class")
        target = cost(default_fit(data, name, _SHORT), 1.5, "plain-cvxpy")
        yield replace(target, label="time less 50 ms, over plain-cvxpy's", grace=0.05)


def _general_dual() -> Iterator[Goal]:
    magic = public("csv/magic04.data.gz", "real", scaling="standardised")
    abalone = public("csv/abalone.csv", "real", scaling="standardised", classes="sextiles")
    names = ("Fair", "Universum", "RankedPairs", "GroupIntercepts")
    for data, name in [
        *((magic, f"gallery {name} rbf") for name in names),
        (replace(abalone, reading=(("one_hot", "text"),)), "ordinal:kernel=rbf"),
        (public("libsvm/satimage.scale.gz", "real", classes="all"), "crammer-singer:kernel=rbf"),
    ]:
        subject, plain = (default_fit(data, each, _SHORT) for each in (name, "rbf"))
        yield Target("time over SoftMargin's", "cost", 6, subject, (plain,))
    letter = public("npz/letter.npz", "real", scaling="standardised", classes="all")
    for data in (letter, shapes.large_text("reuters_r52", "all")):
        for name in ("crammer-singer", "crammer-singer:intercept=False"):
            yield cost(default_fit(data, name, _JOINT_EFFORT), 1, "LinearSVC")


def _catalogue() -> Iterator[Goal]:
    table = generated("correlated", 100_000, 50, scaling="standardised")
    yield replace(cost(default_fit(table, "least-squares"), 2, "Ridge"), same_accuracy=True)
    logistic = default_fit(table, "logistic")
    # No setting of theirs is a gap, so each is tried and the quickest that passes counts.
    tries = tuple(
        by_peer(logistic, "LogisticRegression", solver=solver, tol=tol)
        for solver in ("lbfgs", "newton-cholesky")
        for tol in (1e-3, 1e-4, 1e-5, 1e-6, 1e-8)
    )
    yield replace(cost(logistic, 2, "LogisticRegression"), baselines=tries, same_accuracy=True)

    nu_svr = default_fit(generated("regression", 100_000, 50, scaling="standardised"), "nu-svr")
    epsilon_svr = replace(nu_svr, formulation="epsilon-svr")
    yield Target("time over epsilon-svr's", "cost", 3, nu_svr, (epsilon_svr,))


def _tune() -> Iterator[Goal]:
    files = ("heart_scale", "german.numer", "svmguide1")
    sets = [public(f"libsvm/{file}", "real", scaling="in [-1, 1]") for file in files]
    sets.insert(1, bundled("breast_cancer", "real", scaling="in [-1, 1]"))
    searches = [_outrun_grid_search(data, "rbf-grid", None) for data in sets]
    for search in searches:
        yield search
        label = "distance from GridSearchCV's best score"
        yield Target(label, "difference", 0.005, search.subject, search.baselines, "cv_score", "")
    yield geometric_mean(8, searches)
    yield _outrun_grid_search(public("libsvm/a9a.gz", "sparse"), "linear-grid", 3)
    # Its distance matrix would take 29 GB. One job, so that all memory is in the measured process.
    large = default_fit(generated("separable", 60_000, 5), "small-rbf-grid", ONCE)
    yield amount("working memory", large, "working_bytes", 2 * shapes.KERNEL_CACHE_GB, " GB")


def _outrun_grid_search(data: DataSet, grid: str, bound: float | None) -> Target:
    cores = cpu_count()
    subject = Case(data, grid, Tool(DEFAULT.name, settings=(("n_jobs", cores),)), ONCE)
    baseline = by_peer(subject, "GridSearchCV", n_jobs=cores)
    return Target("speed-up over GridSearchCV", "speed-up", bound, subject, (baseline,))


class Group(NamedTuple):
    title: str
    list_goals: Callable[[], Iterator[Goal]]


GROUPS = {
    "worked": Group("The 200-point worked examples", _worked),
    "small": Group("Small fits, searches and scripts", small.fits),
    "drop-in": Group("scikit-learn's classes on small data", small.estimators),
    "large": Group("Large data", _large),
    "tall": Group("A million rows", shapes.tall),
    "backends": Group("Every formulation on every backend", _backends),
    "kernel": Group("The RBF kernel, with prediction", _kernel),
    "composed": Group("Composed formulations", _composed),
    "path": Group("The regularisation path", _path),
    "cones": Group("Many small cones", _cones),
    "cluster": Group("A Dask cluster", _cluster),
    "notation": Group("SVMs in cvxpy notation", _notation),
    "recognised": Group("A penalty plus a loss in cvxpy notation", _recognised),
    "gallery": Group("The gallery on 500 rows", _gallery),
    "dual": Group("Programs through their dual", _general_dual),
    "catalogue": Group("The catalogue's baselines", _catalogue),
    "nonconvex": Group("Beyond one convex problem", nonconvex.nonconvex),
    "text": Group("Text and other sparse data", shapes.text),
    "l1": Group("L1 penalties on wide data", shapes.l1),
    "bounds": Group("Bounds on wide data", shapes.bounds),
    "pixels": Group("Images, with no kernel", shapes.pixels),
    "rbf": Group("The RBF kernel on six data sets", shapes.rbf),
    "rbf-avx2": Group("The RBF kernel without AVX-512", shapes.rbf_without_avx512),
    "grid": Group("Each cell of LIBSVM's grid", shapes.grid),
    "classes": Group("100 classes of 25 rows", shapes.classes),
    "low-rank": Group("Nystroem on a million rows", shapes.low_rank),
    "files": Group("Reading tables, and predicting from them", files.files),
    "size": Group("The size of a stored model", serving.size),
    "onnx": Group("One row through an ONNX graph", serving.onnx),
    "tune": Group("Tuning", _tune),
}
SHAPES = ("text", "l1", "pixels", "rbf", "rbf-avx2", "grid", "classes", "tall", "worked")
"""The groups that `--suite shapes` stands for."""
