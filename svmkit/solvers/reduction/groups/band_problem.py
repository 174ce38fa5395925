"""A band of groups as a conic problem, for the backend."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array
from svmkit.conic.blocks import Block, RowBlocks
from svmkit.conic.problem import Problem
from svmkit.solvers.reduction.groups.frame import add_quadratic
from svmkit.solvers.reduction.groups.terms import Groups


def state_band(frame: Problem, kept: Groups) -> tuple[Problem, Array]:
    """The frame with a slack for each kept group, and the numbers of the pieces that have rows.

    Those rows follow the frame's linear ones. A constant piece is its slack's lower bound.
    """
    assert kept.merged is not None
    frame = add_quadratic(frame, kept.merged.hessian, kept.merged.gradient)
    is_soft, is_row = ~kept.is_hard, np.diff(kept.A.indptr) > 0
    pieces, n, m = np.flatnonzero(is_row), frame.n_variables, frame.n_linear
    floors = np.full(len(is_soft), -np.inf)
    floors[kept.group[~is_row]] = kept.offsets[~is_row]
    count, n_slacks = len(pieces), int(is_soft.sum())
    on_frame = kept.A[pieces]
    on_frame.resize((count, n))
    selecting = (-np.ones(count), kept.group[pieces], np.arange(count + 1))
    on_slacks = sp.csr_array(selecting, (count, len(is_soft)))[:, np.flatnonzero(is_soft)]
    own = sp.hstack([frame.A, sp.csr_array((len(frame.b), n_slacks))], format="csr")
    blocks = [block for block in frame.constraints if not block.cone]
    blocks.append(Block("pieces", "inequality", m, count))
    blocks += [replace(each, start=each.start + count) for each in frame.constraints if each.cone]
    problem = Problem(
        sp.block_diag([frame.P, sp.diags_array(kept.p[is_soft])], format="csr"),
        np.concatenate([frame.q, kept.q[is_soft]]),
        sp.vstack([own[:m], sp.hstack([on_frame, on_slacks]), own[m:]], format="csr"),
        np.concatenate([frame.b[:m], -kept.offsets[pieces], frame.b[m:]]),
        np.concatenate([frame.lb, floors[is_soft]]),
        np.concatenate([frame.ub, np.full(n_slacks, np.inf)]),
        (*frame.variables, Block("slacks", "variable", n, n_slacks)),
        RowBlocks(blocks),
        frame.constant + kept.merged.constant,
    )
    return problem, pieces
