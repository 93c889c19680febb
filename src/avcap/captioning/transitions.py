"""Where one shot gives way to the next: by a cut, a fade or a dissolve. Times are counted in frames, at 24 a second."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

THUMBNAIL_SIDE = 16  # coarse, so that motion changes it little
LEAST_CHANGE = 12  # the mean difference across a cut, of 255
LEAST_CONTRAST = 3  # a cut's change, as a multiple of the median change between nearby pictures
NEIGHBOURS = 6  # pictures on each side, over which that median is taken
LONGEST_FLASH = 8
BLANK = 12  # a picture is blank if its mean is this near to black or white
LONGEST_FADE = 48  # frames in which a fade must get from blank to twice that distance
DISSOLVE_REACHES = (6, 12, 24)  # from the middle of a dissolve to the pictures that it is compared with
DISSOLVE_STEP = 3
MAX_BLEND_ERROR = 0.2  # how far the middle may be from their average, as a share of their difference
MAX_CORRELATION = 0.5  # between them; above it, they show one scene in changing light
CONTEXT = 72  # frames that are kept on each side of the current one


class Transition(NamedTuple):
    place: int
    strength: float  # the mean difference across it, of 255


class _Picture(NamedTuple):
    place: int
    thumbnail: np.ndarray
    change: float  # from the picture before
    is_new: bool


def find_transitions(thumbnails: Iterable[np.ndarray]) -> Iterator[Transition]:
    """Takes a thumbnail for each frame; a repeated frame is the same object. A transition may be found repeatedly."""
    blank_since, lit = None, 0.0
    for window, middle in _windows(thumbnails):
        picture = window[middle]
        if picture.change >= LEAST_CHANGE and (strength := _cut(list(window), middle)):
            yield Transition(picture.place, strength)
        if picture.place % DISSOLVE_STEP == 0 and (strength := _dissolve(window, middle)):
            yield Transition(picture.place, strength)
        if not picture.is_new:
            continue
        if (visibility := _visibility(picture)) < BLANK:
            if blank_since is None:
                blank_since, lit = picture.place, _most_visible(window, middle - LONGEST_FADE, middle)
        elif blank_since is not None:
            # This is no fade if the scene is dark throughout, or if the picture returns at once, as after a flash.
            strength = min(lit, _most_visible(window, middle, middle + LONGEST_FADE))
            is_flash = picture.place - blank_since <= LONGEST_FLASH and visibility > 0.8 * strength
            if strength >= 2 * BLANK and not is_flash:
                yield Transition((blank_since + picture.place) // 2, 255 + strength)  # outranks any cut nearby
            blank_since = None


def _windows(thumbnails: Iterable[np.ndarray]) -> Iterator[tuple[deque[_Picture], int]]:
    """For each frame, the frames around it and its index among them."""
    window: deque[_Picture] = deque(maxlen=2 * CONTEXT + 1)
    for place, thumbnail in enumerate(thumbnails):
        is_new = not window or thumbnail is not window[-1].thumbnail
        change = _difference(thumbnail, window[-1].thumbnail) if window and is_new else 0
        window.append(_Picture(place, thumbnail, change, is_new))
        if place >= CONTEXT:
            yield window, len(window) - 1 - CONTEXT
    for middle in range(max(0, len(window) - CONTEXT), len(window)):
        yield window, middle


def _cut(window: list[_Picture], middle: int) -> float:
    """The change at the middle picture, if it is much larger than the changes nearby and is no flash. Otherwise 0."""
    earlier = [picture for picture in window[:middle] if picture.is_new and picture.place]
    later = [picture for picture in window[middle + 1 :] if picture.is_new]
    near = [picture.change for picture in earlier[-NEIGHBOURS:] + later[:NEIGHBOURS]]
    usual, change = float(np.median(near)) if near else 0, window[middle].change
    if change < LEAST_CONTRAST * usual:
        return 0
    # Across a flash, some picture before is much like some picture after, but for the motion in between.
    around = window[max(0, middle - LONGEST_FLASH - 1) : middle + LONGEST_FLASH + 1]
    distinct = [picture for picture in around if picture.is_new or picture is around[0]]
    split = sum(picture.place < window[middle].place for picture in distinct)
    least, steps = min(
        (_difference(distinct[before].thumbnail, distinct[after].thumbnail), after - before)
        for before in range(split)
        for after in range(split, len(distinct))
    )
    if least < change / 2:
        change = least - (steps - 1) * usual
    return change if change >= max(LEAST_CHANGE, LEAST_CONTRAST * usual) else 0


def _dissolve(window: deque[_Picture], middle: int) -> float:
    """The difference between two unrelated pictures, if the one midway between them is their blend. Otherwise 0."""
    for reach in DISSOLVE_REACHES:
        if not reach <= middle < len(window) - reach:
            break
        first, last = window[middle - reach], window[middle + reach]
        if (change := _difference(first.thumbnail, last.thumbnail)) < 2 * LEAST_CHANGE:
            continue
        error = _difference(2 * window[middle].thumbnail, first.thumbnail + last.thumbnail) / 2
        if error < MAX_BLEND_ERROR * change and min(_visibility(first), _visibility(last)) >= BLANK:
            a, b = (picture.thumbnail.ravel() - picture.thumbnail.mean() for picture in (first, last))
            if a @ b < MAX_CORRELATION * np.sqrt((a @ a) * (b @ b)):
                return change - 2 * error
    return 0


def _difference(a: np.ndarray, b: np.ndarray) -> float:
    return int(np.abs(a - b).sum()) / a.size


def _visibility(picture: _Picture) -> float:
    mean = int(picture.thumbnail.sum()) / picture.thumbnail.size
    return min(mean, 255 - mean)


def _most_visible(window: deque[_Picture], start: int, stop: int) -> float:
    return max(map(_visibility, islice(window, max(0, start), stop)), default=0)
