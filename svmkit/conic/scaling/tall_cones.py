"""An exact rewrite of ‖b - Ax‖₂ ≤ t where A has far more rows than columns, as the data has.

With [A b] = Q [R c] and orthonormal columns in Q, that norm is ‖c - Rx‖₂, which has about one row
for each column. Its multipliers z' become z = Qz', of the same length and with the same Aᵀz.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.types import Array, Matrix
from svmkit.conic.blocks import Block, RowBlocks, pack_blocks
from svmkit.conic.iterate import ConicIterate, Rewritten
from svmkit.conic.problem import Problem
from svmkit.conic.second_order import SecondOrderCone

# The rows that stay as they are. A cone that stands for a square has its limit in both.
_HEAD = 2
# A solver is done with a smaller cone before its factors would be.
_FEWEST_ENTRIES = 20_000
# A cone is tall if it has this many rows for each of its columns.
_ROWS_PER_COLUMN = 3
# Q is dense, and may have this many times the entries of the rows that it stands for.
_MOST_PADDING = 4
# Of a QR factorisation with its Q, for each entry of the matrix times its shorter side.
_SECONDS = 4e-10


def shorten_cones(problem: Problem) -> Rewritten | None:
    """None if no second-order cone is tall."""
    A, b = problem.A, problem.b
    blocks = [part for block in problem.constraints for part in _part_if_large(A, block)]
    tall = {block.start: found for block in blocks if len(found := _find_tall_columns(A, block))}
    if not tall:
        return None
    matrices, sides, cuts, bases, done, saved = [], [], [], [], 0, 0
    for place, block in enumerate(blocks):
        if (columns := tall.get(block.start)) is None or not block.size:
            continue
        rows, height = slice(block.start + _HEAD, block.span.stop), len(columns) + 1
        M = np.column_stack([A[rows][:, columns].toarray(), b[rows]])
        Q, R = call_stoppably(_SECONDS * M.size * height, scipy.linalg.qr, M, mode="economic")
        short = sp.csr_array(R[:, :-1])
        short = sp.csr_array(
            (short.data, columns[short.indices], short.indptr), (height, A.shape[1])
        )
        matrices += [A[done : rows.start], short]
        sides += [b[done : rows.start], R[:, -1]]
        cuts += [rows.start - saved, rows.start - saved + height]
        bases.append(Q)
        blocks[place] = replace(block, size=_HEAD + height, cone=SecondOrderCone(_HEAD + height))
        done, saved = rows.stop, saved + len(Q) - height
    shorter = replace(
        problem,
        A=sp.vstack([*matrices, A[done:]], format="csr"),
        b=np.concatenate([*sides, b[done:]]),
        constraints=RowBlocks(pack_blocks(blocks)[0]),
    )

    def back(iterate: ConicIterate) -> ConicIterate:
        # Every second part is that of a shortened cone.
        parts = np.split(iterate.z, cuts)
        parts[1::2] = map(np.matmul, bases, parts[1::2])
        return ConicIterate(iterate.x, np.concatenate(parts))

    return Rewritten(shorter, back)


def _part_if_large(A: Matrix, block: Block) -> list[Block]:
    """A block for each of its cones, if those are second-order and large on average."""
    if not isinstance(cone := block.cone, SecondOrderCone):
        return [block]
    starts = range(block.start, block.span.stop, cone.size)
    if A.indptr[block.span.stop] - A.indptr[block.start] < _FEWEST_ENTRIES * max(len(starts), 1):
        return [block]
    return [replace(block, start=start, size=cone.size) for start in starts]


def _find_tall_columns(A: Matrix, block: Block) -> Array:
    """The columns in use below the head, if the block is one tall cone, and otherwise none."""
    none = np.empty(0, np.intp)
    if not (isinstance(block.cone, SecondOrderCone) and block.size == block.cone.size > _HEAD):
        return none
    entries = A.indices[A.indptr[block.start + _HEAD] : A.indptr[block.span.stop]]
    if len(entries) < _FEWEST_ENTRIES:
        return none
    columns = np.flatnonzero(np.bincount(entries))
    is_tall = block.size >= _ROWS_PER_COLUMN * (len(columns) + _HEAD)
    return (
        columns if is_tall and block.size * len(columns) <= _MOST_PADDING * len(entries) else none
    )
