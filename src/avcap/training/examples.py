"""Clips with their captions, dealt into batches."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

import numpy as np
import torch

from avcap.models.batch import ClipFeatures, Sequences, in_batches
from avcap.models.captioner import Captions
from avcap.models.trained_model import TrainedModel
from avcap.models.vocabulary import PAD
from avcap.settings.captioner import TrainingSettings

LENGTH_JITTER = 4  # words
Hand = tuple[str, list[list[int]]]  # a clip's id, and some of its captions


class Examples:
    def __init__(
        self,
        system: TrainedModel,
        features: Mapping[str, ClipFeatures],
        captions: Mapping[str, Sequence[Sequence[str]]],
        settings: TrainingSettings,
    ) -> None:
        self.captioner, self.settings = system.captioner, settings
        self.features = {clip_id: system.captioner.reduce(features[clip_id]) for clip_id in captions}
        # A long caption is cut with its <eos>, so that the model does not learn to stop in mid-sentence.
        self.words = {
            clip_id: [system.vocabulary.encode(caption)[: settings.max_words + 2] for caption in own]
            for clip_id, own in captions.items()
        }
        self.word_count = sum(len(row) - 1 for own in self.words.values() for row in own)

    def __len__(self) -> int:
        return ceil(sum(map(self._hands, self.words)) / self.settings.batch_clips)

    def _hands(self, clip_id: str) -> int:
        return ceil(len(self.words[clip_id]) / self.settings.captions_per_clip)

    def batches(self, random: np.random.Generator) -> Iterator[list[Hand]]:
        """Every caption once. Each clip in a batch brings a hand of its captions, which share one encoding.

        Captions of about one length go together, or more than half of the LSTM's work would be padding.
        """

        def deal(lengths: list[int], parts: int) -> list[np.ndarray]:
            return np.array_split(np.argsort(lengths + LENGTH_JITTER * random.random(len(lengths))), parts)

        hands = [
            (clip_id, [own[i] for i in chosen])
            for clip_id, own in self.words.items()
            for chosen in deal([len(row) for row in own], self._hands(clip_id))
        ]
        batches = deal([max(map(len, hand)) for _, hand in hands], len(self))
        for place in random.permutation(len(batches)):
            chosen = [hands[i] for i in batches[place]]
            yield from in_batches(chosen, lambda hand: self.features[hand[0]], len(chosen))

    def collate(self, hands: Sequence[Hand]) -> tuple[list[Sequences], Captions]:
        batch = self.captioner.collate([self.features[clip_id] for clip_id, _ in hands])
        rows = [row for _, hand in hands for row in hand]
        words = np.full((len(rows), max(map(len, rows))), PAD)
        for padded, row in zip(words, rows, strict=True):
            padded[: len(row)] = row
        clips = np.repeat(np.arange(len(hands)), [len(hand) for _, hand in hands])
        return batch, Captions(torch.from_numpy(words), torch.from_numpy(clips))
