"""A pandas index that Arrow stores among the columns is no feature."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import svmkit
from svmkit.formulations import SoftMargin

X, Y = svmkit.datasets.correlated(40, 2)
KEPT = np.cumsum(np.arange(40) % 3 + 1)
INDEXES = {
    "filtered": pd.Index(KEPT),
    "named": pd.Index(KEPT, name="patient"),
    "range": pd.RangeIndex(5, 45, name="patient"),
    "two levels": pd.MultiIndex.from_arrays([KEPT.astype(str), KEPT], names=["site", None]),
}


@pytest.mark.parametrize("kind", [pa.Table, pa.RecordBatch])
@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_table_fits_predicts_and_scores_as_its_pandas_frame(kind, index):
    frame = pd.DataFrame(X, index, ["a", "b"])
    table, labels = kind.from_pandas(frame), kind.from_pandas(pd.DataFrame({"y": Y}, index))
    expected, model = svmkit.fit(SoftMargin(), frame, Y), svmkit.fit(SoftMargin(), table, labels)
    assert model.schema.columns == ("a", "b")
    np.testing.assert_allclose(model.w, expected.w)
    np.testing.assert_array_equal(expected.predict(table), expected.predict(frame))
    assert expected.score(table, labels) == expected.score(frame, Y)


def test_an_index_without_its_metadata_is_known_by_its_name():
    table = pa.Table.from_pandas(pd.DataFrame(X, KEPT, ["a", "b"])).replace_schema_metadata()
    assert svmkit.fit(SoftMargin(), table, Y).schema.columns == ("a", "b")
