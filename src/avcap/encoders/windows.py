"""Which frames a visual encoder sees."""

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

    A cap on the vectors needs the number of `frames`, and the clip is read an extra time if it is not given.
    """
    findings = findings or Findings()

    def read(is_wanted: Callable[[int], bool]) -> Iterator[VideoFrame]:
        # A later reading meets the same damage again, or stops before it.
        own = Findings(findings.corrections)
        try:
            yield from read_frames(source, is_wanted, own)
        finally:
            findings.damaged = max(findings.damaged, own.damaged)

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
    """Yields each window as it ends, converting only the frames in one, and returns how many frames it read."""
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
