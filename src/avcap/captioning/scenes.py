"""Cutting a file into the parts that each get a caption. Times are counted in frames, at 24 a second."""

import math
from bisect import bisect, insort
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from avcap.captioning.settings import Cutting
from avcap.captioning.transitions import THUMBNAIL_SIDE, Transition, find_transitions
from avcap.core.clips import Source, Unavailable
from avcap.media.audio import DEFAULT_RATE_HZ, read_audio
from avcap.media.container import file_of, open_track
from avcap.media.findings import losing_only_this_clip
from avcap.media.frames import FPS, read_frames
from avcap.media.images import open_image
from avcap.media.pixels import Pixels

LONG_SECONDS = 120  # a table's files are cut only if longer; the public data sets' clips are all shorter
SHORTEST_SCENE = 3 * FPS  # time to read a caption

Bounds = list[int]  # where each part begins, and where the last ends; empty for a whole file of unknown length


def find_bounds(source: Source, settings: Cutting, is_timed: bool, reached: Callable[[float], None]) -> Bounds:
    """With `is_timed`, even an uncut file needs its length. `reached` is called with the seconds read so far."""
    keeps_short = settings.cut == "auto" and not is_timed
    if (settings.cut == "none" and not is_timed) or (keeps_short and 0 < _stated_seconds(source) <= LONG_SECONDS):
        return []
    cuts: list[int] = []
    try:
        frames, transitions = scan(source, settings.cut in ("auto", "scenes"), reached)
        cuts = scene_cuts(frames, transitions)
    except Unavailable as cause:
        if cause.status == "lost":
            raise
        frames = math.ceil(len(read_audio(source)) * FPS / DEFAULT_RATE_HZ)
    if keeps_short and frames <= LONG_SECONDS * FPS:
        return []
    return [0, frames] if settings.cut == "none" else divide([0, *cuts, frames], round(settings.window * FPS))


def scene_cuts(frames: int, transitions: Iterable[Transition]) -> list[int]:
    """Of two transitions that are too close together, the stronger wins."""
    bounds = [0, frames]
    for place, _ in sorted(transitions, key=lambda transition: -transition.strength):
        after = bisect(bounds, place)
        if min(place - bounds[after - 1], bounds[after] - place) >= SHORTEST_SCENE:
            insort(bounds, place)
    return bounds[1:-1]


def divide(bounds: Bounds, longest: int) -> Bounds:
    """Splits each part that is too long into equal ones."""
    divided = bounds[:1]
    for start, end in pairwise(bounds):
        parts = math.ceil((end - start) / longest)
        divided.extend(start + (end - start) * part // parts for part in range(1, parts + 1))
    return divided


def scan(source: Source, finds_transitions: bool, reached: Callable[[float], None]) -> tuple[int, list[Transition]]:
    """The number of frames, and the transitions if `finds_transitions`."""
    frames, pixels = 0, Pixels()

    def thumbnails() -> Iterator[np.ndarray]:
        nonlocal frames
        shown = None
        for frame in read_frames(source):
            if frames % FPS == 0:
                reached(frames / FPS)
            frames += 1
            if finds_transitions:
                if frame is not shown:
                    shown, thumbnail = frame, pixels.thumbnail(frame, THUMBNAIL_SIDE).astype(np.int16)
                yield thumbnail

    with losing_only_this_clip():
        transitions = list(find_transitions(thumbnails()))
    return frames, transitions


def _stated_seconds(source: Source) -> float:
    with losing_only_this_clip():
        if image := open_image(file_of(source)):
            with image:
                return 0 if getattr(image, "is_animated", False) else 1 / FPS  # an animation states no length
    try:
        with open_track(source, "video") as track:
            return track.whole_length()
    except Unavailable as cause:
        if cause.status == "lost":
            raise
    with open_track(source, "audio") as track:
        return track.whole_length()
