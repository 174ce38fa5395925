"""The straight pieces of a loss, and which of them a row lies on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from svmkit.base.types import Array
from svmkit.data.rows import Point
from svmkit.risk.objective import Risk

# A row within this share of the width from a kink is worth keeping.
_REACH = 0.8


@dataclass(frozen=True)
class Pieces:
    """Assigns rows to pieces by their residuals at `point`, blending within `width` of a kink."""

    risk: Risk
    point: Point
    width: float

    @cached_property
    def kinks(self) -> list[float]:
        return sorted({kink for kink, _ in self.follow_kinks(self.point.level)})

    def follow_kinks(self, level: float) -> set[tuple[float, float]]:
        """Each kink's residual at `point`, and at another level."""
        pairs = zip(self.risk.at(self.point.level).ramps, self.risk.at(level).ramps, strict=True)
        return {(here.sign * here.offset, there.sign * there.offset) for here, there in pairs}

    def kink_travel(self, origin: Point, point: Point) -> float:
        """How far the kinks move from one point to another."""
        return abs(point.level - origin.level) * self.risk.margin.moves_kinks

    @property
    def reach(self) -> float:
        return -np.inf if self.risk.must_separate else _REACH * self.width

    @cached_property
    def slopes(self) -> Array:
        """For each ramp and piece, the multiplier of a row of weight 1 that lies there."""
        edges = [-np.inf, *self.kinks, np.inf]
        middles = np.array([(low + high) / 2 for low, high in pairwise(edges)])
        ramps = self.risk.at(self.point.level).ramps
        return np.array([np.where(ramp.excess(middles) > 0, ramp.cap, 0.0) for ramp in ramps])

    @cached_property
    def _sloped(self) -> list[int]:
        return [piece for piece, slopes in enumerate(self.slopes.T) if slopes.any()]

    def _share_beyond(self, r: Array, kink: float) -> Array:
        share: Array = (r - kink if kink else r) / self.width
        share += 0.5
        return np.asarray(share.clip(0.0, 1.0, out=share))

    def shares(self, r: Array) -> list[Array]:
        """For each piece with a slope, the share of each row that lies on it."""
        if self.risk.must_separate:
            return []
        beyond = [self._share_beyond(r, kink) for kink in self.kinks]
        shares = []
        for piece in self._sloped:
            if piece == len(beyond):
                shares.append(beyond[-1])
            else:
                shares.append((beyond[piece - 1] if piece else 1.0) - beyond[piece])
        return shares

    def distance(self, r: Array) -> Array:
        """How far each row is from the nearest kink; negative beyond a hard one."""
        if self.risk.must_separate:
            return -r
        first, *others = (np.abs(r - kink if kink else r) for kink in self.kinks)
        return np.asarray(np.min([first, *others], axis=0)) if others else first
