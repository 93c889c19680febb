"""fc6 of C3D (Tran et al., 2015), trained on Sports-1M, for motion."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import PositiveInt

from avcap.encoders.base import VisualEncoder, VisualNetwork

if TYPE_CHECKING:
    from torch import Tensor

    from avcap.kernels.runtime import Runtime

PUBLIC = "https://download.openmmlab.com/mmaction/recognition/c3d/c3d_sports1m_pretrain_20201016-dcc47ddc.pth"
HELP = (
    f"Set the encoder's `weights` to the path or URL of C3D's Sports-1M weights: {PUBLIC}, "
    "or http://imagelab.ing.unimore.it/files/c3d_pytorch/c3d.pickle."
)
BGR_MEAN = (90.25, 97.66, 101.41)
# The output channels of each convolution. A block of them is followed by a max pooling.
BLOCKS = (
    {"conv1a": 64},
    {"conv2a": 128},
    {"conv3a": 256, "conv3b": 256},
    {"conv4a": 512, "conv4b": 512},
    {"conv5a": 512, "conv5b": 512},
)


class C3d(VisualEncoder):
    weights: str = PUBLIC
    window: PositiveInt = 16

    frames_per_window: ClassVar[int] = 16
    keeps_shape: ClassVar[bool] = False

    def fetch(self) -> None:
        self._tensors()

    def _tensors(self) -> dict[str, Tensor]:
        from avcap.encoders.weight_files import read_weights

        shapes: dict[str, tuple[int, ...]] = {}
        channels = 3
        for name, width in (layer for block in BLOCKS for layer in block.items()):
            shapes |= {f"{name}.weight": (width, channels, 3, 3, 3), f"{name}.bias": (width,)}
            channels = width
        return read_weights(shapes | {"fc6.weight": (4096, 8192), "fc6.bias": (4096,)}, self.weights, _read, HELP)

    def load(self, runtime: Runtime) -> VisualNetwork:
        import torch

        from avcap.encoders.pixels import resizer
        from avcap.kernels.convolutions import convolution, max_pool
        from avcap.kernels.layers import Dense

        saved = self._tensors()
        blocks = [[convolution(saved[f"{x}.weight"], saved[f"{x}.bias"], runtime) for x in block] for block in BLOCKS]
        fc6 = Dense(saved["fc6.weight"], saved["fc6.bias"], runtime, "relu")
        mean = torch.tensor(BGR_MEAN, device=runtime.device)[:, None, None]
        resize = resizer((128, 171), smooths=False)  # the original uses OpenCV, which does not antialias

        def embed(windows: Tensor) -> Tensor:
            # x is (windows, frames, height, width, channels).
            x = (windows.flip(2) - mean).to(runtime.dtype).movedim(2, -1).contiguous()
            for number, block in enumerate(blocks, 1):
                for convolve in block:
                    x = convolve(x)
                if number == 5:  # Caffe pads only the end. Ports that pad both sides give other values.
                    x = torch.nn.functional.pad(x, (0, 0, 0, 1, 0, 1))
                x = max_pool(x, (2, 3) if number == 1 else (1, 2, 3))
            return fc6(x.movedim(-1, 1).flatten(1))

        return VisualNetwork(4096, lambda frame: resize(frame)[:, 8:120, 29:141], embed, is_thread_safe=True)


def _read(path: Path) -> dict[str, Any]:
    """Unify the tensors' names: one public file calls the first layer `conv1`, and the other `conv1a.conv`."""
    from avcap.encoders.weight_files import read_state_dict

    def renamed(key: str) -> str:
        key = key.removeprefix("backbone.").replace(".conv.", ".")
        return key.replace("conv1.", "conv1a.").replace("conv2.", "conv2a.")

    return {renamed(key): tensor for key, tensor in read_state_dict(path).items()}
