"""Channels that were wired with opposite polarity, and would cancel in a mix."""

import numpy as np
from av import AudioFrame

from avcap.media.planes import plane_values

# The mix's energy over the channels' own is 1 for unrelated channels, and 2 for two equal ones.
CANCELLED = 0.05
NOISE_FLOOR = 1e-4  # of full scale; about three steps of 16-bit sound
SAMPLES_COMPARED = 2000
LEAST_SECONDS = 0.25  # ordinary stereo may be out of phase for less


class Polarity:
    """Mends the blocks of one track, in order."""

    def __init__(self) -> None:
        self._inverted: list[int] | None = None

    def mend(self, block: AudioFrame) -> bool:
        """Inverts, in place, the channels that would cancel the loudest. Says whether there were any."""
        if block.layout.nb_channels == 1:
            return False
        channels = _channels(block)
        if self._inverted is None or block.samples >= LEAST_SECONDS * block.sample_rate:
            self._inverted = _opposed(channels)
        for place in self._inverted:
            samples = channels[place]
            if samples.dtype.kind == "u":
                samples[:] = ~samples
            else:  # the lowest integer has no negative
                samples[:] = -(
                    np.maximum(samples, -np.iinfo(samples.dtype).max) if samples.dtype.kind == "i" else samples
                )
        return bool(self._inverted)


def _channels(block: AudioFrame) -> list[np.ndarray]:
    """Views of the block's own memory."""
    kind = {"u": "u", "s": "i"}.get(block.format.name[0], "f")
    dtype, count = np.dtype(f"{kind}{block.format.bytes}"), block.layout.nb_channels
    if block.format.is_planar:
        return [plane_values(plane, dtype, block.samples) for plane in block.planes]
    return list(plane_values(block.planes[0], dtype, block.samples * count).reshape(-1, count).T)


def _opposed(channels: list[np.ndarray]) -> list[int]:
    step, dtype = max(1, len(channels[0]) // SAMPLES_COMPARED), channels[0].dtype
    with np.errstate(all="ignore"):  # damaged floats may be infinite
        some = np.array([samples[::step] for samples in channels], np.float64)
        some -= some.mean(axis=1, keepdims=True)
        products = np.einsum("at,bt->ab", some, some) / some.shape[1]
        floor = NOISE_FLOOR * (1 if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1))
        if products.trace() > floor**2 and products.sum() < CANCELLED * products.trace():
            return np.flatnonzero(products[products.diagonal().argmax()] < 0).tolist()
    return []
