"""Take the faults out of a buoy's record, and average it into steps."""

import numpy as np
import pandas as pd

from retrodict.models.inputs import Array

# A gauge that repeats one value for this many samples and this many seconds is stuck.
_STUCK_SAMPLES, _STUCK_SECONDS = 10, 1800.0
_SPIKE_RATIO, _LEAST_SPIKE = 6.0, 0.02


def is_stuck(times: Array, heights: Array) -> np.ndarray:
    run = pd.Series(times).groupby(np.cumsum(np.diff(heights, prepend=np.nan) != 0))
    return (
        (run.transform("size") >= _STUCK_SAMPLES) & (run.transform("max") - run.transform("min") >= _STUCK_SECONDS)
    ).to_numpy()


def is_spike(heights: Array) -> np.ndarray:
    """One sample that leaves both neighbours, by far more than the record moves around it.

    The newest sample has no second neighbour yet, so such a jump there is held back until the next shows what it is.
    """
    if len(heights) < 4:
        return np.zeros(len(heights), dtype=bool)
    padded = np.pad(heights, 5, mode="edge")
    padded[-5:] = heights[-2]
    moves = np.lib.stride_tricks.sliding_window_view(np.diff(padded), 10)
    rise, fall = moves[:, 4], -moves[:, 5]
    jump = np.where(rise * fall > 0, np.minimum(np.abs(rise), np.abs(fall)), 0)
    # The largest but two of the other moves, in case a second spike is among them.
    usual = np.sort(np.abs(np.delete(moves, [4, 5], axis=1)), axis=1)[:, -3]
    return jump > np.maximum(_SPIKE_RATIO * usual, _LEAST_SPIKE)


def in_steps(times: Array, heights: Array, step: float) -> tuple[np.ndarray, Array, Array]:
    """For each step that has samples: its number, their mean time and their mean height. Step n ends at n * step."""
    numbers, group, counts = np.unique(np.ceil(times / step).astype(int), return_inverse=True, return_counts=True)
    return numbers, np.bincount(group, times) / counts, np.bincount(group, heights) / counts
