"""The output layer and its cross-entropy as one step, which never holds the logits of a whole batch."""

from typing import Any

import torch
from torch import Tensor, nn

from avcap.models.linear import product, weight_gradient, working_dtype

WORDS_AT_ONCE = {"cpu": 768, "cuda": 16_384}


def word_loss(hidden: Tensor, output: nn.Linear, words: Tensor, smoothing: float = 0.0) -> Tensor:
    """cross_entropy(output(hidden), words, label_smoothing=smoothing), summed."""
    cast = [x.to(working_dtype(hidden)) for x in (hidden, output.weight, output.bias)]
    with torch.autocast(hidden.device.type, enabled=False):
        return _WordLoss.apply(*cast, words, smoothing, torch.is_grad_enabled())


class _WordLoss(torch.autograd.Function):
    """The gradient by the logits is the predicted distribution less the wanted one, so it is ready with the loss."""

    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float, learns: bool
    ) -> Tensor:
        size, losses = WORDS_AT_ONCE[hidden.device.type], []
        if learns:
            by_hidden, by_weight, by_bias = context.gradients = [torch.zeros_like(x) for x in (hidden, weight, bias)]
        for start in range(0, len(words), size):
            rows = hidden[start : start + size]
            wanted = torch.arange(len(rows), device=rows.device), words[start : start + size]
            logits = product(rows, weight, bias)
            predicted = logits.softmax(1)
            # The likeliest word's probability gives the softmax's denominator, and cannot underflow.
            normaliser = logits.amax(1).float() - predicted.amax(1).float().log()
            expected = logits[wanted].float()
            losses.append(
                normaliser - (expected.lerp(logits.sum(1).float() / len(weight), smoothing) if smoothing else expected)
            )
            if learns:
                error = predicted.sub_(smoothing / len(weight)) if smoothing else predicted
                error[wanted] = (error[wanted].float() - (1 - smoothing)).to(error.dtype)
                by_hidden[start : start + size] = product(error, weight.T)
                by_weight += weight_gradient(error, rows)
                by_bias += error.sum(0)
        return torch.cat(losses).sum()

    @staticmethod
    def backward(context: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * factor for gradient in context.gradients), None, None, None
