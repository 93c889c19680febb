"""The likeliest next words of a beam, found without normalising or sorting the whole vocabulary."""

from math import ceil

import torch
from torch import Tensor

from avcap.kernels.logits import peaks_and_logsumexp
from avcap.models.vocabulary import EOS, RESERVED

GROUP = 32  # words


class Continuations:
    """Words are dealt into groups. The k best of all lie in the k groups whose own best words are best."""

    def __init__(self, logits: Tensor, rows: Tensor, scores: Tensor) -> None:
        """`scores`, (clips, beam), are the captions' so far. `rows` says which row of `logits` goes on from each."""
        self.logits, self.rows = logits[:, RESERVED:], rows
        self.words = self.logits.shape[1]
        self.groups = ceil(self.words / GROUP)
        self.peaks, normalisers = peaks_and_logsumexp(self.logits, self.groups)
        normalisers = torch.cat([normalisers, logits[:, :RESERVED].float()], 1).logsumexp(1)
        self.offsets = scores - normalisers[rows]
        self.endings = self.offsets + logits[:, EOS][rows]

    def best(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each clip's best, in order: their scores, their parents' places in the beam, and their last words."""
        peaks = (self.peaks[self.rows] + self.offsets[..., None]).flatten(1)
        found = peaks.topk(min(count, peaks.shape[1]), sorted=False).indices
        parents = found // self.groups
        words = found[..., None] % self.groups + self.groups * torch.arange(GROUP, device=found.device)
        logits = self.logits[self.rows.gather(1, parents)[..., None], words.clamp(max=self.words - 1)]
        totals = (logits + self.offsets.gather(1, parents)[..., None]).masked_fill_(words >= self.words, -torch.inf)
        scores, places = totals.flatten(1).topk(min(count, totals[0].numel()))
        chosen = words.flatten(1).gather(1, places).clamp(max=self.words - 1)
        return scores, parents.gather(1, places // GROUP), RESERVED + chosen
