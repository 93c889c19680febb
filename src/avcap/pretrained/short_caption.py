"""How SmolVLM2 decodes the default, short caption. docs/models.md has the figures behind each choice.

Asked for a sentence, the model writes twenty words, many of them guesses. Asked for a few words, it is mostly right
but vague, and often writes a list of keywords. So it is asked for a few words, and steered towards a specific sentence.
"""

import math
import re
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from transformers import UnbatchedClassifierFreeGuidanceLogitsProcessor

from avcap.pretrained.prompts import SHORT_CAPTION


class TokenMasks:
    """Masks of the tokens that may begin a caption, and of those that end a sentence."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        texts = tokenizer.batch_decode([[token] for token in range(model.config.text_config.vocab_size)])
        first_words = {f" {word}" for word in SHORT_CAPTION.first_words}
        self.begins = torch.tensor([text in first_words for text in texts], device=model.device)
        self.ends = torch.tensor([bool(re.search(r"[.!?\n]\W*$", text)) for text in texts], device=model.device)
        self.ends[model.generation_config.eos_token_id] = True
        if not self.begins.any():  # another tokenizer
            self.begins = ~self.ends


class ShortCaptionRules:
    """A logits processor for greedy `generate`. It serves one batch, whose prompts are given without their frames."""

    def __init__(self, model: Any, text_only_prompts: Tensor, masks: TokenMasks) -> None:
        self._masks = masks
        self._guide: Any = UnbatchedClassifierFreeGuidanceLogitsProcessor(
            SHORT_CAPTION.guidance, partial(model, logits_to_keep=1), cast(torch.LongTensor, text_only_prompts)
        )

    def __call__(self, generated: Tensor, logits: Tensor) -> Tensor:
        allowed = logits.clone()
        if generated.shape[1] == 0:
            allowed[:, ~self._masks.begins] = -torch.inf
        if generated.shape[1] < SHORT_CAPTION.min_tokens:
            allowed[:, self._masks.ends] = -torch.inf
        # Guidance favours the tokens that the frames make more likely. Left alone, it would also pick absurd ones.
        is_plausible = allowed >= allowed.amax(-1, keepdim=True) + math.log(SHORT_CAPTION.plausibility)
        return self._guide(generated, logits).masked_fill(~is_plausible, -torch.inf)
