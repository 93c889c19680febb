"""Nearest neighbours by Euclidean distance, in float32."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from avcap.kernels.memory import batch_size
from avcap.kernels.probe import float_products, is_tuned
from avcap.kernels.threads import on_each_core

ROWS_PER_THREAD, ROWS_IN_CACHE = 2048, 128


def nearest(vectors: Tensor, words: Tensor) -> Tensor:
    """For each of `vectors`, the index of the nearest of `words`."""
    # The nearest word w maximises x·w - |w|²/2. With one extra column, that is a single matrix product.
    weight = torch.cat([words, words.square().sum(1, keepdim=True) / -2], 1)
    vectors = functional.pad(vectors, (0, 1), value=1)
    if not is_tuned(vectors):
        batches = vectors.split(batch_size(vectors.device, cpu=ROWS_IN_CACHE, gpu=16_384))
        return torch.cat([(rows @ weight.T).argmax(1) for rows in batches])
    products = float_products()
    prepared = products.prepare(weight)

    def search(batch: Tensor) -> np.ndarray:
        # numpy's argmax is vectorised, and torch's is not.
        return np.concatenate([products.linear(x, prepared).numpy().argmax(1) for x in batch.split(ROWS_IN_CACHE)])

    return torch.from_numpy(np.concatenate([*on_each_core(search, vectors.split(ROWS_PER_THREAD))]))
