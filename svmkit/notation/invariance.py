"""Whether a problem stays the same when its features are rotated, as a kernel requires.

The problem is stated twice: on X, and on X mapped by a random isometry Q into one more dimension.
Each variable gets a random value, which is mapped by Q too if it has an entry for each feature.
Then the two expression trees are compared. A polynomial that agrees at a random point agrees
everywhere. Any other function must have arguments that agree, unless it is a norm that no rotation
changes. Comparing the optima would not do: ‖w‖∞ ≤ 1 may be idle on some rows and bind on others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import Array
from svmkit.conic.formats.cvxpy_checks import quote
from svmkit.notation.program import CvxpyDraft, list_terms

if TYPE_CHECKING:
    import cvxpy as cp

# Values that differ by this share are the same. A root of a singular matrix keeps half its digits.
_INVARIANT = 1e-6
# Noise of this share of the features' size parts any two distances by far more than rounding.
_JITTER = 1e-4

Term: TypeAlias = "cp.Expression | cp.Constraint"


@dataclass(frozen=True)
class Reflection:
    """Q, which appends a 0 to a vector and reflects it in the plane whose normal is `normal`."""

    normal: Array

    @staticmethod
    def random(d: int) -> "Reflection":
        normal = np.random.default_rng(0).standard_normal(d + 1)
        return Reflection(normal / np.linalg.norm(normal))

    def __call__(self, values: Array, axis: int) -> Array:
        vectors = np.moveaxis(values, axis, -1)
        vectors = np.pad(vectors, [(0, 0)] * (values.ndim - 1) + [(0, 1)])
        reflected = vectors - 2 * (vectors @ self.normal)[..., None] * self.normal
        return np.asarray(np.moveaxis(reflected, -1, axis))

    def carry(self, values: Array, shape: tuple[int, ...]) -> Array | None:
        """The values mapped along each axis that is one longer in `shape`; None if none can be."""
        d = len(self.normal) - 1
        if values.ndim != len(shape):
            return None
        for axis, (own, other) in enumerate(zip(values.shape, shape, strict=True)):
            if (own, other) == (d, d + 1):
                values = self(values, axis)
        return values if values.shape == shape else None


def break_ties(rows: dict[str, Array]) -> dict[str, Array]:
    """Each matrix of rows with a little seeded noise."""
    random = np.random.default_rng(2)
    return {
        key: M + _JITTER * np.sqrt(np.mean(M**2)) * random.standard_normal(M.shape)
        for key, M in rows.items()
    }


def find_variant_term(first: CvxpyDraft, second: CvxpyDraft, turn: Reflection) -> str | None:
    """Words for the first thing that differs between a problem and its rotated copy, or None."""
    with np.errstate(all="ignore"):
        return next(_compare_drafts(first, second, turn), None)


def _compare_drafts(first: CvxpyDraft, second: CvxpyDraft, turn: Reflection) -> Iterator[str]:
    variables = [
        [draft.w, *draft.b.variables(), *draft.list_added_variables()] for draft in (first, second)
    ]
    constraints = first.problem.constraints, second.problem.constraints
    if len(variables[0]) != len(variables[1]) or len(constraints[0]) != len(constraints[1]):
        yield "the number of its variables or constraints"
    yield from _assign_at_random(variables[0], variables[1], turn)
    for term in _compare(first.problem.objective.expr, second.problem.objective.expr, turn):
        yield f"the term {quote(term)} of its objective"
    for position, (own, other) in enumerate(zip(*constraints, strict=True)):
        if next(_compare(own, other, turn), None) is not None:
            yield f"constraint {position}, {quote(own)},"
    # A rule may read the multipliers, which a rotation maps as it does the variables.
    duals = [[v for each in own for v in each.dual_variables] for own in constraints]
    yield from _assign_at_random(duals[0], duals[1], turn)
    others = list_terms(second.rule)
    for name, own in list_terms(first.rule).items():
        if not _agree(own, others[name], turn) or (
            name == "w" and not _has_features(own, others[name]) and first.w.shape != second.w.shape
        ):
            yield f"the {name} of its decision rule"


def _assign_at_random(
    first: "Sequence[cp.Variable]", second: "Sequence[cp.Variable]", turn: Reflection
) -> Iterator[str]:
    random = np.random.default_rng(1)
    for own, other in zip(first, second, strict=True):
        # Positive, to lie in the domain of most functions.
        value = np.asarray(0.5 + random.random(own.shape))
        carried = turn.carry(value, other.shape)
        if carried is None or (own.shape != other.shape and own.num_attributes):
            yield f"the range of its variable {own.name()!r}"
        own.save_value(value)
        other.save_value(carried)


def _compare(own: Term, other: Term, turn: Reflection) -> Iterator[Term]:
    """The smallest terms of `own` that differ from their counterparts in `other`."""
    import cvxpy as cp

    if type(own) is not type(other) or not isinstance(own, cp.Expression | cp.Constraint):
        is_same = False
    elif isinstance(own, cp.constraints.Equality):
        # An equation between vectors of features holds in every basis.
        is_same = _agree(own.expr, other.expr, turn)
    elif isinstance(own, cp.SOC):
        norms = (cp.norm(each.args[1], 2, axis=each.axis) for each in (own, other))
        is_same = _agree(own.args[0], other.args[0]) and _agree(*norms)
    elif isinstance(own, cp.Expression) and _is_compared_whole(own, other):
        is_same = _agree(own, other)
    else:
        parts = [
            _join_polynomials(each) if len(own.args) != len(other.args) else each.args
            for each in (own, other)
        ]
        is_same = len(parts[0]) == len(parts[1])
        for part, turned in zip(*parts, strict=True) if is_same else ():
            for term in _compare(part, turned, turn):
                # A function of w says more than w alone does.
                yield term if isinstance(term, cp.Expression) and not term.is_affine() else own
    if not is_same:
        yield own


def _join_polynomials(term: Term) -> list[Term]:
    """The arguments, with a sum's polynomials as one, since there may be one for each feature."""
    from cvxpy.atoms.affine.add_expr import AddExpression

    if not isinstance(term, AddExpression):
        return list(term.args)
    polynomials = [each for each in term.args if _is_polynomial(each)]
    others = [each for each in term.args if not _is_polynomial(each)]
    return [*others, AddExpression(polynomials)] if polynomials else others


def _is_compared_whole(own: "cp.Expression", other: "cp.Expression") -> bool:
    """A sum is taken apart where it can be, since a large term would hide a small one."""
    from cvxpy.atoms.affine.affine_atom import AffAtom

    has_like_terms = [each.shape for each in own.args] == [each.shape for each in other.args]
    if isinstance(own, AffAtom) and has_like_terms and not own.is_affine():
        return False
    return _is_polynomial(own) or _is_rotation_free_norm(own)


def _is_polynomial(term: "cp.Expression") -> bool:
    import cvxpy as cp
    from cvxpy.atoms.affine.affine_atom import AffAtom

    if term.is_affine():
        return True
    if isinstance(term, AffAtom):
        return all(map(_is_polynomial, term.args))
    # cvxpy counts Huber's function as quadratic, since a QP can hold it.
    is_square = term.is_quadratic() and not isinstance(term, type(cp.huber(0.0)))
    return is_square and all(argument.is_affine() for argument in term.args)


def _is_rotation_free_norm(term: "cp.Expression") -> bool:
    import cvxpy as cp
    from cvxpy.atoms.pnorm import Pnorm

    is_euclidean = isinstance(term, Pnorm) and term.p == 2
    is_norm = is_euclidean or isinstance(term, cp.normNuc | cp.sigma_max | cp.quad_over_lin)
    return is_norm and all(argument.is_affine() for argument in term.args)


def _agree(own: object, other: object, turn: Reflection | None = None) -> bool:
    """Whether the values are the same or, with `turn`, the first is mapped to the second."""
    first, second = _evaluate(own), _evaluate(other)
    carried = turn.carry(first, second.shape) if turn else first
    if carried is None or carried.shape != second.shape:
        return False
    tolerance = _INVARIANT * max_abs(carried[np.isfinite(carried)])
    return bool(np.allclose(carried, second, rtol=0.0, atol=tolerance, equal_nan=True))


def _has_features(own: object, other: object) -> bool:
    return _evaluate(own).shape != _evaluate(other).shape


def _evaluate(term: object) -> Array:
    if isinstance(term, list | tuple):
        return np.array([_evaluate(item) for item in term])
    return np.asarray(as_dense(getattr(term, "value", term)), dtype=np.float64)
