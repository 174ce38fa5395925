import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from svmkit.datasets.formats.frames import FrameCells
from svmkit.model.inputs.values import read_numbers

FRAME = pd.DataFrame(
    {
        "long": [-999.9, np.nan, np.inf],
        "text": ["1", "x", None],
        "short": np.float32([0.1, -999.9, 7]),
        "whole": np.uint64([2**63, 7, 0]),
        "nullable": pd.array([7, None, 1], "Int64"),
        "truth": [True, False, True],
        "category": pd.Categorical([7, 2, None]),
    },
    index=[5, 5, 3],
)


@pytest.mark.parametrize("missing", [(), ("-999.9", "7")])
@pytest.mark.parametrize("names", [list(FRAME), ["long", "whole", "truth"], ["text"], ["short"]])
def test_columns_that_are_read_at_once_are_as_each_alone(names, missing):
    frame = FRAME[names]
    numbers = FrameCells(frame, missing).numbers
    assert_array_equal(numbers.T, [read_numbers(frame[name], missing) for name in names])
    assert not np.shares_memory(numbers, frame[names[0]].to_numpy())
