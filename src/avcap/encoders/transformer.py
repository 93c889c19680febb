"""Transformer encoders, built straight from a checkpoint's tensors.

They start seconds sooner than transformers' classes, read only the tensors that they use, and run on fused layers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from avcap.encoders.layers import Dense
from avcap.runtime import Runtime

SCORES_AT_ONCE = 1 << 19  # so that they stay in a core's cache


@dataclass(frozen=True)
class Checkpoint:
    """The tensors whose names begin with `prefix`, and the layers that they make."""

    read: Callable[[str], Tensor]
    runtime: Runtime
    prefix: str = ""
    epsilon: float = 1e-5

    def __truediv__(self, name: str | int) -> "Checkpoint":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        return self.read(self.prefix + name).float()

    @property
    def exact(self) -> "Checkpoint":
        """For layers that stay in float32."""
        return replace(self, runtime=replace(self.runtime, dtype=torch.float32))

    def placed(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.runtime.device, self.runtime.dtype)

    def dense(self, name: str, activation: str = "none") -> Dense:
        return Dense(self[f"{name}.weight"], self[f"{name}.bias"], self.runtime, activation)

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = (self[f"{name}.{part}"].to(self.runtime.device) for part in ("weight", "bias"))
        return lambda x: self.placed(functional.layer_norm(x.float(), weight.shape, weight, bias, self.epsilon))


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """All are (batch, tokens, width), and the queries are already scaled."""
    q, k, v = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    if q.device.type != "cpu" or q.dtype == torch.float32:
        return functional.scaled_dot_product_attention(q, k, v, scale=1.0).transpose(1, 2).flatten(2)
    # In bfloat16 on a CPU, two plain products take half the time of torch's fused kernel.
    mixed = queries.new_empty(queries.shape)
    step = max(1, SCORES_AT_ONCE // (heads * q.shape[2] * k.shape[2]))
    outputs = mixed.unflatten(2, (heads, -1)).transpose(1, 2)
    for some_q, some_k, some_v, output in zip(*(x.split(step) for x in (q, k, v, outputs)), strict=True):
        output.copy_((some_q @ some_k.mT).softmax(-1) @ some_v)
    return mixed


class SelfAttention:
    def __init__(self, saved: Checkpoint, heads: int) -> None:
        query = saved["q_proj.weight"]
        scale = (len(query) // heads) ** -0.5
        weight = torch.cat([query * scale, saved["k_proj.weight"], saved["v_proj.weight"]])
        # A bias on the keys shifts all of a query's scores alike, so it changes nothing.
        bias = torch.cat([saved["q_proj.bias"] * scale, torch.zeros(len(query)), saved["v_proj.bias"]])
        self._project, self._output, self._heads = Dense(weight, bias, saved.runtime), saved.dense("out_proj"), heads

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        """Only as many of the first tokens ask as `residual` has."""
        queries, keys, values = self._project(x).chunk(3, -1)
        return self._output.added_to(residual, attend(queries[:, : residual.shape[1]], keys, values, self._heads))


class Perceptron:
    def __init__(self, saved: Checkpoint, activation: str) -> None:
        if activation == "quick_gelu":  # x sigmoid(1.702 x) is silu(1.702 x) / 1.702
            self._widen = Dense(saved["fc1.weight"] * 1.702, saved["fc1.bias"] * 1.702, saved.runtime, "silu")
            self._narrow = Dense(saved["fc2.weight"] / 1.702, saved["fc2.bias"], saved.runtime)
        else:
            self._widen, self._narrow = saved.dense("fc1", activation), saved.dense("fc2")

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        return self._narrow.added_to(residual, self._widen(x))


class Block:
    """Attention and then a perceptron, each after a normalisation."""

    def __init__(self, saved: Checkpoint, heads: int, activation: str, named_as_whisper: bool = False) -> None:
        norms = ("self_attn_layer_norm", "final_layer_norm") if named_as_whisper else ("layer_norm1", "layer_norm2")
        self._first_norm, self._second_norm = map(saved.norm, norms)
        self._attention = SelfAttention(saved / "self_attn", heads)
        self._perceptron = Perceptron(saved if named_as_whisper else saved / "mlp", activation)

    def __call__(self, x: Tensor, wanted: int | None = None) -> Tensor:
        """The new states of the first `wanted` tokens, by default all."""
        x = self._attention.added_to(x[:, :wanted], self._first_norm(x))
        return self._perceptron.added_to(x, self._second_norm(x))


def patches(frames: Tensor, side: int) -> Tensor:
    """(batch, 3, height, width) to (batch, patches, 3 * side * side), so that a product replaces the convolution."""
    return frames.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
