"""The likeliest next words of a beam, found without normalising or sorting the whole vocabulary."""

from math import ceil, e, log2

import torch
from torch import Tensor

from avcap.models.vocabulary import EOS, RESERVED

GROUP = 32  # words
LOGITS_AT_ONCE = {"cpu": 2**19, "cuda": 2**27}  # on a CPU, what its cache holds


class Continuations:
    """Words are dealt into groups. The k best of all lie in the k groups whose own best words are best."""

    def __init__(self, logits: Tensor, rows: Tensor, scores: Tensor) -> None:
        """`scores`, (clips, beam), are the captions' so far. `rows` says which row of `logits` goes on from each."""
        self.logits, self.rows = logits[:, RESERVED:], rows
        self.words = self.logits.shape[1]
        self.groups = ceil(self.words / GROUP)
        parts = self.logits.split(ceil(LOGITS_AT_ONCE[logits.device.type] / self.words))
        self.peaks, normalisers = map(torch.cat, zip(*map(self._survey, parts), strict=True))
        normalisers = torch.cat([normalisers, logits[:, :RESERVED].float()], 1).logsumexp(1)
        self.offsets = scores - normalisers[rows]
        self.endings = self.offsets + logits[:, EOS][rows]

    def _survey(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Each group's largest logit, and the logsumexp of all. Word w is in group w % groups."""
        padded = logits.new_empty(len(logits), GROUP * self.groups, dtype=torch.float32)
        padded[:, : self.words], padded[:, self.words :] = logits, -torch.inf
        peaks = padded.view(-1, GROUP, self.groups).amax(1)
        top = peaks.amax(1, keepdim=True)
        # torch's exp2 is several times as quick as its exp.
        shares = torch.add(top * -log2(e), padded, alpha=log2(e), out=padded).exp2_()
        return peaks, top + shares.sum(1, keepdim=True).log()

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
