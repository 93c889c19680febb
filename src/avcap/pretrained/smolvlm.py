"""SmolVLM2, the default captioner: transformers' model, with avcap's faster vision blocks and matrix products."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoTokenizer, SmolVLMForConditionalGeneration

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
from avcap.pretrained.reranking import Reranker
from avcap.pretrained.short_caption import Candidate, ShortCaptionSampler
from avcap.pretrained.transformers_model import load_weights, was_cut_off

T = TypeVar("T")
MEAN = STD = (0.5, 0.5, 0.5)


class SmolVlm:
    def __init__(self, folder: Path, runtime: Runtime, reranker: str | None = None) -> None:
        """`reranker` names the SigLIP 2 weights that choose the default caption. With none, it is greedy."""
        self._runtime, self._vision_halving, self._text_halving = runtime, Halving(), Halving()
        with reading(folder, "the model"), quiet_transformers():
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            attention = attention_implementation(runtime)
            self._model = load_weights(SmolVLMForConditionalGeneration, folder, runtime, attn_implementation=attention)
            self._sampler = ShortCaptionSampler(self._tokenizer, self._model, SHORT_CAPTION.samples if reranker else 1)
        encoder, vision = self._model.model.vision_model.encoder, self._model.config.vision_config
        layers, encoder.layers = encoder.layers, nn.ModuleList()  # frees them once the blocks are built
        saved = Checkpoint(layers.state_dict().__getitem__, runtime, epsilon=vision.layer_norm_eps)
        self._blocks = [Block(saved / n, vision.num_attention_heads, vision.hidden_act) for n in range(len(layers))]
        self._reranker = Reranker(reranker, runtime) if reranker else None

    def answer(self, clips: Sequence[Sequence[Image.Image]], prompting: Prompting) -> list[Answer]:
        """The frames must already be squares of the model's size."""
        is_default = prompting.is_default_request
        request = SHORT_CAPTION.prompt if is_default else prompting.text
        # Encoding changes the tokenizer's settings, so it is done here and not in the decoding threads.
        prompts = [self._embed_prompt(frames, request, prompting.max_tokens) for frames in self._embed_clips(clips)]
        if not is_default:
            return self._in_batches(partial(self._generate, max_tokens=prompting.max_tokens), prompts, len(clips))
        candidates = self._in_batches(self._sample, prompts, self._runtime.batch_size(cpu=1, gpu=32))
        return self._reranker.choose(clips, candidates) if self._reranker else [own[0].answer for own in candidates]

    def _in_batches(self, decode: Callable[[Sequence[Tensor]], list[T]], prompts: list[Tensor], size: int) -> list[T]:
        """A batch holds prompts of one length, which are those of clips with as many frames, so it needs no padding."""
        alike = [[at for at, own in enumerate(prompts) if len(own) == length] for length in {*map(len, prompts)}]
        batches = [places[start : start + size] for places in alike for start in range(0, len(places), size)]
        parts = self._runtime.map(lambda batch: self._text_halving.map(decode, [prompts[at] for at in batch]), batches)
        results = dict(zip(chain(*batches), chain(*chain(*parts)), strict=True))
        return [results[at] for at in range(len(prompts))]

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
    def _embed_prompt(self, frames: Tensor, request: str, answer_tokens: int) -> Tensor:
        """One clip's embedded frames and the request, as (tokens, width)."""
        (prompt,) = self.prompt(len(frames), request)
        if len(prompt) + answer_tokens > (most := self._model.config.text_config.max_position_embeddings):
            raise UserError(
                f"The frames, the prompt and the answer exceed the model's {most} tokens. Use fewer frames."
            )
        embedded = self._model.get_input_embeddings()(prompt)
        embedded[prompt == self._model.config.image_token_id] = frames.flatten(0, 1).to(embedded)
        return embedded

    @torch.inference_mode()
    def _sample(self, prompts: Sequence[Tensor]) -> list[list[Candidate]]:
        return self._sampler.sample(torch.stack([*prompts]))

    @torch.inference_mode()
    def _generate(self, prompts: Sequence[Tensor], max_tokens: int) -> list[Answer]:
        embedded = torch.stack([*prompts])
        rows = self._model.generate(
            inputs_embeds=embedded,
            attention_mask=embedded.new_ones(embedded.shape[:2], dtype=torch.long),
            max_new_tokens=max_tokens,
            do_sample=False,
            use_cache=True,
        ).tolist()
        texts = self._tokenizer.batch_decode(rows, skip_special_tokens=True)
        return [Answer(text, was_cut_off(self._model, row, max_tokens)) for text, row in zip(texts, rows, strict=True)]

    def prompt(self, frames: int, request: str) -> Tensor:
        """The tokens that the model's own processor gives for whole images and a request, (1, tokens)."""
        encode = partial(self._tokenizer.encode, add_special_tokens=False)
        edge = "<fake_token_around_image>"
        image = f"{edge}<global-img>{'<image>' * self._model.model.image_seq_len}{edge}"
        asked = encode(request, split_special_tokens=True)  # "<image>" in a user's prompt stays text
        tokens = encode(f"<|im_start|>User:{image * frames}") + asked + encode("<end_of_utterance>\nAssistant:")
        return torch.tensor([tokens], device=self._runtime.device)
