"""A bag of audio words: k-means finds the codewords, and a clip becomes a histogram over them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from avcap.core.errors import UserError
from avcap.kernels.nearest import nearest

SAMPLE_PER_WORD = 50
ITERATIONS = 10


def sample_rows(clips: Sequence[np.ndarray], limit: int, random: np.random.Generator) -> Tensor:
    """A uniform sample of at most `limit` of the clips' vectors, drawn without concatenating the clips."""
    starts = np.cumsum([0, *map(len, clips)])
    chosen = np.sort(random.choice(starts[-1], min(limit, starts[-1]), replace=False))
    by_clip = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    rows = [vectors[indices - start] for vectors, indices, start in zip(clips, by_clip, starts, strict=False)]
    return torch.from_numpy(np.concatenate(rows))


def fit_codebook(words: Tensor, scale: Tensor, clips: Sequence[np.ndarray], random: np.random.Generator) -> None:
    """Run k-means, writing the centroids into `words`, and into `scale` the factors that give unit variance."""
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
        assignments = nearest(sample, words)[:, 0]
        counts = assignments.bincount(minlength=len(words))[:, None]
        sums = torch.zeros_like(words).index_add_(0, assignments, sample)
        words.copy_(torch.where(counts > 0, sums / counts, words))


def histogram(vectors: np.ndarray, words: Tensor, scale: Tensor, assignment_share: float) -> np.ndarray:
    """The square root of each codeword's frequency: a unit vector, in which a long silence does not dominate."""
    count = max(1, round(assignment_share * len(words)))
    assigned = nearest(torch.tensor(vectors, device=words.device) * scale, words, count)
    return (assigned.flatten().bincount(minlength=len(words)) / assigned.numel()).sqrt().cpu().numpy()
