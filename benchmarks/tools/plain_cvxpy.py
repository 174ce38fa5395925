"""Any formulation, solved as a user of cvxpy would solve it: as stated, in one call of Clarabel."""

from typing import Any

import cvxpy as cp
import numpy as np

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix
from svmkit.data.dataset import local_dataset
from svmkit.data.given.side import Side
from svmkit.kernels.low_rank import Embedding
from svmkit.notation.formulation import CvxpyFormulation
from svmkit.risk.formulation import Configured, Formulation, adapt_to_labels, is_joint, task_of
from svmkit.risk.parameters import with_parameters
from svmkit.risk.program import Examples, Programmed, list_side_names


def solve_plainly(
    formulation: Formulation, X: Matrix, y: Array, weight: Array | None, side: Side
) -> float:
    """The objective at cvxpy's answer.

    A function in cvxpy notation is called as it is. Any other formulation has no statement in
    cvxpy but that of the problem which it builds.
    """
    task = task_of(formulation)
    labels = None if task == "one-class" else y
    formulation = adapt_to_labels(formulation, labels)
    # A dual holds the kernel matrix itself.
    is_primal = not getattr(formulation, "solves_dual", False)
    if isinstance(formulation, Configured) and formulation.has_kernel and is_primal:
        formulation, X, side = _replace_kernel(formulation, X, weight, side)
    problem: Any
    if isinstance(formulation, CvxpyFormulation):
        dataset = local_dataset(task, X, labels, weight, None, side)
        rows = dataset.joint() if is_joint(formulation) else dataset.whole()
        problem = formulation.state_in_cvxpy(Examples.of(rows))
    else:
        keywords: dict[str, Any] = {} if weight is None else {"sample_weight": weight}
        if isinstance(formulation, Programmed):
            keywords["side"] = side
        else:
            keywords |= {name: side[name] for name in list_side_names(formulation) if name in side}
        problem = formulation.build(X, labels, **keywords).to_cvxpy()
    problem.solve(solver=cp.CLARABEL)
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        raise RuntimeError(f"cvxpy says {problem.status}")
    return float(problem.value)


def _replace_kernel(
    formulation: Any, X: Matrix, weight: Array | None, side: Side
) -> tuple[Formulation, Array, Side]:
    """The same problem without a kernel, on features from the eigenvectors of its matrix."""
    kernel = formulation.kernel.adapt_to(X, np.ones(X.shape[0]) if weight is None else weight)
    points = formulation.list_points(side) if isinstance(formulation, Programmed) else {}
    blocks = [np.asarray(as_dense(each), dtype=float) for each in (X, *points.values())]
    rows = np.vstack(blocks)
    if isinstance(kernel, Embedding):
        features = kernel.embed(rows)
    else:
        values, vectors = np.linalg.eigh(kernel(rows, rows))
        features = vectors * np.sqrt(np.maximum(values, 0.0))
    X, *others = np.split(features, np.cumsum([len(block) for block in blocks])[:-1])
    if points:
        formulation, side = formulation.with_points(dict(zip(points, others, strict=True)), side)
    return with_parameters(formulation, {"kernel": None}), X, side
