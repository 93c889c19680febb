"""Cutting a clip's frames into the windows that a visual encoder reads."""

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeVar

from av import VideoFrame

from avcap.core.clips import Source
from avcap.encoders.base import VisualEncoder
from avcap.media.findings import Findings
from avcap.media.frames import read_frames, spread

T = TypeVar("T")


def read_windows(
    source: Source,
    encoder: VisualEncoder,
    convert: Callable[[VideoFrame], T],
    frames: int | None = None,
    findings: Findings | None = None,
) -> Iterator[list[T]]:
    """The converted frames of each whole window. A clip shorter than a window is one window.

    `max_vectors` needs the clip's number of `frames`. If that is not given, counting them takes an extra pass.
    """
    findings = findings or Findings()

    def read(is_wanted: Callable[[int], bool]) -> Iterator[VideoFrame]:
        # Each pass meets the same damaged frames, so take the largest count and not the sum.
        this_pass = Findings(findings.corrections)
        try:
            yield from read_frames(source, is_wanted, this_pass)
        finally:
            findings.damaged = max(findings.damaged, this_pass.damaged)

    if frames is None and encoder.max_vectors:
        frames = sum(1 for _ in read(lambda _: False))
    if frames is None:
        offsets = spread(encoder.frames_per_window, encoder.window)
        frames = yield from _gather(read, range(0, sys.maxsize, encoder.stride), offsets, encoder.window, convert)
        if frames >= encoder.window:
            return
    window = min(encoder.window, frames)
    starts = window_starts(encoder, frames)
    yield from _gather(read, starts, spread(encoder.frames_per_window, window), window, convert)


def window_starts(encoder: VisualEncoder, frames: int) -> Sequence[int]:
    starts = range(0, max(0, frames - encoder.window) + 1, encoder.stride)
    if encoder.max_vectors and len(starts) > encoder.max_vectors:
        return [starts[i] for i in spread(encoder.max_vectors, len(starts))]
    return starts


def _gather(
    read: Callable[[Callable[[int], bool]], Iterator[VideoFrame]],
    starts: Sequence[int],
    offsets: list[int],
    window: int,
    convert: Callable[[VideoFrame], T],
) -> Generator[list[T], None, int]:
    """Yields each window once it is complete, converting only the frames that it uses. Returns the frames read."""
    waiting = iter(starts)
    upcoming = next(waiting, None)
    unfinished: dict[int, list[T]] = {}
    converted: tuple[VideoFrame, T] | None = None
    known = starts if isinstance(starts, range) else set(starts)
    for index, frame in enumerate(read(lambda at: any(at - offset in known for offset in offsets))):
        if index == upcoming:
            unfinished[index], upcoming = [], next(waiting, None)
        for start, taken in unfinished.items():
            for _ in range(offsets.count(index - start)):
                if converted is None or converted[0] is not frame:
                    converted = frame, convert(frame)
                taken.append(converted[1])
        if index - window + 1 in unfinished:
            yield unfinished.pop(index - window + 1)
        if upcoming is None and not unfinished:
            break
    return index + 1
