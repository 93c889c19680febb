"""Resizing and normalising frames for a network."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional


def resizer(
    size: int | Sequence[int], crop: Sequence[int] | None = None, interpolation: str = "bilinear", smooths: bool = True
) -> Callable[[Tensor], Tensor]:
    """A function that resizes a frame to `size` (one number sets the shorter side), then centre-crops to `crop`."""
    smooths = smooths and interpolation != "nearest"

    def apply(frame: Tensor) -> Tensor:
        sides = frame.shape[1:]
        shape = [size * side // min(sides) for side in sides] if isinstance(size, int) else list(size)
        # torchvision would call this same uint8 kernel, but importing it takes over a second.
        frame = functional.interpolate(frame[None], shape, mode=interpolation, antialias=smooths)[0]
        if crop is None:
            return frame
        spare = [have - want for have, want in zip(shape, crop, strict=True)]
        top, left = (round(pixels / 2) if pixels > 0 else -(-pixels // 2) for pixels in spare)
        return functional.pad(frame, (-left, left - spare[1], -top, top - spare[0]))

    return apply


def normalise(frames: Tensor, mean: Sequence[float], std: Sequence[float], dtype: torch.dtype) -> Tensor:
    """Standardise uint8 frames, (..., 3, height, width). `mean` and `std` are for pixel values from 0 to 1."""
    shift, scale = (255 * torch.tensor(values, device=frames.device)[:, None, None] for values in (mean, std))
    return frames.float().sub_(shift).div_(scale).to(dtype)
