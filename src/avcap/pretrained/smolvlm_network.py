"""SmolVLM's network: transformers' own, with our blocks in its vision tower and our products in its language model."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer, SmolVLMForConditionalGeneration

from avcap.encoders.hub import quiet_transformers
from avcap.encoders.pixels import normalise
from avcap.encoders.transformer import Block, Checkpoint
from avcap.formats.model_folder import reading
from avcap.kernels.attention import attention_implementation
from avcap.kernels.layers import speed_up_linear_layers
from avcap.kernels.runtime import Runtime

MEAN = STD = (0.5, 0.5, 0.5)


class Network:
    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        loaded: Any = SmolVLMForConditionalGeneration.from_pretrained(
            folder,
            dtype=runtime.dtype,
            attn_implementation=attention_implementation(runtime),
            use_safetensors=True,
            output_loading_info=True,
        )
        if missing := loaded[1]["missing_keys"]:
            raise ValueError(f"its weights lack {min(missing)}")
        inner, config, vision = loaded[0].model, loaded[0].config, loaded[0].config.vision_config
        layers, inner.vision_model.encoder.layers = inner.vision_model.encoder.layers, nn.ModuleList()
        saved = Checkpoint(layers.state_dict().__getitem__, runtime, epsilon=vision.layer_norm_eps)
        self._blocks = [Block(saved / n, vision.num_attention_heads, vision.hidden_act) for n in range(len(layers))]
        self._model = loaded[0].to(runtime.device).eval()
        if runtime.dtype == torch.float32:
            speed_up_linear_layers(self._model, runtime)
        self.side: int = vision.image_size
        self.width: int = inner.image_seq_len * config.text_config.hidden_size

    def see(self, frames: Tensor) -> Tensor:
        """Bytes, (frames, 3, side, side) -> (frames, tokens, hidden). A repeated frame is embedded once."""
        is_new = torch.tensor([i == 0 or not torch.equal(frames[i - 1], frames[i]) for i in range(len(frames))])
        parts = frames[is_new].split(self._runtime.batch_size(cpu=1, gpu=32))  # one frame already fills a CPU's cache
        return torch.cat([*map(self._embed, parts)])[is_new.cumsum(0) - 1]

    def _embed(self, frames: Tensor) -> Tensor:
        tower, dtype = self._model.model.vision_model, self._runtime.dtype
        patches = self.side // tower.patch_size
        is_real = torch.ones(len(frames), patches, patches, dtype=torch.bool, device=frames.device)
        tokens = tower.embeddings(normalise(frames, MEAN, STD, dtype), is_real).float()
        for block in self._blocks:
            tokens = block(tokens)
        return self._model.model.connector(tower.post_layernorm(tokens.to(dtype)))

    @torch.inference_mode()
    def answer(self, seen: Tensor, request: str, max_tokens: int) -> list[str]:
        """Greedy answers to `request` about each clip's frames, (clips, frames, width)."""
        prompt = self.prompt(seen.shape[1], request).to(self._runtime.device).expand(len(seen), -1)
        embedded = self._model.get_input_embeddings()(prompt)
        embedded[prompt == self._model.config.image_token_id] = seen.to(embedded).view(-1, embedded.shape[-1])
        tokens = self._model.generate(
            inputs_embeds=embedded,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=max_tokens,
            do_sample=False,
            use_cache=True,
        )
        return [text.strip() for text in self._tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def prompt(self, frames: int, request: str) -> Tensor:
        """The tokens that the model's own processor gives for whole images and a request, (1, tokens)."""
        edge = "<fake_token_around_image>"
        image = f"{edge}<global-img>{'<image>' * self._model.model.image_seq_len}{edge}"
        text = f"<|im_start|>User:{image * frames}{request}<end_of_utterance>\nAssistant:"
        return self._tokenizer(text, return_tensors="pt").input_ids


@cache
def load_network(folder: Path, runtime: Runtime) -> Network:
    """Cached, as the encoder and the captioner are two ends of one network."""
    with reading(folder, "the model"), quiet_transformers():
        return Network(folder, runtime)
