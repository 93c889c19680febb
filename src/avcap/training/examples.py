"""Training examples, and how they are batched."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import ceil

import numpy as np
import torch

from avcap.models.batch import CaptionBatch, ClipFeatures, Sequences, in_batches
from avcap.models.trained_model import TrainedModel
from avcap.models.vocabulary import PAD
from avcap.settings.captioner import TrainingSettings

LENGTH_JITTER = 4  # in words; the noise that varies the batches between epochs
Example = tuple[str, list[list[int]]]  # a clip's id, and the token ids of up to `captions_per_clip` of its captions
Augmentation = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class Examples:
    def __init__(
        self,
        model: TrainedModel,
        features: Mapping[str, ClipFeatures],
        captions: Mapping[str, Sequence[Sequence[str]]],
        settings: TrainingSettings,
        augmentations: Mapping[int, Augmentation] | None = None,
    ) -> None:
        self.captioner, self.settings = model.captioner, settings
        self._stored, self._augmentations = features, augmentations or {}
        self.features = {clip_id: model.captioner.reduce(features[clip_id]) for clip_id in captions}
        # Truncation also removes <eos>, so that the model does not learn to stop in mid-sentence.
        self.words = {
            clip_id: [model.vocabulary.encode(caption)[: settings.max_words + 2] for caption in rows]
            for clip_id, rows in captions.items()
        }
        self.word_count = sum(len(row) - 1 for rows in self.words.values() for row in rows)

    def __len__(self) -> int:
        return ceil(sum(map(self._count_examples, self.words)) / self.settings.batch_clips)

    def _count_examples(self, clip_id: str) -> int:
        return ceil(len(self.words[clip_id]) / self.settings.captions_per_clip)

    def batches(self, random: np.random.Generator) -> Iterator[list[Example]]:
        """One epoch, with every caption once. The captions of an example share one encoding of its clip.

        Captions are bucketed by length. Otherwise more than half of the LSTM's work would go into padding.
        """

        def split_by_length(lengths: list[int], parts: int) -> list[np.ndarray]:
            return np.array_split(np.argsort(lengths + LENGTH_JITTER * random.random(len(lengths))), parts)

        examples = [
            (clip_id, [rows[i] for i in chosen])
            for clip_id, rows in self.words.items()
            for chosen in split_by_length([len(row) for row in rows], self._count_examples(clip_id))
        ]
        batches = split_by_length([max(map(len, group)) for _, group in examples], len(self))
        for place in random.permutation(len(batches)):
            chosen = [examples[i] for i in batches[place]]
            yield from in_batches(chosen, lambda group: self.features[group[0]], len(chosen))

    def _augmented(self, clip_id: str, random: np.random.Generator) -> ClipFeatures:
        features = list(self.features[clip_id])
        for k, augment in self._augmentations.items():
            if (vectors := self._stored[clip_id][k]) is not None:
                features[k] = self.captioner.preparations[k].reduce(augment(vectors, random))
        return features

    def collate(self, examples: Sequence[Example], random: np.random.Generator) -> tuple[list[Sequences], CaptionBatch]:
        batch = self.captioner.collate([self._augmented(clip_id, random) for clip_id, _ in examples])
        rows = [row for _, group in examples for row in group]
        words = np.full((len(rows), max(map(len, rows))), PAD)
        for padded, row in zip(words, rows, strict=True):
            padded[: len(row)] = row
        clips = np.repeat(np.arange(len(examples)), [len(group) for _, group in examples])
        return batch, CaptionBatch(torch.from_numpy(words), torch.from_numpy(clips))
