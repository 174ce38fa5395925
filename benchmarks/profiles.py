"""How much each profile measures."""

from dataclasses import dataclass

from svmkit.benchmarks.cases import Effort
from svmkit.benchmarks.data import DataSet, bundled, generated, public, worked
from svmkit.benchmarks.suites.groups import GROUPS


@dataclass(frozen=True)
class Profile:
    """Each suite's data and effort.

    Scaling takes `row_steps` at `features_held` features, and `feature_steps` at `rows_held` rows.
    """

    solver_data: tuple[DataSet, ...]
    solver_effort: Effort
    peer_data: tuple[DataSet, ...]
    peer_effort: Effort
    row_steps: tuple[int, ...]
    features_held: int
    feature_steps: tuple[int, ...]
    rows_held: int
    scaling_effort: Effort
    target_groups: tuple[str, ...] = ("worked",)


def tiny() -> Profile:
    """A check that everything runs."""
    effort = Effort(time_limit=10, repeats=2, budget=0.1)
    return Profile(
        solver_data=(generated("separable", 40, 3),),
        solver_effort=effort,
        peer_data=(generated("correlated", 100, 3),),
        peer_effort=effort,
        row_steps=(50, 500),
        features_held=3,
        feature_steps=(2, 20),
        rows_held=100,
        scaling_effort=effort,
    )


def quick() -> Profile:
    return Profile(
        solver_data=(
            generated("correlated", 400, 10),
            generated("stretched", 300, 8),
            generated("separable", 400, 10),
            generated("overlapping", 400, 10),
            generated("wide", 40, 100),
            generated("sparse", 100, 300),
            bundled("breast_cancer", "well scaled", scaling="standardised"),
            public("libsvm/heart_scale", "well scaled"),
        ),
        solver_effort=Effort(time_limit=1.5, repeats=3, budget=0.2),
        peer_data=(
            generated("correlated", 2_000, 20),
            generated("sparse", 300, 2_000),
            bundled("breast_cancer", "badly scaled"),
        ),
        peer_effort=Effort(time_limit=3, repeats=3, budget=0.3),
        row_steps=(1_000, 10_000, 100_000),
        features_held=10,
        feature_steps=(5, 50),
        rows_held=10_000,
        scaling_effort=Effort(time_limit=3, repeats=3, budget=0.3),
    )


def full() -> Profile:
    return Profile(
        solver_data=(
            worked("separable"),
            worked("overlapping"),
            generated("correlated", 300, 20),
            generated("correlated", 3_000, 20),
            generated("stretched", 1_000, 10),
            generated("separable", 1_000, 20),
            generated("overlapping", 1_000, 20),
            generated("wide", 80, 300),
            generated("sparse", 300, 1_000),
            bundled("breast_cancer", "badly scaled"),
            public("libsvm/heart_scale", "well scaled"),
            public("csv/sonar.csv", "separable", separable=True),
            public("libsvm/german.numer", "badly scaled"),
            public("libsvm/svmguide1", "badly scaled"),
            public("libsvm/a1a", "sparse"),
        ),
        solver_effort=Effort(time_limit=3, repeats=5, budget=0.4),
        peer_data=(
            worked("overlapping"),
            generated("correlated", 3_000, 20),
            generated("stretched", 1_000, 10),
            generated("sparse", 1_000, 5_000),
            bundled("breast_cancer", "badly scaled"),
            public("libsvm/a1a", "sparse"),
            public("csv/spambase.data.gz", "well scaled", scaling="standardised"),
        ),
        peer_effort=Effort(time_limit=6, repeats=5, budget=0.6),
        row_steps=(1_000, 10_000, 100_000, 1_000_000),
        features_held=20,
        feature_steps=(3, 30, 300),
        rows_held=10_000,
        scaling_effort=Effort(time_limit=10, repeats=5, budget=0.8),
        target_groups=tuple(GROUPS),
    )


PROFILES = {"tiny": tiny, "quick": quick, "full": full}
