"""Conversion to ordinary RGB of what FFmpeg's scaler cannot convert well: HDR, and unusual colour matrices.

The formulas are those of ITU-R BT.2100, and the code numbers those of ITU-T H.273. The scaler's own tone mapping
spends seconds on its tables for each clip, and leaves colours pale.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange

PQ, HLG = 16, 18
HDR_TRANSFERS = (PQ, HLG)

BT709, UNSPECIFIED, BT601, BT2020, YCGCO, ICTCP = 1, 2, 5, 9, 8, 14
SCALER_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)  # it refuses the others
BT2020_LIKE_MATRICES = (10, 11, 15)
YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]])
# Gains for YCgCo-Re and YCgCo-Ro, whose RGB has two bits or one bit fewer than the signal, and whose chroma is doubled.
REVERSIBLE_YCGCO = {16: 4, 17: 2}
LMS_TO_ICTCP = {
    PQ: np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096,
    HLG: np.array([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]) / 4096,
}
BT2020_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096

BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
P3_TO_BT709 = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
PRIMARIES_TO_BT709 = {1: np.eye(3), 12: P3_TO_BT709}  # HDR with any other tag is BT.2020

WHITE_NITS = 203  # the reference white of BT.2408, at which SDR is placed in HDR
HLG_PEAK_NITS = 1000
KNEE = 0.5  # tone mapping keeps light up to this fraction of white, and compresses what is brighter
DISPLAY_GAMMA = 2.4  # of BT.1886
LEVELS = 1 << 12  # signals are processed at 12 bits, so 8-bit and 10-bit ones are scaled up
LIGHT_LEVELS = 1 << 16

Scale = Callable[..., VideoFrame]  # `VideoReformatter.reformat`, already given the frame and the size


def has_unusual_matrix(frame: VideoFrame) -> bool:
    return frame.colorspace not in SCALER_MATRICES


def scaler_matrix(frame: VideoFrame) -> int | None:
    """None if the scaler accepts the frame's own matrix, or else the nearest one that it does accept."""
    if not has_unusual_matrix(frame):
        return None
    if frame.colorspace in BT2020_LIKE_MATRICES or frame.color_primaries == BT2020:
        return BT2020
    return BT709 if frame.color_primaries == BT709 else BT601


def to_sdr(frame: VideoFrame, scaled: Scale) -> np.ndarray:
    """(height, width, 3) RGB bytes. The frame is scaled first, so the cost follows the size that is asked for."""
    transfer, matrix = frame.color_trc, scaler_matrix(frame)
    is_ictcp = frame.colorspace == ICTCP and transfer in HDR_TRANSFERS
    if is_ictcp:
        signal = _by_matrix(frame, scaled, np.linalg.inv(LMS_TO_ICTCP[transfer]))
    elif frame.colorspace == YCGCO:
        signal = _by_matrix(frame, scaled, YCGCO_TO_RGB)
    elif gain := REVERSIBLE_YCGCO.get(frame.colorspace):
        signal = _by_matrix(frame, scaled, YCGCO_TO_RGB * [gain, gain / 2, gain / 2])
    elif transfer in HDR_TRANSFERS:
        if frame.colorspace == UNSPECIFIED and not frame.format.is_rgb:  # the scaler would assume BT.601
            matrix = BT2020
        signal = _planes(scaled("gbrp12le", matrix))[[2, 0, 1]]
    else:
        return scaled("rgb24", matrix).to_ndarray()

    if transfer in HDR_TRANSFERS:
        light = _linear_light(transfer).take(signal, mode="clip")
        if is_ictcp:
            light = _mixed(np.linalg.inv(BT2020_TO_LMS), light)
        channels = _tone_mapped(_mixed(PRIMARIES_TO_BT709.get(frame.color_primaries, BT2020_TO_BT709), light))
    else:
        channels = (signal >> 4).astype(np.uint8)
    return np.stack(list(channels), axis=-1)


def _by_matrix(frame: VideoFrame, scaled: Scale, to_rgb: np.ndarray) -> np.ndarray:
    """Convert to RGB with our own matrix. Given equal source and target matrices, the scaler only resizes."""
    stated = frame.color_range
    planes = _planes(scaled("yuv444p12le", BT709, BT709, src_color_range=stated, dst_color_range=stated))
    is_full = stated == ColorRange.JPEG or frame.colorspace in REVERSIBLE_YCGCO
    zero = np.array([0 if is_full else 16, 128, 128], np.float32) * (LEVELS / 256)
    signal = _mixed(to_rgb * (1 if is_full else 256 / np.array([219, 224, 224])), planes - zero[:, None, None])
    return signal.round().clip(0, LEVELS - 1).astype(np.uint16)


def plane_rows(plane: Any, dtype: str) -> np.ndarray:
    """A (height, width) view of a frame's plane, without the padding that ends each row."""
    return np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]


def _planes(frame: VideoFrame) -> np.ndarray:
    return np.stack([plane_rows(plane, "<u2") for plane in frame.planes])


def _mixed(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    # Unlike `@`, einsum starts no threads. Clips are already decoded in parallel.
    return np.einsum("oc,chw->ohw", matrix.astype(np.float32), planes)


@cache
def _linear_light(transfer: int) -> np.ndarray:
    """A lookup table from signal level to displayed light, where reference white is 1."""
    signal = np.linspace(0, 1, LEVELS)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610) * 1e4 / WHITE_NITS
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        # The system gamma is applied to each channel, as FFmpeg's `zscale` does, and not to the luminance.
        light = scene**1.2 * HLG_PEAK_NITS / WHITE_NITS
    return light.astype(np.float32)


def _tone_mapped(light: np.ndarray) -> np.ndarray:
    """Reinhard's curve above the knee. All three channels get the gain of the brightest, which keeps the colour."""
    brightest = np.maximum(light.max(axis=0), KNEE)
    rolled_off = 1 - (1 - KNEE) ** 2 / (brightest + 1 - 2 * KNEE)
    light *= rolled_off / brightest * (LIGHT_LEVELS - 1)
    return _display_levels().take(np.maximum(light, 0, out=light).astype(np.uint16), mode="clip")


@cache
def _display_levels() -> np.ndarray:
    return (255 * np.linspace(0, 1, LIGHT_LEVELS) ** (1 / DISPLAY_GAMMA)).round().astype(np.uint8)
