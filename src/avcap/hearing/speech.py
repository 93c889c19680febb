"""The speech in a recording of any length, with its times."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from avcap.core.clips import Source, Unavailable
from avcap.core.keys import as_key
from avcap.hearing.transcript import Segment, Word, segments_of
from avcap.hearing.weights import SPEECH_MODEL, weights_key
from avcap.media.audio import DEFAULT_RATE_HZ, read_audio
from avcap.media.samples import Samples

if TYPE_CHECKING:
    from avcap.hearing.whisper import Recogniser
    from avcap.kernels.runtime import Runtime

MAX_WORD_SECONDS = 2.5  # with the pause before it; longer pauses never reach Whisper
VERSION = 1  # raise it when the same settings give other words


class Passage(NamedTuple):
    words: list[Word]
    language: str | None  # that was last spoken, in this passage or before it


def speech_key(language: str | None = None, model: str = SPEECH_MODEL) -> str:
    """All that decides a file's transcript."""
    return as_key(weights=weights_key(model), language=language, version=VERSION)


class Transcriber:
    """It downloads and loads Whisper only when it first meets speech."""

    def __init__(self, runtime: Runtime, language: str | None = None, model: str = SPEECH_MODEL) -> None:
        """`language` is one of Whisper's codes. Without one, it is detected."""
        self._runtime, self._language, self._model = runtime, language, model

    def segments(self, source: Source) -> list[Segment]:
        """Timed from the source's start. Empty if it has no sound, and `Unavailable` if that cannot be read."""
        try:
            return segments_of(self.words(read_audio(source)))
        except Unavailable as cause:
            if cause.status == "absent":
                return []
            raise

    def words(self, samples: Samples) -> list[Word]:
        return [word for passage in self.passages(samples) for word in passage.words]

    def passages(self, samples: Samples, done: Sequence[Passage] = ()) -> Iterator[Passage]:
        """One for each window of speech. To resume, give those that are `done`; only the rest follow."""
        from avcap.hearing.voice_activity import speech_regions
        from avcap.hearing.whisper import WINDOW, WINDOW_SECONDS

        language = done[-1].language if done else None
        for regions in list(packed(speech_regions(samples, WINDOW_SECONDS), WINDOW))[len(done) :]:
            passage = self._passage(samples, regions, language)
            language = passage.language
            yield passage

    def _passage(self, samples: Samples, regions: list[range], previous: str | None) -> Passage:
        """Whisper gives a window one language, and translates the rest. So where that changes, the window is halved."""
        window = np.concatenate([samples[region.start : region.stop] for region in regions])
        words, language = self._recogniser.recognise(window, self._language, previous)
        if words and previous not in (None, language) and len(regions) > 1:
            first = self._passage(samples, regions[: len(regions) // 2], previous)
            second = self._passage(samples, regions[len(regions) // 2 :], first.language)
            return Passage(first.words + second.words, second.language)
        words = [in_recording(word, regions) for word in self._completed(window, words, language)]
        return Passage(words, language if words else previous)

    def _completed(self, window: np.ndarray, words: list[Word], language: str) -> list[Word]:
        """Whisper may skip a speaker or stop early. What it passed over is given to it again, alone."""
        from avcap.hearing.voice_activity import speech_regions

        seconds, start, completed = len(window) / DEFAULT_RATE_HZ, 0.0, []
        for word in [*words, Word(seconds, seconds, "")]:
            again: list[Word] = []
            part = window[round(start * DEFAULT_RATE_HZ) : round(word.end * DEFAULT_RATE_HZ)]
            if MAX_WORD_SECONDS < word.end - start < seconds - 0.5 and speech_regions(part, seconds):
                again = self._completed(part, *self._recogniser.recognise(part, self._language, language))
            completed += [Word(start + x.start, start + x.end, x.text) for x in again] or [word]
            start = word.end
        return [word for word in completed if word.text]

    @cached_property
    def _recogniser(self) -> Recogniser:
        from avcap.hearing.whisper import Recogniser

        return Recogniser(self._model, self._runtime)


def packed(regions: list[range], size: int) -> Iterator[list[range]]:
    """Consecutive regions that fit one window. Whisper costs the same however little of its window is filled."""
    window: list[range] = []
    for region in regions:
        if window and sum(map(len, window)) + len(region) > size:
            yield window
            window = []
        window.append(region)
    if window:
        yield window


def in_recording(word: Word, regions: list[range]) -> Word:
    """Moves a word from the time of the joined regions to the recording's, inside the region that holds its middle."""
    offsets = list(accumulate(map(len, regions[:-1]), initial=0))
    index = bisect_right(offsets, (word.start + word.end) / 2 * DEFAULT_RATE_HZ) - 1
    region = regions[index]

    def moved(seconds: float) -> float:
        inside = min(max(seconds * DEFAULT_RATE_HZ - offsets[index], 0), len(region))
        return round((region.start + inside) / DEFAULT_RATE_HZ, 3)

    return Word(moved(word.start), moved(word.end), word.text)
