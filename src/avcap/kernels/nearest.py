"""Nearest neighbours by Euclidean distance, in float32."""

import torch
from torch import Tensor

from avcap.kernels.memory import batch_size
from avcap.kernels.probe import float_products, is_tuned
from avcap.kernels.products import PLAIN


def nearest(vectors: Tensor, words: Tensor) -> Tensor:
    """For each of `vectors`, the index of the nearest of `words`."""
    products = float_products() if is_tuned(vectors) else PLAIN
    weight, bias = products.prepare(words), words.square().sum(1) / -2
    batches = vectors.split(batch_size(vectors.device, cpu=128, gpu=16_384))
    closeness = (products.linear(rows, weight, bias) for rows in batches)
    # numpy's argmax is vectorised, and torch's is not.
    return torch.cat([torch.from_numpy(x.numpy().argmax(1)) if is_tuned(x) else x.argmax(1) for x in closeness])
