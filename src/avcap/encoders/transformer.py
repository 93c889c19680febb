"""Transformer encoders, built directly from a checkpoint's tensors.

Compared with transformers' own classes, they load seconds sooner, read only the tensors they use, and run fused layers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from avcap.kernels.attention import attend
from avcap.kernels.layers import Dense, Residual
from avcap.kernels.runtime import Runtime


@dataclass(frozen=True)
class Checkpoint:
    """Builds layers from saved tensors. `checkpoint / "mlp"` is the part whose names begin with "mlp."."""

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
        """The same checkpoint, for layers that lose too much accuracy in bfloat16."""
        return replace(self, runtime=self.runtime.without_bfloat16())

    def cast(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.runtime.device, self.runtime.dtype)

    def dense(self, name: str, activation: str = "none", bias: bool = True) -> Dense:
        """A convolution's kernel is flattened, to be applied to unfolded patches."""
        return Dense(
            self[f"{name}.weight"].flatten(1), self[f"{name}.bias"] if bias else None, self.runtime, activation
        )

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = (self[f"{name}.{part}"].to(self.runtime.device) for part in ("weight", "bias"))
        return lambda x: self.cast(functional.layer_norm(x.float(), weight.shape, weight, bias, self.epsilon))


class SelfAttention:
    def __init__(self, saved: Checkpoint, heads: int) -> None:
        query = saved["q_proj.weight"]
        scale = (len(query) // heads) ** -0.5
        weight = torch.cat([query * scale, saved["k_proj.weight"], saved["v_proj.weight"]])
        # The key bias is left out: it adds a constant to all of a query's scores, which the softmax ignores.
        bias = torch.cat([saved["q_proj.bias"] * scale, torch.zeros(len(query)), saved["v_proj.bias"]])
        self.qkv, self.out = Dense(weight, bias, saved.runtime), saved.dense("out_proj")
        self.attend = partial(attend, heads=heads, runtime=saved.runtime)

    def __call__(self, x: Tensor, queries: int | None = None) -> Residual:
        """Attention is computed only for the first `queries` tokens, by default all."""
        q, k, v = self.qkv(x).chunk(3, -1)
        return Residual(self.out, self.attend(q[:, :queries], k, v))


class MLP:
    def __init__(self, saved: Checkpoint, activation: str) -> None:
        if activation == "quick_gelu":  # x sigmoid(1.702 x) is silu(1.702 x) / 1.702, and silu can be fused
            self.fc1 = Dense(saved["fc1.weight"] * 1.702, saved["fc1.bias"] * 1.702, saved.runtime, "silu")
            self.fc2 = Dense(saved["fc2.weight"] / 1.702, saved["fc2.bias"], saved.runtime)
        else:
            self.fc1, self.fc2 = saved.dense("fc1", activation), saved.dense("fc2")

    def __call__(self, x: Tensor) -> Residual:
        return Residual(self.fc2, self.fc1(x))


class Block:
    """A pre-norm transformer block."""

    def __init__(self, saved: Checkpoint, heads: int, activation: str, whisper_names: bool = False) -> None:
        norms = ("self_attn_layer_norm", "final_layer_norm") if whisper_names else ("layer_norm1", "layer_norm2")
        self.norm1, self.norm2 = map(saved.norm, norms)
        self.attention = SelfAttention(saved / "self_attn", heads)
        self.mlp = MLP(saved if whisper_names else saved / "mlp", activation)

    def __call__(self, x: Tensor, keep: int | None = None) -> Tensor:
        """Returns only the first `keep` tokens, by default all."""
        x = x[:, :keep] + self.attention(self.norm1(x), keep)
        return x + self.mlp(self.norm2(x))


def patches(frames: Tensor, side: int) -> Tensor:
    """(batch, 3, height, width) -> (batch, patches, 3 * side * side), so that a linear layer can embed them."""
    return frames.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
