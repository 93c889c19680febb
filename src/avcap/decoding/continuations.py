"""The best one-word extensions of a beam, found without normalising or sorting the whole vocabulary."""

from math import ceil

import torch
from torch import Tensor

from avcap.kernels.logits import group_maxima_and_logsumexp
from avcap.models.vocabulary import EOS, RESERVED

WORDS_PER_GROUP = 32


class Continuations:
    """A two-stage top-k. Words are split into groups, and the k best lie in the k groups with the highest maxima."""

    def __init__(self, logits: Tensor, rows: Tensor, scores: Tensor) -> None:
        """`scores` are the hypotheses' log probabilities, and `rows` their rows in `logits`. Both are (clips, beam)."""
        self.logits, self.rows = logits[:, RESERVED:], rows
        self.words = self.logits.shape[1]
        self.groups = ceil(self.words / WORDS_PER_GROUP)
        self.maxima, normalisers = group_maxima_and_logsumexp(self.logits, self.groups)
        normalisers = torch.cat([normalisers, logits[:, :RESERVED].float()], 1).logsumexp(1)
        self.offsets = scores - normalisers[rows]
        self.eos_scores = self.offsets + logits[:, EOS][rows]

    def best(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each clip's `count` best extensions, sorted: their scores, their parents' indices, and their new words."""
        maxima = (self.maxima[self.rows] + self.offsets[..., None]).flatten(1)
        best_groups = maxima.topk(min(count, maxima.shape[1]), sorted=False).indices
        parents = best_groups // self.groups
        words = best_groups[..., None] % self.groups + self.groups * torch.arange(WORDS_PER_GROUP, device=maxima.device)
        logits = self.logits[self.rows.gather(1, parents)[..., None], words.clamp(max=self.words - 1)]
        totals = (logits + self.offsets.gather(1, parents)[..., None]).masked_fill_(words >= self.words, -torch.inf)
        scores, places = totals.flatten(1).topk(min(count, totals[0].numel()))
        chosen = words.flatten(1).gather(1, places).clamp(max=self.words - 1)
        return scores, parents.gather(1, places // WORDS_PER_GROUP), RESERVED + chosen
