"""Beam search over a batch of clips at once."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from avcap.decoding.continuations import Continuations
from avcap.kernels.linear import FINE, pad_rows
from avcap.models.batch import Sequences
from avcap.models.captioner import Captioner, select_clips
from avcap.models.vocabulary import PAD, SOS
from avcap.settings.captioner import SearchSettings


@torch.inference_mode()
def beam_search(model: Captioner, batch: list[Sequences], settings: SearchSettings) -> tuple[Tensor, Tensor]:
    """Each clip's best finished captions, best first.

    Returns token ids, (clips, nbest, max_words), and log probabilities that include <eos>, (clips, nbest), which are
    minus infinity where the beam found too few captions. A caption has at least one word, and never <unk>.
    """
    sources, state = model.encode(batch)
    clips, device = len(batch[0].values), batch[0].values.device
    best_words = torch.full((clips, settings.nbest, settings.max_words), PAD, device=device)
    best_scores = torch.full((clips, settings.nbest), -torch.inf, device=device)
    open_clips = parents = torch.arange(clips, device=device)  # a clip is open while it has active hypotheses
    words = torch.full((clips, 1, 1), SOS, device=device)  # (open clips, beam, words so far)
    scores = torch.zeros(clips, 1, device=device)
    is_active = torch.ones(clips, 1, dtype=torch.bool)  # kept on the CPU, because it decides the shapes

    for length in range(settings.max_words + 1):
        width = scores.shape[1]
        hidden, state = model.step(words, parents.flatten(), sources, state)
        continuations = _continuations(model, hidden, scores, is_active)

        if length:
            # Every hypothesis may end here. Finished ones are kept separately, so they do not narrow the beam.
            ending = pad(words[:, :, 1:], (0, settings.max_words - length), value=PAD)
            candidates = torch.cat([best_scores[open_clips], continuations.eos_scores], 1)
            best_scores[open_clips], order = candidates.topk(settings.nbest)
            best_words[open_clips] = torch.cat([best_words[open_clips], ending], 1).take_along_dim(order[..., None], 1)

        scores, parents, chosen = continuations.best(settings.beam)
        # Scores only fall as words are added, so prune any hypothesis that is already below the clip's n-th best.
        scores.masked_fill_(~(scores > best_scores[open_clips, -1:]), -torch.inf)
        is_active = (scores > -torch.inf).cpu()
        if not (kept := int(is_active.sum(1).max())):
            break
        remaining = is_active[:, 0].nonzero()[:, 0]
        is_active, remaining = is_active[remaining, :kept], remaining.to(device, non_blocking=True)
        if len(remaining) < len(open_clips):
            sources = select_clips(sources, remaining)
        open_clips, scores = open_clips[remaining], scores[remaining, :kept]
        parents = remaining[:, None] * width + parents[remaining, :kept]
        words = torch.cat([words.flatten(0, 1)[parents], chosen[remaining, :kept, None]], 2)
    return best_words, best_scores


def _continuations(model: Captioner, hidden: Tensor, scores: Tensor, is_active: Tensor) -> Continuations:
    """Skip the output layer for pruned hypotheses. They point at another's logits, and keep a score of -inf."""
    active = pad_rows(is_active.flatten().nonzero()[:, 0], FINE).to(hidden.device, non_blocking=True)
    rows = (is_active.flatten().cumsum(0) - 1).view_as(is_active).to(hidden.device, non_blocking=True)
    return Continuations(model.output(hidden.index_select(0, active)), rows, scores)
