"""When each token is spoken: dynamic time warping through Whisper's cross-attention."""

import numpy as np
from scipy.ndimage import median_filter

SMOOTHING_FRAMES = 7


def token_starts(attention: np.ndarray) -> np.ndarray:
    """The frame at which each token begins, from the attention that predicted it, (tokens, heads, frames)."""
    weights = attention / (attention.sum(-1, keepdims=True) + 1e-9)
    standardised = (weights - weights.mean(0)) / (weights.std(0) + 1e-9)
    return best_path(median_filter(standardised, size=(1, 1, SMOOTHING_FRAMES)).mean(1))


def best_path(scores: np.ndarray) -> np.ndarray:
    """Gives each row a run of columns, in order, with the greatest sum of scores. Returns each run's first column."""
    before = np.pad(scores.cumsum(1), ((0, 0), (1, 0)))  # each row's sum over the columns before a boundary
    best, gains = before[0], []
    for row in before[1:]:
        gains.append(best - row)  # of changing to this row at each boundary
        best = row + np.maximum.accumulate(gains[-1])
    starts = [scores.shape[1]]
    for gain in reversed(gains):
        starts.append(int(gain[: starts[-1] + 1].argmax()))
    return np.array([0, *starts[:0:-1]])
