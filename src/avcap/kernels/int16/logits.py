"""`peaks_and_logsumexp` with each row read from memory once."""

import numpy as np
from torch import Tensor

from avcap.kernels.int16.simd import (
    LANES,
    Matrix,
    compiled,
    exp,
    filled,
    largest,
    load,
    load_first_or,
    maximum,
    store_first,
    total,
)


def peaks_and_logsumexp(logits: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    peaks, sums = logits.new_empty(len(logits), groups), logits.new_empty(len(logits), 1)
    _reduce(logits.numpy(), peaks.numpy(), sums.numpy())
    return peaks, sums


@compiled(Matrix, Matrix, Matrix)
def _reduce(logits: np.ndarray, peaks: np.ndarray, sums: np.ndarray) -> None:
    words, groups, nothing = logits.shape[1], peaks.shape[1], filled(-np.inf)
    for row in range(len(logits)):
        highest, shares = nothing, filled(0)
        for group in range(0, groups, LANES):
            peak = nothing
            for word in range(group, words, groups):
                peak = maximum(peak, load_first_or(logits, (row, word), min(groups - group, words - word), nothing))
            store_first(peaks, (row, group), peak, groups - group)
            highest = maximum(highest, peak)
        top, whole = largest(highest), words - words % LANES
        for word in range(0, whole, LANES):
            shares = shares + exp(load(logits, (row, word)) - top)
        shares = shares + exp(load_first_or(logits, (row, whole), words - whole, nothing) - top)
        sums[row, 0] = top + np.log(total(shares))
