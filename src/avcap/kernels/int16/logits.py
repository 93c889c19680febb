"""A fused `group_maxima_and_logsumexp`, which reads each row from memory only once."""

import numpy as np
from torch import Tensor

from avcap.kernels.int16 import simd
from avcap.kernels.int16.simd import LANES, exp, filled, largest, load, load_first_or, maximum, store_first, total


def group_maxima_and_logsumexp(logits: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    maxima, sums = logits.new_empty(len(logits), groups), logits.new_empty(len(logits), 1)
    _reduce(logits.numpy(), maxima.numpy(), sums.numpy())
    return maxima, sums


@simd.compiled(simd.Matrix, simd.Matrix, simd.Matrix)
def _reduce(logits: np.ndarray, maxima: np.ndarray, sums: np.ndarray) -> None:
    words, groups, minus_inf = logits.shape[1], maxima.shape[1], filled(-np.inf)
    for row in range(len(logits)):
        highest, exps = minus_inf, filled(0)
        for group in range(0, groups, LANES):
            best = minus_inf
            for word in range(group, words, groups):
                best = maximum(best, load_first_or(logits, (row, word), min(groups - group, words - word), minus_inf))
            store_first(maxima, (row, group), best, groups - group)
            highest = maximum(highest, best)
        top, whole = largest(highest), words - words % LANES
        for word in range(0, whole, LANES):
            exps = exps + exp(load(logits, (row, word)) - top)
        exps = exps + exp(load_first_or(logits, (row, whole), words - whole, minus_inf) - top)
        sums[row, 0] = top + np.log(total(exps))
