"""Linear layers for inference alone. They hold their weights in the products' layout, and fuse what follows."""

from functools import cache

from torch import Tensor, nn

from avcap.kernels.products import PLAIN
from avcap.kernels.runtime import Runtime

TYPICAL_ROWS = 1024  # oneDNN chooses the weights' layout for this many; any number works


class Dense:
    """A linear layer, and then an activation or the addition of a residual."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, activation: str = "none") -> None:
        self._linear, self._activation = runtime.products.linear, activation
        self._weight = runtime.products.prepare(weight.to(runtime.device, runtime.dtype).contiguous(), TYPICAL_ROWS)
        self._bias = None if bias is None else bias.to(runtime.device, runtime.dtype)

    def __call__(self, x: Tensor) -> Tensor:
        return self._linear(x, self._weight, self._bias, self._activation)

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        if residual.dtype != x.dtype:
            return self(x).to(residual.dtype).add_(residual)
        return self._linear(x, self._weight, self._bias, added=residual)


def speed_up_linear_layers(network: nn.Module, runtime: Runtime) -> None:
    """Run a float32 network's linear layers as `Dense`, in the runtime's precision. Unused ones cost nothing."""

    def replace(layer: nn.Linear) -> None:
        dense = cache(lambda: Dense(layer.weight, layer.bias, runtime))
        layer.forward = lambda x: dense()(x.to(runtime.dtype)).to(x.dtype)  # type: ignore[method-assign,assignment]

    for module in network.modules():
        if type(module) is nn.Linear and (runtime.products is not PLAIN or module.weight.dtype != runtime.dtype):
            replace(module)
