"""The targets of the fits that are a loop round convex ones."""

from collections.abc import Iterator
from dataclasses import replace

from svmkit.benchmarks.cases import Effort, Tool
from svmkit.benchmarks.data import bundled, generated, public
from svmkit.benchmarks.objectives import LEARNED_SUM
from svmkit.benchmarks.targets import Goal, Target, amount, default_fit, geometric_mean

_EFFORT = Effort(time_limit=100, repeats=3, budget=5.0)
_FLIPPED = 0.1


def nonconvex() -> Iterator[Goal]:
    magic = public("csv/magic04.data.gz", "real", scaling="standardised")
    for data, convex, suffix in (
        (generated("correlated", 100_000, 50), "soft-margin", ""),
        (magic, "rbf", "-rbf"),
    ):
        baseline = default_fit(data.with_flips(_FLIPPED), convex, _EFFORT)
        for name in ("ramp", "rescaled"):
            subject = replace(baseline, formulation=name + suffix)
            yield Target("time over one convex fit", "cost", 10, subject, (baseline,))

    searches = []
    for data, k in (
        (public("libsvm/heart_scale", "real", scaling="standardised"), 4),
        (bundled("breast_cancer", "real", scaling="standardised"), 3),
        (public("csv/ionosphere.csv", "real", scaling="standardised"), 3),
    ):
        subject = default_fit(data, f"best-subset:k={k},C=0.1", _EFFORT)
        big_m = replace(subject, tool=Tool("cvxpy:scip"), mode="raw")
        searches.append(Target("speed-up over SCIP", "speed-up", None, subject, (big_m,)))
    yield from searches
    yield geometric_mean(10, searches)
    wide = default_fit(generated("ten relevant", 2000, 1000), "best-subset:k=10,C=0.01", _EFFORT)
    yield amount("time to a proof", wide, "seconds", 60, " s")

    spambase = public("csv/spambase.data.gz", "real", scaling="standardised")
    learned = default_fit(spambase, LEARNED_SUM, _EFFORT)
    separate = replace(learned, mode="each kernel")
    yield Target("time over ten separate fits", "cost", 3, learned, (separate,))
