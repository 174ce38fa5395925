"""An error that names options of the command line carries their keywords."""

import pickle

import pytest

from svmkit import DataError
from svmkit.datasets import load


@pytest.mark.parametrize(
    ("text", "options", "keywords"),
    [
        ("a,b,y\n1,u,0\n2,v,1\n", {}, ("one_hot", "drop", "label")),
        ("a,b,y\n1,,0\n2,3,1\n", {}, ("drop_missing", "impute")),
        ("a,b,y\n1,2,0\n2,3,1\n", {"one_hot": "c"}, ("one_hot",)),
        ("a,b,y\n1,2,0\n2,3,1\n", {"skip": -1}, ("skip",)),
        ("1 0:1\n2 1:1\n", {"index_base": 1}, ("index_base",)),
    ],
)
def test_load_names_the_keywords(tmp_path, text, options, keywords):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(DataError) as caught:
        load(tmp_path / "rows", **options)
    assert pickle.loads(pickle.dumps(caught.value)).options == keywords
    assert all(f"{keyword}=" in caught.value.__notes__[0] for keyword in keywords)


def test_dashes_in_a_file_name_are_no_options(tmp_path):
    with pytest.raises(DataError, match="No such file") as caught:
        load(tmp_path / "rows --old.csv")
    assert not hasattr(caught.value, "__notes__")
