"""A start changes the work, and never the optimum."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit import formulations as F
from svmkit.data.chunks import LocalData
from svmkit.kernels import RBF, Polynomial
from svmkit.model import Scaling
from tests.formulations.test_user_defined import HandBuilt
from tests.support import FIVE, HARD, assert_proof, blobs, blobs_for, close, each, fit, seeds

pytestmark = pytest.mark.usefixtures("unbatched")
KERNEL = RBF(0.5)
SMOOTH = F.Regularized(F.SquaredL2Norm(), F.SquaredHinge())
LINEAR = [*FIVE, F.L1SoftMargin(), F.NuSoftMargin(0.7), SMOOTH]
DECOMPOSED = [
    F.SoftMargin(kernel=KERNEL),
    F.GammaSoftMargin(0.2, kernel=KERNEL),
    F.NuSoftMargin(0.7, kernel=KERNEL),
    F.OneClass(0.3, kernel=KERNEL),
    F.EpsilonSVR(kernel=KERNEL),
    F.Regularized(F.SquaredL2Norm(), F.Pinball(), kernel=KERNEL),
    F.Dual(F.SoftMargin()),
]
OTHERS = [
    F.SoftMargin(constraints=F.Bounds(0.1, 0.3)),
    F.SoftMargin(intercept=False),
    F.UncertainSoftMargin(),
    F.SoftMargin(kernel=Polynomial(2, 1.0, 1.0)),
    F.SoftMargin(kernel=KERNEL),
    F.NuSoftMargin(0.7, kernel=KERNEL),
    F.Dual(F.SoftMargin()),
]


@each(LINEAR + OTHERS)
@given(
    other=st.sampled_from([F.SoftMargin(1e-3), F.SoftMargin(1e3), *LINEAR, *OTHERS]),
    seed=seeds,
    rows=st.sampled_from(["same", "other", "flipped", "rescaled"]),
)
def test_no_start_changes_the_optimum(formulation, other, seed, rows):
    is_hard = formulation in HARD or other in HARD
    X, y = blobs(650, seed=seed, separable=is_hard)
    X_other, y_other = blobs(90, seed=seed + 1, separable=is_hard)
    X = X + 4
    data = {"same": (X, y), "other": (X_other, y_other), "flipped": (X, -y)}
    start = fit(other, *data.get(rows, (1e-3 * X_other, y_other)))
    assert fit(formulation, X, y, start=start).objective == close(fit(formulation, X, y).objective)


@each([*LINEAR, F.EpsilonSVR(), F.OneClass(0.3)])
def test_from_the_optimum_row_reduction_makes_fewer_passes(formulation, monkeypatch):
    (X, y), passes = blobs_for(formulation, 20_000, 6), []
    X, y = X + 4, y + X[:, 0] * (formulation.task == "regression")

    def counted(data, *arguments, one_pass=LocalData.map):
        passes.append(data.n == len(y))
        return one_pass(data, *arguments)

    monkeypatch.setattr(LocalData, "map", counted)
    cold = fit(formulation, X, y)
    from_nothing = sum(passes)
    warm = fit(formulation, X, y, start=cold)
    assert "reduced" in warm.route
    assert warm.objective == close(cold.objective)
    assert sum(passes) - from_nothing < from_nothing


@pytest.mark.parametrize("backend", ["qpsolvers", "auto"])
@each(DECOMPOSED)
def test_from_the_optimum_the_dual_takes_less_work(formulation, backend, tmp_path):
    X, y = blobs(900)
    weight = np.arange(900) % 5
    cold = fit(formulation, X + 4, y, backend=backend, sample_weight=weight)
    cold.save(tmp_path / "start.svm")
    start = svmkit.load(tmp_path / "start.svm")
    warm = fit(formulation, X + 4, y, backend=backend, sample_weight=weight, start=start)
    assert {"decomposed", "pairwise"} & {*warm.route}
    assert warm.objective == close(cold.objective)
    assert len(warm.attempts) == 1
    assert warm.iterations < cold.iterations


def test_on_dask_data_a_start_saves_reads():
    (X, y), reads = blobs(20_000, 6), []
    lazy = da.from_array(X, (10_000, 6)).map_blocks(lambda block: reads.append(1) or block)
    cold = fit(F.SoftMargin(), lazy, y)
    from_nothing = len(reads)
    assert fit(F.SoftMargin(), lazy, y, start=cold).objective == close(cold.objective)
    assert len(reads) - from_nothing < from_nothing


def test_each_pair_of_classes_starts_from_its_own_model():
    X, y = blobs(1200)[0], np.arange(1200) % 3
    X, formulation = X + np.eye(3)[y], F.SoftMargin(kernel=KERNEL)
    cold = fit(formulation, X, y)
    warm = fit(formulation, X, y, start=cold)
    assert warm.objective == close(cold.objective)
    assert [len(model.attempts) for model in warm.models.values()] == [1, 1, 1]


def test_a_path_on_a_kernel_takes_fewer_calls_than_separate_fits():
    (X, y), values = blobs(900), np.geomspace(1, 4, 5)
    formulation = F.SoftMargin(kernel=KERNEL)
    path = svmkit.regularization_path(formulation, X, y, values=values, backend="qpsolvers")
    alone = [fit(F.SoftMargin(C, kernel=KERNEL), X, y, backend="qpsolvers") for C in values]
    assert [model.objective for model in path.models] == [close(m.objective) for m in alone]
    assert sum(len(m.attempts) for m in path.models) < sum(len(m.attempts) for m in alone)


@each([F.SoftMargin(), F.SoftMargin(kernel=KERNEL)])
def test_any_kind_of_model_will_do(formulation):
    X, y = blobs(650)
    scaling, plain = Scaling.fitted("standard", X), fit(formulation, X, y)
    scaled = fit(formulation, scaling(X), y).with_input(scaling)
    absurd = replace(plain, function=replace(plain.function, offset=1e200))
    for start in (scaled, absurd, plain.for_prediction(), fit(HandBuilt(), X[:50], y[:50])):
        for rows in (X, sp.csr_array(X)):
            assert fit(formulation, rows, y, start=start).objective == close(plain.objective)


def test_a_precomputed_kernel_may_have_other_rows():
    (X, y), formulation = blobs(650), F.SoftMargin(kernel="precomputed")
    K = KERNEL(X, X)
    cold = fit(formulation, K, y)
    for start in (cold, fit(formulation, K[:50, :50], y[:50])):
        assert fit(formulation, K, y, start=start).objective == close(cold.objective)


@each(HARD)
def test_a_start_does_not_hide_an_overlap(formulation):
    X, y = blobs(650)
    with pytest.raises(svmkit.NotSeparableError) as caught:
        fit(formulation, X, y, start=fit(F.SoftMargin(), X, y))
    assert_proof(caught.value, X, y)


X0, Y0 = blobs()
FRAME = pd.DataFrame(X0, columns=["a", "b", "c"])


@pytest.mark.parametrize(
    ("formulation", "X", "y", "reason"),
    [
        (F.SoftMargin(), X0[:, :2], Y0, "3 features, but X has 2"),
        (F.SoftMargin(), FRAME[["a", "c", "b"]], Y0, "other features.*'b'.*'c'"),
        (F.SoftMargin(), FRAME, Y0 > 0, r"classes \[-1.0, 1.0\], but y has \[False, True\]"),
        (F.SoftMargin(), FRAME, np.arange(40) % 3, "classes"),
        (F.EpsilonSVR(), FRAME, Y0, "classification, not for regression"),
    ],
)
def test_a_start_with_other_features_or_classes_is_refused(formulation, X, y, reason):
    start = fit(F.SoftMargin(), FRAME, Y0)
    for function in (svmkit.fit, svmkit.plan):
        with pytest.raises(svmkit.DataError, match=reason):
            function(formulation, X, y, start=start)


def test_a_start_for_the_opposite_labels_is_unused():
    (X, y), formulation = blobs(700), F.SoftMargin(kernel=KERNEL)
    start = fit(formulation, X, -y)
    assert "worse than a constant" in " ".join(
        str(svmkit.plan(formulation, X, y, start=start)).split()
    )
    assert len(fit(formulation, X, y, start=start).attempts) == len(fit(formulation, X, y).attempts)


def test_a_start_must_be_a_model():
    with pytest.raises(svmkit.DataError, match="start must be a model"):
        svmkit.fit(F.SoftMargin(), X0, Y0, start=np.zeros(3))


@pytest.mark.parametrize(
    ("formulation", "n", "earlier", "note"),
    [
        (F.SoftMargin(), 500, F.SoftMargin(), "[reduced] begins from the start"),
        (F.Dual(F.SoftMargin()), 700, F.SoftMargin(), "reaches [decomposed], that begins"),
        (F.SoftMargin(), 100, F.SoftMargin(), "start is unused"),
        (
            F.SoftMargin(kernel=KERNEL),
            500,
            F.SoftMargin(kernel=KERNEL),
            "begins from the start. After a miss",
        ),
        (F.SoftMargin(constraints=F.Bounds(lb=5)), 500, F.SoftMargin(), "unused: it breaks"),
        (F.NuSoftMargin(0.99), 500, F.SoftMargin(), "unused: its share of support vectors"),
        (HandBuilt(), 500, F.SoftMargin(), "start is unused"),
        (
            F.SoftMargin(),
            500,
            F.SoftMargin(kernel=KERNEL),
            "unused: only one of the two has a kernel",
        ),
        (F.SoftMargin(), 500, F.L1SoftMargin(1e-6), "start is unused: it has w = 0"),
    ],
)
def test_the_plan_says_what_becomes_of_the_start(formulation, n, earlier, note):
    plan = svmkit.plan(formulation, *blobs(n), start=fit(earlier, X0, Y0))
    assert note in " ".join(str(plan).split())
