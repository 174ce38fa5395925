"""Models that earlier releases saved open whole, and survive being saved again."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import svmkit
from svmkit.model.storage.file import FORMAT
from tests.model.storage.format_1 import write as write_1
from tests.model.storage.format_2 import write as write_2

WRITERS = {1: write_1, 2: write_2}
FOLDERS = {format: Path(writer.__file__).parent for format, writer in WRITERS.items()}
HELD = {format: json.loads((FOLDERS[format] / "held.json").read_text()) for format in FOLDERS}


def read_format(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))["format"]


@pytest.mark.parametrize(("format", "name"), [(k, name) for k in HELD for name in HELD[k]])
def test_it_holds_what_it_held(format, name, tmp_path):
    old, new, writer = FOLDERS[format] / f"{name}.svm", tmp_path / "model.svm", WRITERS[format]
    svmkit.load(old).save(new)
    assert (read_format(old), read_format(new)) == (format, FORMAT)
    for path in (old, new):
        model = svmkit.load(path)
        found, held = writer.describe(model, writer.rows_for(name)), dict(HELD[format][name])
        # These are worked out afresh, in sums whose order may differ.
        sums = {"scores", "b", "probabilities", *["predictions"] * (name == "regression")}
        for key in sums & held.keys():
            assert_allclose(found.pop(key), held.pop(key), rtol=1e-12, atol=1e-12)
        assert found == held
        assert model.labelling == "svmkit"


@pytest.mark.parametrize("format", FOLDERS)
def test_the_copies_of_a_support_vector_become_one(format):
    functions = [part.function for part in svmkit.load(FOLDERS[format] / "pairs.svm").parts]
    (pool,) = {id(function.pool): function.pool for function in functions}.values()
    assert pool.shape[0] <= len(write_1.X) < sum(len(f.coefficients) for f in functions)
    assert sp.issparse(pool) == (format == 1)


@pytest.mark.parametrize("name", HELD[1])
def test_a_residual_is_not_taken_for_a_duality_bound(name):
    rests_on = svmkit.load(FOLDERS[1] / f"{name}.svm").certificate.rests_on
    assert rests_on == ("residuals" if name == "as-built" else "duality bound")
