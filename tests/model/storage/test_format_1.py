"""Models that the first release saved open whole, and survive being saved again."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest
from numpy.testing import assert_allclose

import svmkit
from tests.model.storage.format_1 import write

FOLDER = Path(write.__file__).parent
HELD = json.loads((FOLDER / "held.json").read_text())


def read_format(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))["format"]


@pytest.mark.parametrize("name", HELD)
def test_it_holds_what_it_held(name, tmp_path):
    old, new = FOLDER / f"{name}.svm", tmp_path / "model.svm"
    svmkit.load(old).save(new)
    assert (read_format(old), read_format(new)) == (1, 2)
    for path in (old, new):
        found, held = write.describe(svmkit.load(path), write.rows_for(name)), dict(HELD[name])
        # These are worked out afresh, in sums whose order may differ.
        for key in ("scores", "b", *["predictions"] * (name == "regression")):
            assert_allclose(found.pop(key), held.pop(key), rtol=1e-12, atol=1e-12)
        assert found == held


@pytest.mark.parametrize("name", HELD)
def test_a_residual_is_not_taken_for_a_duality_bound(name):
    rests_on = svmkit.load(FOLDER / f"{name}.svm").certificate.rests_on
    assert rests_on == ("residuals" if name == "as-built" else "duality bound")
