"""The score of additive attention, w · tanh(query + key), for every pair of a query and a key."""

from math import e, log2
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from avcap.core.compiled import kernel
from avcap.kernels.probe import is_tuned

ONE = np.float32(1)


def additive_score(w: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    """From (1, width), (groups, queries, width) and (groups, keys, width) to (groups, queries, keys)."""
    if is_tuned(queries):
        return _Score.apply(w[0].float(), queries, keys)
    return (queries[:, :, None] + keys[:, None]).tanh_() @ w[0]


class _Score(torch.autograd.Function):
    """tanh(q + k) = 1 - 2 r, with r = 1 / (1 + exp(2 q) exp(2 k)). So a pair costs a division, and is never stored."""

    @staticmethod
    def forward(context: Any, w: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
        context.factors = w.detach().numpy(), _exp_of_twice(queries), _exp_of_twice(keys)
        return w.sum() - 2 * torch.from_numpy(_sums(*context.factors))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, _gradients(gradient.contiguous().numpy(), *context.factors)))


def _exp_of_twice(x: Tensor) -> np.ndarray:
    """The bound keeps it finite. It changes a tanh only if the query and the key are both beyond 35 or so."""
    exponent = x.detach().to(torch.float32, memory_format=torch.contiguous_format, copy=True).mul_(2 * log2(e))
    return exponent.clamp_(-126, 126).exp2_().numpy()


@numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy")  # or the sum would not be vectorised
def _weighted_sum(w: np.ndarray, query: np.ndarray, key: np.ndarray) -> np.float32:
    total = np.float32(0)
    for a in range(len(w)):
        total += w[a] / (ONE + query[a] * key[a])
    return total


@kernel
def _sums(w: np.ndarray, queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    sums = np.empty((len(queries), queries.shape[1], keys.shape[1]), np.float32)
    for group, i, t in np.ndindex(sums.shape):
        sums[group, i, t] = _weighted_sum(w, queries[group, i], keys[group, t])
    return sums


@kernel
def _gradients(gradient: np.ndarray, w: np.ndarray, queries: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, ...]:
    by_w, by_queries, by_keys = np.zeros_like(w), np.zeros_like(queries), np.zeros_like(keys)
    for group, i, t in np.ndindex(gradient.shape):
        own = gradient[group, i, t]
        if own != 0:  # it is zero for padding
            query, key, by_query, by_key = queries[group, i], keys[group, t], by_queries[group, i], by_keys[group, t]
            for a in range(len(w)):
                tanh = ONE - (ONE + ONE) / (ONE + query[a] * key[a])
                slope = own * w[a] * (ONE - tanh * tanh)
                by_w[a] += own * tanh
                by_query[a] += slope
                by_key[a] += slope
    return by_w, by_queries, by_keys
