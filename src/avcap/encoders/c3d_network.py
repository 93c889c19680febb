"""C3D up to fc6. Volumes are (windows, frames, height, width, channels)."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.nn import functional

from avcap.encoders.layers import Convolution, Dense, halved
from avcap.runtime import Runtime

BLOCKS = {"1": (64,), "2": (128,), "3": (256, 256), "4": (512, 512), "5": (512, 512)}


def layout() -> dict[str, tuple[int, ...]]:
    """The shape of each tensor."""
    shapes: dict[str, tuple[int, ...]] = {}
    channels = 3
    for block, widths in BLOCKS.items():
        for letter, width in zip("ab", widths, strict=False):
            shapes[f"conv{block}{letter}"], channels = (width, channels, 3, 3, 3), width
    shapes["fc6"] = (4096, 8192)
    return {
        f"{name}.{part}": shape[:rank] for name, shape in shapes.items() for part, rank in (("weight", 5), ("bias", 1))
    }


class PairedConvolution:
    """A 3x3x3 convolution and a ReLU. By Winograd's F(2, 3), two frames take four 3x3 convolutions, not six."""

    def __init__(self, weight: Tensor, bias: Tensor, runtime: Runtime) -> None:
        before, during, after = weight.unbind(2)
        self._shared = Convolution((before + during + after) / 2, bias, runtime, rectifies=False)
        self._opposed = Convolution((before - during + after) / 2, None, runtime, rectifies=False)
        self._first, self._second = Convolution(before, None, runtime), Convolution(after, None, runtime)

    def __call__(self, x: Tensor) -> Tensor:
        first, second = x[:, 0::2], x[:, 1::2]
        from_earlier, from_later = -second, -first
        from_earlier[:, 1:] += second[:, :-1]
        from_later[:, :-1] += first[:, 1:]
        shared, opposed = self._shared((first + second).flatten(0, 1)), self._opposed((second - first).flatten(0, 1))
        pair = (
            self._first(from_earlier.flatten(0, 1), shared + opposed),
            self._second(from_later.flatten(0, 1), shared.sub_(opposed)),
        )
        return torch.stack(pair, 1).view(*x.shape[:-1], -1)


def c3d(weights: Mapping[str, Tensor], runtime: Runtime) -> Callable[[Tensor], Tensor]:
    def convolution(name: str) -> Callable[[Tensor], Tensor]:
        # With three channels there is too little to save, and a GPU is not short of multiplications.
        kind = Convolution if name == "conv1a" or runtime.device.type != "cpu" else PairedConvolution
        return kind(weights[f"{name}.weight"], weights[f"{name}.bias"], runtime)

    blocks = {
        block: [convolution(f"conv{block}{letter}") for letter in "ab"[: len(widths)]]
        for block, widths in BLOCKS.items()
    }
    fc6 = Dense(weights["fc6.weight"], weights["fc6.bias"], runtime, "relu")

    def run(x: Tensor) -> Tensor:
        for block, convolutions in blocks.items():
            for convolve in convolutions:
                x = convolve(x)
            if block == "5":  # Caffe rounds up. Ports that pad both sides get the same shape, but other values.
                x = functional.pad(x, (0, 0, 0, 1, 0, 1))
            x = halved(x, (2, 3) if block == "1" else (1, 2, 3))
        return fc6(x.movedim(-1, 1).flatten(1))

    return run
