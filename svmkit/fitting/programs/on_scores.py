"""A formulation's program on the scores of its rows, which needs neither X nor a factor of K.

A solution is read on features that are few, and yet give its w the right scores and length.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import TooLargeError
from svmkit.base.linalg.matrices import max_abs, space_evenly
from svmkit.base.types import EPS, Array, Matrix
from svmkit.conic.problem import Problem
from svmkit.fitting.programs.lifting import Identity, Layout, Parted
from svmkit.fitting.programs.statement import Statement
from svmkit.kernels.matrix.factors import full_factor
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.program import Program, Reading
from svmkit.risk.scores import NoDual, Scores, require_qp
from svmkit.solvers.dual.of_program import dualise

# A user's problem is first tried on so many rows, since on an identity it may take n² to state.
_SCREENED_ROWS = 100
# Besides rows of all targets, the sample has so many of the most and of the least typical.
_EXTREME_ROWS = 2
# This power of a uniform number is a probe row's share of a half turn. Half of the rows then nearly
# coincide, and a twelfth point the other way.
_CROWDING = 8
# The identity's rows have this share of their length in common.
_SHARED = 0.6
# Rules that differ by this share are the same.
_SAME_RULE = 1e-7


class Span(NamedTuple):
    """Features `X`, on which the solution's columns of weights are `w`.

    With a kernel, `to_coefficients` turns any weights on X into coefficients of the rows.
    """

    X: Matrix
    w: Array
    to_coefficients: Array | None = None


def span_weights(gram: Gram, scores: Array, beta: Array, seed: int = 0) -> Span:
    """A basis of the solution's columns, and two more features for the rest of each row's length.

    Those two stand for many, so the direction of a row in them is random.
    """
    products = beta.T @ scores
    unit = np.sqrt(np.abs(products.diagonal()))
    unit[unit == 0] = 1.0
    values, vectors = np.linalg.eigh((products + products.T) / 2 / np.outer(unit, unit))
    lengths = np.sqrt(np.maximum(values, EPS * max_abs(values)))
    # The sign of an eigenvector is arbitrary, and a single column should have a positive weight.
    vectors *= np.where(vectors.sum(axis=0) < 0, -1.0, 1.0)
    inverse = vectors / unit[:, None] / np.where(lengths > 0, lengths, np.inf)
    X = scores @ inverse
    rest = np.sqrt(np.maximum(gram.diagonal - (X**2).sum(axis=1), 0.0))
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(X))
    X = np.column_stack([X, rest * np.cos(angles), rest * np.sin(angles)])
    w = np.pad(lengths[:, None] * vectors.T * unit, [(0, 2), (0, 0)])
    return Span(X, w, np.pad(beta @ inverse, [(0, 0), (0, 2)]))


@dataclass(frozen=True, eq=False)
class LiftedProgram(Program):
    """`source` is the program on the identity, whose columns of w are `mixing` @ those here."""

    source: Program
    layout: Layout
    mixing: Array
    has_kernel: bool

    def find_span(self, x: Array, seed: int = 0) -> Span:
        assert self.scores is not None
        gram, (scores, beta) = self.scores.gram, self.scores.read(x)
        if self.has_kernel:
            return span_weights(gram, scores, beta, seed)
        return Span(gram.X, gram.X.T @ beta)

    def read(self, x: Array, z: Array) -> Reading:
        span, names = self.find_span(x), [block.name for block in self.source.problem.variables]
        return self.source.read_on(span.X, dict(zip(names, self._spread(x, span), strict=True)))

    def _spread(self, x: Array, span: Span) -> list[Array]:
        """The value of each of the source's blocks, on the span's features."""
        assert self.scores is not None
        columns, others = iter(self.mixing @ span.w.T), iter(self.problem.variables)
        d = len(self.scores.gram) + 1
        return [
            np.concatenate([next(columns) for _ in range(block.size // d)])
            if has_features
            else x[next(others).span].copy()
            for block, has_features in zip(
                self.source.problem.variables, self.layout.variables, strict=True
            )
        ]


@dataclass(frozen=True, eq=False)
class RestatedProgram(LiftedProgram):
    """A user's own expression and rule are evaluated by stating them on each solution's span."""

    state_on: Callable[[Matrix], Program]
    _latest: dict[bytes, Program] = field(default_factory=dict)

    def evaluate(self, x: Array) -> float:
        program, point = self._restate(x, self.find_span(x))
        return program.evaluate(point)

    def reassess_violation(self, x: Array, of_problem: float) -> float:
        program, point = self._restate(x, self.find_span(x))
        return program.reassess_violation(point, of_problem)

    def read(self, x: Array, z: Array) -> Reading:
        span = self.find_span(x)
        reading = self._read_on(span, x, z)
        if not self.source.lacks_rule:
            others = self._read_on(self.find_span(x, seed=1), x, z).rule.list_fields()
            for name, own in reading.rule.list_fields().items():
                if max_abs(own - others[name]) > _SAME_RULE * max(max_abs(own), max_abs(span.w)):
                    raise NoDual(f"its rule's {name} depends on the distances between rows")
        return reading

    def _read_on(self, span: Span, x: Array, z: Array) -> Reading:
        program, point = self._restate(x, span)
        sizes = [block.size for block in program.problem.constraints]
        multipliers = np.zeros(len(program.problem.b))
        multipliers[~np.repeat(self.layout.rows, sizes)] = z
        return program.read(point, multipliers)

    def _restate(self, x: Array, span: Span) -> tuple[Program, Array]:
        if (key := span.X.tobytes()) not in self._latest:
            self._latest[key] = self.state_on(span.X)
        program, point = self._latest[key], np.concatenate(self._spread(x, span))
        sizes = [block.size for block in program.problem.constraints]
        if len(point) != program.problem.n_variables or len(sizes) != len(self.layout.rows):
            raise NoDual("its shape depends on the features' values")
        return program, point


def state_on_scores(statement: Statement, gram: Gram, deficit: float = 0.0) -> LiftedProgram:
    """`gram` has the statement's rows. Raises `NoDual` unless it sees only their scores."""
    has_kernel = statement.formulation.has_kernel
    if statement.formulation.sees_only_scores:
        identity = Identity(np.ones(len(gram)))
        source = statement.state(identity.rows)
        layout = Layout.by_name(source.problem)
        parted = Parted.of(source.problem, layout, len(gram) + 1)
        problem, mixing, scores = _lift(parted, identity, gram, deficit)
        return LiftedProgram(problem, source, layout, mixing, has_kernel, scores=scores)
    is_screened = _screen(statement, gram)
    identity = Identity.like(gram.diagonal, _SHARED)
    probe = _draw_probe(identity.lengths)
    state = statement.state if is_screened else partial(statement.state_with_rule, checks=True)
    on_probe = _try("on a few features", lambda: state(probe))
    source, layout, parted = _compare(statement, identity, probe, on_probe.problem)
    problem, mixing, scores = _lift(parted, identity, gram, deficit)
    state_on = statement.state_with_rule
    return RestatedProgram(problem, source, layout, mixing, has_kernel, state_on, scores=scores)


def _draw_probe(lengths: Array) -> Array:
    """Rows of these lengths, whose distances span all that the lengths allow.

    A function that tests a distance against any limit then treats some rows otherwise than it does
    on the identity, where all distances are alike.
    """
    random, n = np.random.default_rng(0), len(lengths)
    angles, around = np.pi * random.random(n) ** _CROWDING, random.uniform(0, 2 * np.pi, n)
    directions = np.cos(angles), np.sin(angles) * np.cos(around), np.sin(angles) * np.sin(around)
    return np.asarray(lengths[:, None] * np.column_stack(directions)[:, :n])


def _choose_sample(y: Array, gram: Gram) -> Array:
    """Rows of all targets, and those that are nearest to their centre and furthest from it."""
    n, spread = len(y), np.argsort(y)[space_evenly(len(y), _SCREENED_ROWS)]
    means = gram.kernel.apply(gram.X, gram.landmarks[spread], np.full(len(spread), 1 / len(spread)))
    by_distance = np.argsort((gram.diagonal - 2 * means)[:n])
    return np.unique([*spread, *by_distance[:_EXTREME_ROWS], *by_distance[-_EXTREME_ROWS:]])


def _screen(statement: Statement, gram: Gram) -> bool:
    """Compare the identity with a true factor of K on a sample, and say whether that could be."""
    sample, index = statement.take(_choose_sample(statement.examples.y, gram), _SCREENED_ROWS)
    gram = gram[index]
    L = full_factor(gram).L
    try:
        on_factor = _try("", lambda: sample.state_with_rule(L, checks=True)).problem
    except NoDual:
        # A function that fails may only need all its rows, as for a parameter of that length.
        return False
    identity = Identity.like((L**2).sum(axis=1), _SHARED)
    problem, _, scores = _lift(_compare(sample, identity, L, on_factor)[2], identity, gram, 0.0)
    # A problem without a dual is turned down here, before it is stated on all rows.
    dualise(problem, scores)
    return True


def _compare(
    statement: Statement, identity: Identity, X: Array, on_features: Problem
) -> tuple[Program, Layout, Parted]:
    """The program on the identity, if it is the same as the problem on the features X."""
    require_qp(on_features)
    source = _try(
        "on a SciPy sparse array, whose row i is X[[i]],", lambda: statement.state(identity.rows)
    )
    layout = Layout.by_size(source.problem, on_features)
    other = Parted.of(on_features, layout, X.shape[1])
    parted = Parted.of(source.problem, layout, len(X) + 1)
    parted.check_against(other, identity, X)
    return source, layout, parted


def _lift(
    parted: Parted, identity: Identity, gram: Gram, deficit: float
) -> tuple[Problem, Array, Scores]:
    mixing = parted.whiten()
    scores = Scores(gram, parted.rest.n_variables, mixing.shape[1], deficit)
    return parted.lift(identity, mixing, scores), mixing, scores


def _try(where: str, state: Callable[[], Program]) -> Program:
    """The function may fail only on stand-in features. If not, the next way reports the error."""
    try:
        with np.errstate(all="ignore"):
            return state()
    except (OutOfTime, TooLargeError):
        raise
    except Exception as error:
        raise NoDual(f"stating it {where} raised {type(error).__name__}: {error}") from error
