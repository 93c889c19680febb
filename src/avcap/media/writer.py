"""Writing a small video file."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np


def write_video(
    path: Path, frames: Sequence[np.ndarray], fps: int, sound: np.ndarray | None, rate_hz: int, title: str = ""
) -> None:
    """H.264 from RGB `frames`, with AAC from `sound` in the range -1 to 1, if there is any."""
    with av.open(str(path), "w") as container:
        container.metadata["title"] = title
        # A constant quantiser, because x264's rate control is not reproducible on some processors.
        video = container.add_stream("libx264", fps, {"preset": "veryfast", "qp": "20", "threads": "1"})
        video.codec_context.height, video.codec_context.width = frames[0].shape[:2]
        if sound is not None:
            audio = container.add_stream("aac", rate_hz, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "fltp", "mono")
            samples.sample_rate, samples.pts = rate_hz, 0
            container.mux(audio.encode(samples) + audio.encode())
        for pixels in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(video.encode())
