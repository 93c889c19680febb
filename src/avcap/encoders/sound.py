"""Giving a network sound of any length, a stretch at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from avcap.media.samples import Samples


def waves(samples: Samples, length: int) -> Iterator[np.ndarray]:
    """Stretches of `length` samples, from -1 to 1. The last may be shorter."""
    for start in range(0, len(samples), length):
        yield samples[start : start + length].astype(np.float32) / 32_768


def averaged(stretches: Iterable[Tensor], count: int) -> np.ndarray:
    """The mean of each `count` states, across the seams between stretches, and then of any that are left."""
    vectors, left = [], torch.empty(0)
    for states in stretches:
        states = torch.cat([left, states.float().cpu()])
        whole = len(states) // count
        vectors.append(states[: whole * count].unflatten(0, (whole, count)).mean(1))
        left = states[whole * count :]
    if len(left):
        vectors.append(left.mean(0, keepdim=True))
    return torch.cat(vectors).numpy()
