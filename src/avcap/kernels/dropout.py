"""Dropout with cheap random numbers."""

import torch
from torch import Tensor, nn

from avcap.kernels.probe import is_tuned


class Dropout(nn.Dropout):
    """On a CPU, torch's dropout costs more than the layer after it. This one draws just one random byte per value."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.p or not is_tuned(values):
            return super().forward(values)
        threshold = min(round(256 * self.p), 255)
        draws = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
        kept = draws[: values.numel()].view(values.shape).to(values.dtype).sub_(threshold - 1).clamp_(0, 1)
        return values * kept.mul_(256 / (256 - threshold))
