"""Beam search over a batch of clips at once."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from avcap.kernels.linear import FINE, rounded
from avcap.models.batch import Sequences
from avcap.models.captioner import Captioner
from avcap.models.vocabulary import PAD, SOS
from avcap.search.continuations import Continuations
from avcap.settings.captioner import SearchSettings


@torch.inference_mode()
def beam_search(model: Captioner, batch: list[Sequences], settings: SearchSettings) -> tuple[Tensor, Tensor]:
    """Each clip's best finished captions, best first.

    Returns word ids, (clips, nbest, max_words), and log probabilities that include <eos>, (clips, nbest).
    Those are minus infinity where the beam found fewer captions. A caption has at least one word, and only known ones.
    """
    memory, state = model.encode(batch)
    clips, device = state[0].shape[1], state[0].device
    best_words = torch.full((clips, settings.nbest, settings.max_words), PAD, device=device)
    best_scores = torch.full((clips, settings.nbest), -torch.inf, device=device)
    live = parents = torch.arange(clips, device=device)
    words = torch.full((clips, 1, 1), SOS, device=device)  # (live clips, beam, words so far)
    scores = torch.zeros(clips, 1, device=device)
    hopeful = torch.ones(clips, 1, dtype=torch.bool)  # on the CPU

    for length in range(settings.max_words + 1):
        width = scores.shape[1]
        state = model.lstm.branch(model.embed.weight, words[:, :, -1].flatten(), state, parents.flatten())
        hidden = model.consult(state[0].reshape(len(live), width, -1), memory).flatten(0, 1)
        following = _continuations(model, hidden, scores, hopeful)

        if length:
            # Every caption in the beam may end here, and doing so takes no place from one that goes on.
            ending = pad(words[:, :, 1:], (0, settings.max_words - length), value=PAD)
            best_scores[live], order = torch.cat([best_scores[live], following.endings], 1).topk(settings.nbest)
            best_words[live] = torch.cat([best_words[live], ending], 1).take_along_dim(order[..., None], 1)

        scores, parents, chosen = following.best(settings.beam)
        # Probabilities only fall, so nothing comes of a caption that already trails its clip's last finished one.
        scores.masked_fill_(~(scores > best_scores[live, -1:]), -torch.inf)
        hopeful = (scores > -torch.inf).cpu()
        if not (kept := int(hopeful.sum(1).max())):
            break
        going_on = hopeful[:, 0].nonzero()[:, 0]
        hopeful, going_on = hopeful[going_on, :kept], going_on.to(device, non_blocking=True)
        if len(going_on) < len(live):
            memory = [tuple(part[going_on] for part in modality) for modality in memory]
        live, scores = live[going_on], scores[going_on, :kept]
        parents = going_on[:, None] * width + parents[going_on, :kept]
        words = torch.cat([words.flatten(0, 1)[parents], chosen[going_on, :kept, None]], 2)
    return best_words, best_scores


def _continuations(model: Captioner, hidden: Tensor, scores: Tensor, hopeful: Tensor) -> Continuations:
    """Only hopeful captions pay for the output layer. The others borrow a row, and their scores stay minus infinity."""
    wanted = rounded(hopeful.flatten().nonzero()[:, 0], FINE).to(hidden.device, non_blocking=True)
    rows = (hopeful.flatten().cumsum(0) - 1).view_as(hopeful).to(hidden.device, non_blocking=True)
    return Continuations(model.output(hidden.index_select(0, wanted)), rows, scores)
