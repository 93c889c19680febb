"""The input to a bag of audio words: 13 MFCCs with their deltas and delta-deltas, every 10 ms.

The codebook that turns them into a histogram is learnt from the training clips, so it is part of the captioner.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from avcap.encoders.base import AudioEncoder, AudioNetwork
from avcap.encoders.mfcc import COEFFICIENTS, cepstra
from avcap.settings.captioner import Layer, Rate

if TYPE_CHECKING:
    import numpy as np

    from avcap.kernels.runtime import Runtime
    from avcap.media.samples import Samples


class BagOfAudioWords(AudioEncoder):
    pool: Literal["mean", "codebook"] | None = "codebook"
    # A clip has far fewer frames than there are codewords. With one each, two clips of one sound share hardly any.
    assignment_share: Rate = 0.005
    layer: Layer = "none"

    rate_hz: ClassVar[int] = 8000
    is_network: ClassVar[bool] = False

    def load(self, runtime: Runtime | None) -> AudioNetwork:
        import numpy as np

        def delta(frames: np.ndarray) -> np.ndarray:
            """The least-squares slope over two frames on each side."""
            padded = np.pad(frames, ((2, 2), (0, 0)), "edge")
            return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10

        def embed(samples: Samples) -> np.ndarray:
            frames = cepstra(samples, self.rate_hz, window_seconds=0.025, shift_seconds=0.01)
            slopes = delta(frames)
            return np.hstack([frames, slopes, delta(slopes)])

        return AudioNetwork(3 * COEFFICIENTS, embed)
