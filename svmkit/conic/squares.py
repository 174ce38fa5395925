"""Adds a sum of squares to the objective, without filling in P."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block, RowBlocks
from svmkit.conic.iterate import ConicIterate, Rewritten
from svmkit.conic.problem import Problem

# If FᵀF may have this many times the entries of the problem, Fx gets variables of its own.
_MOST_FILL = 50


def add_squares(problem: Problem, F: Matrix, g: Array, weights: Array) -> Rewritten:
    """Add Σ weightsᵢ · (Fx + g)ᵢ² / 2 to the objective, but for a constant.

    Any variables that this adds come last, and their equalities first.
    """
    lengths = np.diff(F.indptr).astype(np.float64)
    fill = min(lengths @ lengths, float(np.count_nonzero(np.bincount(F.indices))) ** 2)
    is_apart = (lengths > 1) & (fill > _MOST_FILL * (F.nnz + problem.A.nnz))
    in_cost = np.where(is_apart, 0.0, weights)
    root = sp.diags_array(np.sqrt(in_cost)) @ F
    P = sp.csr_array(problem.P + root.T @ root)
    P.sum_duplicates()
    problem = replace(problem, P=P, q=problem.q + (in_cost * g) @ F)
    if not is_apart.any():
        return Rewritten(problem, lambda iterate: iterate)
    F, g, weights = F[np.flatnonzero(is_apart)], g[is_apart], weights[is_apart]
    k, n = F.shape
    later = (replace(block, start=block.start + k) for block in problem.constraints)
    widened = replace(
        problem,
        P=sp.block_diag([P, sp.diags_array(weights)], format="csr"),
        q=np.r_[problem.q, np.zeros(k)],
        A=sp.block_array([[-F, sp.eye_array(k)], [problem.A, None]], format="csr"),
        b=np.r_[g, problem.b],
        lb=np.r_[problem.lb, np.full(k, -np.inf)],
        ub=np.r_[problem.ub, np.full(k, np.inf)],
        variables=(*problem.variables, Block("squared", "variable", n, k)),
        constraints=RowBlocks([Block("squares", "equality", 0, k), *later]),
    )
    return Rewritten(widened, lambda iterate: ConicIterate(iterate.x[:n], iterate.z[k:]))
