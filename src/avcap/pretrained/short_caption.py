"""How SmolVLM2 samples candidates for the default, short caption. docs/models.md has the figures behind each choice.

Asked for a sentence, the model writes twenty words, many of them guesses. Asked for a few words, it is mostly right
but vague, and often writes a list of keywords. So it is asked for a few words, and made to begin and finish a sentence.
"""

import math
import re
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from avcap.pretrained.answers import Answer, ends_in_abbreviation
from avcap.pretrained.prompts import SHORT_CAPTION

SHARED = -1  # the owner of the prompt's tokens, to which every sample attends


class Candidate(NamedTuple):
    answer: Answer
    logprob: float


class ShortCaptionSampler:
    """A clip's samples are interleaved in one sequence, and a mask hides them from each other.

    So the prompt, which is twenty times as long as a caption, is computed and cached once and not for each sample.
    """

    def __init__(self, tokenizer: Any, model: Any, samples: int) -> None:
        self._tokenizer, self._model, self._samples = tokenizer, model, samples
        texts = tokenizer.batch_decode([[token] for token in range(model.config.text_config.vocab_size)])
        first_words = {f" {word}" for word in SHORT_CAPTION.first_words}
        self._begins = torch.tensor([text in first_words for text in texts], device=model.device)
        self._ends = torch.tensor([bool(re.search(r"[.!?\n]\W*$", text)) for text in texts], device=model.device)
        self._ends[model.generation_config.eos_token_id] = True
        if not self._begins.any():  # another tokenizer
            self._begins = ~self._ends
        # Every clip uses these same random numbers, so its caption depends on neither its batch nor the run.
        draws = torch.rand(SHORT_CAPTION.max_tokens, samples, generator=torch.Generator().manual_seed(0))
        self._draws = draws.to(model.device)

    def sample(self, prompts: Tensor) -> list[list[Candidate]]:
        """For embedded prompts, (clips, tokens, width), each clip's candidates. The first is the greedy one."""
        language_model, (clips, prompt_length, _) = self._model.model.text_model, prompts.shape
        cache = DynamicCache()  # passed by position, since its keyword differs between transformers' releases
        hidden = language_model(None, None, None, cache, prompts, use_cache=True).last_hidden_state[:, -1:]
        active = torch.arange(self._samples, device=prompts.device)  # the samples that some clip has yet to finish
        owners = active.new_full((prompt_length,), SHARED)  # the sample that each cached token belongs to
        tokens = active.new_zeros(clips, self._samples, SHORT_CAPTION.max_tokens)
        lengths = active.new_zeros(clips, self._samples)
        logprobs, is_open = torch.zeros_like(lengths, dtype=torch.float32), torch.ones_like(lengths, dtype=torch.bool)

        for step in range(SHORT_CAPTION.max_tokens):
            next_logprobs = self._model.lm_head(hidden).float().log_softmax(-1).expand(-1, len(active), -1)
            tokens[:, active, step] = chosen = self._draw(next_logprobs, step, active)
            logprobs[:, active] += next_logprobs.gather(-1, chosen[..., None])[..., 0] * is_open[:, active]
            lengths += is_open
            is_open[:, active] &= ~self._is_finished(tokens[:, active, : step + 1])
            active = is_open.any(0).nonzero()[:, 0]
            if not len(active) or step + 1 == SHORT_CAPTION.max_tokens:
                break
            owners = torch.cat([owners, active])
            is_hidden = (owners != SHARED) & (owners != active[:, None])
            mask = prompts.new_zeros(clips, 1, *is_hidden.shape).masked_fill_(is_hidden, -torch.inf)
            positions = torch.full_like(active, prompt_length + step)[None]
            hidden = language_model(tokens[:, active, step], mask, positions, cache, use_cache=True).last_hidden_state

        def candidate(row: list[int], length: int, is_cut_off: bool, logprob: float) -> Candidate:
            text = self._tokenizer.decode(row[:length], skip_special_tokens=True)
            return Candidate(Answer(text, is_cut_off), logprob)

        by_clip = zip(*(x.tolist() for x in (tokens, lengths, is_open, logprobs)), strict=True)
        return [list(map(candidate, *own)) for own in by_clip]

    def _is_finished(self, tokens: Tensor) -> Tensor:
        """For (clips, samples, tokens so far), whether the last token ends the sentence."""
        is_finished = self._ends[tokens[..., -1]]
        for clip, sample in is_finished.nonzero().tolist():
            is_finished[clip, sample] = not ends_in_abbreviation(self._tokenizer.decode(tokens[clip, sample].tolist()))
        return is_finished

    def _draw(self, logprobs: Tensor, step: int, active: Tensor) -> Tensor:
        """The next token of each active sample, by min-p sampling."""
        allowed = logprobs.masked_fill(~self._begins, -torch.inf) if step == 0 else logprobs
        if step < SHORT_CAPTION.min_tokens:
            allowed = allowed.masked_fill(self._ends, -torch.inf)
        best, greedy = allowed.max(-1, keepdim=True)
        allowed = allowed.masked_fill(allowed < best + math.log(SHORT_CAPTION.min_p), -torch.inf)
        cumulative = (allowed / SHORT_CAPTION.temperature).softmax(-1).cumsum(-1)
        drawn = torch.searchsorted(cumulative, self._draws[step, active, None] * cumulative[..., -1:])
        return torch.where(active[:, None] == 0, greedy, drawn)[..., 0]
