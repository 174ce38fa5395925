"""Every entry point pairs a row with its own label and weight, and misreads none of them."""

from datetime import date, timedelta

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import svmkit
from svmkit import DataError, NotSeparableError, Problem, fit, plots
from svmkit import formulations as F
from svmkit.model.inputs.layout import TableLayout

N = 40
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(N, 2)), columns=["a", "b"])
Y, WEIGHT = np.sign(X.a + X.b), pd.Series(1.0 + np.arange(N) % 3)
SORTED, HIDDEN = X.sort_values("a"), np.arange(N) == 3
CLASSIFIER, REGRESSOR = F.SoftMargin(), F.EpsilonSVR()


def compare(formulation, X, y, **options):
    return svmkit.compare(X, y, [formulation], ["clarabel"], **options)


def estimator(formulation):
    kind = svmkit.SVMRegressor if formulation.task == "regression" else svmkit.SVMClassifier
    return kind(formulation)


WEIGHTED = {
    "fit": lambda f, X, y, w: fit(f, X, y, sample_weight=w),
    "score": lambda f, rows, y, w: fit(f, X, Y).score(rows, y, w),
    "build": lambda f, X, y, w: f.build(X, y, w),
    "compare": lambda f, X, y, w: compare(f, X, y, sample_weight=w, cv=2),
    "path": lambda f, X, y, w: svmkit.regularization_path(f, X, y, values=[1], sample_weight=w),
}
UNWEIGHTED = {
    "test data": lambda f, rows, y, _: compare(f, X, Y, test=(rows, y)),
    "plot": lambda f, rows, y, _: plots.margins(fit(f, X, Y), rows, y, ax=Figure().subplots()),
}
POSITIONAL = {
    "estimator": lambda f, X, y, w: estimator(f).fit(X, y, w),
    "estimator's score": lambda f, rows, y, w: estimator(f).fit(X, Y).score(rows, y, w),
}


def over(name, cases):
    return pytest.mark.parametrize(name, cases.values(), ids=cases)


@pytest.mark.parametrize("formulation", [CLASSIFIER, REGRESSOR], ids=repr)
@over("call", WEIGHTED | UNWEIGHTED)
def test_targets_in_another_order_are_refused(call, formulation):
    with pytest.raises(DataError, match=r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
        call(formulation, SORTED, Y, None)


@over("call", WEIGHTED)
def test_weights_in_another_order_are_refused(call):
    with pytest.raises(DataError, match=r"sample_weight\.loc\[X\.index\]"):
        call(CLASSIFIER, SORTED, Y[SORTED.index], WEIGHT)


def test_weights_are_checked_without_labels_and_against_them():
    with pytest.raises(DataError, match="sample_weight is that of X"):
        fit(F.OneClass(), SORTED, sample_weight=WEIGHT)
    with pytest.raises(DataError, match="sample_weight is that of y"):
        fit(CLASSIFIER, SORTED.to_numpy(), Y[SORTED.index], sample_weight=WEIGHT)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"row {k}" for k in range(N)]),
        pd.date_range("2020-01-01", periods=N, tz="UTC"),
        pd.MultiIndex.from_product([range(N // 2), ["a", "b"]]),
        pd.Index(np.arange(N) // 2),
        pd.Index(np.arange(N) / 3),
        pd.CategoricalIndex(list("abcd") * (N // 4)),
    ],
    ids=["text", "dates", "levels", "repeats", "floats", "categories"],
)
def test_any_kind_of_index_is_compared(index):
    rows, y = X.set_axis(index), Y.set_axis(index)
    assert fit(CLASSIFIER, rows, y).objective == fit(CLASSIFIER, X, Y).objective
    with pytest.raises(DataError, match="another order"):
        fit(CLASSIFIER, rows.sort_values("a"), y.to_frame())


def test_unrelated_indexes_and_estimators_pair_by_position():
    y = Y.loc[SORTED.index]
    expected = pytest.approx(fit(CLASSIFIER, X, Y, sample_weight=WEIGHT).objective)
    weight = WEIGHT[SORTED.index].reset_index(drop=True)
    for labels in (y.to_numpy(), y.set_axis(range(100, 100 + N))):
        model = fit(CLASSIFIER, SORTED, labels, sample_weight=weight.to_numpy())
        assert model.objective == expected
    fitted = svmkit.SVMClassifier().fit(SORTED, y.reset_index(drop=True), weight)
    assert fitted.model_.objective == expected
    assert fitted.score(SORTED, y.reset_index(drop=True)) == fitted.score(X, Y)


def test_the_proof_of_inseparability_is_drawn_with_its_own_labels():
    y = pd.Series(np.arange(N) % 2)
    with pytest.raises(NotSeparableError) as caught:
        fit(F.HardMargin(), X, y)
    with pytest.raises(DataError, match="another order"):
        plots.not_separable(caught.value, X, y[::-1])


SECONDS = np.arange(1, N + 1).astype("timedelta64[s]")
NOT_NUMBERS = {
    "masked": (np.ma.array(WEIGHT, mask=HIDDEN), "masked"),
    "durations": (SECONDS, "durations.*timedelta64"),
    "dates": (np.datetime64("2020") + SECONDS, "dates.*timedelta64"),
    "zoned dates": (pd.Series(pd.date_range("2020", periods=N, tz="UTC")), "dates"),
    "list of dates": ([date(2020, 1, 1)] * N, "dates"),
    "list of durations": ([timedelta(1)] * N, "durations"),
    "one duration": ([1.5] * (N - 1) + [np.timedelta64(1, "ns")], "durations"),
    "arrow durations": (pa.array(SECONDS), "durations"),
    "one complex": ([1.5] * (N - 1) + [np.complex64(1j)], "complex"),
}


@over(("values", "message"), NOT_NUMBERS)
@over("call", WEIGHTED | UNWEIGHTED | POSITIONAL)
def test_targets_must_be_real_numbers(call, values, message):
    with pytest.raises(DataError, match=rf"\by\b.*{message}"):
        call(REGRESSOR, X, values, None)


@over(("values", "message"), NOT_NUMBERS)
@over("call", WEIGHTED | POSITIONAL)
def test_weights_must_be_real_numbers(call, values, message):
    with pytest.raises(DataError, match=f"sample_weight.*{message}"):
        call(CLASSIFIER, X, Y, values)


@over(("values", "message"), NOT_NUMBERS)
def test_the_arrays_of_a_problem_must_be_real_numbers(values, message):
    with pytest.raises(DataError, match=f"q.*{message}"):
        Problem.qp(np.eye(N), values)
    with pytest.raises(DataError, match=f"ub.*{message}"):
        F.Bounds(ub=values)


@pytest.mark.parametrize("kind", [float, int, str, object])
@over("call", WEIGHTED | UNWEIGHTED | POSITIONAL)
def test_a_masked_label_is_missing(call, kind):
    with pytest.raises(DataError, match="missing label in row 3"):
        call(CLASSIFIER, X, np.ma.array(Y.to_numpy().astype(kind), mask=HIDDEN), None)


@pytest.mark.parametrize("formulation", [CLASSIFIER, REGRESSOR], ids=repr)
def test_a_mask_is_found_in_any_partition(formulation):
    rows, y = da.from_array(X.to_numpy(), chunks=(2, 2)), np.ma.array(Y, mask=HIDDEN)
    for labels in (y, da.from_array(y, chunks=3, asarray=False)):
        with pytest.raises(DataError, match=r"(row |\[)3.* masked"):
            fit(formulation, rows, labels)


def test_a_missing_label_in_an_arrow_dictionary_is_found():
    y = pa.chunked_array([pa.array(np.where(Y > 0, "a", "b"), mask=HIDDEN).dictionary_encode()])
    for labels in (y, y.chunk(0), pa.table({"y": y})):
        with pytest.raises(DataError, match="missing label in row 3"):
            fit(CLASSIFIER, X, labels)


def test_a_mask_that_hides_nothing_changes_nothing():
    model = fit(REGRESSOR, np.ma.array(X), np.ma.array(Y), sample_weight=np.ma.array(WEIGHT))
    assert model.objective == fit(REGRESSOR, X, Y, sample_weight=WEIGHT).objective


MASKED = np.ma.array(X, mask=np.c_[HIDDEN, HIDDEN])
CODES = X.assign(b=pd.Categorical(1000 + np.arange(N) % 4))
ARROW_CODES = pa.table({"a": X.a, "b": pa.array(np.arange(N) % 4).dictionary_encode()})
NOT_FEATURES = {
    "masked": (MASKED, "masked value in row 3"),
    "masked rows": (list(MASKED), "masked value in row 3"),
    "durations": ([[0.5, value] for value in SECONDS.astype("m8[ns]")], "durations"),
    "categories": (CODES, "'b' of X holds categories"),
    "dictionary": (ARROW_CODES, "'b' of X holds categories"),
    "dictionary in pandas": (ARROW_CODES.to_pandas(types_mapper=pd.ArrowDtype), "categories"),
}


@over(("rows", "message"), NOT_FEATURES)
@over("call", WEIGHTED | UNWEIGHTED | POSITIONAL)
def test_features_must_be_quantities(call, rows, message):
    with pytest.raises(DataError, match=message):
        call(CLASSIFIER, rows, Y, None)


def test_categories_in_dask_are_refused():
    rows = dd.from_pandas(CODES, npartitions=2)
    with pytest.raises(DataError, match="categories"):
        fit(CLASSIFIER, rows, Y)
    with pytest.raises(DataError, match="categories"):
        fit(CLASSIFIER, X, Y).predict(rows).compute()


@pytest.mark.parametrize("frame", [pa.table, pa.record_batch])
def test_columns_of_any_frame_are_matched_by_name(frame):
    model = fit(CLASSIFIER, frame(dict(X)), pa.array(Y).dictionary_encode())
    assert model.schema.columns == ("a", "b")
    reordered = model.decision_function(frame(dict(X[["b", "a"]])))
    # The two frames lie differently in memory, so BLAS adds in another order.
    assert reordered == pytest.approx(model.decision_function(X), abs=1e-12)


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
def test_a_layout_encodes_its_own_categories(frame):
    layout = TableLayout(("a", "b"), ("a", "b"), None, {"b": ("1000", "1001", "1002", "1003")})
    encoded = pd.get_dummies(CODES).to_numpy(float)
    model = fit(CLASSIFIER, encoded, Y.astype("category")).with_input(layout=layout)
    assert_array_equal(model.decision_function(frame(CODES)), model.decision_function(encoded))


@given(
    seed=st.integers(0, 2**32 - 1),
    formulation=st.sampled_from([CLASSIFIER, F.L1SoftMargin(), REGRESSOR, F.OneClass(0.3)]),
    step=st.sampled_from(["shuffle", "sort_values"]),
)
def test_reordering_the_rows_or_shuffling_a_dask_frame_changes_no_objective(
    seed, formulation, step
):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(3, 1, (120, 2)), columns=["a", "b"])
    target = table.a - table.b + random.normal(0, 0.5, 120)
    table["y"] = target if formulation.task == "regression" else target > 0
    table["weight"], table["group"] = random.integers(0, 4, (2, 120))
    lazy = getattr(dd.from_pandas(table, npartitions=2), step)("group")
    orders = table, table.sample(frac=1, random_state=random), lazy
    first, *others = (
        fit(formulation, rows[["a", "b"]], rows.y, sample_weight=rows.weight).objective
        for rows in orders
    )
    assert others == pytest.approx([first] * 2, rel=2e-6)
