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
    """(..., queries, width) and (..., keys, width) -> (..., queries, keys). `w` is (1, width)."""
    if is_tuned(queries):
        return _Score.apply(w[0].float(), queries.flatten(0, -3), keys.flatten(0, -3)).unflatten(0, keys.shape[:-2])
    return (queries[..., None, :] + keys[..., None, :, :]).tanh_() @ w[0]


class _Score(torch.autograd.Function):
    """tanh(q + k) = 1 - 2 / (1 + exp(2q) exp(2k)). With the exponentials precomputed, a pair needs one division."""

    @staticmethod
    def forward(ctx: Any, w: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
        ctx.factors = w.detach().numpy(), _exp_of_twice(queries), _exp_of_twice(keys)
        return w.sum() - 2 * torch.from_numpy(_sums(*ctx.factors))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, _gradients(gradient.contiguous().numpy(), *ctx.factors)))


def _exp_of_twice(x: Tensor) -> np.ndarray:
    """exp(2x), clamped to stay finite. That changes a tanh only if both query and key are beyond about ±35."""
    exponent = x.detach().to(torch.float32, memory_format=torch.contiguous_format, copy=True).mul_(2 * log2(e))
    return exponent.clamp_(-126, 126).exp2_().numpy()


@numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy")  # reassociation lets LLVM vectorise the sum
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
    grad_w, grad_q, grad_k = np.zeros_like(w), np.zeros_like(queries), np.zeros_like(keys)
    for group, i, t in np.ndindex(gradient.shape):
        upstream = gradient[group, i, t]
        if upstream != 0:  # it is zero for padding
            query, key, grad_query, grad_key = queries[group, i], keys[group, t], grad_q[group, i], grad_k[group, t]
            for a in range(len(w)):
                tanh = ONE - (ONE + ONE) / (ONE + query[a] * key[a])
                slope = upstream * w[a] * (ONE - tanh * tanh)
                grad_w[a] += upstream * tanh
                grad_query[a] += slope
                grad_key[a] += slope
    return grad_w, grad_q, grad_k
