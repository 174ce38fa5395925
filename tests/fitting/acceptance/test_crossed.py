"""On every path and every hard input, the model that predicts is the one that is certified."""

from functools import cache

import numpy as np
import pytest

import svmkit
from tests.fitting.acceptance.inputs import CASES, EPSILON
from tests.fitting.acceptance.paths import PATHS, by_fit, quadratic
from tests.support import AGREE, POINT, TOL, assert_near, close, slow

pytestmark = pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")

# The squares of such columns have no digits left for the data.
BEYOND_FLOAT64 = {(quadratic, "shifted columns")}
# Where f varies by less than this, it is compared as if it varied by so much.
FLAT = 1e-7
# Each of these joins two paths that meet every input, so it is quick only on one of each kind.
JOINED = {"lifted on a library", "cvxpy reduced", "cvxpy nystroem", "dask nystroem"}
ONE_OF_EACH = {
    *("classes", "a far target", "conflicting labels and huge C", "repeated rows", "zero weights"),
    *("huge weights on labels", "huge C", "tiny C", "w = 0 in a tube", "shifted columns"),
}
PAIRS = [
    slow(path, case, unless=path not in JOINED or case in ONE_OF_EACH)
    for path in PATHS
    for case in CASES
    if CASES[case].task in PATHS[path].tasks
]


def recompute_objective(case, outcome):
    if case.task == "classification":
        shortfall = 1 - case.y * outcome.f
    else:
        shortfall = np.abs(case.y - outcome.f) - EPSILON
    return outcome.squared_length / 2 + case.C * case.weight @ np.maximum(shortfall, 0.0)


@cache
def fit_tame(name, kernel):
    case = CASES[name].tame or CASES[name]
    return by_fit()(case, kernel(case))


@pytest.mark.parametrize(("path", "name"), PAIRS)
def test_the_function_that_predicts_is_optimal(path, name):
    run, case = PATHS[path], CASES[name]
    if (run.kernel, name) in BEYOND_FLOAT64:
        with pytest.raises(svmkit.NotCertifiedError, match="Standardise"):
            run(case)
        return
    outcome, tame = run(case), fit_tame(name, run.kernel)
    objective = recompute_objective(case, outcome)
    if outcome.objective is not None:
        assert objective == close(outcome.objective, TOL)
    assert objective <= recompute_objective(case, tame) * (1 + AGREE)

    # A constant in the objective could hide any f. The intercept alone need not be unique.
    own, expected = (f[case.weight > 0] for f in (outcome.f, tame.f))
    assert_near(own - own.mean(), expected - expected.mean(), POINT, floor=FLAT)
    if case.is_flat:
        assert (outcome.squared_length, np.ptp(outcome.f)) == (0, 0)


@pytest.mark.parametrize("path", PATHS)
def test_ordinary_input_takes_the_path_that_is_named(path):
    run = PATHS[path]
    assert run.step in run(CASES["classes"]).route
