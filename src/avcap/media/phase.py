"""Correcting channels that were recorded with opposite polarity, and so would cancel in a mono mix."""

from typing import Any

import numpy as np
from av import AudioFrame

# A limit on (energy of the sum) / (sum of the energies), which is 1 for unrelated channels and 2 for two equal ones.
CANCELLED = 0.05
NOISE_FLOOR = 1e-4  # of full scale; about three steps of 16-bit sound
SAMPLES_COMPARED = 2000
LEAST_SECONDS = 0.25  # a shorter block keeps the previous decision, as ordinary stereo can be briefly out of phase


class PolarityCorrector:
    """Give it the blocks of one track, in order."""

    def __init__(self) -> None:
        self._inverted: list[int] | None = None

    def correct(self, block: AudioFrame) -> bool:
        """Invert, in place, the channels that would cancel the loudest one. Return whether there were any."""
        if block.layout.nb_channels == 1:
            return False
        channels = channels_of(block)
        if self._inverted is None or block.samples >= LEAST_SECONDS * block.sample_rate:
            self._inverted = _opposed(channels)
        for samples in (channels[place] for place in self._inverted):
            if samples.dtype.kind == "i":  # negating the lowest integer would overflow
                np.maximum(samples, -np.iinfo(samples.dtype).max, out=samples)
            samples[:] = ~samples if samples.dtype.kind == "u" else -samples
        return bool(self._inverted)


def channels_of(block: AudioFrame) -> list[np.ndarray]:
    """Each channel's samples, as a view of the block's memory."""
    planes: Any = block.planes  # PyAV's type hints omit that planes are buffers
    kind = {"u": "u", "s": "i"}.get(block.format.name[0], "f")
    dtype, count = np.dtype(f"{kind}{block.format.bytes}"), block.layout.nb_channels
    if block.format.is_planar:
        return [np.frombuffer(plane, dtype, block.samples) for plane in planes]
    return list(np.frombuffer(planes[0], dtype, block.samples * count).reshape(-1, count).T)


def _opposed(channels: list[np.ndarray]) -> list[int]:
    step, dtype = max(1, len(channels[0]) // SAMPLES_COMPARED), channels[0].dtype
    with np.errstate(all="ignore"):  # damaged floats may be infinite
        sampled = np.array([samples[::step] for samples in channels], np.float64)
        sampled -= sampled.mean(axis=1, keepdims=True)
        covariance = np.einsum("at,bt->ab", sampled, sampled) / sampled.shape[1]
        floor = NOISE_FLOOR * (1 if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1))
        if covariance.trace() > floor**2 and covariance.sum() < CANCELLED * covariance.trace():
            return np.flatnonzero(covariance[covariance.diagonal().argmax()] < 0).tolist()
    return []
