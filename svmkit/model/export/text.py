"""Numbers as text, with every digit that it takes to read them back."""

from collections.abc import Iterable

import numpy as np


def join_numbers(numbers: Iterable[float]) -> str:
    # Adding 0 turns -0 into 0.
    return " ".join(map(repr, (np.asarray(numbers) + 0).tolist()))
