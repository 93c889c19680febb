"""One modality's way into a captioner: from stored features x to encoder states h."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from avcap.kernels.dropout import Dropout
from avcap.kernels.linear import COARSE, Linear, rounded, working_dtype
from avcap.kernels.lstm import LSTM
from avcap.kernels.probe import is_tuned
from avcap.models.batch import Sequences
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
        last = (lengths - 1).clamp(min=0)
        is_padding = time > last[:, None]
        if is_tuned(values):  # a GPU would lose more by waiting for the count
            h = self._embed_without_padding(values, time < lengths[:, None])
        else:
            h = self._embed(self.preparation.standardise(values, lengths > 0))
        if self.layer != "blstm":
            return Encoded(h, is_padding, h[clips, last])
        mirror = clips[:, None], torch.where(is_padding, time, last[:, None] - time)
        ahead, back = self.ahead.read_until(last + 1, h), self.back.read_until(last + 1, h[mirror])[mirror]
        return Encoded(torch.cat([ahead, back], -1), is_padding, torch.cat([ahead[clips, last], back[:, 0]], -1))

    def _embed(self, standard: Tensor) -> Tensor:
        """What is done to each vector alone. A clip that lacks this modality is one zero vector."""
        h = self.drop(standard.to(working_dtype(standard)))
        return h if self.layer == "none" else torch.tanh(self.project(h))

    def _embed_without_padding(self, values: Tensor, is_real: Tensor) -> Tensor:
        """The real vectors are numbered from 1. All padding shares number 0, which is a zero vector."""
        places = rounded(pad(is_real.flatten().nonzero()[:, 0], (1, 0)), COARSE)
        vectors = values.flatten(0, 1).index_select(0, places)
        (standard,) = self.preparation.standardise(vectors[None], torch.tensor([True]))
        standard[0] = 0
        numbers = is_real.flatten().cumsum(0) * is_real.flatten()
        return self._embed(standard).index_select(0, numbers).unflatten(0, is_real.shape)
