"""Files for other solvers: MPS is read back by HiGHS, and CBF by the reader beside this file."""

import errno
import os
import tracemalloc
from dataclasses import replace
from urllib.parse import unquote

import highspy
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import svmkit
from svmkit import DataError, Problem, ProblemBuilder, UnsupportedProblemError
from svmkit.conic.second_order import SecondOrderCone
from svmkit.formulations import (
    Dual,
    ElasticNet,
    HardMargin,
    Regularized,
    SoftMargin,
    SquaredHinge,
    UncertainSoftMargin,
)
from svmkit.risk.program import list_side_names
from tests.conic.formats.cbf_reader import read_cbf, solve_cbf
from tests.conic.formats.test_square_root import chain
from tests.support import assert_near, blobs_for, close, convex_classes, each, seeds

INF = np.inf
each_suffix = pytest.mark.parametrize("suffix", [".mps", ".cbf"])
VERDICTS = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
    "kOptimal": "optimal",
    "kInfeasible": "infeasible",
    "kUnbounded": "unbounded",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("export")


def read_mps(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    return highs


def write(problem, folder, suffix):
    problem.write(path := folder / f"problem{suffix}")
    return path


def solve_file(path):
    """The verdict, the objective and x."""
    if path.suffix == ".cbf":
        status, objective, x = solve_cbf(read_cbf(path))
        return VERDICTS[status], objective, x
    highs = read_mps(path)
    highs.run()
    x = np.array(highs.getSolution().col_value)
    return VERDICTS[highs.getModelStatus().name], highs.getObjectiveValue(), x


def assert_same_optimum(problem, folder, expected=None):
    """In each format that holds the problem. The file's point is judged by the problem too."""
    expected = svmkit.solve(problem).objective if expected is None else expected
    for suffix in [".cbf"] if problem.cones else [".mps", ".cbf"]:
        verdict, objective, x = solve_file(write(problem, folder, suffix))
        assert (verdict, objective) == ("optimal", close(expected)), suffix
        assert problem.objective(x[: problem.n_variables]) == close(expected), suffix


@each(
    [
        *(kind() for kind in convex_classes().values()),
        Dual(SoftMargin()),
        Dual(HardMargin()),
        Dual(SoftMargin(kernel="rbf")),
        Regularized(ElasticNet(), SquaredHinge()),
        UncertainSoftMargin(shape="box"),
    ]
)
def test_every_formulation_keeps_its_optimum(formulation, folder):
    X, y = blobs_for(getattr(formulation, "primal", formulation))
    # Rows around the origin would give one class the optimum 0, which has no relative error.
    side = dict.fromkeys(list_side_names(formulation), X**2)
    problem = formulation.build(X + 2.0, y, **({"side": side} if side else {}))
    assert_same_optimum(problem, folder)


def every_bound(sense="min"):
    """Each variable is drawn to -9 or to 9, and stops at its bound."""
    lb = np.array([-INF, -INF, -INF, -INF, 0, 0, 2, -3, -3, -5, 0, 4, -4] * 2)
    ub = np.array([INF, -2, 0, 2, INF, 2, INF, INF, 0, -1, 0, 4, -4] * 2)
    target = np.repeat([-9.0, 9.0], len(lb) // 2)
    builder = ProblemBuilder(sense)
    builder.quadratic_cost(builder.variable("x", len(lb), lb=lb, ub=ub), builder.sign)
    builder.linear_cost("x", -builder.sign * target, constant=7.5)
    x = np.clip(target, lb, ub)
    return builder.build(), builder.sign * x @ (x / 2 - target) + 7.5


def every_row(sense="min"):
    """x = (1, 3, 2), among rows, columns and blocks that are empty."""
    builder = ProblemBuilder(sense)
    builder.variable("unused", 2)
    builder.variable("none", 0)
    builder.linear_cost(builder.variable("x", 3), builder.sign * np.array([2, -1, 1]), constant=-4)
    builder.variable("idle", lb=0.0)
    builder.at_least("low", {"x": np.eye(2, 3)}, [1, -2])
    builder.at_most("high", {"x": np.eye(2, 3)}, [5, 3])
    builder.at_most("vacuous", {"x": [[1, 1, 1]]}, INF)
    builder.at_most("empty", {"x": np.zeros((2, 3))}, [0, 1])
    builder.at_most("no rows", {"x": np.zeros((0, 3))}, [])
    builder.equal("sum", {"x": [[1, 1, 1], [0, 0, 0]]}, [6, 0])
    return builder.build(), builder.sign - 4


def singular(P):
    """½xᵀPx - x₀ with the last x at 1. For a chain of n, each step is 1 and x₀ = n."""
    n = P.shape[0]
    return Problem.qp(P, -np.eye(n)[0], A=np.eye(n)[-1], b=1), (n - 1) / 2 - n


def many_cones(sense="min"):
    random = np.random.default_rng(0)
    builder = ProblemBuilder(sense)
    builder.quadratic_cost(builder.variable("centre", 2, lb=0.5), builder.sign * np.ones((2, 2)))
    builder.linear_cost(builder.variable("distance", 300), builder.sign, constant=3.0)
    terms, points = {"centre": np.tile(np.eye(2), (300, 1))}, random.normal(size=(300, 2))
    builder.norms_at_most("norms", terms, {"distance": 1.0}, count=300, shift=-points)
    builder.norm_at_most("cap", {"distance": 1.0}, radius=99.0)
    builder.norm_at_most("nothing", {"centre": np.zeros((0, 2))}, {"centre": [[1, 0]]}, radius=-1)
    builder.equal("line", {"centre": [[1, -1]]}, 0.25)
    return builder.build(), None


HAND_MADE = {
    "bounds": every_bound(),
    "bounds, maximised": every_bound("max"),
    "rows": every_row(),
    "rows, maximised": every_row("max"),
    "singular and dense": singular(chain(4).toarray()),
    "singular and sparse": singular(chain(30)),
    "no rows or bounds": (Problem.qp([[2.0]], [-4.0], constant=1), -3.0),
    "only a constant": (Problem.qp(None, [0.0], lb=1, constant=2.5), 2.5),
    "cones": many_cones(),
    "cones, maximised": many_cones("max"),
}


@pytest.mark.parametrize("name", HAND_MADE)
def test_hand_made_problems_keep_their_optimum(name, folder):
    problem, expected = HAND_MADE[name]
    assert_same_optimum(problem, folder, expected)


@each_suffix
@pytest.mark.parametrize(
    ("problem", "verdict"),
    [
        (Problem.qp(None, [1.0], G=[[0.0]], h=[-1.0], lb=0), "infeasible"),
        (Problem.qp(None, [1.0], A=[[1.0]], b=[2.0], lb=0, ub=1), "infeasible"),
        (Problem.qp(None, [1.0], ub=-1), "unbounded"),
    ],
)
def test_a_problem_without_an_optimum_stays_so(problem, verdict, suffix, folder):
    assert solve_file(write(problem, folder, suffix))[0] == verdict


@pytest.mark.parametrize("n", [3, 30])
def test_a_flat_direction_of_the_cost_stays_unbounded_in_the_cone(n, folder):
    assert solve_file(write(Problem.qp(chain(n), np.ones(n)), folder, ".cbf"))[0] == "unbounded"


def test_crossed_bounds_stay_crossed(folder):
    problem = Problem.qp(None, [1.0, 1.0], lb=[0, 3], ub=[-1, 2])
    lp = read_mps(write(problem, folder, ".mps")).getLp()
    assert (lp.col_lower_, lp.col_upper_) == ([0, 3], [-1, 2])
    assert solve_file(write(problem, folder, ".cbf"))[0] == "infeasible"


def drawn(seed, sense, decades):
    """A QP whose numbers need all their digits."""
    random = np.random.default_rng(seed)

    def draw(*shape):
        return random.uniform(1, 9, shape) * 10.0 ** random.integers(-decades, decades, shape)

    builder = ProblemBuilder(sense)
    builder.linear_cost(builder.variable("x", 4, lb=-draw(4), ub=draw(4)), draw(4), constant=draw())
    B = random.normal(size=(4, 4))
    builder.quadratic_cost("x", builder.sign * B.T @ B)
    builder.equal("equal", {"x": draw(2, 4)}, draw(2))
    builder.at_least("above", {"x": draw(3, 4)}, draw(3))
    return builder.build(), builder.sign


senses = st.sampled_from(["min", "max"])


@given(seeds, senses)
def test_mps_gives_back_every_number_exactly(folder, seed, sense):
    # HiGHS itself drops or refuses entries of other sizes.
    problem, sign = drawn(seed, sense, decades=8)
    model = read_mps(write(problem, folder, ".mps")).getModel()
    lp, A, H = model.lp_, model.lp_.a_matrix_, model.hessian_
    assert (lp.sense_.value, lp.offset_) == (sign, sign * problem.constant)
    assert_array_equal(lp.col_cost_, sign * problem.q)
    assert_array_equal([lp.col_lower_, lp.col_upper_], [problem.lb, problem.ub])
    assert_array_equal([lp.row_lower_, lp.row_upper_], [[*problem.b[:2], *[-INF] * 3], problem.b])
    assert_array_equal(sp.csc_array((A.value_, A.index_, A.start_)).toarray(), problem.A.toarray())
    triangle = sp.csc_array((H.value_, H.index_, H.start_)).toarray()
    assert_array_equal(triangle, np.tril(sign * problem.P))


@given(seeds, senses)
def test_cbf_gives_back_every_number_exactly(folder, seed, sense):
    problem, sign = drawn(seed, sense, decades=307)
    read = read_cbf(write(problem, folder, ".cbf"))
    assert (read.sense, read.constant) == (sense.upper(), sign * problem.constant)
    assert read.row_cones == [("L=", 2), ("L+", 3), ("L+", 4), ("L+", 4), ("QR", 6)]
    assert_array_equal(read.c, [*sign * problem.q, sign])
    assert_array_equal(read.A[:5, :4].toarray(), -problem.A.toarray())
    assert_array_equal(read.b[:13], [*problem.b, *-problem.lb, *problem.ub])


def test_entries_that_are_stored_twice_are_added(folder):
    problem = Problem.qp(None, [-1.0], G=[[3.0]], h=[6.0])
    assert_same_optimum(replace(problem, A=sp.csr_array(([1.0, 2.0], [0, 0], [0, 2]))), folder, -2)


def test_mps_names_each_row_and_column_for_its_block(folder):
    problem = SoftMargin().build([[0.0, 1.0], [1.0, 0.0]], [1, -1])
    lp = read_mps(write(problem, folder, ".mps")).getLp()
    assert lp.col_names_ == ["w[0]", "w[1]", "b[0]", "slack[0]", "slack[1]"]
    assert lp.row_names_ == ["margin[0]", "margin[1]"]


def test_cbf_lists_the_blocks_in_comments(folder):
    problem = SoftMargin().build([[0.0, 1.0], [1.0, 0.0]], [1, -1])
    assert read_cbf(write(problem, folder, ".cbf")).comments == [
        '# variables 0 to 1: "w"',
        '# variables 2 to 2: "b"',
        '# variables 3 to 4: "slack"',
        "# variables 5 to 5: the quadratic cost",
        '# rows 0 to 1: "margin"',
        "# rows 2 to 3: the lower bounds",
        "# rows 4 to 7: the quadratic cost",
    ]


NAMES = [
    *["a b", "a_b", "a%20b", "a\tb", "a\nb", "a\rb", "a\0b", "", " ", "x", "X", "x[0]", "x@0"],
    *[
        "*star",
        "$dollar",
        "#hash",
        "'MARKER'",
        '"',
        "1e5",
        "-1",
        "größe",
        "重み",
        "\u2028",
        "\ud800",
    ],
    *["objective", "rhs", "bound", "RHS", "NAME", "MAX", "OBJSENSE", "ENDATA", "\nENDATA\n"],
    *["\nOBJSENSE\nMAX\n", "long" * 200 + "a", "long" * 200 + "b", "é" * 200, "é" * 201],
]


def named(variables, rows):
    """Each variable has its own cost, row and curvature, so no two can merge unnoticed."""
    builder = ProblemBuilder()
    for k, (variable, row) in enumerate(zip(variables, rows, strict=True), 1):
        builder.linear_cost(builder.variable(variable, ub=99.0), k)
        builder.quadratic_cost(variable, 2.0)
        builder.at_least(row, {variable: 1.0}, k)
    return builder.build(), 2.0 * sum(k**2 for k in range(1, len(rows) + 1))


@pytest.mark.parametrize("on_rows", [False, True])
def test_no_name_changes_the_problem(on_rows, folder):
    plain = [f"plain{k}" for k in range(len(NAMES))]
    problem, expected = named(plain, NAMES) if on_rows else named(NAMES, plain)
    assert_same_optimum(problem, folder, expected)
    lp = read_mps(folder / "problem.mps").getLp()
    written = lp.row_names_ if on_rows else lp.col_names_
    assert len(set(written)) == len(NAMES)
    assert max(map(len, written)) < 160
    decoded = [unquote(name.removesuffix("[0]"), errors="surrogatepass") for name in written[:-4]]
    assert decoded == NAMES[:-4]


@given(st.lists(st.text(), min_size=6, max_size=6, unique=True))
def test_no_drawn_name_changes_the_problem(folder, names):
    problem, expected = named(names[:3], names[3:])
    assert_same_optimum(problem, folder, expected)


def test_names_that_print_alike_stay_apart(folder):
    problem, expected = named(["x", "y"], [1, "1"])
    assert_same_optimum(problem, folder, expected)


class Unknown(SecondOrderCone):
    kind = "unknown"


def unknown_cone():
    builder = ProblemBuilder()
    builder.in_cones("odd", Unknown(3), {builder.variable("x", 3): 1.0})
    return builder.build()


def test_exponential_power_and_semidefinite_cones_are_written(folder):
    builder = ProblemBuilder("max")
    for name, size in (("logs", 2), ("roots", 3), ("s", 1), ("t", 1)):
        builder.linear_cost(builder.variable(name, size, ub=9), 1.0)
    builder.semidefinite("first", {"s": -np.eye(3).ravel()}, shift=np.diag([3, 3, 5]) + 1)
    builder.exponential_cones("exp", {"logs": 1.0}, 1.0, [5, 7])
    builder.semidefinite("second", {"t": [0, 1, 1, 0]}, shift=[[4, 1], [1, 9]])
    builder.power_cones("pow", [16, 16, 81], 1.0, {"roots": 1.0}, alpha=[0.25, 0.5, 0.25])
    verdict, _, x = solve_file(write(builder.build(), folder, ".cbf"))
    assert verdict == "optimal"
    assert_near(x, [np.log(5), np.log(7), 2, 4, 3, 3, 5])


def saddle():
    builder = ProblemBuilder()
    builder.quadratic_cost(builder.variable("x", 2), [[1, 2], [2, 1]], trusted=True)
    return builder.build()


LP = every_row()[0]


@pytest.mark.parametrize(
    ("problem", "name", "error", "words"),
    [
        (many_cones()[0], "old.mps", UnsupportedProblemError, r"'norms' is a cone.*\.cbf"),
        (unknown_cone(), "old.cbf", UnsupportedProblemError, r"'odd' is a cone \(unknown\)"),
        (saddle(), "old.cbf", DataError, "not positive semidefinite"),
        (replace(LP, constant=INF), "old.mps", DataError, "constant"),
        (LP, "old.lp", DataError, r"'old.lp'.*\.mps.*\.cbf"),
        (LP, "old.mps.gz", DataError, r"\.mps.*\.cbf"),
        (LP, "mps", DataError, r"\.mps.*\.cbf"),
    ],
)
def test_a_refusal_comes_before_any_file_is_touched(problem, name, error, words, tmp_path):
    # Opening a file in a missing folder would raise another error.
    with pytest.raises(error, match=words):
        problem.write(tmp_path / "missing" / name)
    (path := tmp_path / name).write_text("old")
    with pytest.raises(error, match=words):
        problem.write(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@each_suffix
def test_a_failed_write_leaves_the_old_file(suffix, tmp_path, monkeypatch):
    def fill_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / f"old{suffix}").write_text("old")
    monkeypatch.setattr(os, "fsync", fill_disk)
    with pytest.raises(OSError, match=f"No space.*old{suffix}"):
        LP.write(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@each_suffix
def test_the_path_may_be_text_in_either_case(suffix, tmp_path):
    LP.write(str(upper := tmp_path / f"UPPER{suffix.upper()}"))
    assert upper.read_bytes() == write(LP, tmp_path, suffix).read_bytes()


@each_suffix
def test_memory_follows_the_nonzeros(suffix, tmp_path):
    n = 20_000
    problem = Problem.qp(chain(n), np.ones(n), G=sp.eye_array(n), h=np.ones(n), lb=0)
    tracemalloc.start()
    try:
        path = write(problem, tmp_path, suffix)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 200 * (problem.P.nnz + problem.A.nnz)
    A = read_cbf(path).A[:n] if suffix == ".cbf" else read_mps(path).getLp().a_matrix_
    assert len(A.data if suffix == ".cbf" else A.value_) == n
