"""The base of all captioners: an encoder for each modality, a word embedding, a decoder, and an output layer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from avcap.kernels.dropout import Dropout
from avcap.kernels.linear import Linear
from avcap.kernels.packing import WordPacking
from avcap.models.batch import CaptionBatch, ClipFeatures, Sequences, collate, drop_modalities
from avcap.models.modality import Encoded, ModalityEncoder
from avcap.models.vocabulary import PAD
from avcap.settings.captioner import ModelSettings, Reading

Sources = list[Any]  # what the decoder attends to: for each modality, a named tuple of (clips, ...) tensors
# alpha, (clips, positions, time) for each modality, and beta, (clips, positions, modalities). A model may lack either.
AttentionWeights = tuple[list[Tensor] | None, Tensor | None]


def select_clips(sources: Sources, clips: Tensor) -> Sources:
    return [source._make(x if x is None else x.index_select(0, clips) for x in source) for source in sources]


class Captioner(nn.Module, ABC):
    def __init__(self, inputs: Sequence[tuple[int, Reading]], words: int, settings: ModelSettings) -> None:
        super().__init__()
        modalities = [ModalityEncoder(width, reading, settings) for width, reading in inputs]
        self.settings, self.modalities = settings, nn.ModuleList(modalities)
        self.preparations = [modality.preparation for modality in modalities]
        self.widths = [modality.width for modality in modalities]
        self.drop = Dropout(settings.dropout)
        self.embed = nn.Embedding(words, settings.embedding)
        self.add_decoder()
        self.output = Linear(settings.cells, words)

    @abstractmethod
    def add_decoder(self) -> None: ...

    @abstractmethod
    def start(self, encoded: list[Encoded]) -> tuple[Sources, Any]:
        """Compute everything that does not depend on the words, including the decoder's initial state."""

    @abstractmethod
    def decode(self, y: Tensor, clips: Tensor, packing: WordPacking, sources: Sources, state: Any) -> Tensor:
        """The output layer's input g after each word of the captions y, as (words, cells)."""

    @abstractmethod
    def step(self, y: Tensor, parents: Tensor, sources: Sources, state: Any) -> tuple[Tensor, Any]:
        """g after the last word of each hypothesis in y, (clips, beam, words so far), and the new state.

        Results have a row for each hypothesis. `parents` gives the row of `state` from which each one continues.
        """

    def explain(self, y: Tensor, sources: Sources, state: Any) -> AttentionWeights:
        """The attention weights after each word of y, which has one caption for each clip."""
        return None, None

    def check(self) -> None:
        """Try a user's own module on random inputs, and raise UserError if it breaks its contract."""

    def reduce(self, features: ClipFeatures) -> ClipFeatures:
        """Apply pooling and PCA to one clip, and drop any modality that no training clip had."""
        pairs = zip(self.preparations, features, strict=True)
        return [None if x is None or preparation.is_blank else preparation.reduce(x) for preparation, x in pairs]

    def collate(self, reduced: Sequence[ClipFeatures]) -> list[Sequences]:
        return collate(reduced, [p.width for p in self.preparations], self.output.weight.device)

    def encode(self, batch: list[Sequences]) -> tuple[Sources, Any]:
        if self.training and self.settings.modality_dropout:
            batch = drop_modalities(batch, self.settings.modality_dropout)
        return self.start([modality(x) for modality, x in zip(self.modalities, batch, strict=True)])

    def forward(self, batch: list[Sequences], captions: CaptionBatch) -> tuple[Tensor, Tensor]:
        """Teacher forcing. Returns g for every word after <sos>, as (words, cells), and those target words."""
        sources, state = self.encode(batch)
        device = self.output.weight.device
        packing = WordPacking(captions.words[:, 1:] != PAD, captions.clips, device)
        y, clips = (x.to(device, non_blocking=True) for x in captions)
        g = self.decode(y[:, :-1], clips, packing, sources, state)
        return self.drop(g), packing.words(y[:, 1:])
