"""The captioner without attention: the LSTM's first input is one vector that summarises the clip."""

from collections.abc import Sequence

import torch
from torch import Tensor

from avcap.kernels.linear import Linear
from avcap.kernels.lstm import State
from avcap.models.captioner import Sources
from avcap.models.lstm_captioner import Flatten, LstmCaptioner
from avcap.models.modality import Encoded
from avcap.settings.captioner import ModelSettings, Reading


class ShowAndTell(LstmCaptioner):
    def __init__(self, inputs: Sequence[tuple[int, Reading]], words: int, settings: ModelSettings) -> None:
        super().__init__(inputs, words, settings)
        self.show = Linear(sum(self.widths), settings.embedding)

    def start(self, encoded: list[Encoded]) -> tuple[Sources, State]:
        means = [(h * ~pad[..., None]).sum(1) / (~pad).sum(1, keepdim=True) for h, pad, _ in encoded]
        return [], self.lstm.run(self.drop(self.show(torch.cat(means, -1)))[:, None])[1]

    def attend(self, s: Tensor, sources: Sources, flatten: Flatten) -> Tensor:
        return flatten(s)
