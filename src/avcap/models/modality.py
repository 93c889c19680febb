"""The trainable encoder of one modality, from stored features x to states h."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from avcap.kernels.dropout import Dropout
from avcap.kernels.linear import Linear
from avcap.kernels.lstm import LSTM
from avcap.kernels.packing import map_frames
from avcap.models.batch import Sequences
from avcap.models.preparation import Preparation
from avcap.settings.captioner import ModelSettings, Reading


class Encoded(NamedTuple):
    states: Tensor  # h: (clips, time, width)
    is_padding: Tensor  # (clips, time); never true at time 0, since a missing modality counts as one zero vector
    final: Tensor  # the last state, of both directions for a BLSTM: (clips, width)


class ModalityEncoder(nn.Module):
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

    def forward(self, x: Sequences) -> Encoded:
        h = map_frames(self._embed, self.preparation.standardise, x.values, x.lengths)
        clips, time = (torch.arange(size, device=h.device) for size in h.shape[:2])
        last = (x.lengths - 1).clamp(min=0)
        is_padding = time > last[:, None]
        if self.layer != "blstm":
            return Encoded(h, is_padding, h[clips, last])
        reverse = clips[:, None], torch.where(is_padding, time, last[:, None] - time)  # leaves padding in place
        ahead, back = self.ahead.run_padded(h, last + 1), self.back.run_padded(h[reverse], last + 1)[reverse]
        return Encoded(torch.cat([ahead, back], -1), is_padding, torch.cat([ahead[clips, last], back[:, 0]], -1))

    def _embed(self, x: Tensor) -> Tensor:
        return self.drop(x) if self.layer == "none" else torch.tanh(self.project(self.drop(x)))
