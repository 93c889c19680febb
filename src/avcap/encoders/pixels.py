"""From bytes to what a network expects."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional


def resizer(
    size: int | Sequence[int], crop: Sequence[int] | None = None, interpolation: str = "bilinear", smooths: bool = True
) -> Callable[[Tensor], Tensor]:
    """Rescales a frame to `size`, or its shorter side if that is one number, and keeps the middle `crop`."""
    smooths = smooths and interpolation != "nearest"

    def apply(frame: Tensor) -> Tensor:
        sides = frame.shape[1:]
        shape = [size * side // min(sides) for side in sides] if isinstance(size, int) else list(size)
        # Torch's own kernel for bytes. Importing torchvision, which calls it too, would take over a second.
        frame = functional.interpolate(frame[None], shape, mode=interpolation, antialias=smooths)[0]
        if crop is None:
            return frame
        spare = [have - want for have, want in zip(shape, crop, strict=True)]
        top, left = (round(pixels / 2) if pixels > 0 else -(-pixels // 2) for pixels in spare)
        return functional.pad(frame, (-left, left - spare[1], -top, top - spare[0]))

    return apply


def normalise(frames: Tensor, mean: Sequence[float], std: Sequence[float], dtype: torch.dtype) -> Tensor:
    """Bytes of shape (..., 3, height, width), to a mean and deviation given on the scale 0 to 1."""
    shift, scale = (255 * torch.tensor(values, device=frames.device)[:, None, None] for values in (mean, std))
    return frames.float().sub_(shift).div_(scale).to(dtype)
