"""One modality's way into a captioner: from stored features x to encoder states h."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from avcap.models.batch import Sequences
from avcap.models.dropout import Dropout
from avcap.models.linear import Linear, working_dtype
from avcap.models.lstm import LSTM
from avcap.models.preparation import Preparation
from avcap.settings.captioner import ModelSettings, Reading


class Encoded(NamedTuple):
    states: Tensor  # (clips, time, width)
    is_padding: Tensor  # (clips, time)
    final: Tensor  # (clips, width)


class Modality(nn.Module):
    def __init__(self, stored_width: int, reading: Reading, settings: ModelSettings) -> None:
        super().__init__()
        self.preparation = Preparation(stored_width, reading)
        self.drop = Dropout(settings.feature_dropout)
        self.layer, size = reading.layer, settings.projection
        self.width = {"none": self.preparation.width, "projection": size, "blstm": 2 * size}[self.layer]
        if self.layer != "none":
            self.project = Linear(self.preparation.width, size)
        if self.layer == "blstm":
            self.ahead, self.back = LSTM(size, size), LSTM(size, size)

    def forward(self, sequences: Sequences) -> Encoded:
        values, lengths = sequences
        clips, time = (torch.arange(size, device=values.device) for size in values.shape[:2])
        # A clip that lacks this modality is one zero vector.
        h = self.drop(self.preparation.standardise(values, lengths > 0).to(working_dtype(values)))
        last = (lengths - 1).clamp(min=0)
        is_padding = time > last[:, None]
        if self.layer != "none":
            h = torch.tanh(self.project(h))
        if self.layer != "blstm":
            return Encoded(h, is_padding, h[clips, last])
        mirror = clips[:, None], torch.where(is_padding, time, last[:, None] - time)
        ahead, back = self.ahead.read_until(last + 1, h), self.back.read_until(last + 1, h[mirror])[mirror]
        return Encoded(torch.cat([ahead, back], -1), is_padding, torch.cat([ahead[clips, last], back[:, 0]], -1))
