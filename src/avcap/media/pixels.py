"""From a decoded frame to the RGB picture that a player shows."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter
from PIL import Image

from avcap.media.colour import HDR_TRANSFERS, scaler_matrix, to_sdr
from avcap.media.planes import plane_rows

MAX_PIXELS = 8192 * 8192
TOO_LARGE = f"the picture is larger than the limit of {MAX_PIXELS:,} pixels"
HDR_SHORTER_SIDE = 540  # the built-in networks take 512 at most
WHITE, GREY = 255, 128
NEARLY_WHITE = 200


class Display(NamedTuple):
    """What a frame does not say of itself. The reader leaves it in `frame.opaque`."""

    pixel_aspect: float = 1  # width over height
    is_transparent: bool = False


class Pixels:
    """Converts the frames of one clip, keeping the converter's tables between them.

    Tone mapping costs by the pixel, so HDR is first made as small as a network allows, if it `shrinks_hdr`. Wide pixels
    are not made square unless the caller `keeps_shape`, since one that squashes the picture would only undo that.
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
        """Squashed to a square and not turned: only for comparing with the clip's other frames."""
        return self._converted(frame, side, side, "AREA")

    def _converted(self, frame: VideoFrame, width: int, height: int, interpolation: str) -> np.ndarray:
        scaled = partial(self._reformatter.reformat, frame, width, height, interpolation=interpolation, threads=1)
        pixels = to_sdr(frame, scaled)
        if _display(frame).is_transparent:
            return _composited(pixels, _alpha(frame, width, height))
        return pixels


def _display(frame: VideoFrame) -> Display:
    return frame.opaque if isinstance(frame.opaque, Display) else Display()


def alpha_range(frame: VideoFrame) -> tuple[int, int]:
    alpha = _alpha(frame, frame.width, frame.height)
    return int(alpha.min()), int(alpha.max())


def _alpha(frame: VideoFrame, width: int, height: int) -> np.ndarray:
    if frame.format.name == "yuva420p" and (width, height) == (frame.width, frame.height):  # needs no conversion
        return plane_rows(frame.planes[3], np.uint8)
    return frame.reformat(width, height, "rgba", scaler_matrix(frame), threads=1).to_ndarray()[..., 3]


def _composited(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """On white, as on a page, or on grey if white would hide what is drawn."""
    picture, mask = Image.fromarray(pixels), Image.fromarray(alpha)
    visible = np.array(picture.convert("L").histogram(mask.point(lambda level: 255 * (level > 127))))
    ground = GREY if 2 * visible[NEARLY_WHITE:].sum() > visible.sum() else WHITE
    return np.array(Image.composite(picture, Image.new("RGB", picture.size, (ground,) * 3), mask))


def _upright(pixels: np.ndarray, frame: VideoFrame) -> np.ndarray:
    matrix = frame.side_data.get(Type.DISPLAYMATRIX)
    if matrix is None:
        return pixels
    # The matrix sends the stored pixel (x, y) to (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.transpose(1, 0, 2), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
