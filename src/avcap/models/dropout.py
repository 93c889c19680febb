"""Dropout of whole modalities."""

import torch

from avcap.models.batch import Sequences


def drop_modalities(batch: list[Sequences], share: float) -> list[Sequences]:
    """Hide modalities at random, so that the model learns to read each. A clip keeps at least one that it has."""
    lengths = torch.stack([sequences.lengths for sequences in batch])
    thinned = lengths * (torch.rand(lengths.shape, device=lengths.device) >= share)
    thinned = torch.where(thinned.any(0), thinned, lengths)
    return [sequences._replace(lengths=row) for sequences, row in zip(batch, thinned, strict=True)]
