"""The one summary of many times, for SVMs and for general QPs."""

import numpy as np
import pandas as pd

SHIFT = 0.01
"""Seconds added to each time in a geometric mean: about the time of the smallest fits."""


def shifted_mean(frame: pd.DataFrame, passed: str = "passed") -> float:
    """The shifted geometric mean of the times, where a failure costs the time limit."""
    seconds = frame["seconds"].where(frame[passed], frame["time_limit"])
    return float(np.exp(np.log(seconds + SHIFT).mean()) - SHIFT)
