"""The paper's MFCCs: 13 for each 50 ms window, every 25 ms, with consecutive frames stacked into one vector."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from avcap.encoders.base import AudioEncoder, AudioNetwork
from avcap.settings.captioner import Layer, Scaling

if TYPE_CHECKING:
    import numpy as np

    from avcap.kernels.runtime import Runtime
    from avcap.media.samples import Samples

COEFFICIENTS, BANDS = 13, 26
# Deviations of the offsets that `augmented` adds. The first coefficient is the log energy, in which 2.4 is about 10 dB.
OFFSET_DEVIATIONS = [2.4] + [6.0] * (COEFFICIENTS - 1)
FRAMES_AT_ONCE = 2048  # bounds the memory that a long clip takes


class Mfcc(AudioEncoder):
    layer: Layer = "blstm"
    scaling: Scaling = "each"
    augment: bool = True
    frames_per_vector: PositiveInt = 20

    is_network: ClassVar[bool] = False

    def load(self, runtime: Runtime | None) -> AudioNetwork:
        def embed(samples: Samples) -> np.ndarray:
            return self._stacked(cepstra(samples, self.rate_hz, window_seconds=0.05, shift_seconds=0.025))

        return AudioNetwork(COEFFICIENTS * self.frames_per_vector, embed)

    def augmented(self, vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The same sound, a little later and through another microphone.

        A gain or a filter adds a constant to every frame's cepstrum. Without this, a captioner tells its few training
        clips apart by how they were recorded.
        """
        frames = vectors.reshape(-1, COEFFICIENTS) + random.normal(0, OFFSET_DEVIATIONS).astype(vectors.dtype)
        return self._stacked(frames, delay=int(random.integers(self.frames_per_vector)))

    def _stacked(self, frames: np.ndarray, delay: int = 0) -> np.ndarray:
        """The last frame is repeated to fill the last vector, so that no sound is dropped."""
        import numpy as np

        padding = delay, -(delay + len(frames)) % self.frames_per_vector
        return np.pad(frames, (padding, (0, 0)), "edge").reshape(-1, COEFFICIENTS * self.frames_per_vector)


def cepstra(samples: Samples, rate_hz: int, window_seconds: float, shift_seconds: float) -> np.ndarray:
    """The same (frames, 13) MFCCs as python_speech_features gives, but computed in chunks."""
    import numpy as np
    from numpy.lib.stride_tricks import sliding_window_view

    window, shift = round(window_seconds * rate_hz), round(shift_seconds * rate_hz)
    fft_size = 1 << (window - 1).bit_length()  # a smaller FFT would truncate the window
    to_energies, to_cepstra = _matrices(rate_hz, fft_size)
    chunks = []
    for start in range(0, max(1, len(samples) - window + shift), FRAMES_AT_ONCE * shift):
        lead = min(start, 1)  # pre-emphasis needs the previous sample
        chunk = samples[start - lead : start + (FRAMES_AT_ONCE - 1) * shift + window].astype(np.float64)
        chunk[1:] -= 0.97 * chunk[:-1]
        chunk = chunk[lead:]
        chunk = np.pad(chunk, (0, max(window - len(chunk), (window - len(chunk)) % shift)))
        spectra = np.fft.rfft(sliding_window_view(chunk, window)[::shift], fft_size)
        energies = (spectra.real**2 + spectra.imag**2) @ to_energies
        energies[energies == 0] = np.finfo(float).eps
        chunks.append((np.log(energies) @ to_cepstra).astype(np.float32))
    return np.concatenate(chunks)


@cache
def _matrices(rate_hz: int, fft_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Two linear maps: from a power spectrum to band energies and total energy, and from their logs to MFCCs."""
    import numpy as np
    from python_speech_features import get_filterbanks, lifter
    from scipy.fft import dct

    bands = get_filterbanks(BANDS, fft_size, rate_hz)
    to_cepstra = np.zeros((BANDS + 1, COEFFICIENTS))
    to_cepstra[:BANDS, 1:] = lifter(dct(np.eye(BANDS), norm="ortho")[:, :COEFFICIENTS])[:, 1:]
    to_cepstra[BANDS, 0] = 1  # the log of the total energy replaces the first coefficient
    return np.vstack([bands, np.ones(bands.shape[1])]).T / fft_size, to_cepstra
