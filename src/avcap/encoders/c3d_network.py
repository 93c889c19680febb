"""C3D up to fc6. Volumes are (windows, frames, height, width, channels)."""

from collections.abc import Callable, Mapping

from torch import Tensor
from torch.nn import functional

from avcap.kernels.convolutions import Convolution, convolution, max_pool
from avcap.kernels.layers import Dense
from avcap.kernels.runtime import Runtime

BLOCKS = {"1": (64,), "2": (128,), "3": (256, 256), "4": (512, 512), "5": (512, 512)}


def layout() -> dict[str, tuple[int, ...]]:
    """The name and shape of each tensor in a weights file."""
    shapes: dict[str, tuple[int, ...]] = {}
    channels = 3
    for block, widths in BLOCKS.items():
        for letter, width in zip("ab", widths, strict=False):
            shapes |= {f"conv{block}{letter}.weight": (width, channels, 3, 3, 3), f"conv{block}{letter}.bias": (width,)}
            channels = width
    return shapes | {"fc6.weight": (4096, 8192), "fc6.bias": (4096,)}


def c3d(weights: Mapping[str, Tensor], runtime: Runtime) -> Callable[[Tensor], Tensor]:
    def layer(name: str) -> Convolution:
        return convolution(weights[f"{name}.weight"], weights[f"{name}.bias"], runtime)

    blocks = {block: [layer(f"conv{block}{x}") for x in "ab"[: len(widths)]] for block, widths in BLOCKS.items()}
    fc6 = Dense(weights["fc6.weight"], weights["fc6.bias"], runtime, "relu")

    def run(x: Tensor) -> Tensor:
        for block, convolutions in blocks.items():
            for convolve in convolutions:
                x = convolve(x)
            if block == "5":  # Caffe pads only the end. Ports that pad both sides give other values.
                x = functional.pad(x, (0, 0, 0, 1, 0, 1))
            x = max_pool(x, (2, 3) if block == "1" else (1, 2, 3))
        return fc6(x.movedim(-1, 1).flatten(1))

    return run
