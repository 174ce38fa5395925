"""The dual QP of a formulation whose penalty is ½‖w‖²."""

from dataclasses import dataclass, field, replace

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Targets
from svmkit.conic.problem import Problem
from svmkit.data.given.targets import Task
from svmkit.kernels import KernelLike, Linear, as_kernel
from svmkit.kernels.matrix.factors import convex_block
from svmkit.kernels.matrix.gram import Gram
from svmkit.risk.dual import DualForm, require_memory_for_dual
from svmkit.risk.formulation import Composed, read_rows
from svmkit.risk.objective import Parts
from svmkit.risk.parts.constraints import ConstraintsLike
from svmkit.risk.parts.margins import with_sphere_targets


@dataclass(frozen=True, repr=False)
class Dual(Composed):
    """The same SVM, but the solver is handed its Lagrange dual.

    The optimal value and the model are those of the primal. For `SoftMargin` the dual is

        max Σ αᵢ - ½ Σ αᵢαⱼyᵢyⱼ k(xᵢ, xⱼ)  s.t.  Σ αᵢyᵢ = 0,  0 ≤ αᵢ ≤ C sᵢ.

    For `HardMargin`, α has no upper bound.

    Args:
        primal: A formulation with the penalty ½‖w‖², a loss made of straight and quadratic pieces,
            and no constraints. Its kernel and intercept apply.

    Raises:
        DataError: For any other primal, and for `UncertainSoftMargin` with a positive radius.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Dual, SoftMargin
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> svmkit.fit(Dual(SoftMargin(C=1)), X, y).alpha.round(3)[1:3]
        array([0.5, 0.5])
    """

    primal: Composed
    kernel: KernelLike = field(default=None, init=False, kw_only=True)
    constraints: ConstraintsLike = field(default=(), init=False, kw_only=True)
    intercept: bool = field(default=True, init=False, kw_only=True)
    solves_dual = True

    def __post_init__(self) -> None:
        primal = self.primal
        parts = primal.parts(np.ones(2)) if isinstance(primal, Composed) else None
        if parts is None or not parts.has_plain_dual or primal.constraints:
            raise DataError(
                "Dual takes a QP with the penalty ½‖w‖² and no constraints, such as SoftMargin() "
                f"or HardMargin(), not {primal!r}."
            )
        object.__setattr__(self, "kernel", primal.kernel)
        object.__setattr__(self, "intercept", primal.intercept)

    @property
    def task(self) -> Task:
        return self.primal.task

    def parts(self, totals: Array) -> Parts:
        return self.primal.parts(totals)

    def build(self, X: Features, y: Targets = None, sample_weight: Targets = None) -> Problem:
        rows, totals = read_rows(self.task, X, y, sample_weight)
        risk = self.compose(1, totals)
        kernel = (as_kernel(self.kernel) or Linear()).adapt_to(rows.X, rows.weight)
        form = DualForm(risk, with_sphere_targets(kernel, rows) if risk.margin.encloses else rows)
        require_memory_for_dual(form, "fit solves it in blocks.")
        gram = Gram(kernel, rows.X, kernel.landmarks(rows.X, np.arange(len(rows))), self.intercept)
        # A matrix that needs no centring is kept as given, so that "balance" has b as multiplier.
        try:
            K = convex_block(replace(gram, is_balanced=False)[form.row])
        except DataError:
            K = convex_block(gram[form.row])
        return risk.as_stated(form.build(K))
