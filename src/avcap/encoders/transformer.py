"""Transformer encoders, built straight from a checkpoint's tensors.

They start seconds sooner than transformers' classes, read only the tensors that they use, and run on fused layers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from avcap.kernels.attention import attend
from avcap.kernels.layers import Dense
from avcap.kernels.runtime import Runtime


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
        """For layers that bfloat16 would harm."""
        return replace(self, runtime=self.runtime.without_bfloat16())

    def placed(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.runtime.device, self.runtime.dtype)

    def dense(self, name: str, activation: str = "none") -> Dense:
        return Dense(self[f"{name}.weight"], self[f"{name}.bias"], self.runtime, activation)

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = (self[f"{name}.{part}"].to(self.runtime.device) for part in ("weight", "bias"))
        return lambda x: self.placed(functional.layer_norm(x.float(), weight.shape, weight, bias, self.epsilon))


class SelfAttention:
    def __init__(self, saved: Checkpoint, heads: int) -> None:
        query = saved["q_proj.weight"]
        scale = (len(query) // heads) ** -0.5
        weight = torch.cat([query * scale, saved["k_proj.weight"], saved["v_proj.weight"]])
        # A bias on the keys shifts all of a query's scores alike, so it changes nothing.
        bias = torch.cat([saved["q_proj.bias"] * scale, torch.zeros(len(query)), saved["v_proj.bias"]])
        self._project, self._output = Dense(weight, bias, saved.runtime), saved.dense("out_proj")
        self._attend = partial(attend, heads=heads, runtime=saved.runtime)

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        """Attention is computed only for the first `residual.shape[1]` tokens."""
        queries, keys, values = self._project(x).chunk(3, -1)
        return self._output.added_to(residual, self._attend(queries[:, : residual.shape[1]], keys, values))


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
