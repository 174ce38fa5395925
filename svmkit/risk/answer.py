"""What a method hands in for a structured problem, before it is certified."""

from dataclasses import dataclass, field

import numpy as np

from svmkit.base.types import Array
from svmkit.conic.solution import Status


@dataclass(frozen=True)
class Answer:
    """A method's point so far. svmkit certifies it, and may keep its arrays.

    Args:
        a: The multipliers, of shape (ramps, rows), each from 0 to its cap.
        iterations: The method's own count, from the beginning of the run.
        status: What the method claims.
        native: The same in its own words.
        w: The weights, without a kernel. None stands for Σβφ(x) / `ridge`, where β are the signed
            sums of `a`.
        ridge: The λ of the penalty λ‖w‖²/2 for which `a` was found.
        mu: With constraints on w, the multiplier of each row of `problem.risk.constraints.A`. It
            is positive where the upper limit binds.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> svmkit.backends.Answer(np.zeros((1, 3)), 0, svmkit.Status.LIMIT, "no steps").w is None
        True
    """

    a: Array
    iterations: int
    status: Status
    native: str
    w: Array | None = None
    ridge: float = 1.0
    mu: Array = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True, kw_only=True)
class ScoredAnswer(Answer):
    """With feasible multipliers, and running `scores` Kβ that are off by at most `drift`.

    That spares a product with K, but the certificate then rests on both claims. So this is only
    for svmkit's own methods, whose drift is tested.
    """

    scores: Array
    drift: float
