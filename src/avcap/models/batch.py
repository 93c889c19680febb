"""Features of several clips, padded to one length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

# A (time, width) array for each of a system's modalities, or None for one that the clip lacks.
ClipFeatures = Sequence[np.ndarray | None]
T = TypeVar("T")
USUAL_VECTORS = 256  # nearly three minutes of VGG-16


class Sequences(NamedTuple):
    """One modality of a batch."""

    values: Tensor  # (clips, time, width)
    lengths: Tensor  # (clips,); 0 for a clip that lacks the modality


def in_batches(items: Iterable[T], features_of: Callable[[T], ClipFeatures], size: int) -> Iterator[list[T]]:
    """Runs of `size` items. They are shorter around a long clip, since the others would be padded to its length."""
    batch: list[T] = []
    longest = 0
    for item in items:
        own = max((len(array) for array in features_of(item) if array is not None), default=0)
        longest = max(longest, own, USUAL_VECTORS)
        if batch and (len(batch) + 1) * longest > size * USUAL_VECTORS:
            yield batch
            batch, longest = [], own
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
