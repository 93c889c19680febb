"""Linear layers for inference. Weights are packed once, and the following activation or addition is fused."""

from dataclasses import dataclass
from functools import cache

from torch import Tensor, nn

from avcap.kernels.products import PLAIN
from avcap.kernels.runtime import Runtime

TYPICAL_ROWS = 1024  # oneDNN optimises the weight layout for this many input rows, but any number works


class Dense:
    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, activation: str = "none") -> None:
        self._linear, self._activation = runtime.products.linear, activation
        self._weight = runtime.products.prepare(weight.to(runtime.device, runtime.dtype).contiguous(), TYPICAL_ROWS)
        self._bias = None if bias is None else bias.to(runtime.device, runtime.dtype)

    def __call__(self, x: Tensor) -> Tensor:
        return self._linear(x, self._weight, self._bias, self._activation)

    def plus(self, x: Tensor, residual: Tensor) -> Tensor:
        if residual.dtype != x.dtype:
            return self(x).to(residual.dtype).add_(residual)
        return self._linear(x, self._weight, self._bias, residual=residual)


@dataclass(frozen=True)
class Residual:
    """layer(x), not yet computed. Adding it to a tensor runs the product and the addition as one fused kernel."""

    layer: Dense
    x: Tensor

    def __radd__(self, stream: Tensor) -> Tensor:
        return self.layer.plus(self.x, stream)


def speed_up_linear_layers(network: nn.Module, runtime: Runtime) -> None:
    """Run a float32 network's linear layers as `Dense`, in the runtime's precision. Each is packed on first use."""

    def replace(layer: nn.Linear) -> None:
        dense = cache(lambda: Dense(layer.weight, layer.bias, runtime))
        layer.forward = lambda x: dense()(x.to(runtime.dtype)).to(x.dtype)  # type: ignore[method-assign,assignment]

    for module in network.modules():
        if type(module) is nn.Linear and (runtime.products is not PLAIN or module.weight.dtype != runtime.dtype):
            replace(module)
