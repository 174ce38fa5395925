"""Each adapter's own point and multipliers are as accurate as its solver was asked to make them.

Refinement reaches the optimum from almost any point, so a test through `fit` says little about an
adapter. These hand each problem to `run` as it was stated, once for each rung of the ladder.
"""

from functools import cache

import pytest
from hypothesis import given

from svmkit import Status
from svmkit.backends import Deadline, backend_names, get_backend
from svmkit.solvers.conic.calling import call
from tests.backends.agreement.accuracy import Accuracy, Answer, find_accuracy
from tests.backends.agreement.problems import FAMILIES
from tests.backends.names import FURTHER_SOLVERS
from tests.support import seeds, slow

# Hypothesis marks only the tests that it wraps itself, and `make test-long` selects by this mark.
pytestmark = pytest.mark.hypothesis

# The share of a family on which no rung may reach "optimal". These problems are easy, but a
# first-order method now and then runs out of iterations on an LP.
MOST_GIVEN_UP = 0.1
# A planted optimum is exact but for the rounding of sums of a few dozen terms.
ROUNDING = Accuracy(1e-14, 1e-14)
# ProxQP 0.8 subtracts the term of the lower limits in its test for infeasibility, so a row with
# none can pass that test on a feasible problem. Such a claim counts as giving up.
KNOWN_FALSE_CLAIMS = {(name, Status.INFEASIBLE) for name in ("cvxpy:proxqp", "qpsolvers:proxqp")}

# Clarabel takes another path through qpsolvers. `auto` has no adapter of its own.
NAMES = dict.fromkeys([*backend_names(), *FURTHER_SOLVERS, "qpsolvers:clarabel"])
BACKENDS = [get_backend(name) for name in NAMES if name != "auto"]


@cache
def draw_seeds():
    """Drawn once, so that all backends meet the same problems, and give-ups can be counted."""
    drawn = []

    @given(seeds)
    def draw(seed):
        drawn.append(seed)

    draw()
    return drawn


@cache
def make_case(family, seed):
    return FAMILIES[family](seed)


def takes(backend, family):
    """Without the bridge, whose answer is svmkit's work."""
    return set(make_case(family, 0).problem.kinds) <= backend.kinds


@cache
def collect_answers(backend, family, seed):
    """One for each rung that says "optimal"."""
    problem, answers = make_case(family, seed).problem, []
    for settings in backend.rungs():
        source = f"{backend.name} with {settings} on {family}, seed {seed}"
        result = call(backend, problem, settings, Deadline())
        is_false = result.status in (Status.INFEASIBLE, Status.UNBOUNDED)
        is_false &= (backend.name, result.status) not in KNOWN_FALSE_CLAIMS
        assert not is_false, f"{source} claims {result.status}, but there is an optimum"
        if result.status == Status.OPTIMAL:
            accuracy = find_accuracy(backend, settings)
            answers.append(Answer(source, problem, result.x, result.z, accuracy))
    return answers


def collect_by_seed(backend, family):
    """The answers to each drawn problem. Fails if they are too few for a pass to mean anything."""
    answers = {seed: collect_answers(backend, family, seed) for seed in draw_seeds()}
    given_up = [seed for seed in answers if not answers[seed]]
    assert len(given_up) <= MOST_GIVEN_UP * len(answers), (
        f"{backend.name} gave up on {family} with the seeds {given_up}"
    )
    return answers


def list_planted_answers(family, seed):
    problem, optimum = make_case(family, seed)
    source = f"the planted optimum of {family}, seed {seed}"
    return [Answer(source, problem, *optimum, ROUNDING)] if optimum else []


def assert_optimal(answer):
    for condition, (error, limit) in answer.measure_errors().items():
        assert error <= limit, f"{answer.source} misses {condition}: {error:.2g} > {limit:.2g}"


def assert_same_objective(answer, other):
    excess = answer.objective - other.objective
    assert -other.bound_excess_over(answer) <= excess <= answer.bound_excess_over(other), (
        f"{answer.source} differs by {excess:.2g} from {other.source}"
    )


def is_quick(backend, family):
    """A further solver shares its adapter with a default one, which meets every formulation."""
    return backend.name not in FURTHER_SOLVERS or family.startswith("random-")


each_backend_and_family = pytest.mark.parametrize(
    ("backend", "family"),
    [
        slow(backend, family, unless=is_quick(backend, family), id=f"{backend.name}-{family}")
        for backend in BACKENDS
        for family in FAMILIES
        if takes(backend, family)
    ],
)


@each_backend_and_family
def test_the_point_and_multipliers_are_optimal(backend, family):
    for answers in collect_by_seed(backend, family).values():
        for answer in answers:
            assert_optimal(answer)


@each_backend_and_family
def test_the_objective_agrees_with_every_other(backend, family):
    peers = [peer for peer in BACKENDS if peer != backend and takes(peer, family)]
    if is_quick(backend, family):
        # The slow peers are compared with this backend in their own cases.
        peers = [peer for peer in peers if is_quick(peer, family)]
    for seed, answers in collect_by_seed(backend, family).items():
        others = [other for peer in peers for other in collect_answers(peer, family, seed)]
        for other in list_planted_answers(family, seed) + others:
            for answer in answers:
                assert_same_objective(answer, other)


@pytest.mark.parametrize("family", [name for name in FAMILIES if make_case(name, 0).optimum])
def test_the_planted_optimum_is_optimal(family):
    for seed in draw_seeds():
        (answer,) = list_planted_answers(family, seed)
        assert_optimal(answer)
