"""The one frame reader: a clip's pictures at 24 frames a second, upright."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from avcap.datasets.clip import Source, Unavailable
from avcap.media.container import MAX_SECONDS, TOO_LONG, Track, open_track
from avcap.media.skipping import Skipper

FPS = 24
MAX_PIXELS = 8192 * 8192


def read_frames(source: Source, is_wanted: Callable[[int], bool] | None = None) -> Iterator[VideoFrame]:
    """A frame for each 24th of a second, and at least one, dropped or repeated as by ffmpeg's `fps` filter.

    A repeated frame is the same object. Nothing is converted to RGB until `Pixels` is asked. Where a frame's
    index `is_wanted` by nobody, an earlier frame may stand in for it.
    """
    with open_track(source, "video") as track:
        decoder = track.stream.codec_context
        if decoder.width * decoder.height > MAX_PIXELS:
            raise Unavailable("lost", f"the picture is larger than the limit of {MAX_PIXELS:,} pixels")
        decoder.thread_count = 1  # clips are decoded side by side instead
        last_tick = math.inf if track.length is None else max(1, _tick(track.length))
        tick, shown, shown_until = 0, None, 0.0
        for frame, begins, ends in _timed_frames(track, is_wanted):
            if begins > MAX_SECONDS and track.length is None:
                raise Unavailable("lost", TOO_LONG)
            while shown is not None and tick < min(_tick(begins), last_tick):
                yield shown
                tick += 1
            if tick >= last_tick:
                return
            shown, shown_until = frame, ends
        if shown is None:
            raise Unavailable("lost", "the video track holds no pictures")
        if track.start and shown_until <= 0:
            raise Unavailable("lost", f"the video ends before the clip's start at {track.start:g} s")
        for _ in range(tick, int(min(max(1, _tick(min(shown_until, MAX_SECONDS))), last_tick))):
            yield shown


def _tick(seconds: float) -> int:
    return math.floor(seconds * FPS + 0.5 + 1e-6)  # halves round up, whatever the float error


def _timed_frames(track: Track, is_wanted: Callable[[int], bool] | None) -> Iterator[tuple[VideoFrame, float, float]]:
    """Each frame with the times at which it begins and ends. A frame with no time follows the one before."""
    usual = 1 / float(track.stream.guessed_rate or FPS)
    ends = -track.start

    def is_needed(*stamps: int) -> bool:
        ticks = range(*(max(0, _tick(track.seconds(stamp))) for stamp in stamps))
        return is_wanted is None or len(ticks) > FPS or any(map(is_wanted, ticks))

    for frame in track.decode(Skipper(track.container, track.stream, is_needed).prepare_for if is_wanted else None):
        # An AVI's frames are timed by when they leave the decoder, which holds some back to reorder them.
        is_delayed = frame.pts is None and track.container.format.name == "avi"
        delay = track.stream.codec_context.reorder_depth * usual if is_delayed else 0
        begins = track.time_of(frame, otherwise=ends + delay) - delay
        ends = begins + (float(frame.duration * track.stream.time_base) if frame.duration else usual)
        yield frame, begins, ends


class Pixels:
    """Converts the frames of one clip, keeping the converter's tables between them."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, frame: VideoFrame, longest_side: int | None = None) -> np.ndarray:
        """(height, width, 3) RGB bytes, turned and mirrored as a player shows them."""
        scale = min(1, longest_side / max(frame.width, frame.height)) if longest_side else 1
        width, height = (max(1, round(side * scale)) for side in (frame.width, frame.height))
        pixels = self._reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        matrix = frame.side_data.get(Type.DISPLAYMATRIX)
        if matrix is not None:
            # The matrix sends the stored pixel (x, y) to (ax + cy, bx + dy).
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            if abs(b) > abs(a):
                pixels, a, d = pixels.transpose(1, 0, 2), c, b
            pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return np.ascontiguousarray(pixels)


def spread(wanted: int, among: int) -> list[int]:
    """The middles of `wanted` equal parts of range(among)."""
    return [(2 * part + 1) * among // (2 * wanted) for part in range(wanted)]
