"""Three backends for a layer's matrix product: plain torch, oneDNN and 16-bit integers. Only torch has autograd."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Keyed by the names in transformers' configs.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": functional.relu_,
    "gelu": functional.gelu,
    "gelu_pytorch_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class Products:
    """Plain torch, for any device and type."""

    def prepare(self, weight: Tensor, typical_rows: int = 256) -> Any:
        """Pack a weight into this backend's layout, which saves time if `linear` is called with it repeatedly."""
        return weight

    def linear(
        self, x: Tensor, W: Any, bias: Tensor | None = None, activation: str = "none", residual: Tensor | None = None
    ) -> Tensor:
        """activation(x @ W.T + bias), or residual + x @ W.T + bias. W is a tensor or the result of `prepare`."""
        y = functional.linear(x, W, bias)
        return ACTIVATIONS[activation](y) if residual is None else y.add_(residual)

    def weight_gradient(self, gradient: Tensor, x: Tensor) -> Tensor:
        """gradient.T @ x. In bfloat16, torch's own product is oneDNN's, and needs no transposed copies."""
        products = self if x.dtype == torch.float32 else PLAIN
        return products.linear(gradient.T, x.T)


class OneDnnProducts(Products):
    """Torch uses MKL for float32, which on AMD processors with AVX-512 runs at half of oneDNN's speed."""

    # oneDNN's name and algorithm for each activation.
    FUSED = {  # noqa: RUF012
        "none": ("none", ""),
        "relu": ("relu", ""),
        "gelu": ("gelu", "none"),
        "gelu_pytorch_tanh": ("gelu", "tanh"),
        "silu": ("swish", ""),
    }

    def prepare(self, weight: Tensor, typical_rows: int = 256) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), typical_rows)

    def linear(
        self, x: Tensor, W: Any, bias: Tensor | None = None, activation: str = "none", residual: Tensor | None = None
    ) -> Tensor:
        if residual is not None:
            return torch.ops.mkldnn._linear_pointwise.binary(x, residual.contiguous(), W, bias, "add")
        name, algorithm = self.FUSED[activation]
        return torch.ops.mkldnn._linear_pointwise(x, W, bias, name, [], algorithm)


class Int16Products(Products):
    """Inputs and outputs are float32. Creating one compiles the numba kernels, or loads them from the cache."""

    def __init__(self) -> None:
        from avcap.kernels.int16 import linear

        self._kernels = linear

    def prepare(self, weight: Tensor, typical_rows: int = 256) -> Any:
        return self._kernels.in_panels(weight)

    def linear(
        self, x: Tensor, W: Any, bias: Tensor | None = None, activation: str = "none", residual: Tensor | None = None
    ) -> Tensor:
        panels = self.prepare(W) if isinstance(W, Tensor) else W
        if activation in self._kernels.ACTIVATIONS:
            return self._kernels.linear(x, panels, bias, activation, residual)
        return ACTIVATIONS[activation](self._kernels.linear(x, panels, bias, "none", None))


PLAIN, ONEDNN = Products(), OneDnnProducts()
