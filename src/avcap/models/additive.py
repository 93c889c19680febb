"""The score of additive attention, w · tanh(query + key), for every pair of a query and a key."""

from typing import Any

import torch
from torch import Tensor

from avcap.models.linear import product


def additive_score(w: Tensor, query: Tensor, key: Tensor) -> Tensor:
    """Plus a constant, which a softmax ignores: tanh(x) = 2 sigmoid(2x) - 1, and torch's sigmoid is far quicker.

    `w` is (1, width). The others end in that width, and broadcast together.
    """
    return _Score.apply(2 * w.to(query.dtype), 2 * query, 2 * key)


class _Score(torch.autograd.Function):
    """w · sigmoid(query + key). Its gradient is summed before w is applied, which saves passes over the pairs."""

    @staticmethod
    def forward(context: Any, w: Tensor, query: Tensor, key: Tensor) -> Tensor:
        pairs = (query + key).sigmoid_()
        context.save_for_backward(w, pairs)
        context.shapes = query.shape, key.shape
        return product(pairs, w).squeeze(-1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        w, pairs = context.saved_tensors
        by_sum = torch.ops.aten.sigmoid_backward(gradient[..., None], pairs)
        by_w = gradient.reshape(1, -1) @ pairs.flatten(0, -2)
        return by_w, *(by_sum.sum_to_size(shape) * w for shape in context.shapes)
