"""From what was seen and heard in a file to its rows and its subtitles."""

from bisect import bisect_right
from collections.abc import Sequence

from avcap.captioning.files import Caption, MediaFile
from avcap.captioning.listening import Heard
from avcap.captioning.subtitling import subtitles
from avcap.formats.subtitles import Cue
from avcap.hearing.transcript import Word, text_of
from avcap.hearing.wording import labels_of, with_heard

Times = tuple[float, ...]  # a part's start and end in seconds; empty for a whole file of unknown length


def rows_of(
    file: MediaFile, times: Sequence[Times], seen: Sequence[str | None], heard: Heard, length: str | None
) -> list[Caption]:
    """A row for each part that has a caption. With a `length`, what was heard joins the caption of the picture."""
    spoken: list[list[Word]] = [[] for _ in times]
    cuts = [own[0] for own in times[1:]]
    for word in heard.words:
        spoken[bisect_right(cuts, (word.start + word.end) / 2)].append(word)
    rows = []
    for own, caption, words, events in zip(times, seen, spoken, heard.sounds or [[]] * len(times), strict=True):
        labels = labels_of(events)
        if length:
            caption = with_heard(caption or "", words, labels, length) or _nothing_recognised(heard) or caption
        if caption is not None:
            start, end = own or (None, None)
            rows.append(Caption(file.id, caption, file.location, start, end, text_of(words), labels))
    return rows


def cues_of(times: Sequence[Times], seen: Sequence[str | None], heard: Heard) -> list[Cue]:
    scenes = [Cue(start, end, caption) for (start, end), caption in zip(times, seen, strict=True) if caption]
    return subtitles(heard.words, [event for part in heard.sounds for event in part], scenes, times[-1][1])


def _nothing_recognised(heard: Heard) -> str | None:
    """The caption of a sound file in which neither words nor sounds were recognised."""
    if heard.is_silent:
        return "The recording is silent."
    if heard.is_transcribed:
        return "A sound recording with no speech."
    return "A sound recording." if heard.sounds else None
