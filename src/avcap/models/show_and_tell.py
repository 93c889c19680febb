"""The captioner with no attention: its LSTM is given one vector for the clip, and then writes the sentence."""

from collections.abc import Sequence

import torch
from torch import Tensor

from avcap.kernels.linear import Linear
from avcap.kernels.lstm import State
from avcap.models.captioner import Captioner, Context
from avcap.models.modality import Encoded
from avcap.settings.captioner import ModelSettings, Reading


class ShowAndTell(Captioner):
    def __init__(self, inputs: Sequence[tuple[int, Reading]], words: int, settings: ModelSettings) -> None:
        super().__init__(inputs, words, settings)
        self.show = Linear(sum(self.widths), settings.embedding)

    def remember(self, encoded: list[Encoded]) -> tuple[Context, State]:
        means = [(h * ~skip[..., None]).sum(1) / (~skip).sum(1, keepdim=True) for h, skip, _ in encoded]
        return [], self.lstm.read(self.drop(self.show(torch.cat(means, -1)))[:, None])[1]

    def consult(self, states: Tensor, memory: Context) -> Tensor:
        return states
