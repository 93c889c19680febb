"""The reductions over the vocabulary that beam search needs."""

from functools import partial
from math import ceil, e, log2

import torch
from torch import Tensor

from avcap.kernels.linear import products_for
from avcap.kernels.products import Int16Products

LOGITS_AT_ONCE = {"cpu": 2**19, "cuda": 2**27}  # on a CPU, as many as fit in the cache


def group_maxima_and_logsumexp(logits: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Each group's largest logit, (rows, groups), and the logsumexp, (rows, 1). Word w is in group w % groups."""
    if isinstance(products_for(logits), Int16Products):
        from avcap.kernels.int16 import logits as fused

        return fused.group_maxima_and_logsumexp(logits, groups)
    blocks = logits.split(ceil(LOGITS_AT_ONCE[logits.device.type] / logits.shape[1]))
    maxima, sums = zip(*map(partial(_of_block, groups=groups), blocks), strict=True)
    return torch.cat(maxima), torch.cat(sums)


def _of_block(logits: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    rows, words = logits.shape
    padded = logits.new_empty(rows, ceil(words / groups) * groups, dtype=torch.float32)
    padded[:, :words], padded[:, words:] = logits, -torch.inf
    maxima = padded.view(rows, -1, groups).amax(1)
    top = maxima.amax(1, keepdim=True)
    # torch's exp2 is several times faster than its exp.
    exponentials = torch.add(top * -log2(e), padded, alpha=log2(e), out=padded).exp2_()
    return maxima, top + exponentials.sum(1, keepdim=True).log()
