"""The command line says of each model only what is proved."""

import json

import numpy as np
import pytest

from svmkit.formulations import MCP, Regularized, SquaredHinge, Truncated
from svmkit.study.names.formulations import name_formulation, parse_formulation
from tests.support import noisy_plane

RAMP = "regularized:loss=truncated"


@pytest.fixture
def rows(run, tmp_path):
    X, y, _ = noisy_plane("classification")
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X, y]), delimiter=",")
    return "rows.csv"


def test_a_loss_around_another_has_a_short_text():
    text = (
        "regularized:penalty=mcp,penalty.lam=2,loss=truncated,loss.loss=squared-hinge,loss.loss.C=3"
    )
    formulation = Regularized(MCP(2), Truncated(SquaredHinge(3)))
    assert parse_formulation(text) == formulation
    assert name_formulation(formulation) == text


def test_fit_and_show_say_stationary(run, rows):
    fitted = run("fit", rows, "-f", RAMP, "-o", "model.svmkit")
    assert "Stationary: objective" in fitted.out + fitted.err
    assert "no bound, stationary to" in " ".join(run("show", "model.svmkit").out.split())
    certificate = json.loads(run("show", "model.svmkit", "--json").out)["certificate"]
    assert (certificate["rests_on"], certificate["bound"]) == ("stationarity", None)


def test_compare_succeeds_with_stationary_fits_alone(run, rows):
    records = json.loads(run("compare", rows, "-f", RAMP, "-b", "auto", "--json").out)
    assert [record["status"] for record in records] == ["stationary"]
