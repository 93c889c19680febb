"""The ways to multiply by a layer's weights: plain torch, oneDNN, or 16-bit integers. Only the first has gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# By transformers' name.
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
        """The weight in the layout that `linear` reads, for several calls."""
        return weight

    def linear(
        self, x: Tensor, weight: Any, bias: Tensor | None = None, activation: str = "none", added: Tensor | None = None
    ) -> Tensor:
        """activation(x @ weight.T + bias), or else `added` + x @ weight.T + bias. The weight need not be prepared."""
        y = functional.linear(x, weight, bias)
        return ACTIVATIONS[activation](y) if added is None else y.add_(added)

    def weight_gradient(self, gradient: Tensor, x: Tensor) -> Tensor:
        """gradient.T @ x. In bfloat16, torch's own product is oneDNN's, and needs no transposed copies."""
        products = self if x.dtype == torch.float32 else PLAIN
        return products.linear(gradient.T, x.T)


class OneDnnProducts(Products):
    """Torch leaves float32 to MKL, which on AMD processors with AVX-512 has half of oneDNN's speed."""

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
        self, x: Tensor, weight: Any, bias: Tensor | None = None, activation: str = "none", added: Tensor | None = None
    ) -> Tensor:
        if added is not None:
            return torch.ops.mkldnn._linear_pointwise.binary(x, added.contiguous(), weight, bias, "add")
        name, algorithm = self.FUSED[activation]
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, name, [], algorithm)


class Int16Products(Products):
    """It takes and gives float32. Its kernels are compiled or loaded when it is made."""

    def __init__(self) -> None:
        from avcap.kernels.int16 import linear

        self._kernels = linear

    def prepare(self, weight: Tensor, typical_rows: int = 256) -> Any:
        return self._kernels.in_panels(weight)

    def linear(
        self, x: Tensor, weight: Any, bias: Tensor | None = None, activation: str = "none", added: Tensor | None = None
    ) -> Tensor:
        panels = self.prepare(weight) if isinstance(weight, Tensor) else weight
        if activation in self._kernels.ACTIVATIONS:
            return self._kernels.linear(x, panels, bias, activation, added)
        return ACTIVATIONS[activation](self._kernels.linear(x, panels, bias, "none", None))


PLAIN, ONEDNN = Products(), OneDnnProducts()
