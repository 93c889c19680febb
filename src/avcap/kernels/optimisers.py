"""Optimisers that clip the gradients and update the weights in one pass.

They call torch's functional Adam, because torch.optim.Adam imports the compiler, which costs each job 1.5 s.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.optim.adam import adam


class Optimiser:
    """Torch has no fused RMSprop, so it is Adam with beta1 = 0 and a large step count, to disable bias correction."""

    def __init__(self, kind: Literal["adamw", "rmsprop"], weights: Sequence[Tensor], decay: float) -> None:
        self._is_adamw, self._weights, self._decay = kind == "adamw", weights, decay
        # For each weight: the first moment, the second moment and the step count.
        self.state = [
            (torch.zeros_like(weight), torch.zeros_like(weight), weight.new_tensor(0 if self._is_adamw else 1e4))
            for weight in weights
        ]

    def zero_grad(self) -> None:
        for weight in self._weights:
            weight.grad = None

    @torch.no_grad()
    def step(self, learning_rate: float, max_norm: float) -> None:
        used = [
            (x, x.grad, *moments) for x, moments in zip(self._weights, self.state, strict=True) if x.grad is not None
        ]
        weights, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adam(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            # The fused kernel divides the gradients by this as it reads them, so clipping needs no extra pass.
            grad_scale=(torch.nn.utils.get_total_norm(gradients) / max_norm).clamp(min=1),
            decoupled_weight_decay=self._is_adamw,
            amsgrad=False,
            beta1=0.9 if self._is_adamw else 0.0,
            beta2=0.99,
            lr=learning_rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )


@torch.no_grad()
def move_towards(averages: Sequence[Tensor], weights: Sequence[Tensor], rate: float) -> None:
    torch._foreach_lerp_(tuple(averages), tuple(weights), rate)
