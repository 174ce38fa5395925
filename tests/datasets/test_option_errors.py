"""Advice on reading options has keywords in Python, and flags on the command line."""

import pickle

import pytest

from svmkit import DataError, compare_datasets
from svmkit.datasets import load, read
from svmkit.datasets.option_errors import spell_options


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
@pytest.mark.parametrize("reader", [load, read])
def test_an_error_names_the_keywords(tmp_path, reader, text, options, keywords):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(DataError) as caught:
        reader(tmp_path / "rows", **options)
    assert pickle.loads(pickle.dumps(caught.value)).options == keywords
    assert "--" not in str(caught.value)
    for keyword in keywords:
        assert f"{keyword}=" in str(caught.value)
        assert f"--{keyword.replace('_', '-')}" in caught.value.message.for_command_line()


def test_values_are_spelt_for_each_reader():
    spelt = spell_options(missing=["?", "n a"], drop_missing=True, label=False, skip=2, sep=...)
    assert spelt.text == "missing=['?', 'n a'], drop_missing=True, label=False, skip=2, sep="
    flags = "--missing '?' --missing 'n a' --drop-missing --no-label --skip 2 --sep"
    assert spelt.on_command_line == flags


def test_a_note_names_the_keyword(tmp_path):
    (tmp_path / "rows").write_text(",a,y\n0,5,u\n1,3,v\n2,4,u\n")
    (note,) = read(tmp_path / "rows").notes
    assert note.endswith("pass use=1.")
    assert note.for_command_line().endswith("pass --use 1.")


def test_a_study_says_how_to_read_a_file_with_options(tmp_path):
    (path := tmp_path / "rows").write_text("a,b,y\n" + "1,u,0\n5,v,1\n" * 4)
    with pytest.raises(DataError, match=r"one_hot='b'.*svmkit\.datasets\.read"):
        compare_datasets([path], "soft-margin", cv=2)
    study = compare_datasets({"rows": read(path, one_hot="b")}, "soft-margin", cv=2)
    assert study.scores.to_numpy().tolist() == [[1.0]]
