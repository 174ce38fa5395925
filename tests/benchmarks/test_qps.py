"""The benchmark of general QPs: reading a folder, judging the tools and summing up."""

import numpy as np
import pandas as pd
import pytest
import scipy.io

from svmkit.backends.base import Backend, Result
from svmkit.base.errors import DataError
from svmkit.benchmarks.means import SHIFT
from svmkit.benchmarks.suites.qps import measure_residuals, read_qp, run_folder, summarise
from svmkit.conic.solution import Status

# Its optimum is 38.125, at x = (1.5, 2) with the multiplier 2.5.
TEXTBOOK = {
    "P": np.diag([1, 2]).astype(np.uint8),
    "q": [-4, -1.5],
    "r": 42,
    "A": [[-1, 1], [1, 0], [0, 1]],
    "l": [0.5, 0, -1e20],
    "u": [1e20, 10, 1e20],
}


class Claims(Backend):
    """Returns zeros, with the status that it is given."""

    name = package = "claims"

    def run(self, problem, settings, deadline):
        return Result(settings["status"], "", np.zeros_like(problem.q), np.zeros_like(problem.b))


@pytest.fixture
def folder(tmp_path):
    scipy.io.savemat(tmp_path / "textbook.mat", TEXTBOOK)
    return tmp_path


def test_the_last_rows_become_bounds(folder):
    problem = read_qp(folder / "textbook.mat")
    assert (problem.lb.tolist(), problem.ub.tolist()) == ([0, -np.inf], [10, np.inf])
    assert problem.b.tolist() == [-0.5]


@pytest.mark.parametrize(
    ("x", "z", "missed"),
    [([1.5, 2], 2.5, None), ([4, 0.75], 0, 0), ([1.5, 2], 1, 1), ([1, 2], 2.5, 2)],
)
def test_each_residual_sees_its_own_fault(folder, x, z, missed):
    found = measure_residuals(read_qp(folder / "textbook.mat"), np.array(x), np.array([z]))
    assert max(found) == 0 if missed is None else found[missed] > 0.01


def test_bad_files_do_not_lose_the_run(folder):
    (folder / "damaged.mat").write_bytes(b"no matrices")
    scipy.io.savemat(folder / "concave.mat", {**TEXTBOOK, "P": -np.eye(2)})
    frame = run_folder(folder, ["auto", "clarabel"], 30)
    assert set(frame.query("status == 'unreadable'")["problem"]) == {"concave", "damaged"}
    summary = summarise(frame).set_index("tool")
    assert list(summary.index) == ["svmkit auto", "svmkit clarabel", "plain clarabel"]
    assert (summary[["problems", "solved", "verdict_true"]] == 1).all(axis=None)


def test_false_claims_are_counted_and_giving_up_is_none(folder):
    claims = [Status.OPTIMAL, Status.INFEASIBLE, Status.LIMIT]
    frame = run_folder(folder, ["auto", *(Claims(status=claim) for claim in claims)], 30)
    plain = frame[frame["tool"].str.startswith("plain")]
    assert plain["verdict_true"].tolist() == [False, False, True]
    assert not plain["solved"].any()


@pytest.mark.parametrize(("optimum", "is_solved"), [(38.125, True), (38.0, False)])
def test_a_published_optimum_must_be_reached(folder, optimum, is_solved):
    (folder / "optimal_values.csv").write_text(f"name,optimal_objective\ntextbook,{optimum}\n")
    assert run_folder(folder, ["auto"], 30)["solved"].tolist() == [is_solved]


def test_a_miss_costs_the_time_limit():
    rows = {"problem": ["a", "b"], "seconds": [1.0, 0.1], "solved": [True, False]}
    frame = pd.DataFrame(rows).assign(tool="t", status="", verdict_true=True, time_limit=4.0)
    expected = np.sqrt((1 + SHIFT) * (4 + SHIFT)) - SHIFT
    assert summarise(frame)["seconds"].item() == pytest.approx(expected)


def test_a_folder_without_problems_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"no \.mat file"):
        run_folder(tmp_path)
