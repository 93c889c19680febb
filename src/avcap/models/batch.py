"""Padded batches of features and captions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

# One (time, width) array for each modality of a system, or None where the clip lacks that modality.
ClipFeatures = Sequence[np.ndarray | None]
T = TypeVar("T")
LONG_CLIP_VECTORS = 256  # nearly three minutes of VGG-16 features


class Sequences(NamedTuple):
    """One modality of a batch."""

    values: Tensor  # (clips, time, width)
    lengths: Tensor  # (clips,); 0 for a clip that lacks the modality


class CaptionBatch(NamedTuple):
    """Captions of a batch of clips. They stay on the CPU, so that indexing them never waits for a GPU."""

    words: Tensor  # (captions, positions): <sos>, the words, <eos>, then padding
    clips: Tensor  # (captions,): the index of each caption's clip, in ascending order


def in_batches(items: Iterable[T], features_of: Callable[[T], ClipFeatures], size: int) -> Iterator[list[T]]:
    """Batches of `size` consecutive items, or fewer around a long clip, to whose length the others get padded."""
    batch: list[T] = []
    longest = 0
    for item in items:
        length = max((len(array) for array in features_of(item) if array is not None), default=0)
        longest = max(longest, length, LONG_CLIP_VECTORS)
        if batch and (len(batch) + 1) * longest > size * LONG_CLIP_VECTORS:
            yield batch
            batch, longest = [], length
        batch.append(item)
    if batch:
        yield batch


def collate(clips: Sequence[ClipFeatures], widths: Sequence[int], device: torch.device) -> list[Sequences]:
    batch = []
    for arrays, width in zip(zip(*clips, strict=True), widths, strict=True):
        lengths = [0 if array is None else len(array) for array in arrays]
        values = np.zeros((len(clips), max(1, *lengths), width), np.float32)
        for row, array, length in zip(values, arrays, lengths, strict=True):
            row[:length] = array
        batch.append(Sequences(*(torch.as_tensor(x).to(device, non_blocking=True) for x in (values, lengths))))
    return batch


def drop_modalities(batch: list[Sequences], rate: float) -> list[Sequences]:
    """Hide whole modalities at random, so that the model learns to use each one. Every clip keeps at least one."""
    lengths = torch.stack([sequences.lengths for sequences in batch])
    kept = lengths * (torch.rand(lengths.shape, device=lengths.device) >= rate)
    kept = torch.where(kept.any(0), kept, lengths)
    return [sequences._replace(lengths=row) for sequences, row in zip(batch, kept, strict=True)]
