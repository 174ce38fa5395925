"""What the classes that `from_cvxpy` makes have in common."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import Enum
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from svmkit.base.checks import check_choice
from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import DataError, Meaningless, SvmkitError
from svmkit.base.types import Matrix
from svmkit.data.given.side import Side, refuse_misspelt_side
from svmkit.notation.invariance import Reflection, break_ties, find_variant_term
from svmkit.notation.program import CvxpyDraft, CvxpyProgram
from svmkit.risk.program import Examples, FoundParts, NotRecognised, Program, Programmed
from svmkit.rules import Custom, Linear, Rule

if TYPE_CHECKING:
    import cvxpy as cp


GIVEN = ("X", "y", "w", "b")
"""The first arguments of every function, which svmkit supplies."""


class _Open(Enum):
    FROM_SIDE = "from side"


FROM_SIDE = _Open.FROM_SIDE
"""The value of an argument that has no default and was not given, so that `side` must hold it."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CvxpyFormulation(Programmed):
    """The problem that `function` returns. A subclass has the function's parameters as fields."""

    function: ClassVar[Callable[..., object]] = staticmethod(lambda: None)
    remake: ClassVar[Callable[[], type]] = staticmethod(lambda: object)
    """Makes the class again from its function."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.raw_points is not None:
            check_choice("raw_points", self.raw_points, (True, False))

    def state(self, examples: Examples) -> Program:
        try:
            return CvxpyProgram.of(self._draft(examples))
        except SvmkitError as error:
            error.prepend(f"In {type(self).__name__}: ")
            raise

    def state_in_cvxpy(self, examples: Examples) -> "cp.Problem":
        """The problem as the function returns it."""
        return self._draft(examples).problem

    @property
    def finds_parts(self) -> bool:
        return self.task != "one-class" and not self.is_joint

    def find_parts(self, examples: Examples) -> FoundParts:
        from svmkit.notation.recognition.objective import find_parts

        try:
            return find_parts(self._draft(examples), examples, self.task)
        except (NotRecognised, MemoryError, OutOfTime):
            raise
        except Exception as error:
            # The function may fail only on stand-in features. If not, `state` reports the error.
            raise NotRecognised(f"reading it raised {type(error).__name__}") from error

    def list_points(self, side: Side) -> dict[str, Matrix]:
        given = {name: getattr(self, name) for name in self.point_names}
        return {
            name: rows for name, rows in given.items() if rows is not None and rows is not FROM_SIDE
        } | super().list_points(side)

    def check_kernel(self, examples: Examples) -> None:
        """A kernel fixes its features only up to a rotation, so the problem must not mind one."""
        name, d = type(self).__name__, examples.X.shape[1]
        refusal, turn = f"A kernel has no meaning for {name}:", Reflection.random(d)
        # Rounding breaks ties between distances in another way after a rotation, so none is left.
        rows = break_ties({"": examples.X, **self.list_points(examples.side)})
        turned = {key: turn(values, axis=1) for key, values in rows.items()}
        try:
            first, second = self._draft_on(rows, examples), self._draft_on(turned, examples)
        except SvmkitError:
            raise
        except (ValueError, IndexError, TypeError) as error:
            raise Meaningless(
                f"{name} cannot be stated on a kernel's features, of which there are {d} or more "
                f"({type(error).__name__}: {error}). With a kernel, nothing may depend on which "
                "features X has. If another argument holds rows of features, name it in "
                "from_cvxpy(points=...), so that it passes through the kernel too."
            ) from error
        if not first.rule.takes_kernel:
            raise Meaningless(f"{refusal} its decision rule reads the features of a row directly.")
        if term := find_variant_term(first, second, turn):
            if find_variant_term(first, self._draft_on(rows, examples), turn):
                raise Meaningless(
                    f"{name} states another problem each time on the same rows, so svmkit cannot "
                    "test whether a kernel has a meaning for it. Give its random numbers a seed."
                )
            raise Meaningless(
                f"{refusal} {term} changes when the features are rotated, and a kernel fixes them "
                "only up to a rotation. The problem may see w only through products with rows, "
                "such as X @ w, and through its 2-norm."
            )

    def _draft_on(self, rows: dict[str, Matrix], examples: Examples) -> CvxpyDraft:
        """With `rows[""]` as X, and the other entries as the points of those names."""
        points = {key: values for key, values in rows.items() if key}
        formulation, side = self.with_points(points, examples.side)
        return formulation._draft(examples._replace(X=rows[""], side=side))

    def _draft(self, examples: Examples) -> CvxpyDraft:
        """Call the function. It gets copies, which it is free to change."""
        import cvxpy as cp

        X, y = examples.X, examples.y.astype(np.intp if self.is_joint else np.float64)
        columns = (len(examples.classes),) if self.is_joint and examples.classes is not None else ()
        w = cp.Variable((X.shape[1], *columns), name="w")
        b = cp.Variable(columns, name="b") if self.intercept else cp.Constant(np.zeros(columns))
        result = type(self).function(X.copy(), y, w, b, **self._gather_arguments(examples))
        problem, rule = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        if not isinstance(problem, cp.Problem):
            raise DataError(
                "The function must return a cvxpy.Problem, or a pair of one and a decision rule, "
                f"not {result!r:.80}."
            )
        return CvxpyDraft(problem, w, b, _as_rule(rule, w, b), has_default_rule=rule is None)

    def _gather_arguments(self, examples: Examples) -> dict[str, object]:
        name = type(self).__name__
        taken = list(signature(type(self).function).parameters)[len(GIVEN) :]
        arguments: dict[str, object] = {}
        for key in taken:
            if key == "sample_weight":
                arguments[key] = examples.weight.copy()
            elif key in examples.side or getattr(self, key) is FROM_SIDE:
                if self._is_set(key):
                    raise DataError(f"{key} is given twice: as a parameter, and in the side data.")
                arguments[key] = examples.require_side(key, "The function").copy()
            else:
                if (unused := sorted(set(examples.side) - set(taken))) and not self._is_set(key):
                    refuse_misspelt_side("the function", key, unused)
                arguments[key] = getattr(self, key)
        if "sample_weight" not in taken and (examples.weight != 1).any():
            raise DataError(
                f"The function takes no sample_weight, so {name} cannot be fitted with weights. "
                "Add that argument, and multiply each row's loss by it."
            )
        return arguments

    def _is_set(self, key: str) -> bool:
        default = signature(type(self).function).parameters[key].default
        return (value := getattr(self, key)) is not FROM_SIDE and not _are_equal(value, default)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        """Pickle finds a class by its name, which without the decorator is still the function's."""
        kind, values = type(self), {each.name: getattr(self, each.name) for each in fields(self)}
        return partial(_make, values), (kind.remake if _names_function(kind) else kind,)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _are_equal(getattr(self, each.name), getattr(other, each.name)) for each in fields(self)
        )

    def __hash__(self) -> int:
        return hash(type(self))


def _names_function(kind: type[CvxpyFormulation]) -> bool:
    return getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind.function


def _make(values: dict[str, object], maker: Callable[..., Callable[..., object]]) -> object:
    return (maker if isinstance(maker, type) else maker())(**values)


def _as_rule(given: object, w: "cp.Variable", b: "cp.Expression") -> Rule:
    if given is None:
        return Linear(w, b)
    if isinstance(given, Rule):
        return given
    if callable(given) and not isinstance(given, type):
        return Custom(given, w, b)
    raise DataError(
        f"A decision rule is one of svmkit.rules or a function of X, not {given!r:.80}."
    )


def _are_equal(first: object, second: object) -> bool:
    """Parameters may be arrays, or ragged lists of them, for which == gives no single answer."""
    from joblib import hash as digest

    if first is second:
        return True
    return (
        bool(first == second)
        if np.isscalar(first) and np.isscalar(second)
        else bool(digest(first) == digest(second))
    )
