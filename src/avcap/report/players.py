"""A small copy of a clip, for the page to play. It is VP9 and Opus in WebM, as not every browser decodes H.264."""

import io
from base64 import b64encode
from contextlib import suppress
from itertools import islice
from typing import Any, Literal, NamedTuple

import av
import numpy as np

from avcap.core.clips import Source, Unavailable
from avcap.media.findings import losing_only_this_clip
from avcap.media.frames import FPS, read_frames
from avcap.media.pixels import Pixels

PLAYED_SECONDS = 30  # of a longer clip, only the beginning is played
LONGEST_SIDE = 320
FRAME_STEP = 2  # 12 frames a second
VIDEO_BIT_RATE, AUDIO_BIT_RATE = 64_000, 16_000
# With both a quality and a bit rate, libvpx spends only the bits that the quality needs, and aims at no more.
VP9_OPTIONS = {"crf": "36", "b": str(VIDEO_BIT_RATE), "deadline": "realtime", "cpu-used": "6", "threads": "1"}


class Player(NamedTuple):
    kind: Literal["video", "audio"]
    webm: str  # in base64


def player(video: Source | None, sound: np.ndarray | None, rate_hz: int) -> Player | None:
    """`sound` is 16-bit mono samples. If the video can no longer be read, the sound is played alone."""
    frames: list[np.ndarray] = []
    if video:
        with suppress(Unavailable), losing_only_this_clip():
            pixels, decoded = Pixels(), read_frames(video, lambda index: index % FRAME_STEP == 0)
            frames = [pixels(frame, LONGEST_SIDE) for frame in islice(decoded, 0, PLAYED_SECONDS * FPS, FRAME_STEP)]
    if not frames and sound is None:
        return None
    return Player("video" if frames else "audio", b64encode(_webm(frames, sound, rate_hz)).decode())


def _webm(frames: list[np.ndarray], sound: np.ndarray | None, rate_hz: int) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", "webm", container_options={"fflags": "+bitexact"}) as container:  # no random ids
        if frames:
            video = container.add_stream("libvpx-vp9", FPS // FRAME_STEP, VP9_OPTIONS)
            even_sides = (side + side % 2 for side in frames[0].shape[:2])  # chroma has half the resolution
            video.codec_context.height, video.codec_context.width = even_sides
        if sound is not None:
            audio = container.add_stream("libopus", rate_hz, {"b": str(AUDIO_BIT_RATE)}, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound[None], "s16", "mono")
            samples.sample_rate, samples.pts = rate_hz, 0
        # All streams must exist before any is encoded. Their packets are then interleaved by time.
        packets: list[Any] = audio.encode(samples) + audio.encode() if sound is not None else []
        if frames:
            for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:  # None flushes the encoder
                packets += video.encode(frame)
        container.mux(sorted(packets, key=lambda packet: packet.pts * packet.time_base))
    return file.getvalue()
