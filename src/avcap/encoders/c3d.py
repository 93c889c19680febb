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


class C3d(VisualEncoder):
    weights: str = PUBLIC
    window: PositiveInt = 16

    frames_per_window: ClassVar[int] = 16
    keeps_shape: ClassVar[bool] = False

    def fetch(self) -> None:
        self._tensors()

    def _tensors(self) -> dict[str, Tensor]:
        from avcap.encoders.c3d_network import layout
        from avcap.encoders.weight_files import read_weights

        return read_weights(layout(), self.weights, _read, HELP)

    def load(self, runtime: Runtime) -> VisualNetwork:
        import torch

        from avcap.encoders.c3d_network import c3d
        from avcap.encoders.pixels import resizer

        network = c3d(self._tensors(), runtime)
        mean = torch.tensor(BGR_MEAN, device=runtime.device)[:, None, None]
        resize = resizer((128, 171), smooths=False)  # the original uses OpenCV, which does not antialias

        def resize_and_crop(frame: Tensor) -> Tensor:
            return resize(frame)[:, 8:120, 29:141]

        def embed(windows: Tensor) -> Tensor:
            return network((windows.flip(2) - mean).to(runtime.dtype).movedim(2, -1).contiguous())

        return VisualNetwork(4096, resize_and_crop, embed, is_thread_safe=True)


def _read(path: Path) -> dict[str, Any]:
    """Unify the tensors' names: one public file calls the first layer `conv1`, and the other `conv1a.conv`."""
    from avcap.encoders.weight_files import read_state_dict

    def renamed(key: str) -> str:
        key = key.removeprefix("backbone.").replace(".conv.", ".")
        return key.replace("conv1.", "conv1a.").replace("conv2.", "conv2a.")

    return {renamed(key): tensor for key, tensor in read_state_dict(path).items()}
