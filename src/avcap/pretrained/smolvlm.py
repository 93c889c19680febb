"""SmolVLM2, the default captioner: transformers' model, with avcap's faster vision blocks and matrix products."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoTokenizer, LogitsProcessorList, SmolVLMForConditionalGeneration

from avcap.core.errors import UserError
from avcap.encoders.hub import quiet_transformers
from avcap.encoders.pixels import normalise
from avcap.encoders.transformer import Block, Checkpoint
from avcap.formats.model_folder import reading
from avcap.kernels.attention import attention_implementation
from avcap.kernels.memory import Halving
from avcap.kernels.runtime import Runtime
from avcap.pretrained.answers import Answer
from avcap.pretrained.prompts import SHORT_CAPTION, Prompting
from avcap.pretrained.short_caption import ShortCaptionRules, TokenMasks
from avcap.pretrained.transformers_model import load_weights, was_cut_off

MEAN = STD = (0.5, 0.5, 0.5)


class SmolVlm:
    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self._runtime, self._vision_halving, self._text_halving = runtime, Halving(), Halving()
        with reading(folder, "the model"), quiet_transformers():
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            attention = attention_implementation(runtime)
            self._model = load_weights(SmolVLMForConditionalGeneration, folder, runtime, attn_implementation=attention)
            self._masks = TokenMasks(self._tokenizer, self._model)
        encoder, vision = self._model.model.vision_model.encoder, self._model.config.vision_config
        layers, encoder.layers = encoder.layers, nn.ModuleList()  # frees them once the blocks are built
        saved = Checkpoint(layers.state_dict().__getitem__, runtime, epsilon=vision.layer_norm_eps)
        self._blocks = [Block(saved / n, vision.num_attention_heads, vision.hidden_act) for n in range(len(layers))]

    def answer(self, clips: Sequence[Sequence[Image.Image]], prompting: Prompting) -> list[Answer]:
        """The frames must already be squares of the model's size."""
        embedded = self._embed_clips(clips)
        answers: dict[int, Answer] = {}
        # Clips with the same number of frames have prompts of the same length, so their batch needs no padding.
        for count in {len(frames) for frames in clips}:
            batch = {index: own for index, own in enumerate(embedded) if len(own) == count}
            parts = self._text_halving.map(partial(self._generate, prompting=prompting), list(batch.values()))
            answers.update(zip(batch, chain(*parts), strict=True))
        return [answers[index] for index in range(len(clips))]

    def _embed_clips(self, clips: Sequence[Sequence[Image.Image]]) -> Sequence[Tensor]:
        """For each clip, (frames, tokens, width). A run of equal frames, as in a slide show, is embedded once."""
        runs = [(frame, len(list(equal))) for frame, equal in groupby(chain(*clips))]
        size = self._runtime.batch_size(cpu=1, gpu=32)  # one frame already fills a CPU's cache
        batches = [[frame for frame, _ in runs[start : start + size]] for start in range(0, len(runs), size)]
        parts = self._runtime.map(partial(self._vision_halving.map, self._embed_frames), batches)
        repeats = torch.tensor([length for _, length in runs], device=self._runtime.device)
        return torch.cat([*chain(*parts)]).repeat_interleave(repeats, 0).split([len(frames) for frames in clips])

    @torch.inference_mode()
    def _embed_frames(self, frames: Sequence[Image.Image]) -> Tensor:
        tower, dtype = self._model.model.vision_model, self._runtime.dtype
        pixels = torch.from_numpy(np.array(frames)).permute(0, 3, 1, 2).contiguous().to(self._runtime.device)
        patches = pixels.shape[-1] // tower.patch_size
        no_padding = torch.ones(len(frames), patches, patches, dtype=torch.bool, device=pixels.device)
        tokens = tower.embeddings(normalise(pixels, MEAN, STD, dtype), no_padding).float()
        for block in self._blocks:
            tokens = block(tokens)
        return self._model.model.connector(tower.post_layernorm(tokens.to(dtype)))

    @torch.inference_mode()
    def _generate(self, clips: Sequence[Tensor], prompting: Prompting) -> list[Answer]:
        request = SHORT_CAPTION.prompt if prompting.is_default_request else prompting.text
        prompt = self.prompt(len(clips[0]), request).expand(len(clips), -1)
        rules = [ShortCaptionRules(self._model, self.prompt(0, request).expand(len(clips), -1), self._masks)]
        if prompt.shape[1] + prompting.max_tokens > (most := self._model.config.text_config.max_position_embeddings):
            raise UserError(
                f"The frames, the prompt and the answer exceed the model's {most} tokens. Use fewer frames."
            )
        embedded = self._model.get_input_embeddings()(prompt)
        embedded[prompt == self._model.config.image_token_id] = torch.cat([*clips]).flatten(0, 1).to(embedded)
        rows = self._model.generate(
            inputs_embeds=embedded,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=prompting.max_tokens,
            do_sample=False,
            use_cache=True,
            logits_processor=LogitsProcessorList(rules if prompting.is_default_request else []),
        ).tolist()
        texts = self._tokenizer.batch_decode(rows, skip_special_tokens=True)
        return [
            Answer(text, was_cut_off(self._model, row, prompting.max_tokens))
            for text, row in zip(texts, rows, strict=True)
        ]

    def prompt(self, frames: int, request: str) -> Tensor:
        """The tokens that the model's own processor gives for whole images and a request, (1, tokens)."""
        encode = partial(self._tokenizer.encode, add_special_tokens=False)
        edge = "<fake_token_around_image>"
        image = f"{edge}<global-img>{'<image>' * self._model.model.image_seq_len}{edge}"
        asked = encode(request, split_special_tokens=True)  # "<image>" in a user's prompt stays text
        tokens = encode(f"<|im_start|>User:{image * frames}") + asked + encode("<end_of_utterance>\nAssistant:")
        return torch.tensor([tokens], device=self._runtime.device)
