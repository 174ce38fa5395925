"""The function that a point of a program stands for, and the program as that function meets it.

A sum of kernel values gives the solver's scores only roughly. The features are then changed by the
little that makes up the difference, and the point is judged on those.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import EPS, Array, Matrix
from svmkit.data.given.features import subtract_centre
from svmkit.fitting.programs.stating import StatedProgram
from svmkit.kernels import Precomputed
from svmkit.model.functions import Function, LinearFunction
from svmkit.risk.program import Program
from svmkit.rules import Ball, Rule
from svmkit.solvers.adjusting.program import Realised
from svmkit.solvers.interface import passes
from svmkit.solvers.programs.judge import ProgramCandidate

# Columns of w that are dependent to this share, as when they sum to 0, count as dependent.
_DEPENDENT = 1e-8


def realise(
    stated: StatedProgram, tol: float, found: ProgramCandidate
) -> Realised[Function | None]:
    try:
        rule = stated.program.read(*found.iterate).rule
    except DataError:
        # A rule that cannot be evaluated is at fault only at the optimum.
        if passes(found, tol):
            raise
        return Realised(None)
    _check_rule(rule, stated)
    return _realise_linear(stated, rule) if stated.features is None else _expand(stated, rule)


def _expand(stated: StatedProgram, rule: Rule) -> Realised[Function | None]:
    features = stated.features
    assert features is not None
    function, excess, error = features.expand(
        rule.w, _read_offset(rule), is_ball=isinstance(rule, Ball)
    )

    def restate() -> Program:
        changed = replace(features, L=_absorb(features.L, rule.w, excess))
        return stated.restate(changed.X, changed.points)

    return Realised(function, max_abs(excess), error, *_measure_scores(features.X, rule.w), restate)


def _realise_linear(stated: StatedProgram, rule: Rule) -> Realised[Function | None]:
    # Adding 0 turns -0 into 0.
    X, w, centre = stated.examples.X, rule.w + 0.0, stated.centre
    if centre is None or np.array_equal(rule.move(centre).b, rule.b - centre @ w):
        return Realised(LinearFunction(w, _read_offset(rule), centre))
    # The centre goes into the rule, such as its thresholds, and the scores lose digits to it.
    excess = subtract_centre(X, -centre) @ w - centre @ w - X @ w
    error = EPS * max_abs(np.abs(centre) @ np.abs(w))

    def restate() -> Program:
        return stated.restate(_absorb(X, (w.T * (centre != 0)).T, excess), {})

    function = LinearFunction(w, _read_offset(rule))
    return Realised(function, max_abs(excess), error, *_measure_scores(X, w), restate)


def _absorb(X: Matrix, w: Array, excess: Array) -> Matrix:
    """The features nearest to X on which the scores of w are larger by `excess`."""
    left, right = excess.reshape(len(excess), -1), np.linalg.pinv(w.reshape(len(w), -1), _DEPENDENT)
    return X + (sp.csr_array(left) @ sp.csr_array(right) if sp.issparse(X) else left @ right)


def _measure_scores(X: Matrix, w: Array) -> tuple[float, float]:
    """The size of their terms, and their largest distance from their mean."""
    scores = X @ w
    return max_abs(abs(X) @ np.abs(w)) or 1.0, max_abs(scores - scores.mean(axis=0))


def _check_rule(rule: Rule, stated: StatedProgram) -> None:
    name, d = type(rule).__name__, stated.examples.X.shape[1]
    if rule.w.shape[:1] != (d,) or rule.w.ndim > 2 or rule.b.shape not in ((), rule.w.shape[1:]):
        raise DataError(
            f"In the rule {name}, w must have a row for each of the {d} features, and b an entry "
            f"for each column of w. Their shapes are {rule.w.shape} and {rule.b.shape}."
        )
    if fault := rule.find_fault():
        raise DataError(f"In the rule {name}, {fault}.")
    if stated.features and not rule.takes_kernel:
        raise UnsupportedProblemError(
            f"The rule {name} reads the features of a row directly, so it takes no kernel."
        )
    if isinstance(rule, Ball) and stated.features and stated.features.gram.kernel == Precomputed():
        raise UnsupportedProblemError(
            "A ball needs k(x, x) of each new row, which a precomputed kernel matrix does not "
            "hold. Pass the kernel by name or as a function."
        )


def _read_offset(rule: Rule) -> float | Array:
    return rule.b + np.zeros(rule.w.shape[1]) if rule.w.ndim == 2 else float(rule.b)
