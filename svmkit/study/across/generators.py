"""Every job of a study starts from the same random state, so that its score can be stored."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

GLOBAL_GENERATORS = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
"""What `np.random.seed` and `random.seed` set."""


@contextmanager
def seeding_generators(seed: int, objects: Iterable[object] = ()) -> Iterator[None]:
    """Seed the global generators, and afterwards put them and any among `objects` back."""
    with ExitStack() as stack:
        for each in (*GLOBAL_GENERATORS, *objects):
            if isinstance(each, np.random.Generator):
                bits = each.bit_generator
                stack.callback(setattr, bits, "state", bits.state)
            elif isinstance(each, np.random.RandomState):
                stack.callback(each.set_state, each.get_state(legacy=False))
            elif isinstance(each, random.Random) and not isinstance(each, random.SystemRandom):
                stack.callback(each.setstate, each.getstate())
        for each in GLOBAL_GENERATORS:
            each.seed(int(seed))
        yield
