"""What every captioner is: modalities, and an LSTM that reads the words so far."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from avcap.kernels.dropout import Dropout
from avcap.kernels.linear import Linear
from avcap.kernels.lstm import LSTM, State
from avcap.models.batch import ClipFeatures, Sequences, collate
from avcap.models.dropout import drop_modalities
from avcap.models.modality import Encoded, Modality
from avcap.models.vocabulary import PAD
from avcap.settings.captioner import ModelSettings, Reading

Context = list[tuple[Tensor, ...]]  # for each modality, what the decoder may look up; clips are the first dimension
SLOT_STEP = 4  # for fewer shapes, as in `rounded`


class Captions(NamedTuple):
    """Captions of a batch of clips. Those of one clip are adjacent. They stay on the CPU, to spare a GPU waits."""

    words: Tensor  # (captions, positions), from <sos> to <eos>, then padding
    clips: Tensor  # (captions,)


class Captioner(nn.Module, ABC):
    def __init__(self, inputs: Sequence[tuple[int, Reading]], words: int, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        self._modalities = [Modality(width, reading, settings) for width, reading in inputs]
        self.modalities = nn.ModuleList(self._modalities)
        self.preparations = [modality.preparation for modality in self._modalities]
        self.widths = [modality.width for modality in self._modalities]
        self.drop = Dropout(settings.dropout)
        self.embed = nn.Embedding(words, settings.embedding)
        self.lstm = LSTM(settings.embedding, settings.cells)
        self.output = Linear(settings.cells, words)

    @abstractmethod
    def remember(self, encoded: list[Encoded]) -> tuple[Context, State]:
        """All that depends on the clips alone, and the state in which the LSTM reads <sos>."""

    @abstractmethod
    def consult(self, states: Tensor, memory: Context) -> Tensor:
        """What the output layer reads, for any number of LSTM states a clip: (clips, queries, cells), in and out."""

    def reduce(self, features: ClipFeatures) -> ClipFeatures:
        pairs = zip(self.preparations, features, strict=True)
        return [None if x is None or preparation.is_blank else preparation.reduce(x) for preparation, x in pairs]

    def collate(self, reduced: Sequence[ClipFeatures]) -> list[Sequences]:
        return collate(reduced, [p.width for p in self.preparations], self.output.weight.device)

    def encode(self, batch: list[Sequences]) -> tuple[Context, State]:
        if self.training and self.settings.modality_dropout:
            batch = drop_modalities(batch, self.settings.modality_dropout)
        return self.remember([modality(x) for modality, x in zip(self.modalities, batch, strict=True)])

    def read(self, words: Tensor, state: State) -> tuple[Tensor, State]:
        return self.lstm.read(self.drop(self.embed(words)), state)

    def forward(self, batch: list[Sequences], captions: Captions) -> tuple[Tensor, Tensor]:
        """What the output layer reads for each word after <sos>, (words, cells), and those words."""
        memory, (output, cell) = self.encode(batch)
        is_word = captions.words[:, 1:] != PAD
        caption, position = is_word.nonzero(as_tuple=True)
        # A clip's captions are laid end to end as its queries, which leaves little padding.
        clip = captions.clips[caption]
        slot = torch.arange(len(clip)) - torch.searchsorted(clip, clip)
        slots = (int(slot.max()) // SLOT_STEP + 1) * SLOT_STEP
        words, clips, caption, position, place = (
            x.to(output.device, non_blocking=True) for x in (*captions, caption, position, clip * slots + slot)
        )
        # The LSTM never sees what attention found, so it can read whole captions in one call.
        state = output.index_select(1, clips), cell.index_select(1, clips)
        states = self.lstm.read_until(is_word.sum(1), self.drop(self.embed(words[:, :-1])), state)
        queries = states.new_zeros(output.shape[1] * slots, states.shape[-1]).index_copy(
            0, place, states.flatten(0, 1).index_select(0, caption * states.shape[1] + position)
        )
        hidden = self.consult(queries.unflatten(0, (-1, slots)), memory).flatten(0, 1).index_select(0, place)
        return self.drop(hidden), words[caption, position + 1]
