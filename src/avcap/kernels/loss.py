"""The output layer and its cross-entropy as one step, which never holds the logits of a whole batch."""

from typing import Any

import torch
from torch import Tensor, nn

from avcap.kernels.linear import COARSE, products_for, rounded, working_dtype
from avcap.kernels.probe import is_plain

WORDS_AT_ONCE = {"cpu": 768, "cuda": 16_384}  # multiples of COARSE


def word_loss(hidden: Tensor, output: nn.Linear, words: Tensor, smoothing: float = 0.0) -> Tensor:
    """cross_entropy(output(hidden), words, label_smoothing=smoothing), summed."""
    if is_plain(hidden):
        return nn.functional.cross_entropy(output(hidden), words, reduction="sum", label_smoothing=smoothing)
    cast = [x.to(working_dtype(hidden)) for x in (hidden, output.weight, output.bias)]
    with torch.autocast(hidden.device.type, enabled=False):
        return _WordLoss.apply(*cast, words, smoothing, torch.is_grad_enabled())


class _WordLoss(torch.autograd.Function):
    """The gradient by the logits is the predicted distribution less the wanted one, so it is ready with the loss."""

    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float, learns: bool
    ) -> Tensor:
        size, losses, by_hidden, context.sums = WORDS_AT_ONCE[hidden.device.type], [], [], None
        products = products_for(hidden)
        for rows, own in zip(rounded(hidden, COARSE).split(size), words.split(size), strict=True):
            logits, wanted = products.linear(rows, weight, bias), (torch.arange(len(own), device=own.device), own)
            predicted = logits.softmax(1)
            # The likeliest word's probability gives the softmax's denominator, and cannot underflow.
            loss = logits.amax(1).float() - predicted.amax(1).float().log()
            if smoothing:
                loss -= smoothing / len(weight) * logits.sum(1).float()
            losses.append(loss[: len(own)] - (1 - smoothing) * logits[wanted].float())
            if learns:
                error = predicted.sub_(smoothing / len(weight)) if smoothing else predicted
                error[wanted] = (error[wanted].float() - (1 - smoothing)).to(error.dtype)
                by_hidden.append(products.linear(error, weight.T)[: len(own)])
                parts = products.weight_gradient(error, rows), error[: len(own)].sum(0)
                context.sums = list(map(Tensor.add_, context.sums, parts)) if context.sums else parts
        context.by_hidden = by_hidden
        return torch.cat(losses).sum()

    @staticmethod
    def backward(context: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * factor for gradient in (torch.cat(context.by_hidden), *context.sums)), None, None, None
