"""Dask data gives the in-memory fit, with the passes run where the rows lie."""

import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import accuracy_score, r2_score

import svmkit
from svmkit import DataError, NotSeparableError, UnsupportedProblemError, fit
from svmkit import formulations as F
from svmkit.data import distributed
from svmkit.kernels import RBF, Precomputed

# By default even an idle cluster looks at itself a hundred times a second.
LESS_MONITORING = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "5s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.tick.interval": "1s",
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # The scheduler serves HTTP even without a dashboard, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with dask.config.set(LESS_MONITORING):
        local = LocalCluster(n_workers=2, processes=True, **options)
        with Client(local, set_as_default=False) as client:
            yield client
        # Dask 2025.4 waits for ever on a cluster that has replaced a lost worker.
        with suppress(TimeoutError):
            local.close(timeout=10)


@pytest.fixture
def client(cluster):
    with cluster.as_current(), dask.config.set(scheduler=cluster):
        yield cluster


@pytest.fixture(autouse=True)
def _in_process_unless_on_the_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


def sample(n=1200, d=4, seed=0):
    """Rows far from the origin, and a noisy linear target of mean 0."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X + 20 * np.arange(d), X @ np.linspace(1, -0.5, d) + 0.5 * random.normal(size=n)


def lazy(array, rows=400):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


def assert_same(model, expected):
    assert model.certificate.passed
    assert model.objective == pytest.approx(expected.objective, rel=1e-6)
    assert_allclose(model.w, expected.w, rtol=1e-5, atol=1e-6)
    assert_allclose(model.b, expected.b, rtol=1e-5, atol=1e-4)


def test_cluster_fit_has_the_same_optimum_and_lazy_rows(client):
    X, t = sample()
    y = t > 0
    model, expected = fit(F.SoftMargin(), lazy(X), lazy(y)), fit(F.SoftMargin(), X, y)
    assert_same(model, expected)
    assert "reduced" in model.route
    # The client releases a dropped future on its own thread, some time later.
    deadline = time.monotonic() + 30
    while client.futures and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not client.futures
    for name in ("alpha", "slack", "support"):
        assert isinstance(getattr(model, name), da.Array)
        assert_allclose(getattr(model, name).compute(), getattr(expected, name), atol=1e-5)
    assert_array_equal(model.predict(lazy(X)).compute(), expected.predict(X))


def test_chunks_of_one_class_or_no_rows(client):
    X, t = sample()
    X, y = X[np.argsort(t)], np.sort(t) > 0
    chunks = (0, 300, 1, 0, 599, 300, 0)
    model = fit(F.SoftMargin(), lazy(X, chunks), lazy(y, chunks))
    assert_same(model, fit(F.SoftMargin(), X, y))
    assert_array_equal(model.predict(lazy(X, chunks)).compute(), model.predict(X))


def test_parquet_with_unknown_sizes_and_text_labels(client, tmp_path):
    X, t = sample()
    table = pd.DataFrame(X, columns=list("abcd")).assign(
        label=np.where(t > 0, "yes", "no"), weight=1.0 + np.arange(len(t)) % 3, row=range(len(t))
    )
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    stored, table = stored[stored.row >= 350], table[table.row >= 350]
    model, expected = (
        fit(F.SoftMargin(), T[list("abcd")], T.label, sample_weight=T.weight)
        for T in (stored, table)
    )
    assert_same(model, expected)
    assert model.classes.tolist() == ["no", "yes"]
    predicted = model.predict(stored[list("dcba")])
    assert isinstance(predicted, da.Array)
    assert_array_equal(predicted.compute(), expected.predict(table[list("abcd")]))
    with pytest.raises(DataError, match=r"Missing: \['d'\]"):
        model.predict(stored[list("abc")])


def test_a_merge_on_the_cluster_keeps_rows_with_their_labels(client):
    X, t = sample(600)
    table = pd.DataFrame(X, columns=list("abcd")).assign(label=t > 0, day=np.arange(600) % 7)
    days = dd.from_pandas(pd.DataFrame({"day": range(7)}), npartitions=3)
    rows = dd.from_pandas(table, npartitions=3).merge(days, on="day")
    model = fit(F.SoftMargin(), X, t > 0)
    assert model.score(rows[list("abcd")], rows.label) == model.score(X, t > 0)
    rows = rows.persist()
    model, expected = (
        fit(F.SoftMargin(), T[list("abcd")], T.label) for T in (rows, rows.compute())
    )
    assert_allclose(model.slack.compute(), expected.slack, atol=1e-5)


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.usefixtures("unbatched")
def test_multiclass_spreads_through_joblib(client):
    X, t = sample(300)
    y = np.digitize(t, [-0.6, 0.6])
    before = tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        model = fit(F.SoftMargin(), X, y, n_jobs=-1)
    assert tasks_run(client) > before
    assert_same(model, fit(F.SoftMargin(), X, y))


def test_compare_and_its_folds_spread_through_joblib(client):
    X, t = sample(200)
    options = {"formulations": [F.SoftMargin(), F.SlackLP()], "backends": ["clarabel"], "cv": 3}
    before = tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        spread = svmkit.compare(X, t > 0, n_jobs=-1, **options).frame
    assert tasks_run(client) > before
    figures = ["objective", "cv_mean", "cv_std"]
    assert_allclose(spread[figures], svmkit.compare(X, t > 0, **options).frame[figures])


def test_a_worker_dies_during_the_fit(client, tmp_path):
    X, t = sample()
    log, dead = tmp_path / "reads", tmp_path / "dead"

    def read(block):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        if len(log.read_text().split()) > 10:
            try:
                dead.touch(exist_ok=False)
            except FileExistsError:
                return block
            os._exit(1)
        return block

    before = set(client.run(os.getpid).values())
    model = fit(F.SoftMargin(), lazy(X).map_blocks(read, meta=X[:0]), t > 0)
    assert_same(model, fit(F.SoftMargin(), X, t > 0))
    assert dead.exists()
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert str(os.getpid()) not in log.read_text().split()


@pytest.mark.parametrize(
    "formulation",
    [
        F.HardMargin(),
        F.RobustDiscrimination(),
        F.SlackLP(),
        F.GammaSoftMargin(0.1),
        F.L1SoftMargin(0.1),
        F.NuSoftMargin(0.5),
        F.OneClass(0.2),
        F.EpsilonSVR(),
        F.UncertainSoftMargin(),
        F.SoftMargin(constraints=F.Bounds(lb=0)),
        F.Regularized(F.ElasticNet(0.5), F.SquaredHinge(1.0)),
        F.Regularized(F.SquaredL2Norm(), F.Pinball(1.0, 0.5), intercept=False),
    ],
    ids=repr,
)
def test_every_formulation_that_reduces(formulation):
    X, t = sample(600)
    y = {"classification": t > 0, "regression": t + 100, "one-class": None}[formulation.task]
    if isinstance(formulation, F.HardMargin | F.RobustDiscrimination):
        X[:, 0] += 8 * y
    model, expected = fit(formulation, lazy(X, 250), y), fit(formulation, X, y)
    assert_same(model, expected)
    assert_allclose(model.slack.compute(), expected.slack, rtol=1e-5, atol=1e-4)
    assert model.alpha.sum().compute() == pytest.approx(expected.alpha.sum(), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_multiclass_with_weights_chunked_differently(scheme):
    X, t = sample(600)
    X[:, 3] += 2 * (np.abs(t) < 0.6)
    y = np.array(["low", "middle", "high", "ignored"])[np.digitize(t, [-0.6, 0.6, 2.0])]
    weight = (np.arange(600) % 3) * (y != "ignored")
    options = {"class_weight": "balanced", "multiclass": scheme}
    columns = da.from_array(X, chunks=(250, 3))
    model = fit(F.SoftMargin(), columns, lazy(y, 170), sample_weight=lazy(weight, 599), **options)
    expected = fit(F.SoftMargin(), X, y, sample_weight=weight, **options)
    assert_same(model, expected)
    assert model.classes.tolist() == ["high", "low", "middle"]
    assert_array_equal(model.support.compute(), expected.support)
    assert_allclose(model.decision_function(columns).compute(), model.decision_function(X))


@pytest.mark.parametrize("convert", [sp.csr_array, np.float32, np.int16])
def test_kinds_of_block_and_partitions_cut_into_chunks(convert, monkeypatch):
    monkeypatch.setattr(distributed, "_MOST_CHUNK_ENTRIES", 500)
    X, t = sample(600)
    blocks = lazy(X).map_blocks(convert, meta=convert(X[:0]))
    model = fit(F.SoftMargin(), blocks, list(t > 0), class_weight={True: 3})
    expected = fit(F.SoftMargin(), convert(X), t > 0, class_weight={True: 3})
    assert_same(model, expected)
    assert_allclose(model.slack.compute(), expected.slack, atol=1e-4)


def test_the_client_gets_few_passes_and_few_bytes(monkeypatch):
    X, t = sample(200_000, 10)
    sizes = []

    def measured(results, run=distributed.compute_all):
        found = run(results)
        sizes.append(len(pickle.dumps(found)))
        return found

    monkeypatch.setattr(distributed, "compute_all", measured)
    assert_same(fit(F.SoftMargin(), lazy(X, 50_000), t > 0), fit(F.SoftMargin(), X, t > 0))
    assert 3 < len(sizes) <= 30
    assert sum(sizes) < X.nbytes / 2


def test_the_proof_of_inseparability_has_true_row_numbers():
    X, t = sample()
    with pytest.raises(NotSeparableError) as caught:
        fit(F.HardMargin(), lazy(X), lazy(t > 0))
    for side in (t > 0, t <= 0):
        assert_allclose(caught.value.weights[side] @ X[side], caught.value.point, atol=1e-6)


def spoilt(array, value, kind=None):
    array = array.astype(kind or array.dtype)
    array[[700, 1100]] = value
    return array


X0, T0 = sample()
Y0, ONES = np.sign(T0), np.ones(len(T0))
BAD = {
    "NaN in X": {"X": spoilt(X0, np.nan)},
    "text in X": {"X": spoilt(X0, "n/a", object)},
    "complex X": {"X": X0.astype(complex)},
    "no rows": {"X": X0[:0], "y": Y0[:0]},
    "no columns": {"X": X0[:, :0]},
    "missing number": {"y": spoilt(Y0, np.nan)},
    "missing text": {"y": spoilt(Y0.astype(str), None, object)},
    "no y": {"y": None},
    "short y": {"y": Y0[:-1]},
    "one class": {"y": ONES},
    "continuous y": {"y": T0},
    "infinite target": {"formulation": F.EpsilonSVR(), "y": spoilt(T0, np.inf)},
    "negative weight": {"sample_weight": spoilt(ONES, -1)},
    "NaN weight": {"sample_weight": spoilt(ONES, np.nan)},
    "no weight": {"sample_weight": 0 * ONES},
    "unknown label": {"class_weight": {7: 2.0}},
    "class_weight without classes": {"formulation": F.OneClass(), "class_weight": "balanced"},
}


@pytest.mark.parametrize("case", BAD)
def test_bad_data_gets_the_in_memory_error(case):
    arguments = {"formulation": F.SoftMargin(), "X": X0, "y": Y0} | BAD[case]
    with pytest.raises(DataError) as expected:
        fit(**arguments)
    for name, rows in (("X", 500), ("y", 330), ("sample_weight", 90)):
        if arguments.get(name) is not None:
            arguments[name] = lazy(arguments[name], rows)
        with pytest.raises(DataError) as found:
            fit(**arguments)
        assert str(found.value) == str(expected.value)


def test_errors_in_prediction_name_the_row():
    model, X = fit(F.SoftMargin(), X0, Y0), spoilt(X0, np.nan)[:1000]
    with pytest.raises(DataError, match="NaN in row 700, column 0"):
        model.predict(lazy(X)).compute()
    with pytest.raises(DataError, match=r"partition 1, .* NaN in row 200"):
        model.predict(dd.from_pandas(pd.DataFrame(X), npartitions=2)).compute()
    with pytest.raises(DataError, match="X has 3 columns"):
        model.predict(lazy(X0[:, :3]))


def test_data_that_is_no_table_or_changes_is_refused():
    with pytest.raises(DataError, match="must be 2-D"):
        fit(F.SoftMargin(), lazy(T0), Y0)
    with pytest.raises(DataError, match="must be a Dask array"):
        fit(F.SoftMargin(), dask.delayed(X0), Y0)
    sizes = iter(range(1200, 0, -1))
    shrinking = dask.delayed(lambda: X0[: next(sizes)])()
    with pytest.raises(DataError, match="must not change"):
        fit(F.SoftMargin(), da.from_delayed(shrinking, (np.nan, 4), float), Y0)


@pytest.mark.parametrize(
    ("formulation", "options", "reason"),
    [
        (F.SoftMargin(kernel=RBF()), {}, "compares rows with each other"),
        (F.SoftMargin(kernel=Precomputed()), {}, "compares rows with each other"),
        (F.Dual(F.SoftMargin()), {}, "row reduction"),
        (F.SoftMargin(), {"reduce": False}, "row reduction"),
    ],
)
def test_what_cannot_run_on_the_workers_is_refused(formulation, options, reason):
    with pytest.raises(UnsupportedProblemError, match=reason):
        fit(formulation, lazy(X0[:50] @ X0[:50].T), Y0[:50], **options)


def test_a_kernel_model_predicts_on_dask_data():
    model = fit(F.SoftMargin(kernel=RBF(0.1)), X0[:100], Y0[:100])
    assert_allclose(model.decision_function(lazy(X0)).compute(), model.decision_function(X0))


@pytest.mark.parametrize("task", ["labels", "regression"])
def test_score_gathers_only_sums(task, monkeypatch):
    y = np.where(T0 > 0, "yes", "no") if task == "labels" else T0 + 1e6
    model = fit(F.SoftMargin() if task == "labels" else F.EpsilonSVR(), X0, y)
    weight = np.arange(len(y)) // 500 * 1.5
    metric = accuracy_score if task == "labels" else r2_score
    expected = pytest.approx(metric(y, model.predict(X0), sample_weight=weight), rel=1e-9)
    table = dd.from_pandas(pd.DataFrame(X0).assign(y=y), npartitions=3)
    uneven = da.from_array(X0, chunks=((0, 700, 0, 500), 4))
    monkeypatch.setattr(da.Array, "__array__", lambda *_, **__: pytest.fail("gathered"))
    for X in (X0, uneven, table.drop(columns="y")):
        for labels in (y, y.tolist()) + (lazy(y, 170), table["y"], table[["y"]]) * (X is not X0):
            assert model.score(X, labels, weight) == expected
    assert model.score(uneven, y, lazy(weight, 333)) == expected


def test_a_model_with_categories_predicts_on_a_raw_dask_table(tmp_path):
    table = pd.DataFrame({"site": ["north", "south"] * 4, "mass": range(8), "y": [0] * 4 + [1] * 4})
    table.to_csv(tmp_path / "rows.csv", index=False)
    data = svmkit.datasets.read(tmp_path / "rows.csv", one_hot="site")
    model = fit(F.HardMargin(), data.X, data.y).with_input(layout=data.layout)
    assert_array_equal(model.predict(dd.from_pandas(table, npartitions=2)).compute(), data.y)


def test_errors_in_scoring_count_the_whole_collection():
    model = fit(F.SoftMargin(), X0, Y0)
    with pytest.raises(DataError, match="missing label in row 700"):
        model.score(lazy(X0), lazy(spoilt(Y0.astype(float), np.nan), 1200))
    with pytest.raises(DataError, match="X has 1200 rows but y has 1000"):
        model.score(lazy(X0), lazy(Y0[:1000]))


def test_estimators_and_paths_keep_dask_data_lazy():
    table = dd.from_pandas(pd.DataFrame(X0, columns=list("abcd")), npartitions=2)
    estimator = svmkit.SVMClassifier().fit(table, Y0)
    assert estimator.feature_names_in_.tolist() == list("abcd")
    assert isinstance(estimator.predict(table), da.Array)
    assert estimator.score(table, Y0) == estimator.score(table.compute(), Y0) > 0.8
    with pytest.raises(DataError, match="was fitted on"):
        estimator.fit(table.compute(), Y0).predict(table[list("dcba")])
    found, expected = (
        svmkit.regularization_path(F.SoftMargin(), X, Y0, values=[0.1, 1]).frame
        for X in (lazy(X0), X0)
    )
    assert_allclose(found[["objective", "n_support"]], expected[["objective", "n_support"]], 1e-6)


def test_dask_is_not_imported_for_other_data():
    code = (
        "import sys, svmkit; f = svmkit.formulations.SoftMargin();"
        "svmkit.fit(f, [[0], [1]], [0, 1]).predict([[2]]); assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
