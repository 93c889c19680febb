"""Layers for inference alone. On a CPU, oneDNN holds the weights in its own layout and fuses what follows a product."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from avcap.runtime import Runtime

# By transformers' name: the plain function, and oneDNN's name and algorithm for it.
ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], str, str]] = {
    "none": (lambda x: x, "none", ""),
    "relu": (functional.relu_, "relu", ""),
    "gelu": (functional.gelu, "gelu", "none"),
    "gelu_pytorch_tanh": (partial(functional.gelu, approximate="tanh"), "gelu", "tanh"),
    "silu": (functional.silu, "swish", ""),
}
TYPICAL_ROWS = 1024  # oneDNN chooses the weights' layout for this many; any number works


def uses_onednn(runtime: Runtime) -> bool:
    return runtime.device.type == "cpu" and torch.backends.mkldnn.is_available()


class Dense:
    """A linear layer, and then an activation or the addition of a residual."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, activation: str = "none") -> None:
        self._activate, self._fused, self._algorithm = ACTIVATIONS[activation]
        self._is_packed = uses_onednn(runtime)
        self._weight = weight.to(runtime.device, runtime.dtype).contiguous()
        self._bias = None if bias is None else bias.to(runtime.device, runtime.dtype)
        if self._is_packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, TYPICAL_ROWS)

    def __call__(self, x: Tensor) -> Tensor:
        if not self._is_packed:
            return self._activate(functional.linear(x, self._weight, self._bias))
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, self._fused, [], self._algorithm)

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        if not self._is_packed or residual.dtype != x.dtype:
            return residual + self(x).to(residual.dtype)
        return torch.ops.mkldnn._linear_pointwise.binary(x, residual.contiguous(), self._weight, self._bias, "add")
