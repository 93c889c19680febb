"""A bag of words for sound: k-means finds the words, and a clip becomes their histogram."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from avcap.core.errors import UserError
from avcap.kernels.nearest import nearest

SAMPLE_PER_WORD = 50
ITERATIONS = 10


def sample_rows(clips: Sequence[np.ndarray], most: int, random: np.random.Generator) -> Tensor:
    """At most `most` of the clips' vectors, all equally likely, without joining the clips in memory."""
    starts = np.cumsum([0, *map(len, clips)])
    chosen = np.sort(random.choice(starts[-1], min(most, starts[-1]), replace=False))
    by_clip = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    rows = [vectors[own - start] for vectors, own, start in zip(clips, by_clip, starts, strict=False)]
    return torch.from_numpy(np.concatenate(rows))


def fit_codebook(words: Tensor, scale: Tensor, clips: Sequence[np.ndarray], random: np.random.Generator) -> None:
    """Fill `words`, and the `scale` that gives each value of a vector the same say in the distance."""
    sample = sample_rows(clips, SAMPLE_PER_WORD * len(words), random).to(words.device)
    scale.copy_(1 / sample.std(0, correction=0).clamp(min=1e-6))
    sample *= scale
    distinct = np.unique(sample.cpu().numpy(), axis=0)
    if len(distinct) < len(words):
        raise UserError(
            f"A codebook of {len(words)} words needs as many different frames, but the training clips have "
            f"{len(distinct)}. Lower the encoder's codebook_size."
        )
    words.copy_(torch.from_numpy(random.choice(distinct, len(words), replace=False)))
    for _ in range(ITERATIONS):
        owners = nearest(sample, words)
        counts = owners.bincount(minlength=len(words))[:, None]
        words.copy_(torch.where(counts > 0, torch.zeros_like(words).index_add_(0, owners, sample) / counts, words))


def histogram(vectors: np.ndarray, words: Tensor, scale: Tensor) -> np.ndarray:
    """Square roots of the words' shares: a unit vector, in which a long silence does not drown the rest."""
    counts = nearest(torch.tensor(vectors, device=words.device) * scale, words).bincount(minlength=len(words))
    return (counts / len(vectors)).sqrt().cpu().numpy()
