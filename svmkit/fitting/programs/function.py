"""The function that a point of a program stands for, and the program as that function meets it.

A sum of kernel values gives the solver's scores only roughly. The features are then changed by the
little that makes up the difference, and the point is judged on those.
"""

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import EPS, Array, Matrix
from svmkit.data.given.features import subtract_centre
from svmkit.fitting.programs.kernel_features import KernelInputs
from svmkit.fitting.programs.on_scores import Span
from svmkit.fitting.programs.stating import StatedProgram
from svmkit.kernels import Precomputed
from svmkit.model.functions import Function, KernelFunction, LinearFunction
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
    span = stated.find_span(found.iterate.x) if stated.find_span else None
    _check_rule(rule, (stated.examples if span is None else span).X.shape[1], stated.kernel)
    if stated.kernel is None:
        return _realise_linear(stated, rule)
    return _expand(stated, stated.kernel, rule) if span is None else _sum(span, stated.kernel, rule)


def _sum(span: Span, kernel: KernelInputs, rule: Rule) -> Realised[Function | None]:
    """A program on scores was judged on the very sum of kernel values that the model computes."""
    gram, beta = kernel.gram, span.to_coefficients @ rule.w
    sizes = np.abs(beta).reshape(len(beta), -1).max(axis=1)
    used, offset = np.flatnonzero(sizes), _read_offset(rule)
    function = KernelFunction(gram.kernel, gram.landmarks[used], beta[used], offset, kernel.centre)
    return Realised(function, 0.0, gram.score_error(sizes), *_measure_scores(span.X, rule.w))


def _expand(stated: StatedProgram, kernel: KernelInputs, rule: Rule) -> Realised[Function | None]:
    L, offset = np.asarray(stated.rows), _read_offset(rule)
    function, excess, error = kernel.expand(L, rule.w, offset, is_ball=isinstance(rule, Ball))

    def restate() -> Program:
        assert stated.restate is not None
        return stated.restate(_absorb(L, rule.w, excess))

    sizes = _measure_scores(stated.examples.X, rule.w)
    return Realised(function, max_abs(excess), error, *sizes, restate)


def _realise_linear(stated: StatedProgram, rule: Rule) -> Realised[Function | None]:
    # Adding 0 turns -0 into 0.
    X, w, centre = stated.examples.X, rule.w + 0.0, stated.centre
    if centre is None or np.array_equal(rule.move(centre).b, rule.b - centre @ w):
        return Realised(LinearFunction(w, _read_offset(rule), centre))
    # The centre goes into the rule, such as its thresholds, and the scores lose digits to it.
    excess = subtract_centre(X, -centre) @ w - centre @ w - X @ w
    error = EPS * max_abs(np.abs(centre) @ np.abs(w))
    function, sizes = LinearFunction(w, _read_offset(rule)), _measure_scores(X, w)
    if (state := stated.restate) is None:
        return Realised(function, 0.0, error + max_abs(excess), *sizes)

    def restate() -> Program:
        return state(_absorb(X, (w.T * (centre != 0)).T, excess))

    return Realised(function, max_abs(excess), error, *sizes, restate)


def _absorb(X: Matrix, w: Array, excess: Array) -> Matrix:
    """The features nearest to X on which the scores of w are larger by `excess`."""
    left, right = excess.reshape(len(excess), -1), np.linalg.pinv(w.reshape(len(w), -1), _DEPENDENT)
    return X + (sp.csr_array(left) @ sp.csr_array(right) if sp.issparse(X) else left @ right)


def _measure_scores(X: Matrix, w: Array) -> tuple[float, float]:
    """The size of their terms, and their largest distance from their mean."""
    scores = X @ w
    return max_abs(abs(X) @ np.abs(w)) or 1.0, max_abs(scores - scores.mean(axis=0))


def _check_rule(rule: Rule, d: int, kernel: KernelInputs | None) -> None:
    name = type(rule).__name__
    if rule.w.shape[:1] != (d,) or rule.w.ndim > 2 or rule.b.shape not in ((), rule.w.shape[1:]):
        raise DataError(
            f"In the rule {name}, w must have a row for each of the {d} features, and b an entry "
            f"for each column of w. Their shapes are {rule.w.shape} and {rule.b.shape}."
        )
    if fault := rule.find_fault():
        raise DataError(f"In the rule {name}, {fault}.")
    if kernel and not rule.takes_kernel:
        raise UnsupportedProblemError(
            f"The rule {name} reads the features of a row directly, so it takes no kernel."
        )
    if isinstance(rule, Ball) and kernel and kernel.gram.kernel == Precomputed():
        raise UnsupportedProblemError(
            "A ball needs k(x, x) of each new row, which a precomputed kernel matrix does not "
            "hold. Pass the kernel by name or as a function."
        )


def _read_offset(rule: Rule) -> float | Array:
    return rule.b + np.zeros(rule.w.shape[1]) if rule.w.ndim == 2 else float(rule.b)
