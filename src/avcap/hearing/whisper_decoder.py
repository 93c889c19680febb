"""Whisper's text decoder, a token at a time, built from a checkpoint's tensors as its audio encoder is."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from avcap.encoders.transformer import Checkpoint
from avcap.kernels.layers import Dense


@dataclass
class LayerCache:
    """One layer's keys and values, each (hypotheses, heads, positions, size). All hypotheses share the audio's."""

    audio_keys: Tensor
    audio_values: Tensor
    keys: Tensor
    values: Tensor


class Attention:
    def __init__(self, saved: Checkpoint, heads: int) -> None:
        self._heads = heads
        self._query, self._value, self._output = map(saved.dense, ("q_proj", "v_proj", "out_proj"))
        self._key = Dense(saved["k_proj.weight"], None, saved.runtime)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._split(self._key(x)).contiguous(), self._split(self._value(x)).contiguous()

    def __call__(self, x: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the attention weights, (batch, heads, queries, keys)."""
        queries = self._split(self._query(x))
        weights = (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1)
        return self._output((weights @ values).transpose(1, 2).flatten(2)), weights

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self._heads, -1)).transpose(1, 2)


class DecoderLayer:
    def __init__(self, saved: Checkpoint, heads: int, activation: str) -> None:
        self._self_attention, self._self_norm = (
            Attention(saved / "self_attn", heads),
            saved.norm("self_attn_layer_norm"),
        )
        self._cross_attention = Attention(saved / "encoder_attn", heads)
        self._cross_norm, self._mlp_norm = saved.norm("encoder_attn_layer_norm"), saved.norm("final_layer_norm")
        self._widen, self._narrow = saved.dense("fc1", activation), saved.dense("fc2")

    def start(self, audio: Tensor) -> LayerCache:
        keys, values = self._cross_attention.keys_and_values(audio[None])
        return LayerCache(keys, values, keys[:, :, :0], values[:, :, :0])

    def __call__(self, x: Tensor, cache: LayerCache, parents: Tensor) -> tuple[Tensor, Tensor]:
        """The new states, (hypotheses, width), and their attention to the audio, (hypotheses, heads, frames)."""
        normed = self._self_norm(x)[:, None]
        key, value = self._self_attention.keys_and_values(normed)
        cache.keys, cache.values = (
            torch.cat([cache.keys[parents], key], 2),
            torch.cat([cache.values[parents], value], 2),
        )
        x = x + self._self_attention(normed, cache.keys, cache.values)[0][:, 0]
        # The hypotheses act as the queries of one sequence, so the audio's keys are read once for all of them.
        heard, weights = self._cross_attention(self._cross_norm(x)[None], cache.audio_keys, cache.audio_values)
        x = x + heard[0]
        return x + self._narrow(self._widen(self._mlp_norm(x))), weights[0].transpose(0, 1)


class WhisperDecoder:
    def __init__(self, saved: Checkpoint, config: dict[str, Any], alignment_heads: list[list[int]]) -> None:
        """`alignment_heads` are the (layer, head) pairs whose attention follows the words through the audio."""
        heads, activation = config["decoder_attention_heads"], config["activation_function"]
        self._saved, self._alignment_heads = saved, alignment_heads
        self._words = saved.exact.placed(saved["embed_tokens.weight"])
        self._positions = saved.exact.placed(saved["embed_positions.weight"])
        self._layers = [DecoderLayer(saved / "layers" / n, heads, activation) for n in range(config["decoder_layers"])]
        self._norm, self._logits = saved.norm("layer_norm"), Dense(self._words, None, saved.runtime)

    def start(self, audio: Tensor) -> list[LayerCache]:
        """`audio` is the encoder's states, (frames, width)."""
        return [layer.start(self._saved.placed(audio)) for layer in self._layers]

    def step(self, caches: list[LayerCache], tokens: list[int], parents: list[int]) -> tuple[Tensor, Tensor]:
        """Extends the cached hypothesis `parents[i]` by `tokens[i]`.

        Gives the next tokens' logits, and the alignment heads' attention, (hypotheses, heads, frames).
        """
        x = self._words[tokens] + self._positions[caches[0].keys.shape[2]]
        rows, attention = torch.tensor(parents, device=x.device), []
        for layer, cache in zip(self._layers, caches, strict=True):
            x, weights = layer(x, cache, rows)
            attention.append(weights)
        aligned = torch.stack([attention[layer][:, head] for layer, head in self._alignment_heads], 1)
        return self._logits(self._norm(x)).float(), aligned.float()
