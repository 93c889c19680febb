"""The base of all captioners: an encoder for each modality, an LSTM over the words so far, and an output layer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from avcap.kernels.dropout import Dropout
from avcap.kernels.linear import Linear
from avcap.kernels.lstm import LSTM, State
from avcap.kernels.packing import WordPacking
from avcap.models.batch import CaptionBatch, ClipFeatures, Sequences, collate, drop_modalities
from avcap.models.modality import Encoded, ModalityEncoder
from avcap.models.vocabulary import PAD
from avcap.settings.captioner import ModelSettings, Reading

Sources = list[Any]  # what the decoder attends to: for each modality, a named tuple of (clips, ...) tensors


class Captioner(nn.Module, ABC):
    def __init__(self, inputs: Sequence[tuple[int, Reading]], words: int, settings: ModelSettings) -> None:
        super().__init__()
        modalities = [ModalityEncoder(width, reading, settings) for width, reading in inputs]
        self.settings, self.modalities = settings, nn.ModuleList(modalities)
        self.preparations = [modality.preparation for modality in modalities]
        self.widths = [modality.width for modality in modalities]
        self.drop = Dropout(settings.dropout)
        self.embed = nn.Embedding(words, settings.embedding)
        self.lstm = LSTM(settings.embedding, settings.cells)
        self.output = Linear(settings.cells, words)

    @abstractmethod
    def start(self, encoded: list[Encoded]) -> tuple[Sources, State]:
        """Compute everything that does not depend on the words, including the LSTM's initial state."""

    @abstractmethod
    def attend(self, s: Tensor, sources: Sources) -> Tensor:
        """The output layer's input g for each LSTM output s. Both are (clips, queries, cells)."""

    def reduce(self, features: ClipFeatures) -> ClipFeatures:
        """Apply pooling and PCA to one clip, and drop any modality that no training clip had."""
        pairs = zip(self.preparations, features, strict=True)
        return [None if x is None or preparation.is_blank else preparation.reduce(x) for preparation, x in pairs]

    def collate(self, reduced: Sequence[ClipFeatures]) -> list[Sequences]:
        return collate(reduced, [p.width for p in self.preparations], self.output.weight.device)

    def encode(self, batch: list[Sequences]) -> tuple[Sources, State]:
        if self.training and self.settings.modality_dropout:
            batch = drop_modalities(batch, self.settings.modality_dropout)
        return self.start([modality(x) for modality, x in zip(self.modalities, batch, strict=True)])

    def forward(self, batch: list[Sequences], captions: CaptionBatch) -> tuple[Tensor, Tensor]:
        """Teacher forcing. Returns g for every word after <sos>, as (words, cells), and those target words."""
        sources, (s_0, cell_0) = self.encode(batch)
        is_target = captions.words[:, 1:] != PAD
        packing = WordPacking(is_target, captions.clips, s_0.device)
        y, clips = (x.to(s_0.device, non_blocking=True) for x in captions)
        # Attention does not feed back into the LSTM, so the LSTM can run over whole captions first.
        state = s_0.index_select(1, clips), cell_0.index_select(1, clips)
        s = self.lstm.run_padded(self.drop(self.embed(y[:, :-1])), is_target.sum(1), state)
        g = packing.unpack(self.attend(packing.pack(s), sources))
        return self.drop(g), packing.words(y[:, 1:])
