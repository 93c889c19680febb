"""Layers for inference alone. On a CPU, oneDNN holds the weights in its own layout and fuses what follows a product."""

from collections.abc import Callable, Iterable
from functools import cache, partial

import torch
from torch import Tensor, nn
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
            return self(x).to(residual.dtype).add_(residual)
        return torch.ops.mkldnn._linear_pointwise.binary(x, residual.contiguous(), self._weight, self._bias, "add")


class Convolution:
    """Over two or three dimensions, with a kernel of 3 and the size kept. Tensors have their channels last."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, rectifies: bool = True) -> None:
        self._is_packed, self._rectifies = uses_onednn(runtime), rectifies
        self._weight = weight.to(runtime.device, runtime.dtype).movedim(1, -1).contiguous().movedim(-1, 1)
        self._bias = None if bias is None else bias.to(runtime.device, runtime.dtype)
        ones = [1] * (weight.ndim - 2)
        self._geometry = (ones, ones, ones, 1)  # padding, stride, dilation and groups
        if self._is_packed:
            self._weight = torch.ops.mkldnn._reorder_convolution_weight(self._weight, *self._geometry)

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        """`addend` is added before the ReLU."""
        arguments = (x.movedim(-1, 1), self._weight, self._bias)
        if not self._is_packed:
            y = (functional.conv2d if x.ndim == 4 else functional.conv3d)(*arguments, padding=1).movedim(1, -1)
            y = y if addend is None else y.add_(addend)
            return y.relu_() if self._rectifies else y
        fused, convolve = "relu" if self._rectifies else "none", torch.ops.mkldnn._convolution_pointwise
        if addend is None:
            return convolve(*arguments, *self._geometry, fused, [], "").movedim(1, -1)
        arguments = (arguments[0], addend.movedim(-1, 1), *arguments[1:])  # type: ignore[assignment]
        return convolve.binary(*arguments, *self._geometry, "add", None, fused, [], "").movedim(1, -1)


def halved(x: Tensor, dimensions: Iterable[int]) -> Tensor:
    """A max pool of 2 along these even dimensions, for values that are not negative."""
    # Such floats are ordered as their bits are, and a CPU compares integers without widening them first.
    bits = x.view(torch.int16 if x.element_size() == 2 else torch.int32)
    for dimension in dimensions:
        bits = torch.maximum(*bits.unflatten(dimension, (-1, 2)).unbind(dimension + 1))
    return bits.view(x.dtype)


def speed_up_linear_layers(network: nn.Module, runtime: Runtime) -> None:
    """Run a float32 network's linear layers as `Dense`, in the runtime's precision. Unused ones cost nothing."""

    def replace(layer: nn.Linear) -> None:
        dense = cache(lambda: Dense(layer.weight, layer.bias, runtime))
        layer.forward = lambda x: dense()(x.to(runtime.dtype)).to(x.dtype)  # type: ignore[method-assign,assignment]

    for module in network.modules():
        if type(module) is nn.Linear:
            replace(module)
