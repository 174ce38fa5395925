"""The named blocks of a problem, and where its equalities, inequalities and cones lie."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np

from svmkit.base.types import Array
from svmkit.conic.cones import Cone, ConeBatch
from svmkit.conic.second_order import SecondOrderCone

Kind = Literal["variable", "equality", "inequality", "cone"]
Sense = Literal["min", "max"]


@dataclass(frozen=True)
class Block:
    """A named run of variables or of rows."""

    name: str
    kind: Kind
    start: int
    size: int
    cone: Cone | None = field(default=None, repr=False)
    """The rows of a block of cones are one or more of this cone, end to end."""

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)


def pack_blocks(blocks: Iterable[Block]) -> tuple[tuple[Block, ...], Array]:
    """The blocks moved end to end, and the position that each of their entries had."""
    packed, positions, start = [], [np.empty(0, np.intp)], 0
    for block in blocks:
        packed.append(replace(block, start=start))
        positions.append(np.arange(block.start, block.start + block.size))
        start += block.size
    return tuple(packed), np.concatenate(positions)


class RowBlocks(tuple[Block, ...]):
    """The blocks of rows, in order. Rescaled copies of a problem share what is worked out here."""

    @cached_property
    def n_equalities(self) -> int:
        return sum(block.size for block in self if block.kind == "equality")

    @cached_property
    def n_linear(self) -> int:
        return sum(block.size for block in self if block.kind != "cone")

    @cached_property
    def batches(self) -> tuple[ConeBatch, ...]:
        families: dict[Hashable, list[tuple[Cone, range]]] = {}
        for block in self:
            if cone := block.cone:
                own = range(block.start, block.start + block.size, cone.size)
                families.setdefault(cone.family, []).append((cone, own))
        batches = []
        for members in families.values():
            cones, starts = zip(*members, strict=True)
            joined = cones[0].join(cones, [len(own) for own in starts])
            batches.append(ConeBatch(joined, np.fromiter(chain(*starts), np.intp)))
        return tuple(batches)

    @cached_property
    def second_order_cones(self) -> tuple[Block, ...]:
        """One block for each. Those that were added together are named name[0], name[1], ..."""
        cones = []
        for block in self:
            if isinstance(cone := block.cone, SecondOrderCone):
                for i in range(count := block.size // cone.size):
                    name = block.name if count == 1 else f"{block.name}[{i}]"
                    cones.append(Block(name, "cone", block.start + i * cone.size, cone.size, cone))
        return tuple(cones)

    @cached_property
    def cone_starts(self) -> Array:
        """The first row of every cone, in order."""
        return np.sort(np.concatenate([np.empty(0, np.intp), *(b.starts for b in self.batches)]))

    @cached_property
    def leaders(self) -> Array:
        """For each row of a cone the cone's first row, and for any other row itself."""
        firsts = np.zeros(self[-1].span.stop if self else 0, np.intp)
        firsts[: self.n_linear] = np.arange(self.n_linear)
        firsts[self.cone_starts] = self.cone_starts
        return np.maximum.accumulate(firsts)

    @cached_property
    def axes(self) -> Array:
        """The axis of each cone on its rows, and 0 on the other rows."""
        axes = np.zeros(len(self.leaders))
        for batch in self.batches:
            axes[batch.rows] = batch.cone.axis
        return axes

    def select(self, is_kept: Array) -> "RowBlocks":
        """The blocks of only these rows, among which each cone is whole or absent."""
        before = np.r_[0, np.cumsum(is_kept)].tolist()
        return RowBlocks(
            replace(
                block,
                start=before[block.start],
                size=size,
                cone=block.cone and block.cone.select(is_kept[block.span][:: block.cone.size]),
            )
            for block in self
            if (size := before[block.span.stop] - before[block.start])
        )

    def pool(self, operation: np.ufunc, values: Array) -> Array:
        """`values` over the rows, with those of each cone all replaced by their reduction."""
        if not self.batches:
            return values
        pooled = values.copy()
        pooled[self.cone_starts] = operation.reduceat(values, self.cone_starts)
        return pooled[self.leaders]

    def project_duals(self, z: Array) -> Array:
        """The nearest valid multipliers. Entries after the last block count as inequalities."""
        projection: Array = np.maximum(z, 0.0)
        projection[: self.n_equalities] = z[: self.n_equalities]
        for batch in self.batches:
            batch.put(projection, batch.cone.project_dual(batch.take(z)))
        return projection

    def measure_room(self, slack: Array) -> Array:
        """`slack`, but with each cone's room on its first row and 0 on its others."""
        room = slack.copy()
        room[self.n_linear :] = 0.0
        for batch in self.batches:
            room[batch.starts] = batch.cone.measure_room(batch.take(slack))
        return room
