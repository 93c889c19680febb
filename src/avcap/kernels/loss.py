"""The output layer fused with its cross-entropy, so that the logits of a whole batch are never in memory at once."""

from typing import Any

import torch
from torch import Tensor, nn

from avcap.kernels.linear import COARSE, pad_rows, products_for, working_dtype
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
    """The gradient of the logits is softmax(logits) - target, so the forward pass computes the gradients too."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float, needs_grad: bool
    ) -> Tensor:
        size, losses, grad_hidden, ctx.grad_layer = WORDS_AT_ONCE[hidden.device.type], [], [], None
        products = products_for(hidden)
        for rows, targets in zip(pad_rows(hidden, COARSE).split(size), words.split(size), strict=True):
            logits = products.linear(rows, weight, bias)
            at_target = torch.arange(len(targets), device=targets.device), targets
            p = logits.softmax(1)
            # logsumexp(logits) = max(logits) - log(max(p)), and the largest probability cannot underflow.
            loss = logits.amax(1).float() - p.amax(1).float().log()
            if smoothing:
                loss -= smoothing / len(weight) * logits.sum(1).float()
            losses.append(loss[: len(targets)] - (1 - smoothing) * logits[at_target].float())
            if needs_grad:
                grad_logits = p.sub_(smoothing / len(weight)) if smoothing else p
                grad_logits[at_target] = (grad_logits[at_target].float() - (1 - smoothing)).to(grad_logits.dtype)
                grad_hidden.append(products.linear(grad_logits, weight.T)[: len(targets)])
                parts = products.weight_gradient(grad_logits, rows), grad_logits[: len(targets)].sum(0)
                ctx.grad_layer = list(map(Tensor.add_, ctx.grad_layer, parts)) if ctx.grad_layer else parts
        ctx.grad_hidden = grad_hidden
        return torch.cat(losses).sum()

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * factor for gradient in (torch.cat(ctx.grad_hidden), *ctx.grad_layer)), None, None, None
