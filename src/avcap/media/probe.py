"""The frames and audio stages: decode each clip once, to find its status and store what later stages need."""

import io
from collections.abc import Callable

import h5py
import numpy as np
from av import VideoFrame
from PIL import Image

from avcap.core.clips import Source, Unavailable
from avcap.core.prefetch import each_ahead
from avcap.formats.resumable import Compute
from avcap.formats.store import Entry
from avcap.media.audio import Channel, read_audio
from avcap.media.findings import Findings, losing_only_this_clip
from avcap.media.frames import read_frames, spread
from avcap.media.pixels import Pixels

THUMBNAILS = 4
THUMBNAIL_PIXELS = 160
JPEG_BYTES = h5py.vlen_dtype(np.uint8)


def probe_frames(source: Source, keep_all: bool) -> Entry:
    """Count the clip's frames, and keep a few as JPEG thumbnails or, with `keep_all`, every one at full size."""
    pixels, findings = Pixels(shrinks_hdr=False), Findings()
    kept: list[tuple[int, np.ndarray]] = []
    step = 1 if keep_all else 12
    for index, frame in enumerate(read_frames(source, findings=findings)):
        if index % step == 0:
            kept.append((index, _jpeg(frame, pixels, None if keep_all else THUMBNAIL_PIXELS)))
            # The length is unknown until the end, so whenever there are too many thumbnails, drop every other one.
            if not keep_all and len(kept) > 2 * THUMBNAILS:
                kept, step = kept[::2], 2 * step
    if not keep_all:
        kept = [kept[i] for i in spread(min(THUMBNAILS, len(kept)), len(kept))]
    pictures = np.empty(len(kept), JPEG_BYTES)
    for place, (_, picture) in enumerate(kept):
        pictures[place] = picture
    facts = {"status": "ok", "frames": index + 1, **findings.facts()}
    return Entry(pictures, facts | ({} if keep_all else {"at": [i for i, _ in kept]}))


def _jpeg(frame: VideoFrame, pixels: Pixels, longest_side: int | None) -> np.ndarray:
    buffer = io.BytesIO()
    Image.fromarray(pixels(frame, longest_side)).save(buffer, "JPEG", quality=80 if longest_side else 95)
    return np.frombuffer(buffer.getvalue(), np.uint8)


def probe_audio(source: Source, rate_hz: int, channel: Channel) -> Entry:
    samples = read_audio(source, rate_hz, channel)
    return Entry(samples, {"status": "ok", "silent": samples.is_silent, **samples.findings.facts()})


def probing(probe: Callable[[Source], Entry], locate: Callable[[str], Source], threads: int) -> Compute:
    """A function that runs `probe` on many clips in parallel. An unreadable clip gets a placeholder with the reason."""

    def one(clip_id: str) -> tuple[str, Entry]:
        try:
            source = locate(clip_id)
            with losing_only_this_clip():
                return clip_id, probe(source)
        except Unavailable as cause:
            return clip_id, Entry.placeholder(np.zeros(0, np.uint8), cause)

    return lambda clip_ids: each_ahead(one, clip_ids, threads)
