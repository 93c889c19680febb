"""Feeding sound of any length to a network in chunks."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from avcap.media.samples import Samples


def waveform_chunks(samples: Samples, length: int) -> Iterator[np.ndarray]:
    """Chunks of `length` samples, scaled to [-1, 1]. The last may be shorter."""
    for start in range(0, len(samples), length):
        yield samples[start : start + length].astype(np.float32) / 32_768


def average_pool(chunks: Iterable[Tensor], count: int) -> np.ndarray:
    """The mean of every `count` consecutive states, across chunk boundaries. The last mean may have fewer."""
    vectors, leftover = [], torch.empty(0)
    for states in chunks:
        states = torch.cat([leftover, states.float().cpu()])
        whole = len(states) // count
        vectors.append(states[: whole * count].unflatten(0, (whole, count)).mean(1))
        leftover = states[whole * count :]
    if len(leftover):
        vectors.append(leftover.mean(0, keepdim=True))
    return torch.cat(vectors).numpy()
