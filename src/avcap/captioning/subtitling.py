"""One file's subtitles: the speech at its times, and in the pauses, sounds in brackets and descriptions."""

import math
from bisect import bisect, insort
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from avcap.captioning.line_breaks import (
    BOUND_TO_NEXT,
    MAX_LINE,
    as_lines,
    naturalness,
    subtitle_groups,
    untimed_words,
    width,
)
from avcap.formats.subtitles import Cue
from avcap.hearing.sounds import SoundEvent
from avcap.hearing.transcript import Word, segments_of, text_of
from avcap.hearing.wording import sound_names

CHARACTERS_PER_SECOND = 20
MIN_SECONDS = 0.8
LINGER_SECONDS = 0.5  # after the last word
MAX_SHIFT_SECONDS = 2.0  # between the start of a subtitle and that of its speech
MIN_DESCRIPTION_WORDS = 4


def subtitles(words: Sequence[Word], sounds: Sequence[SoundEvent], scenes: Sequence[Cue], seconds: float) -> list[Cue]:
    """`scenes` are the descriptions of the picture, and `seconds` is the file's length. No two cues overlap."""
    cues = _speech_cues(words, max([seconds, *(word.end for word in words)]))  # the sound may outlast the picture
    _add_sounds(cues, sounds)
    shown = None
    for scene in scenes:
        # Between lines of speech, a description needs marking, and is not worth repeating.
        if not (words and scene.text == shown) and _add_description(cues, scene, is_marked=bool(words)):
            shown = scene.text
    if scenes and not cues:  # the file is too short to read anything in, as a still image is
        first = scenes[0]
        _add_description(cues, first._replace(end=first.start + reading_seconds(first.text) + 1), is_marked=False)
    return cues


def reading_seconds(text: str) -> float:
    """With 2 ms to spare, as the times are written in whole milliseconds."""
    return max(MIN_SECONDS, width(text) / CHARACTERS_PER_SECOND + 0.002)


def is_too_fast(cue: Cue) -> bool:
    return width(cue.text) > CHARACTERS_PER_SECOND * (cue.end - cue.start)


def _speech_cues(words: Sequence[Word], seconds: float) -> list[Cue]:
    groups: list[Sequence[Word]] = []
    for group in (group for segment in segments_of(words, math.inf) for group in subtitle_groups(segment.words)):
        if groups and _read_better_together(groups[-1], group):
            groups[-1] = [*groups[-1], *group]
        else:
            groups.append(group)
    if not groups:
        return []
    texts = [*map(as_lines, groups)]
    starts, durations = _schedule(
        np.array([x[0].start for x in groups]), np.array([*map(reading_seconds, texts)]), seconds
    )
    cues = []
    for group, text, start, duration, following in zip(
        groups, texts, starts, durations, [*starts[1:], math.inf], strict=True
    ):
        cues.append(
            Cue(start, min(following, max(start + duration, min(group[-1].end + LINGER_SECONDS, seconds))), text)
        )
    return cues


def _read_better_together(first: Sequence[Word], second: Sequence[Word]) -> bool:
    is_brief = min(first[-1].end - first[0].start, second[-1].end - second[0].start) < MIN_SECONDS
    is_close = second[0].start - first[-1].end < LINGER_SECONDS
    return is_brief and is_close and len(subtitle_groups([*first, *second])) == 1


def _schedule(spoken: np.ndarray, durations: np.ndarray, seconds: float) -> tuple[list[float], list[float]]:
    """The starts nearest to the `spoken` ones, by least squares, that leave each cue its duration; and the durations.

    With the durations of the earlier cues subtracted, the starts must only not fall, which is isotonic regression.
    Where speech is too fast for so long that its cues would drift away from it, their durations are cut instead.
    """
    from scipy.optimize import isotonic_regression

    while True:
        earlier = durations.cumsum() - durations
        fit = isotonic_regression(spoken - earlier)
        starts = earlier + fit.x.clip(0, max(0, seconds - durations.sum()))
        is_adrift = abs(starts - spoken) > MAX_SHIFT_SECONDS
        if not is_adrift.any():
            return starts.tolist(), durations.tolist()
        for first, end in pairwise(fit.blocks):
            durations[first:end] *= 0.98 if is_adrift[first:end].any() else 1


def _add_sounds(cues: list[Cue], sounds: Sequence[SoundEvent]) -> None:
    """A sound is named once, in the first pause that has room, and again only after it has stopped."""
    named: set[str] = set()
    last_end = 0.0
    for event in sounds:
        names = sound_names(event.labels)
        named &= set(names) if event.start - last_end < MIN_SECONDS else set()
        last_end, new = event.end, [name for name in names if name not in named]
        while len(new) > 1 and width(", ".join(new)) + 2 > MAX_LINE:
            new.pop()
        text = f"[{as_lines(subtitle_groups(untimed_words(', '.join(new)), 2)[0], 2)}]" if new else ""
        duration = max(1.0, reading_seconds(text))
        for start, end in _pauses(cues, event.start, event.end) if new else ():
            if end - start >= duration:
                insort(cues, Cue(start, start + duration, text))
                named.update(new)
                break


def _add_description(cues: list[Cue], scene: Cue, is_marked: bool) -> bool:
    """Fills the scene's longest pause with as much of its description as can be read there, if any can."""
    start, end = max(_pauses(cues, scene.start, scene.end), key=lambda pause: pause[1] - pause[0], default=(0, 0))
    margin = 2 if is_marked else 0
    for words in _ever_shorter(untimed_words(scene.text)):
        lines = (as_lines(group, margin) for group in subtitle_groups(words, margin))
        texts = [f"({text})" if is_marked else text for text in lines]
        needed = np.cumsum([0, *map(reading_seconds, texts)])
        if needed[-1] <= end - start:
            times = [*(start + needed[:-1] * (end - start) / needed[-1]).tolist(), end]
            for span, text in zip(pairwise(times), texts, strict=True):
                insort(cues, Cue(*span, text))
            return True
    return False


def _ever_shorter(words: list[Word]) -> Iterator[list[Word]]:
    """A description, then its beginnings that end with a phrase, and last those that break off."""
    if words:
        yield words
    ends = range(len(words) - 1, MIN_DESCRIPTION_WORDS - 1, -1)
    for end in ends:
        if naturalness(words[end - 1], words[end]) > 0:
            text = text_of(words[:end]).rstrip(",;:—")
            yield untimed_words(text + "." * text[-1:].isalnum())
    for end in ends:
        if words[end - 1].text.strip().lower() not in BOUND_TO_NEXT:
            yield untimed_words(text_of(words[:end]) + "…")


def _pauses(cues: list[Cue], start: float, end: float) -> Iterator[tuple[float, float]]:
    """The spans between these times in which none of the sorted `cues` is shown."""
    for cue in cues[max(0, bisect(cues, (start,)) - 1) : bisect(cues, (end,))]:
        if cue.start > start:
            yield start, cue.start
        start = max(start, cue.end)
    if end > start:
        yield start, end
