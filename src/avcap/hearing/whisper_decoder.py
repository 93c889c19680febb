"""Whisper's text decoder, a token at a time, built from a checkpoint's tensors as its audio encoder is."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from avcap.encoders.transformer import MLP, Checkpoint
from avcap.kernels.layers import Dense


@dataclass
class LayerCache:
    """One layer's keys and values for the audio and for the tokens so far. Each is (heads, positions, size)."""

    audio_keys: Tensor
    audio_values: Tensor
    keys: Tensor
    values: Tensor


class DecoderAttention:
    def __init__(self, saved: Checkpoint, heads: int) -> None:
        self._heads = heads
        self._query, self._value, self._output = map(saved.dense, ("q_proj", "v_proj", "out_proj"))
        self._key = saved.dense("k_proj", bias=False)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._by_head(self._key(x)), self._by_head(self._value(x))

    def __call__(self, x: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The output for one token, (1, width), and its attention weights, (heads, keys)."""
        query = self._by_head(self._query(x))
        weights = (query * query.shape[-1] ** -0.5 @ keys.mT).softmax(-1)
        return self._output((weights @ values).view(1, -1)), weights[:, 0]

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self._heads, -1)).transpose(0, 1).contiguous()


class DecoderLayer:
    def __init__(self, saved: Checkpoint, heads: int, activation: str) -> None:
        self._self_attention = DecoderAttention(saved / "self_attn", heads)
        self._cross_attention = DecoderAttention(saved / "encoder_attn", heads)
        norms = ("self_attn_layer_norm", "encoder_attn_layer_norm", "final_layer_norm")
        self._self_norm, self._cross_norm, self._mlp_norm = map(saved.norm, norms)
        self._mlp = MLP(saved, activation)

    def start(self, audio: Tensor) -> LayerCache:
        keys, values = self._cross_attention.keys_and_values(audio)
        return LayerCache(keys, values, keys[:, :0], values[:, :0])

    def __call__(self, x: Tensor, cache: LayerCache) -> tuple[Tensor, Tensor]:
        """The token's new state, and its attention to the audio."""
        normed = self._self_norm(x)
        key, value = self._self_attention.keys_and_values(normed)
        cache.keys, cache.values = torch.cat([cache.keys, key], 1), torch.cat([cache.values, value], 1)
        x = x + self._self_attention(normed, cache.keys, cache.values)[0]
        heard, weights = self._cross_attention(self._cross_norm(x), cache.audio_keys, cache.audio_values)
        x = x + heard
        return x + self._mlp(self._mlp_norm(x)), weights


class WhisperDecoder:
    def __init__(self, saved: Checkpoint, config: dict[str, Any], alignment_heads: list[list[int]]) -> None:
        """`alignment_heads` are the (layer, head) pairs whose attention follows the words through the audio."""
        heads, activation = config["decoder_attention_heads"], config["activation_function"]
        self._saved, self._alignment_heads = saved, alignment_heads
        self._embeddings = saved.exact.cast(saved["embed_tokens.weight"])
        self._positions = saved.exact.cast(saved["embed_positions.weight"])
        self._layers = [DecoderLayer(saved / "layers" / n, heads, activation) for n in range(config["decoder_layers"])]
        self._norm, self._logits = saved.norm("layer_norm"), Dense(self._embeddings, None, saved.runtime)

    def start(self, audio: Tensor) -> list[LayerCache]:
        """`audio` is the encoder's states, (frames, width)."""
        return [layer.start(self._saved.cast(audio)) for layer in self._layers]

    def step(self, caches: list[LayerCache], token: int) -> tuple[Tensor, Tensor]:
        """Adds `token` to the caches. Gives the next logits, and the alignment heads' weights, (heads, frames)."""
        x = (self._embeddings[token] + self._positions[caches[0].keys.shape[1]])[None]
        attention = []
        for layer, cache in zip(self._layers, caches, strict=True):
            x, weights = layer(x, cache)
            attention.append(weights)
        aligned = torch.stack([attention[layer][head] for layer, head in self._alignment_heads])
        return self._logits(self._norm(x))[0].float(), aligned.float()
