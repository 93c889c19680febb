"""An encoder whose features are the frames themselves, for models that have their own vision encoder.

As an encoder, it reads clips by the same code as all others. Features are float32 vectors of one width, so a frame is
stored as its height, its width, and one 24-bit number for each pixel, which float32 holds exactly.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from avcap.encoders.base import VisualEncoder, VisualNetwork
from avcap.pretrained.weights import RERANKER_WEIGHTS, captioner_folder, reranker_folder, smolvlm_side

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image
    from torch import Tensor

    from avcap.kernels.runtime import Runtime

MAX_PIXELS = 1024 * 576  # larger frames are scaled down to this area; a slide is still legible


class Frames(VisualEncoder):
    """Takes the middle frame of each of `max_vectors` equal parts of a clip."""

    model: str = "frames"
    stride: PositiveInt = 1
    weights: str | None = None  # of the model that will see the frames, if it runs on this machine

    may_use_hub: ClassVar[bool] = True

    @property
    def hub_name(self) -> str | None:
        return super().hub_name if self.weights else None

    @property
    def keeps_shape(self) -> bool:  # type: ignore[override]
        return self._square_side() is None

    def fetch(self) -> None:
        if self.weights:
            captioner_folder(self.weights)

    def load(self, runtime: Runtime) -> VisualNetwork:
        import torch
        from PIL import Image

        side = self._square_side()
        pixels = side**2 if side else MAX_PIXELS

        def resize(frame: Tensor) -> Tensor:
            image = Image.fromarray(frame.permute(1, 2, 0).numpy())
            size = (side, side) if side else _fitted(*image.size)
            return torch.from_numpy(pack(image.resize(size, Image.Resampling.LANCZOS), pixels))

        return VisualNetwork(2 + pixels, resize, embed=lambda windows: windows[:, 0])

    def _square_side(self) -> int | None:
        """SmolVLM squashes a frame to a square. Doing that here spares it a second resampling."""
        return smolvlm_side(self.weights) if self.weights else None


class RerankedFrames(Frames):
    """Frames that a second model also sees, to choose among the captioner's samples."""

    reranker: str = RERANKER_WEIGHTS

    def fetch(self) -> None:
        super().fetch()
        reranker_folder(self.reranker)


def _fitted(width: int, height: int) -> tuple[int, int]:
    scale = min(1, (MAX_PIXELS / (width * height)) ** 0.5)
    return max(1, int(width * scale)), max(1, int(height * scale))


def pack(image: Image.Image, pixels: int) -> np.ndarray:
    """An RGB image as a vector with room for this many pixels."""
    import numpy as np

    numbers = np.frombuffer(image.tobytes("raw", "RGBX"), "<u4") & 0xFFFFFF
    return np.concatenate([(image.height, image.width), numbers, np.zeros(pixels - len(numbers))]).astype(np.float32)


def unpack(vector: np.ndarray) -> Image.Image:
    from PIL import Image

    height, width = map(int, vector[:2])
    return Image.frombytes("RGB", (width, height), vector[2 : 2 + height * width].astype("<u4").data, "raw", "RGBX")
