"""Attention without a mask, computed for a few queries at a time so that their scores stay in the cache."""

import numpy as np
import torch
from numba import types
from torch import Tensor

from avcap.kernels.int16.multiply import multiply_block, workspace
from avcap.kernels.int16.quantise import PANEL, fill_panels, pairs_in, quantise_rows
from avcap.kernels.int16.simd import LANES, compiled, exp, filled, inlined, largest, load, maximum, store, total
from avcap.kernels.threads import in_parallel

QUERIES_AT_ONCE = 24
Heads = types.float32[:, :, :, :]  # (heads, batch, tokens, size)


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """All are (batch, tokens, width) with a contiguous last axis, and the queries are already scaled."""
    attended = torch.empty(queries.shape, dtype=torch.float32)
    arrays = [x.detach().unflatten(2, (heads, -1)).movedim(2, 0).numpy() for x in (queries, keys, values, attended)]
    in_parallel(lambda part: _attend(*(array[part] for array in arrays)), heads)
    return attended


@inlined
def _panels_for(rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    count = (rows + PANEL - 1) // PANEL
    return np.empty((count, pairs_in(width), PANEL), np.int32), np.zeros(count * PANEL, np.float32)


@inlined
def _exponentiate(scores: np.ndarray, row: int) -> float:
    """Replace a row of scores by the numerators of its softmax, and return the denominator."""
    maxima, sums = load(scores, (row, 0)), filled(0)
    for k in range(LANES, scores.shape[1], LANES):
        maxima = maximum(maxima, load(scores, (row, k)))
    top = largest(maxima)
    for k in range(0, scores.shape[1], LANES):
        weights = exp(load(scores, (row, k)) - top)
        store(scores, (row, k), weights)
        sums = sums + weights
    return total(sums)


@compiled(Heads, Heads, Heads, Heads)
def _attend(queries: np.ndarray, keys: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    length, size = keys.shape[2:]
    (key_panels, key_scales), (value_panels, value_scales) = _panels_for(length, size), _panels_for(size, length)
    (query_pairs, scales), (weight_pairs, _) = workspace(pairs_in(size)), workspace(pairs_in(length))
    scores, sums = np.empty((QUERIES_AT_ONCE, len(key_scales)), np.float32), np.empty(QUERIES_AT_ONCE, np.float32)
    no_bias = sums[:0]
    for item in range(queries.shape[1]):
        for head in range(len(queries)):
            fill_panels(keys[head, item], False, key_panels, key_scales)
            fill_panels(values[head, item], True, value_panels, value_scales)
            for first in range(0, queries.shape[2], QUERIES_AT_ONCE):
                count = min(QUERIES_AT_ONCE, queries.shape[2] - first)
                quantise_rows(queries[head, item], first, count, query_pairs, scales)
                multiply_block(query_pairs, scales, key_panels, key_scales, no_bias, scores[:count])
                scores[:count, length:] = -np.inf
                for row in range(count):
                    sums[row] = _exponentiate(scores, row)
                quantise_rows(scores[:, :length], 0, count, weight_pairs, scales)
                for row in range(count):
                    scales[row] /= sums[row]
                attended = out[head, item, first : first + count]
                multiply_block(weight_pairs, scales, value_panels, value_scales, no_bias, attended)
