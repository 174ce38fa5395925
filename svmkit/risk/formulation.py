"""What a formulation is."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import ClassVar, NamedTuple, Self, TypedDict, TypeGuard, Unpack, get_args

import numpy as np

from svmkit.base.checks import check_choice, use_python_numbers
from svmkit.base.errors import DataError, Meaningless, UnsupportedProblemError
from svmkit.base.types import Array, Features, Targets
from svmkit.conic.problem import Problem
from svmkit.data.dataset import local_dataset
from svmkit.data.given.features import subtract_centre
from svmkit.data.given.targets import Task
from svmkit.data.rows import Rows
from svmkit.kernels import KernelLike, Linear, as_kernel
from svmkit.kernels.low_rank import fixes_features
from svmkit.risk.objective import Parts, Risk
from svmkit.risk.parts.constraints import (
    MOST_SHOWN_ENTRIES,
    ConstraintsLike,
    Polyhedron,
    as_constraints,
)


class Formulation(ABC):
    """An SVM stated as an optimisation problem, apart from any data or solver.

    To write one, subclass this and define `build`. `svmkit.from_cvxpy` and `Regularized` are
    shorter ways.

    In the formulas of the subclasses, xᵢ is row i of X, sᵢ its weight, and yᵢ its label as ±1 or
    its target. The model is f(x) = w·x + b. LP, QP and SOCP stand for a linear, a quadratic and a
    second-order cone program.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> from svmkit.formulations import Formulation
        >>> class Widest(Formulation):
        ...     def build(self, X, y):
        ...         builder = svmkit.ProblemBuilder()
        ...         builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
        ...         builder.variable("b")
        ...         builder.at_least("margin", {"w": X * y[:, None], "b": y}, np.ones(len(y)))
        ...         return builder.build()
        >>> svmkit.fit(Widest(), [[0], [4]], [0, 1]).w.round(3)
        array([0.5])
    """

    name: ClassVar[str] = ""
    """Its name on the command line and in tables, if it has one."""
    is_joint: ClassVar[bool] = False
    """Whether one problem takes all the classes, so that they are not split into pairs."""

    seeks_stationary: ClassVar[bool] = False
    """Whether it is not convex, so that a fit finds a stationary point, which its start decides."""

    @property
    def task(self) -> Task:
        """What it learns: "classification", "regression" or "one-class"."""
        return "classification"

    @property
    def ignores_empty_columns(self) -> bool:
        """Whether it names no column, and so has the same optimum without those that are empty."""
        return False

    def for_labels(self, y: Targets) -> Self:
        """The formulation with whatever it reads from y as the caller gave it, such as an order."""
        return self

    @abstractmethod
    def build(self, X: Features, y: Targets, sample_weight: Targets = None) -> Problem:
        """State the problem on these rows as matrices. Nothing is solved.

        Args:
            X: The rows, of shape (n, d).
            y: The labels or targets, of shape (n,). `fit` passes class labels as ±1.
            sample_weight: The weight of each row, of shape (n,). None gives each the weight 1.

        Returns:
            The problem, with the weights in the variables "w" and any intercept in "b".

        Raises:
            DataError: If the data cannot be used, or has more classes than one problem takes.
            UnsupportedProblemError: If a kernel leaves the problem without a w.
        """


class Tradeoff(NamedTuple):
    """Where a hinge model lies among the C-SVMs: its C, its ‖w‖, and Σα as a share of its cap."""

    C: float
    length: float
    nu: float


class SharedOptions(TypedDict, total=False):
    """The keywords that every `Composed` formulation takes."""

    kernel: KernelLike
    constraints: ConstraintsLike
    intercept: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Configured(Formulation):
    """A formulation whose parameters are the fields of a frozen dataclass."""

    kernel: KernelLike = None
    intercept: bool = True

    @property
    def has_kernel(self) -> bool:
        """Whether it has a kernel other than the linear one."""
        return self.kernel is not None and self.kernel != Linear()

    def __post_init__(self) -> None:
        use_python_numbers(self)
        object.__setattr__(self, "kernel", as_kernel(self.kernel))
        check_choice("intercept", self.intercept, (True, False))
        if learns_kernel(self) and not self._may_learn_kernel():
            raise Meaningless(
                f"LearnedSum has no meaning for {type(self).__name__} as given. It needs the "
                "penalty ½‖w‖² and a convex loss whose dual is a QP, as SoftMargin has."
            )

    def _may_learn_kernel(self) -> bool:
        return False

    def __repr__(self) -> str:
        values = {f.name: _show(getattr(self, f.name)) for f in fields(self)}
        own = [f.name for f in fields(self) if not f.kw_only]
        keywords = [f for f in fields(self) if f.kw_only and f.init]
        changed = [f.name for f in keywords if values[f.name] != _show(f.default)]
        arguments = ", ".join(f"{name}={values[name]}" for name in own + changed)
        return f"{type(self).__name__}({arguments})"


@dataclass(frozen=True, kw_only=True, repr=False)
class Composed(Configured):
    """The base of the formulations that are made of a penalty and a loss.

    A subclass is a frozen dataclass that defines `parts`. From those svmkit derives the problem,
    its dual, the certificate and the methods for large data.

    Args:
        kernel: One of `svmkit.kernels`, a name such as "rbf", or a function of two matrices of
            rows. None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: A `Bounds` or a `LinearConstraint` on w, or a list of them.

    Raises:
        DataError: If a kernel comes with constraints, or with a problem that does not penalise w
            through ‖w‖₂ alone. `Basis` takes both.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Composed, Parts, SquaredHinge, SquaredL2Norm
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True, repr=False)
        ... class Smooth(Composed):
        ...     C: float = 1.0
        ...     def parts(self, totals):
        ...         return Parts(SquaredL2Norm(), SquaredHinge(self.C))
        >>> svmkit.fit(Smooth(C=2), [[0], [2]], [0, 1]).w.round(3)
        array([0.889])
    """

    constraints: ConstraintsLike = ()
    solves_dual = False
    """Whether the solver is handed the dual problem, as it is for `Dual`."""

    @abstractmethod
    def parts(self, totals: Array) -> Parts:
        """Give the penalty and the loss.

        Args:
            totals: The total weight of each class, or of all rows where there are no classes.
        """

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "constraints", as_constraints(self.constraints))
        parts = self.parts(np.ones(2))
        if not parts.is_convex:
            object.__setattr__(self, "seeks_stationary", True)
        if self.kernel is None or fixes_features(self.kernel):
            return
        if self.constraints:
            raise Meaningless(
                "Constraints act on w, which a kernel model does not have. Drop the kernel or the "
                "constraints."
            )
        if not (parts.penalty.ridge(1.0) and parts.margin.is_radial):
            raise Meaningless(
                f"A kernel has no meaning for {type(self).__name__} as given: it needs a problem "
                "that penalises w, and through ‖w‖₂ alone. Use SoftMargin with the kernel, "
                "or kernel=Basis(...), whose features take any penalty."
            )

    def _may_learn_kernel(self) -> bool:
        parts = self.parts(np.ones(2))
        # A row's multiplier must show which ramp it belongs to.
        signs = [ramp.sign for ramp in parts.loss.ramps() if ramp.cap]
        return parts.has_plain_dual and not parts.margin.encloses and len({*signs}) == len(signs)

    @property
    def ignores_empty_columns(self) -> bool:
        if self.constraints:
            return False
        penalty = self.parts(np.ones(2)).make_convex().penalty
        terms = penalty.split()
        return penalty.ridge(1.0) is not None or (terms is not None and not np.ndim(terms.l1))

    def compose(self, d: int, totals: Array) -> Risk:
        """Join the parts to the constraints, for d features and the `totals` of `parts`."""
        parts = self.parts(totals)
        if not parts.is_convex:
            raise UnsupportedProblemError(
                f"{self!r} is not convex, so no one conic problem states it. Call fit."
            )
        constraints = Polyhedron(as_constraints(self.constraints), d)
        given = {each.name: getattr(parts, each.name) for each in fields(Parts)}
        return Risk(**given, constraints=constraints, intercept=self.intercept)

    def build(self, X: Features, y: Targets = None, sample_weight: Targets = None) -> Problem:
        if self.has_kernel:
            raise UnsupportedProblemError(
                "With a kernel the problem has no w. Build Dual(formulation), or call fit."
            )
        rows, totals = read_rows(self.task, X, y, sample_weight)
        return self.compose(rows.X.shape[1], totals).build(rows)

    @classmethod
    def matching(cls, tradeoff: Tradeoff, **options: Unpack[SharedOptions]) -> Self:
        """The formulation of this class whose optimum is the given C-SVM's."""
        raise DataError(f"{cls.__name__} has no parameter that matches a given model.")


def check_formulation(formulation: object) -> None:
    """Any object with `build` will do."""
    if isinstance(formulation, type) or not callable(getattr(formulation, "build", None)):
        raise DataError(
            f"formulation must be an object such as SoftMargin(C=1), not {formulation!r:.80}."
        )
    check_choice("task", task_of(formulation), get_args(Task))


def task_of(formulation: object) -> Task:
    return getattr(formulation, "task", "classification")


def has_parts(formulation: object) -> TypeGuard[Composed]:
    """Whether it is one convex problem that parts describe, with a kernel that is given."""
    if not is_stated_by_parts(formulation):
        return False
    return not (formulation.seeks_stationary or learns_kernel(formulation))


def learns_kernel(formulation: Configured) -> bool:
    return getattr(formulation.kernel, "unknown_weights", None) is not None


def seeks_stationary(formulation: object) -> bool:
    return bool(getattr(formulation, "seeks_stationary", False))


def is_stated_by_parts(formulation: object) -> TypeGuard[Composed]:
    """Whether parts describe the problem, which they do not if a subclass rewrote `build`."""
    if not isinstance(formulation, Composed):
        return False
    owner = next(kind for kind in type(formulation).__mro__ if {"build", "parts"} & set(vars(kind)))
    return "parts" in vars(owner)


def ignores_empty_columns(formulation: object) -> bool:
    """Whether it and its kernel say so. A subclass that restates the problem must say it anew."""
    if not isinstance(formulation, Formulation):
        return False
    names = {"build", "state", "ignores_empty_columns"}
    owner = next(kind for kind in type(formulation).__mro__ if names & set(vars(kind)))
    if not (is_stated_by_parts(formulation) or "ignores_empty_columns" in vars(owner)):
        return False
    kernel = as_kernel(getattr(formulation, "kernel", None))
    return formulation.ignores_empty_columns and (kernel is None or kernel.ignores_empty_columns)


def is_joint(formulation: object) -> bool:
    return bool(getattr(formulation, "is_joint", False))


def adapt_to_labels(formulation: Formulation, y: Targets) -> Formulation:
    """`for_labels`, which an object that has only `build` may lack."""
    return formulation.for_labels(y) if isinstance(formulation, Formulation) else formulation


def _show(value: object) -> str:
    """A large array is shown by its shape."""
    shape = getattr(value, "shape", ())
    if isinstance(shape, tuple) and math.prod(shape) > MOST_SHOWN_ENTRIES:
        return f"<{' x '.join(map(str, shape))} values>"
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def read_rows(task: Task, X: Features, y: Targets, sample_weight: Targets) -> tuple[Rows, Array]:
    """The caller's data, checked, with two class labels as ±1, and the weight of each class."""
    dataset = local_dataset(task, X, y, sample_weight, class_weight=None)
    if (count := len(dataset.totals)) > 2:
        raise DataError(f"y has {count} classes, and one problem takes two; fit takes any number.")
    rows = dataset.data(dataset.binary_signs).source
    return replace(rows, X=subtract_centre(rows.X, None)), dataset.totals
