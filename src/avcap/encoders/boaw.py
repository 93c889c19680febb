"""The frames behind a bag of audio words: 13 MFCCs with their deltas and delta-deltas, every 10 ms.

The codebook that turns them into a histogram is learnt from training clips, so it belongs to the trained model.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from avcap.encoders.base import AudioEncoder, AudioNetwork
from avcap.encoders.mfcc import COEFFICIENTS, cepstra
from avcap.settings.captioner import Layer

if TYPE_CHECKING:
    import numpy as np

    from avcap.kernels.runtime import Runtime
    from avcap.media.samples import Samples


class BagOfAudioWords(AudioEncoder):
    pool: Literal["mean", "codebook"] | None = "codebook"
    layer: Layer = "none"

    rate_hz: ClassVar[int] = 8000
    is_network: ClassVar[bool] = False

    def load(self, runtime: Runtime | None) -> AudioNetwork:
        import numpy as np

        def delta(frames: np.ndarray) -> np.ndarray:
            """The slope of the line that best fits two frames to each side."""
            wide = np.pad(frames, ((2, 2), (0, 0)), "edge")
            return (wide[3:-1] - wide[1:-3] + 2 * (wide[4:] - wide[:-4])) / 10

        def embed(samples: Samples) -> np.ndarray:
            frames = cepstra(samples, self.rate_hz, window_seconds=0.025, shift_seconds=0.01)
            slopes = delta(frames)
            return np.hstack([frames, slopes, delta(slopes)])

        return AudioNetwork(3 * COEFFICIENTS, embed)
