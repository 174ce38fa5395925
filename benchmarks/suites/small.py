"""The targets on the small data that everyone tries first."""

from collections.abc import Iterator
from dataclasses import replace

from svmkit.benchmarks.cases import Effort
from svmkit.benchmarks.data import DataSet, bundled, generated, public
from svmkit.benchmarks.targets import (
    Goal,
    Summary,
    Target,
    cost,
    default_fit,
    geometric_mean,
    speed_up,
)

_EFFORT = Effort(time_limit=60, repeats=100, budget=0.3)
_SCRIPT_EFFORT = Effort(time_limit=60, repeats=7, budget=10.0)
_GRACE_SECONDS = 1e-3
# For labels and for real targets. The suffix asks for probabilities.
_KERNEL_CLASSES = {
    "classification": ("SVC", "NuSVC", "OneClassSVM", "SVC:probability", "NuSVC:probability"),
    "regression": ("SVR", "NuSVR", "OneClassSVM"),
}


def list_small_sets() -> dict[str, DataSet]:
    """All standardised, and with all their classes."""
    many = [bundled(name, "real", scaling="standardised") for name in ("iris", "wine", "digits")]
    files = ("libsvm/heart_scale", "csv/sonar.csv", "csv/ionosphere.csv", "npz/prostate_ge.npz")
    sets = [
        *(replace(data, classes="all") for data in many),
        bundled("breast_cancer", "real", scaling="standardised"),
        *(public(file, "real", scaling="standardised") for file in files),
        generated("clusters of 5", 100, 20, scaling="standardised"),
        replace(bundled("diabetes", "real", scaling="standardised"), task="regression"),
    ]
    return {data.name.split()[0].rstrip(","): data for data in sets}


def fits() -> Iterator[Goal]:
    sets = list_small_sets()
    rbf = [
        speed_up(default_fit(data, _choose(data, "rbf", "rbf-svr"), _EFFORT), None, "SVC")
        for data in sets.values()
    ]
    yield from rbf
    yield geometric_mean(2, rbf)
    for name in ("iris", "wine", "sonar", "prostate_ge", "clusters"):
        yield speed_up(default_fit(sets[name], "six-cell-grid", _EFFORT), 1, "GridSearchCV")
    for formulation, bound in (("rbf", 1.0), ("SVC", 1.4)):
        script = cost(
            default_fit(sets["iris"], formulation, _SCRIPT_EFFORT, "script"), bound, "SVC"
        )
        yield replace(script, label="a whole script: time over scikit-learn's")


def estimators() -> Iterator[Goal]:
    sets = list_small_sets().values()
    costs = [_compare(data, name, "SVC") for data in sets for name in _KERNEL_CLASSES[data.task]]
    for has_probability, words in ((False, "without"), (True, "with")):
        own = [each for each in costs if (":" in each.subject.formulation) == has_probability]
        label = f"kernel classes {words} probability: time over scikit-learn's"
        yield replace(geometric_mean(1, own), label=label)
    label = "time less 1 ms, over scikit-learn's"
    each_alone = tuple(replace(each, label=label, grace=_GRACE_SECONDS) for each in costs)
    yield Summary(label, "worst", 2, each_alone)
    linear = [_compare(data, _choose(data, "LinearSVC", "LinearSVR"), "LinearSVC") for data in sets]
    yield from (replace(each, bound=None) for each in linear)
    yield geometric_mean(2, linear)


def _compare(data: DataSet, name: str, peer: str) -> Target:
    target = cost(default_fit(data, name, _EFFORT, "estimator"), 2, peer)
    return replace(target, label="time over scikit-learn's")


def _choose(data: DataSet, classifier: str, regressor: str) -> str:
    return regressor if data.task == "regression" else classifier
