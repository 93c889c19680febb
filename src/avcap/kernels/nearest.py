"""Nearest neighbours by Euclidean distance, in float32."""

import torch
from torch import Tensor
from torch.nn import functional

from avcap.kernels.memory import batch_size
from avcap.kernels.probe import float_products, is_tuned
from avcap.kernels.threads import on_each_core

ROWS_PER_THREAD, ROWS_IN_CACHE = 2048, 128


def nearest(vectors: Tensor, words: Tensor, count: int = 1) -> Tensor:
    """For each of `vectors`, the indices of the `count` nearest of `words`, as (vectors, count)."""
    # The nearest word w maximises x·w - |w|²/2. With one extra column, that is a single matrix product.
    weight = torch.cat([words, words.square().sum(1, keepdim=True) / -2], 1)
    vectors = functional.pad(vectors, (0, 1), value=1)
    if not is_tuned(vectors):
        batches = vectors.split(batch_size(vectors.device, cpu=ROWS_IN_CACHE, gpu=16_384))
        return torch.cat([_highest(rows @ weight.T, count) for rows in batches])
    products = float_products()
    prepared = products.prepare(weight)

    def search(batch: Tensor) -> Tensor:
        return torch.cat([_highest(products.linear(rows, prepared), count) for rows in batch.split(ROWS_IN_CACHE)])

    return torch.cat([*on_each_core(search, vectors.split(ROWS_PER_THREAD))])


def _highest(scores: Tensor, count: int) -> Tensor:
    if count == 1 and scores.is_cpu:  # numpy's argmax is vectorised, and torch's is not
        return torch.from_numpy(scores.numpy().argmax(1, keepdims=True))
    return scores.topk(count, sorted=False).indices
