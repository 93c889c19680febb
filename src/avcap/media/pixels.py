"""From a decoded frame to the RGB picture that a player shows."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter
from PIL import Image

from avcap.media.colour import HDR_TRANSFERS, plane_rows, scaler_matrix, to_sdr

MAX_PIXELS = 8192 * 8192
TOO_LARGE = f"the picture is larger than the limit of {MAX_PIXELS:,} pixels"
HDR_SHORTER_SIDE = 540  # the built-in networks take 512 at most
WHITE, GREY = 255, 128
NEARLY_WHITE = 200


class Display(NamedTuple):
    """How to display a frame, beyond what PyAV's frame records. The reader stores it in `frame.opaque`."""

    pixel_aspect: float = 1  # width over height
    is_transparent: bool = False


class Pixels:
    """Converts the frames of one clip to RGB arrays, reusing the scaler's tables from frame to frame.

    `shrinks_hdr` scales HDR frames down before tone mapping, which is slow. `keeps_shape` stretches non-square pixels
    to the display aspect ratio, which is wasted work for an encoder that squashes every frame to a fixed size.
    """

    def __init__(self, shrinks_hdr: bool = True, keeps_shape: bool = True) -> None:
        self._reformatter, self._shrinks_hdr, self._keeps_shape = VideoReformatter(), shrinks_hdr, keeps_shape

    def __call__(self, frame: VideoFrame, longest_side: int | None = None) -> np.ndarray:
        """(height, width, 3) SDR bytes: opaque, with square pixels, and turned and mirrored as a player shows them."""
        sides = frame.width * (_display(frame).pixel_aspect if self._keeps_shape else 1), frame.height
        scale = min(1, math.sqrt(MAX_PIXELS / math.prod(sides)), longest_side / max(sides) if longest_side else 1)
        if self._shrinks_hdr and frame.color_trc in HDR_TRANSFERS:
            scale = min(scale, HDR_SHORTER_SIDE / min(sides))
        width, height = (max(1, round(side * scale)) for side in sides)
        return np.ascontiguousarray(_upright(self._converted(frame, width, height, "BILINEAR"), frame))

    def thumbnail(self, frame: VideoFrame, side: int) -> np.ndarray:
        """A small square picture, not rotated, for comparing with the clip's other frames."""
        return self._converted(frame, side, side, "AREA")

    def _converted(self, frame: VideoFrame, width: int, height: int, interpolation: str) -> np.ndarray:
        scaled = partial(self._reformatter.reformat, frame, width, height, interpolation=interpolation, threads=1)
        pixels = to_sdr(frame, scaled)
        return _composited(pixels, alpha_plane(frame, width, height)) if _display(frame).is_transparent else pixels


def _display(frame: VideoFrame) -> Display:
    return frame.opaque if isinstance(frame.opaque, Display) else Display()


def alpha_plane(frame: VideoFrame, width: int, height: int) -> np.ndarray:
    if frame.format.name == "yuva420p" and (width, height) == (frame.width, frame.height):  # needs no conversion
        return plane_rows(frame.planes[3], "u1")
    return frame.reformat(width, height, "rgba", scaler_matrix(frame), threads=1).to_ndarray()[..., 3]


def _composited(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Blend the picture onto a white background, or onto grey if most of what is visible is nearly white."""
    picture, mask = Image.fromarray(pixels), Image.fromarray(alpha)
    visible = np.array(picture.convert("L").histogram(mask.point(lambda level: 255 * (level > 127))))
    background = GREY if 2 * visible[NEARLY_WHITE:].sum() > visible.sum() else WHITE
    return np.array(Image.composite(picture, Image.new("RGB", picture.size, (background,) * 3), mask))


def _upright(pixels: np.ndarray, frame: VideoFrame) -> np.ndarray:
    matrix = frame.side_data.get(Type.DISPLAYMATRIX)
    if matrix is None:
        return pixels
    # The matrix sends the stored pixel (x, y) to (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.transpose(1, 0, 2), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
